//! This module maps each kind of webhook to the workflows that must be woken.

use rig_lifecycle::{
    command::{Address, Command, address},
    gate::CheckState,
    marker::Marker,
    names::{Sha, is_rigs_status},
    reference::Reference,
    settings::{Labels, same_label},
    watch::Watch,
};
use rig_proto::Signal;
use serde::{Deserialize, de::IgnoredAny};

use crate::WakeUp;

/// The events that rig's App or webhook subscribes to.
pub const EVENTS: [&str; 15] = [
    "check_run",
    "check_suite",
    "deployment_status",
    "issue_comment",
    "issue_dependencies",
    "issues",
    "merge_group",
    "pull_request",
    "pull_request_review",
    "pull_request_review_comment",
    "pull_request_review_thread",
    "push",
    "status",
    "sub_issues",
    "workflow_run",
];

/// The few fields that say where to look. The rest of a payload is never believed.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Event {
    action: String,
    repository: Option<Repository>,
    issue: Option<Issue>,
    blocked_issue: Option<Issue>,
    parent_issue: Option<Issue>,
    deployment: Option<Deployment>,
    label: Option<Label>,
    comment: Option<Text>,
    pull_request: Option<Pull>,
    review: Option<Text>,
    check_run: Option<Check>,
    check_suite: Option<Check>,
    workflow_run: Option<Check>,
    sha: Option<String>,
    context: String,
    state: String,
    #[serde(rename = "ref")]
    reference: String,
}

#[derive(Deserialize)]
struct Repository {
    id: u64,
    default_branch: Option<String>,
}

#[derive(Deserialize)]
struct Issue {
    number: u64,
    #[serde(default)]
    labels: Vec<Label>,
    pull_request: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Deployment {
    sha: String,
}

#[derive(Deserialize)]
struct Label {
    name: String,
}

#[derive(Deserialize)]
struct Text {
    body: Option<String>,
    state: Option<String>,
}

#[derive(Deserialize)]
struct Pull {
    number: u64,
    merged: Option<bool>,
}

#[derive(Deserialize)]
struct Check {
    head_sha: String,
    status: Option<String>,
    conclusion: Option<String>,
}

impl Event {
    /// The payload of an event that rig does not subscribe to only has to be valid JSON.
    pub fn parse(name: &str, json: &[u8]) -> serde_json::Result<Self> {
        if EVENTS.contains(&name) {
            serde_json::from_slice(json)
        } else {
            serde_json::from_slice::<IgnoredAny>(json).map(|_| Self::default())
        }
    }

    pub fn repo_id(&self) -> Option<u64> {
        self.repository.as_ref().map(|repository| repository.id)
    }

    pub fn wake_ups(&self, name: &str, labels: &Labels) -> Vec<WakeUp> {
        let number = self
            .issue
            .as_ref()
            .map(|issue| issue.number)
            .or(self.pull_request.as_ref().map(|pull| pull.number));
        let has_ended = matches!(
            (name, self.action.as_str()),
            ("issues" | "pull_request", "closed" | "reopened" | "deleted" | "transferred")
        );
        let for_others = number
            .filter(|_| has_ended)
            .map(|number| WakeUp::Tell(Watch::Other(Reference::own(number)), Signal::Refresh));
        let for_a_plan = number.filter(|_| self.asks_for_a_plan(labels)).map(WakeUp::Plan);
        self.for_its_own_item(name, labels).into_iter().chain(for_others).chain(for_a_plan).collect()
    }

    fn asks_for_a_plan(&self, labels: &Labels) -> bool {
        let is_labelled = self.action == "labeled"
            && self.label.as_ref().is_some_and(|it| same_label(&it.name, &labels.plan));
        self.issue.as_ref().is_some_and(|it| it.pull_request.is_none())
            && (is_labelled || self.address() == Address::Command(Command::Plan))
    }

    fn for_its_own_item(&self, name: &str, labels: &Labels) -> Vec<WakeUp> {
        let on_commit = |sha: &str, state| {
            sha.parse::<Sha>().ok().map(|sha| WakeUp::Tell(Watch::Sha(sha), ci_signal(&state)))
        };
        let on_check = |check: &Check| {
            let status = check.status.as_deref().unwrap_or_default();
            on_commit(&check.head_sha, CheckState::of_check_run(status, check.conclusion.as_deref()))
        };
        let on_pr =
            |signal| self.pull_request.as_ref().map(|pull| WakeUp::Tell(Watch::Pr(pull.number), signal));
        let wake_up = match name {
            _ if self.is_rigs_own_writing() => None,
            "issue_comment" if self.asks_to_attend() => {
                let pr = self.issue.iter().map(|issue| issue.number);
                return pr
                    .flat_map(|pr| [WakeUp::Tell(Watch::Pr(pr), Signal::Refresh), WakeUp::Attend(pr)])
                    .collect();
            }
            "merge_group" => Some(WakeUp::AttendToMergeGroups),
            "issues" | "issue_comment" => self.issue.as_ref().map(|issue| self.on_issue(name, issue, labels)),
            // No rule of an item's reads who is asked for a review, and rig asks for one itself.
            "pull_request" if self.action == "review_requested" => {
                self.pull_request.as_ref().map(|it| WakeUp::Attend(it.number))
            }
            "pull_request" => return self.pull_request.iter().flat_map(|pull| self.on_pull(pull)).collect(),
            "pull_request_review" => on_pr(self.review_signal()),
            "pull_request_review_comment" | "pull_request_review_thread" => on_pr(Signal::Refresh),
            "check_run" => self.check_run.as_ref().and_then(on_check),
            "check_suite" => self.check_suite.as_ref().and_then(on_check),
            "workflow_run" => self.workflow_run.as_ref().and_then(on_check),
            "status" if is_rigs_status(&self.context) => None,
            "status" => {
                self.sha.as_ref().and_then(|sha| on_commit(sha, CheckState::of_commit_status(&self.state)))
            }
            "push" => return self.on_push(),
            "deployment_status" => {
                self.deployment.as_ref().and_then(|it| on_commit(&it.sha, CheckState::Running))
            }
            "issue_dependencies" | "sub_issues" => {
                let issue = self.blocked_issue.as_ref().or(self.parent_issue.as_ref());
                issue.map(|issue| WakeUp::Tell(Watch::Issue(issue.number), Signal::Refresh))
            }
            _ => None,
        };
        wake_up.into_iter().collect()
    }

    /// The marker is trusted without a check, because a forged one only delays the reading of that comment.
    fn is_rigs_own_writing(&self) -> bool {
        let body = self.comment.as_ref().or(self.review.as_ref()).and_then(|text| text.body.as_deref());
        matches!(self.action.as_str(), "created" | "edited" | "submitted")
            && body.and_then(Marker::split).is_some()
    }

    fn address(&self) -> Address {
        let body = self.comment.as_ref().and_then(|comment| comment.body.as_deref()).unwrap_or_default();
        // This only wakes rig, so any name will do. The rules check that it is rig's.
        let mentioned = body.split('@').nth(1).and_then(|it| it.split([' ', ',', ':', '[']).next());
        address(body, mentioned)
    }

    fn asks_to_attend(&self) -> bool {
        self.issue.as_ref().is_some_and(|issue| issue.pull_request.is_some())
            && matches!(self.address(), Address::Command(Command::Review | Command::Adopt))
    }

    fn on_push(&self) -> Vec<WakeUp> {
        let Some(branch) = self.reference.strip_prefix("refs/heads/") else { return Vec::new() };
        let is_default =
            self.repository.as_ref().is_some_and(|it| it.default_branch.as_deref() == Some(branch));
        let watches =
            [Watch::Branch(branch.to_owned())].into_iter().chain(is_default.then_some(Watch::DefaultBranch));
        watches.map(|watch| WakeUp::Tell(watch, Signal::Refresh)).collect()
    }

    fn on_issue(&self, name: &str, issue: &Issue, labels: &Labels) -> WakeUp {
        let is_ready = |label: &Label| same_label(&label.name, &labels.ready);
        match (name, self.action.as_str()) {
            _ if issue.pull_request.is_some() => WakeUp::Tell(Watch::Pr(issue.number), Signal::Refresh),
            ("issues", "labeled") if self.label.as_ref().is_some_and(is_ready) => WakeUp::Start(issue.number),
            ("issues", "opened" | "reopened") if issue.labels.iter().any(is_ready) => {
                WakeUp::Start(issue.number)
            }
            _ => WakeUp::Tell(Watch::Issue(issue.number), Signal::Refresh),
        }
    }

    fn on_pull(&self, pull: &Pull) -> [WakeUp; 3] {
        let signal = match self.action.as_str() {
            "opened" => Signal::PrCreated,
            "synchronize" => Signal::PrUpdated,
            "closed" if pull.merged == Some(true) => Signal::Merged,
            _ => Signal::Refresh,
        };
        let [item, review] =
            [Watch::Pr(pull.number), Watch::PrItself(pull.number)].map(|watch| WakeUp::Tell(watch, signal));
        [item, review, WakeUp::Attend(pull.number)]
    }

    fn review_signal(&self) -> Signal {
        let state = self.review.as_ref().and_then(|review| review.state.as_deref()).unwrap_or_default();
        match (self.action.as_str(), state.to_lowercase().as_str()) {
            ("submitted", "approved") => Signal::ReviewPassed,
            ("submitted", "changes_requested") => Signal::ReviewChangesRequested,
            _ => Signal::Refresh,
        }
    }
}

pub(super) fn ci_signal(state: &CheckState) -> Signal {
    match state {
        CheckState::Succeeded => Signal::CiPassed,
        CheckState::Failed => Signal::CiFailed,
        _ => Signal::Refresh,
    }
}
