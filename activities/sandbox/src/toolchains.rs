//! The programs on the worker's `PATH`, and what they need around them, without the credentials beside them.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    path::{Path, PathBuf},
};

/// What a program in `PREFIX/bin` may need of `PREFIX`.
const BESIDE_BIN: [&str; 8] = ["lib", "lib64", "libexec", "include", "share", "ssl", "opt", "Cellar"];
/// More of it, for the kinds of installation that the first name gives away.
const BESIDE_BY_KIND: [&[&str]; 5] = [
    &["go.env", "VERSION", "pkg", "src"],
    &["boot", "conf"],
    &["pyvenv.cfg"],
    &["release", "conf", "jmods"],
    &["shims", "bin", "version", "versions", "installs", "plugins"],
];
const CREDENTIALS: [&str; 7] =
    [".env", ".netrc", ".npmrc", "corefx", "credentials", "credentials.toml", "private"];
/// Variables that name a whole toolchain.
const HOMES: [&str; 5] = ["DEVELOPER_DIR", "DOTNET_ROOT", "GOROOT", "JAVA_HOME", "RUSTUP_HOME"];

pub struct Toolchains {
    pub path: OsString,
    pub env: BTreeMap<&'static str, PathBuf>,
    /// None lies within another.
    pub readable: Vec<PathBuf>,
    /// What must be hidden within those.
    pub credentials: Vec<PathBuf>,
}

impl Toolchains {
    pub fn find(variable: impl Fn(&str) -> Option<OsString>) -> Self {
        let real = |path: PathBuf| path.is_absolute().then(|| path.canonicalize().ok()).flatten();
        let home = variable("HOME").and_then(|it| real(it.into())).unwrap_or_default();
        // The home folder, and what leads to it, holds far more than tools.
        let is_too_wide = |path: &Path| home.starts_with(path) || path.parent().is_none();

        let on_path = std::env::split_paths(&variable("PATH").unwrap_or_default()).collect::<Vec<_>>();
        let mut folders: Vec<PathBuf> = Vec::new();
        for folder in on_path.into_iter().chain(["/usr/bin".into(), "/bin".into()]).filter_map(real) {
            if !is_too_wide(&folder) && !folders.contains(&folder) {
                folders.push(folder);
            }
        }
        let mut env: BTreeMap<_, _> =
            HOMES.into_iter().filter_map(|name| Some((name, real(variable(name)?.into())?))).collect();
        if let Some(default) = real(home.join(".rustup")) {
            env.entry("RUSTUP_HOME").or_insert(default);
        }

        let mut wanted: BTreeSet<PathBuf> = env.values().cloned().collect();
        for folder in folders.iter().filter(|folder| !folder.starts_with("/usr/bin")) {
            let entries = folder.read_dir().into_iter().flatten().flatten();
            let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
            let targets = links.filter_map(|link| real(link.path())).filter(|target| target.is_file());
            let homes_of_targets = targets.map(|target| match target.parent() {
                Some(parent) if parent.ends_with("bin") => parent.to_owned(),
                _ => target,
            });
            for place in homes_of_targets.chain([folder.clone()]).collect::<BTreeSet<_>>() {
                let prefix = place.parent().filter(|_| place.ends_with("bin") || place.ends_with("shims"));
                wanted.extend(prefix.filter(|prefix| !is_too_wide(prefix)).into_iter().flat_map(parts_of));
                wanted.insert(place);
            }
        }
        wanted.retain(|path| !is_too_wide(path));

        let credentials = wanted.iter().flat_map(|path| CREDENTIALS.map(|name| path.join(name)));
        let credentials = credentials.filter(|path| path.exists()).collect();
        let is_outermost = |path: &&PathBuf| !path.ancestors().skip(1).any(|outer| wanted.contains(outer));
        let readable = wanted.iter().filter(is_outermost).cloned().collect();
        Self { path: std::env::join_paths(folders).unwrap_or_default(), env, readable, credentials }
    }
}

fn parts_of(prefix: &Path) -> Vec<PathBuf> {
    let of_its_kind = BESIDE_BY_KIND.into_iter().filter(|names| prefix.join(names[0]).exists()).flatten();
    // `~/.local/share` is every program's private data.
    let names =
        BESIDE_BIN.iter().chain(of_its_kind).filter(|name| **name != "share" || !prefix.ends_with(".local"));
    names.map(|name| prefix.join(name)).filter(|path| path.exists()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_toolchain_is_open_and_what_lies_beside_it_is_not() {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap();
        let files = [
            ".cargo/bin/cargo",
            ".cargo/credentials.toml",
            ".rustup/settings.toml",
            ".nvm/v20/bin/node",
            ".nvm/v20/lib/npm",
            ".nvm/v20/etc/npmrc",
            ".local/bin/tool",
            ".local/share/keyrings/login",
            ".local/share/pipx/ruff/bin/ruff",
            ".dotnet/corefx/certificates",
            "bin/script",
            "lib/notes",
        ];
        for file in files.map(|name| home.join(name)) {
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, "").unwrap();
        }
        std::os::unix::fs::symlink(home.join(files[8]), home.join(".local/bin/ruff")).unwrap();
        let on_path =
            [".cargo/bin", ".nvm/v20/bin", ".local/bin", ".dotnet", "bin", ""].map(|it| home.join(it));
        let path = std::env::join_paths(on_path.into_iter().chain([".".into()])).unwrap();

        let found = Toolchains::find(|name| match name {
            "HOME" => Some(home.clone().into()),
            "PATH" => Some(path.clone()),
            _ => None,
        });
        let within = |paths: &[PathBuf]| -> Vec<String> {
            paths
                .iter()
                .filter_map(|path| Some(path.strip_prefix(&home).ok()?.display().to_string()))
                .collect()
        };
        assert_eq!(
            within(&found.readable),
            [
                ".cargo/bin",
                ".dotnet",
                ".local/bin",
                ".local/share/pipx/ruff/bin",
                ".nvm/v20/bin",
                ".nvm/v20/lib",
                ".rustup",
                "bin"
            ]
        );
        assert_eq!(within(&found.credentials), [".dotnet/corefx"]);
        assert_eq!(found.env["RUSTUP_HOME"], home.join(".rustup"));
    }
}
