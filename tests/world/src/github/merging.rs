//! Merging a PR: what stands in the way, and the history that each method writes.

use anyhow::Result;

use super::{
    call::Refusal,
    callers::Caller,
    forge::Forge,
    git::NULL_SHA,
    records::Pull,
    rules::{Route, Rules},
};

#[derive(Clone, Copy, PartialEq)]
pub enum MergeMethod {
    Merge,
    Squash,
    Rebase,
}

impl MergeMethod {
    pub const ALL: [Self; 3] = [Self::Merge, Self::Squash, Self::Rebase];

    pub fn named(name: Option<&str>) -> Self {
        let is_named = |method: &Self| name.is_some_and(|name| name.eq_ignore_ascii_case(method.name()));
        Self::ALL.into_iter().find(is_named).unwrap_or(Self::Merge)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Merge => "merge",
            Self::Squash => "squash",
            Self::Rebase => "rebase",
        }
    }
}

#[derive(Clone)]
pub struct MergeOrder {
    pub pull: u64,
    /// The head that the caller means.
    pub head: String,
    pub caller: Caller,
    pub method: MergeMethod,
    pub title: Option<String>,
    pub message: Option<String>,
    /// Whether the caller uses their right to, if they have it. An admin skips classic protection either way.
    pub bypass_rulesets: bool,
}

impl MergeOrder {
    fn commit_message(&self, title: &str, body: &str) -> String {
        format!("{}\n\n{}", self.title.as_deref().unwrap_or(title), self.message.as_deref().unwrap_or(body))
    }
}

fn not_mergeable() -> Refusal {
    Refusal::new(405, "Pull Request is not mergeable")
}

fn violation(rules: &Rules, why: &str) -> Refusal {
    if rules.is_classic {
        Refusal::new(405, why)
    } else {
        Refusal::new(405, format!("Repository rule violations found\n\n{why}\n\n"))
    }
}

impl Forge {
    /// Merges without a queue, and returns the base's new tip.
    pub fn merge(&mut self, order: &MergeOrder) -> Result<String, Refusal> {
        self.require_ready(order)?;
        let rules = self.binding_rules(order);
        if let Some(rules) = rules.iter().find(|rules| rules.queue.is_some()) {
            return Err(violation(rules, "Changes must be made through the merge queue"));
        }
        let (setting, what) = match order.method {
            MergeMethod::Merge => ("allow_merge_commit", "Merge commits"),
            MergeMethod::Squash => ("allow_squash_merge", "Squash merges"),
            MergeMethod::Rebase => ("allow_rebase_merge", "Rebase merges"),
        };
        if !self.repo.setting(setting) || rules.iter().any(|rules| rules.forbids(order.method)) {
            return Err(Refusal::new(405, format!("{what} are not allowed on this repository.")));
        }
        let base = self.repo.branch(&self.repo.pulls[&order.pull].base_ref).ok_or_else(not_mergeable)?;
        let sha = self.write_merge(order, base)?.ok_or_else(not_mergeable)?;
        self.land(order, &sha)?;
        Ok(sha)
    }

    /// What both a merge and a place in the queue take.
    pub fn require_ready(&self, order: &MergeOrder) -> Result<(), Refusal> {
        let pull = &self.repo.pulls[&order.pull];
        if !self.repo.is_open(pull.number) {
            return Err(not_mergeable());
        }
        if pull.draft {
            return Err(Refusal::new(405, "Pull Request is still a draft"));
        }
        if order.head != pull.head_sha {
            return Err(Refusal::new(409, "Head branch was modified. Review and try the merge again."));
        }
        if pull.merge_commit.is_none() {
            return Err(not_mergeable());
        }
        let rules = self.binding_rules(order);
        rules
            .iter()
            .find_map(|rules| Some(violation(rules, &self.obstacle(rules, pull)?)))
            .map_or(Ok(()), Err)
    }

    fn binding_rules(&self, order: &MergeOrder) -> Vec<Rules> {
        let mut all = self.repo.rules(&self.repo.pulls[&order.pull].base_ref);
        all.retain(|rules| {
            !((rules.is_classic || order.bypass_rulesets)
                && self.may_bypass(rules, &order.caller, Route::Pull))
        });
        all
    }

    /// Moves the base to `sha`, which holds the PR's changes.
    pub fn land(&mut self, order: &MergeOrder, sha: &str) -> Result<()> {
        let Pull { fork, head_ref, base_ref, .. } = self.repo.pulls[&order.pull].clone();
        self.record_merge(order.pull, sha, &order.caller);
        self.move_branch(&base_ref, sha, &order.caller)?;
        if fork.is_none() && self.repo.setting("delete_branch_on_merge") {
            // Only this deletion retargets the PRs that are based on the branch. One through git or the API closes them.
            let upper =
                self.repo.open_pulls().filter(|pull| pull.base_ref == head_ref).map(|pull| pull.number);
            for number in upper.collect::<Vec<_>>() {
                self.retarget(number, &base_ref, "automatic_base_change_succeeded", &order.caller.account)?;
            }
            self.move_branch(&head_ref, NULL_SHA, &order.caller)?;
        }
        Ok(())
    }

    /// Writes the PR's changes on top of `base`, or gives `None` on a conflict. It moves no branch.
    pub fn write_merge(&self, order: &MergeOrder, base: &str) -> Result<Option<String>> {
        let (pull, issue) = (&self.repo.pulls[&order.pull], &self.repo.issues[&order.pull]);
        match order.method {
            MergeMethod::Merge => {
                let owner = &self.head_repo(pull).owner.login;
                let title = format!("Merge pull request #{} from {owner}/{}", pull.number, pull.head_ref);
                let message = order.commit_message(&title, &issue.title);
                self.merge_commit(base, &pull.head_sha, &message, &order.caller.account)
            }
            MergeMethod::Squash => {
                let Some(tree) = self.git.merged_tree(base, &pull.head_sha)? else { return Ok(None) };
                let listed: Vec<_> =
                    pull.commits.iter().map(|commit| format!("* {}", commit.message)).collect();
                let title = format!("{} (#{})", issue.title, pull.number);
                let message = order.commit_message(&title, &listed.join("\n\n"));
                self.git.write_commit(&tree, &[base], &message, &(&issue.opened.by).into()).map(Some)
            }
            MergeMethod::Rebase => self.rebase(&pull.head_sha, base),
        }
    }

    fn rebase(&self, head: &str, base: &str) -> Result<Option<String>> {
        let (git, mut tip) = (&self.git, base.to_owned());
        for commit in git.between(base, head)? {
            let [parent] = commit.parents.as_slice() else { continue };
            // Merging with a sibling that has the tip's files applies just this commit's change to them.
            let sibling = git.write_commit(&git.commit(&tip)?.tree, &[parent], "Rebase", &commit.author)?;
            let Some(tree) = git.merged_tree(&sibling, &commit.sha)? else { return Ok(None) };
            tip = git.write_commit(&tree, &[&tip], &commit.message, &commit.author)?;
        }
        Ok(Some(tip))
    }
}
