//! These are the messages about Architect-E's proposals and their follow-ups.

use std::collections::BTreeSet;

use super::TitleAndBody;
use crate::{
    calls::Post,
    names::{ARCHITECT_NAME, Item, Key},
    reports::{
        figures::{Movement, Reading},
        proposals::Proposal,
    },
    settings::Labels,
    text::{code, code_block},
};

const WITHHELD: &str =
    "This repository is public, so the figures are only in the team's chat and on rig's dashboard.";

pub fn lead_of_a_proposal(labels: &Labels) -> String {
    format!(
        "{ARCHITECT_NAME} proposes this. rig starts it only if you label it {}. Close it as not planned, and it is not \
         proposed again.",
        code(&labels.ready)
    )
}

/// One that has been stripped of its evidence says where that is.
pub fn issue_of_a_proposal(proposal: &Proposal) -> TitleAndBody {
    let Proposal { title, problem, evidence, change, success, .. } = proposal;
    let evidence = if evidence.is_empty() { WITHHELD } else { evidence };
    let body = format!(
        "### Problem\n\n{problem}\n\n### Evidence\n\n{evidence}\n\n### Change\n\n{change}\n\n\
         ### How to tell that it worked\n\n{success}"
    );
    TitleAndBody { title: title.clone(), body }
}

/// Returns the whole proposal for the agent that works on it, when the public issue leaves its figures out.
pub fn withheld_proposal(proposal: &Proposal) -> String {
    format!(
        "This is the proposal with its figures. The repository is public and they are not, so repeat none of them in a \
         commit, a pull request or a message.\n\n{}",
        issue_of_a_proposal(proposal).body
    )
}

/// `quote` holds the text with its figures.
pub fn proposal_post(issue: &Item, headline: &str, url: &str, quote: Key) -> Post {
    let (text, speaker) = (format!("**{issue}** {headline}\n<{url}>"), Some(ARCHITECT_NAME.into()));
    Post { cause: quote.0.clone(), text, quote: Some(quote), speaker, ..Post::default() }
}

/// Says whether the figure moved, and gives no figure.
pub fn follow_up_verdict(before: &Reading, after: &Reading) -> String {
    let movements: BTreeSet<_> =
        before.beside(after).into_values().map(|(before, after)| Movement::between(before, after)).collect();
    let words = |movement: &Movement| match movement {
        Movement::Fell => "fell",
        Movement::Rose => "rose",
        Movement::Stayed => "did not move",
        Movement::Unknown => "cannot be compared, for lack of data",
    };
    let what = match movements.iter().map(words).collect::<Vec<_>>()[..] {
        [] => words(&Movement::Unknown).to_owned(),
        [only] => only.to_owned(),
        ref several => format!("has several series, of which some {}", several.join(", and some ")),
    };
    format!("The figure that this proposal rested on {what}.")
}

pub fn follow_up_comment(verdict: &str, figures: Option<&str>) -> String {
    format!("{verdict} Other changes may have had a part in that.\n\n{}", figures.unwrap_or(WITHHELD))
}

/// A code block, since the labels of a series are anyone's text.
pub fn figures(before: &Reading, after: &Reading) -> String {
    let shown = |value: Option<f64>| value.map_or("no data".into(), |it| (it as f32).to_string());
    let line = |(series, (before, after))| format!("{series} {} → {}", shown(before), shown(after));
    let lines: Vec<_> = before.beside(after).into_iter().map(line).collect();
    code_block("text", &format!("{}\n\n{}", after.query, lines.join("\n")))
}
