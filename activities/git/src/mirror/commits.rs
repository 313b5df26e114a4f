//! Questions about commits that are named by their ids, so that the answers never change.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::{Context, Result, bail};
use moka::{policy::EvictionPolicy, sync::Cache};
use rig_lifecycle::names::Sha;
use rig_sandbox::process::{self, Output};

use super::Mirror;

const MAX_BYTES_KEPT: u64 = 16 * 1024 * 1024;
const KEPT_FOR: Duration = Duration::from_secs(30);

/// What git printed, by its arguments. The steps of a turn ask the same things, such as which files the base has.
pub(super) type Answers = Cache<Vec<String>, Arc<str>>;

pub(super) fn no_answers() -> Answers {
    Answers::builder()
        .max_capacity(MAX_BYTES_KEPT)
        .weigher(|_, printed| printed.len().try_into().unwrap_or(u32::MAX))
        .eviction_policy(EvictionPolicy::lru())
        .time_to_idle(KEPT_FOR)
        .build()
}

/// git's list of the objects that a push would send, each with its path.
pub struct NewObjects(String);

impl Mirror {
    pub async fn contains(&self, tip: &Sha, commit: &Sha) -> Result<bool> {
        let asked = self.command(&["merge-base", "--is-ancestor", commit.as_str(), tip.as_str()]);
        match process::run(asked, &[]).await? {
            Output { code: Some(code @ (0 | 1)), .. } => Ok(code == 0),
            Output { stderr, .. } => bail!("git merge-base: {stderr}"),
        }
    }

    pub async fn merge_base(&self, a: &Sha, b: &Sha) -> Result<Sha> {
        let found = self
            .ask_once(&["merge-base", a.as_str(), b.as_str()])
            .await
            .context("the branches share no history")?;
        Ok(found.trim().parse()?)
    }

    pub async fn changed_paths(&self, from: &Sha, to: &Sha) -> Result<Vec<String>> {
        let listed =
            self.ask_once(&["diff", "-z", "--name-only", "--no-renames", from.as_str(), to.as_str()]).await?;
        Ok(listed.split_terminator('\0').map(String::from).collect())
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
        Ok(self.tree(commit).await?.into_iter().map(|(_, path)| path).collect())
    }

    pub async fn read(&self, commit: &Sha, path: &str) -> Result<String> {
        Ok(self.ask_once(&["cat-file", "blob", &format!("{commit}:{path}")]).await?.to_string())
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
        let file = |(about, path): (String, String)| Some((path, about.split_once(" blob ")?.1.to_owned()));
        Ok(self.tree(commit).await?.into_iter().filter_map(file).collect())
    }

    pub async fn recent_subjects(&self, commit: &Sha) -> Result<String> {
        let log = ["log", "--no-merges", "--max-count=10", "--format=%<(120,trunc)%s", commit.as_str()];
        Ok(self.ask_once(&log).await?.to_string())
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

    /// Each entry's mode, type and id, and its path.
    async fn tree(&self, commit: &Sha) -> Result<Vec<(String, String)>> {
        let listed = self.ask_once(&["ls-tree", "-r", "-z", commit.as_str()]).await?;
        let entries = listed.split_terminator('\0').filter_map(|entry| entry.split_once('\t'));
        Ok(entries.map(|(about, path)| (about.to_owned(), path.to_owned())).collect())
    }

    async fn ask_once(&self, args: &[&str]) -> Result<Arc<str>> {
        let question: Vec<_> = args.iter().copied().map(String::from).collect();
        if let Some(answer) = self.answers.get(&question) {
            return Ok(answer);
        }
        let answer: Arc<str> = self.git(args).await?.into();
        self.answers.insert(question, answer.clone());
        Ok(answer)
    }
}

/// The arguments for a walk over what leads to `commit` and to none of `known`.
pub(super) fn since<'a>(command: &[&'a str], commit: &'a Sha, known: &[&'a Sha]) -> Vec<&'a str> {
    command
        .iter()
        .copied()
        .chain([commit.as_str(), "--not"])
        .chain(known.iter().map(|sha| sha.as_str()))
        .collect()
}
