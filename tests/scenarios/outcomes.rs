//! Waiting for what a story leads to, and looking at it.

use std::path::PathBuf;

use rig_proto::Status;
use rig_world::{Actor, AgentRole, ChatThread, ModelRequest, eventually};
use serde_json::Value;

use crate::story::*;

impl Story {
    /// Reads the memo, since a query would wake the workflow ten times a second.
    pub async fn status_when(&self, id: &str, what: &str, holds: impl Fn(&Status) -> bool) -> Status {
        let (temporal, mut last) = (self.client().await, None);
        eventually(what, async || {
            let status = temporal.last_status(id).await.ok()??;
            if last.replace(status.clone()).as_ref() != Some(&status) {
                println!("{id}: {}; {}; {:?}", status.phase, status.waiting_for, status.notes);
            }
            holds(&status).then_some(status)
        })
        .await
    }

    pub async fn reaches(&self, issue: u64, phase: &str) -> Status {
        self.status_when(&id(issue), phase, |status| status.phase == phase).await
    }

    pub async fn waits_for(&self, issue: u64, words: &str) -> Status {
        self.status_when(&id(issue), words, |status| status.waiting_for.contains(words)).await
    }

    /// Waits for the item to ask for approval, and answers with its PR and head.
    pub async fn awaits_approval(&self, issue: u64) -> (u64, String) {
        let status = self.waits_for(issue, "a maintainer's approval").await;
        (status.pr.into(), status.head)
    }

    /// The same, for a head other than `old`.
    pub async fn awaits_approval_after(&self, issue: u64, old: &str) -> String {
        let is_it =
            |status: &Status| status.waiting_for.contains("a maintainer's approval") && status.head != old;
        self.status_when(&id(issue), "approval of a new head", is_it).await.head
    }

    /// Approves when asked, and sees the merge through.
    pub async fn approve_and_merge(&self, issue: u64) -> u64 {
        let (pr, head) = self.awaits_approval(issue).await;
        self.maintainer().comment(pr, &format!("/rig approve {head}")).await;
        self.is_merged(issue, &head).await;
        pr
    }

    pub async fn is_merged(&self, issue: u64, head: &str) {
        let status = self.completes(&id(issue)).await;
        assert_eq!((status.phase.as_str(), status.head.as_str()), ("done", head));
        let pull = self.maintainer().pull(status.pr.into()).await;
        assert_eq!((&pull["merged"], text(&pull["head"]["sha"])), (&Value::Bool(true), head));
        assert_eq!(self.maintainer().issue(issue).await["state"], "closed");
    }

    /// The base had moved, so what landed is `head` with the base merged into it.
    pub async fn is_updated_and_merged(&self, issue: u64, head: &str) {
        let landed = self.completes(&id(issue)).await.head;
        assert_eq!(self.maintainer().get(&format!("commits/{landed}")).await["parents"][0]["sha"], head);
        self.is_merged(issue, &landed).await;
    }

    /// Waits for a workflow's result.
    pub async fn completes(&self, id: &str) -> Status {
        use temporalio_client::{UntypedWorkflow, WorkflowExecutionStatus::Completed};
        let temporal = self.client().await;
        let handle = temporal.client().get_workflow_handle::<UntypedWorkflow>(id);
        let completed_run = async || {
            let run = handle.describe(Default::default()).await.ok()?;
            (run.status() == Completed).then(|| run.run_id().to_owned())
        };
        // A late wake-up may start another run between two reads. That finds the attempt ended, and completes too.
        eventually(&format!("{id} to complete"), async || {
            let (run, status) = (completed_run().await?, temporal.last_status(id).await.ok()??);
            (completed_run().await? == run).then_some(status)
        })
        .await
    }

    /// Has the item look at GitHub from start to end, so that what it has not done by then it will not do.
    pub async fn has_looked_again(&self, issue: u64) {
        let path = format!("/repos/acme/app/issues/{issue}/events");
        let looks = || self.github().requests().iter().filter(|it| it.by_rig && it.path == path).count();
        // Looks run one at a time: when the second has begun, the first has been acted on.
        for _ in 0..2 {
            let before = looks();
            self.client().await.signal(&id(issue), rig_proto::Signal::Refresh, &()).await.unwrap();
            eventually("a look", async || (looks() > before).then_some(())).await;
        }
    }

    /// The id of the newest thread, once a message in it has these words.
    pub async fn thread_with(&self, words: &str) -> u64 {
        let has_them =
            |thread: &ChatThread| thread.messages.iter().any(|message| message.content.contains(words));
        eventually(&format!("a chat message with {words:?}"), async || {
            self.chat().threads().into_iter().rfind(has_them)
        })
        .await
        .starter
        .id
    }

    /// How many messages in a channel or a thread have these words.
    pub fn count_in(&self, place: u64, words: &str) -> usize {
        self.chat().messages_in(place).iter().filter(|message| message.content.contains(words)).count()
    }

    /// What a command that must succeed prints with `--json`.
    pub async fn json(&self, args: &[&str]) -> Value {
        let output = self.rig(args).arg("--json").output().await.unwrap();
        assert!(output.status.success(), "{}", printed(&output));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// A person's PR that adds one file.
    pub async fn open_pr(&self, author: &Actor, branch: &str, title: &str, text: &str) -> u64 {
        self.maintainer().create_branch(branch).await;
        self.maintainer().put_file(branch, "NOTES.md", text).await;
        author.open_pull(branch, title, "").await
    }

    /// Runs a command of rig's. Answers with its exit code and what it printed.
    pub async fn run(&self, args: &[&str]) -> (i32, String) {
        let output = self.rig(args).output().await.unwrap();
        assert!(!printed(&output).contains("panicked at"), "{}", printed(&output));
        (output.status.code().unwrap(), printed(&output))
    }

    /// What `rig next` prints for an issue, or with 0 for the queue. Its exit code is checked too.
    pub async fn next(&self, issue: u64) -> String {
        let (code, line) = if issue == 0 {
            self.run(&["next"]).await
        } else {
            self.run(&["next", &issue.to_string()]).await
        };
        assert_eq!((code, line.lines().count()), (line.starts_with("blocked").into(), 1), "{line}");
        steady(&line)
    }

    pub async fn labels(&self, issue: u64) -> Vec<String> {
        let labels = self.maintainer().list(&format!("issues/{issue}/labels")).await;
        labels.iter().map(|label| text(&label["name"]).to_owned()).collect()
    }

    /// An issue that rig has filed.
    pub async fn issue_titled(&self, words: &str) -> (u64, String) {
        let is_it =
            |issue: &Value| text(&issue["title"]).contains(words) && issue.get("pull_request").is_none();
        let issue = eventually(words, async || {
            self.maintainer().list("issues?state=all").await.into_iter().find(is_it)
        })
        .await;
        (issue["number"].as_u64().unwrap(), text(&issue["body"]).to_owned())
    }

    pub async fn comment_with(&self, number: u64, words: &str) -> String {
        let find = async || self.comments(number).await.into_iter().find(|comment| comment.contains(words));
        eventually(&format!("a comment with {words:?}"), find).await
    }

    pub async fn comments(&self, number: u64) -> Vec<String> {
        self.maintainer()
            .comments(number)
            .await
            .iter()
            .map(|comment| text(&comment["body"]).to_owned())
            .collect()
    }

    /// The first model call of each turn of a role.
    pub fn turns(&self, role: AgentRole) -> Vec<ModelRequest> {
        self.model()
            .requests()
            .into_iter()
            .filter(|call| call.role == role && !call.follows_shell())
            .collect()
    }

    pub async fn agent_is_told(&self, words: &str) -> ModelRequest {
        let is_it =
            |turn: &ModelRequest| turn.messages().last().is_some_and(|message| message.contains(words));
        eventually(&format!("the agent to be told {words:?}"), async || {
            self.turns(AgentRole::Dev).into_iter().find(is_it)
        })
        .await
    }

    /// For a story with one item. The model never answered `unanswered` of its calls.
    pub async fn assert_each_call_was_priced_once(&self, issue: u64, unanswered: usize) {
        let expected = (self.model().requests().len() - unanswered) as f64 * USD_PER_CALL;
        let cost = self.completes(&id(issue)).await.cost_usd;
        assert!((cost - expected).abs() < 1e-6, "it cost {expected}, and rig says {cost}");
    }

    /// Has an agent run a script, and answers with what it printed.
    pub async fn agent_runs(&self, script: &str) -> String {
        let issue = self.label_issue(&format!("script: {{ {script}; }} > printed.txt 2>&1")).await;
        let branch = format!("rig/issue-{issue}");
        eventually("the agent's push", async || self.maintainer().file(&branch, "printed.txt").await).await
    }

    /// The files of this name in the workers' clones.
    pub fn in_clones(&self, name: &str) -> Vec<PathBuf> {
        self.files_under("ws").into_iter().filter(|path| path.ends_with(name)).collect()
    }

    pub async fn agents(&self) -> Vec<Value> {
        self.json(&["agents"]).await["agents"].as_array().unwrap().clone()
    }

    pub fn merge_requests(&self) -> usize {
        self.github()
            .requests()
            .iter()
            .filter(|it| it.by_rig && it.method == "PUT" && it.path.contains("/merge"))
            .count()
    }
}
