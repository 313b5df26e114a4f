//! What people have yet to be told: one bounded, ordered queue for each destination.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::{Ending, park::WaitingLabel};
use crate::{
    calls::{Aside, FilingKind, Permit, Shortage, Thread, Unheard},
    choice::Choice,
    gate::{Defect, Names, Requirement},
    names::{Key, Sha, digest},
    parts::{json, wait::Awaited},
    settings::ChatSettings,
    until::Until,
};

const MAX_LETTERS: usize = 8;
const REMEMBERED_CAUSES: usize = 16;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Notice {
    Started {
        by: String,
    },
    TurnStarted {
        worker: String,
        resumed: bool,
        /// It only chooses the destinations, and so is no part of the cause.
        #[serde(skip)]
        is_new_worker: bool,
    },
    HiddenText,
    Aside(Aside),
    Progress(Key),
    Question(Key),
    Reply(Key),
    Opened,
    Pushed(Key),
    /// The agent's answers, each for its own review thread.
    Answers(Key),
    /// The comment by which the team's pipeline finds the thread.
    ThreadIsHere,
    Unheard(Unheard),
    Chosen {
        choice: Choice,
        comment: u64,
    },
    Allowed {
        hosts: Names,
        comment: u64,
    },
    NotAllowed {
        comment: u64,
    },
    Reviewed {
        passed: bool,
        summary: Option<Key>,
    },
    Repairing(Defect),
    Vouched {
        requirement: Requirement,
        by: String,
    },
    /// A command that may have been meant for another commit.
    Unclear {
        comment: u64,
        by: String,
    },
    NotAdopted(String),
    InboxFull {
        at: jiff::Timestamp,
    },
    /// What the agent said of a first push, where that may answer someone.
    Remark(Key),
    Rerun {
        began: bool,
    },
    Autofix(bool),
    IgnoredFailures(Names),
    MergedUncleared,
    Queued(Permit),
    /// Of all the items that a shortage holds, one tells a person on GitHub.
    Short {
        shortage: Shortage,
        is_herald: bool,
    },
    Paused,
    Resumed,
    Parked(Until),
    NotParked {
        comment: u64,
    },
    Woke(Until),
    Filed {
        number: u64,
        kind: FilingKind,
        parent: Option<u64>,
    },
    FollowUpDropped,
    NoAgent {
        at: jiff::Timestamp,
    },
    Landed,
    SmokeFailed(Names),
    Needs(Awaited),
    Overdue(Awaited),
    Ended(Ending),
}

impl Notice {
    /// Progress is left to the chat and the status comment, since every comment sends mail.
    fn belongs_on_github(&self) -> bool {
        !matches!(
            self,
            Self::Started { .. }
                | Self::TurnStarted { .. }
                | Self::Opened
                | Self::Progress(_)
                | Self::Unheard(_)
                | Self::Reviewed { .. }
                | Self::Repairing(_)
                | Self::Rerun { began: true }
                | Self::Autofix(_)
                | Self::Queued(_)
                | Self::Short { is_herald: false, .. }
                | Self::Paused
                | Self::Parked(_)
                | Self::Woke(_)
                | Self::Landed
                | Self::Resumed
                | Self::Ended(_)
        )
    }

    /// The others come up again and again while they hold, and a push makes them no news.
    fn is_about_the_head(&self) -> bool {
        !matches!(self, Self::Short { .. } | Self::InboxFull { .. } | Self::Aside(_))
    }

    fn is_routing_or_cost(&self) -> bool {
        matches!(self, Self::TurnStarted { is_new_worker: true, .. } | Self::Ended(_))
    }

    fn belongs_in_chat(&self) -> bool {
        match self {
            Self::Short { shortage, is_herald } => {
                *is_herald || matches!(shortage, Shortage::DailyCap { .. })
            }
            other => !matches!(other, Self::Answers(_) | Self::ThreadIsHere),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Letter {
    pub cause: String,
    pub notice: Notice,
    pub head: Option<Sha>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Outbox {
    /// Each letter is kept once, with where it still has to go.
    letters: VecDeque<(Letter, Vec<Destination>)>,
    recent: VecDeque<String>,
    pub thread: Option<Thread>,
    /// Answers count there too.
    pub former_thread: Option<String>,
    pub move_to: Option<Thread>,
    /// Whether the PR has a comment that names a thread.
    #[serde(default)]
    pub is_linked: bool,
    /// A digest of what the status comment says.
    pub status: String,
    #[serde(default)]
    pub waiting_label: WaitingLabel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Destination {
    GitHub,
    Chat,
    Conductor,
}

impl Outbox {
    /// `None` if the same was said on the same occasion.
    pub fn address(&self, notice: Notice, head: Option<Sha>, occasion: impl Serialize) -> Option<Letter> {
        let subject = head.as_ref().filter(|_| notice.is_about_the_head());
        let cause = digest(&json(&(&notice, subject, occasion)).to_string());
        (!self.recent.contains(&cause)).then_some(Letter { cause, notice, head })
    }

    pub fn send(&mut self, letter: Letter, chat: &ChatSettings) {
        self.recent.truncate(REMEMBERED_CAUSES - 1);
        self.recent.push_front(letter.cause.clone());
        let wanted = [
            (Destination::GitHub, letter.notice.belongs_on_github()),
            (Destination::Chat, chat.is_on && letter.notice.belongs_in_chat()),
            (Destination::Conductor, chat.has_conductor_channel && letter.notice.is_routing_or_cost()),
        ];
        let destinations: Vec<_> =
            wanted.into_iter().filter_map(|(to, wanted)| wanted.then_some(to)).collect();
        if destinations.is_empty() {
            return;
        }
        if self.letters.len() >= MAX_LETTERS {
            // A chat outage must not cost a comment.
            let expendable = self.letters.iter().position(|(_, to)| !to.contains(&Destination::GitHub));
            self.letters.remove(expendable.unwrap_or(0));
        }
        self.letters.push_back((letter, destinations));
    }

    pub fn threads(&self) -> Vec<String> {
        self.thread.iter().map(|thread| thread.id.clone()).chain(self.former_thread.clone()).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.letters.is_empty()
    }

    pub fn waiting(&self, destination: Destination) -> impl Iterator<Item = &Letter> {
        self.letters.iter().filter(move |(_, to)| to.contains(&destination)).map(|(letter, _)| letter)
    }

    pub fn delivered(&mut self, destination: Destination, causes: &[String]) {
        self.remove(destination, |letter| causes.contains(&letter.cause));
    }

    pub fn abandon(&mut self, destination: Destination) {
        self.remove(destination, |_| true);
    }

    fn remove(&mut self, destination: Destination, which: impl Fn(&Letter) -> bool) {
        self.letters.retain_mut(|(letter, to)| {
            to.retain(|to| *to != destination || !which(letter));
            !to.is_empty()
        });
    }
}
