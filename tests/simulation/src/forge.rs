//! One repository as it truly is. A stale read gets an older copy of this.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use rig_lifecycle::{
    calls::Purpose,
    command::Command,
    gate::{CheckState, PrEnd, ReviewVerdict, Stance},
    names::{Item, Key, Repo, Sha},
};

pub const CHECKS: [&str; 2] = ["build", "test"];
pub const BASE: &str = "main";
pub const WRITERS: [&str; 2] = ["maintainer", "colleague"];
pub const OUTSIDER: &str = "outsider";
pub const RIG: &str = "rig-dev[bot]";
pub const READY: &str = "agent-ready";

pub type CommitId = usize;
/// The id of a labelling.
pub type AttemptId = u64;

pub fn item(number: u64) -> Item {
    Item { repo: Repo { id: 123_456_789, name: "acme/app".parse().unwrap() }, number }
}

pub fn sha(commit: CommitId) -> Sha {
    format!("{commit:07}{}", "a".repeat(33)).parse().unwrap()
}

pub fn base_sha(version: u32) -> Sha {
    sha(1_000_000 + version as usize)
}

/// `None` unless it is a commit of the base.
pub fn version_of(commit: &Sha) -> Option<u32> {
    commit_id(commit).checked_sub(1_000_000).map(|version| version as u32)
}

pub fn commit_id(sha: &Sha) -> CommitId {
    sha.short().parse().unwrap()
}

#[derive(Clone, Default)]
pub struct Forge {
    last_id: u64,
    pub issues: BTreeMap<u64, Issue>,
    pub prs: BTreeMap<u64, Pr>,
    pub commits: Vec<Commit>,
    pub branches: BTreeMap<String, CommitId>,
    pub deleted_branches: BTreeSet<String>,
    /// The smoke check's result on each version of the base that it has finished on.
    pub smoke: BTreeMap<u32, CheckState>,
    pub smoke_is_broken: bool,
    /// Counts the commits of the base.
    pub base: u32,
    /// The versions of the base on which CI fails.
    pub red_bases: BTreeSet<u32>,
    /// A head that lacks this version of the base conflicts with it.
    pub conflicting_base: u32,
    /// For each version of the base after the first, the change that made it. `None` is someone's own push.
    pub landed: Vec<Option<CommitId>>,
    /// By number, the commit of each trial whose branch exists, once it is open.
    pub trials: BTreeMap<u64, Option<CommitId>>,
}

#[derive(Clone, Default)]
pub struct Issue {
    pub is_closed: bool,
    /// The version of the base when it was last closed.
    pub closed_at: u32,
    pub is_labelled: bool,
    pub labelling: AttemptId,
    pub comments: Vec<Comment>,
    pub is_not_planned: bool,
    pub blocked_by: Vec<u64>,
    pub parent: Option<u64>,
    /// What rig filed it for.
    pub filed_for: Option<(Key, Purpose)>,
    pub depth: u32,
    pub shows_waiting: bool,
    pub priority: Option<&'static str>,
    pub events: Vec<IssueEvent>,
    pub rigs_comments: Vec<RigsComment>,
}

#[derive(Clone, Copy)]
pub struct IssueEvent {
    pub id: u64,
    pub at: u64,
    pub by: &'static str,
    pub kind: &'static str,
}

#[derive(Clone, Copy)]
pub struct RigsComment {
    pub id: u64,
    pub at: u64,
    pub attempt: AttemptId,
    pub announces: Option<CommitId>,
    pub wants_answer: bool,
}

#[derive(Clone)]
pub struct Comment {
    pub at: u64,
    pub id: u64,
    pub by: &'static str,
    /// What its author typed, which is all that rig sees of it.
    pub text: Rc<str>,
    /// People talking among themselves. No promise is about such a comment.
    pub is_chatter: bool,
    /// What its author meant. `None` is a message for the agent.
    pub command: Option<Command>,
    /// The head that rig had last announced.
    pub head: Option<CommitId>,
}

impl Comment {
    /// How the key of its text in the store ends.
    pub fn key(&self) -> String {
        format!("/comment-{}", self.id)
    }
}

#[derive(Clone, Default)]
pub struct Commit {
    pub parents: Vec<CommitId>,
    /// The commit that made this diff. A clean merge of the base keeps it.
    pub change: CommitId,
    pub base: u32,
    pub fails_ci: bool,
    pub has_bug: bool,
    pub changes_workflows: bool,
    /// The changes of the PRs that it is stacked on, which its tree has beside its own.
    pub carries: Vec<CommitId>,
    /// For a trial, the changes that it adds to its base.
    pub riders: Vec<CommitId>,
    /// Every run, oldest first.
    pub checks: Vec<(&'static str, CheckState)>,
    pub gate_is_green: bool,
}

impl Commit {
    pub fn newest_run(&self, check: &str) -> Option<&CheckState> {
        self.checks.iter().rev().find(|(name, _)| *name == check).map(|(_, state)| state)
    }

    pub fn is_green(&self) -> bool {
        CHECKS.iter().all(|check| self.newest_run(check) == Some(&CheckState::Succeeded))
    }
}

#[derive(Clone, Default)]
pub struct Pr {
    /// The writer who opened it, with the issue that it says it closes. `None` if rig did.
    pub opened_by: Option<(&'static str, Option<u64>)>,
    /// When it was opened, and at which head.
    pub opening: (u64, CommitId),
    /// 0 until an item has adopted a person's PR.
    pub issue: u64,
    pub attempt: AttemptId,
    pub head: CommitId,
    pub branch: String,
    /// The branch of another PR that it is aimed at. `None` is the base.
    pub aimed_at: Option<String>,
    /// Its changes up to this one were shown against another PR's branch.
    pub stacked_until: CommitId,
    /// The commit that merged it into that branch.
    pub merged_below_as: Option<CommitId>,
    /// The version of the base that its merge made.
    pub merged_as: u32,
    pub end: Option<PrEnd>,
    pub merged_uncleared: bool,
    pub is_draft: bool,
    pub is_queued: bool,
    pub has_hold_label: bool,
    pub was_rewritten: bool,
    pub reviews: Vec<Review>,
    pub rig_reviews: Vec<RigReview>,
    /// Those that people pushed and have not taken back.
    pub peoples_commits: Vec<CommitId>,
}

#[derive(Clone)]
pub struct Review {
    pub id: u64,
    pub at: u64,
    pub by: &'static str,
    pub head: CommitId,
    pub stance: Stance,
}

#[derive(Clone)]
pub struct RigReview {
    pub id: u64,
    pub at: u64,
    pub cause: (u64, u32),
    pub head: CommitId,
    pub verdict: ReviewVerdict,
    pub cost_usd: f64,
}

impl Forge {
    pub fn with_issues(count: u64) -> Self {
        Self { issues: (1..=count).map(|number| (number, Issue::default())).collect(), ..Self::default() }
    }

    pub fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn issue(&mut self, number: u64) -> &mut Issue {
        self.issues.get_mut(&number).expect("rig names only issues that exist")
    }

    pub fn add_event(&mut self, number: u64, kind: &'static str, by: &'static str, at: u64) -> u64 {
        let id = self.next_id();
        self.issue(number).events.push(IssueEvent { id, at, by, kind });
        id
    }

    pub fn pr(&mut self, number: u64) -> &mut Pr {
        self.prs.get_mut(&number).expect("rig names only PRs that exist")
    }

    /// The newest.
    pub fn pr_of(&self, attempt: AttemptId) -> Option<u64> {
        self.prs.iter().rfind(|(_, pr)| pr.attempt == attempt).map(|(number, _)| *number)
    }

    pub fn pr_from(&self, branch: &str) -> Option<u64> {
        self.prs.iter().find(|(_, pr)| pr.branch == branch).map(|(number, _)| *number)
    }

    pub fn children(&self, parent: u64) -> Vec<u64> {
        self.issues
            .iter()
            .filter(|(_, issue)| issue.parent == Some(parent))
            .map(|(number, _)| *number)
            .collect()
    }

    /// A chain of blockers that is longer than the number of issues must come round to one of them again.
    pub fn waits_in_a_cycle(&self, issue: u64, steps: usize) -> bool {
        steps == 0
            || self.issues[&issue].blocked_by.iter().any(|next| self.waits_in_a_cycle(*next, steps - 1))
    }

    /// Those that have an item.
    pub fn open_prs(&self) -> Vec<u64> {
        self.prs
            .iter()
            .filter(|(_, pr)| pr.end.is_none() && pr.issue > 0)
            .map(|(number, _)| *number)
            .collect()
    }

    /// A new change on top of its parents, or of the base.
    pub fn commit(&mut self, parents: Vec<CommitId>) -> CommitId {
        let base = parents.iter().map(|parent| self.commits[*parent].base).max().unwrap_or(self.base);
        let carries = parents.last().map(|parent| self.commits[*parent].carries.clone()).unwrap_or_default();
        let change = self.commits.len();
        self.commits.push(Commit { parents, change, base, carries, ..Commit::default() });
        change
    }

    /// Makes the commit one that has its own change on top of `onto`, and nothing else.
    pub fn put_on(&mut self, commit: CommitId, onto: &Sha) {
        if let Some(version) = version_of(onto) {
            (self.commits[commit].base, self.commits[commit].carries) = (version, Vec::new());
            return;
        }
        let (lower, carries) = (commit_id(onto), self.changes_of(commit_id(onto)));
        let base = self.commits[lower].base.max(if self.commits[commit].parents.is_empty() {
            0
        } else {
            self.commits[commit].base
        });
        let commit = &mut self.commits[commit];
        commit.parents.push(lower);
        (commit.base, commit.carries) = (base, carries);
    }

    pub fn merge_base(&self, one: &Sha, other: &Sha) -> Sha {
        let on_base = |it: &Sha| version_of(it).unwrap_or_else(|| self.commits[commit_id(it)].base);
        let ancestors = |it: &Sha| {
            let mut found = BTreeSet::from_iter(version_of(it).is_none().then(|| commit_id(it)));
            for commit in (0..self.commits.len()).rev() {
                if found.contains(&commit) {
                    found.extend(&self.commits[commit].parents);
                }
            }
            found
        };
        let common = ancestors(one).intersection(&ancestors(other)).max().copied();
        common.map_or_else(|| base_sha(on_base(one).min(on_base(other))), sha)
    }

    /// Whether GitHub cannot merge the PR. A stacked one is compared with the lower PR's branch.
    pub fn has_a_conflict(&self, pr: &Pr) -> bool {
        pr.aimed_at.is_none() && self.conflicts(pr.head)
    }

    pub fn aim_at_the_base(&mut self, number: u64) {
        let stacked_until = self.commits.len();
        let pr = self.pr(number);
        (pr.aimed_at, pr.stacked_until) = (None, stacked_until);
    }

    pub fn merge_base_into(&mut self, head: CommitId) -> CommitId {
        let (parents, base, old) = (vec![head], self.base, self.commits[head].clone());
        self.commits.push(Commit { parents, base, checks: Vec::new(), gate_is_green: false, ..old });
        self.commits.len() - 1
    }

    pub fn contains(&self, tip: CommitId, commit: CommitId) -> bool {
        self.merge_base(&sha(tip), &sha(commit)) == sha(commit)
    }

    pub fn conflicts(&self, head: CommitId) -> bool {
        self.commits[head].base < self.conflicting_base
    }

    pub fn base_is_red(&self) -> bool {
        self.red_bases.contains(&self.base)
    }

    /// A tree is the changes that it has, and people's pushes by their version.
    pub fn tree(&self, base: u32, changes: &[CommitId]) -> BTreeSet<Result<CommitId, u32>> {
        let on_base =
            self.landed[..base as usize].iter().zip(1..).map(|(change, version)| change.ok_or(version));
        on_base.chain(changes.iter().copied().map(Ok)).collect()
    }

    pub fn tree_id(&self, base: u32, changes: &[CommitId]) -> Sha {
        rig_lifecycle::names::digest(&format!("{:?}", self.tree(base, changes))).repeat(4)[..40]
            .parse()
            .unwrap()
    }

    pub fn changes_of(&self, commit: CommitId) -> Vec<CommitId> {
        let Commit { riders, change, carries, .. } = &self.commits[commit];
        if riders.is_empty() { [carries, &[*change][..]].concat() } else { riders.clone() }
    }

    /// Every third change passes alone, and fails beside another such.
    pub fn clashes(&self, commit: CommitId) -> bool {
        let (changes, is_touchy) = (self.changes_of(commit), |change: &CommitId| change.is_multiple_of(3));
        let all = self.tree(self.commits[commit].base, &changes);
        // A change that the commit only carries is not to blame, since no repair could take it out.
        let carried = &self.commits[commit].carries;
        changes.iter().any(|it| is_touchy(it) && !carried.contains(it))
            && all.iter().flatten().filter(|it| is_touchy(it)).count() > 1
    }

    /// The policy's `verify` catches some of the commits that CI would.
    pub fn fails_verify(&self, commit: CommitId) -> bool {
        self.commits[commit].fails_ci && commit.is_multiple_of(4)
    }

    pub fn advance_base(&mut self, is_red: bool) {
        self.base += 1;
        self.landed.push(None);
        self.red_bases.extend(is_red.then_some(self.base));
    }

    /// What writers have said since an attempt began.
    pub fn said_to(&self, issue: u64, attempt: AttemptId) -> impl Iterator<Item = &Comment> {
        self.issues[&issue]
            .comments
            .iter()
            .filter(move |it| it.id > attempt && it.by != OUTSIDER && !it.is_chatter)
    }
}
