//! Every judgement about the outside, as a pure function of `facts`. The gate, which these feed, has its own module.

pub mod adoption;
pub mod approvals;
pub mod blockers;
pub mod chat;
pub mod claim;
pub mod comments;
pub mod default_branch;
pub mod family;
pub(crate) mod fleet;
pub mod look;
pub mod merge_message;
pub mod plan;
pub mod pull;
pub mod push;
pub mod request;
pub mod reviews;
pub mod smoke;
pub mod stack;
#[cfg(test)]
mod tests;
pub mod train;
pub mod watchdog;

use jiff::Timestamp;

use crate::{
    calls::{Feedback, Heard, Remark, SubIssue, Unheard},
    command::{Command, Help},
    facts::{Details, Identity, Issue, Missing, Pull, User, Writing},
    gate::Check,
    marker::{Kind, Marker},
    names::{Key, Sha},
    settings::{Service, Settings},
    text::clip,
};

/// What every rule may ask, beside its own facts.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub now: Timestamp,
    pub settings: &'a Settings,
    pub rig: &'a Identity,
    pub reviewer: &'a Identity,
    /// Whether an account has write access to the repo. Only those who have may steer rig.
    pub has_write_access: &'a dyn Fn(&User) -> bool,
}

impl Context<'_> {
    pub fn is_writer(&self, user: &User) -> bool {
        user.is_person() && (self.has_write_access)(user)
    }

    pub fn is_rig_or_writer(&self, user: &User) -> bool {
        self.rig.is(&user.login) || self.is_writer(user)
    }

    /// The GitHub login of someone who wrote in the chat or on Linear, if they have write access.
    pub fn writer_behind(&self, service: Service, id: &str, name: &str) -> Result<String, Unheard> {
        match self.settings.login_of(service, id).map(String::from) {
            None => Err(Unheard::NotMapped { name: clip(name, 40), id: clip(id, 100), service }),
            Some(login) if self.is_writer(&User::named(&login)) => Ok(login),
            Some(login) => Err(Unheard::NotAWriter { login }),
        }
    }

    /// Whether an issue's text is that of writers alone. An App that may edit issues is no writer.
    pub fn writers_wrote(&self, issue: &Issue, details: &Details) -> Result<bool, Missing> {
        if !self.is_rig_or_writer(&issue.writing.user) {
            return Ok(false);
        }
        let edit = details.last_edit(issue.number)?;
        Ok(edit.last_edited_at.is_none() || self.is_rig_or_writer(&edit.editor))
    }

    /// The name that people can mention rig by on GitHub, if it has its own.
    pub fn bot(&self) -> Option<&str> {
        self.rig.app_slug.as_deref()
    }

    /// The marker of a text that rig's own account wrote.
    pub fn marker(&self, writing: &Writing) -> Option<Marker> {
        writing.marked_by(self.rig).map(|(marker, _)| marker)
    }
}

/// The marker of an issue that rig filed.
pub fn filed_by(rig: &Identity, issue: &Issue) -> Option<Marker> {
    issue.writing.marked_by(rig).map(|(marker, _)| marker).filter(|marker| marker.kind == Kind::Issue)
}

/// Whether rig opened the PR. A fork's branch may be named like one of rig's, and anyone can type a marker.
pub fn opened_by(rig: &Identity, pull: &Pull) -> bool {
    let looks_it =
        crate::names::is_an_items_branch(&pull.head.branch) || pull.writing.marked_by(rig).is_some();
    looks_it && !pull.is_from_a_fork() && rig.is(&pull.writing.user.login)
}

/// Text that an observation names by its key, so that no history holds it. The activity puts it in the store.
#[derive(Debug, PartialEq)]
pub enum Text {
    Feedback(Feedback),
    /// A message on GitHub, whose images are fetched too.
    Comment {
        id: u64,
        by: String,
        body: String,
    },
    /// A message in the chat or on Linear, with the addresses of its images.
    Message {
        remark: Remark,
        service: Service,
        images: Vec<String>,
    },
    /// The output of these checks on the PR's head.
    FailedChecks(Vec<Check>),
    SubIssues(Vec<SubIssue>),
    /// The open findings of rig's newest review.
    Findings,
    /// The output of each named smoke check, on the commit where it failed.
    FailedSmoke {
        merge: Sha,
        failed: Vec<(String, Sha)>,
    },
}

/// What people have said, each with its time, and the texts that go with it.
#[derive(Default)]
pub struct Hearing {
    pub heard: Vec<(Timestamp, Heard)>,
    pub texts: Vec<(Key, Text)>,
}

impl Hearing {
    fn keep(&mut self, key: Key, text: Text) -> Key {
        self.texts.push((key.clone(), text));
        key
    }

    fn answer_misplaced_command(&mut self, at: Timestamp, by: &str, comment: u64) {
        let command = Command::Help(Help::Misplaced);
        self.heard.push((at, Heard::Command { by: by.to_owned(), comment, command, head: None }));
    }
}
