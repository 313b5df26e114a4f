//! A stand-in for Linear: GraphQL by its published schema, and signed webhooks. It has the teams ENG and OPS.

mod graphql;
mod schema;
mod workspace;

use std::sync::{Arc, LazyLock, Mutex};

use aws_lc_rs::hmac;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use jiff::Timestamp;
use serde_json::{Value, json};
use uuid::Uuid;

use self::workspace::{Workspace, label, now, push, team, user};
use crate::{
    World,
    loopback::{self, Listener, Server, broken_connection, header},
};
use axum::{extract::Path, routing::get};

type Shared = Arc<Mutex<Workspace>>;

pub struct Linear {
    workspace: Shared,
    server: Server,
    webhook_url: String,
}

impl Linear {
    pub const KEY: &str = "lin_api_dummy_key_of_the_maintainer";
    pub const WEBHOOK_SECRET: &str = "dummy-secret-of-linears-webhook";

    /// Points the world's settings at it, with the maintainer's address.
    pub async fn start(world: &World) -> Self {
        tokio::task::spawn_blocking(|| LazyLock::force(&schema::SCHEMA)).await.unwrap();
        let workspace = Shared::default();
        let server = Listener::bind().await.unwrap().serve(
            Router::new()
                .route("/graphql", post(answer))
                .route("/uploads/{file}", get(upload))
                .with_state(workspace.clone()),
        );
        let linear = Self { workspace, server, webhook_url: format!("{}/webhooks/linear", world.rig_url()) };
        world.configure(&format!(
            "linear.api_url = '{}'\npeople.maintainer.linear = 'Maintainer@acme.example'",
            linear.url()
        ));
        linear
    }

    pub fn url(&self) -> String {
        format!("{}/graphql", self.server.url)
    }

    /// Answers with its id.
    pub fn open_issue(
        &self,
        by: &str,
        (key, project): (&str, Option<&str>),
        description: &str,
        labels: &[&str],
    ) -> String {
        let (issues, id, team) =
            (&mut self.workspace.lock().unwrap().issues, Uuid::new_v4().to_string(), team(key));
        let identifier = format!("{key}-{}", issues.len() + 1);
        issues.push(json!({
            "id": id, "identifier": identifier, "title": "Make a change", "description": description,
            "url": format!("https://linear.example/acme/issue/{identifier}"), "createdAt": now(), "updatedAt": now(),
            "trashed": null, "creator": user(by), "project": project.map(|name| json!({ "name": name })),
            "state": team["states"][0], "team": team, "labels": labels.iter().map(|it| label(it)).collect::<Vec<_>>(),
            "comments": [], "history": [], "attachments": [],
        }));
        id
    }

    fn change(&self, id: &str, by: &str, change: impl FnOnce(&mut Value) -> Value) {
        let mut workspace = self.workspace.lock().unwrap();
        let issue = workspace.issue(&id.into()).unwrap();
        let what = change(issue);
        Workspace::change(issue, by, what);
    }

    /// Answers with the Markdown that shows it.
    pub fn upload(&self, png: &[u8]) -> String {
        let uploads = &mut self.workspace.lock().unwrap().uploads;
        uploads.push(png.into());
        format!("![image.png]({}/uploads/{})", self.server.url, uploads.len() - 1)
    }

    /// As if it had been made that much earlier.
    pub fn age(&self, id: &str, by: jiff::SignedDuration) {
        let mut workspace = self.workspace.lock().unwrap();
        let made = &mut workspace.issue(&id.into()).unwrap()["createdAt"];
        *made = json!(serde_json::from_value::<Timestamp>(made.take()).unwrap() - by);
    }

    pub fn set_state(&self, by: &str, id: &str, kind: &str) {
        self.change(id, by, |issue| {
            let mut states = issue["team"]["states"].as_array().unwrap().iter();
            issue["state"] = states.find(|state| state["type"] == kind).unwrap().clone();
            json!({ "toState": issue["state"] })
        });
    }

    pub fn add_label(&self, by: &str, id: &str, name: &str) {
        self.change(id, by, |issue| {
            push(&mut issue["labels"], label(name));
            json!({ "addedLabelIds": [label(name)["id"]] })
        });
    }

    pub fn remove_labels(&self, by: &str, id: &str) {
        self.change(
            id,
            by,
            |issue| json!({ "removedLabels": std::mem::replace(&mut issue["labels"], json!([])) }),
        );
    }

    pub fn describe(&self, by: &str, id: &str, description: &str) {
        self.change(id, by, |issue| {
            issue["description"] = description.into();
            json!({ "updatedDescription": true, "descriptionUpdatedBy": [user(by)] })
        });
    }

    pub fn comment(&self, by: &str, id: &str, body: &str) {
        self.workspace.lock().unwrap().comment(&id.into(), json!(Uuid::new_v4()), by, &body.into()).unwrap();
    }

    /// With its comments, history and attachments, oldest first.
    pub fn issue(&self, id: &str) -> Value {
        self.workspace.lock().unwrap().issue(&id.into()).unwrap().clone()
    }

    /// Sends the webhook for a change of an issue, and answers with rig's status.
    pub async fn deliver(&self, id: &str, secret: &str, sent: Timestamp) -> u16 {
        let event = json!({ "action": "update", "type": "Issue", "data": self.issue(id), "webhookTimestamp": sent.as_millisecond() });
        let body = event.to_string();
        let signature =
            hex::encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), body.as_bytes()));
        let request =
            loopback::client().unwrap().post(&self.webhook_url).header("linear-signature", signature);
        request
            .header("linear-delivery", id)
            .header("linear-event", "Issue")
            .body(body)
            .send()
            .await
            .unwrap()
            .status()
            .as_u16()
    }

    pub fn set_outage(&self, outage: bool) {
        self.workspace.lock().unwrap().outage = outage;
    }

    pub fn lose_reply_to(&self, mutation: &'static str) {
        self.workspace.lock().unwrap().loses_reply_to = Some(mutation);
    }

    /// Each request so far that departs from the schema, or that was refused.
    pub fn violations(&self) -> Vec<String> {
        self.workspace.lock().unwrap().violations.clone()
    }
}

async fn upload(
    State(workspace): State<Shared>,
    Path(file): Path<usize>,
    headers: HeaderMap,
) -> Result<Vec<u8>, StatusCode> {
    let png = workspace.lock().unwrap().uploads.get(file).cloned();
    png.filter(|_| header(&headers, "authorization") == Linear::KEY).ok_or(StatusCode::UNAUTHORIZED)
}

async fn answer(State(workspace): State<Shared>, headers: HeaderMap, Json(request): Json<Value>) -> Response {
    let refuse = |status: StatusCode, message: &str| {
        (status, Json(json!({ "errors": [{ "message": message }] }))).into_response()
    };
    if workspace.lock().unwrap().outage {
        return StatusCode::SERVICE_UNAVAILABLE.into_response();
    } else if header(&headers, "authorization") != Linear::KEY {
        return refuse(StatusCode::UNAUTHORIZED, "Authentication required, not authenticated");
    }
    let answer = graphql::execute(&workspace, &request);
    let mut workspace = workspace.lock().unwrap();
    match answer {
        Ok(_) if workspace.loses_reply_to.take_if(|words| request.to_string().contains(*words)).is_some() => {
            broken_connection()
        }
        Ok(answer) => {
            workspace.violations.extend(answer.get("errors").map(Value::to_string));
            Json(answer).into_response()
        }
        Err(why) => {
            workspace.violations.push(why.clone());
            refuse(StatusCode::BAD_REQUEST, &why)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_departs_from_the_published_schema_is_refused() {
        let ask = |query: &str, variables: Value| {
            graphql::execute(&Mutex::default(), &json!({ "query": query, "variables": variables }))
        };
        let by_filter = "query($f: IssueFilter) { issues(filter: $f) { nodes { id } } }";
        assert_eq!(
            ask(by_filter, json!({ "f": { "id": { "eq": "x" } } })),
            Ok(json!({ "data": { "issues": { "nodes": [] } } }))
        );
        for (query, variables) in [
            (by_filter, json!({ "f": { "id": { "equals": "x" } } })),
            ("{ issues { nodes { body } } }", json!({})),
            ("{ issues(count: 1) { nodes { id } } }", json!({})),
            (
                "query($id: String!) { issues(filter: { id: { eq: $id } }) { nodes { id } } }",
                json!({ "id": "x" }),
            ),
            (r#"mutation { attachmentCreate(input: { issueId: "x", url: "y" }) { success } }"#, json!({})),
        ] {
            assert!(ask(query, variables).is_err(), "{query}");
        }
    }
}
