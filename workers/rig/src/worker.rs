//! A worker: runs one role's turns, from the shared queues and from its own.

use std::{fs, net::Ipv4Addr, path::Path, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use rig_agents::Server;
use rig_config::{Config, Grants, McpServer};
use rig_effects::{Home, RoleSettings, Signing, WorkerStats, fleet_status};
use rig_lifecycle::{
    names::{Platform, REVIEW_QUEUE},
    settings::model_choice,
};
use rig_proto::Agent;
use rig_sandbox::{Access, Caps, EngineSettings, Settings, Target};
use rig_store::Store;
use rig_temporal::Temporal;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::{
    agents::{self, Agents},
    clients,
    conductor::listen,
    heartbeat::Heart,
    process::Process,
    sign_in::{Role, SignedIn, sign_in},
    telemetry::announce,
};

/// A worker that has passed its checks, and needs only GitHub and Temporal.
pub struct Worker {
    agent: Agent,
    home: Home,
    agents: Agents,
    settings: RoleSettings,
    architect: RoleSettings,
}

pub async fn run(config: &Config, role: Role, name: Option<String>) -> Result<()> {
    let worker = Worker::prepare(config, role, name).await?;
    let (account, store) = (sign_in(config, role).await?, clients::store(config)?);
    let mut process = Process::new(clients::temporal(config, &worker.agent.name).await?)?;
    if let Some(address) = config.worker.listen {
        let (listener, checks) =
            (listen(address, "worker.listen").await?, rig_conductor::health_checks(process.temporal.clone()));
        process.add_service(async { rig_conductor::serve(listener, checks).await });
    }
    let (temporal, drain) = (process.temporal.clone(), process.drain.clone());
    process.add_worker(async move {
        match drain.run_until_cancelled(check_store(config, &temporal, &store)).await.transpose()? {
            Some(()) => worker.serve(config, account, store, temporal, drain).await,
            None => Ok(()),
        }
    });
    process.run().await
}

/// By the fleet's memo, so that a worker can also start while the conductor is down.
async fn check_store(config: &Config, temporal: &Temporal, store: &Store) -> Result<()> {
    let mut conductors = fleet_status(temporal).await?.store;
    if conductors.is_empty() {
        announce("Waiting for a conductor's first start.");
    }
    while conductors.is_empty() {
        tokio::time::sleep(Duration::from_millis(250)).await;
        conductors = fleet_status(temporal).await?.store;
    }
    let name = clients::store_name(config);
    let ours = store
        .find_rig_id()
        .await
        .with_context(|| format!("cannot read the store {name}; check `[store]` and its credentials"))?;
    ensure!(
        ours == Some(conductors),
        "{name} is not the conductor's store, so sessions could not move; give every rig process the same `[store]`"
    );
    store.check_format().await
}

impl Worker {
    pub async fn prepare(config: &Config, role: Role, name: Option<String>) -> Result<Self> {
        let own_platform = if cfg!(target_os = "macos") { "macos" } else { "linux" };
        let settings = role_settings(config, role.agent())?;
        let architect = if role == Role::Review {
            role_settings(config, model_choice::Role::Architect)?
        } else {
            RoleSettings::default()
        };
        let agents_role = role.agent();
        let (queue, suffix, role, platform) = match role {
            Role::Dev => (Platform::Linux.dev_queue(), "dev", "dev", "linux"),
            Role::MacosDev => (Platform::Macos.dev_queue(), "macos", "dev", "macos"),
            Role::Review => (REVIEW_QUEUE, "review", "review", own_platform),
        };
        let name = match name {
            Some(name) => name,
            None => format!("{}-{suffix}", host_name(&config.data_dir)?),
        };
        ensure!(
            (1..=100).contains(&name.len()) && !name.starts_with('.') && name.chars().all(is_name_character),
            "`{name}` cannot be a worker's name; use up to 100 letters, digits, dots, dashes and underscores"
        );
        let home = open_home(config, &config.data_dir.join("workers").join(&name)).await?;
        let agents = agents::install_all(config, &home, agents_role).await?;
        if let Some(key) = config.commits.signing_key_file.as_ref().filter(|_| role == "dev") {
            rig_git::check_signing_key(key).await?;
        }
        if config.sandbox.is_off {
            tracing::warn!(
                "the sandbox is off: the agent of {name} can read and reach whatever this user can"
            );
        }
        let agent = Agent {
            name,
            role: role.into(),
            platform: platform.into(),
            version: env!("CARGO_PKG_VERSION").into(),
            queues: agents.keys().map(|it| it.queue(queue)).collect(),
            slots: config.worker.slots.get().try_into()?,
            ..Agent::default()
        };
        Ok(Self { agent, home, agents, settings, architect })
    }

    pub fn also_serve(&mut self, platform: Platform) {
        self.agent.queues.extend(self.agents.keys().map(|it| it.queue(platform.dev_queue())));
    }

    /// Until `drain` is cancelled and its turns are put away.
    pub async fn serve(
        self,
        config: &Config,
        account: SignedIn,
        store: Store,
        temporal: Temporal,
        drain: CancellationToken,
    ) -> Result<()> {
        let (Self { agent, home, agents, settings, architect }, stats) =
            (self, Arc::new(WorkerStats::new(config.worker.slots.get())));
        let commits = &config.commits;
        let effects = Arc::new(rig_effects::Worker {
            name: agent.name.clone(),
            github: account.github,
            store,
            temporal,
            home,
            agents,
            role: settings,
            architect,
            live_messages: Default::default(),
            rates: config.rates.clone(),
            timing: config.timing.clone(),
            keep_days: config.store.keep_days,
            access: config
                .repo
                .keys()
                .map(|name| (name.clone(), access(config.grants(Some(name)))))
                .collect(),
            common_access: access(config.grants(None)),
            signing: commits.signing_key_file.clone().map(|key| Signing {
                key,
                name: commits.name.clone(),
                email: commits.email.clone(),
            }),
            process_id: Uuid::new_v4(),
            stats: stats.clone(),
        });
        let queues: Vec<_> = agent.queues.iter().map(String::as_str).collect();
        let mut heart =
            Heart { api: clients::api(config).await?, agent: agent.clone(), stats: &stats, config };
        announce(format_args!(
            "Worker {} serves {}, {} at a time.",
            agent.name,
            queues.join(" and "),
            agent.slots
        ));
        tokio::select! {
            served = effects.serve(&queues, drain) => served?,
            never = heart.keep_beating() => never,
        }
        heart.say_goodbye().await;
        Ok(())
    }
}

pub fn role_settings(config: &Config, role: model_choice::Role) -> Result<RoleSettings> {
    let server = |(name, McpServer { command, url, secret }): (&String, &McpServer)| {
        let secret = secret
            .as_ref()
            .map(|name| config.mcp_secret(name).map(|value| (name.clone(), value)))
            .transpose()?;
        Ok(Server { name: name.clone(), command: command.clone(), url: url.clone(), secret })
    };
    let own = config.agent.role(role);
    let servers = own.mcp.iter().map(server).collect::<Result<_>>()?;
    Ok(RoleSettings { choice: config.agent.choice(role), instructions: own.instructions.clone(), servers })
}

pub fn access(Grants { hosts, env, read, simulators, image }: Grants) -> Access {
    Access { hosts, env, read, simulators, image }
}

/// Takes the folder, and checks that the sandbox works.
pub async fn open_home(config: &Config, folder: &Path) -> Result<Home> {
    let sandbox = &config.sandbox;
    let settings = Settings {
        is_off: sandbox.is_off,
        private: config.private_paths(),
        own_servers: own_servers(config)?,
        caps: Caps::new(sandbox.memory, sandbox.processes, sandbox.disk, config.worker.slots.get()),
        engine: EngineSettings { command: sandbox.engine.clone(), run_args: sandbox.run_args.clone() },
        environment: config.variables().clone(),
    };
    Home::open(folder, settings).await
}

fn own_servers(config: &Config) -> Result<Vec<Target>> {
    let Config { api, dashboard, http, store, temporal, worker, .. } = config;
    let sockets = [api.listen, http.listen, (Ipv4Addr::LOCALHOST, temporal.ui_port).into()];
    let mut addresses: Vec<_> = sockets.iter().chain(&worker.listen).map(ToString::to_string).collect();
    addresses.push(clients::target(config)?.authority().to_owned());
    let urls =
        [Some(api.url()), dashboard.url.clone(), dashboard.temporal_url.clone(), store.endpoint.clone()];
    let by_url = urls.iter().flatten().filter_map(Target::of);
    Ok(addresses.iter().filter_map(|address| Target::parse(address)).chain(by_url).collect())
}

/// The first name that the host had here. A laptop's changes with its network, and sessions go by it.
fn host_name(data_dir: &Path) -> Result<String> {
    let file = data_dir.join("host");
    if let Some(known) = fs::read_to_string(&file).ok().filter(|known| !known.trim().is_empty()) {
        return Ok(known.trim().to_owned());
    }
    let system = rustix::system::uname();
    let name: String = system
        .nodename()
        .to_string_lossy()
        .chars()
        .take_while(|c| *c != '.' && is_name_character(*c))
        .collect();
    (fs::create_dir_all(data_dir).and_then(|()| fs::write(&file, &name))).with_context(|| {
        format!("cannot write to {}; choose another folder with --data-dir", data_dir.display())
    })?;
    Ok(name)
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || "._-".contains(character)
}
