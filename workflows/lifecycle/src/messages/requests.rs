//! These messages are about work that was requested in the chat or on Linear.

use super::joined;
use crate::{
    names::{Item, Repo},
    settings::Service,
    text::{code, defuse},
};

pub const NO_REQUEST: &str = "Mention me with a change that you want, and I file an issue and work on it. \
    Commands belong in an item's own thread.";

/// This line goes above the text of an issue that was filed for a request.
pub fn requested(by: &str, service: Service, url: &str) -> String {
    format!("Requested by @{by} [in {}]({url}).", service.name())
}

pub fn request_taken(item: &Item, url: &str) -> String {
    format!("Filed **{item}** <{url}>\nWhat you write here reaches the agent.")
}

pub fn in_another_thread(item: &Item, url: &str) -> String {
    format!("**{item}** was started afresh, and its agent does not read this thread. Write in <{url}>.")
}

pub fn request_refused(why: &str) -> String {
    format!("Not started: GitHub refused the issue ({}).", code(why))
}

pub fn request_failed(why: &str) -> String {
    format!(
        "Not started: rig tried for two hours, and kept failing with {}. Mend that, and ask again.",
        code(why)
    )
}

pub fn which_repo(repos: &[Repo]) -> String {
    let names: Vec<_> = repos.iter().take(10).map(|repo| code(repo.name.as_str())).collect();
    format!(
        "Which repo? Mention me again with the request, and begin it with the repo's name. I serve {}.",
        joined(&names)
    )
}

pub fn no_repo_for(team: &str) -> String {
    let setting = code(&format!("linear.teams.{team} = \"owner/name\""));
    format!(
        "Not started: neither this issue's project nor its team leads to a repo that rig serves. The operator can add {setting} to `rig.toml`."
    )
}

pub fn label_again(why: &str, label: &str) -> String {
    format!(
        "{why}\n\nTo start it, someone with write access to the repo removes {} and adds it again.",
        code(label)
    )
}

pub const EDITED_AFTER_THE_LABEL: &str =
    "Not started: after the label, the text was changed by someone whom rig does not know as a writer.";
pub const CHANGED_UNRECORDED: &str = "Not started: this issue was changed after it was made, and Linear does not record \
    who labels or edits an issue in its first three minutes. Let those pass.";
pub const LABELLED_BY_NOBODY: &str = "Not started: Linear does not name one person who added the label.";

/// Formats a person's comment that is copied from one service to the other.
pub fn relayed(by: &str, from: &str, text: &str) -> String {
    format!("**{by}** wrote on {from}:\n\n{}", defuse(text))
}
