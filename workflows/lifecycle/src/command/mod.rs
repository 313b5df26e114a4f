//! `/rig` commands, as people really type them.

mod lines;
#[cfg(test)]
mod tests;
mod words;

use serde::{Deserialize, Serialize};

use crate::settings::model_choice::{AgentName, Effort, ModelName};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    /// With the digits of a commit, if the person named one.
    Approve(Option<String>),
    /// For a parent's sub-issues, with the code that stands for their heads if the person gave one.
    ApproveAll(Option<String>),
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
    Agent(Option<AgentName>),
    /// With what follows the word, which the machine reads when it knows the time.
    Park(String),
    Adopt,
    Plan,
    Allow(Vec<String>),
    /// The person is told how to give a command, and nothing else happens.
    Help(Help),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Help {
    List,
    /// With the name of the command that was probably meant.
    DidYouMean(String),
    /// A command stood where none counts: below other text, or in a review.
    Misplaced,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Address {
    Command(Command),
    /// `/rig` and other words, or a mention of the bot: a message for the agent.
    Agent,
    /// People talking among themselves.
    Others,
}

/// Whether the comment is surely a command, and so has no words for an agent.
pub fn is_command(comment: &str, bot: Option<&str>) -> bool {
    matches!(address(comment, bot), Address::Command(it) if !matches!(it, Command::Help(Help::DidYouMean(_))))
}

/// Whom a comment speaks to. `bot` is the name that rig can be mentioned by, if it has its own.
///
/// A command is the first line that is not a quotation.
pub fn address(comment: &str, bot: Option<&str>) -> Address {
    let own = lines::own(comment);
    let addressed = own.first().and_then(|line| lines::addressed(line, own.len() == 1, bot));
    match addressed.map(|line| words::command(&line, own.len() == 1)) {
        Some(Some(_)) if own.len() > 1 && lines::continues_a_quotation(comment) => {
            Address::Command(Command::Help(Help::Misplaced))
        }
        Some(command) => command.map_or(Address::Agent, Address::Command),
        None if bot.is_some_and(|bot| own.iter().any(|line| lines::mentions(line, bot))) => Address::Agent,
        None => Address::Others,
    }
}

/// Whether a line below other text is a command. It is never obeyed, since the text may be about it.
pub fn has_a_misplaced_command(comment: &str, bot: Option<&str>) -> bool {
    let is_bare_command = |line: &&str| !line.starts_with('`') && is_command(line, bot);
    lines::outside_code(lines::own(comment)).iter().skip(1).any(is_bare_command)
}

/// A message without the `/rig` that addresses it.
pub fn words_of(comment: &str) -> String {
    match comment.trim().split_once(char::is_whitespace) {
        Some((first, words)) if first.eq_ignore_ascii_case("/rig") => words.trim().to_owned(),
        _ => comment.trim().to_owned(),
    }
}
