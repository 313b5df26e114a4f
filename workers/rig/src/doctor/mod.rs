//! `rig doctor`: every check that a start would make, and those that would otherwise fail in the night.

mod agent;
mod build;
mod github;
mod live;
mod reads;
mod rules;

use anstyle::AnsiColor;
use anyhow::{Context, Result, ensure};
use rig_config::Config;
use rig_effects::fleet_status;
use rig_lifecycle::{mask::Mask, names::RepoName, settings::Service};
use rig_temporal::Temporal;
use serde_json::{Value, json};

use crate::{clients, telemetry::say, up::dev_server};

#[derive(clap::Args)]
#[command(
    after_help = "It makes one small call to the model for each role, but none with --build or --live. Examples:\n  rig doctor --config fleet.toml\n  rig doctor --build\n  rig doctor --live owner/scratch"
)]
pub struct Doctor {
    /// Fetch each repo's dependencies in the sandbox, and say what the agent will have
    #[arg(long)]
    build: bool,
    /// Also try xcodebuild in the sandbox [default: on a Mac]
    #[arg(long)]
    xcode: bool,
    /// Instead, try each kind of read and write on this scratch repository
    #[arg(long, value_name = "OWNER/NAME", conflicts_with_all = ["build", "xcode"])]
    live: Option<RepoName>,
    /// Do not ask before writing to that repository
    #[arg(long, requires = "live")]
    yes: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Prints each finding as it comes.
struct Report {
    is_json: bool,
    mask: Mask,
    findings: Vec<Value>,
}

impl Doctor {
    pub async fn run(self, config: &Config) -> Result<()> {
        let report = &mut Report { is_json: self.json, mask: config.mask(), findings: Vec::new() };
        match &self.live {
            Some(repo) => live::examine(config, repo, self.yes, report).await?,
            None => self.examine(config, report).await,
        }
        let failures = report.findings.iter().filter(|finding| finding["result"] == "fail").count();
        match (self.json, failures, self.live) {
            (true, ..) => say(serde_json::to_string_pretty(&report.findings)?),
            (false, 0, None) => say("\nrig has what it needs."),
            (false, 0, Some(_)) => say(format_args!("\nGitHub did as rig expects. {}", live::NOT_TRIED)),
            (false, ..) => {}
        }
        ensure!(failures == 0, "{failures} of {} checks failed", report.findings.len());
        Ok(())
    }

    async fn examine(&self, config: &Config, report: &mut Report) {
        let temporal = report.check("Temporal", temporal(config).await).flatten();
        report.check("Store", store(config, temporal.as_ref()).await);
        let repos = github::examine(config, report).await;
        agent::examine(config, self, &repos, report).await;
        let chat_name = if config.slack.tasks_channel.is_some() { Service::Slack } else { Service::Discord };
        let mut heard_in = Vec::new();
        heard_in
            .extend((report.check(&chat_name.name(), chat(config).await) == Some(true)).then_some(chat_name));
        if config.linear.is_on() {
            heard_in.extend(report.check("Linear", linear(config).await).map(|()| Service::Linear));
        }
        for service in
            heard_in.into_iter().filter(|it| config.people.values().all(|person| person.id_at(*it).is_none()))
        {
            let hint =
                format!("the agent hears nobody there; set `people.LOGIN.{}` for each person", service.key());
            report.warn(&service.name(), &hint);
        }
    }
}

impl Report {
    /// A check answers with what it found, in words, and with whatever later checks need.
    fn check<T>(&mut self, what: &str, result: Result<(String, T)>) -> Option<T> {
        match &result {
            Ok((found, _)) => self.ok(what, found),
            Err(error) => self
                .fail(what, &error.chain().map(ToString::to_string).collect::<Vec<_>>().join("\nbecause: ")),
        }
        result.ok().map(|(_, value)| value)
    }

    fn ok(&mut self, what: &str, found: &str) {
        self.add("ok", AnsiColor::Green, what, found);
    }

    fn warn(&mut self, what: &str, why: &str) {
        self.add("warn", AnsiColor::Yellow, what, why);
    }

    fn fail(&mut self, what: &str, why: &str) {
        self.add("fail", AnsiColor::Red, what, why);
    }

    fn add(&mut self, result: &str, color: AnsiColor, what: &str, detail: &str) {
        let (style, detail) = (color.on_default(), self.mask.text(detail));
        if !self.is_json {
            say(format_args!("{style}{result:4}{style:#}  {what}: {}", detail.replace('\n', "\n      ")));
        }
        self.findings.push(json!({ "check": what, "result": result, "detail": detail }));
    }
}

async fn temporal(config: &Config) -> Result<(String, Option<Temporal>)> {
    let target = clients::target(config)?;
    if let Some(address) = dev_server::own_address(&target)
        && tokio::net::TcpStream::connect(address).await.is_err()
    {
        return dev_server::find_cli(config)
            .map(|_| (format!("none runs at {address}, so `rig up` will start one"), None));
    }
    let temporal = Temporal::connect(&target, "rig-cli").await?;
    temporal.check().await?;
    Ok((format!("{} has the namespace `{}`", target.address, target.namespace), Some(temporal)))
}

async fn store(config: &Config, temporal: Option<&Temporal>) -> Result<(String, ())> {
    let (store, name) = (clients::store(config)?, clients::store_name(config));
    let id = store.rig_id().await.with_context(|| {
        format!("cannot use {name}; check `[store]`, its credentials, and that its bucket exists")
    })?;
    store.check_format().await?;
    if let Some(temporal) = temporal {
        let conductors = fleet_status(temporal).await?.store;
        ensure!(
            conductors.is_empty() || conductors == id,
            "{name} is not the conductor's store; give every rig process the same `[store]`"
        );
    }
    Ok((name, ()))
}

/// Answers whether rig listens.
async fn chat(config: &Config) -> Result<(String, bool)> {
    let Some(chat) = clients::chat(config)? else {
        return Ok(("not set up, so all talk is on GitHub".into(), false));
    };
    chat.check().await?;
    let found = if chat.listens() {
        "the bot sees its channels, and may read messages"
    } else {
        "rig posts by webhook, and does not listen"
    };
    Ok((found.into(), chat.listens()))
}

async fn linear(config: &Config) -> Result<(String, ())> {
    let tracker = clients::linear(config)?.context("nothing maps to a repo")?;
    let seen = tracker.client.teams().await.context("cannot sign in to Linear; check LINEAR_API_KEY")?;
    for team in tracker.teams.keys() {
        ensure!(
            seen.iter().any(|it| it.eq_ignore_ascii_case(team)),
            "the key sees no team `{team}`; use one of {}",
            seen.join(", ")
        );
    }
    let served = clients::served_repos(config).await?;
    for repo in tracker.teams.values().chain(tracker.projects.values()) {
        ensure!(served.contains(repo), "`linear` maps to {repo}, which is not in `repos`; add it there");
    }
    Ok((format!("the key sees the teams {}", seen.join(", ")), ()))
}
