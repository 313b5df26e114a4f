//! Finds what `./dev` installed in the checkout.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

#[derive(Clone, Debug)]
pub struct Tools {
    pub temporal: PathBuf,
    pub claude: PathBuf,
    pub codex: PathBuf,
    /// GitHub's OpenAPI description.
    pub openapi: PathBuf,
    /// GitHub's sample webhook payloads.
    pub webhook_examples: PathBuf,
    bin: PathBuf,
}

impl Tools {
    pub fn find() -> Result<Self> {
        let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).context("no checkout")?;
        let installed = |name: &str| {
            let path = checkout.join(".tools").join(name);
            ensure!(path.exists(), "{} is missing: run `./dev test`, which installs it", path.display());
            Ok(path)
        };
        Ok(Self {
            temporal: installed("bin/temporal")?,
            claude: installed("bin/claude")?,
            codex: installed("bin/codex")?,
            openapi: installed("node_modules/@octokit/openapi/generated/api.github.com.json")?,
            webhook_examples: installed("node_modules/@octokit/webhooks-examples/api.github.com/index.json")?,
            bin: installed("bin")?,
        })
    }

    /// A path within an npm package that only some tests need.
    pub fn package_file(&self, path: &str) -> PathBuf {
        let file = self.bin.with_file_name("node_modules").join(path);
        assert!(file.exists(), "{} is missing: run `./dev test`, which installs it", file.display());
        file
    }

    /// The folder of the .NET SDK.
    pub fn dotnet(&self) -> PathBuf {
        self.for_slow_tests("dotnet/lib/dotnet")
    }

    /// The folder of pnpm, Yarn, uv, Poetry, Pipenv, Go and Gradle.
    pub fn package_managers(&self) -> PathBuf {
        self.for_slow_tests("package-managers/bin")
    }

    /// The folder of glibc 2.17's libraries, and its loader.
    pub fn old_glibc(&self) -> (PathBuf, PathBuf) {
        let folder = self
            .for_slow_tests(&format!("old-glibc/{}-conda-linux-gnu/sysroot/lib64", std::env::consts::ARCH));
        (folder.clone(), folder.join("ld-2.17.so"))
    }

    pub fn older_temporal(&self) -> PathBuf {
        self.for_slow_tests("older-temporal/bin/temporal")
    }

    /// Podman, with the storage that holds the image `localhost/rig-test`.
    pub fn podman(&self) -> Vec<String> {
        let root = self.for_slow_tests("podman/storage").display().to_string();
        // crun does not apply a container's limits on every kernel.
        ["podman", "--root", &root, "--runtime", "runc"].map(String::from).into()
    }

    fn for_slow_tests(&self, path: &str) -> PathBuf {
        let folder = self.bin.with_file_name(path);
        assert!(
            folder.exists(),
            "{} is missing: run `./dev test --slow`, which installs it",
            folder.display()
        );
        folder
    }

    /// This process's `PATH`, with the installed programs first.
    pub fn path(&self) -> String {
        let inherited = std::env::var("PATH").unwrap_or_else(|_| "/usr/bin:/bin".to_owned());
        let first = format!("{}:", self.bin.display());
        if inherited.starts_with(&first) { inherited } else { first + &inherited }
    }
}
