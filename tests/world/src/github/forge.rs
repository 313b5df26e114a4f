//! The stand-in's whole state, and the changes that several operations share.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use axum::body::Bytes;
use serde_json::{Value, json};

use super::{
    DEFAULT_BRANCH, FULL_NAME, NAME,
    accounts::{Account, Accounts, Role},
    callers::{Access, Caller},
    git::{EMPTY_TREE, FILE_MODE, Git, TreeEdit},
    job_logs::JobLogs,
    neighbours::Neighbour,
    records::{Act, Event, Issue, Repo},
    views::merged,
    webhooks::Webhooks,
};
use crate::Ci;

pub const REPO_ID: u64 = 4_400_000_001;

const README: &str = "# app\n\nA small project for rig to work on.\n";
const CLOSING_KEYWORDS: [&str; 9] =
    ["close", "closes", "closed", "fix", "fixes", "fixed", "resolve", "resolves", "resolved"];

pub struct Forge {
    pub url: String,
    pub accounts: Accounts,
    pub repo: Repo,
    pub git: Git,
    pub neighbours: Vec<Neighbour>,
    pub ci: Ci,
    pub job_logs: JobLogs,
    pub background_merges_paused: bool,
    pub ci_trigger: super::CiTrigger,
    /// Git LFS files, by id.
    pub large_files: BTreeMap<String, Bytes>,
    pub attachments: super::attachments::Attachments,
    webhooks: Webhooks,
    last_id: u64,
}

impl Forge {
    pub fn found(
        url: &str,
        folder: &Path,
        accounts: Accounts,
        webhooks: Webhooks,
        job_logs: JobLogs,
        ci: Ci,
    ) -> Result<Self> {
        let git = Git::init(&folder.join(format!("{FULL_NAME}.git")))?;
        let readme =
            TreeEdit { path: "README.md", mode: FILE_MODE, sha: Some(git.write_blob(README.as_bytes())?) };
        let founder = Caller { account: Account::owner(), ..Caller::anonymous() };
        let tree = git.write_tree(EMPTY_TREE, &[readme])?;
        let first = git.write_commit(&tree, &[], "Start the project", &(&founder.account).into())?;

        let repo = Repo::new(REPO_ID, Account::owner(), NAME, DEFAULT_BRANCH);
        // GitHub's ids have outgrown 32 bits.
        let mut forge = Self {
            url: url.to_owned(),
            accounts,
            repo,
            git,
            neighbours: Vec::new(),
            ci,
            job_logs,
            background_merges_paused: false,
            ci_trigger: Default::default(),
            large_files: BTreeMap::new(),
            attachments: Default::default(),
            webhooks,
            last_id: 5_000_000_000,
        };
        forge.move_branch(DEFAULT_BRANCH, &first, &founder)?;
        Ok(forge)
    }

    pub fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    /// Does what GitHub does in the background after a change by `actor`.
    pub fn catch_up(&mut self, actor: &Account) -> Result<()> {
        self.follow_forks(actor)?;
        self.run_background_merges()?;
        self.advance_merge_queues()
    }

    /// The commit that a branch, a tag, a PR's ref or an id names.
    pub fn resolve(&self, name: &str) -> Option<String> {
        let name = if name == "HEAD" { &self.repo.default_branch } else { name.trim_start_matches("refs/") };
        let found = ["refs/", "refs/heads/", "refs/tags/"]
            .iter()
            .find_map(|at| self.find_ref(&format!("{at}{name}")));
        found.or_else(|| self.git.find(name, "commit"))
    }

    pub fn find_ref(&self, full_name: &str) -> Option<String> {
        let pull_head = || {
            let number = full_name.strip_prefix("refs/pull/")?.strip_suffix("/head")?.parse().ok()?;
            Some(&self.repo.pulls.get(&number)?.head_sha)
        };
        self.repo.refs.get(full_name).or_else(pull_head).cloned()
    }

    /// Sends the webhook `name`, such as `issues.opened`, with the fields that all of them have.
    pub fn announce(&self, name: &str, sender: &Account, fields: Value) {
        if self.is_visiting() {
            return;
        }
        let mut payload =
            merged(json!({ "repository": self.repo_view(), "sender": self.user_view(sender) }), fields);
        if let Some((_, action)) = name.split_once('.') {
            payload["action"] = action.into();
        }
        if let Some(id) = self.accounts.webhook_installation {
            payload["installation"] = json!({ "id": id, "node_id": format!("Installation_{id}") });
        }
        self.webhooks.send(name, &payload);
    }

    /// Sends `issues.ACTION`, or for a PR `pull_request.ACTION`.
    pub fn announce_item(&self, number: u64, action: &str, sender: &Account, fields: Value) {
        let (event, subject) = match self.repo.pulls.get(&number) {
            Some(pull) => ("pull_request", json!({ "number": number, "pull_request": self.pull_view(pull) })),
            None => ("issues", json!({ "issue": self.issue_view(&self.repo.issues[&number]) })),
        };
        self.announce(&format!("{event}.{action}"), sender, merged(subject, fields));
    }

    pub fn record_event(&mut self, issue: u64, name: &'static str, actor: &Account, details: Value) {
        let id = self.next_id();
        self.repo.events.insert(id, Event { id, issue, name, act: Act::now(actor), details });
    }

    /// Returns the new number.
    pub fn add_issue(&mut self, author: &Account, title: String, body: String) -> u64 {
        let (id, number, opened) = (
            self.next_id(),
            (self.repo.issues.len() + self.repo.departed.len()) as u64 + 1,
            Act::now(author),
        );
        let (labels, updated) = (Vec::new(), opened.at);
        let issue = Issue {
            id,
            number,
            title,
            body,
            labels,
            opened,
            closed: None,
            state_reason: None,
            last_edit: None,
            assignees: Vec::new(),
            parent: None,
            blocked_by: Vec::new(),
            updated,
        };
        self.repo.issues.insert(number, issue);
        number
    }

    /// Closes an issue or a PR, unless it is closed already.
    pub fn close(&mut self, number: u64, actor: &Account, reason: &str) {
        if self.repo.is_open(number) {
            let reason = (!self.repo.pulls.contains_key(&number)).then(|| reason.to_owned());
            let issue = self.repo.touch(number);
            (issue.closed, issue.state_reason) = (Some(Act::now(actor)), reason);
            self.record_event(number, "closed", actor, json!({}));
            self.announce_item(number, "closed", actor, json!({}));
        }
    }

    /// Acts on phrases such as "Fixes #3" in text that has reached the default branch.
    pub fn close_issues_named_in(&mut self, text: &str, caller: &Caller) {
        if caller.require(Access::Write(&["issues"], Role::Read)).is_err() {
            return;
        }
        let text = text.to_lowercase();
        let words: Vec<&str> = text.split_whitespace().collect();
        for pair in words.windows(2) {
            let keyword = pair[0].trim_matches(|c: char| !c.is_alphabetic());
            let digits =
                pair[1].trim_start_matches(&self.repo.full_name()).strip_prefix('#').unwrap_or_default();
            let Ok(number) = digits.trim_end_matches(|c: char| c.is_ascii_punctuation()).parse() else {
                continue;
            };
            let is_issue = self.repo.issues.contains_key(&number) && !self.repo.pulls.contains_key(&number);
            if is_issue && CLOSING_KEYWORDS.contains(&keyword) {
                self.close(number, &caller.account, "completed");
            }
        }
    }
}
