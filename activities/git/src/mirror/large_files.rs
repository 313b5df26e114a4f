//! Git LFS. The mirror downloads and uploads; clones borrow its files.

use std::fs;

use anyhow::{Context, Result};
use rig_lifecycle::names::Sha;
use rig_sandbox::process;
use sha2::{Digest, Sha256};

use super::{Mirror, Remote};

/// Its id is computed here, so it can be trusted wherever the bytes came from.
pub struct LargeFile {
    pub id: String,
    pub bytes: Vec<u8>,
}

impl LargeFile {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { id: hex::encode(Sha256::digest(&bytes)), bytes }
    }

    pub(crate) fn is_id(text: &str) -> bool {
        text.len() == 64 && text.chars().all(|c| c.is_ascii_hexdigit())
    }

    pub(crate) fn place(id: &str) -> String {
        format!("{}/{}/{id}", &id[..2], &id[2..4])
    }
}

impl Mirror {
    pub async fn uses_large_files(&self, commit: &Sha) -> Result<bool> {
        if !self.files(commit).await?.iter().any(|path| path.ends_with(".gitattributes")) {
            return Ok(false);
        }
        let search = ["grep", "--quiet", "filter=lfs", commit.as_str(), "--", ":(glob)**/.gitattributes"];
        Ok(process::run(self.command(&search), &[]).await?.code == Some(0))
    }

    pub async fn download_large_files(&self, remote: &Remote, commits: &[&Sha]) -> Result<()> {
        let commits: Vec<_> = commits.iter().map(|sha| sha.as_str()).collect();
        self.lfs(remote, &[&["fetch", "origin"], &commits[..]].concat())
            .await
            .context("cannot download from Git LFS")
    }

    pub fn add_large_file(&self, file: &LargeFile) -> Result<()> {
        let path = self.path.join("lfs/objects").join(LargeFile::place(&file.id));
        let draft = self.path.join("lfs").join(uuid::Uuid::new_v4().to_string());
        fs::create_dir_all(path.parent().context("no folder")?)?;
        fs::write(&draft, &file.bytes)?;
        Ok(fs::rename(draft, path)?)
    }

    pub async fn upload_large_file(&self, remote: &Remote, file: &LargeFile) -> Result<()> {
        self.add_large_file(file)?;
        self.lfs(remote, &["push", "--object-id", "origin", &file.id])
            .await
            .context("cannot upload to Git LFS")
    }

    /// The server is named here, so that no `.lfsconfig` can name another.
    async fn lfs(&self, remote: &Remote, args: &[&str]) -> Result<()> {
        which::which("git-lfs").context("the repo uses Git LFS; install `git-lfs` on this worker")?;
        let server = format!("{}.git/info/lfs", remote.url.trim_end_matches('/').trim_end_matches(".git"));
        let settings = [
            format!("remote.origin.url={}", remote.url),
            format!("lfs.url={server}"),
            format!("lfs.pushurl={server}"),
        ];
        let mut all: Vec<_> = settings.iter().flat_map(|setting| ["-c", setting]).collect();
        all.extend(["-c", "lfs.locksverify=false", "lfs"].iter().chain(args));
        self.talk_to(remote, &all).await?.bytes().map(drop)
    }
}
