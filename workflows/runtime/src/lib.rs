//! The Temporal workflows. Those that live long are the same driver around another machine.
//!
//! The driver records every decision as a local activity's result and never computes it again,
//! so the rules can change under a running workflow. The driver itself cannot: see the replay test.

mod call;
mod decide;
mod digest;
mod driver;
mod in_flight;
mod learn;
mod mailbox;
mod proposals;
mod study;

pub use decide::{BELL, Decider, NEWS};
pub use digest::DigestWorkflow;
pub use learn::LearnWorkflow;
pub use proposals::{FollowUpWorkflow, ProposalsWorkflow};
use rig_lifecycle::contract::{Machine, Start};
use rig_proto::Signal;
use serde_json::Value;
use temporalio_common::data_converters::RawValue;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{ContinueAsNewOptions, SyncWorkflowContext, WorkflowContext, WorkflowResult};

use crate::{
    driver::{Driver, Exit},
    mailbox::{HasMailbox, Mailbox},
};

macro_rules! machine_workflow {
    ($workflow:ident $machine:ident $type_name:tt; $($signal:ident $handler:ident $name:tt),*) => {
        #[workflow]
        #[derive(Default)]
        pub struct $workflow(Mailbox);

        impl HasMailbox for $workflow {
            fn mailbox(&self) -> &Mailbox {
                &self.0
            }

            fn mailbox_mut(&mut self) -> &mut Mailbox {
                &mut self.0
            }
        }

        #[workflow_methods]
        impl $workflow {
            #[run(name = $type_name)]
            pub async fn run(ctx: &mut WorkflowContext<Self>, start: Start) -> WorkflowResult<Value> {
                match Driver::new(ctx, Machine::$machine, start).run().await {
                    Exit::Finish(result) => Ok(result),
                    Exit::Renew(start) => match ctx.continue_as_new(start, ContinueAsNewOptions::default())? {},
                }
            }

            // The payload is taken raw, because a typed handler would leave the workflow stuck on
            // input of another shape.
            $(#[signal(name = $name)]
            pub fn $handler(&mut self, _: &mut SyncWorkflowContext<Self>, raw: RawValue) {
                self.0.receive(Signal::$signal, &raw);
            })*
        }
    };
}

rig_proto::with_signals!(machine_workflow! { IssueWorkflow Issue "Issue"; });
rig_proto::with_signals!(machine_workflow! { ReviewWorkflow Review "Review"; });
rig_proto::with_signals!(machine_workflow! { FleetWorkflow Fleet "Fleet"; });
rig_proto::with_signals!(machine_workflow! { IncidentWorkflow Incident "Incident"; });

rig_proto::with_signals!(machine_workflow! { RequestWorkflow Request "Request"; });
rig_proto::with_signals!(machine_workflow! { TrainWorkflow Train "Train"; });
rig_proto::with_signals!(machine_workflow! { DefaultBranchWorkflow DefaultBranch "DefaultBranch"; });
