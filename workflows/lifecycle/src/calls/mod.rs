//! The activities' inputs and outputs. Calls in flight outlive an upgrade, so these only gain optional fields.

mod agent;
mod claim;
mod convoy;
mod digest;
mod family;
mod fleet;
mod incident;
mod learn;
mod notify;
mod observe;
mod plan;
mod proposals;
mod publish;
mod relations;
mod request;
mod stack;
mod train;

use crate::names::Key;
pub use agent::*;
pub use claim::*;
pub use convoy::*;
pub use digest::*;
pub use family::*;
pub use fleet::*;
pub use incident::*;
pub use learn::*;
pub use notify::*;
pub use observe::*;
pub use plan::*;
pub use proposals::*;
pub use publish::*;
pub use relations::*;
pub use request::*;
use serde::{Serialize, de::DeserializeOwned};
pub use stack::*;
pub use train::*;

pub trait Call: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// The activity's name in Temporal.
    const NAME: &'static str;
    type Output: Serialize + DeserializeOwned + Send + Sync + 'static;
}

macro_rules! calls {
    ($($call:ident -> $output:ty;)*) => {
        $(impl Call for $call {
            const NAME: &'static str = stringify!($call);
            type Output = $output;
        })*

        /// Whether this build can perform a call that an earlier one ordered.
        pub fn reads_as_a_call(name: &str, input: &serde_json::Value) -> serde_json::Result<()> {
            match name {
                $($call::NAME => <$call as serde::Deserialize>::deserialize(input).map(drop),)*
                _ => Err(serde::de::Error::custom(format!("there is no call {name}"))),
            }
        }
    };
}

calls! {
    ClaimIssue -> Claim;
    Observe -> Observation;
    ObservePr -> Option<Reviewable>;
    AdoptPr -> Result<OpenedPr, String>;
    DevTurn -> TurnReport<DevOutcome>;
    PlanTurn -> TurnReport<DevOutcome>;
    ReviewTurn -> TurnReport<Key>;
    HandOver -> ();
    Push -> Pushed;
    RecordEnding -> ();
    ClearSession -> ();
    Propose -> Result<OpenedPr, String>;
    SetDraft -> Result<(), String>;
    PublishReview -> Option<crate::gate::ReviewVerdict>;
    AnswerThreads -> String;
    RerunChecks -> bool;
    UpdateBranch -> Result<(), String>;
    Restack -> Result<Restacked, String>;
    Retarget -> Result<(), String>;
    RecordStack -> ();
    Merge -> MergeOutcome;
    CloseIssue -> ();
    RequestReview -> ();
    DeleteBranch -> ();
    AttendToPr -> ();
    UpdateStatus -> u64;
    PostComment -> String;
    PostToChat -> ChatProgress;
    PostFleetNews -> Vec<String>;
    KeepMessage -> Key;
    Wake -> ();
    WakeAll -> ();
    Tell -> ();
    Batch -> std::collections::BTreeMap<u64, serde_json::Value>;
    Acknowledge -> ();
    CloseGate -> ();
    OpenGate -> bool;
    WithdrawReview -> ();
    ReadRequest -> RequestPlan;
    OpenThread -> Thread;
    RewriteIssue -> ();
    AnswerRequest -> Option<Thread>;
    RecordRequest -> ();
    ObserveDefaultBranch -> BranchHealth;
    ObserveTrain -> TrainSeen;
    CombineRiders -> Result<Combined, String>;
    OpenTrial -> Result<crate::names::Sha, String>;
    CloseTrial -> ();
    AskForPermits -> Vec<Permit>;
    SurveyQueue -> Survey;
    FileIssue -> Result<Filed, String>;
    FileStep -> Result<u64, String>;
    StartIssues -> ();
    ApproveAll -> Key;
    ShowWaiting -> ();
    ReopenIssue -> ();
    ObserveIncident -> IncidentSeen;
    TriageTurn -> TurnReport<Key>;
    ListPulls -> Result<ListedPulls, String>;
    CapturePulls -> ();
    WriteDigest -> crate::reports::digest::Summary;
    GatherEvidence -> Option<Study>;
    LearnTurn -> TurnReport<Key>;
    SaveGuidance -> u32;
    GatherSymptoms -> Result<Symptoms, Proposed>;
    ProposalTurn -> TurnReport<Key>;
    FileProposals -> Result<Vec<u64>, String>;
    FollowUp -> FollowedUp;
}
