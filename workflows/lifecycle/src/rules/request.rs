//! Work that is asked for outside GitHub: in the chat, or on Linear.

use rig_proto::{Phase, Status};
use serde::{Deserialize, Serialize};

use crate::{
    messages::TitleAndBody,
    names::Repo,
    text::{clip, defuse},
};

/// The only repo, or else the one that the text names. A name at the very start wins over any that follow.
pub fn repo_for<'a>(text: &str, repos: &'a [Repo]) -> Option<&'a Repo> {
    if let [only] = repos {
        return Some(only);
    }
    let text = text.to_lowercase();
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_./".contains(c));
    let words: Vec<_> =
        words.map(|word| word.trim_end_matches('.')).filter(|word| !word.is_empty()).collect();
    let named: Vec<_> = repos.iter().filter(|repo| words.contains(&repo.name.as_str())).collect();
    match named[..] {
        [only] => Some(only),
        _ => named.into_iter().find(|repo| words.first() == Some(&repo.name.as_str())),
    }
}

/// The first line is the title.
pub fn issue_for(text: &str, repo: &Repo) -> TitleAndBody {
    let first_line = text.lines().next().unwrap_or_default();
    let without_the_repo =
        first_line.split_once([' ', ':']).filter(|(word, _)| word.eq_ignore_ascii_case(repo.name.as_str()));
    let title =
        without_the_repo.map(|(_, rest)| rest).filter(|it| !it.trim().is_empty()).unwrap_or(first_line);
    TitleAndBody { title: defuse(&clip(title, 100)), body: defuse(text) }
}

/// How far an item has come, in a tracker's terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    InProgress,
    InReview,
    Done,
}

impl Progress {
    /// `None` before any agent has begun, and for an item that was cancelled.
    pub fn of(status: &Status) -> Option<Self> {
        if status.has_ended() {
            status.is(Phase::Done).then_some(Self::Done)
        } else if status.pr > 0 {
            Some(Self::InReview)
        } else {
            (status.is(Phase::Working) || !status.worker.is_empty()).then_some(Self::InProgress)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn among_several_repos_a_request_must_name_one() {
        let repos = ["acme/app", "acme/app.js"].map(|name| Repo { id: 1, name: name.parse().unwrap() });
        for (text, expected) in [
            ("Fix the login in Acme/App.", Some("acme/app")),
            ("`acme/app.js`: do as acme/app does", Some("acme/app.js")),
            ("Port it from acme/app to acme/app.js", None),
            ("Fix acme/apple", None),
        ] {
            assert_eq!(repo_for(text, &repos).map(|repo| repo.name.as_str()), expected, "{text}");
        }
        assert_eq!(repo_for("Anything", &repos[..1]), Some(&repos[0]));
        let issue = issue_for("Acme/App: Fix the login\nfor @everyone", &repos[0]);
        assert_eq!((issue.title.as_str(), issue.body.contains("@everyone")), ("Fix the login", false));
    }
}
