//! How to give a command.

use crate::command::Help;

/// Each command as it is typed, and what it does.
const COMMANDS: [(&str, &str); 16] = [
    ("approve", "approves the commit or the plan that rig last showed"),
    ("approve all CODE", "on a parent, approves the commits that its table lists"),
    ("plan", "asks for a plan before any code is written"),
    ("pause", "stops all work, and keeps it"),
    ("resume", "goes on after a pause or a block"),
    ("cancel", "ends the item"),
    ("review", "asks for a new review"),
    ("rerun", "runs the failed checks again"),
    ("override ci|review", "passes this commit without its missing checks, or without rig's review"),
    ("autofix on|off", "switches automatic repair"),
    ("agent NAME", "chooses the agent"),
    ("model NAME", "chooses the agent's model"),
    ("effort LEVEL", "chooses the agent's effort"),
    ("park UNTIL", "waits for a time, an issue or a check"),
    ("allow HOST", "lets the agent download from a host"),
    ("adopt", "takes over the pull request that it is written on"),
];

pub(super) fn headline(help: &Help) -> String {
    match help {
        Help::List => "A command is the first line of a comment.".into(),
        Help::DidYouMean(name) => {
            let usage = COMMANDS.iter().map(|it| it.0).find(|usage| usage.starts_with(name.as_str()));
            format!("Did you mean `/rig {}`? Nothing was done.", usage.unwrap_or("help"))
        }
        Help::Misplaced => "That command was not taken.".into(),
    }
}

pub(super) fn action(help: &Help) -> String {
    let list = COMMANDS.map(|(usage, effect)| format!("- `/rig {usage}` {effect}.")).join("\n");
    match help {
        Help::List => format!("Any other words after `/rig` go to the agent.\n\n{list}"),
        Help::DidYouMean(_) => {
            format!(
                "Give the command by itself. To tell the agent something, write it as a sentence.\n\n{list}"
            )
        }
        Help::Misplaced => {
            "To give it, write it as the first line of a new comment, outside any review.".into()
        }
    }
}
