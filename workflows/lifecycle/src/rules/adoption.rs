//! `/rig adopt`: whether a person's PR gets an item, and through which issue.

use rig_proto::{Signal, SignalPayload, Status};

use super::Context;
use crate::{
    calls::{FileIssue, NewWork, Purpose, RequestPlan, RequestedIssue, StartAuthorization, Target, Wake},
    command::{self, Address, Command},
    facts::{Comment, Details, Issue, Missing, Pull},
    messages::{self, TitleAndBody},
    names::{Item, Key, Repo},
    reference,
    text::defuse,
};

pub struct AdoptionFacts {
    pub pull: Pull,
    pub default_branch: String,
    pub command: Comment,
    /// The issue that the PR says it closes, with the status of its item if one runs.
    pub closed_issue: Option<(Issue, Option<Status>)>,
}

/// The newest `/rig adopt` by a writer.
pub fn command<'a>(comments: &'a [Comment], context: &Context) -> Option<&'a Comment> {
    comments.iter().rfind(|it| {
        command::address(&it.writing.body, context.bot()) == Address::Command(Command::Adopt)
            && context.is_writer(&it.writing.user)
    })
}

/// The first issue of the same repo that the PR says it closes.
pub fn closed_issue(repo: &Repo, pull: &Pull) -> Option<u64> {
    let mut closed =
        reference::closed_by(&pull.writing.body).into_iter().map(|it| it.moved(&repo.name, &repo.name));
    closed.find(|it| it.repo.is_none()).map(|it| it.number)
}

/// Why rig cannot go on with a PR, if it cannot.
pub fn objection(pull: &Pull, default_branch: &str, may_have_ended: bool) -> Option<String> {
    let why = if !pull.is_open() && !may_have_ended {
        "is not open"
    } else if pull.is_from_a_fork() {
        "comes from a fork, where rig cannot push"
    } else if pull.head.branch == default_branch {
        "comes from the default branch, where rig does not push"
    } else {
        return None;
    };
    Some(format!("#{} {why}", pull.number))
}

/// The text of the issue that is filed for a PR that closes none.
pub fn issue_for(pull: &Pull) -> TitleAndBody {
    TitleAndBody {
        title: messages::adoption_title(pull.number),
        body: defuse(&format!("**{}**\n\n{}", pull.title, pull.writing.text())),
    }
}

pub fn plan(
    repo: &Repo,
    facts: &AdoptionFacts,
    details: &Details,
    context: &Context,
) -> Result<RequestPlan, Missing> {
    let (AdoptionFacts { pull, command, .. }, by) = (facts, &facts.command.writing.user.login);
    let refuse = |why: &str| Ok(RequestPlan::refuse(messages::not_adopted(why)));
    if !context.is_rig_or_writer(&pull.writing.user) {
        return refuse("its author has no write access");
    }
    if let Some(why) = objection(pull, &facts.default_branch, false) {
        return refuse(&why);
    }
    let issue = match facts.closed_issue.as_ref().filter(|(issue, _)| issue.is_open() && !issue.is_pr()) {
        Some((issue, Some(status))) if status.pr == 0 || u64::from(status.pr) == pull.number => {
            let payload = SignalPayload {
                pr: pull.number.try_into().ok(),
                actor: Some(by.clone()),
                ..SignalPayload::default()
            };
            let target = Target::IfRunning(Item::new(repo, issue.number).to_string());
            let wake = Wake { target, signal: Signal::PrCreated, payload };
            return Ok(RequestPlan::Answer {
                text: Some(messages::adopted(issue.number)),
                wake: Some(wake.into()),
            });
        }
        Some((issue, Some(status))) => {
            return refuse(&format!("#{} has a pull request of rig's already, #{}", issue.number, status.pr));
        }
        // An outsider's text reaches the agent only by a writer's own label.
        Some((issue, None)) if context.writers_wrote(issue, details)? => {
            RequestedIssue::Existing(issue.number)
        }
        _ => {
            let (text, lead) = (
                Key(format!("adoptions/{}/{}/issue", repo.id, command.id)),
                messages::adoption_lead(pull.number, by),
            );
            RequestedIssue::New(FileIssue::on_its_own(
                repo,
                text,
                lead,
                Purpose::Adoption,
                command.created_at,
            ))
        }
    };
    let authorization = StartAuthorization {
        by: Some(by.clone()),
        adopts: Some(pull.number),
        pr_read_up_to: command.id.saturating_sub(1),
        ..StartAuthorization::default()
    };
    Ok(RequestPlan::Start(Box::new(NewWork {
        repo: repo.clone(),
        issue,
        authorization,
        thread_name: None,
        rewrite: None,
    })))
}
