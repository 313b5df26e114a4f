//! What follows when a ref moves, whether by a push or through the API.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::json;

use super::{
    accounts::Account,
    callers::Caller,
    forge::Forge,
    git::{Commit, EMPTY_TREE, NULL_SHA},
    records::{Act, Pull, Review, ReviewState, Time},
    views::pushed_commit_view,
};
use crate::diff;

impl Forge {
    pub fn move_branch(&mut self, branch: &str, sha: &str, caller: &Caller) -> Result<()> {
        self.git.set_ref(&format!("refs/heads/{branch}"), sha)?;
        self.notice_pushes(caller)
    }

    /// Compares git's refs with the known ones, and acts on each difference.
    pub fn notice_pushes(&mut self, pusher: &Caller) -> Result<()> {
        let new = self.git.refs()?;
        let old = std::mem::replace(&mut self.repo.refs, new.clone());
        for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            let [before, after] = [&old, &new].map(|refs| refs.get(name).map_or(NULL_SHA, String::as_str));
            if before == after {
                continue;
            }
            // A new ref brings only the commits that no other had.
            let known =
                if before == NULL_SHA { old.values().map(String::as_str).collect() } else { vec![before] };
            let commits = match after {
                NULL_SHA => Vec::new(),
                _ => self.git.log(&[&["--reverse", after, "--not"], &known[..]].concat())?,
            };
            self.repo.pushed = Time::now();
            self.announce_push(name, before, after, &commits, &pusher.account);

            let Some(branch) = name.strip_prefix("refs/heads/") else { continue };
            self.follow_branch(branch, after, pusher)?;
            if branch == self.repo.default_branch {
                commits.iter().for_each(|commit| self.close_issues_named_in(&commit.message, pusher));
            }
            for commit in &commits {
                self.run_auto_ci_on_push(&commit.sha)?;
            }
        }
        Ok(())
    }

    fn announce_push(&self, name: &str, before: &str, after: &str, commits: &[Commit], pusher: &Account) {
        let (created, deleted) = (before == NULL_SHA, after == NULL_SHA);
        let push = json!({
            "ref": name,
            "before": before,
            "after": after,
            "created": created,
            "deleted": deleted,
            "forced": !created && !deleted && !self.git.contains(after, before),
            "commits": commits.iter().map(pushed_commit_view).collect::<Vec<_>>(),
            "head_commit": commits.last().map(pushed_commit_view),
            "pusher": { "name": pusher.login, "email": pusher.email() },
        });
        self.announce("push", pusher, push);
    }

    /// Brings the open PRs from or to `branch` in line with its new tip.
    fn follow_branch(&mut self, branch: &str, tip: &str, pusher: &Caller) -> Result<()> {
        let is_head = |pull: &Pull| pull.fork.is_none() && pull.head_ref == branch;
        let affected = self.repo.open_pulls().filter(|pull| is_head(pull) || pull.base_ref == branch);
        let affected: Vec<_> =
            affected.map(|pull| (pull.number, is_head(pull), pull.head_sha.clone())).collect();
        for (number, is_head, head) in affected {
            if is_head {
                self.head_moved(number, tip, &pusher.account)?;
            } else if tip == NULL_SHA {
                self.close(number, &pusher.account, "completed");
            } else if self.git.contains(tip, &head) {
                self.record_merge(number, tip, pusher);
            } else {
                self.try_merge(number)?;
            }
        }
        Ok(())
    }

    pub fn head_moved(&mut self, number: u64, tip: &str, pusher: &Account) -> Result<()> {
        if tip == NULL_SHA {
            self.close(number, pusher, "completed");
            self.record_event(number, "head_ref_deleted", pusher, json!({}));
            return Ok(());
        }
        let before = self.repo.pulls[&number].head_sha.clone();
        if !self.git.contains(tip, &before) {
            self.record_event(number, "head_ref_force_pushed", pusher, json!({ "commit_id": tip }));
        }
        let change_before = changed_lines(&self.repo.pulls[&number]);
        self.follow_head(number)?;
        self.repo.touch(number);
        self.repo.pull_mut(number).is_mergeability_unknown = true;
        self.dismiss_stale_approvals(number, pusher);
        // GitHub carries approvals over to a head that makes the same change.
        if changed_lines(&self.repo.pulls[&number]) == change_before {
            let is_carried = |it: &&mut Review| {
                it.pull == number && it.state == ReviewState::Approved && it.commit == before
            };
            self.repo
                .reviews
                .values_mut()
                .filter(is_carried)
                .for_each(|review| review.commit = tip.to_owned());
        }
        self.announce_item(number, "synchronize", pusher, json!({ "before": before, "after": tip }));
        if self.repo.pulls[&number].commits.is_empty() {
            self.close(number, pusher, "completed");
        }
        Ok(())
    }

    /// A change of base starts no CI: Actions' default triggers leave out `edited`.
    pub fn retarget(&mut self, number: u64, base: &str, event: &'static str, by: &Account) -> Result<()> {
        let pull = self.repo.pull_mut(number);
        let old = json!({ "ref": { "from": pull.base_ref }, "sha": { "from": pull.base_sha } });
        pull.base_ref = base.to_owned();
        self.read_branches(number)?;
        self.repo.touch(number);
        self.record_event(number, event, by, json!({}));
        self.announce_item(number, "edited", by, json!({ "changes": { "base": old } }));
        Ok(())
    }

    pub fn follow_head(&mut self, number: u64) -> Result<()> {
        self.read_branches(number)?;
        self.run_auto_ci_on_pull(number)
    }

    /// Takes a PR's head, commits and diff from its branches as they are now.
    fn read_branches(&mut self, number: u64) -> Result<()> {
        let pull = &self.repo.pulls[&number];
        let head = self.head_repo(pull).branch(&pull.head_ref).unwrap_or(&pull.head_sha).clone();
        let base = self.repo.branch(&pull.base_ref).unwrap_or(&pull.base_sha).clone();
        self.git.set_ref(&format!("refs/pull/{number}/head"), &head)?;
        let (commits, files) = (self.git.between(&base, &head)?, diff::parse(&self.changes(&base, &head)?));

        let pull = self.repo.pull_mut(number);
        pull.commits_ever.extend(commits.iter().map(|commit| commit.sha.clone()));
        (pull.head_sha, pull.base_sha, pull.commits, pull.files) = (head, base, commits, files);
        self.try_merge(number)
    }

    /// The diff of what `head` has changed since it parted from `base`.
    pub fn changes(&self, base: &str, head: &str) -> Result<String> {
        self.git.diff(self.git.merge_base(base, head).as_deref().unwrap_or(EMPTY_TREE), head)
    }

    fn try_merge(&mut self, number: u64) -> Result<()> {
        let pull = &self.repo.pulls[&number];
        let (base, head) = (self.repo.branch(&pull.base_ref).unwrap_or(&pull.base_sha), &pull.head_sha);
        let author = &self.repo.issues[&number].opened.by;
        let trial = self.merge_commit(base, head, &format!("Merge {head} into {base}"), author)?;
        self.repo.pull_mut(number).merge_commit = trial;
        Ok(())
    }

    /// Writes a commit that merges `head` into `base`, unless they conflict. It moves no branch.
    pub fn merge_commit(
        &self,
        base: &str,
        head: &str,
        message: &str,
        author: &Account,
    ) -> Result<Option<String>> {
        let tree = self.git.merged_tree(base, head)?;
        tree.map(|tree| self.git.write_commit(&tree, &[base, head], message, &author.into())).transpose()
    }

    pub fn record_merge(&mut self, number: u64, commit: &str, merger: &Caller) {
        let pull = self.repo.pull_mut(number);
        (pull.merged, pull.merge_commit) = (Some(Act::now(&merger.account)), Some(commit.to_owned()));
        let into_default = self.repo.pulls[&number].base_ref == self.repo.default_branch;
        self.record_event(number, "merged", &merger.account, json!({ "commit_id": commit }));
        self.close(number, &merger.account, "completed");
        if into_default {
            self.close_issues_named_in(&self.repo.issues[&number].body.clone(), merger);
        }
    }
}

fn changed_lines(pull: &Pull) -> Vec<String> {
    let of_file = |file: &diff::FileDiff| {
        file.added()
            .chain(file.removed())
            .map(|line| format!("{}{}", file.path, line.text))
            .collect::<Vec<_>>()
    };
    pull.files.iter().flat_map(of_file).collect()
}
