//! The workspace's records, oldest first, and the mutations that rig may make.

use jiff::Timestamp;
use serde_json::{Value, json};
use uuid::Uuid;

/// The key is a person's own, so rig's account is theirs too.
const KEY_OWNER: &str = "maintainer";
const STATES: [(&str, &str); 6] = [
    ("Todo", "unstarted"),
    ("In Progress", "started"),
    ("In Review", "started"),
    ("Done", "completed"),
    ("Released", "completed"),
    ("Canceled", "canceled"),
];

#[derive(Default)]
pub struct Workspace {
    pub issues: Vec<Value>,
    pub uploads: Vec<Vec<u8>>,
    pub outage: bool,
    /// The reply to the next request with these words is lost.
    pub loses_reply_to: Option<&'static str>,
    pub violations: Vec<String>,
}

/// What changes in this time after an issue is made counts as part of its making.
pub const UNRECORDED: jiff::SignedDuration = jiff::SignedDuration::from_mins(3);

pub fn now() -> Value {
    format!("{:.3}", Timestamp::now()).into()
}

pub fn user(name: &str) -> Value {
    json!({ "name": name, "email": format!("{name}@acme.example"), "isMe": name == KEY_OWNER })
}

pub fn label(name: &str) -> Value {
    json!({ "id": Uuid::new_v5(&Uuid::NAMESPACE_OID, name.as_bytes()), "name": name })
}

pub fn team(key: &str) -> Value {
    let state = |(position, (name, kind))| json!({ "id": format!("{key} {name}"), "name": name, "type": kind, "position": position as f64 });
    json!({ "id": key, "key": key, "states": STATES.into_iter().enumerate().map(state).collect::<Vec<_>>() })
}

pub fn push(list: &mut Value, item: Value) {
    list.as_array_mut().expect("a list").push(item);
}

impl Workspace {
    pub fn issue(&mut self, id: &Value) -> Result<&mut Value, String> {
        self.issues.iter_mut().find(|issue| issue["id"] == *id).ok_or("Entity not found: Issue".into())
    }

    /// A comment does not count as a change of its issue.
    pub fn comment(&mut self, issue: &Value, id: Value, by: &str, body: &Value) -> Result<Value, String> {
        if self.comments().any(|comment| comment["id"] == id) {
            return Err("conflict on insert of Comment".into());
        }
        let comment = json!({ "id": id, "body": body, "createdAt": now(), "user": user(by), "issue": { "id": issue }, "reactions": [] });
        push(&mut self.issue(issue)?["comments"], comment.clone());
        Ok(comment)
    }

    /// `what` has the fields of the history's entry that say what changed.
    pub fn change(issue: &mut Value, by: &str, what: Value) {
        let mut entry = json!({
            "id": Uuid::new_v4(), "createdAt": now(), "updatedAt": now(), "actor": user(by),
            "addedLabelIds": null, "toTitle": null, "updatedDescription": null, "descriptionUpdatedBy": null,
        });
        what.as_object().into_iter().flatten().for_each(|(field, value)| entry[field] = value.clone());
        let made: Timestamp = serde_json::from_value(issue["createdAt"].clone()).expect("a time");
        if Timestamp::now().duration_since(made) >= UNRECORDED {
            push(&mut issue["history"], entry);
        }
        issue["updatedAt"] = now();
    }

    fn comments(&mut self) -> impl Iterator<Item = &mut Value> {
        self.issues.iter_mut().flat_map(|issue| issue["comments"].as_array_mut().expect("a list"))
    }

    pub fn root_field(&mut self, name: &str, arguments: &Value) -> Result<Value, String> {
        let input = &arguments["input"];
        let id = input["id"].as_str().map_or(Ok(Uuid::new_v4()), Uuid::try_parse);
        let id =
            json!(id.ok().filter(|id| id.get_version_num() == 4).ok_or("id must be a UUID of version 4")?);
        match name {
            "issues" => return Ok(json!(self.issues)),
            "comments" => return Ok(self.comments().map(|it| it.clone()).collect()),
            "teams" => return Ok(json!([team("ENG"), team("OPS")])),
            "commentCreate" => drop(self.comment(&input["issueId"], id, KEY_OWNER, &input["body"])?),
            "reactionCreate" => {
                let comment = self
                    .comments()
                    .find(|it| it["id"] == input["commentId"])
                    .ok_or("Entity not found: Comment")?;
                push(&mut comment["reactions"], input["emoji"].clone());
            }
            "attachmentCreate" => {
                let attachments =
                    self.issue(&input["issueId"])?["attachments"].as_array_mut().expect("a list");
                attachments.retain(|it| it["url"] != input["url"]);
                attachments.push(input.clone());
            }
            "issueUpdate" => {
                let issue = self.issue(&arguments["id"])?;
                let state = issue["team"]["states"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .find(|it| it["id"] == input["stateId"]);
                issue["state"] = state.cloned().ok_or("Entity not found: WorkflowState")?;
                Self::change(issue, KEY_OWNER, json!({ "toState": issue["state"] }));
            }
            other => return Err(format!("the stand-in does not have {other}")),
        }
        Ok(json!({ "success": true }))
    }
}
