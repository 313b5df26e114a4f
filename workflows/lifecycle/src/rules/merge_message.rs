//! The body of the commit that a merge makes. GitHub's own would repeat every message of the agent's.

use std::sync::LazyLock;

use regex::Regex;

use crate::{
    facts::{Commit, Pull},
    text::{clip, cut, defuse},
};

const MAX_DESCRIPTION_BYTES: usize = 4000;
const TRAILERS: [&str; 2] = ["co-authored-by:", "signed-off-by:"];

/// `commits` are the PR's. They may be left out if all of them are the agent's, and none is signed off.
pub fn merge_message(issue: u64, pull: &Pull, commits: &[Commit]) -> String {
    let parts =
        [description(issue, pull), format!("For issue #{issue}."), trailers(pull, commits).join("\n")];
    without_skips(&parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n"))
}

/// The first line of that commit.
pub fn merge_title(pull: &Pull) -> String {
    format!("{} (#{})", without_skips(&pull.title), pull.number)
}

/// Nothing in the message may switch CI off for the base.
fn without_skips(text: &str) -> String {
    static SKIPS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?im)\[(?:skip ci|ci skip|no ci|skip actions|actions skip)\]|^skip-checks: ?true")
            .expect("a valid pattern")
    });
    SKIPS.replace_all(text, "…").into_owned()
}

/// A description may not credit people who wrote nothing.
fn description(issue: u64, pull: &Pull) -> String {
    static LEFT_OUT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!(r"(?ims)<!--.*?-->|^(?:{})[^\n]*", TRAILERS.join("|"))).expect("a valid pattern")
    });
    let text = crate::messages::split_stack_line(pull.writing.text()).1.replace("\r\n", "\n");
    let is_the_link =
        |line: &str| [format!("Closes #{issue}"), format!("For #{issue}")].contains(&line.to_owned());
    let text = text.lines().skip_while(|line| is_the_link(line)).collect::<Vec<_>>().join("\n");
    cut(&defuse(LEFT_OUT.replace_all(&text, "…").trim_end_matches('…').trim()), MAX_DESCRIPTION_BYTES)
}

/// A squash is the work of the PR's author alone, unless it names the others.
fn trailers(pull: &Pull, commits: &[Commit]) -> Vec<String> {
    let mut lines = Vec::new();
    for commit in commits.iter().filter(|it| it.parents.len() == 1) {
        let (author, is_anothers) =
            (&commit.object.author, !commit.author.login.eq_ignore_ascii_case(&pull.writing.user.login));
        lines.extend(is_anothers.then(|| format!("Co-authored-by: {} <{}>", author.name, author.email)));
        let is_kept = |line: &&str| {
            let line = line.to_lowercase();
            line.starts_with(TRAILERS[1]) || (is_anothers && line.starts_with(TRAILERS[0]))
        };
        lines.extend(commit.object.message.lines().filter(is_kept).map(String::from));
    }
    let mut unique = Vec::new();
    for line in lines.iter().filter(|line| !line.contains('#')).map(|line| clip(line, 200)) {
        if !unique.contains(&line) {
            unique.push(line);
        }
    }
    unique
}
