use super::plan::{Files, Plan};

/// A file is its path, or `path=text`. Its text is also its id.
fn plan(setup: Option<&str>, files: &[&str]) -> Plan {
    let files = files.iter().map(|file| file.split_once('=').unwrap_or((file, file)));
    let texts: std::collections::BTreeMap<_, _> =
        files.map(|(path, text)| (path.into(), text.into())).collect();
    Plan::of(setup, &Files { ids: texts.clone(), texts })
}

fn commands(plan: &Plan) -> Vec<String> {
    let command =
        |script: &str| script.lines().filter(|it| !it.contains("/bin/")).collect::<Vec<_>>().join("; ");
    plan.steps.iter().map(|step| command(&step.script)).collect()
}

#[test]
fn the_files_choose_the_commands() {
    const APP: &str = "pyproject.toml=\u{feff}project.dependencies = ['a>1']\r\nproject.optional-dependencies = { test = ['b'], gpu = ['c'] }";
    const GROUPS: &str = "pyproject.toml=dependency-groups = { dev = ['a', { include-group = 'x' }], x = ['b'], docs = ['c'] }";
    let table: &[(&[&str], &[&str])] = &[
        (&["README.md", "docs/requirements.txt", "examples/package.json"], &[]),
        (&["package.json", "web/package.json"], &["npm install --include=dev --no-package-lock"]),
        (
            &["package.json", "package-lock.json", "it's/yarn.lock"],
            &["npm ci --include=dev", r"cd './it'\''s/'; yarn install --frozen-lockfile"],
        ),
        (&["Cargo.toml", "core/Cargo.toml"], &["cargo fetch"]),
        (&["App.sln", "App/App.csproj"], &["dotnet restore"]),
        (&["App.fsproj"], &["dotnet restore"]),
        (&["package.json", "bun.lockb"], &["bun install --frozen-lockfile"]),
        (&["pom.xml", "core/pom.xml"], &["mvn --batch-mode --quiet -DskipTests test"]),
        (&["gradlew", "build.gradle.kts"], &["java -version && sh gradlew --no-daemon --quiet testClasses"]),
        (&["settings.gradle"], &["gradle --no-daemon --quiet testClasses"]),
        (
            &["dev-requirements.txt", "requirements.txt", "requirements-docs.txt", "tests/requirements.txt"],
            &[
                "pip install --quiet -r 'requirements.txt'",
                "pip install --quiet -r 'tests/requirements.txt'",
                "pip install --quiet -r 'dev-requirements.txt'",
            ],
        ),
        (&["api/requirements/test.txt"], &["cd './api/'; pip install --quiet -r 'requirements/test.txt'"]),
        (&["setup.py"], &["pip install --quiet '-e' '.[dev,develop,development,lint,test,testing,tests]'"]),
        (&["pyproject.toml=tool.ruff.fix = true"], &[]),
        (&[APP], &["pip install --quiet 'a>1' 'b'"]),
        (&[GROUPS], &["pip install --quiet 'a' 'b'"]),
        (&[APP, "uv.lock", "requirements.txt", ".python-version=3.9"], &["uv sync --frozen --extra test"]),
        (&[APP, "poetry.lock"], &["poetry install --no-interaction --extras test"]),
        (&["Pipfile", "Pipfile.lock"], &["pipenv sync --dev"]),
        (&["Pipfile"], &["pipenv install --dev --skip-lock"]),
    ];
    for (files, expected) in table {
        assert_eq!(commands(&plan(None, files)), *expected, "{files:?}");
    }
}

#[test]
fn each_python_project_of_a_repo_has_an_environment_of_its_own() {
    let steps = plan(None, &["api/requirements.txt", "worker/requirements.txt"]).steps;
    assert!(
        steps[0].script.contains(". ~/.venv/bin/activate")
            && steps[1].script.contains(". ~/.venvs/'worker'/bin/activate")
    );
    assert_eq!(steps[1].reason, "worker/requirements.txt, into ~/.venvs/'worker'");
}

#[test]
fn the_policys_setup_takes_their_place() {
    assert_eq!(commands(&plan(Some("make deps\n"), &["package.json"])), ["make deps"]);
    assert_eq!(commands(&plan(Some(""), &["requirements.txt"])), [""; 0]);
    let for_python = commands(&plan(Some("pip install ."), &["setup.py"]));
    assert_eq!(for_python, ["python3 -m venv --system-site-packages ~/.venv", "pip install ."]);
}

#[test]
fn only_a_change_to_what_decides_the_dependencies_fetches_them_again() {
    for (setup, files, changed, fetches_again) in [
        (None, &["package-lock.json", "package.json"][..], "package-lock.json", true),
        (None, &["package-lock.json", "package.json"], "package.json", false),
        (None, &["package.json"], "packages/deep/package.json", true),
        (None, &["package.json"], "index.js", false),
        (None, &["requirements.txt"], "requirements/shared.txt", true),
        (None, &["pom.xml"], "a/b/pom.xml", true),
        (Some("./scripts/setup.sh"), &["Cargo.lock"], "scripts/setup.sh", true),
        (Some("./scripts/setup.sh"), &["Cargo.lock"], "Cargo.lock", true),
        (Some("bundle install"), &[], "Gemfile.lock", true),
        (Some("cd a/b && pip install -r requirements.txt"), &[], "a/b/requirements.txt", true),
        (Some("composer install"), &[], "composer.json", true),
        (Some("npm ci"), &["package-lock.json"], "web/package.json", false),
        (Some("make deps"), &[], "Makefile", true),
    ] {
        let change = format!("{changed}=changed");
        let after = plan(setup, &[files, &[&change]].concat());
        assert_eq!(plan(setup, files).inputs != after.inputs, fetches_again, "{changed}");
    }
}

#[test]
fn a_pinned_version_is_compared_with_the_workers() {
    for (pin, installed, agrees) in [
        (".nvmrc=v20.11.0\r\n", "v20.19.2", true),
        (".nvmrc=2", "v20.19.2", false),
        (".nvmrc=lts/*", "v20.19.2", true),
        (".python-version=3.1", "Python 3.11.2", false),
        (".python-version=3.11\n3.10", "Python 3.11.2", true),
        ("rust-toolchain.toml=[toolchain]\nchannel = '1.80.1'", "rustc 1.95.0 (1.80.1)", false),
        ("rust-toolchain=1.95", "rustc 1.95.0", true),
    ] {
        let step = plan(None, &[pin]).steps.remove(0);
        let script = format!("{}() {{ echo '{installed}'; }}\n{}", step.tool, step.script);
        let output = std::process::Command::new("sh").args(["-ec", &script]).output().unwrap();
        assert_eq!(output.status.success(), agrees, "{pin}");
    }
}
