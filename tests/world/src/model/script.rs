//! What the scripted model does. It has no memory: each step follows from the conversation alone.

use serde_json::{Value, json};

use super::{
    AgentRole,
    conversation::{Conversation, OUTPUT_TOOL, SHELL_TOOL, ShellResult},
};
use crate::diff;

pub enum Step {
    Say(&'static str),
    Call { tool: String, input: Value },
}

/// What a dev turn does when it is given no script. It mends whatever CI and the reviewer object to.
const ROUTINE: &str = r#"echo "The scripted model worked here." >> NOTES.md
rm -f FAIL
git add -A
git grep -lIz BUG | while IFS= read -r -d "" file; do
  sed -i.unmended /BUG/d "./$file" && rm "./$file.unmended"
done"#;

const COMMIT: &str = r#"git add -A || exit
if ! git diff --cached --quiet || git rev-parse -q --verify MERGE_HEAD > /dev/null; then
  git commit -q -m "Make the requested change" || exit
fi"#;

const NOTHING_NEW: &str = "[the remote has this commit already]";

/// The longest that the CLI lets a command run, unless it is told otherwise.
const SHELL_TIMEOUT_MS: u64 = 600_000;

enum Order<'a> {
    Run(&'a str),
    Ask(&'a str),
    /// A tool's name and its input as JSON. What it answers ends the turn, as a question.
    Tool(&'a str),
    /// The turn's output as JSON, or `none`.
    Output(&'a str),
}

pub fn next_step(conversation: &Conversation) -> Step {
    let newest = conversation.messages.last().map_or("", String::as_str);
    let mut looks = newest.lines().filter_map(|line| line.strip_prefix("reviewer:"));
    if let Some(call) = looks.nth(conversation.steps).filter(|_| conversation.role == AgentRole::Review) {
        return tool_call(call.trim());
    }
    let output = match conversation.role {
        AgentRole::Review => review(&conversation.messages),
        AgentRole::Triage => triage(&conversation.messages.concat()),
        AgentRole::Learn => learn(&conversation.messages.concat()),
        AgentRole::Plan => plan(&conversation.messages),
        AgentRole::Propose => propose(&conversation.messages.concat()),
        AgentRole::Dev => {
            // Each of these lines is a command or a tool call of its own, before the order.
            let first: Vec<_> = newest.lines().filter_map(|line| line.strip_prefix("first:")).collect();
            if let Some(command) = first.get(conversation.steps) {
                if command.trim().starts_with("mcp__") {
                    return tool_call(command.trim());
                }
                return Step::Call { tool: SHELL_TOOL.into(), input: json!({ "command": command.trim() }) };
            }
            match (order_in(newest), conversation.shell.as_ref().filter(|_| conversation.steps > first.len()))
            {
                (Order::Ask(question), _) => json!({ "status": "question", "message": question }),
                (Order::Tool(call), None) => return tool_call(call),
                (Order::Tool(_), Some(ShellResult { output, failed })) => {
                    let verb = if *failed { "failed" } else { "answered" };
                    json!({ "status": "question", "message": format!("The tool {verb}: {output}") })
                }
                (Order::Output("none"), _) => return Step::Say("I have nothing to report."),
                (Order::Output(text), _) => match serde_json::from_str(text) {
                    Ok(output) => output,
                    Err(_) => return Step::Say("The output that I was told to give is not JSON."),
                },
                (Order::Run(script), None) => return run_and_commit(script),
                (Order::Run(_), Some(result)) if conversation.wants_replies && !result.failed => {
                    with_tests(with_replies(report(result), newest), newest)
                }
                (Order::Run(_), Some(result)) => with_tests(report(result), newest),
            }
        }
    };
    if conversation.wants_output {
        Step::Call { tool: OUTPUT_TOOL.into(), input: output }
    } else {
        Step::Say("Done.")
    }
}

fn tool_call(call: &str) -> Step {
    let (tool, input) = call.split_once(' ').unwrap_or((call, "{}"));
    Step::Call { tool: tool.to_owned(), input: serde_json::from_str(input).unwrap_or_default() }
}

/// Of several orders the last counts, as a message gives people's words in the order they came.
fn order_in(message: &str) -> Order<'_> {
    let order = message.lines().rev().find_map(|line| {
        match line.trim().trim_start_matches("/rig ").split_once(':')? {
            ("script", script) => Some(Order::Run(script.trim())),
            ("ask", question) => Some(Order::Ask(question.trim())),
            ("tool", call) => Some(Order::Tool(call.trim())),
            ("output", output) => Some(Order::Output(output.trim())),
            _ => None,
        }
    });
    order.unwrap_or(Order::Run(ROUTINE))
}

fn run_and_commit(script: &str) -> Step {
    // In a shell of its own, the script cannot skip the commit by failing or by changing folder.
    let quoted = script.replace('\'', r"'\''");
    let command = format!(
        "bash -c '{quoted}'\n{COMMIT}\n\
         if git branch --remotes --contains HEAD | grep -q .; then echo '{NOTHING_NEW}'; fi"
    );
    Step::Call { tool: SHELL_TOOL.into(), input: json!({ "command": command, "timeout": SHELL_TIMEOUT_MS }) }
}

fn report(shell: &ShellResult) -> Value {
    if shell.failed {
        json!({ "status": "blocked", "message": format!("I could not commit: {}", shell.output) })
    } else if shell.output.contains(NOTHING_NEW) {
        json!({ "status": "no_change", "message": "There was nothing to change." })
    } else {
        json!({
            "status": "ready",
            "message": "I made the change and committed it.",
            "pr_title": "Make the requested change",
            "pr_body": "The scripted model made the change that the issue asks for.",
        })
    }
}

/// A line `tests: JSON` in the message is the turn's test plan.
fn with_tests(mut output: Value, message: &str) -> Value {
    if let Some(plan) =
        message.lines().find_map(|line| serde_json::from_str(line.strip_prefix("tests:")?).ok())
    {
        output["tests"] = plan;
    }
    output
}

/// Answers each `<review from="..." id="123">` in the message.
fn with_replies(mut output: Value, message: &str) -> Value {
    let id_in = |tag: &str| {
        let (attributes, _) = tag.split_once('>')?;
        attributes
            .split_whitespace()
            .find_map(|it| it.strip_prefix("id=")?.trim_matches('"').parse::<u64>().ok())
    };
    let ids = message.split("<review ").skip(1).filter_map(id_in);
    let replies: Vec<_> = ids.map(|id| json!({ "id": id, "text": "Done." })).collect();
    if !replies.is_empty() {
        output["replies"] = replies.into();
    }
    output
}

/// Each line `step: TITLE` so far is a step, which the one before blocks. `ask:` and `output:` work as in a dev turn.
fn plan(messages: &[String]) -> Value {
    match order_in(messages.last().map_or("", String::as_str)) {
        Order::Ask(question) => return json!({ "questions": question }),
        Order::Output(text) if text.contains("steps") => {
            return serde_json::from_str(text).unwrap_or_default();
        }
        _ => {}
    }
    let lines = messages.iter().flat_map(|it| it.lines());
    let mut titles: Vec<_> = lines
        .filter_map(|it| it.trim().trim_start_matches("/rig ").strip_prefix("step:"))
        .map(str::trim)
        .collect();
    titles.extend(titles.is_empty().then_some("change"));
    let step = |(place, title): (usize, &str)| {
        json!({
            "title": title,
            "body": format!("script: echo {title} > {title}.txt"),
            "done_when": format!("{title}.txt exists."),
            "files": [format!("{title}.txt")],
            "blocked_by": Vec::from_iter((place > 0).then_some(place)),
        })
    };
    let steps: Vec<_> = titles.into_iter().enumerate().map(step).collect();
    json!({ "plan": { "approach": "One file at a time.", "steps": steps } })
}

/// Each query is a proposal to lower its figure, which it quotes in every part. It heeds no earlier proposal.
fn propose(message: &str) -> Value {
    let proposal = |query: &str| {
        let (name, rest) = query.split_once('"')?;
        let figure = rest.split_once("</query>")?.0.rsplit_once("→ ")?.1.lines().next()?;
        Some(json!({
            "title": format!("Lower {name}"),
            "problem": format!("It has reached {figure}."),
            "evidence": format!("The query gives {figure}."),
            "change": format!("script: echo {name} > lowered.txt"),
            "success": format!("It falls below {figure}."),
            "query": name,
        }))
    };
    json!({ "proposals": Vec::from_iter(message.split("<query from=\"").skip(1).filter_map(proposal)) })
}

/// The newest merge is always the suspect.
fn triage(message: &str) -> Value {
    let newest = message.split("<merge from=\"").nth(1).and_then(|rest| rest.split('"').next());
    json!({ "cause": "It began with the newest merge.", "suspects": Vec::from_iter(newest), "next_step": "Undo that merge." })
}

/// It keeps what it had learned, takes up every line that begins with `Always`, and drops what was thumbed down.
fn learn(message: &str) -> Value {
    let known = message
        .split_once("<learned>")
        .and_then(|(_, rest)| rest.split_once("</learned>"))
        .unwrap_or_default()
        .0;
    let mut rules: Vec<_> =
        known.lines().chain(message.lines().filter(|line| line.starts_with("Always"))).collect();
    rules.extend(message.contains("Fate: thumbed down").then_some("Leave marked lines alone."));
    json!({ "rules": rules })
}

fn review(messages: &[String]) -> Value {
    let diff = messages.iter().rev().find_map(|message| diff_in(message)).unwrap_or_default();
    let mut findings = Vec::new();
    for file in diff::parse(diff) {
        findings.extend(file.added().filter(|line| line.text.contains("BUG")).map(|line| {
            json!({
                "severity": "blocking",
                "path": file.path,
                "line": line.new,
                "title": "This line is marked as a bug",
                "detail": format!("The change adds `{}`. Remove that line.", line.text[1..].trim()),
            })
        }));
    }
    let summary = if findings.is_empty() { "I found nothing wrong." } else { "The change adds a known bug." };
    json!({ "summary": summary, "findings": findings })
}

/// No line of a diff can be taken for either tag, as each has a prefix.
fn diff_in(message: &str) -> Option<&str> {
    let (before, _) = message.rsplit_once("\n</diff>")?;
    before.rsplit_once("\n<diff>").map(|(_, diff)| diff).or(before.strip_prefix("<diff>"))
}
