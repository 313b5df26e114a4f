//! The Linear client. It makes no decisions.

mod model;

use pulldown_cmark::{Event, Parser, Tag};
use reqwest::RequestBuilder;
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Mutex,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use jiff::{SignedDuration, Timestamp};
pub use model::{Change, Comment, Issue, State, User};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use url::Url;
use uuid::{Builder, Uuid};

const TIMEOUT: Duration = Duration::from_secs(20);
const MAX_PAGES: usize = 20;
/// Where Linear does not say when its limit lifts.
const PAUSE_AT_A_LIMIT: SignedDuration = SignedDuration::from_mins(1);
/// Begins the id of all that rig writes. With a personal key, its account cannot tell rig from the key's owner.
const OWN_PREFIX: &[u8] = b"rig!";

const ISSUE: &str = "query($id: ID!, $comments: String, $history: String) {
  issues(filter: { id: { eq: $id } }, includeArchived: true, first: 1) { nodes {
    id identifier title description url createdAt updatedAt trashed
    creator { ...user } project { name } state { id name type position }
    labels(first: 50) { nodes { id name } }
    team { key states(first: 50) { nodes { id name type position } } }
    comments(first: 100, after: $comments) {
      pageInfo { hasNextPage endCursor } nodes { id body createdAt user { ...user } }
    }
    history(first: 50, after: $history) {
      pageInfo { hasNextPage endCursor }
      nodes {
        id createdAt updatedAt addedLabelIds toTitle updatedDescription
        actor { ...user } descriptionUpdatedBy { ...user }
      }
    }
  } }
}
fragment user on User { name email isMe }";

const NEWS: &str =
    "query($issues: IssueFilter!, $comments: CommentFilter!, $after: String, $commentsAfter: String) {
  issues(filter: $issues, includeArchived: true, first: 100, after: $after) {
    pageInfo { hasNextPage endCursor } nodes { id updatedAt }
  }
  comments(filter: $comments, first: 100, after: $commentsAfter) {
    pageInfo { hasNextPage endCursor } nodes { id issue { id } }
  }
}";

pub struct Linear {
    http: reqwest::Client,
    api: Url,
    key: SecretString,
    limited_until: Mutex<Timestamp>,
}

/// The same for the same cause, so that Linear refuses a repeat. It takes only UUIDs of version 4.
fn own_id(cause: &str) -> String {
    let mut bytes = Uuid::new_v5(&Uuid::NAMESPACE_OID, cause.as_bytes()).into_bytes();
    bytes[..OWN_PREFIX.len()].copy_from_slice(OWN_PREFIX);
    Builder::from_random_bytes(bytes).into_uuid().to_string()
}

impl Linear {
    pub fn new(api: &Url, key: SecretString) -> Result<Self> {
        let http = reqwest::Client::builder().timeout(TIMEOUT).build().context("cannot set up TLS")?;
        Ok(Self { http, api: api.clone(), key, limited_until: Mutex::default() })
    }

    /// The keys of the teams that rig can see.
    pub async fn teams(&self) -> Result<Vec<String>> {
        let data = self.ask("{ teams(first: 250) { nodes { key } } }", json!({})).await?;
        Ok(nodes(&data["teams"]).filter_map(|team| team["key"].as_str().map(String::from)).collect())
    }

    /// With all its comments and changes, oldest first. `None` if it is gone, or hidden from rig.
    pub async fn issue(&self, id: &str) -> Result<Option<Issue>> {
        let (mut variables, mut comments, mut history) = (json!({ "id": id }), Vec::new(), Vec::new());
        for _ in 0..MAX_PAGES {
            let mut issue = self.ask(ISSUE, variables.clone()).await?["issues"]["nodes"]
                .get(0)
                .cloned()
                .unwrap_or_default();
            if issue.is_null() {
                return Ok(None);
            }
            comments.extend(nodes(&issue["comments"]).cloned());
            history.extend(nodes(&issue["history"]).cloned());
            if !turn_pages(&issue, &mut variables, [("comments", "comments"), ("history", "history")]) {
                (issue["comments"], issue["history"]) = (comments.into(), history.into());
                return Issue::read(issue).map(Some).context("cannot read Linear's issue");
            }
        }
        bail!("the Linear issue has more comments or changes than rig reads")
    }

    /// Something that differs whenever an issue has changed, for each that has changed since then and has the label or
    /// is one of those linked.
    pub async fn news(
        &self,
        label: &str,
        linked: &[String],
        since: Timestamp,
    ) -> Result<BTreeMap<String, BTreeSet<String>>> {
        let labelled = json!({ "and": [
    { "labels": { "some": { "name": { "eqIgnoreCase": label } } } },
    { "state": { "type": { "nin": ["completed", "canceled", "duplicate"] } } },
] });
        let is_linked = json!({ "id": { "in": linked } });
        let mut variables = json!({
            "issues": { "updatedAt": { "gt": since }, "or": [labelled, is_linked] },
            "comments": { "createdAt": { "gt": since }, "issue": is_linked },
        });
        let mut news: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for _ in 0..MAX_PAGES {
            let data = self.ask(NEWS, variables.clone()).await?;
            let changes = nodes(&data["issues"]).map(|it| (&it["id"], &it["updatedAt"]));
            for (issue, mark) in
                changes.chain(nodes(&data["comments"]).map(|it| (&it["issue"]["id"], &it["id"])))
            {
                news.entry(issue.as_str().unwrap_or_default().to_owned())
                    .or_default()
                    .insert(mark.to_string());
            }
            if !turn_pages(&data, &mut variables, [("issues", "after"), ("comments", "commentsAfter")]) {
                break;
            }
        }
        Ok(news)
    }

    /// Does nothing if the issue has a comment for this cause.
    pub async fn comment(&self, issue: &Issue, cause: &str, body: &str) -> Result<()> {
        if issue.has_comment_for(cause) {
            return Ok(());
        }
        let id = issue.comment_id_for(cause);
        let mutation =
            "mutation($input: CommentCreateInput!) { done: commentCreate(input: $input) { success } }";
        let posted =
            self.change(mutation, json!({ "input": { "id": id, "issueId": issue.id, "body": body } })).await;
        // Its id stays taken after a person has deleted it.
        posted.or_else(|error| {
            if error.to_string().to_lowercase().contains("conflict on insert") { Ok(()) } else { Err(error) }
        })
    }

    pub async fn acknowledge(&self, comment: &str) -> Result<()> {
        let mutation =
            "mutation($input: ReactionCreateInput!) { done: reactionCreate(input: $input) { success } }";
        self.change(
            mutation,
            json!({ "input": { "id": own_id(comment), "commentId": comment, "emoji": "eyes" } }),
        )
        .await
    }

    /// An issue has one attachment for each URL, however often this is asked.
    pub async fn attach(&self, issue: &Issue, url: &str, title: &str) -> Result<()> {
        let mutation =
            "mutation($input: AttachmentCreateInput!) { done: attachmentCreate(input: $input) { success } }";
        self.change(mutation, json!({ "input": { "issueId": issue.id, "url": url, "title": title } })).await
    }

    pub async fn move_to(&self, issue: &Issue, state: &State) -> Result<()> {
        let mutation = "mutation($id: String!, $input: IssueUpdateInput!) { done: issueUpdate(id: $id, input: $input) { success } }";
        self.change(mutation, json!({ "id": issue.id, "input": { "stateId": state.id } })).await
    }

    async fn change(&self, mutation: &str, variables: Value) -> Result<()> {
        ensure!(
            self.ask(mutation, variables).await?["done"]["success"] == true,
            "Linear did not make a change"
        );
        Ok(())
    }

    /// The addresses of the images in this Markdown that Linear holds.
    pub fn images_in(&self, markdown: &str) -> Vec<String> {
        let address = |event| match event {
            Event::Start(Tag::Image { dest_url, .. }) => Some(dest_url.to_string()),
            _ => None,
        };
        Parser::new(markdown).filter_map(address).filter(|url| self.holds(url)).collect()
    }

    /// A request for one of Linear's own files. The key goes to no other host.
    pub fn file(&self, url: &str) -> Result<RequestBuilder> {
        ensure!(self.holds(url), "Linear does not hold that file");
        Ok(self.signed_in(self.http.get(url)))
    }

    fn holds(&self, url: &str) -> bool {
        Url::parse(url).is_ok_and(|url| {
            url.as_str().starts_with("https://uploads.linear.app/") || url.origin() == self.api.origin()
        })
    }

    fn signed_in(&self, request: RequestBuilder) -> RequestBuilder {
        let key = self.key.expose_secret();
        if key.starts_with("lin_oauth_") {
            request.bearer_auth(key)
        } else {
            request.header("authorization", key)
        }
    }

    /// Errors come with any status, 200 too.
    async fn ask(&self, query: &str, variables: Value) -> Result<Value> {
        let until = *self.limited_until.lock().expect("never poisoned");
        ensure!(until <= Timestamp::now(), "Linear's rate limit is used up until {until:.0}");
        let request =
            self.http.post(self.api.clone()).json(&json!({ "query": query, "variables": variables }));
        let reply = self.signed_in(request).send().await.context("no answer from Linear")?;

        let (status, header) =
            (reply.status(), |name| reply.headers().get(name)?.to_str().ok()?.parse::<i64>().ok());
        let reset = header("x-ratelimit-requests-reset")
            .filter(|_| header("x-ratelimit-requests-remaining") == Some(0));
        let mut answer: Value =
            reply.json().await.with_context(|| format!("Linear answered with {status}"))?;
        let error = &answer["errors"][0];
        if status == 429 || error["extensions"]["code"] == "RATELIMITED" {
            let (now, reset) = (Timestamp::now(), reset.and_then(|it| Timestamp::from_millisecond(it).ok()));
            *self.limited_until.lock().expect("never poisoned") =
                reset.unwrap_or(now + PAUSE_AT_A_LIMIT).min(now + SignedDuration::from_hours(1));
        }
        if let Some(message) = error["message"].as_str() {
            bail!("Linear answered: {message}");
        }
        ensure!(status.is_success() && answer["data"].is_object(), "Linear answered with {status}");
        Ok(answer["data"].take())
    }
}

fn nodes(connection: &Value) -> impl Iterator<Item = &Value> {
    connection["nodes"].as_array().into_iter().flatten()
}

/// Sets each connection's variable to its end. Answers whether any goes on.
fn turn_pages(object: &Value, variables: &mut Value, connections: [(&str, &str); 2]) -> bool {
    for (field, variable) in connections {
        if let Some(end) = object[field]["pageInfo"]["endCursor"].as_str() {
            variables[variable] = end.into();
        }
    }
    connections.iter().any(|(field, _)| object[field]["pageInfo"]["hasNextPage"] == true)
}
