//! The riders, in the order in which they land.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{
    calls::{Rider, Seat, Ticket},
    machine::Step,
};

const MAX_SEATS: usize = 16;
/// Any further rider boards when its look finds that it has no seat.
const MAX_STANDING: usize = 200;
/// A rider that has not acted on its ticket by then loses its seat, since its workflow may be gone.
const TIME_TO_ACT: SignedDuration = SignedDuration::from_mins(3);
const TIME_TO_GO_ALONE: SignedDuration = SignedDuration::from_hours(1);

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Seats {
    pub all: Vec<Seat>,
    /// Those that wait for a seat. They get no ticket, and the train's status does not list them.
    #[serde(default)]
    standing: Vec<Seat>,
    /// The items whose ticket has changed.
    pub to_wake: Vec<u64>,
}

impl Seats {
    pub fn board(&mut self, rider: Rider, now: Timestamp) {
        match self.all.iter_mut().find(|it| (it.rider.pr, &it.rider.head) == (rider.pr, &rider.head)) {
            Some(seat) => seat.rider = rider,
            None => {
                self.leave(rider.issue);
                self.all.push(Seat { rider, ticket: Ticket::Wait, since: now });
            }
        }
        self.fill();
    }

    pub fn leave(&mut self, issue: u64) {
        self.all.retain(|it| it.rider.issue != issue);
        self.standing.retain(|it| it.rider.issue != issue);
        self.fill();
    }

    pub fn clear(&mut self) {
        self.all.clear();
        self.standing.clear();
    }

    fn fill(&mut self) {
        self.all.append(&mut self.standing);
        self.all.sort_by_key(|it| (it.rider.priority, it.rider.pr));
        self.all.truncate(MAX_SEATS + MAX_STANDING);
        self.standing = self.all.split_off(MAX_SEATS.min(self.all.len()));
        self.standing.iter_mut().for_each(|it| it.ticket = Ticket::Wait);
    }

    pub fn of(&self, issue: u64) -> Option<&Seat> {
        self.all.iter().find(|it| it.rider.issue == issue)
    }

    /// All but those that land by themselves.
    pub fn riding(&self) -> impl Iterator<Item = &Seat> {
        self.all.iter().filter(|it| it.ticket != Ticket::Alone)
    }

    pub fn first(&self) -> Option<&Seat> {
        self.riding().next()
    }

    pub fn give(&mut self, issue: u64, ticket: Ticket, now: Timestamp) {
        if let Some(seat) = self.all.iter_mut().find(|it| it.rider.issue == issue && it.ticket != ticket) {
            (seat.ticket, seat.since) = (ticket, now);
            self.wake(issue);
        }
    }

    pub fn take_tickets_back(&mut self) {
        self.all
            .iter_mut()
            .filter(|it| it.ticket != Ticket::Alone)
            .for_each(|seat| seat.ticket = Ticket::Wait);
    }

    pub fn send_all_alone(&mut self, now: Timestamp) {
        for issue in self.riding().map(|it| it.rider.issue).collect::<Vec<_>>() {
            self.give(issue, Ticket::Alone, now);
        }
    }

    /// One that is still there hears of it, and boards again.
    pub fn drop_the_silent(&mut self, step: &mut Step) {
        let mut is_silent = |seat: &&Seat| match &seat.ticket {
            Ticket::Wait => false,
            Ticket::Confirm(round) if seat.rider.confirms == Some(*round) => false,
            Ticket::Confirm(_) | Ticket::Merge { .. } => step.reached(seat.since + TIME_TO_ACT),
            Ticket::Alone => step.reached(seat.since + TIME_TO_GO_ALONE),
        };
        for issue in self.all.iter().filter(&mut is_silent).map(|it| it.rider.issue).collect::<Vec<_>>() {
            self.leave(issue);
            self.wake(issue);
        }
    }

    fn wake(&mut self, issue: u64) {
        if !self.to_wake.contains(&issue) {
            self.to_wake.push(issue);
        }
    }
}
