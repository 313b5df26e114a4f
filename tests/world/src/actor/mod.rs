//! A person or a CI system, acting through GitHub's REST API.
//!
//! Everything here but [`Actor::send`] panics on a refusal, as a story that cannot go on has failed.

mod graphql;
mod rules;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::HeaderMap;
use serde_json::{Value, json};

use crate::{
    github::{DEFAULT_BRANCH, encode_segment},
    loopback::header,
};

#[derive(Clone)]
pub struct Actor {
    pub(crate) client: reqwest::Client,
    pub(crate) api_url: String,
    pub(crate) token: String,
    /// The full name of the repo that paths are taken from.
    pub(crate) repo: String,
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    /// Null if the reply has no JSON.
    pub body: Value,
}

/// Raw calls. A path is taken from the API's root if it begins with `/`, and else from the repo's.
impl Actor {
    pub async fn send(&self, method: &str, path: &str, body: Option<Value>) -> Response {
        let url = match path {
            "" => format!("{}/repos/{}", self.api_url, self.repo),
            _ if path.starts_with('/') => format!("{}{path}", self.api_url),
            _ => format!("{}/repos/{}/{path}", self.api_url, self.repo),
        };
        let method = method.parse().expect("an HTTP method");
        let mut request = self.client.request(method, url).bearer_auth(&self.token);
        if let Some(body) = body {
            request = request.json(&body);
        }
        let reply = request.send().await.expect("the GitHub stand-in answers");
        let (status, headers) = (reply.status().as_u16(), reply.headers().clone());
        Response { status, headers, body: reply.json().await.unwrap_or_default() }
    }

    async fn succeed(&self, method: &str, path: &str, body: Option<Value>) -> Response {
        let reply = self.send(method, path, body).await;
        assert!(reply.status < 300, "{method} {path} was refused with {}: {}", reply.status, reply.body);
        reply
    }

    pub async fn get(&self, path: &str) -> Value {
        self.succeed("GET", path, None).await.body
    }

    pub async fn post(&self, path: &str, body: Value) -> Value {
        self.succeed("POST", path, Some(body)).await.body
    }

    pub async fn patch(&self, path: &str, body: Value) -> Value {
        self.succeed("PATCH", path, Some(body)).await.body
    }

    pub async fn put(&self, path: &str, body: Value) -> Value {
        self.succeed("PUT", path, Some(body)).await.body
    }

    pub async fn delete(&self, path: &str) -> Value {
        self.succeed("DELETE", path, None).await.body
    }

    /// Every page of a list.
    pub async fn list(&self, path: &str) -> Vec<Value> {
        let (mut items, mut next) = (Vec::new(), Some(path.to_owned()));
        while let Some(path) = next {
            let page = self.succeed("GET", &path, None).await;
            items.extend(page.body.as_array().expect("a list").iter().cloned());
            next = header(&page.headers, "link").split(", ").find_map(|link| {
                let url = link.strip_prefix('<')?.strip_suffix(">; rel=\"next\"")?;
                url.strip_prefix(&self.api_url).map(str::to_owned)
            });
        }
        items
    }
}

/// Steps of a story.
impl Actor {
    /// Returns the issue's number.
    pub async fn open_issue(&self, title: &str, body: &str) -> u64 {
        number(&self.post("issues", json!({ "title": title, "body": body })).await)
    }

    pub async fn add_label(&self, issue: u64, label: &str) {
        self.post(&format!("issues/{issue}/labels"), json!({ "labels": [label] })).await;
    }

    pub async fn remove_label(&self, issue: u64, label: &str) {
        self.delete(&format!("issues/{issue}/labels/{}", encode_segment(label))).await;
    }

    /// Comments on an issue or a PR.
    pub async fn comment(&self, issue: u64, body: &str) -> Value {
        self.post(&format!("issues/{issue}/comments"), json!({ "body": body })).await
    }

    pub async fn add_sub_issue(&self, parent: u64, child: u64) {
        self.post(
            &format!("issues/{parent}/sub_issues"),
            json!({ "sub_issue_id": self.issue(child).await["id"] }),
        )
        .await;
    }

    pub async fn add_blocker(&self, issue: u64, blocker: u64) {
        let path = format!("issues/{issue}/dependencies/blocked_by");
        self.post(&path, json!({ "issue_id": self.issue(blocker).await["id"] })).await;
    }

    /// `reason` is `completed` or `not_planned`.
    pub async fn close_issue(&self, issue: u64, reason: &str) {
        self.patch(&format!("issues/{issue}"), json!({ "state": "closed", "state_reason": reason })).await;
    }

    /// Makes a deployment that has ended in `state`, such as `success` or `failure`.
    pub async fn deploy(&self, sha: &str, environment: &str, state: &str) {
        let deployment =
            json!({ "ref": sha, "environment": environment, "auto_merge": false, "required_contexts": [] });
        let id = &self.post("deployments", deployment).await["id"];
        self.post(&format!("deployments/{id}/statuses"), json!({ "state": state })).await;
    }

    /// Forks the repo, and returns the same person acting in the fork.
    pub async fn fork(&self) -> Self {
        Self { repo: text(&self.post("forks", json!({})).await["full_name"]), ..self.clone() }
    }

    /// Branches off the default branch.
    pub async fn create_branch(&self, branch: &str) {
        let tip = self.get(&format!("git/ref/heads/{DEFAULT_BRANCH}")).await;
        self.post("git/refs", json!({ "ref": format!("refs/heads/{branch}"), "sha": tip["object"]["sha"] }))
            .await;
    }

    /// Creates or replaces a file, and returns the commit's SHA.
    pub async fn put_file(&self, branch: &str, path: &str, content: &str) -> String {
        let content = BASE64_STANDARD.encode(content);
        let mut body = json!({ "branch": branch, "message": format!("Write {path}"), "content": content });
        if let Some(existing) = self.file_entry(branch, path).await {
            body["sha"] = existing["sha"].clone();
        }
        text(&self.put(&format!("contents/{path}"), body).await["commit"]["sha"])
    }

    /// Opens a PR from `branch` or `owner:branch` against the default branch, and returns its number.
    pub async fn open_pull(&self, branch: &str, title: &str, body: &str) -> u64 {
        let pull = json!({ "head": branch, "base": DEFAULT_BRANCH, "title": title, "body": body });
        number(&self.post("pulls", pull).await)
    }

    /// Reviews the PR's head. `event` is `APPROVE`, `REQUEST_CHANGES` or `COMMENT`.
    pub async fn review(&self, pull: u64, event: &str, body: &str) -> Value {
        self.post(&format!("pulls/{pull}/reviews"), json!({ "event": event, "body": body })).await
    }

    pub async fn approve(&self, pull: u64) -> Value {
        self.review(pull, "APPROVE", "").await
    }

    /// Reports a finished check run, with a `conclusion` such as `success` or `failure`.
    pub async fn report_check(&self, sha: &str, name: &str, conclusion: &str, summary: &str) -> Value {
        let output = json!({ "title": name, "summary": summary });
        let run = json!({ "head_sha": sha, "name": name, "conclusion": conclusion, "output": output });
        self.post("check-runs", run).await
    }
}

/// What a story checks.
impl Actor {
    pub async fn issue(&self, number: u64) -> Value {
        self.get(&format!("issues/{number}")).await
    }

    pub async fn comments(&self, issue: u64) -> Vec<Value> {
        self.list(&format!("issues/{issue}/comments")).await
    }

    pub async fn pull(&self, number: u64) -> Value {
        self.get(&format!("pulls/{number}")).await
    }

    /// Open and closed, oldest first.
    /// It leaves out the train's trials, whose number depends on how the approvals fall in time.
    pub async fn pulls(&self) -> Vec<Value> {
        let mut pulls = self.list("pulls?state=all&direction=asc").await;
        pulls.retain(|it| !text(&it["head"]["ref"]).starts_with("rig/train/"));
        pulls
    }

    /// Of the default branch.
    pub async fn tip(&self) -> String {
        text(&self.get(&format!("git/ref/heads/{DEFAULT_BRANCH}")).await["object"]["sha"])
    }

    pub async fn head(&self, pull: u64) -> String {
        text(&self.pull(pull).await["head"]["sha"])
    }

    pub async fn reviews(&self, pull: u64) -> Vec<Value> {
        self.list(&format!("pulls/{pull}/reviews")).await
    }

    /// Newest first, with those that were superseded.
    pub async fn statuses(&self, sha: &str) -> Vec<Value> {
        self.list(&format!("commits/{sha}/statuses")).await
    }

    /// A file's text on a branch or at a commit.
    pub async fn file(&self, reference: &str, path: &str) -> Option<String> {
        let encoded = text(&self.file_entry(reference, path).await?["content"]).replace('\n', "");
        Some(String::from_utf8_lossy(&BASE64_STANDARD.decode(encoded).expect("base64")).into_owned())
    }

    async fn file_entry(&self, reference: &str, path: &str) -> Option<Value> {
        let reply =
            self.send("GET", &format!("contents/{path}?ref={}", encode_segment(reference)), None).await;
        (reply.status == 200).then_some(reply.body)
    }
}

fn number(item: &Value) -> u64 {
    item["number"].as_u64().expect("a number")
}

fn text(value: &Value) -> String {
    value.as_str().expect("a string").to_owned()
}
