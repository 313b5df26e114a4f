//! Reads what earlier releases stored. No other module knows an earlier format.
//!
//! Format 1 is the state of 67a7faa. Calls, their results and the store have kept their form since then.

use rig_proto::Signal;
use serde::de::Error;
use serde_json::{Value, json};

use crate::{
    contract::{Input, Machine},
    names::{Key, Repo, Sha},
};

/// The format of every machine's state. A release whose state an earlier one could misread raises it.
pub(crate) const FORMAT: u64 = 2;
pub(crate) const FORMAT_FIELD: &str = "format";

/// A state without a format is a workflow's first, which holds only its id and is the same in every format.
pub(crate) fn state(machine: Machine, mut state: Value) -> serde_json::Result<Value> {
    match state[FORMAT_FIELD].as_u64() {
        None | Some(FORMAT) => {}
        Some(1) => {
            relocate(&mut state, "/running/setbacks", "/running/backoffs");
            relocate(&mut state, "/work/look", "/work/freshness");
            if machine == Machine::Issue {
                issue_from_format_1(&mut state["work"]);
            }
        }
        Some(format) => {
            let why = format!(
                "its state has format {format}, and this rig knows only {FORMAT}; upgrade the conductor"
            );
            return Err(Error::custom(why));
        }
    }
    Ok(state)
}

fn issue_from_format_1(work: &mut Value) {
    for field in
        ["pr", "unpushed", "last_push", "rewrite_accepted", "approvals_after", "approved_push_at", "reverts"]
    {
        relocate(work, &format!("/{field}"), &format!("/change/{field}"));
    }
    relocate(work, "/outbox/is_linked", "/change/is_linked_to_a_thread");
    relocate(work, "/change/pr/at_head/words", "/change/pr/at_head/overrides");
    relocate(work, "/outbox/letters", "/outbox/queue");
    relocate(work, "/order", "/relatives");
    relocate(work, "/terms", "/policy");
    if work["landed"]["needs_branch"] != true {
        work["change"]["branch"] = work["assignment"]["branch"].clone();
    }
    // Format 1 wrote `rig/gate` during a look and did not remember it, so any gate may be green.
    if work["change"]["pr"].is_object() {
        work["change"]["pr"]["at_head"]["gate"] = "maybe_green".into();
    }

    // Side writes are idempotent, so most are simply made once more. These three may have something to take back.
    let mut written = serde_json::Map::new();
    for (task, has_written) in [
        ("label", work["outbox"]["waiting_label"].as_str().is_some_and(|label| label != "off")),
        ("permits", work["permits"]["has_asked"] == true),
        ("spread", work["family"]["spread"].as_str().is_some_and(|digest| !digest.is_empty())),
    ] {
        written.extend(has_written.then(|| (task.to_owned(), "?".into())));
    }
    let done = work["wind_up"]["done"].as_array().into_iter().flatten().filter_map(Value::as_str);
    written.extend(done.filter(|task| *task != "claim").map(|task| (task.to_owned(), "once".into())));
    work["written"] = written.into();
}

/// In format 1 an item asked for a review with a public signal whose text was JSON. Such a call may still be in flight.
pub(crate) fn input(machine: Machine, input: Input) -> Input {
    let (Machine::Review, Input::Signal { payload: Ok(old), .. }) = (machine, &input) else { return input };
    let request = old["text"].as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
    let Some(mut request) = request.filter(|it| it["choice"].is_object()) else { return input };
    request["head"] = old["head"].clone();
    request["is_own_push"] = (old["actor"] == "agent").into();
    request["command"] =
        json!(old["id"].as_str().and_then(|id| id.strip_prefix("comment-")?.parse::<u64>().ok()));
    Input::Signal { name: Signal::Refresh, payload: Ok(json!({ "review": request })) }
}

/// Format 1 had no workflow for the default branch, and kept its memory in the store. These keys exist if the branch
/// was once sound, and if this tip was reported as red.
pub fn default_branch_keys(repo: &Repo, tip: &Sha) -> [Key; 2] {
    ["was-sound".to_owned(), format!("told-{tip}")]
        .map(|name| Key(format!("incidents/{}/default-branch/{name}", repo.id)))
}

/// Moves a field, if it is there. Both places are JSON pointers.
fn relocate(state: &mut Value, from: &str, to: &str) {
    let Some((parent, name)) = from.rsplit_once('/') else { return };
    if let Some(value) = state.pointer_mut(parent).and_then(|parent| parent.as_object_mut()?.remove(name)) {
        *to.split('/').skip(1).fold(state, |place, field| &mut place[field]) = value;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::calls::Message;

    #[test]
    fn a_request_for_a_review_of_format_1_becomes_a_message() {
        let (head, text) = ("a".repeat(40), json!({ "usd_left": 3.0, "choice": {} }).to_string());
        for (old, expected) in [
            (json!({ "head": head, "text": text, "actor": "agent", "source": "issue" }), Some((true, None))),
            (json!({ "head": head, "text": text, "id": "comment-9" }), Some((false, Some(9)))),
            (json!({ "text": "Please review it again." }), None),
        ] {
            let Input::Signal { payload, .. } =
                input(Machine::Review, Input::Signal { name: Signal::Resume, payload: Ok(old) })
            else {
                unreachable!()
            };
            let found = match serde_json::from_value(payload.unwrap()) {
                Ok(Message::Review(request)) => Some((request.is_own_push, request.command)),
                _ => None,
            };
            assert_eq!(found, expected);
        }
    }
}
