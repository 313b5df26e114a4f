//! The command line.

mod agents;
mod approve;
mod backup;
mod cost;
mod days;
mod digest;
mod guidance;
mod init;
mod item;
mod logs;
mod next;
mod propose;
pub mod questions;
#[cfg(test)]
mod reference;
mod signal;
mod status;
mod steer;
mod table;
mod takeover;

use std::path::PathBuf;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand, ValueEnum};
use rig_config::{Config, Environment};
use rig_proto::Signal;

use crate::{
    clients, conductor,
    doctor::Doctor,
    exit::Exit,
    sign_in::Role,
    telemetry::{self, say},
    up::Up,
    worker,
};

/// Takes a GitHub issue labelled `agent-ready` to a reviewed, merged change.
#[derive(Parser)]
#[command(
    name = "rig",
    version,
    after_help = "To begin:\n  rig init\n  rig doctor\n  rig up\n\n\
    Exit codes: 1 a failure, 2 wrong arguments or settings, 3 no such item, 4 Temporal or the conductor is out of reach"
)]
pub struct Cli {
    /// The settings file [default: rig.toml, if there is one]
    #[arg(long, global = true, value_name = "FILE", env = "RIG_CONFIG")]
    config: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Write a rig.toml
    Init(init::Init),
    /// Check all that rig needs, and say how to mend what is missing
    Doctor(Doctor),
    /// Run everything on this machine: Temporal, the conductor and both workers
    Up(Up),
    /// Run the workflows, the webhook endpoint and the poller
    Conductor,
    /// Run the agent's turns for one role
    #[command(
        after_help = "Examples:\n  rig worker dev --platform macos --name mac-mini\n  rig worker review"
    )]
    Worker {
        role: WorkerRole,
        /// Which queue a dev worker serves [default: this machine's]
        #[arg(long)]
        platform: Option<Platform>,
        /// Unique in the fleet, and the same after a restart [default: the host's name and the role]
        #[arg(long, value_name = "N")]
        name: Option<String>,
        /// Where its clones and sessions are kept
        #[arg(long, value_name = "D")]
        data_dir: Option<PathBuf>,
    },
    /// Show every item, or one with its timeline
    Status(status::Show),
    /// Show what an item's agent was told, and what it did
    Logs(logs::Logs),
    /// Say in one word what is next for an item, or for the head of the queue. Changes nothing
    Next(next::Next),
    /// Start an item, by labelling its issue as you
    #[command(after_help = "Example:\n  rig start owner/repo#42")]
    Start(steer::One),
    /// Stop an item's agent, or all of them, and merge nothing. No work is lost
    #[command(after_help = "Examples:\n  rig pause 42\n  rig pause --all")]
    Pause(steer::OneOrAll),
    /// Go on after a pause or a block
    #[command(after_help = "Examples:\n  rig resume 42\n  rig resume --all")]
    Resume(steer::OneOrAll),
    /// End an item. Its pull request stays open
    #[command(after_help = "Example:\n  rig cancel owner/repo#42")]
    Cancel(steer::One),
    /// Approve the commits of some items. CI and the review must still pass
    Approve(approve::Approve),
    /// Pause an item, and put its agent's work and conversation on this machine
    #[command(after_help = "Example:\n  rig takeover 42 ../issue-42")]
    Takeover(takeover::Place),
    /// Give the commits and the conversation back, and let the item go on
    #[command(after_help = "Example:\n  rig handback 42 ../issue-42")]
    Handback(takeover::Place),
    /// Send a signal to an item, as the operator
    Signal(signal::Send),
    /// Show the workers, and what each is doing
    Agents(agents::List),
    /// Print the dashboard's address, with a link that signs you in if it runs on this machine
    Dashboard {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show what the agents have cost, and what came of it
    Cost(cost::Show),
    /// Sum up the pull requests of some days, as tables and a report
    Digest(digest::Digest),
    /// Study how a repository's writers review, and have Review-E follow them
    Learn(guidance::Study),
    /// Have Architect-E study how a repository has fared, and file up to three proposals
    Propose(propose::Propose),
    /// Show, edit or roll back a repository's review guidance
    #[command(subcommand)]
    Guidance(guidance::Command),
    /// Save this machine's items, sessions and records to a file, while rig runs or not
    #[command(after_help = "Example:\n  rig backup rig.tar")]
    Backup(backup::Backup),
    /// Put such a file into an empty data folder
    #[command(after_help = "Example:\n  rig restore rig.tar")]
    Restore(backup::Backup),
    /// Check the settings and print those in force, without connecting to anything
    Config {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print a shell's completions
    #[command(after_help = "Example:\n  rig completions zsh > ~/.zfunc/_rig")]
    Completions { shell: clap_complete::Shell },
}

#[derive(Clone, Copy, ValueEnum)]
enum WorkerRole {
    Dev,
    Review,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Platform {
    Linux,
    Macos,
}

impl Cli {
    pub async fn run(self) -> Result<()> {
        let mut config = match self.command {
            Command::Init(_) | Command::Completions { .. } => Config::default(),
            _ => Config::load(self.config.as_deref(), Environment::of_this_process())
                .map_err(|why| Exit::BadInput.because(why))?,
        };
        let is_a_service =
            matches!(self.command, Command::Up(_) | Command::Conductor | Command::Worker { .. });
        let _telemetry = telemetry::start(&config.log, is_a_service, config.mask().into())?;
        match self.command {
            Command::Init(init) => init.run(self.config),
            Command::Doctor(doctor) => doctor.run(&config).await,
            Command::Backup(backup) => backup.write(&config),
            Command::Restore(backup) => backup.restore(&config),
            Command::Logs(logs) => logs.run(&config).await,
            Command::Next(next) => next.run(&config).await,
            Command::Start(item) => item.start(&config).await,
            Command::Pause(items) => items.send(Signal::Pause, &config).await,
            Command::Resume(items) => items.send(Signal::Resume, &config).await,
            Command::Cancel(item) => item.send(Signal::Cancel, &config).await,
            Command::Approve(approval) => approval.run(&config).await,
            Command::Takeover(place) => place.take_over(&config).await,
            Command::Handback(place) => place.hand_back(&config).await,
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "rig", &mut script);
                say(String::from_utf8(script)?);
                Ok(())
            }
            Command::Up(up) => up.run(config).await,
            Command::Conductor => conductor::run(&config).await,
            Command::Worker { role, platform, name, data_dir } => {
                if let Some(folder) = data_dir {
                    // The store is shared with the conductor, so it stays where the config has it.
                    config.store.path = config.store.url.is_none().then(|| config.store_path());
                    config.data_dir = std::path::absolute(folder)?;
                }
                let role =
                    match (role, platform.map_or(cfg!(target_os = "macos"), |it| it == Platform::Macos)) {
                        (WorkerRole::Review, _) => Role::Review,
                        (WorkerRole::Dev, true) => Role::MacosDev,
                        (WorkerRole::Dev, false) => Role::Dev,
                    };
                worker::run(&config, role, name).await
            }
            Command::Status(show) => show.run(&config).await,
            Command::Signal(send) => send.run(&config).await,
            Command::Dashboard { json } => crate::dashboard::print_link(&config, json).await,
            Command::Cost(show) => show.run(&config).await,
            Command::Digest(digest) => digest.run(&config).await,
            Command::Learn(study) => study.run(&config).await,
            Command::Propose(propose) => propose.run(&config).await,
            Command::Guidance(command) => command.run(&config).await,
            Command::Agents(list) => list.run(&config).await,
            Command::Config { json } => show_config(&config, json),
        }
    }
}

fn show_config(config: &Config, json: bool) -> Result<()> {
    let repos: Vec<_> = config.repos.iter().map(|repo| repo.as_str()).collect();
    let facts = [
        ("file", config.source.as_ref().map_or("none".into(), |file| file.display().to_string())),
        ("repos", repos.join(", ")),
        ("temporal", clients::target(config)?.address),
        ("store", clients::store_name(config)),
        ("api", config.api.url().into()),
    ];
    let settings = config.in_force()?;
    if json {
        let mut all = serde_json::Value::from_iter(facts);
        all["settings"] = serde_json::to_value(settings)?;
        say(all)
    } else {
        let facts = table::table(facts.into_iter().map(|(name, fact)| [format!("# {name}"), fact]));
        say(format_args!(
            "# The settings are valid. These are in force, defaults included.\n{facts}\n\n{}",
            settings.to_string().trim_end()
        ))
    }
    Ok(())
}
