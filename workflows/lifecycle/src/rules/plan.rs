//! Who asks for a plan, of an issue that has no item or of a request in the chat.

use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp};
use regex::Regex;

use super::{Context, claim::newest_labelling, comments::is_a_persons};
use crate::{
    command::{self, Address, Command},
    facts::{Comment, Details, Issue, IssueEvent, Missing},
};

/// An older request is no longer expected to start anything.
pub const TAKEN_FOR: SignedDuration = SignedDuration::from_hours(3 * 24);

/// The newest time that a writer added the label.
pub(super) fn labelling<'a>(events: &'a [IssueEvent], context: &Context) -> Option<&'a IssueEvent> {
    let added = events.iter().filter(|it| it.is("labeled", &context.settings.labels.plan));
    added.max_by_key(|it| it.id).filter(|it| context.is_writer(&it.actor))
}

pub fn is_the_command(comment: &Comment, bot: Option<&str>) -> bool {
    is_a_persons(&comment.writing)
        && command::address(&comment.writing.body, bot) == Address::Command(Command::Plan)
}

pub struct PlanRequestFacts {
    pub issue: Issue,
    pub events: Vec<IssueEvent>,
    pub comments: Vec<Comment>,
    /// When the issue's last item ended. If Temporal has forgotten it, this is the latest that it can have been.
    pub ended_at: Option<Timestamp>,
}

/// The writer whose request no item has answered. It lapses if an outsider's issue has changed since.
pub fn asker(
    facts: &PlanRequestFacts,
    details: &Details,
    context: &Context,
) -> Result<Option<String>, Missing> {
    let (PlanRequestFacts { issue, events, comments, ended_at }, labels) = (facts, &context.settings.labels);
    let by_label = labelling(events, context).filter(|_| issue.has_label(&labels.plan));
    let by_command =
        comments.iter().filter(|it| is_the_command(it, context.bot()) && context.is_writer(&it.writing.user));
    let requests = by_label
        .map(|it| (it.created_at, &it.actor))
        .into_iter()
        .chain(by_command.map(|it| (it.created_at, &it.writing.user)));
    let answered_until = newest_labelling(events, labels)
        .map(|it| it.created_at)
        .max(*ended_at)
        .max(Some(context.now - TAKEN_FOR));
    let Some((at, by)) = requests.max_by_key(|it| it.0).filter(|it| Some(it.0) > answered_until) else {
        return Ok(None);
    };
    let is_intact = context.writers_wrote(issue, details)?
        || (details.last_edit(issue.number)?.last_edited_at < Some(at)
            && !events.iter().any(|it| it.event == "renamed" && it.created_at >= at));
    Ok(is_intact.then(|| by.login.clone()))
}

/// Whether a request in the chat begins by asking for a plan.
pub fn is_asked_for(title: &str) -> bool {
    static OPENING: LazyLock<Regex> = LazyLock::new(|| {
        let courtesy = r"(please|can you|could you|let's)\W+";
        let verb = r"(make|write|draft|draw up|give (me|us)|come up with|(i|we) (need|want))";
        Regex::new(&format!(r"(?i)^\W*({courtesy})*({verb} a )?plan([\s:,]|$)")).expect("a valid pattern")
    });
    OPENING.is_match(title)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_request_asks_for_a_plan_only_by_its_opening_words() {
        for text in
            ["Plan the move to Postgres", "plan: coupons", "Could you please make a plan for coupons?"]
        {
            assert!(super::is_asked_for(text), "{text}");
        }
        for text in ["Add a plan for teams", "Planner crashes", "Show the plan's price", "plan.rs has a typo"]
        {
            assert!(!super::is_asked_for(text), "{text}");
        }
    }
}
