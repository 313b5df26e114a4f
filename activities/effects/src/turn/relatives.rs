//! These texts tell a sub-issue's agent about its parents and siblings, and a parent's agent about its prerequisite.

use anyhow::Result;
use rig_lifecycle::{calls::Feedback, messages::TitleAndBody, names::Attempt, text::cut};
use rig_proto::{Phase, Status};
use rig_store::Store;

use super::prompt::quoted;
use crate::{family, keys::ending_key};

const MAX_BYTES_OF_AN_ANCESTOR: usize = 8000;
const MAX_BYTES_OF_A_RESULT: usize = 2000;
const MAX_SIBLINGS: usize = 20;

/// Describes the item's ancestors, outermost first, and its finished siblings. Returns `None` if it has no parent.
pub(super) async fn of_the_family(store: &Store, attempt: &Attempt) -> Result<Option<String>> {
    let (ancestors, mut parts) = (family::ancestors(store, attempt).await?, Vec::new());
    let Some(parent) = ancestors.first() else { return Ok(None) };
    for ancestor in ancestors.iter().rev() {
        if let Some(Feedback::Issue { number, title, body, .. }) =
            store.find(&ancestor.attempt.brief_key()).await?
        {
            parts.push(quoted(
                "parent",
                Some(&format!("#{number}")),
                &cut(&format!("# {title}\n\n{body}"), MAX_BYTES_OF_AN_ANCESTOR),
            ));
        }
    }
    let mut results = Vec::new();
    for sibling in family::children(store, &parent.attempt).await?.iter().rev() {
        if results.len() < MAX_SIBLINGS {
            results.extend(result_of(store, sibling).await?);
        }
    }
    parts.extend(results.into_iter().rev());
    let lead = "Your issue is one part of a larger piece of work. Here is that work, and what its finished parts did, \
        which is in the base already. This is only context: other parts are for others.";
    Ok(Some(format!("{lead}\n\n{}", parts.join("\n\n"))))
}

pub(super) async fn of_a_prerequisite(store: &Store, parent: &Attempt, number: u64) -> Result<String> {
    let result = match family::children(store, parent).await?.iter().rfind(|it| it.item.number == number) {
        Some(child) => result_of(store, child).await?,
        None => None,
    };
    Ok(match result {
        Some(result) => format!("The prerequisite that you asked for, #{number}, is done.\n\n{result}"),
        None => format!(
            "The prerequisite that you asked for, #{number}, was closed, and rig merged nothing for it. `read_issue` may say why."
        ),
    })
}

/// Describes what an attempt delivered. Returns `None` unless it ended as done.
async fn result_of(store: &Store, attempt: &Attempt) -> Result<Option<String>> {
    let Some(status) = store.find::<Status>(&ending_key(attempt)).await?.filter(|it| it.is(Phase::Done))
    else {
        return Ok(None);
    };
    let turns = super::recap::finished_turns(store, &attempt.path()).await?;
    let description = match turns.into_iter().rev().find_map(|it| it.proposal) {
        Some(key) => store.get::<TitleAndBody>(&key).await?.body,
        None => String::new(),
    };
    let text =
        format!("# {}\n\n{}\n\n{description}", status.title, rig_lifecycle::messages::ended_as(&status));
    Ok(Some(quoted("result", Some(&format!("#{}", attempt.item.number)), &cut(&text, MAX_BYTES_OF_A_RESULT))))
}
