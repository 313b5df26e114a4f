//! A rig under measurement.

use std::{ops::Deref, time::Duration};

use hmac::{Hmac, KeyInit, Mac};
use reqwest::header::HeaderValue;
use rig_proto::Status;
use rig_temporal::{Target, Temporal};
use rig_world::{AgentRole, GitHubRequest, Options, Process, World, eventually};
use serde_json::{Value, json};

/// All else is as by default, the timing too.
const SETTINGS: &str = "caps = { daily_usd = 100000, open_prs = 1000 }\n\
    policy = { ci = ['ci'], max_repairs = 1000, budget_usd = 1000 }";

pub struct Rig {
    /// `rig up`, or the conductor.
    pub process: Process,
    pub temporal: Temporal,
    http: reqwest::Client,
    server: Option<Process>,
    world: World,
}

impl Deref for Rig {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

pub fn id(issue: u64) -> String {
    format!("acme/app#{issue}")
}

/// The first release.
pub fn released() -> Options {
    let rig = std::env::var("RIG_RELEASED_BUILD").expect("`./dev bench` builds the release").into();
    Options { rig, ..Options::default() }
}

/// Unless `options` name another build, it has the one in `RIG_BUILD`.
pub async fn world(mut options: Options, settings: &str) -> World {
    if options.rig == Options::default().rig {
        options.rig = std::env::var("RIG_BUILD").expect("`./dev bench` builds rig").into();
    }
    let world = World::start(options).await;
    world.unset("timing");
    world.configure(SETTINGS);
    world.configure(settings);
    world
}

pub async fn start(world: &World, args: &[&str], ready: &str) -> Process {
    let process = world.spawn(world.rig(args));
    eventually("rig to start", async || process.output().contains(ready).then_some(())).await;
    process
}

async fn connect(world: &World) -> Temporal {
    eventually("Temporal", async || {
        let temporal =
            Temporal::connect(&Target::plain(&world.description().temporal_address, "default"), "bench")
                .await
                .ok()?;
        temporal.check().await.is_ok().then_some(temporal)
    })
    .await
}

/// `VmRSS` is what it holds now, and `VmHWM` the most that it has held.
pub fn mebibytes(process: &Process, field: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.id())).expect("Linux");
    let line = status.lines().find(|line| line.starts_with(field)).expect("the field");
    line.split_whitespace().nth(1).and_then(|kib| kib.parse::<f64>().ok()).expect("a number") / 1024.0
}

pub fn open_files(process: &Process) -> f64 {
    std::fs::read_dir(format!("/proc/{}/fd", process.id())).expect("Linux").count() as f64
}

/// Of the process itself, without the programs that it runs.
pub fn cpu_seconds(process: &Process) -> f64 {
    rig_world::cpu_seconds(&process.id().to_string(), false)
}

impl Rig {
    pub async fn up(options: Options, settings: &str) -> Self {
        Self::up_in(world(options, settings).await).await
    }

    pub async fn up_in(world: World) -> Self {
        let process = start(&world, &["up"], "serves rig-review").await;
        Self { process, temporal: connect(&world).await, http: reqwest::Client::new(), server: None, world }
    }

    /// With no workers, on a server that is set up as that of `rig up` is.
    pub async fn conductor(world: World) -> Self {
        let (server, temporal) = (world.spawn(world.lasting_temporal_server()), connect(&world).await);
        let process = start(&world, &["conductor"], "Watching").await;
        Self { process, temporal, http: reqwest::Client::new(), server: Some(server), world }
    }

    pub async fn stop(mut self) {
        self.process.terminate().await;
        drop(self.server);
    }

    pub async fn label(&self, body: &str) -> u64 {
        let issue = self.maintainer().open_issue("Make a change", body).await;
        self.maintainer().add_label(issue, "agent-ready").await;
        issue
    }

    /// The seconds that a new item's workspace takes to be ready.
    pub async fn time_a_workspace(&self) -> f64 {
        let first_call = self.model().hold(|call| call.role == AgentRole::Dev);
        let issue = self.label("ask: Ready?").await;
        first_call.arrived().await;
        // A turn notes its try first, and its progress once the workspace is ready.
        let seconds = self.written("progress") - self.written("tries");
        first_call.release();
        self.status_when(issue, |status| status.phase == "asking").await;
        seconds
    }

    /// It reads the memo, which costs the conductor nothing.
    pub async fn status_when(&self, issue: u64, holds: impl Fn(&Status) -> bool) -> Status {
        eventually(&format!("a status of {}", id(issue)), async || {
            self.temporal.memo(&id(issue)).await.ok()?.filter(&holds)
        })
        .await
    }

    pub async fn awaits_approval(&self, issue: u64) -> Status {
        self.status_when(issue, |status| status.phase == "approval").await
    }

    /// Until rig has asked GitHub nothing for a second.
    pub async fn calms_down(&self) {
        loop {
            let before = crate::now();
            tokio::time::sleep(Duration::from_secs(1)).await;
            if self.requests_since(before).is_empty() {
                return;
            }
        }
    }

    /// rig's own, without git's.
    pub fn requests_since(&self, time: f64) -> Vec<GitHubRequest> {
        self.github()
            .requests()
            .into_iter()
            .filter(|it| it.by_rig && it.time >= time && !it.path.contains(".git/"))
            .collect()
    }

    /// The operator's, for the dashboard.
    pub async fn cookie(&self) -> HeaderValue {
        let printed = self.rig(&["dashboard", "--json"]).output().await.expect("it runs").stdout;
        let link: Value = serde_json::from_slice(&printed).expect("JSON");
        let http =
            reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).build().expect("a client");
        let signed_in = http.get(link["url"].as_str().expect("a link")).send().await.expect("an answer");
        signed_in.headers()["set-cookie"].clone()
    }

    pub async fn page(&self, path: &str, cookie: &HeaderValue) -> String {
        let page = self.http.get(format!("{}{path}", self.rig_url())).header("cookie", cookie).send().await;
        page.and_then(reqwest::Response::error_for_status).expect("a page").text().await.expect("its text")
    }

    pub async fn check_webhook(&self, head: &str, conclusion: &str) -> Value {
        let check =
            json!({ "head_sha": head, "name": "ci", "status": "completed", "conclusion": conclusion });
        json!({ "action": "completed", "check_run": check, "repository": self.maintainer().get("").await })
    }

    pub fn webhook(&self, event: &str, body: String) -> reqwest::RequestBuilder {
        let mac = Hmac::<sha2::Sha256>::new_from_slice(self.description().webhook_secret.as_bytes())
            .expect("any key");
        let signature = format!("sha256={}", hex::encode(mac.chain_update(&body).finalize().into_bytes()));
        let request = self.http.post(&self.description().webhook_url).header("x-github-event", event);
        request.header("x-hub-signature-256", signature).body(body)
    }

    /// When the newest of the store's or the workers' files that have this part in their path was written.
    pub fn written(&self, part: &str) -> f64 {
        let time = |file: std::path::PathBuf| {
            Some(
                file.metadata()
                    .ok()?
                    .modified()
                    .ok()?
                    .duration_since(std::time::UNIX_EPOCH)
                    .ok()?
                    .as_secs_f64(),
            )
        };
        self.files_under(part).into_iter().filter_map(time).fold(0.0, f64::max)
    }
}
