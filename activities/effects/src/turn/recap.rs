//! What an agent whose session was lost is told of its earlier turns.

use anyhow::Result;
use rig_lifecycle::{
    calls::{AgentInput, DevOutcome, DevTurn, Feedback, TurnEnd},
    text::cut,
};
use rig_store::Store;

use super::{
    job::outcome_key,
    prompt::{self, quoted},
    run_turn::Tried,
};

const MAX_TURNS: u32 = 20;
const MAX_BYTES_OF_EACH: usize = 4000;

pub(super) async fn recap(store: &Store, call: &DevTurn) -> Result<String> {
    let mut parts = vec![prompt::SESSION_LOST.to_owned()];
    for number in call.turn.number.saturating_sub(MAX_TURNS).max(1)..call.turn.number {
        let finished: Option<Tried<DevOutcome>> =
            store.find(&outcome_key(&call.turn.attempt, number)).await?;
        let Some((_, TurnEnd::Finished(outcome))) = finished else { continue };
        for note in &outcome.read {
            let AgentInput::Stored(key) = note else { continue };
            if let Some(feedback @ (Feedback::Message(_) | Feedback::Review { .. })) = store.find(key).await?
            {
                parts.push(quoted(
                    "earlier",
                    Some("rig"),
                    &cut(&prompt::feedback(&feedback), MAX_BYTES_OF_EACH),
                ));
            }
        }
        let said: Option<String> = store.find(&outcome.message).await?;
        parts.extend(said.map(|said| quoted("earlier", Some("you"), &cut(&said, MAX_BYTES_OF_EACH))));
    }
    Ok(parts.join("\n\n"))
}
