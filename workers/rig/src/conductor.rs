//! The conductor: workflows, GitHub and chat activities, webhooks and polling.

use std::{net::SocketAddr, sync::Arc};

use anyhow::{Context, Result, ensure};
use rig_chat::Chat;
use rig_conductor::{
    Api, Endpoints, Metrics, RepoCheck, Roster, Router, Supervisor,
    intake::{
        alerts::Alerts,
        bridge::Bridge,
        chat::ChatPoller,
        linear::{LinearHook, LinearPoller},
    },
};
use rig_config::{Config, Secret};
use rig_effects::{Tracker, leave_out};
use rig_github::{GitHub, RepoApi};
use rig_lifecycle::{
    fleet,
    names::{CONDUCTOR_QUEUE, Repo},
    settings::{Labels, LiveSettings, Settings, same_label},
};
use rig_proto::Signal;
use rig_runtime::{
    Decider, DefaultBranchWorkflow, DigestWorkflow, FleetWorkflow, FollowUpWorkflow, IncidentWorkflow,
    IssueWorkflow, LearnWorkflow, ProposalsWorkflow, RequestWorkflow, ReviewWorkflow, TrainWorkflow,
};
use rig_store::Store;
use rig_temporal::Temporal;
use temporalio_sdk::WorkerOptions;
use tokio::net::TcpListener;
use tonic::transport::Identity;

use crate::{
    clients, dashboard,
    process::Process,
    sign_in::{Role, SignedIn, check_repo, sign_in},
    telemetry::announce,
};

/// A conductor that has passed its checks, and needs only Temporal.
pub struct Conductor {
    pub dev: GitHub,
    pub reviewer: GitHub,
    pub repos: Vec<Repo>,
    pub store: Store,
    chat: Option<Arc<dyn Chat>>,
    linear: Option<Arc<Tracker>>,
    listener: TcpListener,
    api_listener: TcpListener,
}

pub async fn run(config: &Config) -> Result<()> {
    let conductor = Conductor::prepare(config).await?;
    let mut process = Process::new(clients::temporal(config, "rig-conductor").await?)?;
    conductor.join(&mut process, config, None, None).await?;
    if let Some(address) = dashboard::address(config) {
        let hint = if config.dashboard.url.is_none() {
            " (`rig dashboard` prints a link to sign in with)"
        } else {
            ""
        };
        announce(format_args!("Dashboard: {address}{hint}"));
    }
    process.run().await
}

impl Conductor {
    pub async fn prepare(config: &Config) -> Result<Self> {
        ensure!(
            !config.repos.is_empty(),
            "no repository is named; run `rig up --repo owner/name`, or list `repos` in rig.toml"
        );
        let SignedIn { github: dev, repos } = sign_in(config, Role::Dev).await?;
        let reviewer = match config.github.apps.dev {
            Some(_) => sign_in(config, Role::Review).await?.github,
            None => dev.clone(),
        };
        let (chat, linear, store) =
            (clients::chat(config)?, clients::linear(config)?, clients::store(config)?);
        // An outage of the chat does not keep rig from starting.
        if let Some(chat) = &chat
            && let Err(error) = chat.check().await
        {
            tracing::warn!("{error:#}");
        }
        let listener = listen(config.http.listen, "http.listen").await?;
        let api_listener = listen(config.api.listen, "api.listen").await?;
        for repo in &repos {
            create_labels(&dev.repo(repo), &config.labels).await?;
        }
        Ok(Self { dev, reviewer, repos, store, chat, linear, listener, api_listener })
    }

    /// With `only`, no other issue is started. `own_ui` is that of a Temporal which rig has started.
    pub async fn join(
        self,
        process: &mut Process<'_>,
        config: &Config,
        only: Option<u64>,
        own_ui: Option<String>,
    ) -> Result<()> {
        let Self { dev, reviewer, repos, store, chat, linear, listener, api_listener } = self;
        let rig_id = store.rig_id().await.with_context(|| {
            format!(
                "cannot use the store {}; check `[store]`, its credentials, and that its bucket exists",
                clients::store_name(config)
            )
        })?;
        store.check_format().await?;
        let (temporal, in_use) =
            (process.temporal.clone(), chat.as_ref().map(|chat| (chat.service(), chat.listens())));
        temporal.register_search_attributes().await?;
        let settings = config.settings(repos, rig_id, in_use);
        // With one issue to work on, nothing else may start any.
        let linear = linear.filter(|_| only.is_none());
        let effects = rig_effects::Conductor {
            reviewer,
            chat,
            linear,
            queries: clients::queries(config)?,
            ..effects(config, &dev, store, &temporal, settings)
        };
        let router = Arc::new(Router::new(effects.clone(), only));
        let supervisor = Arc::new(Supervisor::new(
            router.clone(),
            config.digest.days_and_hour(),
            config.proposals.days_and_hour(),
        ));
        supervisor.reload().await?;
        run_workflows(process, &effects).await?;
        supervisor.schedule().await?;
        let linear = LinearHook {
            effects: effects.clone(),
            secret: config.secret(Secret::LinearWebhookSecret)?,
            hurry: Arc::default(),
        };
        start_pollers(process, supervisor.clone(), &linear, only.is_none()).await?;

        let (roster, metrics) =
            (Arc::new(Roster::new(temporal, config.timing.heartbeat)), Arc::new(Metrics::new()?));
        let namespace = clients::target(config)?.namespace;
        let named_ui =
            config.dashboard.temporal_url.as_ref().map(|url| {
                format!("{}/namespaces/{namespace}/workflows", url.as_str().trim_end_matches('/'))
            });
        let api = Arc::new(Api {
            effects: effects.clone(),
            roster: roster.clone(),
            metrics: metrics.clone(),
            supervisor,
            check_repo: repo_check(&effects),
            admins: config.dashboard.admins.clone(),
            temporal_ui: named_ui.or(own_ui),
            caches: Default::default(),
        });
        let endpoints = Endpoints {
            bridge: Bridge::new(router, config.secret(Secret::GitHubWebhookSecret)?),
            alerts: Alerts { effects: effects.clone(), token: config.secret(Secret::AlertToken)? },
            pages: dashboard::pages(config, api.clone()).await?,
            roster: roster.clone(),
            linear,
            effects,
            metrics,
        };
        let (token, tls) = (clients::api_token(config).await?, tls_identity(config)?);
        introduce(config, &endpoints, listener.local_addr()?)?;
        process.add_service(async {
            api.serve(api_listener, token, tls).await.context("cannot serve the gRPC API")
        });
        process.add_service(async move { roster.watch().await });
        process.add_service(async { rig_conductor::serve(listener, endpoints.routes()).await });
        Ok(())
    }
}

async fn run_workflows(process: &mut Process<'_>, effects: &rig_effects::Conductor) -> Result<()> {
    let worker = WorkerOptions::new(CONDUCTOR_QUEUE)
        .register_workflow::<IssueWorkflow>()?
        .register_workflow::<ReviewWorkflow>()?
        .register_workflow::<FleetWorkflow>()?
        .register_workflow::<IncidentWorkflow>()?
        .register_workflow::<RequestWorkflow>()?
        .register_workflow::<DefaultBranchWorkflow>()?
        .register_workflow::<TrainWorkflow>()?
        .register_workflow::<DigestWorkflow>()?
        .register_workflow::<LearnWorkflow>()?
        .register_workflow::<ProposalsWorkflow>()?
        .register_workflow::<FollowUpWorkflow>()?
        .register_activities(Decider(effects.live.clone()))
        .register_activities(effects.clone());
    let worker = rig_conductor::WorkflowWorker::new(process.temporal.clone(), worker.build());
    process.add_worker(worker.run(process.drain.clone()));
    // Its step puts the caps and the store's id, which may have changed, where the workers read them.
    effects.temporal.launch(&fleet::launch(), Signal::Refresh, &()).await
}

async fn start_pollers(
    process: &mut Process<'_>,
    supervisor: Arc<Supervisor>,
    linear: &LinearHook,
    takes_requests: bool,
) -> Result<()> {
    process.add_until_drained(async move { supervisor.keep_polling().await });
    if let Some(poller) = ChatPoller::new(linear.effects.clone(), takes_requests).await? {
        process.add_until_drained(poller.run());
    }
    if let Some(poller) = LinearPoller::new(linear.effects.clone(), linear.hurry.clone()) {
        let first_start = poller.first_start().await?;
        process.add_until_drained(poller.run(first_start));
    }
    Ok(())
}

fn tls_identity(config: &Config) -> Result<Option<Identity>> {
    let files = config.api.tls_cert_file.as_ref().zip(config.api.tls_key_file.as_ref());
    files
        .map(|(certificate, key)| Ok(Identity::from_pem(clients::read(certificate)?, clients::read(key)?)))
        .transpose()
}

fn introduce(
    config: &Config,
    Endpoints { effects, alerts, linear, .. }: &Endpoints,
    address: SocketAddr,
) -> Result<()> {
    let (settings, login, poll) = (effects.settings(), &effects.dev.identity().login, config.timing.poll);
    let names: Vec<_> = settings.repos.iter().map(|repo| repo.name.as_str()).collect();
    announce(format_args!(
        "Watching {} as {login} for the label `{}`, polling every {poll:#}.",
        names.join(", "),
        config.labels.ready
    ));
    for (name, path, secret) in [
        ("Webhooks", "github", &config.secret(Secret::GitHubWebhookSecret)?),
        ("Alerts", "alerts", &alerts.token),
        ("Linear's webhooks", "linear", &linear.secret),
    ] {
        secret.iter().for_each(|_| announce(format_args!("{name}: http://{address}/webhooks/{path}")));
    }
    Ok(())
}

/// Nobody can be asked about the issues that are labelled already, so none of them starts.
fn repo_check(effects: &rig_effects::Conductor) -> RepoCheck {
    let effects = effects.clone();
    Box::new(move |name| {
        let effects = effects.clone();
        Box::pin(async move {
            check_repo(&effects.reviewer, &name, Role::Review).await?;
            let (repo, labels) =
                (check_repo(&effects.dev, &name, Role::Dev).await?, &effects.settings().labels);
            let api = effects.dev.repo(&repo);
            create_labels(&api, labels).await?;
            for issue in api.open_issues_labelled(&labels.ready).await? {
                leave_out(&api, &effects.store, issue.number, labels).await?;
            }
            Ok(repo)
        })
    })
}

/// With one account, and no chat.
pub fn effects(
    config: &Config,
    dev: &GitHub,
    store: Store,
    temporal: &Temporal,
    settings: Settings,
) -> rig_effects::Conductor {
    rig_effects::Conductor {
        dev: dev.clone(),
        reviewer: dev.clone(),
        chat: None,
        linear: None,
        queries: None,
        calls: Arc::default(),
        unread: Arc::default(),
        store,
        temporal: temporal.clone(),
        live: LiveSettings::new(Settings {
            token_owner: dev.identity().app_slug.is_none().then(|| dev.identity().login.clone()),
            ..settings
        }),
        policy_defaults: config
            .repo
            .keys()
            .map(|name| (name.clone(), config.policy_defaults(name)))
            .collect(),
        common_policy: config.policy.clone(),
        dashboard: crate::dashboard::address(config),
    }
}

pub async fn listen(address: SocketAddr, key: &str) -> Result<TcpListener> {
    (TcpListener::bind(address).await)
        .with_context(|| format!("cannot listen on {address}; stop what is there, or set `{key}`"))
}

async fn create_labels(api: &RepoApi, labels: &Labels) -> Result<()> {
    let existing =
        api.labels().await.with_context(|| format!("cannot read the labels of {}", api.repo().name))?;
    for (name, color, description) in [
        (&labels.ready, "0e8a16", "rig takes this issue to a merged change"),
        (&labels.plan, "1d76db", "rig draws up a plan for this issue, and waits for its approval"),
        (&labels.proposal, "c5def5", "rig proposes this, and does not start it by itself"),
        (&labels.macos, "5319e7", "rig works on this issue on a Mac"),
        (&labels.waiting, "fbca04", "rig has parked this issue, and wakes it by itself"),
    ] {
        if existing.iter().any(|label| same_label(&label.name, name)) {
            continue;
        }
        match api.create_label(name, color, description).await {
            // Someone else was quicker.
            Err(error) if error.refusal(&[422]).is_some() => {}
            created => created.with_context(|| {
                format!("cannot create the label `{name}`; rig needs write access to issues")
            })?,
        }
    }
    Ok(())
}
