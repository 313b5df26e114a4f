//! The activities. Those in `read` fetch facts, the lifecycle judges them, and those in `write` carry out what it decides.

mod activity;
mod dependencies;
pub mod digest;
mod family;
mod fleet;
pub mod guidance;
mod intake;
mod keys;
pub mod ledger;
mod linear;
pub mod preferences;
pub mod proposals;
mod read;
mod serve;
mod studies;
pub mod trace;
mod turn;
mod worker;
mod write;
mod writers;

use std::{collections::HashMap, sync::Arc};

pub use activity::CallLocks;
pub use dependencies::Tried;
pub use family::children;
pub use fleet::{fleet_status, pause_fleet, tell_fleet};
pub use linear::Tracker;
pub use read::{Kin, OwnDiff, Unread, kind_of_image, stored_brief};
pub use rig_agents::LogEntry;
use rig_chat::Chat;
use rig_github::GitHub;
use rig_lifecycle::{
    calls::*,
    names::RepoName,
    settings::{LiveSettings, Settings},
};
use rig_store::Store;
use rig_temporal::Temporal;
pub use serve::Build;
pub use turn::{
    ledger::{Record, read_records},
    log::{read_log, skip_to_the_end},
    review::newest_report,
    takeover,
};
pub use worker::{Home, RoleSettings, Signing, Worker, WorkerStats};
pub use write::leave_out;

/// What the activities on the conductor's queue work with.
#[derive(Clone)]
pub struct Conductor {
    pub dev: GitHub,
    pub reviewer: GitHub,
    pub chat: Option<Arc<dyn Chat>>,
    pub linear: Option<Arc<Tracker>>,
    pub queries: Option<Arc<proposals::Queries>>,
    pub unread: Arc<Unread>,
    pub store: Store,
    pub temporal: Temporal,
    pub calls: Arc<CallLocks>,
    pub live: LiveSettings,
    /// The operator's policy defaults: for the repos that have their own, and for any other.
    pub policy_defaults: HashMap<RepoName, toml::Table>,
    pub common_policy: toml::Table,
    /// The dashboard's address, with its closing slash.
    pub dashboard: Option<String>,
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
    Restack => restack,
    Retarget => retarget,
    RecordStack => record_stack,
    PublishReview => publish_review,
    Merge => merge,
    CloseIssue => close_issue,
    RequestReview => request_review,
    DeleteBranch => delete_branch,
    AttendToPr => attend_late,
    UpdateStatus => update_status,
    PostComment => post_comment,
    PostToChat => post_to_chat,
    PostFleetNews => post_fleet_news,
    RecordEnding => record_ending,
    KeepMessage => keep_message,
    Wake => wake,
    WakeAll => wake_all,
    Tell => tell,
    Acknowledge => acknowledge,
    OpenGate => open_gate,
    CloseGate => close_gate,
    WithdrawReview => withdraw_review,
    ReadRequest => read_request,
    OpenThread => open_thread,
    RewriteIssue => rewrite_issue,
    AnswerRequest => answer_request,
    RecordRequest => record_request,
    ObserveDefaultBranch => observe_default_branch,
    ObserveTrain => observe_train,
    CombineRiders => combine_riders,
    OpenTrial => open_trial,
    CloseTrial => close_trial,
    AskForPermits => ask_for_permits,
    SurveyQueue => survey_queue,
    FileIssue => file_issue,
    FileStep => file_step,
    StartIssues => start_issues,
    ApproveAll => approve_all,
    ShowWaiting => show_waiting,
    ReopenIssue => reopen_issue,
    ObserveIncident => observe_incident,
    ListPulls => list_pulls,
    CapturePulls => capture_pulls,
    WriteDigest => write_digest,
    GatherEvidence => gather_evidence,
    SaveGuidance => save_guidance,
    GatherSymptoms => gather_symptoms,
    FileProposals => file_proposals,
    FollowUp => follow_up,
}
