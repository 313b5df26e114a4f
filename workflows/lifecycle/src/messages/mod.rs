//! Every message that rig writes to people.

mod brief;
mod chat;
mod convoy;
mod dashboard;
mod help;
mod incidents;
mod ledger;
mod limits;
mod notifications;
mod plans;
mod proposals;
mod published;
mod relations;
mod requests;
mod reviews;
mod stack;
mod status;
#[cfg(test)]
mod tests;
mod train;
mod waits;
mod workers;

pub use brief::*;
pub use chat::*;
pub use convoy::*;
pub use dashboard::*;
pub use incidents::*;
pub use ledger::*;
pub use limits::*;
pub use notifications::*;
pub use plans::*;
pub use proposals::*;
pub use published::*;
pub use relations::*;
pub use requests::*;
pub use reviews::*;
pub use stack::*;
pub use status::*;
pub use train::*;
pub use waits::*;
pub use workers::*;

use crate::{
    calls::{BriefRequest, Thread},
    names::{Item, Platform, Sha},
    settings::{Labels, Service},
    text::{Truncated, code},
};

/// A signal that names no actor is attributed to this name.
pub const OPERATOR: &str = "the operator";

pub const NO_OUTCOME: &str = "the agent ended its turn without an outcome";

/// What a message is about.
pub struct Subject<'a> {
    pub pr: Option<u64>,
    /// Where commands are typed: the PR, or the issue while there is none.
    pub url: &'a str,
    pub head: Option<&'a Sha>,
    pub labels: &'a Labels,
    /// The login of whoever started the item.
    pub starter: &'a str,
    pub platform: Platform,
    pub thread: Option<&'a Thread>,
    pub chat: Service,
    pub chat_listens: bool,
    pub is_planning: bool,
    /// With one token the PR is the starter's own, and GitHub lets nobody approve their own.
    pub starter_is_the_author: bool,
    /// The checks that fail on the base's tip, if any do.
    pub red_base: Option<&'a crate::text::Truncated>,
    pub stack: Option<StackPlace<'a>>,
    pub item: Option<&'a Item>,
    /// What a request to approve the head is to show.
    pub brief: Option<BriefRequest>,
}

impl<'a> Subject<'a> {
    pub(crate) fn bare(labels: &'a Labels) -> Self {
        let (pr, url, head, starter, platform, thread, chat, chat_listens) = Default::default();
        Self {
            pr,
            url,
            head,
            labels,
            starter,
            platform,
            thread,
            chat,
            chat_listens,
            is_planning: false,
            starter_is_the_author: false,
            red_base: None,
            stack: None,
            item: None,
            brief: None,
        }
    }

    fn head(&self) -> String {
        self.head.map_or_else(|| "the head".to_owned(), |head| code(head.short()))
    }

    fn pr(&self) -> String {
        self.pr.map_or_else(|| "the pull request".to_owned(), |number| format!("#{number}"))
    }
}

fn list(names: &Truncated) -> String {
    let mut parts: Vec<String> = names.first.iter().map(|name| code(name)).collect();
    parts.extend((names.more > 0).then(|| format!("{} more", names.more)));
    joined(&parts)
}

fn joined(parts: &[String]) -> String {
    match parts.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => parts.concat(),
    }
}
