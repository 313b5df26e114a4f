//! The activities. They find things out and carry things out; the lifecycle decides.

mod activity;
mod adoption;
mod bystanders;
mod chat;
mod claim;
mod commissions;
mod dependencies;
pub mod digest;
mod family;
mod fleet;
pub mod guidance;
mod images;
mod incidents;
mod keys;
pub mod ledger;
mod linear;
mod merge;
mod next_action;
mod notify;
mod observe;
pub mod preferences;
mod publish;
mod requests;
mod reviews;
mod studies;
pub mod trace;
mod turn;
mod worker;

use std::{collections::HashMap, sync::Arc};

pub use activity::CallLocks;
pub use claim::leave_out;
pub use dependencies::Tried;
pub use family::children;
pub use fleet::{fleet_status, pause_fleet, tell_fleet};
pub use incidents::MAX_OPEN_INCIDENTS;
pub use linear::Tracker;
pub use observe::Unread;
use rig_chat::Chat;
use rig_github::GitHub;
use rig_lifecycle::{
    calls::*,
    names::RepoName,
    settings::{LiveSettings, Settings},
};
use rig_store::Store;
use rig_temporal::Temporal;
pub use turn::{
    ledger::{Record, read_records},
    log::{LogEntry, read_log, skip_to_the_end},
    review::newest_report,
};
pub use worker::{Build, Home, RoleSettings, Signing, Worker, WorkerStats};

/// What the activities on the conductor's queue work with.
#[derive(Clone)]
pub struct Conductor {
    pub dev: GitHub,
    pub reviewer: GitHub,
    pub chat: Option<Arc<dyn Chat>>,
    pub linear: Option<Arc<Tracker>>,
    pub unread: Arc<Unread>,
    pub store: Store,
    pub temporal: Temporal,
    pub calls: Arc<CallLocks>,
    pub live: LiveSettings,
    /// The operator's policy defaults: for the repos that have their own, and for any other.
    pub policy_defaults: HashMap<RepoName, toml::Table>,
    pub common_policy: toml::Table,
}

impl Conductor {
    pub fn settings(&self) -> Arc<Settings> {
        self.live.get()
    }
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
    ListPulls => list_pulls,
    CapturePulls => capture_pulls,
    WriteDigest => write_digest,
    GatherEvidence => gather_evidence,
    SaveGuidance => save_guidance,
}
