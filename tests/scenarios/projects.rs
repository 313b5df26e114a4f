//! Real projects build and test in the sandbox.

use rig_world::{Site, Tools};
use serde_json::json;

use crate::{packages::publish_npm, story::*, working_copy::WorkingCopy};

const NODE_TEST: &str = r#"
const { test } = require('node:test'), assert = require('node:assert'), http = require('node:http');
for (const [name, place] of [['a Unix socket', { path: `${require('node:os').tmpdir()}/test.sock` }], ['a local server', { host: '127.0.0.1', port: 18080 }]])
  test(name, async () => {
    const server = http.createServer((_, reply) => reply.end(require('greeting')));
    await new Promise(listening => server.listen(place, listening));
    const reply = await new Promise(done => http.get({ socketPath: place.path, host: place.host, port: place.port, agent: false }, done));
    assert.equal(String(await reply.toArray()), 'greeting');
    server.close();
  });
"#;

#[tokio::test]
async fn npm_test_runs_on_dependencies_that_setup_fetched_once() {
    let (mut story, registry) = (Story::new(apps()).await, Site::start("127.0.0.1").await);
    publish_npm(&registry, &format!("{}/", registry.url), "greeting");
    story.set_variable("npm_config_registry", &registry.url);
    story.up().await;
    let copy = WorkingCopy::of(&story, "acme/app").await;
    let manifest = json!({
        "scripts": { "test": "node --test --test-reporter=tap" },
        "dependencies": { "greeting": "1.0.0" },
    });
    copy.write(&[
        ("package.json", &manifest.to_string()),
        ("app.test.js", NODE_TEST),
        (".gitignore", "node_modules"),
    ]);
    copy.run("npm install --package-lock-only --no-audit --no-update-notifier").await;
    copy.push().await;
    registry.take_requests();

    let printed = story.agent_runs("find . -maxdepth 1 -type c; npm test").await;
    assert!(printed.starts_with("\n> test"), "no tool finds a device among the project's files: {printed}");
    assert!(printed.contains("# pass 2\n# fail 0"), "{printed}");
    let (pr, head) = story.awaits_approval(1).await;
    story
        .maintainer()
        .comment(pr, "/rig script: rm -r node_modules; npm ci --offline && npm test > again.txt")
        .await;
    story.awaits_approval_after(1, &head).await;
    assert!(story.maintainer().file("rig/issue-1", "again.txt").await.unwrap().contains("# pass 2\n"));
    assert_eq!(registry.take_requests(), ["GET /greeting/-/greeting-1.0.0.tgz"]);
    story.finish().await;
}

#[tokio::test]
async fn cargo_test_runs_with_a_toolchain_from_the_home_folder_and_without_its_credentials() {
    let mut story = Story::new(apps()).await;
    let (cargo_home, toolchain) =
        (story.dir().join("home/.cargo"), std::path::Path::new(env!("CARGO")).parent().unwrap());
    std::fs::create_dir_all(cargo_home.join("bin")).unwrap();
    std::fs::write(cargo_home.join("credentials.toml"), "token = 'dummy-registry-token'").unwrap();
    for tool in ["cargo", "rustc", "rustdoc"] {
        std::os::unix::fs::symlink(toolchain.join(tool), cargo_home.join("bin").join(tool)).unwrap();
    }
    story.set_variable("PATH", format!("{}/bin:{}", cargo_home.display(), story.description().env["PATH"]));
    // The real GitHub is on the public internet, which `setup` has. One on loopback has to be a registry.
    story.set_variable("CARGO_REGISTRIES_GITHUB_INDEX", story.description().github_url.clone());
    story.up().await;
    story.maintainer().post("/orgs/acme/repos", json!({ "name": "lib" })).await;
    let library = WorkingCopy::of(&story, "acme/lib").await;
    library.write(&[
        ("Cargo.toml", "package = { name = 'lib', edition = '2021' }"),
        ("src/lib.rs", "pub const TWO: u8 = 2;"),
    ]);
    library.push().await;
    let copy = WorkingCopy::of(&story, "acme/app").await;
    let manifest = format!(
        "package = {{ name = 'app', edition = '2021' }}\ndependencies.lib.git = '{}/acme/lib.git'",
        story.description().github_url
    );
    copy.write(&[
        ("Cargo.toml", &manifest),
        ("src/lib.rs", "#[test] fn adds() { assert_eq!(1 + 1, lib::TWO) }"),
        (".gitignore", "target"),
    ]);
    copy.run("cargo generate-lockfile").await;
    copy.push().await;

    let printed =
        story.agent_runs(&format!("cargo test; cat {}/credentials.toml", cargo_home.display())).await;
    assert!(
        printed.contains("test adds ... ok") && printed.contains("credentials.toml: No such file"),
        "{printed}"
    );
    story.finish().await;
}

#[tokio::test]
async fn the_policys_setup_runs_on_the_base_and_a_failure_is_told_and_tried_again() {
    let story = Story::with_rig(apps()).await;
    story.set_policy("setup = 'git log -1 --format=%s > ~/ran-on; echo the registry is down; exit 1'").await;
    story.maintainer().put_file("main", "latest.txt", "").await;
    let printed = story.agent_runs("git log -1 --format=%s origin/main | diff - ~/ran-on && echo same").await;
    assert_eq!(printed, "same\n");
    story.agent_is_told("the registry is down").await;
    assert!(story.comment_with(1, "Fetching the dependencies failed").await.contains("the registry is down"));
    let (pr, _) = story.awaits_approval(1).await;
    story.maintainer().comment(pr, "/rig script: touch again.txt").await;
    assert!(story.agent_is_told("again.txt").await.messages()[1].contains("the registry is down"));
    story.finish().await;
}

#[tokio::test]
async fn only_what_setup_made_is_kept_out_of_the_agents_commits() {
    let story = Story::with_rig(apps()).await;
    story.maintainer().put_file("main", ".gitignore", ".yarn/*\n!.yarn/patches\n").await;
    story.set_policy("setup = 'mkdir .yarn empty && touch .yarn/state \"made [here]\"'").await;
    let script = "mkdir .yarn/patches; touch .yarn/patches/a empty/b; git status --short -uall | grep -v printed; ls made*";
    assert_eq!(story.agent_runs(script).await, "?? .yarn/patches/a\n?? empty/b\nmade [here]\n");
    story.finish().await;
}

#[tokio::test]
async fn submodules_large_files_and_signed_commits_work_also_on_another_worker() {
    let mut story = Story::new(apps()).await;
    story.configure(
        "timing.worker_lost = '5s'\ncommits = { signing_key_file = 'signing', email = 'signer@example.com' }",
    );
    story.start_conductor().await;
    story.maintainer().post("/orgs/acme/repos", json!({ "name": "lib" })).await;
    let library = WorkingCopy::of(&story, "acme/lib").await;
    library.write(&[("lib.txt", "from a submodule\n")]);
    library.run("git lfs install; git config --global lfs.locksverify false; git lfs track lib.txt").await;
    library.push().await;
    library.run("ssh-keygen -q -t ed25519 -N '' -f ../signing && echo \"signer@example.com $(cat ../signing.pub)\" > ../signers").await;
    let copy = WorkingCopy::of(&story, "acme/app").await;
    copy.run(
        "git lfs track '*.bin'; echo large > old.bin; git submodule -q add -b main ../lib.git vendor/lib",
    )
    .await;
    copy.push().await;

    let wrong_key = story
        .rig(&["worker", "dev"])
        .env("RIG_COMMITS__SIGNING_KEY_FILE", story.dir().join("signing.pub"))
        .output()
        .await;
    assert!(printed(&wrong_key.unwrap()).contains("it must be a private SSH key"));
    let first = story.dev_worker("first").await;
    let printed = story
        .agent_runs(
            "cat vendor/lib/lib.txt old.bin; git status --short | grep -v printed; echo new > new.bin",
        )
        .await;
    assert_eq!(printed, "from a submodule\nlarge\n");
    let head = story.waits_for(1, "the review of").await.head;
    story.processes[first].kill().await;
    story.dev_worker("second").await;
    story.maintainer().comment(2, "/rig script: cat vendor/lib/lib.txt old.bin new.bin > newer.bin").await;
    story.status_when(&id(1), "a second push", |status| status.head != head).await;

    let copy = WorkingCopy::of(&story, "acme/app").await;
    let check = "git checkout -q rig/issue-1; cat newer.bin; git show HEAD:newer.bin | head -c 7; echo; \
        git -c gpg.ssh.allowedSignersFile=../signers log --format='%G? %an' origin/main..";
    assert_eq!(
        copy.run(check).await,
        "from a submodule\nlarge\nnew\nversion\nG rig-dev[bot]\nG rig-dev[bot]\n"
    );
    story.finish().await;
}

#[tokio::test]
#[ignore = "slow"]
async fn a_dotnet_solution_of_two_projects_builds() {
    let mut story = Story::new(apps()).await;
    story.set_variable(
        "PATH",
        format!("{}:{}", Tools::find().unwrap().dotnet().display(), story.description().env["PATH"]),
    );
    story.up().await;
    let copy = WorkingCopy::of(&story, "acme/app").await;
    let project = |more: &str| {
        format!(
            r#"<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup><TargetFramework>net$(BundledNETCoreAppTargetFrameworkVersion)</TargetFramework><UseAppHost>false</UseAppHost></PropertyGroup>{more}</Project>"#
        )
    };
    let uses_lib = r#"<PropertyGroup><OutputType>Exe</OutputType></PropertyGroup><ItemGroup><ProjectReference Include="../Lib/Lib.csproj"/></ItemGroup>"#;
    copy.write(&[
        (
            "App.slnx",
            r#"<Solution><Project Path="App/App.csproj"/><Project Path="Lib/Lib.csproj"/></Solution>"#,
        ),
        ("nuget.config", "<configuration><packageSources><clear/></packageSources></configuration>"),
        ("Lib/Lib.csproj", &project("")),
        ("Lib/Words.cs", r#"public static class Words { public const string Greeting = "Hello from Lib"; }"#),
        ("App/App.csproj", &project(uses_lib)),
        ("App/Program.cs", "System.Console.WriteLine(Words.Greeting);"),
        (".gitignore", "bin\nobj"),
    ]);
    copy.push().await;
    let printed = story
        .agent_runs("ls App/obj/project.assets.json && dotnet build -m:2 && dotnet App/bin/Debug/*/App.dll")
        .await;
    assert!(printed.contains("Build succeeded") && printed.ends_with("Hello from Lib\n"), "{printed}");
    story.finish().await;
}
