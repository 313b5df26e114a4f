//! Whether the words after `/rig` are a command, nearly one, or a message for the agent.

use super::{Command, Help, lines::Addressed};
use crate::{
    hosts::{MAX_ALLOWED_HOSTS, read_host},
    text::clip,
    until::MAX_TYPED_BYTES,
};

const NAMES: [&str; 16] = [
    "approve", "override", "pause", "resume", "cancel", "review", "rerun", "autofix", "agent", "model",
    "effort", "park", "adopt", "plan", "allow", "help",
];
/// What people try when they do not know a command's name.
const GUESSES: [(&str, &str); 7] = [
    ("stop", "pause"),
    ("unpause", "resume"),
    ("abort", "cancel"),
    ("merge", "approve"),
    ("lgtm", "approve"),
    ("re-run", "rerun"),
    ("status", "help"),
];
const COURTESIES: [&str; 12] =
    ["please", "pls", "plz", "now", "thanks", "thank", "you", "thx", "👍", "🙏", "🚀", ":+1:"];
/// These make no message of a command's name, as in "cancel this PR".
const FILLERS: [&str; 9] = ["it", "this", "that", "the", "pr", "pull", "request", "issue", "again"];
const PUNCTUATION: [char; 6] = ['.', '!', ',', ':', ';', '`'];

/// `None` means a message. `is_alone` is whether the comment has no other line.
pub(super) fn command(line: &Addressed, is_alone: bool) -> Option<Command> {
    let typed = without_courtesies(&line.words);
    let words: Vec<_> = typed.iter().map(|word| word.trim_matches(PUNCTUATION)).collect();
    match words[..] {
        [] => (is_alone && line.words.is_empty()).then_some(Command::Help(Help::List)),
        // After a mention, any sentence may begin with this word.
        ["park", next, ..]
            if line.is_a_mention && next != "until" && !next.contains(|c: char| c.is_ascii_digit()) =>
        {
            None
        }
        ["plan", _, ..] if line.is_a_mention => None,
        ["park", ..] => {
            let until = typed[1..].join(" ");
            Some(Command::Park(clip(until.trim_end_matches(['.', '!', ',']), MAX_TYPED_BYTES + 1)))
        }
        _ => exact(&words).or_else(|| meant(typed, &words, is_alone).map(help_with)),
    }
}

fn without_courtesies(words: &[String]) -> &[String] {
    let is_meant = |word: &String| {
        !COURTESIES.contains(&word.as_str()) && !COURTESIES.contains(&word.trim_matches(PUNCTUATION))
    };
    match (words.iter().position(is_meant), words.iter().rposition(is_meant)) {
        (Some(first), Some(last)) => &words[first..=last],
        _ => &[],
    }
}

fn exact(words: &[&str]) -> Option<Command> {
    let is_sha = |word: &str| (7..=64).contains(&word.len()) && word.chars().all(|c| c.is_ascii_hexdigit());
    Some(match *words {
        ["approve"] => Command::Approve(None),
        ["approve", sha] if is_sha(sha) => Command::Approve(Some(sha.to_owned())),
        ["approve", "all"] => Command::ApproveAll(None),
        ["approve", "all", code] if code.len() <= 64 && code.chars().all(|c| c.is_ascii_alphanumeric()) => {
            Command::ApproveAll(Some(code.to_owned()))
        }
        ["override", "ci"] => Command::OverrideCi,
        ["override", "review"] => Command::OverrideReview,
        ["pause"] => Command::Pause,
        ["resume"] => Command::Resume,
        ["cancel"] => Command::Cancel,
        ["review"] => Command::Review,
        ["rerun"] => Command::Rerun,
        ["adopt"] => Command::Adopt,
        ["plan"] => Command::Plan,
        ["autofix", switch @ ("on" | "off")] => Command::Autofix(switch == "on"),
        ["agent", "default"] => Command::Agent(None),
        ["agent", name] => Command::Agent(Some(name.parse().ok()?)),
        ["model", "default"] => Command::Model(None),
        ["model", name] => Command::Model(Some(name.parse().ok()?)),
        ["effort", "default"] => Command::Effort(None),
        ["effort", level] => Command::Effort(Some(level.parse().ok()?)),
        ["allow", ref hosts @ ..] if !hosts.is_empty() => {
            let hosts: Option<Vec<_>> = hosts.iter().map(|it| read_host(it)).collect();
            Command::Allow(hosts?.into_iter().take(MAX_ALLOWED_HOSTS + 1).collect())
        }
        ["help" | "--help" | "-h" | "?"] => Command::Help(Help::List),
        _ => return None,
    })
}

/// The name of the command that these words come close to.
fn meant(typed: &[String], words: &[&str], is_alone: bool) -> Option<&'static str> {
    let (first, rest) = (words[0].trim_end_matches('?'), &words[1..]);
    let is_bare = rest.iter().all(|word| FILLERS.contains(&word.trim_end_matches('?')));
    if let Some(name) = NAMES.into_iter().find(|name| *name == first) {
        let is_set_apart = typed[0].ends_with(PUNCTUATION) || matches!(rest, ["-" | "–" | "—", ..]);
        let has_one_odd_word = match rest {
            // "Allow retries" is a message, and "allow *.com" is not.
            [word] if name == "allow" => word.contains(['.', '*']),
            [_] => true,
            _ => false,
        };
        return (is_bare || is_set_apart || has_one_odd_word).then_some(name);
    }
    let guessed = GUESSES.into_iter().find(|(guess, _)| *guess == first && is_bare).map(|(_, name)| name);
    // Above more text, a word such as "Models" is a heading and no slip.
    let mut names = NAMES.into_iter().filter(|name| is_alone || !first.starts_with(name));
    let would_fit = |name: &str| is_bare || exact(&[&[name], rest].concat()).is_some();
    guessed.or(names.find(|name| is_a_slip_for(first, name) && would_fit(name)))
}

/// The first letter must be right, so that an answer such as "dark" is not taken for "park".
fn is_a_slip_for(word: &str, name: &str) -> bool {
    let allowed = if name.len() > 6 { 2 } else { 1 };
    word.len() <= name.len() + allowed
        && word.chars().next() == name.chars().next()
        && strsim::osa_distance(word, name) <= allowed
}

fn help_with(name: &str) -> Command {
    Command::Help(if name == "help" { Help::List } else { Help::DidYouMean(name.to_owned()) })
}
