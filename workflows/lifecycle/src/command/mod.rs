//! `/rig` commands, which count only as the first line of a person's comment.

use serde::{Deserialize, Serialize};

use crate::{
    hosts::{MAX_ALLOWED_HOSTS, read_host},
    settings::model_choice::{Effort, ModelName},
    text::clip,
    until::MAX_TYPED_BYTES,
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    /// With the digits of a commit, if the person named one.
    Approve(Option<String>),
    OverrideCi,
    OverrideReview,
    Pause,
    Resume,
    Cancel,
    Review,
    Rerun,
    Autofix(bool),
    /// `None` takes the item's own choice back.
    Model(Option<ModelName>),
    Effort(Option<Effort>),
    /// With what follows the word, which the machine reads when it knows the time.
    Park(String),
    Adopt,
    Allow(Vec<String>),
}

#[derive(Debug, PartialEq, Eq)]
pub enum Address {
    Command(Command),
    /// `/rig` and other words, or a mention of the bot: a message for the agent.
    Agent,
    /// People talking among themselves.
    Others,
}

pub fn is_command(comment: &str) -> bool {
    matches!(address(comment, None), Address::Command(_))
}

/// Whom a comment speaks to. `bot` is the name that rig can be mentioned by, if it has its own.
pub fn address(comment: &str, bot: Option<&str>) -> Address {
    let first_line = comment.trim_start().lines().next().unwrap_or_default().to_lowercase();
    let words: Vec<&str> = first_line.trim_end().trim_end_matches(['.', '!']).split_whitespace().collect();
    let is_sha = |word: &str| (7..=64).contains(&word.len()) && word.chars().all(|c| c.is_ascii_hexdigit());
    Address::Command(match words[..] {
        ["/rig", "approve"] => Command::Approve(None),
        ["/rig", "approve", sha] if is_sha(sha.trim_matches('`')) => {
            Command::Approve(Some(sha.trim_matches('`').to_owned()))
        }
        ["/rig", "override", "ci"] => Command::OverrideCi,
        ["/rig", "override", "review"] => Command::OverrideReview,
        ["/rig", "pause"] => Command::Pause,
        ["/rig", "park", ref until @ ..] => Command::Park(clip(&until.join(" "), MAX_TYPED_BYTES + 1)),
        ["/rig", "adopt"] => Command::Adopt,
        ["/rig", "allow", ref hosts @ ..]
            if !hosts.is_empty() && hosts.iter().all(|it| read_host(it).is_some()) =>
        {
            Command::Allow(hosts.iter().filter_map(|it| read_host(it)).take(MAX_ALLOWED_HOSTS + 1).collect())
        }
        ["/rig", "resume"] => Command::Resume,
        ["/rig", "cancel"] => Command::Cancel,
        ["/rig", "review"] => Command::Review,
        ["/rig", "rerun"] => Command::Rerun,
        ["/rig", "autofix", switch @ ("on" | "off")] => Command::Autofix(switch == "on"),
        ["/rig", "model", "default"] => Command::Model(None),
        ["/rig", "effort", "default"] => Command::Effort(None),
        ["/rig", "model", name] if name.trim_matches('`').parse::<ModelName>().is_ok() => {
            Command::Model(name.trim_matches('`').parse().ok())
        }
        ["/rig", "effort", level] if level.parse::<Effort>().is_ok() => Command::Effort(level.parse().ok()),
        ["/rig", ..] => return Address::Agent,
        _ if bot.is_some_and(|bot| mentions(comment, bot)) => return Address::Agent,
        _ => return Address::Others,
    })
}

/// A message without the `/rig` that addresses it.
pub fn words_of(comment: &str) -> String {
    match comment.trim().split_once(char::is_whitespace) {
        Some((first, words)) if first.eq_ignore_ascii_case("/rig") => words.trim().to_owned(),
        _ => comment.trim().to_owned(),
    }
}

fn mentions(comment: &str, bot: &str) -> bool {
    let unquoted = comment.lines().filter(|line| !line.trim_start().starts_with('>'));
    unquoted
        .flat_map(|line| line.split(|c: char| !(c.is_alphanumeric() || "@-/".contains(c))))
        .any(|word| word.strip_prefix('@').is_some_and(|name| name.eq_ignore_ascii_case(bot)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_are_told_apart() {
        let approve = |sha: Option<&str>| Address::Command(Command::Approve(sha.map(String::from)));
        let allow = |hosts: &[&str]| {
            Address::Command(Command::Allow(hosts.iter().map(|it| it.to_string()).collect()))
        };
        for (comment, expected) in [
            ("/rig approve", approve(None)),
            ("  /Rig APPROVE.\r\nThanks!", approve(None)),
            ("/rig approve `ABCDEF1`", approve(Some("abcdef1"))),
            ("/rig approve once the typo is fixed", Address::Agent),
            ("/rig approve abc", Address::Agent),
            ("/rig cancel the second request", Address::Agent),
            ("/rig override ci", Address::Command(Command::OverrideCi)),
            ("/rig model `Opus`", Address::Command(Command::Model("opus".parse().ok()))),
            ("/rig allow Example.com.", allow(&["example.com"])),
            (
                "/rig allow `a.example.com`, https://b.example.com:8443/x",
                allow(&["a.example.com", "b.example.com:8443"]),
            ),
            ("/rig allow retries", Address::Agent),
            ("/rig allow *.com", Address::Agent),
            ("/rig allow example.com in the CORS list", Address::Agent),
            ("/rig model --help", Address::Agent),
            ("/rig model the data first", Address::Agent),
            ("Could you, @Rig-Dev, rename it?", Address::Agent),
            ("> @rig-dev rename it\nI disagree", Address::Others),
            ("cc @rig-developers", Address::Others),
            ("Fine.\n/rig approve", Address::Others),
            ("> /rig approve", Address::Others),
            ("/rigid approve", Address::Others),
            ("", Address::Others),
        ] {
            assert_eq!(address(comment, Some("rig-dev")), expected, "{comment:?}");
        }
    }
}
