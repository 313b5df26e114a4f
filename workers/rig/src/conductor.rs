//! The conductor: workflows, GitHub and chat activities, webhooks and polling.

use std::{net::SocketAddr, sync::Arc};

use anyhow::{Context, Result, ensure};
use rig_chat::Chat;
use rig_conductor::{
    Api, Endpoints, Metrics, Roster, Router,
    intake::{
        alerts::Alerts,
        bridge::Bridge,
        chat::ChatPoller,
        linear::{LinearHook, LinearPoller},
        poller::Poller,
    },
};
use rig_config::{Config, Every};
use rig_effects::Tracker;
use rig_github::{GitHub, RepoApi};
use rig_lifecycle::{
    fleet,
    names::{CONDUCTOR_QUEUE, Repo},
    settings::{Labels, LiveSettings, Settings, same_label},
};
use rig_proto::Signal;
use rig_runtime::{
    Decider, DigestWorkflow, FleetWorkflow, IncidentWorkflow, IssueWorkflow, LearnWorkflow, ReviewWorkflow,
};
use rig_store::Store;
use rig_temporal::Temporal;
use temporalio_sdk::WorkerOptions;
use tokio::net::TcpListener;
use tonic::transport::Identity;

use crate::{
    clients,
    process::Process,
    sign_in::{Role, SignedIn, sign_in},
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
    conductor.join(&mut process, config, None).await?;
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
        let (chat, store) = (clients::chat(config)?, clients::store(config)?);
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
        Ok(Self {
            dev,
            reviewer,
            repos,
            store,
            chat,
            linear: clients::linear(config)?,
            listener,
            api_listener,
        })
    }

    /// With `only`, no other issue is started.
    pub async fn join(self, process: &mut Process<'_>, config: &Config, only: Option<u64>) -> Result<()> {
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
        let settings = config.settings(repos.clone(), rig_id, in_use);
        let effects = rig_effects::Conductor {
            reviewer,
            chat,
            linear,
            ..effects(config, &dev, store, &temporal, settings)
        };
        let workflows = WorkerOptions::new(CONDUCTOR_QUEUE)
            .register_workflow::<IssueWorkflow>()?
            .register_workflow::<ReviewWorkflow>()?
            .register_workflow::<FleetWorkflow>()?
            .register_workflow::<IncidentWorkflow>()?
            .register_workflow::<DigestWorkflow>()?
            .register_workflow::<LearnWorkflow>()?;
        process.add_workflow_worker(
            workflows
                .register_activities(Decider(effects.live.clone()))
                .register_activities(effects.clone())
                .build(),
        )?;

        // Its step puts the caps and the store's id, which may have changed, where the workers read them.
        temporal.launch(&fleet::launch(), Signal::Refresh, &()).await?;

        let router = Arc::new(Router::new(effects.clone(), only));
        for repo in &repos {
            let poller = Poller::new(dev.repo(repo), router.clone(), effects.settings());
            effects.schedule_refinement(repo).await?;
            process.add_until_drained(poller.run());
        }
        effects.schedule_digests(config.digest.every.map(Every::days), config.digest.hour).await?;
        if let Some(poller) = ChatPoller::new(effects.clone()).await? {
            process.add_until_drained(poller.run());
        }
        let linear = LinearHook {
            effects: effects.clone(),
            secret: config.linear_webhook_secret()?,
            hurry: Arc::default(),
        };
        if let Some(poller) = LinearPoller::new(effects.clone(), linear.hurry.clone()) {
            let first_start = poller.first_start().await?;
            process.add_until_drained(poller.run(first_start));
        }
        let (roster, metrics) =
            (Arc::new(Roster::new(temporal, config.timing.heartbeat)), Arc::new(Metrics::new()?));
        let (api, token) =
            (Api { roster: roster.clone(), metrics: metrics.clone() }, clients::api_token(config).await?);
        let tls = match config.api.tls_cert_file.as_ref().zip(config.api.tls_key_file.as_ref()) {
            Some((certificate, key)) => {
                Some(Identity::from_pem(clients::read(certificate)?, clients::read(key)?))
            }
            None => None,
        };
        process.add_service(async {
            api.serve(api_listener, token, tls).await.context("cannot serve the gRPC API")
        });
        let watched = roster.clone();
        process.add_service(async move { watched.watch().await });

        let secret = config.webhook_secret()?;
        let names: Vec<_> = repos.iter().map(|repo| repo.name.as_str()).collect();
        let (login, poll) = (&dev.identity().login, config.timing.poll);
        announce(format_args!(
            "Watching {} as {login} for the label `{}`, polling every {poll:#}.",
            names.join(", "),
            config.labels.ready
        ));
        if secret.is_some() {
            announce(format_args!("Webhooks: http://{}/webhooks/github", listener.local_addr()?));
        }
        let alerts = Alerts { effects: effects.clone(), token: config.alert_token()? };
        if alerts.token.is_some() {
            announce(format_args!("Alerts: http://{}/webhooks/alerts", listener.local_addr()?));
        }
        let endpoints =
            Endpoints { alerts, linear, bridge: Bridge::new(router, secret), effects, roster, metrics };
        process.add_service(async {
            rig_conductor::serve(listener, endpoints).await.context("the HTTP server stopped")
        });
        Ok(())
    }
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
        calls: Arc::default(),
        unread: Arc::default(),
        store,
        temporal: temporal.clone(),
        live: LiveSettings::new(settings),
        policy_defaults: config
            .repo
            .keys()
            .map(|name| (name.clone(), config.policy_defaults(name)))
            .collect(),
        common_policy: config.policy.clone(),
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
