//! How one issue names another.

use std::{fmt, str::FromStr, sync::LazyLock};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::{
    names::{Item, RepoName},
    text::Truncated,
};

const ONE: &str =
    r"(?:(?:[A-Za-z0-9_.-]+/[A-Za-z0-9_.-]+)?#|https?://[^\s/]+/[^\s/]+/[^\s/]+/(?:issues|pull)/)[0-9]+";

/// `#42`, or `owner/repo#42` for another repo's.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Reference {
    pub repo: Option<RepoName>,
    pub number: u64,
}

impl Reference {
    pub fn own(number: u64) -> Self {
        Self { repo: None, number }
    }

    pub fn to(item: &Item) -> Self {
        Self::own(item.number)
    }

    /// As `reader` would write what was written in `writer`.
    pub fn moved(&self, writer: &RepoName, reader: &RepoName) -> Self {
        let repo = self.repo.as_ref().unwrap_or(writer);
        Self { repo: (repo != reader).then(|| repo.clone()), number: self.number }
    }

    /// Which is also its workflow's id.
    pub fn in_full(&self, own: &RepoName) -> String {
        format!("{}#{}", self.repo.as_ref().unwrap_or(own), self.number)
    }
}

impl FromStr for Reference {
    type Err = &'static str;

    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        let read = || {
            let (repo, number) = match typed.split('/').collect::<Vec<_>>()[..] {
                [_, "", .., owner, name, "issues" | "pull", number] => (format!("{owner}/{name}"), number),
                _ => typed.split_once('#').map(|(repo, number)| (repo.to_owned(), number))?,
            };
            let repo = if repo.is_empty() { None } else { Some(repo.parse().ok()?) };
            Some(Self { repo, number: number.parse().ok()? })
        };
        read().filter(|_| typed.len() <= 250).ok_or("expected #42 or owner/repo#42")
    }
}

impl TryFrom<String> for Reference {
    type Error = &'static str;

    fn try_from(typed: String) -> Result<Self, Self::Error> {
        typed.parse()
    }
}

impl From<Reference> for String {
    fn from(reference: Reference) -> Self {
        reference.to_string()
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}", self.repo.as_ref().map_or("", RepoName::as_str), self.number)
    }
}

/// What follows `Blocked by` or `Depends on` in an issue's body: one, or a list.
pub fn blockers_in(body: &str) -> Vec<Reference> {
    static PHRASE: LazyLock<Regex> = LazyLock::new(|| {
        let denial = r"(\bnot\s+|n['’]t\s+|\bno\s+longer\s+)?";
        pattern(&format!(
            r"(?i){denial}\b(?:blocked[ -]by|depends\s+on)[\s:]*({ONE}(?:(?:[\s,;&]|\band\b)+{ONE})*)"
        ))
    });
    let prose = prose(body);
    PHRASE
        .captures_iter(&prose)
        .filter(|found| found.get(1).is_none())
        .flat_map(|found| all_in(&found[2]))
        .collect()
}

/// The issues that a PR's body says it closes.
pub fn closed_by(body: &str) -> Vec<Reference> {
    static PHRASE: LazyLock<Regex> =
        LazyLock::new(|| pattern(&format!(r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+({ONE})")));
    PHRASE.captures_iter(&prose(body)).flat_map(|found| all_in(&found[1])).collect()
}

fn all_in(list: &str) -> Vec<Reference> {
    static ANY: LazyLock<Regex> = LazyLock::new(|| pattern(ONE));
    ANY.find_iter(list).filter_map(|found| found.as_str().parse().ok()).collect()
}

/// Without code, quotations, what is struck through, and a template's hidden hints.
fn prose(markdown: &str) -> String {
    let (mut text, mut depth) = (String::new(), 0);
    for event in Parser::new_ext(markdown, Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS) {
        match event {
            Event::Start(Tag::CodeBlock(_) | Tag::BlockQuote(_) | Tag::Strikethrough) => depth += 1,
            Event::End(TagEnd::CodeBlock | TagEnd::BlockQuote(_) | TagEnd::Strikethrough) => depth -= 1,
            Event::Text(words) if depth == 0 => text += &words,
            Event::Code(_) => text.push('.'),
            Event::SoftBreak
            | Event::HardBreak
            | Event::Start(Tag::Paragraph | Tag::Item | Tag::Heading { .. }) => text.push('\n'),
            _ => {}
        }
    }
    text
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// An item that waits for many issues watches only these. When they have ended, the next ones take their place.
impl FromIterator<Reference> for Truncated<Reference> {
    fn from_iter<I: IntoIterator<Item = Reference>>(all: I) -> Self {
        Self::keeping(4, all.into_iter())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blockers_are_read_as_people_write_them() {
        for (body, expected) in [
            ("Blocked by #3", "#3"),
            ("\u{feff}blocked-by: #3\r\nDEPENDS ON Acme/Lib#4.", "#3 acme/lib#4"),
            ("**Blocked by:** #3, #4 and #5. See #6.", "#3 #4 #5"),
            ("Depends on:\r\n- [ ] #3\r\n- [x] #4\r\n\r\nUnlike #5", "#3 #4"),
            ("This depends on https://github.com/acme/lib/pull/7 for now", "acme/lib#7"),
            ("No longer blocked by #3, and it isn't blocked by #4", ""),
            ("~~Blocked by #3~~ `Blocked by #4` <!-- Depends on #5 -->\n> Blocked by #6", ""),
            ("```\nBlocked by #3\n```\nIt depends on the weather, #4. Unblocked by #5", ""),
            ("Blocked by #99999999999999999999999", ""),
            ("````\n```\nBlocked by #3\n````", ""),
        ] {
            let found: Vec<_> = blockers_in(body).iter().map(ToString::to_string).collect();
            assert_eq!(found.join(" "), expected, "{body}");
        }
    }

    #[test]
    fn only_a_closing_word_closes() {
        assert_eq!(closed_by("Fixes: #3, and helps with #4. `closes #5`"), [Reference::own(3)]);
    }
}
