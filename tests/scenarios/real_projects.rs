//! Public projects go from label to merge under default settings.
//!
//! Two releases of each are downloaded from the registries that this machine's tools use. The repo starts at the older.
//! The scripted agent applies the newer one's tests, sees them fail, applies the rest, and sees them pass.

use std::path::{Path, PathBuf};

use rig_world::{AgentRole, Tools};
use tokio::process::Command;

use crate::{story::*, working_copy::WorkingCopy};

/// Any id but root's and the one that a root worker gives its sandbox.
const ORDINARY_USER: u32 = 4242;

const FROM_NPM: &str = r#"npm pack --silent "$1@$2""#;
const FROM_PYPI: &str = r#"python3 -m pip download --quiet --no-deps --no-binary "$1" "$1==$2""#;
const FROM_CARGO: &str =
    r#"CARGO_HOME=$PWD/.cargo cargo info --quiet "$1@$2" && cp .cargo/registry/cache/*/*.crate ."#;

#[derive(Default)]
struct Project {
    name: &'static str,
    download: &'static str,
    releases: [&'static str; 2],
    /// A command of its own before the tests, which leaves something running.
    service: &'static str,
    stop_service: &'static str,
    /// What the agent runs after its change to the dependencies.
    update: &'static str,
    /// What CI runs first. In the sandbox, rig has to find that out by itself.
    install: &'static str,
    test: &'static str,
    /// What the tests print before and after the fix.
    prints: [&'static str; 2],
}

#[tokio::test]
async fn minimist_under_an_ordinary_user() {
    let minimist = Project {
        name: "minimist",
        download: FROM_NPM,
        releases: ["1.2.5", "1.2.6"],
        install: "npm install --no-audit",
        test: "node_modules/.bin/tape test/*.js",
        prints: ["not ok", "# ok"],
        ..Project::default()
    };
    let mut story = Story::new(manual_ci()).await;
    story.use_shared_temporal().await;
    let mut up = story.rig(&["up"]);
    if rustix::process::geteuid().is_root() {
        // The checkout may lie where only root can go.
        let [rig, claude] = [&story.description().rig, &Tools::find().unwrap().claude].map(|program| {
            let copy = story.dir().join(program.file_name().unwrap());
            std::fs::copy(program, &copy).map(|_| copy).unwrap()
        });
        story.configure(&format!("agent.claude = '{}'", claude.display()));
        for folder in ["data", "store", "home"].map(|name| story.dir().join(name)) {
            std::fs::create_dir_all(&folder).unwrap();
            std::os::unix::fs::chown(folder, Some(ORDINARY_USER), Some(ORDINARY_USER)).unwrap();
        }
        up = story.bare_command(&rig);
        up.arg("up").uid(ORDINARY_USER).gid(ORDINARY_USER);
    }
    story.start(up, "serves rig-review").await;
    replay(story, minimist).await;
}

#[tokio::test]
#[ignore = "slow"]
async fn traverse_gains_a_dependency() {
    let traverse = Project {
        name: "traverse",
        download: FROM_NPM,
        releases: ["0.6.8", "0.6.9"],
        update: "npm install --no-package-lock && npm ls --omit=dev | grep which-typed-array",
        install: "npm install --no-audit",
        test: "node_modules/.bin/tape test/*.js",
        prints: ["not ok", "# ok"],
        ..Project::default()
    };
    replay(Story::with_rig(manual_ci()).await, traverse).await;
}

#[tokio::test]
#[ignore = "slow"]
async fn humanize_has_its_test_extras() {
    let humanize = Project {
        name: "humanize",
        download: FROM_PYPI,
        releases: ["4.12.0", "4.12.1"],
        install: "python3 -m venv ../venv && . ../venv/bin/activate && pip install -q -e '.[tests]'",
        test: "pytest -q",
        prints: [" failed", " passed"],
        ..Project::default()
    };
    replay(Story::with_rig(manual_ci()).await, humanize).await;
}

#[tokio::test]
#[ignore = "slow"]
async fn pgspecial_needs_postgresql_across_two_commands() {
    let pgspecial = Project {
        name: "pgspecial",
        download: FROM_PYPI,
        releases: ["2.1.2", "2.1.3"],
        // The project's tests would make their database with a locale that few machines have.
        service: r#"PATH=$PATH:$(echo /usr/lib/postgresql/*/bin | tr ' ' :); initdb -U postgres -A trust -E UTF8 --locale C "$TMPDIR/db" > /dev/null && pg_ctl start -D "$TMPDIR/db" -o "-k $TMPDIR -p ${PGPORT:-5432}" -l "$TMPDIR/db.log" && createdb -h localhost -U postgres _test_db"#,
        stop_service: r#"pg_ctl stop -D "$TMPDIR/db" -m immediate"#,
        install: "python3 -m venv ../venv && . ../venv/bin/activate && pip install -q -e . pytest configobj",
        test: "pytest -q -k copy",
        prints: ["1 failed, 5 passed", "6 passed"],
        ..Project::default()
    };
    replay(Story::with_rig(manual_ci()).await, pgspecial).await;
}

#[tokio::test]
#[ignore = "slow"]
async fn semver_builds_with_cargo() {
    let semver = Project {
        name: "semver",
        download: FROM_CARGO,
        releases: ["1.0.4", "1.0.7"],
        install: "true",
        test: "cargo test --quiet --tests",
        prints: ["test result: FAILED", "test result: ok"],
        ..Project::default()
    };
    let mut story = Story::new(manual_ci()).await;
    story.add_to_path(Path::new(env!("CARGO")).parent().unwrap());
    story.up().await;
    replay(story, semver).await;
}

async fn replay(story: Story, project: Project) {
    let Project { name, service, stop_service, update, install, test, prints, .. } = project;
    let (old, new) =
        (download(&project, project.releases[0]).await, download(&project, project.releases[1]).await);
    let copy = WorkingCopy::of(&story, "acme/app").await;
    let unpack =
        |archive: &Path| format!("tar -xzf {} --strip-components 1 --no-same-owner", archive.display());
    copy.run(&format!("{}; rm -rf .github *.egg-info; git add --force .", unpack(&old))).await;
    copy.push().await;
    copy.run(&format!("{}; rm -rf .github *.egg-info; git add .", unpack(&new))).await;
    let patch = async |paths: &str| {
        let encoded =
            copy.run(&format!("git diff --cached --binary -- {paths} | gzip | base64 | tr -d '\\n'")).await;
        format!("echo {encoded} | base64 -d | gunzip | git apply")
    };
    let (tests, fix) = (patch("test tests").await, patch(". :!test :!tests :!dist").await);

    let update = if update.is_empty() { "true" } else { update };
    let script = format!(
        "{tests} && ! {test} > ~/before 2>&1 && {fix} && {{ {update} && {test}; }} > ~/after 2>&1 && touch ~/passed"
    );
    let first = if service.is_empty() { String::new() } else { format!("first: {service}\n") };
    let issue = story.label_issue(&format!("{first}script: {script}")).await;
    let head = story.waits_for(issue, "CI to run").await.head;
    let told = story.turns(AgentRole::Dev)[0].messages().concat();
    assert!(!told.contains("dependencies failed"), "{told}");
    let in_home =
        |name: &str| story.files_under("cache").into_iter().find(|it| it.ends_with(format!("cache/{name}")));
    let printed = ["before", "after"]
        .map(|name| in_home(name).map(|it| std::fs::read_to_string(it).unwrap()).unwrap_or_default());
    assert!(
        in_home("passed").is_some() && printed[0].contains(prints[0]) && printed[1].contains(prints[1]),
        "{printed:#?}"
    );
    assert_eq!(story.comments(issue).await.iter().find(|it| it.contains("may not")), None);

    // CI has none of rig's help: it checks the commit out, installs, and runs the tests on this machine.
    let (ci, port) = (WorkingCopy::of(&story, "acme/app").await, rig_world::Port::reserve().unwrap());
    let mut steps = format!("git checkout -q {head}\n{install}\n");
    if !service.is_empty() {
        // PostgreSQL does not run as root.
        let as_user =
            r#"if [ "$(id -u)" = 0 ]; then set -- setpriv --reuid 65534 --regid 65534 --clear-groups; fi"#;
        ci.write(&[
            ("../start.sh", service),
            ("../stop.sh", &format!("{}; {stop_service}", service.split("; ").next().unwrap())),
        ]);
        steps += &format!(
            "export PGPORT={} TMPDIR=$(mktemp -d); chmod 777 $TMPDIR; {as_user}\n\
             trap 'cd /; \"$@\" sh $OLDPWD/../stop.sh; rm -rf $TMPDIR' EXIT; (cd .. && \"$@\" sh start.sh)\n",
            port.address().port()
        );
    }
    let log = ci.run(&format!("{steps}{test}")).await;
    assert!(log.contains(prints[1]), "{log}");
    story.ci().report_check(&head, name, "success", prints[1]).await;
    story.approve_and_merge(issue).await;
    story.finish().await;
}

/// With this machine's own settings, once for each build folder.
async fn download(project: &Project, version: &str) -> PathBuf {
    let archive = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{}-{version}.tar.gz", project.name));
    if !archive.exists() {
        let (folder, script) =
            (tempfile::tempdir().unwrap(), format!(r#"{} && mv ./* "$3""#, project.download));
        let mut shell = Command::new("sh");
        shell.args(["-ec", &script, "sh", project.name, version]).arg(&archive).current_dir(&folder);
        let output = shell.output().await.unwrap();
        assert!(output.status.success(), "{}", printed(&output));
    }
    archive
}
