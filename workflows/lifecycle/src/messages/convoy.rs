//! A parent's table of its sub-issues, and `/rig approve all`.

use crate::{
    calls::{SubIssue, SubIssueState},
    text::code,
};

pub const UNKNOWN_CODE: &str =
    "Nothing was approved: that is no code of this issue's. Give `/rig approve all` by itself to get one.";

/// With a code, it ends with the command that approves what it lists.
pub fn sub_issue_table(rows: &[SubIssue], approval_code: Option<&str>) -> String {
    let line = |it: &SubIssue| {
        let pr = it.pr.map(|pr| format!("#{pr}")).unwrap_or_default();
        format!("\n| {} {} | {pr} | {} |", it.reference, title(it).replace('|', "/"), state(&it.state))
    };
    let how = approval_code.map(|code| format!("\n\n{}", how_to_approve_all(code))).unwrap_or_default();
    format!(
        "| Sub-issue | Pull request | State |\n|---|---|---|{}{how}",
        rows.iter().map(line).collect::<String>()
    )
}

/// The same as a list, since the chat shows no tables.
pub fn sub_issue_list(rows: &[SubIssue]) -> String {
    let line = |it: &SubIssue| format!("- {} {}: {}", it.reference, title(it), state(&it.state));
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

pub(super) fn how_to_approve_all(code: &str) -> String {
    format!("To approve exactly the commits listed here, comment `/rig approve all {code}`.")
}

/// `rows` are those that the code stands for, each with whether it was approved.
pub fn approved_all(by: &str, rows: &[(SubIssue, bool)]) -> String {
    let line = |(row, was_approved): &(SubIssue, bool)| {
        let (by, reference) = (code(by), &row.reference);
        let head = if let SubIssueState::NeedsApproval(head) = &row.state {
            code(head.short())
        } else {
            String::new()
        };
        if *was_approved {
            format!("- {reference}: {by} approved {head}.")
        } else {
            format!("- {reference} was left out: it no longer asks for an approval of {head}.")
        }
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

fn title(row: &SubIssue) -> String {
    if row.title.is_empty() { String::new() } else { code(&row.title) }
}

fn state(state: &SubIssueState) -> String {
    match state {
        SubIssueState::NotStarted => "not started".into(),
        SubIssueState::AtWork => "under way".into(),
        SubIssueState::WaitsForOthers => "waits for other work".into(),
        SubIssueState::NeedsApproval(head) => format!("ready for approval at {}", code(head.short())),
        SubIssueState::NeedsAPerson => "needs a person".into(),
        SubIssueState::Closed => "closed".into(),
    }
}
