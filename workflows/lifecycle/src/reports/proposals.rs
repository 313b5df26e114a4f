//! Which of Architect-E's proposals are filed, and what a public issue may show of one.

use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::figures::Reading;
use crate::text::{clip, cut, defuse};

pub const MAX_IN_A_RUN: usize = 3;
pub const MAX_OPEN: usize = 10;
const MAX_TITLE_BYTES: usize = 120;
const MAX_PART_BYTES: usize = 4000;

/// What a study of the evidence ends with.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Proposals {
    /// At most three, the most valuable first. Empty if the evidence calls for nothing.
    pub proposals: Vec<Proposal>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Proposal {
    /// The change, as an imperative of at most ten words, with no figure.
    pub title: String,
    /// What goes wrong, and for whom, in Markdown.
    pub problem: String,
    /// The figures that show it, each with its source and its period, in Markdown.
    pub evidence: String,
    /// What to change and where, in Markdown. An agent that has seen nothing else must be able to do it.
    pub change: String,
    /// How to tell that it worked, in Markdown.
    pub success: String,
    /// The name of the query whose figure the change should move, if there is one.
    pub query: Option<String>,
}

/// What the store keeps of a proposal that was filed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub number: u64,
    pub url: String,
    /// The id of the study's attempt.
    pub study: u64,
    pub at: Timestamp,
    pub proposal: Proposal,
    /// The result of its query when it was proposed.
    pub baseline: Option<Reading>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Open,
    Done,
    /// It was closed as not planned, or deleted.
    Declined,
}

impl Proposal {
    /// Makes it safe to post. It can hide nothing from the person who decides to start it.
    pub fn defused(&self) -> Self {
        let safe = self.map(|part| defuse(&cut(part.trim(), MAX_PART_BYTES)).replace('<', "<\u{200b}"));
        Self { title: clip(&safe.title, MAX_TITLE_BYTES), ..safe }
    }

    /// The model is told to keep figures to the evidence, and this does not rely on it. A number within a name, as in
    /// `sha256`, and that of an issue or of a list's entry stay.
    pub fn without_figures(&self) -> Self {
        static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?m)(^ *\d{1,2}\. |#\d+\b|\pL\w*)|\d+(?:[.,]\d+)*").expect("a valid pattern")
        });
        let mask = |found: &regex::Captures| found.get(1).map_or("…", |kept| kept.as_str()).to_owned();
        Self { evidence: String::new(), ..self.map(|part| NUMBER.replace_all(part, mask).into_owned()) }
    }

    fn parts(&self) -> [&str; 5] {
        [&self.title, &self.problem, &self.evidence, &self.change, &self.success]
    }

    fn map(&self, rewrite: impl Fn(&str) -> String) -> Self {
        let [title, problem, evidence, change, success] = self.parts().map(rewrite);
        Self { title, problem, evidence, change, success, query: self.query.clone() }
    }

    /// Neither letter case nor punctuation makes another proposal.
    fn gist(&self) -> String {
        self.title.to_lowercase().chars().filter(|c| c.is_alphanumeric()).collect()
    }
}

/// How many proposals a run may file.
pub fn room(earlier: &[(Record, Fate)]) -> usize {
    let open = earlier.iter().filter(|(_, fate)| *fate == Fate::Open).count();
    MAX_OPEN.saturating_sub(open).min(MAX_IN_A_RUN)
}

/// Leaves out those that lack a part or repeat a title, and those for which there is no room.
pub fn to_file(drafts: &[Proposal], earlier: &[(Record, Fate)]) -> Vec<Proposal> {
    let standing = earlier.iter().filter(|(_, fate)| *fate != Fate::Done);
    let mut known: std::collections::BTreeSet<_> = standing.map(|(it, _)| it.proposal.gist()).collect();
    let whole = drafts.iter().map(Proposal::defused).filter(|it| !it.parts().contains(&""));
    whole.filter(|it| known.insert(it.gist())).take(room(earlier)).collect()
}

#[cfg(test)]
mod tests {
    use super::{Fate::*, *};

    fn draft(title: &str) -> Proposal {
        Proposal { title: title.into(), ..Proposal::default().map(|_| "Words.".into()) }
    }

    fn filed(title: &str, fate: Fate) -> (Record, Fate) {
        let (url, at) = Default::default();
        (Record { number: 1, url, study: 1, at, proposal: draft(title), baseline: None }, fate)
    }

    #[test]
    fn a_run_files_three_new_ones_at_most_and_stops_at_ten_open() {
        let open = |count| vec![filed("Other", Open); count];
        let drafts = ["A", "a!", " ", "B", "C", "D"].map(draft);
        for (earlier, expected) in [
            (vec![], "ABC"),
            (vec![filed("a", Open), filed("B.", Declined)], "CD"),
            (vec![filed("A", Done); 10], "ABC"),
            (open(9), "A"),
            (open(10), ""),
            (open(11), ""),
        ] {
            let titles: String = to_file(&drafts, &earlier).into_iter().map(|it| it.title).collect();
            assert_eq!(titles, expected);
        }
        assert_eq!(to_file(&[Proposal { evidence: "\n".into(), ..draft("A") }], &[]), []);
    }

    #[test]
    fn a_public_issue_has_no_figure_wherever_the_model_put_it() {
        for (written, shown) in [
            ("p95 is 1,250.5ms, up 40%.", "p95 is …ms, up …%."),
            ("$12k from 10.0.0.7", "$…k from …"),
            ("1. Use sha256, as #12 did\n2. Allow **3**", "1. Use sha256, as #12 did\n2. Allow **…**"),
            ("4711. Or _52_", "…. Or _…_"),
        ] {
            let public = Proposal::default().map(|_| written.into()).without_figures();
            assert_eq!(public.parts(), [shown, shown, "", shown, shown]);
        }
    }
}
