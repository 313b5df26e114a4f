//! The hidden first line of everything that rig posts on GitHub.
//!
//! Anyone can type one, so a marker counts only at the very start of a text by rig's own account.

use std::{collections::BTreeMap, fmt};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An attempt's status comment.
    Status,
    Comment,
    /// A comment that waits for an answer.
    Question,
    Pr,
    Review,
    Finding,
    /// The agent's answer in a review thread.
    Answer,
    /// An issue that rig filed.
    Issue,
    /// What Monitor-E found.
    Triage,
    /// A copy of a comment on Linear.
    Relay,
    /// The draft PR of one of the train's trials.
    Trial,
}

const KINDS: [(Kind, &str); 11] = [
    (Kind::Status, "status"),
    (Kind::Comment, "comment"),
    (Kind::Question, "question"),
    (Kind::Pr, "pr"),
    (Kind::Review, "review"),
    (Kind::Finding, "finding"),
    (Kind::Answer, "answer"),
    (Kind::Issue, "issue"),
    (Kind::Triage, "triage"),
    (Kind::Relay, "relay"),
    (Kind::Trial, "trial"),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Marker {
    pub kind: Kind,
    fields: BTreeMap<String, String>,
}

impl Marker {
    pub fn new(kind: Kind) -> Self {
        Self { kind, fields: BTreeMap::new() }
    }

    /// Values are ids, digests and numbers: never free text.
    pub fn with(mut self, name: &str, value: impl fmt::Display) -> Self {
        self.fields.insert(name.to_owned(), value.to_string());
        self
    }

    pub fn with_some(self, name: &str, value: Option<impl fmt::Display>) -> Self {
        match value {
            Some(value) => self.with(name, value),
            None => self,
        }
    }

    pub fn get<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        self.fields.get(name)?.parse().ok()
    }

    pub fn above(&self, text: &str) -> String {
        format!("{self}\n{text}")
    }

    /// The marker that `body` begins with, and the text after it.
    pub fn split(body: &str) -> Option<(Self, &str)> {
        let (inside, text) = body.strip_prefix("<!-- rig:")?.split_once("-->")?;
        let mut words = inside.split_whitespace();
        let name = words.next()?;
        let kind = KINDS.iter().find(|(_, known)| *known == name)?.0;
        let fields =
            words.filter_map(|word| word.split_once('=')).map(|(k, v)| (k.into(), v.into())).collect();
        Some((Self { kind, fields }, text.trim_start()))
    }
}

impl fmt::Display for Marker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = KINDS.iter().find(|(kind, _)| *kind == self.kind).expect("every kind is listed").1;
        write!(f, "<!-- rig:{name}")?;
        self.fields.iter().try_for_each(|(name, value)| write!(f, " {name}={value}"))?;
        f.write_str(" -->")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_marker_survives_the_trip_and_counts_only_at_the_start() {
        let marker = Marker::new(Kind::Status).with("attempt", 7).with("ended", "done");
        let body = marker.above("Merged.");
        assert_eq!(body, "<!-- rig:status attempt=7 ended=done -->\nMerged.");
        assert_eq!(Marker::split(&body), Some((marker, "Merged.")));
        assert_eq!(Marker::split(&format!("> {body}")), None);
    }
}
