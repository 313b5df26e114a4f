//! The keys in the store that several activities share.

use rig_lifecycle::{
    calls::Request,
    names::{Attempt, Item, Key, Repo, Sha, digest},
};

pub(crate) const ENDING: &str = "ending";
/// The folder of the Linear issues whose item's end has not been told there.
pub(crate) const FOLLOWED_ON_LINEAR: &str = "linear/followed";

pub(crate) fn assignment_key(attempt: &Attempt) -> Key {
    attempt.key("assignment")
}

/// Holds the attempt's last `Status`.
pub(crate) fn ending_key(attempt: &Attempt) -> Key {
    attempt.key(ENDING)
}

/// Holds an `Authorized`. `slot` is the id of the labelling before the one that it is for, or 0.
pub(crate) fn authorization_key(item: &Item, slot: u64) -> Key {
    Key(format!("commissions/{}/{}/{slot}", item.repo.id, item.number))
}

/// Holds the slot with which a parent has labelled its child.
pub(crate) fn started_key(parent: &Attempt, child: u64) -> Key {
    parent.key(format!("started/{child}"))
}

/// Exists once a request has been dealt with. A labelling on Linear that was taken has a link instead.
/// For a routine it is a folder, whose versions are the numbers of its issues.
pub(crate) fn request_record_key(request: &Request) -> Key {
    Key(match request {
        Request::Adoption { pr, comment } => format!("adoptions/{}/{comment}/done", pr.repo.id),
        Request::Mention { .. } => format!("requests/{}/done", request.cause()),
        Request::Linear { cause, .. } => format!("linear/refusals/{cause}"),
        Request::Routine { repo, .. } => format!("routines/{}/issues/{}", repo.id, request.cause()),
    })
}

/// Holds the `Incoming` message of a mention.
pub(crate) fn mention_key(request: &Request) -> Key {
    Key(format!("requests/{}/message", request.cause()))
}

/// The versions of a thread's `ThreadOwner`.
pub(crate) fn thread_owner_key(thread: &str) -> Key {
    Key(format!("threads/{}", digest(thread)))
}

/// Holds the id of the Linear issue that a GitHub issue was filed for.
pub(crate) fn linear_issue_key(item: &Item) -> Key {
    Key(format!("linear/issues/{}/{}", item.repo.id, item.number))
}

/// Holds the commit against which a stacked PR's head was shown to people.
pub(crate) fn foundation_key(pr: &Item, head: &Sha) -> Key {
    Key(format!("stacks/{}/{}/{head}", pr.repo.id, pr.number))
}

/// Exists once a check of the repo's has failed to start on a stacked PR.
pub(crate) fn late_ci_key(repo: &Repo) -> Key {
    Key(format!("stacks/{}/late-ci", repo.id))
}
