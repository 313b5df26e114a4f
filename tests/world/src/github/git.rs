//! The bare repository behind the stand-in, worked with git's plumbing.
//!
//! Callers pass object ids that they have resolved, never a name from a request.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::{Arc, LazyLock, Mutex};

use anyhow::{Context, Result, ensure};

use super::{DEFAULT_BRANCH, accounts::Account, records::Time};

pub const NULL_SHA: &str = "0000000000000000000000000000000000000000";
pub const EMPTY_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";
pub const FILE_MODE: &str = "100644";
const LOG: [&str; 4] = ["log", "-z", "--topo-order", "--format=%H%n%T%n%P%n%an%n%ae%n%at%n%cn%n%ce%n%ct%n%B"];

#[derive(Clone)]
pub struct Git {
    dir: PathBuf,
    /// What git has printed about objects, by its arguments. Objects never change, and most requests would start git.
    printed: Arc<Mutex<HashMap<String, String>>>,
}

#[derive(Clone)]
pub struct Signature {
    pub name: String,
    pub email: String,
    pub at: Time,
}

impl From<&Account> for Signature {
    fn from(account: &Account) -> Self {
        Self { name: account.login.clone(), email: account.email(), at: Time::now() }
    }
}

#[derive(Clone)]
pub struct Commit {
    pub sha: String,
    pub tree: String,
    pub parents: Vec<String>,
    pub author: Signature,
    pub committer: Signature,
    pub message: String,
}

pub struct TreeEntry {
    pub mode: String,
    pub kind: String,
    pub sha: String,
    pub size: u64,
    pub path: String,
}

/// Puts an object at a path, or with `None` removes what is there.
pub struct TreeEdit<'a> {
    pub path: &'a str,
    pub mode: &'a str,
    pub sha: Option<String>,
}

impl Git {
    pub fn init(dir: &Path) -> Result<Self> {
        std::fs::create_dir_all(dir)?;
        let git = Self { dir: dir.to_owned(), printed: Arc::default() };
        git.text(&["init", "--bare", "--template=", "--initial-branch", DEFAULT_BRANCH])?;
        // As on GitHub, any commit can be fetched by its id, and nobody can push to a PR's ref.
        let settings = "[uploadpack]\nallowAnySHA1InWant = true\nallowFilter = true\n\
                        [receive]\nhideRefs = refs/pull\nautogc = false\n[core]\nquotePath = false\n";
        std::fs::File::options().append(true).open(dir.join("config"))?.write_all(settings.as_bytes())?;
        Ok(git)
    }

    /// A repository without refs beside this one. They share their objects, as a repo and its forks do.
    pub fn init_neighbour(&self, id: u64) -> Result<Self> {
        let neighbour = Self::init(&self.dir.with_file_name(format!("{id}.git")))?;
        std::fs::remove_dir_all(neighbour.dir.join("objects"))?;
        std::os::unix::fs::symlink(self.dir.join("objects"), neighbour.dir.join("objects"))?;
        Ok(neighbour)
    }

    pub fn set_default_branch(&self, branch: &str) -> Result<()> {
        self.text(&["symbolic-ref", "HEAD", &format!("refs/heads/{branch}")]).map(drop)
    }

    pub fn store_pack(&self, pack: &[u8]) -> Result<()> {
        Self::bytes(self.command(&["unpack-objects", "-q"]), pack).map(drop)
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Git, cut off from the settings of whoever runs the world.
    pub fn command(&self, args: &[&str]) -> Command {
        // With a bare name and a cleared environment the standard library would fork this whole process.
        static GIT: LazyLock<PathBuf> = LazyLock::new(|| which::which("git").expect("git is installed"));
        let mut command = Command::new(&*GIT);
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.env("GIT_DIR", &self.dir).env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_LITERAL_PATHSPECS", "1");
        command.current_dir(&self.dir).args(args);
        command
    }

    pub fn feed(mut command: Command, input: &[u8]) -> Result<Output> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().context("cannot run git")?;
        let mut stdin = child.stdin.take().context("git has no stdin")?;
        // Git may fill its output pipe before it has read everything, or stop reading early.
        std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input));
            Ok(child.wait_with_output()?)
        })
    }

    fn bytes(command: Command, input: &[u8]) -> Result<Vec<u8>> {
        let name = command.get_args().next().unwrap_or_default().to_owned();
        let output = Self::feed(command, input)?;
        ensure!(
            output.status.success(),
            "git {}: {}",
            name.display(),
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(output.stdout)
    }

    fn line(command: Command, input: &[u8]) -> Result<String> {
        Ok(String::from_utf8_lossy(&Self::bytes(command, input)?).trim_end().to_owned())
    }

    fn text(&self, args: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&Self::bytes(self.command(args), b"")?).into_owned())
    }

    /// For a command that reads only these `objects`.
    fn text_about(&self, objects: &[&str], args: &[&str]) -> Result<String> {
        let key = args.join(" ");
        if let Some(known) = self.printed.lock().unwrap().get(&key) {
            return Ok(known.clone());
        }
        let text = self.text(args)?;
        if objects.iter().all(|id| id.len() == NULL_SHA.len() && is_hex(id)) {
            self.printed.lock().unwrap().insert(key, text.clone());
        }
        Ok(text)
    }

    /// Branches and tags, by their full names.
    pub fn refs(&self) -> Result<BTreeMap<String, String>> {
        let listing =
            self.text(&["for-each-ref", "--format=%(refname) %(objectname)", "refs/heads", "refs/tags"])?;
        Ok(listing
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(name, sha)| (name.into(), sha.into()))
            .collect())
    }

    /// [`NULL_SHA`] deletes the ref.
    pub fn set_ref(&self, name: &str, sha: &str) -> Result<()> {
        self.text(&["update-ref", name, sha]).map(drop)
    }

    /// The full id of the object of this `kind` that a whole or shortened id leads to.
    pub fn find(&self, id: &str, kind: &str) -> Option<String> {
        let look_up = || self.text_about(&[id], &["rev-parse", "--verify", &format!("{id}^{{{kind}}}")]);
        (id.len() >= 4 && is_hex(id)).then(look_up)?.ok().map(|it| it.trim_end().to_owned())
    }

    /// The commits that `git log` selects with these arguments, newest first.
    pub fn log(&self, selection: &[&str]) -> Result<Vec<Commit>> {
        parse_log(&self.text(&[&LOG, selection].concat())?)
    }

    pub fn commit(&self, sha: &str) -> Result<Commit> {
        parse_log(&self.text_about(&[sha], &[&LOG[..], &["-1", sha]].concat())?)?
            .pop()
            .context("no such commit")
    }

    /// What `head` has and `base` lacks, oldest first.
    pub fn between(&self, base: &str, head: &str) -> Result<Vec<Commit>> {
        let range = format!("{base}..{head}");
        parse_log(&self.text_about(&[base, head], &[&LOG[..], &["--reverse", &range]].concat())?)
    }

    pub fn merge_base(&self, one: &str, other: &str) -> Option<String> {
        self.text_about(&[one, other], &["merge-base", one, other]).ok().map(|it| it.trim_end().to_owned())
    }

    pub fn contains(&self, descendant: &str, ancestor: &str) -> bool {
        self.merge_base(descendant, ancestor).is_some_and(|base| base == ancestor)
    }

    pub fn diff(&self, from: &str, to: &str) -> Result<String> {
        self.text_about(&[from, to], &["diff", "--find-renames", "--full-index", from, to])
    }

    /// The tree that merging two commits gives, or `None` if they conflict.
    pub fn merged_tree(&self, ours: &str, theirs: &str) -> Result<Option<String>> {
        let output = Self::feed(self.command(&["merge-tree", "--write-tree", ours, theirs]), b"")?;
        ensure!(output.status.code() != Some(129), "the GitHub stand-in needs git 2.38 or later");
        Ok(output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned()))
    }

    pub fn write_commit(
        &self,
        tree: &str,
        parents: &[&str],
        message: &str,
        author: &Signature,
    ) -> Result<String> {
        let mut command = self.command(&["commit-tree", tree]);
        command.args(parents.iter().flat_map(|parent| ["-p", parent]));
        command.env("GIT_AUTHOR_NAME", &author.name).env("GIT_AUTHOR_EMAIL", &author.email);
        command.env("GIT_COMMITTER_NAME", "GitHub").env("GIT_COMMITTER_EMAIL", "noreply@github.com");
        Self::line(command, message.as_bytes())
    }

    pub fn write_blob(&self, content: &[u8]) -> Result<String> {
        Self::line(self.command(&["hash-object", "-w", "--stdin"]), content)
    }

    pub fn blob(&self, sha: &str) -> Result<Vec<u8>> {
        Self::bytes(self.command(&["cat-file", "blob", sha]), b"")
    }

    pub fn write_tree(&self, base: &str, edits: &[TreeEdit]) -> Result<String> {
        let scratch = tempfile::tempdir_in(&self.dir)?;
        let with_index = |args: &[&str], input: &str| {
            let mut command = self.command(args);
            command.env("GIT_INDEX_FILE", scratch.path().join("index"));
            Self::line(command, input.as_bytes())
        };
        let record = |TreeEdit { path, mode, sha }: &TreeEdit| match sha {
            Some(sha) => format!("{mode} {sha}\t{path}\0"),
            None => format!("0 {NULL_SHA}\t{path}\0"),
        };
        with_index(&["read-tree", base], "")?;
        with_index(&["update-index", "-z", "--index-info"], &edits.iter().map(record).collect::<String>())?;
        with_index(&["write-tree"], "")
    }

    /// Every file and folder under a tree or a commit.
    pub fn entries(&self, sha: &str) -> Result<Vec<TreeEntry>> {
        let listing = self.text_about(&[sha], &["ls-tree", "-r", "-t", "-l", "-z", sha])?;
        listing
            .split_terminator('\0')
            .map(|record| parse_entry(record).context("an unreadable tree"))
            .collect()
    }
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|digit| digit.is_ascii_hexdigit())
}

fn parse_log(listing: &str) -> Result<Vec<Commit>> {
    listing
        .split_terminator('\0')
        .map(|record| parse_commit(record).context("an unreadable commit"))
        .collect()
}

fn parse_commit(record: &str) -> Option<Commit> {
    let mut fields = record.splitn(10, '\n').map(str::to_owned);
    let (sha, tree, parents) = (fields.next()?, fields.next()?, fields.next()?);
    let mut signature = || {
        Some(Signature {
            name: fields.next()?,
            email: fields.next()?,
            at: Time(fields.next()?.parse().ok()?),
        })
    };
    let (author, committer) = (signature()?, signature()?);
    let parents = parents.split_whitespace().map(str::to_owned).collect();
    Some(Commit { sha, tree, parents, author, committer, message: fields.next()?.trim_end().to_owned() })
}

fn parse_entry(record: &str) -> Option<TreeEntry> {
    let (about, path) = record.split_once('\t')?;
    let mut fields = about.split_whitespace().map(str::to_owned);
    let (mode, kind, sha) = (fields.next()?, fields.next()?, fields.next()?);
    Some(TreeEntry { mode, kind, sha, size: fields.next()?.parse().unwrap_or(0), path: path.to_owned() })
}
