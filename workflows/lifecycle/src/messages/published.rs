//! Pull requests, comments and commit statuses.

use serde::{Deserialize, Serialize};

use super::{awaiting, concern, defect};
use crate::{
    calls::Post,
    gate::Refusal,
    text::{MAX_QUOTE, clip, cut, defuse, sentence},
};

/// The description of `rig/gate` on a PR or merge group that rig has no say in.
pub const NOT_RIGS: &str = "Not one of rig's pull requests.";

pub const GATE_CANNOT_READ: &str = "Waiting until rig can read the latest from GitHub.";

/// GitHub's limit for a commit status.
const MAX_DESCRIPTION: usize = 140;

/// The title and body of a PR or an issue, as the agent wrote them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TitleAndBody {
    pub title: String,
    pub body: String,
}

impl TitleAndBody {
    /// Prepares the text for a PR, defused so that it closes no other issue. `closes` is false when
    /// smoke checks must pass first.
    pub fn for_issue(&self, issue: u64, closes: bool) -> Self {
        let verb = if closes { "Closes" } else { "For" };
        let body = cut(&defuse(self.body.trim()), MAX_QUOTE);
        // The issue reference comes first, so that a code block which the agent left open cannot swallow it.
        Self {
            title: clip(&defuse(&self.title), 240),
            body: format!("{verb} #{issue}\n\n{body}").trim_end().to_owned(),
        }
    }
}

/// `quote` has been defused already.
pub fn whole_post(post: &Post, quote: Option<&str>) -> String {
    let quote = quote.map(|quote| cut(quote.trim(), MAX_QUOTE));
    [Some(&post.text), quote.as_ref(), post.action.as_ref()]
        .into_iter()
        .flatten()
        .cloned()
        .collect::<Vec<_>>()
        .join("\n\n")
}

/// The description of `rig/gate`. `None` is a cleared head.
pub fn gate_description(refusal: Option<&Refusal>) -> String {
    let text = match refusal {
        None => "cleared to merge".to_owned(),
        Some(it) if it.leaves_it_to_github() => "cleared to merge".to_owned(),
        Some(Refusal::Stop(_)) => "the pull request has ended".to_owned(),
        Some(Refusal::Repair(it)) => defect(it),
        Some(Refusal::Ask(it)) => concern(it),
        Some(Refusal::Wait(it)) => format!("waiting for {}", awaiting(it, "this commit")),
    };
    // GitHub refuses a description with four-byte characters.
    clip(&sentence(&text).replace(|c: char| c == '`' || c.len_utf8() == 4, ""), MAX_DESCRIPTION)
}

pub fn no_draft(refusal: &str) -> String {
    format!("with merge = \"external\", only a draft or a required rig/gate can hold the merge. {refusal}")
}

pub fn gate_row(row: crate::gate::Row) -> &'static str {
    use crate::gate::Row;
    match row {
        Row::Ci => "CI is green",
        Row::Review => "Review-E has passed it",
        Row::Approval => "Approved, where the policy asks",
        Row::Objections => "No objection stands",
        Row::Holds => "Nothing holds it, and the agent is done",
        Row::Branch => "GitHub can merge the branch",
    }
}
