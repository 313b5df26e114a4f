//! A plan as people see it, and the issues that come of it.

use super::TitleAndBody;
use crate::{
    names::Sha,
    plans::{Plan, PlanStep},
    text::{clip, code, defuse},
    visible::{visible_part, without_invisible_characters},
};

const MAX_TITLE_BYTES: usize = 200;

pub const TOO_LATE_TO_PLAN: &str = "No plan is made, because this has a pull request or sub-issues already.";

/// An agent is given only the words that the approver saw.
fn inert(text: &str) -> String {
    defuse(visible_part(text).as_deref().unwrap_or(text).trim())
}

pub fn plan_as_markdown(plan: &Plan) -> String {
    let mut parts = vec![inert(&plan.approach)];
    if !plan.risks.is_empty() {
        let risks: Vec<_> =
            plan.risks.iter().map(|it| format!("- {}", inert(&clip(it, usize::MAX)))).collect();
        parts.push(format!("**Risks**\n{}", risks.join("\n")));
    }
    parts.extend((plan.steps.len() > 1).then(|| graph(plan)));
    for (number, step) in (1..).zip(&plan.steps) {
        let blockers: Vec<_> = step.blocked_by.iter().map(usize::to_string).collect();
        let after = if blockers.is_empty() {
            String::new()
        } else {
            format!(" (after {})", super::joined(&blockers))
        };
        parts.push(format!("### {number}. {}{after}\n\n{}", title(step), body(step)));
    }
    parts.join("\n\n")
}

fn graph(plan: &Plan) -> String {
    let plain =
        |c: char| if c.is_alphanumeric() || c == ' ' { c.to_string() } else { format!("#{};", u32::from(c)) };
    let mut lines = vec!["```mermaid".to_owned(), "graph TD".into()];
    for (number, step) in (1..).zip(&plan.steps) {
        let label: String = clip(&step.title, 48).chars().map(plain).collect();
        lines.push(format!("  s{number}[\"{number}: {label}\"]"));
        lines.extend(step.blocked_by.iter().map(|blocker| format!("  s{blocker} --> s{number}")));
    }
    lines.join("\n") + "\n```"
}

fn title(step: &PlanStep) -> String {
    inert(&clip(&step.title, MAX_TITLE_BYTES))
}

fn body(step: &PlanStep) -> String {
    let mut parts = vec![inert(&step.body), format!("**Done when:** {}", inert(&step.done_when))];
    let files: Vec<_> =
        step.files.iter().map(|it| code(&defuse(&without_invisible_characters(it)))).collect();
    parts.extend((!files.is_empty()).then(|| format!("**Likely files:** {}", files.join(", "))));
    parts.extend(step.needs_macos.then(|| "**Platform:** macOS".into()));
    parts.join("\n\n")
}

pub fn issue_of_a_step(plan: &Plan, step: &PlanStep) -> TitleAndBody {
    let body = format!("{}\n\n## The approach of the whole plan\n\n{}", body(step), inert(&plan.approach));
    TitleAndBody { title: title(step), body }
}

pub fn lead_of_a_step(number: usize, count: usize, parent: u64) -> String {
    format!("Step {number} of {count} in the plan for #{parent}.")
}

pub fn lead_of_a_routine(name: &str) -> String {
    format!("rig filed this for the routine {} in the repo's policy.", code(name))
}

pub fn effect_of_a_plan(convoy_budget_usd: Option<f64>) -> String {
    match convoy_budget_usd {
        Some(usd) => format!(
            "Once it is approved, rig files the steps and starts them, with a budget of ${usd:.2} in all."
        ),
        None => "Once it is approved, the agent does it on this issue.".into(),
    }
}

pub(super) fn how_to_approve_a_plan(version: &Sha, convoy_budget_usd: Option<f64>) -> String {
    let effect = effect_of_a_plan(convoy_budget_usd);
    format!("{effect} Comment `/rig approve {}`, or reply to have it revised.", version.short())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plan_draws_its_order_and_its_words_stay_text() {
        let step = |title: &str, blocked_by: &[usize]| PlanStep {
            title: title.into(),
            body: "Tell @all. <!-- And this. -->\n\n[//]: # (And that.)".into(),
            done_when: "It fixes #1.".into(),
            files: vec!["src/a.rs".into()],
            blocked_by: blocked_by.iter().copied().collect(),
            needs_macos: blocked_by.len() == 1,
        };
        let steps = vec![step("Add \"it\"]\n```", &[]), step("Use it", &[1]), step("Drop the old", &[1, 2])];
        let plan = Plan { approach: "One at a time.".into(), risks: vec!["It is\nslow.".into()], steps };
        insta::assert_snapshot!(plan_as_markdown(&plan).replace('\u{200b}', "·"));
    }
}
