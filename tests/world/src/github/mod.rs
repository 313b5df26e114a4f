//! A stand-in for GitHub, with one public repo.
//!
//! A request passes `front` (faults and the log), then `smart_http` for git, or else `rest`. That
//! finds its operation in GitHub's OpenAPI description, checks it, and calls the handler that
//! `routes` names. Handlers in `api` change the `Forge`, and answer with its `views`.

mod accounts;
mod addresses;
mod api;
mod apps;
mod attachments;
mod auto_ci;
mod background_merges;
mod call;
mod callers;
mod controls;
pub(crate) mod faults;
mod forge;
mod front;
mod git;
mod graphql;
mod job_logs;
mod lfs;
mod merge_queue;
mod merging;
mod neighbours;
pub(crate) mod oauth;
pub(crate) mod openapi;
mod pushes;
mod rate_limits;
mod receive_pack;
mod records;
mod rest;
mod routes;
mod rules;
mod smart_http;
mod urls;
mod views;
mod webhooks;
mod workflows;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::Result;

pub use self::accounts::{Credentials, Role};
pub use self::auto_ci::CiTrigger;
pub use self::callers::PersonalToken;
pub use self::faults::{Requests, StaleReads};
pub use self::front::GitHubRequest;
pub use self::rate_limits::{LimitKind, RateLimit};
pub use self::urls::encode_segment;
pub use self::views::merged;
pub use self::webhooks::Delivery;
pub use self::workflows::JobReport;
use self::{
    faults::{Fault, Faults},
    forge::Forge,
    job_logs::JobLogs,
    openapi::{OpenApi, Violations},
    rate_limits::Budgets,
    webhooks::Webhooks,
};
use crate::{
    Actor, Hold, Options,
    journal::Journal,
    loopback::{self, Listener, Server},
};

const OWNER: &str = "acme";
const NAME: &str = "app";
pub const FULL_NAME: &str = "acme/app";
pub const DEFAULT_BRANCH: &str = "main";

pub struct Setup {
    pub folder: PathBuf,
    pub log: PathBuf,
    pub openapi: PathBuf,
    pub webhook_url: String,
    pub options: Options,
}

struct Shared {
    /// One lock for all state makes each request atomic. It is held while git runs.
    forge: Mutex<Forge>,
    openapi: &'static OpenApi,
    faults: Faults,
    budgets: Budgets,
    violations: Violations,
    log: Journal<GitHubRequest>,
}

impl Shared {
    fn forge(&self) -> MutexGuard<'_, Forge> {
        self.forge.lock().expect("an earlier request panicked")
    }
}

pub struct GitHub {
    git_folder: PathBuf,
    shared: Arc<Shared>,
    credentials: Credentials,
    webhooks: Webhooks,
    client: reqwest::Client,
    server: Server,
}

impl GitHub {
    pub(crate) async fn start(setup: Setup) -> Result<Self> {
        let Setup { folder, log, openapi, webhook_url, options } = setup;
        let (listener, client) = (Listener::bind().await?, loopback::client()?);
        // The first world of a process pays for these two, so they run side by side.
        let openapi = tokio::task::spawn_blocking(move || OpenApi::load(&openapi));
        let (accounts, credentials) =
            tokio::task::spawn_blocking(move || accounts::Accounts::found(options.auth)).await?;

        let webhooks = Webhooks::new(client.clone(), webhook_url, &credentials.webhook_secret);
        let job_logs = JobLogs::start().await?;
        let forge = Forge::found(&listener.url, &folder, accounts, webhooks.clone(), job_logs, options.ci)?;
        webhooks.switch(options.webhooks);
        let shared = Arc::new(Shared {
            forge: Mutex::new(forge),
            openapi: openapi.await??,
            faults: Faults::default(),
            budgets: Budgets::default(),
            violations: Violations::default(),
            log: Journal::create(&log)?,
        });
        Ok(Self {
            server: listener.serve(front::router(shared.clone())),
            shared,
            credentials,
            webhooks,
            git_folder: folder.join(format!("{FULL_NAME}.git")),
            client,
        })
    }

    /// The base of the REST API, and of clone URLs.
    pub fn url(&self) -> &str {
        &self.server.url
    }

    pub(crate) fn credentials(&self) -> &Credentials {
        &self.credentials
    }

    /// A client that signs in with `token`.
    pub fn actor(&self, token: &str) -> Actor {
        Actor {
            client: self.client.clone(),
            api_url: self.url().to_owned(),
            token: token.to_owned(),
            repo: FULL_NAME.to_owned(),
        }
    }

    /// Creates the user, or changes their role. Returns a token of theirs.
    pub fn add_user(&self, login: &str, role: Role) -> String {
        self.shared.forge().accounts.add_user(login, role)
    }

    /// Ends the hour of each installation token that was issued so far.
    pub fn expire_installation_tokens(&self) {
        self.shared.forge().accounts.expire_installation_tokens();
    }

    /// The requests answered so far.
    pub fn requests(&self) -> Vec<GitHubRequest> {
        self.shared.log.entries()
    }

    pub fn violations(&self) -> Vec<String> {
        self.shared.violations.all()
    }

    /// From now on, also prints each new violation to stderr.
    pub fn print_violations(&self) {
        self.shared.violations.print();
    }

    /// Answers the next `times` matching requests with `status`, and does nothing else with them.
    pub fn fail(&self, requests: Requests, times: usize, status: u16) {
        self.shared.faults.add(requests, times, Fault::Fail(status));
    }

    /// Answers the next `times` matching API requests as over the limit.
    pub fn limit_rate(&self, requests: Requests, times: usize, limit: RateLimit) {
        self.shared.faults.add(requests, times, Fault::Limit { limit, lasts_until: None });
    }

    /// Answers matching API requests as over the limit until it resets. Returns that Unix time.
    pub fn limit_rate_until_reset(&self, requests: Requests, limit: RateLimit) -> i64 {
        let reset = limit.reset_from_now();
        self.shared.faults.add(requests, usize::MAX, Fault::Limit { limit, lasts_until: Some(reset) });
        reset.0
    }

    /// Keeps the next matching request waiting. On release it takes effect, even if its sender is gone.
    pub fn hold(&self, requests: Requests) -> Hold {
        let (hold, barrier) = Hold::new();
        self.shared.faults.add(requests, 1, Fault::Hold(barrier));
        hold
    }

    /// Carries out the next matching request, and keeps its reply waiting.
    pub fn hold_reply(&self, requests: Requests) -> Hold {
        let (hold, barrier) = Hold::new();
        self.shared.faults.add(requests, 1, Fault::HoldReply(barrier));
        hold
    }

    /// Carries out the next matching request, then breaks the connection.
    pub fn lose_reply(&self, requests: Requests) {
        self.shared.faults.add(requests, 1, Fault::LoseReply);
    }

    /// From now on, serves matching requests as if they lacked the header, or the body's field, of this name.
    pub fn ignore(&self, requests: Requests, name: &'static str) {
        self.shared.faults.add(requests, usize::MAX, Fault::Ignore(name));
    }

    /// Answers matching REST reads from the repo as it is now, for as long as the result is kept.
    pub fn serve_stale(&self, requests: Requests) -> StaleReads {
        let snapshot = self.shared.forge().repo.clone();
        self.shared.faults.add_stale(requests, snapshot)
    }

    /// What happens while webhooks are off is never delivered.
    pub fn set_webhooks(&self, on: bool) {
        self.webhooks.switch(on);
    }

    /// Keeps the webhooks that come until `until` completes, and then sends them, the newest first.
    pub async fn reorder_webhooks(&self, until: impl Future<Output = ()>) {
        self.webhooks.reorder(until).await;
    }

    /// The bare repo, for loading what is too large for the API. A ref that points at it must still be set there.
    pub fn git_folder(&self) -> PathBuf {
        self.git_folder.clone()
    }

    /// Every webhook that was sent, whether or not anyone received it.
    pub fn deliveries(&self) -> Vec<Delivery> {
        self.webhooks.deliveries()
    }

    /// Sends a webhook again under the same id. Returns the receiver's status, if it answered.
    pub async fn redeliver(&self, delivery: &Delivery) -> Option<u16> {
        self.webhooks.post(delivery).await
    }
}
