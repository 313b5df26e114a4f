//! The item's seat in its base's train.

use serde::{Deserialize, Serialize};

use super::{Issue, desired::Desired, state::Task, transitions::Stage};
use crate::{
    calls::{Message, Permit, Ride, Rider, Target, Tell, Ticket},
    contract::json,
    gate::GateWait,
    names::{Sha, digest, train_id},
    reasons::{ShortCall, WaitReason},
    train,
};

/// The last head that boarded.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Riding {
    base: String,
    /// `None` once it has left.
    head: Option<Sha>,
    pub was_merged: bool,
    updates: u32,
}

impl Riding {
    /// One that GitHub would not update boards again, since a trial needs no update.
    pub fn note_update(&mut self, was_refused: bool) {
        self.updates = if was_refused { self.updates.max(1) } else { self.updates + 1 };
        self.head.take_if(|_| was_refused);
    }
}

/// A seat is kept while nothing but rig and GitHub's own work is awaited.
fn keeps_its_seat(on: &WaitReason) -> bool {
    matches!(
        on,
        WaitReason::Gate(GateWait::Train | GateWait::Mergeability | GateWait::GitHubsConsent)
            | WaitReason::Call(ShortCall::Read | ShortCall::Merge | ShortCall::Update)
            | WaitReason::Permit(Permit::Update)
    )
}

impl Issue {
    pub(super) fn update_seat(&mut self) {
        let work = &mut self.work;
        let awaited = work.wait.as_ref().map(|wait| &wait.on);
        let pr = work.change.pr.as_ref().filter(|_| work.ending.is_none() && work.stage.is_at_the_gate());
        match (pr, &mut work.riding) {
            (Some(pr), riding) if awaited == Some(&WaitReason::Gate(GateWait::Train)) => {
                let updates = riding.as_ref().filter(|it| !it.was_merged).map_or(0, |it| it.updates);
                *riding = Some(Riding {
                    base: pr.base.clone(),
                    head: Some(pr.head.clone()),
                    was_merged: false,
                    updates,
                });
            }
            (_, Some(riding)) if *work.stage != Stage::Merging || riding.was_merged => {
                let stays = |head: &mut Sha| {
                    pr.is_some_and(|pr| pr.head == *head) && awaited.is_some_and(keeps_its_seat)
                };
                riding.head.take_if(|head| !stays(head));
            }
            _ => {}
        }
    }

    pub(super) fn ticket(&self) -> Option<&Ticket> {
        self.pr()?.seen.as_ref()?.boarding.as_ref()?.ticket.as_ref()
    }

    /// The train wakes such a rider. If it also watched the base, each merge would make every rider look.
    pub(super) fn awaits_a_ticket(&self) -> bool {
        self.work.wait.as_ref().is_some_and(|wait| wait.on == WaitReason::Gate(GateWait::Train))
            && !matches!(self.ticket(), Some(Ticket::Merge { .. } | Ticket::Alone))
    }

    pub(super) fn seat(&self) -> Option<Desired> {
        let (riding, issue) = (self.work.riding.as_ref()?, self.item.number);
        let (target, ride, summary) = match self.pr().zip(riding.head.clone()) {
            Some((pr, head)) => {
                let boarding = pr.seen.as_ref()?.boarding.as_ref()?;
                let rider = Rider {
                    issue,
                    pr: pr.number,
                    head,
                    priority: self.priority(),
                    may_update: boarding.keeps_approvals,
                    updates: riding.updates,
                    confirms: if let Some(Ticket::Confirm(round)) = boarding.ticket {
                        Some(round)
                    } else {
                        None
                    },
                };
                // The train has what it needs, and another message would only make it look again.
                if matches!(boarding.ticket, Some(Ticket::Merge { .. } | Ticket::Alone)) {
                    return None;
                }
                (
                    Target::Launch(train::launch(&self.item.repo, &riding.base)),
                    Ride::Board(rider),
                    "Board the train",
                )
            }
            None => {
                let id = train_id(&self.item.repo, &riding.base);
                (
                    Target::IfRunning(id),
                    Ride::Leave { issue, was_merged: riding.was_merged },
                    "Leave the train",
                )
            }
        };
        let version = digest(&json(&ride).to_string());
        Some(
            Desired::new(Task::Ride, Tell { target, message: Message::Ride(ride) }, summary).version(version),
        )
    }
}
