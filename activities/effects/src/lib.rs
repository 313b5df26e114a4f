//! The activities. They find things out and carry things out; the lifecycle decides.

mod activity;
mod adoption;
mod bystanders;
mod chat;
mod claim;
mod commissions;
mod family;
mod fleet;
mod images;
mod incidents;
mod merge;
mod notify;
mod observe;
mod outlook;
mod publish;
mod reviews;
pub mod trace;
mod turn;
mod worker;

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex},
};

pub use activity::CallLocks;
pub use claim::leave_out;
pub use fleet::{fleet_status, tell_fleet};
pub use incidents::MAX_OPEN_INCIDENTS;
use rig_chat::Chat;
use rig_github::GitHub;
use rig_lifecycle::{calls::*, names::Repo, settings::Settings};
use rig_store::Store;
use rig_temporal::Temporal;
pub use turn::log::{LogEntry, read_log};
pub use worker::{Duty, RoleSettings, Signing, Worker};

/// What the activities on the conductor's queue work with.
#[derive(Clone)]
pub struct Conductor {
    pub dev: GitHub,
    pub reviewer: GitHub,
    pub chat: Option<Arc<dyn Chat>>,
    /// Those that a look could not read. Their items are woken when the chat answers again.
    pub unread_threads: Arc<Mutex<BTreeSet<String>>>,
    pub store: Store,
    pub temporal: Temporal,
    pub rig_id: String,
    pub repos: Vec<Repo>,
    pub calls: Arc<CallLocks>,
    pub settings: Arc<Settings>,
    /// The operator's policy defaults, by repo id.
    pub policy_defaults: HashMap<u64, toml::Table>,
}

activity::register! {
    ClaimIssue => claim,
    Observe => observe,
    ObservePr => observe_pr,
    AdoptPr => adopt_pr,
    Propose => propose,
    SetDraft => set_draft,
    AnswerThreads => answer_threads,
    RerunChecks => rerun_checks,
    UpdateBranch => update_branch,
    PublishReview => publish_review,
    Merge => merge,
    CloseIssue => close_issue,
    UpdateStatus => update_status,
    PostComment => post_comment,
    PostToChat => post_to_chat,
    PostFleetNews => post_fleet_news,
    RecordEnding => record_ending,
    KeepMessage => keep_message,
    Wake => wake,
    WakeAll => wake_all,
    AskForPermits => ask_for_permits,
    SurveyQueue => survey_queue,
    FileIssue => file_issue,
    StartIssues => start_issues,
    ShowWaiting => show_waiting,
    ReopenIssue => reopen_issue,
    ObserveIncident => observe_incident,
}
