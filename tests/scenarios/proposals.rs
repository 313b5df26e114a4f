//! `rig propose`, with a real Prometheus.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering::Relaxed},
};

use rig_world::{
    ALERT_TOKEN, AgentRole, CONDUCTOR_CHANNEL, Listener, Port, Process, Requests, Server, eventually,
};
use serde_json::{Value, json};

use crate::{dashboard::signed_in_as_the_operator, replay, story::*};

also_with!(codex: a_figure_becomes_a_proposal_and_is_read_again_after_the_merge);

/// It scrapes a service that has one gauge, `queue_depth`.
struct Prometheus {
    port: Port,
    depth: Arc<AtomicU32>,
    _running: (Process, Server, tempfile::TempDir),
}

impl Prometheus {
    async fn start(story: &Story) -> Self {
        let (depth, folder) = (Arc::new(AtomicU32::new(0)), tempfile::tempdir().unwrap());
        let shown = depth.clone();
        let metrics = axum::routing::get(async move || format!("queue_depth {}\n", shown.load(Relaxed)));
        let service = Listener::bind().await.unwrap().serve(axum::Router::new().route("/metrics", metrics));
        let targets = [json!({ "targets": [service.url.trim_start_matches("http://")] })];
        let job = json!({ "job_name": "shop", "scrape_interval": "500ms", "static_configs": targets });
        std::fs::write(folder.path().join("config.yml"), json!({ "scrape_configs": [job] }).to_string())
            .unwrap();

        let (port, mut command) = (Port::reserve().unwrap(), story.bare_command("prometheus".as_ref()));
        command.current_dir(&folder).args(["--config.file=config.yml", "--storage.tsdb.path=data"]);
        command.arg(format!("--web.listen-address={}", port.address()));
        story.configure(&format!("prometheus.url = 'http://{}'", port.address()));
        Self { port, depth, _running: (story.spawn(command), service, folder) }
    }

    async fn sees(&self, depth: u32) {
        self.depth.store(depth, Relaxed);
        let url = format!("http://{}/api/v1/query?query=queue_depth", self.port.address());
        eventually("a scrape", async || {
            let reply: Value = rig_world::client().unwrap().get(&url).send().await.ok()?.json().await.ok()?;
            (reply["data"]["result"][0]["value"][1] == depth.to_string().as_str()).then_some(())
        })
        .await;
    }
}

async fn is_in_the_chat(story: &Story, words: &str) {
    eventually(words, async || (story.count_in(CONDUCTOR_CHANNEL, words) == 1).then_some(())).await;
}

async fn a_figure_becomes_a_proposal_and_is_read_again_after_the_merge() {
    let mut story = Story::new(apps()).await;
    let prometheus = Prometheus::start(&story).await;
    story.configure(&format!(
        "discord.conductor_channel = {CONDUCTOR_CHANNEL}\nproposals.every = 'week'\ntiming.follow_up = '2s'\n\
         repo.'acme/app'.queries = {{ backlog = 'sum(queue_depth)', broken = 'sum(', range = 'queue_depth[1m]' }}"
    ));
    story.up().await;
    prometheus.sees(4711).await;

    let mut trigger = story.temporal(&["schedule", "trigger", "--schedule-id", "acme/app/proposals"]);
    assert!(trigger.output().await.unwrap().status.success());
    let (issue, body) = story.issue_titled("Lower backlog").await;
    assert!(body.contains("It has reached ….") && !body.contains("4711"), "the repo is public: {body}");
    assert_eq!(story.labels(issue).await, ["proposal"]);
    is_in_the_chat(&story, "The query gives 4711.").await;

    let (code, printed) = story.run(&["propose", "Acme/App"]).await;
    assert!(code == 0 && printed.contains("nothing new to propose"), "{printed}");
    for failure in ["`broken` failed: Prometheus refused it", "`range` failed: it gives no single number"] {
        assert!(printed.contains(failure), "{printed}");
    }
    let study = story.turns(AgentRole::Propose).pop().unwrap();
    assert!(study.messages().concat().contains("Open: Lower backlog"));
    assert_eq!(story.maintainer().list("issues?state=all").await.len(), 1);
    assert_eq!(story.turns(AgentRole::Dev).len(), 0, "rig starts no proposal");
    replay::check_and_record(&story, "proposals", "acme/app/proposals").await;

    prometheus.sees(312).await;
    story.maintainer().post(&format!("issues/{issue}/labels"), json!({ "labels": [READY] })).await;
    story.agent_is_told("The query gives 4711.").await;
    story.approve_and_merge(issue).await;
    let follow_up = story.comment_with(issue, "The figure that this proposal rested on fell.").await;
    assert!(!follow_up.contains("312"), "{follow_up}");
    is_in_the_chat(&story, "4711 → 312").await;
    replay::check_and_record(&story, "follow-up", &format!("{}/follow-up", id(issue))).await;

    let browser = signed_in_as_the_operator(&story).await;
    browser.open("/proposals").await;
    browser.sees("main", "4711 → 312").await;
    browser.inspect("proposals").await;
    browser.close().await;
    story.finish().await;
}

#[tokio::test]
#[ignore = "slow"]
async fn a_private_repos_proposal_is_filed_once_with_its_figures_and_every_kind_of_evidence_is_studied() {
    let mut story = Story::new(apps()).await;
    let prometheus = Prometheus::start(&story).await;
    story.configure("repo.'acme/app'.queries.backlog = 'queue_depth'");
    story.github().make_private_on_free_plan();
    let conductor = story.start_conductor().await;
    story.worker(&["review"]).await;
    story.dev_worker("dev").await;
    let maintainer = story.maintainer();
    story.approve_and_merge(story.label_issue("script: echo BUG > a.txt").await).await;
    let today = jiff::Timestamp::now().strftime("%F").to_string();
    story.json(&["digest", "--from", &today, "--to", &today]).await;
    story.set_policy("smoke = ['smoke']").await;
    let commit = maintainer.put_file("main", "b.txt", "").await;
    story.ci().report_check(&commit, "smoke", "failure", "The shop does not answer.").await;
    let run = story.github().run_workflow("Nightly", &commit, &[("test", "failure", "")]);
    maintainer.post(&format!("actions/runs/{run}/rerun-failed-jobs"), json!({})).await;
    story.github().finish_jobs(run, &[("test", "success", "")]);
    let alert = rig_world::client().unwrap().post(format!("{}/webhooks/alerts", story.rig_url()));
    alert.bearer_auth(ALERT_TOKEN).body(include_str!("../alerts/firing.json")).send().await.unwrap();
    story.issue_titled("Alert: HighErrorRate").await;
    prometheus.sees(4711).await;

    let filing = story.github().hold_reply(Requests::new("POST", "issues"));
    let mut command = story.rig(&["propose", "acme/app"]);
    let output = tokio::spawn(async move { command.output().await.unwrap() });
    filing.arrived().await;
    story.processes[conductor].kill().await;
    story.start_conductor().await;
    let printed = printed(&output.await.unwrap());
    let (issue, body) = story.issue_titled("Lower backlog").await;
    assert!(printed.contains(&format!("#{issue} Lower backlog")), "{printed}");
    assert!(body.contains("The query gives 4711."), "{body}");
    let told = story.turns(AgentRole::Propose).pop().unwrap().messages().concat();
    for evidence in [
        "5xx above 5%",
        "The shop does not answer.",
        "1 did so only when run again",
        "Fate: fixed",
        ",merged,",
    ] {
        assert!(told.contains(evidence), "{evidence} in {told}");
    }

    maintainer
        .patch(&format!("issues/{issue}"), json!({ "state": "closed", "state_reason": "not_planned" }))
        .await;
    assert_eq!(story.json(&["propose", "acme/app"]).await["proposals"], json!([]));
    assert_eq!(maintainer.list("issues?state=all&labels=proposal").await.len(), 1);
    story.finish().await;
}
