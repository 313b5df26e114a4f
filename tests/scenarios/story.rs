//! What every scenario is told with.

use std::{ops::Deref, process::Output, sync::Arc, time::Instant};

use rig_temporal::{Target, Temporal};
use rig_world::{Actor, Auth, Ci, ModelRequest, Options, Process, S3, World, eventually};
use serde_json::{Value, json};
use tokio::{process::Command, sync::OnceCell};

use crate::{shared_temporal, times, variants};

pub const READY: &str = "agent-ready";
pub const POLICY: &str = ".github/rig.toml";

/// What a call to the scripted model costs at the default model's rates, and those rates for every model.
pub const USD_PER_CALL: f64 = 0.006;
pub const RATES: &str = "rates.claude = { input = 4, output = 20, cache_read = 0, cache_write = 0 }";

pub fn apps() -> Options {
    Options { rig: env!("CARGO_BIN_EXE_rig").into(), ..Options::default() }
}

pub fn token() -> Options {
    Options { auth: Auth::Token, webhooks: false, ..apps() }
}

pub fn manual_ci() -> Options {
    Options { ci: Ci::Manual, ..apps() }
}

pub fn id(issue: u64) -> String {
    format!("acme/app#{issue}")
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// One red pixel.
pub fn png() -> Vec<u8> {
    hex::decode("89504e470d0a1a0a0000000d4948445200000001000000010802000000907753de0000000c49444154789c63f8cfc0000003010100c9fe92ef0000000049454e44ae426082").unwrap()
}

/// Lines for an issue that have the agent attach [`png`] as a screenshot.
pub fn screenshot_steps(caption: &str) -> String {
    let bytes: String = png().iter().map(|byte| format!("\\x{byte:02x}")).collect();
    let attach = serde_json::json!({ "path": "/tmp/shot.png", "caption": caption });
    format!("first: printf '{bytes}' > /tmp/shot.png\nfirst: mcp__rig__attach_screenshot {attach}\n")
}

/// In the whole session so far.
pub fn images_in(call: ModelRequest) -> usize {
    let body = call.body.to_string();
    [r#""type":"image""#, r#""type":"input_image""#].iter().map(|kind| body.matches(kind).count()).sum()
}

/// What a command printed, on both streams.
pub fn printed(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr[..]].concat()).into_owned()
}

pub struct Story {
    pub processes: Vec<Process>,
    /// More variables for rig's processes.
    pub env: Vec<(String, String)>,
    world: World,
    /// `None` until the story starts a server of its own, or rig on the shared one.
    target: Option<Target>,
    client: OnceCell<Temporal>,
    servers: Vec<Arc<shared_temporal::Server>>,
    started: Instant,
}

impl Deref for Story {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Drop for Story {
    fn drop(&mut self) {
        times::record(self.started, &self.processes);
        if std::thread::panicking() {
            self.processes.iter().for_each(|process| eprintln!("----\n{}", process.output()));
        }
    }
}

impl Story {
    /// A world in which nothing runs yet.
    pub async fn new(options: Options) -> Self {
        let (started, has_webhooks) = (Instant::now(), options.webhooks);
        let world = World::start(options).await;
        if has_webhooks {
            world.configure("timing.poll = '2s'");
        }
        variants::apply(Self {
            processes: Vec::new(),
            env: Vec::new(),
            world,
            target: None,
            client: OnceCell::new(),
            servers: Vec::new(),
            started,
        })
    }

    pub async fn with_rig(options: Options) -> Self {
        let mut story = Self::new(options).await;
        story.up().await;
        story
    }

    /// A conductor, but no workers.
    pub async fn with_conductor(options: Options) -> Self {
        let mut story = Self::new(options).await;
        story.start_conductor().await;
        story
    }

    pub async fn start_conductor(&mut self) -> usize {
        self.use_shared_temporal().await;
        self.start(self.rig(&["conductor"]), "Watching").await
    }

    /// Does nothing if the story has chosen its server already.
    pub async fn use_shared_temporal(&mut self) {
        if self.target.is_none() {
            let (target, server) = shared_temporal::new_namespace().await;
            self.servers.push(server);
            let Target { address, namespace, .. } = &target;
            self.configure(&format!("temporal = {{ address = '{address}', namespace = '{namespace}' }}"));
            self.target = Some(target);
            self.client().await;
        }
    }

    /// The next rig has neither the workflows nor the store of the last.
    pub async fn lose_all_data(&mut self) {
        (self.target, self.client) = (None, OnceCell::new());
        self.unset("store");
        self.set_variable("RIG_DATA_DIR", self.dir().join("new-data").display());
        self.use_shared_temporal().await;
    }

    /// Has `rig up` start its own server, as it does for a user.
    pub fn use_own_temporal(&mut self) {
        self.target = Some(self.target());
    }

    pub fn target(&self) -> Target {
        self.target.clone().unwrap_or_else(|| Target::plain(&self.description().temporal_address, "default"))
    }

    /// The Temporal CLI, pointed at the story's server and namespace.
    pub fn temporal(&self, args: &[&str]) -> Command {
        let (Target { address, namespace, .. }, mut command) =
            (self.target(), self.bare_command(&self.description().temporal));
        command.args(args).args(["--address", &address, "--namespace", &namespace]);
        command
    }

    /// Starts a server of the story's own, for one that kills it or puts something in front of it.
    pub async fn start_temporal(&mut self) {
        self.use_own_temporal();
        self.processes.push(self.world.spawn(self.temporal_server()));
        self.client().await;
    }

    pub fn rig(&self, args: &[&str]) -> Command {
        let mut command = self.world.rig(args);
        command.envs(self.env.iter().cloned());
        command
    }

    pub fn set_variable(&mut self, name: &str, value: impl ToString) {
        self.env.push((name.to_owned(), value.to_string()));
    }

    /// Moves the store to a real S3 server, which lasts as long as the answer does.
    pub async fn use_s3(&mut self) -> S3 {
        let s3 = S3::start(self).await;
        self.unset("store");
        self.configure(&s3.settings());
        S3::CREDENTIALS.into_iter().for_each(|(name, value)| self.set_variable(name, value));
        s3
    }

    pub async fn dev_worker(&mut self, name: &str) -> usize {
        self.worker(&["dev", "--platform", "linux", "--name", name]).await
    }

    pub async fn up(&mut self) -> usize {
        self.use_shared_temporal().await;
        self.start(self.rig(&["up"]), "serves rig-review").await
    }

    pub async fn worker(&mut self, args: &[&str]) -> usize {
        self.start(self.rig(&[&["worker"], args].concat()), "serves").await
    }

    /// Answers with the process's place in `processes`, once it has printed `ready`.
    pub async fn start(&mut self, command: Command, ready: &str) -> usize {
        self.processes.push(self.world.spawn(command));
        let process = self.processes.last_mut().unwrap();
        eventually("rig to start", async || {
            assert!(!process.has_ended(), "it did not start");
            process.output().contains(ready).then_some(())
        })
        .await;
        self.processes.len() - 1
    }

    pub async fn set_policy(&self, policy: &str) {
        self.maintainer().put_file("main", POLICY, policy).await;
    }

    /// A maintainer opens an issue and labels it.
    pub async fn label_issue(&self, body: &str) -> u64 {
        let issue = self.maintainer().open_issue("Make a change", body).await;
        self.maintainer().add_label(issue, READY).await;
        issue
    }

    /// With the Temporal CLI, as an operator would.
    pub async fn signal(&self, issue: u64, name: &str, input: Option<&str>) {
        let mut command = self.temporal(&["workflow", "signal", "-w", &id(issue), "--name", name]);
        let output = command.args(input.iter().flat_map(|input| ["--input", input])).output().await.unwrap();
        assert!(output.status.success(), "{}", printed(&output));
    }

    /// Comments on the first line of the notes that the scripted model writes, and answers with the comment's id.
    pub async fn line_comment(&self, author: &Actor, pr: u64, body: &str) -> u64 {
        let comment = json!({ "commit_id": self.maintainer().head(pr).await, "path": "NOTES.md", "line": 1, "side": "RIGHT", "body": body });
        author.post(&format!("pulls/{pr}/comments"), comment).await["id"].as_u64().unwrap()
    }

    /// When this returns, rig has dealt with the newest webhook of that name.
    pub async fn redeliver_last(&self, name: &str) {
        let delivery = self.github().deliveries().into_iter().rfind(|it| it.name == name).unwrap();
        assert_eq!(self.github().redeliver(&delivery).await, Some(200));
    }

    /// Fails on anything that departs from GitHub's API, and if a process has panicked or ended unexpectedly.
    pub async fn finish(mut self) {
        assert_eq!(self.violations(), Vec::<String>::new());
        for process in self.processes.iter_mut().rev() {
            assert_eq!(process.crash(), None);
            process.interrupt().await;
            assert_eq!(process.crash(), None, "while it stopped");
        }
    }

    pub async fn client(&self) -> Temporal {
        let connect = eventually("Temporal", async || {
            let temporal = Temporal::connect(&self.target(), "scenario").await.ok()?;
            temporal.check().await.is_ok().then_some(temporal)
        });
        self.client.get_or_init(|| connect).await.clone()
    }
}

/// Replaces what differs from run to run.
pub fn steady(text: &str) -> String {
    let steady_word = |word: &str| match word.trim_end_matches(|c: char| !c.is_ascii_alphanumeric()) {
        run if run.len() == 7 && run.chars().all(|c| c.is_ascii_hexdigit()) => word.replace(run, "SHA"),
        run if matches!(run.len(), 16 | 19) && run.chars().all(|c| c.is_ascii_digit()) => {
            word.replace(run, "ID")
        }
        _ => word.to_owned(),
    };
    let shown = text.lines().filter(|line| !line.starts_with("<!--")).collect::<Vec<_>>().join("\n");
    let words =
        shown.split_inclusive(|c: char| !c.is_ascii_alphanumeric()).map(steady_word).collect::<String>();
    let mut parts = words.split("http://127.0.0.1:");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |all, part| all + "GITHUB" + part.trim_start_matches(|c: char| c.is_ascii_digit()))
}
