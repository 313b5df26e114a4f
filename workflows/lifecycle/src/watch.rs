//! The keys by which an event finds the workflows that it concerns.

use crate::{
    calls::{Permit, Priority},
    names::{Repo, Sha, digest},
    reference::Reference,
};

/// Something in a repo that a workflow wants to hear about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Watch {
    Issue(u64),
    /// A PR, with all that is said on it.
    Pr(u64),
    /// Only a PR's head and state.
    PrItself(u64),
    Sha(Sha),
    /// Pushes to a branch, which can put a PR into conflict or behind.
    Branch(String),
    /// Pushes to the branch that the policy is read from.
    DefaultBranch,
    /// Asks the poller to read the checks of the watched commit.
    UnsettledChecks,
    /// A chat thread, by its id. This one key is not the repo's.
    Thread(String),
    /// A place in the queue for a permit.
    Permit(Permit),
    /// Another issue or PR: that it has ended, or what it means for its children has changed.
    Other(Reference),
    /// These three are no events. They let a list tell an item's place in a queue, that it stands behind the smoke checks,
    /// and the incidents.
    Priority(Priority),
    Landed,
    Incidents,
    /// Nor is this one. The board lists such items first.
    Attention,
    /// Everything in the repo, for catching up after downtime.
    Repo,
}

impl Watch {
    pub const ATTENTION: &str = "attention";

    pub fn key(&self, repo: &Repo) -> String {
        let (repo, name) = (repo.id, &repo.name);
        match self {
            Watch::Issue(number) => format!("issue:{repo}:{number}"),
            Watch::Pr(number) => format!("pr:{repo}:{number}"),
            Watch::PrItself(number) => format!("pull:{repo}:{number}"),
            Watch::Sha(sha) => format!("sha:{repo}:{sha}"),
            // A digest, because a branch name may hold quotes and keys go into queries.
            Watch::Branch(name) => format!("branch:{repo}:{}", digest(name)),
            Watch::DefaultBranch => format!("default:{repo}"),
            Watch::UnsettledChecks => format!("checks:{repo}"),
            Watch::Permit(Permit::OpenPr) => format!("open:{repo}"),
            Watch::Permit(Permit::Update) => format!("update:{repo}"),
            Watch::Permit(Permit::HoldMerges) => format!("hold:{repo}"),
            Watch::Other(reference) => format!("other:{}", digest(&reference.in_full(name))),
            Watch::Priority(priority) => priority.key(),
            Watch::Attention => Self::ATTENTION.into(),
            Watch::Landed => format!("landed:{repo}"),
            Watch::Incidents => format!("incidents:{repo}"),
            Watch::Thread(id) => Self::thread_key(id),
            Watch::Repo => format!("repo:{repo}"),
        }
    }

    pub fn thread_key(id: &str) -> String {
        format!("thread:{}", digest(id))
    }

    /// The commit that a key made by [`Watch::Sha`] names.
    pub fn sha_in(key: &str) -> Option<Sha> {
        key.strip_prefix("sha:")?.split_once(':')?.1.parse().ok()
    }
}
