//! A worker's bare copy of one repo. Clones borrow its objects, so it is pruned only while there is none.

mod commits;
mod large_files;
mod signing;
mod submodules;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use rig_lifecycle::names::Sha;
use rig_sandbox::{
    open_folder,
    process::{self, Output},
};
use secrecy::{ExposeSecret, SecretString};
use tokio::{process::Command, sync::Mutex};

pub use self::{large_files::LargeFile, signing::check_signing_key, submodules::Submodule};

/// Each checkpoint brings one, and git slows down with their number.
const MAX_PACKS: usize = 50;
/// Present if the mirror has been used since the last pruning.
const UNTIDY: &str = "rig-untidy";

pub struct Mirror {
    path: PathBuf,
    git: PathBuf,
    fetching: Mutex<()>,
    answers: commits::Answers,
}

pub struct Remote {
    pub url: String,
    /// Where the token may be sent: the URL that every repo of this GitHub begins with.
    pub host: String,
    pub token: Option<SecretString>,
}

/// GitHub's words when it refuses a push.
pub struct Rejection {
    pub reason: String,
    pub details: String,
}

impl Mirror {
    pub async fn open(path: PathBuf) -> Result<Self> {
        for folder in [&path, &path.join("lfs")] {
            open_folder(folder)?;
        }
        // Nothing else uses the mirror yet, so any lock is one that a kill left.
        let mut unlock = Command::new("find");
        unlock.arg(&path).args(["-name", "*.lock", "-delete"]);
        process::run(unlock, &[]).await?.bytes()?;
        let git = which::which("git").context("git is not installed")?;
        let mirror = Self { path, git, fetching: Mutex::default(), answers: commits::no_answers() };
        mirror
            .git(&["init", "--quiet", "--bare", "--shared=0644", "--template="])
            .await
            .context("cannot make a mirror")?;
        Ok(mirror)
    }

    pub fn folder(&self) -> &Path {
        &self.path
    }

    pub fn exists(&self) -> bool {
        ["HEAD", "objects", "refs", "lfs"].iter().all(|part| self.path.join(part).exists())
    }

    /// The next turn then fetches it anew, and rebuilds its clone from the checkpoint.
    pub async fn discard_if_damaged(&self) -> Result<()> {
        let _alone = self.fetching.lock().await;
        let check =
            process::run(self.command(&["fsck", "--connectivity-only", "--no-dangling"]), &[]).await?;
        if check.code.is_some_and(|code| code != 0) {
            tracing::warn!("{} is damaged, and will be made again: {}", self.path.display(), check.stderr);
            tokio::fs::remove_dir_all(&self.path).await?;
        }
        Ok(())
    }

    pub async fn tidy(&self, is_unused: impl Fn() -> bool) -> Result<()> {
        // The cache drops what has expired only when it is used.
        self.answers.run_pending_tasks();
        let _alone = self.fetching.lock().await;
        let packs = std::fs::read_dir(self.path.join("objects/pack")).into_iter().flatten().flatten();
        let packs = packs.filter(|entry| entry.path().extension().is_some_and(|it| it == "pack")).count();
        if (self.path.join(UNTIDY).exists() || packs > MAX_PACKS) && is_unused() {
            let deletions = self
                .git(&["for-each-ref", "--format=delete %(refname)", "refs/heads/rig", "refs/pull"])
                .await?;
            process::run(self.command(&["update-ref", "--stdin"]), deletions.as_bytes()).await?.bytes()?;
            self.git(&["gc", "--quiet", "--prune=now"]).await?;
            std::fs::remove_file(self.path.join(UNTIDY)).ok();
        } else if packs > MAX_PACKS {
            self.git(&["repack", "--quiet", "-a", "-d", "--keep-unreachable"]).await?;
        }
        Ok(())
    }

    /// Answers with the tip of `base`, and with that of the ref `other` if the remote has it.
    pub async fn fetch(
        &self,
        remote: &Remote,
        base: &str,
        other: Option<&str>,
    ) -> Result<(Sha, Option<Sha>)> {
        let _alone = self.fetching.lock().await;
        std::fs::write(self.path.join(UNTIDY), "")?;
        let base = format!("refs/heads/{base}");
        // As a pattern, `other` may be missing.
        let (of_the_base, of_the_other) =
            (format!("+{base}:{base}"), other.map(|it| format!("+{it}*:{it}*")));
        let mut args = vec!["fetch", "--quiet", "--no-tags", "--prune", &remote.url, &of_the_base];
        args.extend(of_the_other.as_deref());
        self.talk_to(remote, &args).await?.bytes().context("cannot fetch from GitHub")?;
        let mut listing = vec!["for-each-ref", "--format=%(refname) %(objectname)", &base];
        listing.extend(other);
        let refs = self.git(&listing).await?;
        let tip_of =
            |name: &str| refs.lines().find_map(|it| it.strip_prefix(name)?.strip_prefix(' ')?.parse().ok());
        Ok((tip_of(&base).context("the base branch is missing")?, other.and_then(tip_of)))
    }

    /// Fetches a commit by its id, since its branch may have been rewritten or deleted.
    pub async fn fetch_commit(&self, remote: &Remote, commit: &Sha) -> Result<()> {
        let (_alone, name) = (self.fetching.lock().await, format!("refs/pull/below/{commit}"));
        if self.resolve(&name).await?.is_none() {
            let args = ["fetch", "--quiet", "--no-tags", &remote.url, &format!("{commit}:{name}")];
            self.talk_to(remote, &args).await?.bytes().context("cannot fetch from GitHub")?;
        }
        Ok(())
    }

    /// Never with force.
    pub async fn push(&self, remote: &Remote, commit: &Sha, branch: &str) -> Result<Option<Rejection>> {
        let refspec = format!("{commit}:refs/heads/{branch}");
        let output = self.talk_to(remote, &["push", "--porcelain", &remote.url, &refspec]).await?;
        let report = String::from_utf8_lossy(&output.stdout).into_owned();
        let reason = match report.lines().find_map(|line| line.split_once("[remote rejected]")) {
            Some((_, why)) => why.trim(),
            None if output.stderr.contains("error: 403") => "GitHub denied access (403)",
            None => return output.bytes().map(|_| None).context("cannot push to GitHub"),
        };
        Ok(Some(Rejection { reason: reason.to_owned(), details: output.stderr }))
    }

    /// Makes a commit that writes one file, whose name must be plain.
    pub async fn commit_file(&self, parent: &Sha, name: &str, text: &str) -> Result<Sha> {
        let (branch, size) = ("refs/heads/rig/new", text.len());
        let commit = format!(
            "commit {branch}\ncommitter rig <rig@invalid> now\ndata <<END\nWrite {name}\nEND\n\
             from {parent}\nM 100644 inline {name}\ndata {size}\n{text}\n"
        );
        let import = self.command(&["fast-import", "--quiet", "--force", "--date-format=now"]);
        process::run(import, commit.as_bytes()).await?.bytes()?;
        self.resolve(branch).await?.context("git made no commit")
    }

    /// Takes in a pack from the sandbox, if every object is sound and `tip` is complete.
    pub async fn import(&self, pack: &[u8], tip: &Sha) -> Result<()> {
        let unpacked =
            process::run(self.command(&["index-pack", "--strict", "--stdin"]), pack).await?.bytes();
        unpacked.context("the agent's commits are damaged")?;
        self.git(&["rev-list", "--quiet", "--objects", &format!("{tip}^{{commit}}"), "--not", "--all"])
            .await?;
        Ok(())
    }

    pub async fn has(&self, commit: &Sha) -> Result<bool> {
        Ok(self.resolve(commit.as_str()).await?.is_some())
    }

    async fn resolve(&self, name: &str) -> Result<Option<Sha>> {
        let asked = self.command(&["rev-parse", "--quiet", "--verify", &format!("{name}^{{commit}}")]);
        Ok(process::run(asked, &[]).await?.text().ok().and_then(|found| found.trim().parse().ok()))
    }

    async fn git(&self, args: &[&str]) -> Result<String> {
        process::run(self.command(args), &[]).await?.text().with_context(|| format!("git {}", args[0]))
    }

    /// The token goes through the environment: a command line is public.
    async fn talk_to(&self, remote: &Remote, args: &[&str]) -> Result<Output> {
        let mut command = self.command(args);
        if let Some(token) = &remote.token {
            let login = BASE64_STANDARD.encode(format!("x-access-token:{}", token.expose_secret()));
            command
                .env("GIT_CONFIG_COUNT", "1")
                .env("GIT_CONFIG_KEY_0", format!("http.{}.extraHeader", remote.host));
            command.env("GIT_CONFIG_VALUE_0", format!("Authorization: Basic {login}"));
        }
        command.env("GIT_HTTP_LOW_SPEED_LIMIT", "1").env("GIT_HTTP_LOW_SPEED_TIME", "60");
        process::run(command, &[]).await
    }

    fn command(&self, args: &[&str]) -> Command {
        // With a bare name and a cleared environment the standard library would fork the whole worker for each command.
        let mut command = Command::new(&self.git);
        command
            .env_clear()
            .envs(process::network_variables())
            .envs(process::inherited(&["PATH", "DEVELOPER_DIR"]));
        command.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_TERMINAL_PROMPT", "0").env("GIT_DIR", &self.path);
        // Apple's `git` finds the real one through a cache in a folder that the agent's tools must write to.
        command.env("xcrun_nocache", "1");
        command.args(["-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "core.quotePath=false"]);
        command.args(args).current_dir(&self.path);
        command
    }
}
