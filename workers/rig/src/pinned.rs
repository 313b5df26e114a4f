//! Programs that rig can fetch for a machine that lacks them, each at the version that rig is tested with.

use std::{
    env::consts::{ARCH, OS},
    fs::{self, Permissions},
    io::{self, Seek, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use flate2::read::GzDecoder;
use rig_config::Config;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::{
    cli::questions::{confirm, has_terminal},
    telemetry::say,
};

const MAX_SILENCE: Duration = Duration::from_secs(60);
const MAX_BYTES: usize = 1024 * 1024 * 1024;

pub struct Pinned {
    pub title: &'static str,
    /// Its name on the PATH, and in an archive.
    pub program: &'static str,
    pub version: &'static str,
    /// With `VERSION` and `PLATFORM` to fill in. It leads to the program itself, or to a `.tar.gz` that holds it.
    pub url: &'static str,
    /// The maker's name for each of [`PLATFORMS`], and the SHA-256 of its download.
    pub builds: [(&'static str, &'static str); 4],
}

const PLATFORMS: [(&str, &str); 4] =
    [("linux", "x86_64"), ("linux", "aarch64"), ("macos", "x86_64"), ("macos", "aarch64")];

impl Pinned {
    /// What the settings name. The fetched copy stands in only for the default name, and only while that is not installed.
    pub fn locate(&self, config: &Config, setting: &Path) -> PathBuf {
        let fetched = self.place(config);
        if self.is_missing(setting) && fetched.exists() { fetched } else { setting.to_owned() }
    }

    /// Without a yes nothing happens, and the start fails where it needs the program.
    pub async fn offer(&self, config: &Config, setting: &Path, is_agreed: bool) -> Result<()> {
        let Some((url, sha256)) = self.download().filter(|_| self.is_missing(&self.locate(config, setting)))
        else {
            return Ok(());
        };
        let (Self { title, version, .. }, place) = (self, self.place(config));
        let question = format!("{title} is not installed. Fetch {version} from {url}?");
        if is_agreed || (has_terminal() && tokio::task::block_in_place(|| confirm(&question))?) {
            say(format_args!("Fetching {title} {version} to {}.", place.display()));
            fetch(&url, sha256, &place)
                .await
                .with_context(|| format!("cannot fetch {url}; try again, or install {title} yourself"))?;
        }
        Ok(())
    }

    /// The URL for this machine, and its digest.
    fn download(&self) -> Option<(String, &'static str)> {
        let (name, sha256) = self.builds[PLATFORMS.iter().position(|it| *it == (OS, ARCH))?];
        Some((self.url.replace("VERSION", self.version).replace("PLATFORM", name), sha256))
    }

    fn is_missing(&self, setting: &Path) -> bool {
        setting == Path::new(self.program) && which::which(setting).is_err()
    }

    fn place(&self, config: &Config) -> PathBuf {
        config.data_dir.join(format!("tools/{0}-{1}/{0}", self.program, self.version))
    }
}

/// Nothing is unpacked, or lands at `place`, before the digest has matched.
async fn fetch(url: &str, sha256: &str, place: &Path) -> Result<()> {
    let (folder, name) = place.parent().zip(place.file_name()).context("that is no place for a program")?;
    fs::create_dir_all(folder)?;
    let client = reqwest::Client::builder().read_timeout(MAX_SILENCE).connect_timeout(MAX_SILENCE).build()?;
    let mut reply = client.get(url).send().await?.error_for_status()?;
    // It has no name, so Ctrl-C leaves nothing behind.
    let (mut file, mut hasher, mut size) = (tempfile::tempfile_in(folder)?, Sha256::new(), 0);
    while let Some(chunk) = reply.chunk().await? {
        size += chunk.len();
        ensure!(size <= MAX_BYTES, "it is over 1 GiB");
        hasher.update(&chunk);
        file.write_all(&chunk)?;
    }
    let found = hex::encode(hasher.finalize());
    ensure!(found == sha256, "its SHA-256 is {found}, and should be {sha256}; nothing was installed");

    file.rewind()?;
    let mut program = NamedTempFile::new_in(folder)?;
    if url.ends_with(".tar.gz") {
        let mut archive = tar::Archive::new(GzDecoder::new(file));
        let entry = archive.entries()?.flatten().find(|it| it.path().is_ok_and(|path| path == name));
        io::copy(&mut entry.context("the archive lacks the program")?, &mut program)?;
    } else {
        io::copy(&mut file, &mut program)?;
    }
    program.as_file().set_permissions(Permissions::from_mode(0o755))?;
    program.as_file().sync_all()?;
    program.persist(place)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use axum::{Router, routing::get};
    use flate2::{Compression, write::GzEncoder};

    use super::*;

    fn sha256(bytes: &[u8]) -> String {
        hex::encode(Sha256::digest(bytes))
    }

    #[tokio::test]
    async fn a_download_is_installed_only_if_its_digest_matches() {
        rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
        let mut builder = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        for name in ["LICENSE", "tool"] {
            let mut header = tar::Header::new_gnu();
            header.set_size(name.len() as u64);
            builder.append_data(&mut header, name, name.as_bytes()).unwrap();
        }
        let archive = builder.into_inner().unwrap().finish().unwrap();
        let site = Router::new().route("/tool", get("tool")).route("/tool.tar.gz", get(archive.clone()));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(axum::serve(listener, site).into_future());

        for (path, digest, error) in [
            ("tool", sha256(b"tool"), None),
            ("tool.tar.gz", sha256(&archive), None),
            ("tool.tar.gz", sha256(b"tool"), Some("nothing was installed")),
            ("gone", sha256(b""), Some("404")),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let place = folder.path().join("tool");
            let outcome = fetch(&format!("http://{address}/{path}"), &digest, &place).await;
            if let Some(words) = error {
                assert!(outcome.unwrap_err().to_string().contains(words), "{path}");
            } else {
                assert_eq!(fs::read(which::which(&place).unwrap()).unwrap(), b"tool", "{path}");
            }
            assert_eq!(folder.path().read_dir().unwrap().count(), usize::from(error.is_none()), "{path}");
        }
    }

    #[test]
    fn the_pins_are_the_programs_that_the_tests_run() {
        let (tools, agent) = (rig_world::Tools::find().unwrap(), crate::agents::FETCHABLE);
        assert_eq!(agent.download().unwrap().1, sha256(&fs::read(tools.claude).unwrap()));
        let version = format!("temporal-{}/", crate::up::dev_server::CLI.version);
        assert!(tools.temporal.canonicalize().unwrap().to_string_lossy().contains(&version));
    }
}
