//! The dev agent's own tools. They run in the worker, and reach only what concerns the agent's item.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use async_trait::async_trait;
use http_body_util::{BodyExt, Limited};
use rig_git::Mirror;
use rig_github::{GitHub, RepoApi, model::Writing};
use rig_lifecycle::{
    calls::{Image, Turn},
    evidence::{Screenshot, screenshot_key},
    marker::Marker,
    names::{Key, Sha},
    rules::look::PROGRESS,
    text::{clip, cut, defuse},
};
use rig_proto::{Signal, SignalPayload};
use rig_sandbox::{Host, Purpose, Routes, Workspace};
use rig_store::Store;
use rig_temporal::Temporal;
use rmcp::{
    RoleServer, ServerHandler, handler::server::wrapper::Parameters, service::serve_directly, tool,
    tool_handler, tool_router, transport::OneshotTransport,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::{evidence::screenshots_key, job::TurnContext, prompt::quoted, skills};
use crate::{
    read::{MAX_IMAGE_BYTES, kind_of_image, output_of},
    writers::Writers,
};
use sha2::{Digest, Sha256};

/// The agent may post this many progress reports in one turn.
const MAX_REPORTS: u32 = 10;
const MAX_SCREENSHOTS: u32 = 4;
const MAX_REPORT_BYTES: usize = 1500;
/// An agent's CLI takes at most about 25,000 tokens from a tool.
const MAX_ANSWER_BYTES: usize = 60_000;
const MAX_PAGE_BYTES: usize = 2_000_000;
const MAX_REDIRECTS: usize = 5;
const PAGE_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(super) struct DevTools {
    turn: Turn,
    branch: String,
    base_tip: Sha,
    github: GitHub,
    store: Store,
    temporal: Temporal,
    mirror: Arc<Mirror>,
    host: Arc<Host>,
    routes: Routes,
    workspace: Arc<Workspace>,
    reports: Arc<AtomicU32>,
    screenshots: Arc<AtomicU32>,
}

#[derive(Deserialize, JsonSchema)]
struct Report {
    /// One or two sentences, in Markdown.
    text: String,
}

#[derive(Deserialize, JsonSchema)]
struct Number {
    number: u64,
}

#[derive(Deserialize, JsonSchema)]
struct Name {
    name: String,
}

#[derive(Deserialize, JsonSchema)]
struct Address {
    url: String,
}

#[derive(Deserialize, JsonSchema)]
struct Picture {
    /// A PNG, JPEG, GIF or WebP file of at most 3.75 MB. Keep it out of your commits, for instance in `$TMPDIR`.
    path: String,
    /// What it shows, in a few words. A later screenshot with the same caption replaces it.
    caption: String,
}

#[tool_router]
impl DevTools {
    /// Tell the team how a long task is going. They may not see it, so questions and answers belong in your outcome.
    #[tool]
    async fn post_progress(&self, Parameters(Report { text }): Parameters<Report>) -> Result<String, String> {
        self.tell(self.report(&text).await)
    }

    /// Show the reviewer and the maintainers a screenshot of your change. They see those of your newest turn that has any.
    #[tool]
    async fn attach_screenshot(&self, Parameters(picture): Parameters<Picture>) -> Result<String, String> {
        self.tell(self.attach(picture).await)
    }

    /// Read an issue or a pull request of this repository, with its comments. Only what maintainers wrote is shown.
    #[tool]
    async fn read_issue(&self, Parameters(Number { number }): Parameters<Number>) -> Result<String, String> {
        self.tell(self.issue(number).await)
    }

    /// Read what the CI check of this name printed, for the newest pushed commit of your branch, or else of the base.
    #[tool]
    async fn read_check_log(&self, Parameters(Name { name }): Parameters<Name>) -> Result<String, String> {
        self.tell(self.check_log(&name).await)
    }

    /// Fetch a web page as text, from one of the hosts that your shell may reach.
    #[tool]
    async fn fetch_page(&self, Parameters(Address { url }): Parameters<Address>) -> Result<String, String> {
        let page = tokio::time::timeout(PAGE_PATIENCE, self.page(&url)).await;
        self.tell(page.unwrap_or_else(|_| Err(anyhow!("the page did not come in time"))))
    }

    /// Read one of the repository's skills, which your instructions list.
    #[tool]
    async fn use_skill(&self, Parameters(Name { name }): Parameters<Name>) -> Result<String, String> {
        let folder = skills::folder(&name);
        let skill = self.mirror.read(&self.base_tip, &format!("{folder}/SKILL.md")).await;
        let skill = skill.map_err(|_| anyhow!("the base branch has no such skill"));
        self.tell(skill.map(|skill| format!("The files that this skill names are in `{folder}`.\n\n{skill}")))
    }
}

#[tool_handler]
impl ServerHandler for DevTools {}

#[async_trait]
impl rig_agents::Tools for DevTools {
    async fn answer(&self, request: Value) -> Option<Value> {
        let id = request["id"].clone();
        let reply = async {
            let (transport, mut replies) =
                OneshotTransport::<RoleServer>::new(serde_json::from_value(request).ok()?);
            let _serving = serve_directly(self.clone(), transport, None);
            serde_json::to_value(replies.recv().await?).ok()
        };
        if id.is_null() {
            return None;
        }
        let invalid =
            json!({ "jsonrpc": "2.0", "id": id, "error": { "code": -32600, "message": "Invalid Request" } });
        Some(reply.await.unwrap_or(invalid))
    }
}

impl DevTools {
    pub fn new(context: &TurnContext, turn: &Turn, branch: &str, base_tip: &Sha) -> Self {
        let TurnContext { worker, mirror, .. } = context;
        Self {
            turn: turn.clone(),
            branch: branch.to_owned(),
            base_tip: base_tip.clone(),
            github: worker.github.clone(),
            store: worker.store.clone(),
            temporal: worker.temporal.clone(),
            mirror: mirror.clone(),
            host: worker.home.host.clone(),
            routes: context.routes(),
            workspace: context.workspace.clone(),
            reports: Arc::default(),
            screenshots: Arc::default(),
        }
    }

    fn tell(&self, answer: Result<String>) -> Result<String, String> {
        let safe = |text: String| self.store.mask().text(&text).into_owned();
        answer.map(safe).map_err(|error| safe(format!("{error:#}")))
    }

    fn api(&self) -> RepoApi {
        self.github.repo(&self.turn.attempt.item.repo)
    }

    /// Stores a progress report and wakes the item. The item posts it, so that it appears once and in order.
    async fn report(&self, text: &str) -> Result<String> {
        ensure!(
            (1..=MAX_REPORT_BYTES).contains(&text.trim().len()),
            "a report has 1 to {MAX_REPORT_BYTES} bytes"
        );
        let (count, Turn { attempt, epoch, .. }) = (self.reports.fetch_add(1, Ordering::Relaxed), &self.turn);
        ensure!(count < MAX_REPORTS, "a turn may post {MAX_REPORTS} reports; say the rest in your outcome");
        self.store.put(&attempt.key(format!("{PROGRESS}/{epoch:06}-{count:02}")), &defuse(text)).await?;
        self.temporal
            .signal(&attempt.item.to_string(), Signal::Refresh, &SignalPayload::from_intake("worker"))
            .await?;
        Ok("It goes to the item's timeline, and to its chat thread if it has one.".into())
    }

    /// The file is read from inside the sandbox, so that a link cannot lead to one of the worker's.
    async fn attach(&self, Picture { path, caption }: Picture) -> Result<String> {
        let (Turn { attempt, number, epoch, .. }, limit) = (&self.turn, (MAX_IMAGE_BYTES + 1).to_string());
        let script = r#"[ -f "$1" ] || { echo "there is no such file" >&2; exit 1; }; head -c "$2" <"$1""#;
        let bytes = self.workspace.script(Purpose::Git, script, &[&path, &limit], &[]).await?;
        ensure!(bytes.len() <= MAX_IMAGE_BYTES, "the file is over {MAX_IMAGE_BYTES} bytes");
        let kind = kind_of_image(&bytes).context("the file is no PNG, JPEG, GIF or WebP")?;
        let count = self.screenshots.fetch_add(1, Ordering::Relaxed);
        ensure!(count < MAX_SCREENSHOTS, "a turn may attach {MAX_SCREENSHOTS} screenshots");
        let name = format!("{}.{}", &hex::encode(Sha256::digest(&bytes))[..32], kind.extension());
        let image =
            Image { media_type: kind.mime_type().into(), bytes: screenshot_key(&attempt.item, &name) };
        self.store.put_bytes(&image.bytes, bytes).await?;
        let key = Key(format!("{}/{number:06}/{epoch:06}-{count}", screenshots_key(attempt).0));
        self.store.put(&key, &Screenshot { name, caption: clip(&caption, 120), image }).await?;
        Ok("It is attached, and is shown when your turn ends.".into())
    }

    async fn issue(&self, number: u64) -> Result<String> {
        let api = self.api();
        let issue = api.issue(number).await?.with_context(|| format!("this repository has no #{number}"))?;
        let (writers, kind) = (Writers::new(&api), if issue.is_pr() { "pull request" } else { "issue" });
        let is_edited_by_others = !issue.is_pr()
            && !writers.judge_edits(|edits, context| context.writers_wrote(&issue, edits)).await?;
        let mut opening = issue.writing;
        opening.body = format!("# {}\n\n{}", issue.title, opening.body);
        let mut writings = Vec::from_iter((!is_edited_by_others).then_some(opening));
        writings.extend(api.comments(number).await?.into_iter().map(|comment| comment.writing));
        if kind == "pull request" {
            writings.extend(api.reviews(number).await?.into_iter().map(|review| review.writing));
            writings.extend(api.review_comments(number).await?.into_iter().map(|comment| comment.writing));
        }
        let (mut shown, mut left_out) = (Vec::new(), usize::from(is_edited_by_others));
        for Writing { user, body, .. } in
            writings.iter().filter(|it| !it.body.is_empty() && Marker::split(&it.body).is_none())
        {
            if writers.include(user).await? {
                shown.push(format!("{} wrote:\n{body}", user.login))
            } else {
                left_out += 1
            }
        }
        let text = quoted("discussion", None, &cut(&shown.join("\n\n"), MAX_ANSWER_BYTES));
        Ok(format!(
            "The {kind} #{number} is {}. Texts left out, as not a maintainer's: {left_out}.\n\n{text}",
            issue.state
        ))
    }

    async fn check_log(&self, name: &str) -> Result<String> {
        let api = self.api();
        let commit =
            api.branch(&self.branch).await?.map_or(self.base_tip.clone(), |branch| branch.commit.sha);
        let ci = api.ci(&commit).await?;
        let checks = ci.checks();
        let Some(check) =
            checks.iter().filter(|check| check.name.eq_ignore_ascii_case(name)).max_by_key(|check| check.id)
        else {
            bail!(
                "{} has only these checks: {:?}",
                commit.short(),
                checks.iter().map(|it| &it.name).collect::<Vec<_>>()
            );
        };
        let output =
            quoted("check", Some(&check.name), &output_of(&api, &ci, check, MAX_ANSWER_BYTES).await?);
        Ok(format!("On {}: {:?}.\n\n{output}", commit.short(), check.state))
    }

    async fn page(&self, url: &str) -> Result<String> {
        let mut url = Url::parse(url)?;
        for _ in 0..=MAX_REDIRECTS {
            let reply = self.host.fetch(&url, &self.routes).await?.error_for_status()?;
            let header =
                |name| reply.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
            if reply.status().is_redirection() {
                url = url.join(header("location"))?;
                continue;
            }
            let is_html = header("content-type").contains("html");
            let body = Limited::new(reqwest::Body::from(reply), MAX_PAGE_BYTES).collect().await;
            let body = body
                .map_err(|_| anyhow!("the page broke off, or has over {MAX_PAGE_BYTES} bytes"))?
                .to_bytes();
            let text = if is_html {
                tokio::task::spawn_blocking(move || html2text::from_read(&body[..], 120)).await??
            } else {
                String::from_utf8_lossy(&body).into_owned()
            };
            return Ok(quoted("page", Some(url.as_str()), &cut(&text, MAX_ANSWER_BYTES)));
        }
        bail!("the page redirects more than {MAX_REDIRECTS} times")
    }
}
