//! A worker's bare copy of one repo. Clones borrow its objects, so it is pruned only while there is none.

mod large_files;
mod signing;
mod submodules;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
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

/// git's list of the objects that a push would send, each with its path.
pub struct NewObjects(String);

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
        let mirror = Self { path, git, fetching: Mutex::default() };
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
        let other = match other {
            Some(other) => self.resolve(other).await?,
            None => None,
        };
        Ok((self.resolve(&base).await?.context("the base branch is missing")?, other))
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

    pub async fn contains(&self, tip: &Sha, commit: &Sha) -> Result<bool> {
        let asked = self.command(&["merge-base", "--is-ancestor", commit.as_str(), tip.as_str()]);
        match process::run(asked, &[]).await? {
            Output { code: Some(code @ (0 | 1)), .. } => Ok(code == 0),
            Output { stderr, .. } => bail!("git merge-base: {stderr}"),
        }
    }

    pub async fn merge_base(&self, a: &Sha, b: &Sha) -> Result<Sha> {
        let found = self
            .git(&["merge-base", a.as_str(), b.as_str()])
            .await
            .context("the branches share no history")?;
        Ok(found.trim().parse()?)
    }

    pub async fn changed_paths(&self, from: &Sha, to: &Sha) -> Result<Vec<String>> {
        self.paths(&["diff", "-z", "--name-only", "--no-renames", from.as_str(), to.as_str()]).await
    }

    /// Of the files in `only`, or if that is empty of all but those in `except`.
    pub async fn diff(&self, from: &Sha, to: &Sha, only: &[String], except: &[String]) -> Result<String> {
        let only = only.iter().map(|path| format!(":(literal){path}"));
        let pathspecs: Vec<_> =
            only.chain(except.iter().map(|path| format!(":(exclude,literal){path}"))).collect();
        let mut args = vec![
            "diff",
            "--no-ext-diff",
            "--no-textconv",
            "--find-renames",
            from.as_str(),
            to.as_str(),
            "--",
        ];
        args.extend(pathspecs.iter().map(String::as_str));
        self.git(&args).await
    }

    pub async fn files(&self, commit: &Sha) -> Result<Vec<String>> {
        self.paths(&["ls-tree", "-r", "-z", "--name-only", commit.as_str()]).await
    }

    pub async fn read(&self, commit: &Sha, path: &str) -> Result<String> {
        self.git(&["cat-file", "blob", &format!("{commit}:{path}")]).await
    }

    /// Of the commits that lead to `commit` and to none of `known`.
    pub async fn messages(&self, commit: &Sha, known: &[&Sha]) -> Result<String> {
        self.git(&since(&["log", "--format=%B"], commit, known)).await
    }

    /// The titles of the commits that `to` adds, newest first, and how each file differs.
    pub async fn news(&self, from: &Sha, to: &Sha) -> Result<String> {
        let titles = self
            .git(&since(&["log", "--no-merges", "--max-count=20", "--format=%h %s"], to, &[from]))
            .await?;
        Ok(titles + &self.git(&["diff", "--stat", "--stat-count=40", from.as_str(), to.as_str()]).await?)
    }

    pub async fn new_objects(&self, commit: &Sha, known: &[&Sha]) -> Result<NewObjects> {
        self.git(&since(&["rev-list", "--objects"], commit, known)).await.map(NewObjects)
    }

    /// The size and path of each version of a file.
    pub async fn files_among(&self, objects: &NewObjects) -> Result<Vec<(u64, String)>> {
        let lines = self.describe(objects, "--batch-check=%(objecttype) %(objectsize) %(rest)").await?;
        let file = |line: &str| {
            let (size, path) = line.strip_prefix("blob ")?.split_once(' ')?;
            Some((size.parse().ok()?, path.to_owned()))
        };
        Ok(String::from_utf8_lossy(&lines).lines().filter_map(file).collect())
    }

    /// Their names and contents, in no form to rely on.
    pub async fn contents_of(&self, objects: &NewObjects) -> Result<Vec<u8>> {
        self.describe(objects, "--batch=%(rest)").await
    }

    async fn describe(&self, objects: &NewObjects, format: &str) -> Result<Vec<u8>> {
        let output = process::run(self.command(&["cat-file", format]), objects.0.as_bytes()).await;
        output.and_then(Output::bytes).context("cannot read the new commits")
    }

    /// Each file's id, by its path.
    pub async fn file_ids(&self, commit: &Sha) -> Result<BTreeMap<String, String>> {
        let entries = self.paths(&["ls-tree", "-r", "-z", commit.as_str()]).await?;
        let read = |entry: &String| {
            let (about, path) = entry.split_once('\t').filter(|(about, _)| about.contains(" blob "))?;
            Some((path.to_owned(), about.rsplit(' ').next()?.to_owned()))
        };
        Ok(entries.iter().filter_map(read).collect())
    }

    pub async fn recent_subjects(&self, commit: &Sha) -> Result<String> {
        self.git(&["log", "--no-merges", "--max-count=10", "--format=%<(120,trunc)%s", commit.as_str()]).await
    }

    /// The newest commits by first parents, with their titles.
    pub async fn recent_merges(&self, tip: &Sha, count: usize) -> Result<Vec<(Sha, String)>> {
        let log = self
            .git(&["log", "--first-parent", &format!("--max-count={count}"), "--format=%H %s", tip.as_str()])
            .await?;
        Ok(log
            .lines()
            .filter_map(|line| line.split_once(' '))
            .filter_map(|(id, title)| Some((id.parse().ok()?, title.to_owned())))
            .collect())
    }

    /// A commit's time, message and files, and its change against its first parent if that can be read.
    pub async fn show(&self, commit: &Sha) -> Result<String> {
        let show = async |detail| {
            let format = "--format=Merged at %cI%n%n%B";
            self.git(&[
                "show",
                "--first-parent",
                "--no-ext-diff",
                "--no-textconv",
                "--stat",
                detail,
                format,
                commit.as_str(),
            ])
            .await
        };
        match show("--patch").await {
            Ok(whole) => Ok(whole),
            Err(_) => show("--stat").await,
        }
    }

    async fn resolve(&self, name: &str) -> Result<Option<Sha>> {
        let asked = self.command(&["rev-parse", "--quiet", "--verify", &format!("{name}^{{commit}}")]);
        Ok(process::run(asked, &[]).await?.text().ok().and_then(|found| found.trim().parse().ok()))
    }

    async fn paths(&self, args: &[&str]) -> Result<Vec<String>> {
        Ok(self.git(args).await?.split_terminator('\0').map(String::from).collect())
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

/// The arguments for a walk over what leads to `commit` and to none of `known`.
fn since<'a>(command: &[&'a str], commit: &'a Sha, known: &[&'a Sha]) -> Vec<&'a str> {
    command
        .iter()
        .copied()
        .chain([commit.as_str(), "--not"])
        .chain(known.iter().map(|sha| sha.as_str()))
        .collect()
}
