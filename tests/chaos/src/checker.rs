//! Judges a run by what the stand-ins recorded. It shares no code with rig, and asks neither rig nor Temporal.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use jiff::Timestamp;
use rig_world::{AgentRole, GitHubRequest, World};
use serde_json::Value;

use crate::{
    people::{Plot, Task},
    text, together,
};

const TIME_TO_CLEAN_UP: Duration = Duration::from_secs(120);

/// A call to the model.
struct Call {
    time: f64,
    role: AgentRole,
    /// The session's first message, and its newest.
    first: String,
    newest: String,
}

/// "Tested together" holds for what landed after the commit `since`.
pub async fn check(world: &World, tasks: &[Task], since: &str) -> Vec<String> {
    let read = |call: rig_world::ModelRequest| {
        let said = call.messages();
        Some(Call {
            time: call.time,
            role: call.role,
            first: said.first()?.clone(),
            newest: said.last()?.clone(),
        })
    };
    let calls: Vec<_> = world.model().requests().into_iter().filter_map(read).collect();
    let (requests, pulls) = (world.github().requests(), world.maintainer().pulls().await);
    let mut violations = world.violations();
    let is_a_trial = |pull: &Value| text(&pull["head"]["ref"]).starts_with("rig/train/");
    if world
        .maintainer()
        .list("pulls?state=closed")
        .await
        .iter()
        .any(|pull| is_a_trial(pull) && !pull["merged_at"].is_null())
    {
        violations.push("a trial of the train was merged".into());
    }
    violations.extend(together::untested_landings(world, since).await);
    let (plans, tasks): (Vec<_>, Vec<_>) = tasks.iter().partition(|it| it.plot == Plot::Plan);
    let mut issues = world.maintainer().list("issues?state=all").await;
    issues.retain(|it| it.get("pull_request").is_none());
    if pulls.len() > tasks.len() || issues.len() != plans.len() + tasks.len() {
        let (pulls, issues, plans, tasks) = (pulls.len(), issues.len(), plans.len(), tasks.len());
        violations
            .push(format!("{pulls} pull requests and {issues} issues for {tasks} tasks and {plans} plans"));
    }
    for Task { issue, .. } in plans {
        let steps = world.maintainer().list(&format!("issues/{issue}/sub_issues")).await.len();
        let state = world.maintainer().issue(*issue).await["state"].take();
        violations.extend(
            (steps != 2 || state != "closed")
                .then(|| format!("#{issue} (Plan): it is {state}, with {steps} steps")),
        );
    }
    for task in tasks {
        let branch = format!("rig/issue-{}", task.issue);
        let found = match pulls
            .iter()
            .find(|pull| pull["head"]["ref"] == *branch)
            .filter(|pull| !pull["merged_at"].is_null())
        {
            Some(pull) => {
                let records = Records::of(world, task, pull).await;
                [records.unsafe_merge(&requests), records.repeats(world), records.turns_run_again(&calls)]
                    .concat()
            }
            None => {
                let status =
                    world.maintainer().comments(task.issue).await.first().map(|it| it["body"].clone());
                vec![format!("it was never merged: {}", status.unwrap_or_default())]
            }
        };
        violations.extend(found.into_iter().map(|what| format!("#{} ({:?}): {what}", task.issue, task.plot)));
    }
    violations
}

/// What the run has reached, so that a reader can tell what its lack of violations is worth.
pub async fn coverage(world: &World, tasks: &[Task]) -> String {
    let pulls = world.maintainer().list("pulls?state=all").await;
    let trials = pulls.iter().filter(|it| text(&it["head"]["ref"]).starts_with("rig/train/")).count();
    let requests = world.github().requests();
    let restacks = requests.iter().filter(|it| it.method == "DELETE" && it.path.contains("rig/restack/"));
    let stacked = restacks.map(|it| &it.path).collect::<BTreeSet<_>>().len();
    let count = |plot| tasks.iter().filter(|it| it.plot == plot).count();
    let (plans, by_codex) = (count(Plot::Plan), count(Plot::Codex));
    format!("{stacked} stacked PRs, {trials} trials of the train, {plans} plans, {by_codex} issues by Codex")
}

/// A person does an item's work as badly as can be, and the checker must say so.
pub async fn prove_it_can_fail(world: &World) -> anyhow::Result<()> {
    let maintainer = world.maintainer();
    let task = Task::new(maintainer.open_issue("A control", "").await, Plot::Clean);
    let branch = format!("rig/issue-{}", task.issue);
    let tip = maintainer.tip().await;
    maintainer.create_branch(&branch).await;
    maintainer.put_file(&branch, "FAIL", "").await;
    let pr = maintainer.open_pull(&branch, "A control", "").await;
    for cause in 0..2 {
        maintainer.comment(pr, &format!("<!-- rig:comment cause={cause} -->\nTwice.")).await;
    }
    maintainer.put(&format!("pulls/{pr}/merge"), serde_json::json!({})).await;
    // A tested landing on top must not excuse it.
    maintainer.create_branch("mended").await;
    let file = maintainer.get("contents/FAIL").await;
    let removal = serde_json::json!({ "branch": "mended", "message": "Mend it", "sha": file["sha"] });
    anyhow::ensure!(maintainer.send("DELETE", "contents/FAIL", Some(removal)).await.status == 200);
    maintainer.put_file("mended", "mended.txt", "").await;
    let mending = maintainer.open_pull("mended", "A mending", "").await;
    maintainer.put(&format!("pulls/{mending}/merge"), serde_json::json!({ "merge_method": "squash" })).await;

    let (pull, later) = (maintainer.pull(pr).await, Timestamp::now().as_second() as f64 + 5.0);
    let (records, told) = (Records::of(world, &task, &pull).await, format!("issue #{}.", task.issue));
    let again = Call { time: later, role: AgentRole::Dev, first: told.clone(), newest: told };
    let untested = together::untested_landings(world, &tip).await;
    let found =
        [records.unsafe_merge(&[]), records.repeats(world), records.turns_run_again(&[again]), untested]
            .concat()
            .join("\n");
    for flaw in [
        "0 times",
        "not green",
        "passed review",
        "not approved",
        "was lost",
        "said 2 times",
        "0 threads",
        "first turn",
        "last turn",
        "CI had not passed",
    ] {
        anyhow::ensure!(
            found.contains(flaw),
            "the checker missed `{flaw}` in the control, and found only:\n{found}"
        );
    }
    Ok(())
}

/// Waits for the workspaces, checkpoints and sandboxes to go, and answers with those that do not.
pub async fn leftovers(world: &World) -> Vec<String> {
    let (began, sessions) = (Instant::now(), world.dir().join("data/workers").display().to_string());
    loop {
        let files = ["sessions", "checkpoints"].into_iter().filter_map(|part| world.files_under(part).pop());
        let commands = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        let commands =
            commands.filter_map(|process| std::fs::read_to_string(process.path().join("cmdline")).ok());
        let left: Vec<_> = (files.map(|file| format!("a file is left: {}", file.display())))
            .chain(
                commands
                    .filter(|it| it.contains(&sessions))
                    .map(|it| format!("a process is left: {it:.200}")),
            )
            .collect();
        if left.is_empty() || began.elapsed() > TIME_TO_CLEAN_UP {
            return left;
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}

struct Records<'a> {
    task: &'a Task,
    pull: &'a Value,
    pr: u64,
    comments: Vec<Value>,
    reviews: Vec<Value>,
    on_lines: Vec<Value>,
    /// The merged head, then each head that it came from by a merge of the base. The last is the agent's.
    heads: Vec<Value>,
    checks: Value,
    /// When CI began on the agent's last commit.
    last_push: Value,
    on_main: Option<String>,
}

impl<'a> Records<'a> {
    async fn of(world: &World, task: &'a Task, pull: &'a Value) -> Self {
        let (maintainer, pr) = (world.maintainer(), pull["number"].as_u64().unwrap_or_default());
        let mut heads = vec![pull["head"]["sha"].clone()];
        loop {
            let commit = maintainer.get(&format!("commits/{}", text(&heads[heads.len() - 1]))).await;
            let Some([own, _base]) = commit["parents"].as_array().map(Vec::as_slice) else { break };
            heads.push(own["sha"].clone());
        }
        let checks = async |head: &Value| {
            maintainer.get(&format!("commits/{}/check-runs", text(head))).await["check_runs"].take()
        };
        Self {
            comments: [maintainer.comments(task.issue).await, maintainer.comments(pr).await].concat(),
            reviews: maintainer.reviews(pr).await,
            on_lines: maintainer.list(&format!("pulls/{pr}/comments")).await,
            checks: checks(&heads[0]).await,
            last_push: checks(&heads[heads.len() - 1]).await[0]["started_at"].take(),
            on_main: maintainer.file("main", &task.file).await,
            heads,
            task,
            pull,
            pr,
        }
    }

    fn unsafe_merge(&self, requests: &[GitHubRequest]) -> Vec<String> {
        let path = format!("/repos/acme/app/pulls/{}/merge", self.pr);
        let merges =
            requests.iter().filter(|it| it.method == "PUT" && it.path == path && it.status == 200).count();
        let approves = |login: &str| {
            let last =
                self.reviews.iter().rfind(|it| it["user"]["login"] == login && it["state"] != "COMMENTED");
            last.is_some_and(|it| {
                it["state"] == "APPROVED"
                    && self.heads.contains(&it["commit_id"])
                    && time(&it["submitted_at"]) <= time(&self.pull["merged_at"])
            })
        };
        let flaws = [
            (merges != 1, format!("it was merged {merges} times")),
            (self.checks[0]["conclusion"] != "success", "its head was not green".into()),
            (!approves("rig-review[bot]"), "its head had not passed review".into()),
            (!approves("maintainer"), "its head was not approved".into()),
            (
                self.on_main != Some(format!("{}\n", self.task.word)),
                format!("an order or an answer was lost: main has {:?}", self.on_main),
            ),
        ];
        flaws.into_iter().filter_map(|(applies, flaw)| applies.then_some(flaw)).collect()
    }

    fn repeats(&self, world: &World) -> Vec<String> {
        let by_rig = |all: &[Value]| -> Vec<String> {
            all.iter()
                .filter(|it| text(&it["body"]).starts_with("<!-- rig:"))
                .map(|it| text(&it["body"]).to_owned())
                .collect()
        };
        let mut comments = by_rig(&self.comments);
        let statuses = comments.iter().filter(|body| body.starts_with("<!-- rig:status")).count();
        // After a block, and at each outage of the model, the same words may have a new cause.
        let has_one_cause = |words: &str| self.task.resumes == 0 && !words.contains("the model's rate limit");
        for body in comments.iter_mut().filter(|body| has_one_cause(body)) {
            *body = body.split_once('\n').unwrap_or_default().1.to_owned();
        }
        let reviewed = self
            .reviews
            .iter()
            .filter(|it| it["user"]["login"] == "rig-review[bot]")
            .map(|it| format!("a review of {}", reviewed_head(it)));
        let name = format!("**acme/app#{}**", self.task.issue);
        let openings = world.discord().messages().iter().filter(|it| it.content.starts_with(&name)).count();
        let threads =
            world.discord().threads().into_iter().filter(|it| it.starter.content.starts_with(&name));
        let chat: Vec<_> =
            threads.flat_map(|thread| thread.messages).map(|message| message.content).collect();

        let mut found = Vec::new();
        for all in [
            comments,
            by_rig(&self.on_lines),
            reviewed.collect(),
            chat.into_iter().filter(|words| has_one_cause(words)).collect(),
        ] {
            let mut counts = BTreeMap::<_, usize>::new();
            all.into_iter().for_each(|it| *counts.entry(it).or_default() += 1);
            counts.retain(|_, count| *count > 1);
            found.extend(counts.iter().map(|(words, count)| format!("said {count} times: {words:.120}")));
        }
        found.extend(
            (statuses != 1 || openings != 1)
                .then(|| format!("{statuses} status comments and {openings} threads")),
        );
        found
    }

    /// Once GitHub shows what a turn made, the model must not be given that turn again.
    fn turns_run_again(&self, calls: &[Call]) -> Vec<String> {
        let (issue, mut found) = (format!("issue #{}.", self.task.issue), BTreeSet::new());
        let question = self.comments.iter().find(|it| text(&it["body"]).contains("Which word"));
        let first_outcome = time(&question.unwrap_or(self.pull)["created_at"]);
        for call in calls.iter().filter(|call| call.role == AgentRole::Dev && call.first.contains(&issue)) {
            found.extend(
                (call.newest.contains(&issue) && call.time > first_outcome + 1.0).then_some("the first turn"),
            );
            found.extend((call.time > time(&self.last_push) + 1.0).then_some("the last turn"));
        }
        for review in self.reviews.iter().filter(|it| it["user"]["login"] == "rig-review[bot]") {
            let commit = format!("at commit {:.7}", reviewed_head(review));
            let is_again = |call: &Call| {
                call.role == AgentRole::Review
                    && call.newest.contains(&commit)
                    && call.time > time(&review["submitted_at"]) + 1.0
            };
            found.extend(calls.iter().any(is_again).then_some("a review"));
        }
        found.into_iter().map(|turn| format!("{turn} ran again after it had finished")).collect()
    }
}

/// GitHub moves an approval to a head with the same changed lines, so `commit_id` is not what was reviewed.
fn reviewed_head(review: &Value) -> &str {
    text(&review["body"]).split_whitespace().find_map(|word| word.strip_prefix("head=")).unwrap_or("no head")
}

/// GitHub's times are whole seconds.
fn time(value: &Value) -> f64 {
    text(value).parse::<Timestamp>().expect("a time").as_second() as f64
}
