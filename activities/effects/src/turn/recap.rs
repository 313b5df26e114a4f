//! The dev agent's earlier turns, retold: for its own new session, and for the reviewer.

use anyhow::Result;
use rig_lifecycle::{
    calls::{AgentInput, DevOutcome, DevStatus, DevTurn, Feedback, Remark, TurnEnd},
    names::{Attempt, Key},
    text::cut,
};
use rig_store::Store;

use super::{
    job::outcome_key,
    prompt::{self, quoted},
    run_turn::Tried,
};

const MAX_TURNS: usize = 20;
const MAX_BYTES_OF_EACH: usize = 4000;

const MAX_DECISIONS_BYTES: usize = 24 * 1024;

pub(super) async fn recap(store: &Store, call: &DevTurn, lead: &str) -> Result<String> {
    let (mut parts, turns) = (vec![lead.to_owned()], finished_turns(store, &call.turn.attempt.path()).await?);
    for outcome in &turns[turns.len().saturating_sub(MAX_TURNS)..] {
        for feedback in messages_and_reviews(store, outcome).await? {
            parts.push(quoted("earlier", Some("rig"), &cut(&prompt::feedback(&feedback), MAX_BYTES_OF_EACH)));
        }
        let said: Option<String> = store.find(&outcome.message).await?;
        parts.extend(said.map(|said| quoted("earlier", Some("you"), &cut(&said, MAX_BYTES_OF_EACH))));
    }
    Ok(parts.join("\n\n"))
}

/// What writers have told the dev agent, with the questions that they answered. `brief` is the key of its issue.
pub(super) async fn decisions(store: &Store, brief: &Key) -> Result<Option<String>> {
    let mut parts = Vec::new();
    for outcome in finished_turns(store, Attempt::path_in(brief)).await? {
        for feedback in messages_and_reviews(store, &outcome).await? {
            let shortened = feedback.remarks_of_people().into_iter();
            let shortened = shortened.map(|it| Remark {
                text: cut(&it.text, MAX_BYTES_OF_EACH),
                hunk: None,
                thread: None,
                ..it
            });
            parts.extend(shortened.map(|it| prompt::quote_remark("message", &it)));
        }
        if matches!(outcome.status, DevStatus::Question | DevStatus::Blocked) {
            let asked: Option<String> = store.find(&outcome.message).await?;
            parts
                .extend(asked.map(|it| quoted("question", Some("the author"), &cut(&it, MAX_BYTES_OF_EACH))));
        }
    }
    while parts.iter().map(String::len).sum::<usize>() > MAX_DECISIONS_BYTES {
        parts.remove(0);
    }
    let lead = "Maintainers have said this to the author since, oldest first. Where it differs from the issue, it is what they want now.";
    Ok((!parts.is_empty()).then(|| format!("{lead}\n\n{}", parts.join("\n\n"))))
}

/// The outcomes of an attempt's dev turns, oldest first.
pub(crate) async fn finished_turns(store: &Store, attempt: &str) -> Result<Vec<DevOutcome>> {
    let mut outcomes = Vec::new();
    while let Some((_, TurnEnd::Finished(outcome))) =
        store.find::<Tried<DevOutcome>>(&outcome_key(attempt, outcomes.len() + 1)).await?
    {
        outcomes.push(outcome);
    }
    Ok(outcomes)
}

async fn messages_and_reviews(store: &Store, outcome: &DevOutcome) -> Result<Vec<Feedback>> {
    let mut found = Vec::new();
    for note in &outcome.read {
        if let AgentInput::Stored(key) = note
            && let Some(it @ (Feedback::Message(_) | Feedback::Review { .. } | Feedback::Planned(_))) =
                store.find(key).await?
        {
            found.push(it);
        }
    }
    Ok(found)
}
