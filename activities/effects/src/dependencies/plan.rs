//! From a commit's files to the steps that fetch its dependencies.

use std::collections::{BTreeMap, BTreeSet};

use super::{Step, python};

const MAX_STEPS: usize = 16;
/// What lies in these is not needed to build and test the project.
const SIDE_FOLDERS: [&str; 10] =
    ["bench", "benchmarks", "demo", "doc", "docs", "example", "examples", "test", "tests", "website"];

/// One language's tools.
struct Ecosystem {
    /// A file and its command. In each folder the first that matches counts. A name that begins with `*` is an ending.
    locks: &'static [(&'static str, &'static str)],
    /// The same, for a folder with no lock file.
    manifests: &'static [(&'static str, &'static str)],
    /// Other files that decide what is fetched, where there is no lock file.
    also: &'static [&'static str],
}

const NPM_CI: &str = "npm ci --include=dev";
const GRADLE: &str = "gradle --no-daemon --quiet testClasses";
const ECOSYSTEMS: [Ecosystem; 8] = [
    Ecosystem {
        locks: &[
            ("pnpm-lock.yaml", "pnpm install --frozen-lockfile"),
            ("yarn.lock", "yarn install --frozen-lockfile"),
            ("bun.lock", "bun install --frozen-lockfile"),
            ("bun.lockb", "bun install --frozen-lockfile"),
            ("package-lock.json", NPM_CI),
            ("npm-shrinkwrap.json", NPM_CI),
        ],
        manifests: &[
            ("pnpm-workspace.yaml", "pnpm install"),
            ("package.json", "npm install --include=dev --no-package-lock"),
        ],
        also: &[".npmrc"],
    },
    Ecosystem {
        locks: &[("Cargo.lock", "cargo fetch --locked")],
        manifests: &[("Cargo.toml", "cargo fetch")],
        also: &[],
    },
    Ecosystem { locks: &[("go.sum", "go mod download")], manifests: &[], also: &[] },
    Ecosystem {
        locks: &[("Package.resolved", "swift package --disable-sandbox resolve")],
        manifests: &[],
        also: &[],
    },
    Ecosystem { locks: &[("Podfile.lock", "pod install")], manifests: &[], also: &[] },
    Ecosystem {
        locks: &[("packages.lock.json", "dotnet restore")],
        manifests: &[
            ("*.sln", "dotnet restore"),
            ("*.slnx", "dotnet restore"),
            ("*.csproj", "dotnet restore"),
            ("*.fsproj", "dotnet restore"),
        ],
        also: &["*.props"],
    },
    // Maven resolves the modules of one project only when it builds them.
    Ecosystem {
        locks: &[],
        manifests: &[("pom.xml", "mvn --batch-mode --quiet -DskipTests test")],
        also: &[],
    },
    Ecosystem {
        locks: &[],
        manifests: &[
            ("gradlew", "java -version && sh gradlew --no-daemon --quiet testClasses"),
            ("*.gradle", GRADLE),
            ("*.gradle.kts", GRADLE),
        ],
        also: &["*.versions.toml", "gradle-wrapper.properties", "gradle.lockfile"],
    },
];

const ANY_MANIFEST: &str = "build.sbt Cargo.toml composer.json conanfile.txt deps.edn environment.yml Gemfile mix.exs \
    package.json pom.xml pubspec.yaml pyproject.toml setup.py vcpkg.json *.cabal *.csproj *.gemspec *.gradle *.gradle.kts";

/// A file that pins a toolchain, the program to ask, and how many parts of its version must agree.
const PINS: [(&str, &str, usize); 6] = [
    ("rust-toolchain.toml", "rustc", 2),
    ("rust-toolchain", "rustc", 2),
    (".nvmrc", "node", 1),
    (".node-version", "node", 1),
    (".python-version", "python3", 2),
    // .NET applies the file's own rule for later versions, and fails if none will do.
    ("global.json", "dotnet", 0),
];

pub(super) struct Files {
    /// By path.
    pub ids: BTreeMap<String, String>,
    /// Of those that [`Self::to_read`] names.
    pub texts: BTreeMap<String, String>,
}

#[derive(Default)]
pub(super) struct Plan {
    pub steps: Vec<Step>,
    /// The ids of the files that decide what the steps fetch.
    pub inputs: BTreeSet<String>,
}

impl Files {
    pub fn to_read(&self) -> Vec<String> {
        let manifests = self.folders().into_iter().map(|folder| format!("{folder}pyproject.toml"));
        let wanted = PINS.iter().map(|pin| pin.0.to_owned()).chain(manifests);
        wanted.filter(|path| self.ids.contains_key(path)).take(MAX_STEPS).collect()
    }

    /// The top of the repo, as "", and each folder in it, with its slash.
    pub fn folders(&self) -> BTreeSet<&str> {
        let below = self.ids.keys().filter_map(|path| Some(&path[..=path.find('/')?]));
        below.chain([""]).collect()
    }

    /// The paths of the files that lie directly in a folder.
    pub fn within<'a>(&'a self, folder: &'a str) -> impl Iterator<Item = &'a str> {
        let below = self
            .ids
            .range(folder.to_owned()..)
            .map_while(move |(path, _)| path.starts_with(folder).then_some(path));
        below.filter(move |path| !path[folder.len()..].contains('/')).map(String::as_str)
    }
}

impl Plan {
    pub fn of(setup: Option<&str>, files: &Files) -> Self {
        let mut plan = Self::default();
        for ecosystem in &ECOSYSTEMS {
            plan.add(ecosystem, files);
        }
        let before_python = plan.steps.len();
        python::add(&mut plan, files);
        if let Some(setup) = setup.map(str::trim) {
            let is_python = plan.steps.len() > before_python;
            plan.steps.clear();
            if !setup.is_empty() {
                plan.steps.extend(is_python.then(python::environment_for_setup));
                let (reason, tool) = ("the policy's setup".into(), "sh".into());
                plan.steps.push(Step { reason, tool, script: setup.into(), is_check: false });
                let words: Vec<_> =
                    setup.split([' ', '\n', ';', '"', '\'']).map(|it| it.trim_start_matches("./")).collect();
                plan.depend_on_any_ecosystem(files);
                plan.depend_on(files, |path| {
                    words.contains(&path) || (path == "Makefile" && words.contains(&"make"))
                });
            }
        }
        plan.steps.truncate(MAX_STEPS);
        plan.steps.splice(..0, checks(files));
        plan
    }

    pub fn depend_on(&mut self, files: &Files, is_input: impl Fn(&str) -> bool) {
        self.inputs.extend(files.ids.iter().filter(|(path, _)| is_input(path)).map(|(_, id)| id.clone()));
    }

    /// A `setup` may use any package manager, in any folder.
    fn depend_on_any_ecosystem(&mut self, files: &Files) {
        let is_lock = |path: &str| {
            [".lock", ".lockb", ".lockfile", "-lock.json", "-lock.yaml", "go.sum"]
                .iter()
                .any(|it| path.ends_with(it))
        };
        let is_manifest = |path: &str| ANY_MANIFEST.split(' ').any(|name| is_named(path, name));
        let has_no_lock = |path: &str| {
            let folders = path.match_indices('/').map(|(at, _)| &path[..=at]).chain([""]);
            !folders.flat_map(|folder| files.within(folder)).any(is_lock)
        };
        self.depend_on(files, |path| {
            is_lock(path) || python::is_a_list(path) || (is_manifest(path) && has_no_lock(path))
        });
    }

    fn add(&mut self, ecosystem: &Ecosystem, files: &Files) {
        let (mut has_top, mut is_locked) = (false, true);
        for folder in files.folders() {
            let find = |table: &'static [(&str, &str)]| {
                table.iter().find_map(|(name, command)| {
                    Some((files.within(folder).find(|path| is_named(path, name))?, *command))
                })
            };
            // A manifest below the top one is a member of its workspace.
            let manifest = || find(ecosystem.manifests).filter(|_| !has_top && !is_aside(folder));
            let lock = find(ecosystem.locks);
            let Some((path, command)) = lock.or_else(manifest) else { continue };
            self.steps.push(step(path, folder, command.split(' ').next().unwrap_or_default(), command));
            (has_top, is_locked) = (has_top || folder.is_empty(), is_locked && lock.is_some());
        }
        let mut names: Vec<_> = ecosystem.locks.iter().map(|it| it.0).collect();
        if !is_locked {
            names.extend(ecosystem.manifests.iter().map(|it| it.0).chain(ecosystem.also.iter().copied()));
        }
        self.depend_on(files, |path| names.iter().any(|name| is_named(path, name)));
    }
}

fn checks(files: &Files) -> Vec<Step> {
    // uv installs the Python that a project pins.
    let applies = |name: &str| name != ".python-version" || !files.ids.contains_key("uv.lock");
    let check = |(name, tool, parts): (&str, &str, usize)| {
        let text = files.texts.get(name).filter(|_| applies(name))?.trim_start_matches('\u{feff}');
        let channel = text
            .parse::<toml::Table>()
            .ok()
            .and_then(|it| Some(it.get("toolchain")?.get("channel")?.as_str()?.to_owned()));
        let pinned = channel.as_deref().unwrap_or(text).trim().trim_start_matches('v');
        // A name such as `stable` or `lts/*` has no number to compare, and the tool need only start.
        let numbers: Vec<_> =
            pinned.split(['.', '\r', '\n']).take(parts).map_while(|it| it.parse::<u32>().ok()).collect();
        let pattern: String = numbers.iter().map(|number| format!("{number}[.]")).collect();
        let pattern = if pattern.is_empty() { ".".into() } else { format!("^[A-Za-z ]*{pattern}") };
        let script =
            format!("found=$({tool} --version) && echo \"$found\" && echo \"$found\" | grep -q '{pattern}'");
        Some(Step { reason: name.into(), tool: tool.into(), script, is_check: true })
    };
    PINS.into_iter().filter_map(check).collect()
}

pub(super) fn step(reason: &str, folder: &str, tool: &str, command: &str) -> Step {
    let script = if folder.is_empty() {
        command.into()
    } else {
        format!("cd {}\n{command}", quote(&format!("./{folder}")))
    };
    Step { reason: reason.into(), tool: tool.into(), script, is_check: false }
}

pub(super) fn is_aside(folder: &str) -> bool {
    folder.starts_with('.') || SIDE_FOLDERS.contains(&folder.to_lowercase().trim_end_matches('/'))
}

pub(super) fn is_named(path: &str, name: &str) -> bool {
    name.strip_prefix('*').map_or(path.rsplit('/').next() == Some(name), |ending| path.ends_with(ending))
}

/// For a shell.
pub(super) fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
