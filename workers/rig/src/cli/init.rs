//! `rig init`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use rig_conductor::intake::events::EVENTS;
use rig_lifecycle::names::RepoName;
use serde_json::json;
use url::Url;

use super::questions::{ask, confirm, has_terminal};
use crate::{exit::Exit, sign_in::Role, telemetry::say};

#[derive(clap::Args)]
#[command(
    after_help = "Without --repo it asks. Examples:\n  rig init\n  rig init --repo owner/name --no-ci\n  \
    rig init --repo acme/app --apps --org acme --webhook-url https://rig.example.com/webhooks/github"
)]
pub struct Init {
    /// A repository to serve. May be given several times
    #[arg(long = "repo", value_name = "OWNER/NAME")]
    repos: Vec<RepoName>,
    /// The repositories have no CI, so do not wait for checks
    #[arg(long)]
    no_ci: bool,
    /// Use GitHub Apps, and not one personal token
    #[arg(long)]
    apps: bool,
    /// The organization that is to own the Apps [default: your own account]
    #[arg(long, requires = "apps")]
    org: Option<String>,
    /// Where GitHub can reach the conductor's /webhooks/github [default: rig only polls]
    #[arg(long, value_name = "URL", requires = "apps")]
    webhook_url: Option<Url>,
    /// Also make an App for a Mac
    #[arg(long, requires = "apps")]
    macos: bool,
    /// The id of the Discord channel for the items' threads
    #[arg(long, value_name = "ID")]
    discord_channel: Option<u64>,
    /// For GitHub Enterprise Server
    #[arg(long, value_name = "URL", default_value = "https://github.com")]
    github_url: Url,
    /// Replace the file if it is there
    #[arg(long)]
    force: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Init {
    pub fn run(mut self, file: Option<PathBuf>) -> Result<()> {
        let file = file.unwrap_or("rig.toml".into());
        ensure!(
            self.force || !file.exists(),
            "{} is there already; edit it, or replace it with --force",
            file.display()
        );
        if self.repos.is_empty() && !has_terminal() {
            return Err(Exit::BadInput
                .because(anyhow!("there is no terminal to ask at; name a repository with --repo")));
        } else if self.repos.is_empty() {
            self.ask()?;
        }
        std::fs::write(&file, self.settings()).with_context(|| format!("cannot write {}", file.display()))?;
        let links = self.roles().map(|role| (role.key(), json!(self.registration_link(role))));
        if self.json {
            say(json!({ "file": file, "apps": serde_json::Value::from_iter(links) }))
        } else {
            say(self.next_steps(&file))
        }
        Ok(())
    }

    fn ask(&mut self) -> Result<()> {
        self.repos = ask("Which repositories? (owner/name, with commas between)", |typed| {
            typed.split(',').map(|name| Ok(name.trim().parse()?)).collect()
        })?;
        self.no_ci = confirm("Are they without CI?")?;
        self.apps =
            confirm("Use GitHub Apps? They give rig accounts of its own; your token is quicker to try.")?;
        if self.apps {
            self.org = ask("Which organization owns the Apps? (empty for your own account)", optional)?;
            self.webhook_url =
                ask("At which URL can GitHub reach rig's /webhooks/github? (empty to only poll)", optional)?;
            self.macos = confirm("Will a Mac work for rig too?")?;
        }
        self.discord_channel =
            ask("What is the id of the Discord channel for its threads? (empty for none)", optional)?;
        Ok(())
    }

    fn roles(&self) -> impl Iterator<Item = Role> {
        [Role::Dev, Role::Review, Role::MacosDev]
            .into_iter()
            .filter(|role| self.apps && (self.macos || *role != Role::MacosDev))
    }

    fn settings(&self) -> String {
        let unless = |is_set: bool| if is_set { "" } else { "# " };
        let repos: Vec<_> = self.repos.iter().map(|repo| format!("\"{repo}\"")).collect();
        let app = |role: Role| {
            format!(
                "[github.apps.{0}]\nid = 0  # The App ID, from the App's page.\nkey_file = \"{0}.pem\"\n",
                role.key()
            )
        };
        let mut github: Vec<_> = self.roles().map(app).collect();
        if self.github_url.host_str() != Some("github.com") {
            github.insert(
                0,
                format!(
                    "[github]\napi_url = \"{}/api/v3\"\n",
                    self.github_url.origin().ascii_serialization()
                ),
            );
        }
        if !self.apps {
            github.push("# rig acts as you: it uses GITHUB_TOKEN, or else your `gh` login.\n".into());
        }
        format!(
            include_str!("rig.toml.template"),
            repos = repos.join(", "),
            github = github.join("\n"),
            no_ci = unless(self.no_ci),
            discord = unless(self.discord_channel.is_some()),
            channel = self.discord_channel.unwrap_or(123_456_789_012_345_678),
        )
    }

    fn registration_link(&self, role: Role) -> Url {
        let (mut link, repo) = (self.github_url.clone(), &self.repos[0]);
        link.set_path(&format!(
            "{}/settings/apps/new",
            self.org.as_ref().map(|org| format!("/organizations/{org}")).unwrap_or_default()
        ));
        let webhook = self.webhook_url.as_ref().filter(|_| role == Role::Dev);
        let mut query = link.query_pairs_mut();
        // An App's name has at most 34 characters, and no other account may have it.
        query.append_pair("name", &format!("{:.23}-rig-{}", repo.owner_and_name().0, role.key()));
        query.append_pair("url", &format!("{}/{repo}", self.github_url.origin().ascii_serialization()));
        query.append_pair("public", "false").extend_pairs(role.app_permissions());
        query.extend_pairs(role.optional_permissions().iter().map(|(name, level, _)| (name, level)));
        query.append_pair("webhook_active", &webhook.is_some().to_string());
        if let Some(url) = webhook {
            // The event `merge_group` needs this.
            query.append_pair("merge_queues", "read");
            query
                .append_pair("webhook_url", url.as_str())
                .extend_pairs(EVENTS.map(|event| ("events[]", event)));
        }
        query.finish().clone()
    }

    fn next_steps(&self, file: &Path) -> String {
        let mut steps: Vec<_> = (self.roles())
            .map(|role| {
                format!(
                    "Create the `{0}` App, and install it on your repositories. Put its App ID in the file, and a private key \
                     beside it as {0}.pem.\n   {1}",
                    role.key(),
                    self.registration_link(role)
                )
            })
            .collect();
        steps.extend((!self.apps).then(|| "Run `gh auth login`, or set GITHUB_TOKEN.".into()));
        steps.extend(
            self.webhook_url
                .is_some()
                .then(|| "Give the `dev` App a webhook secret, and set GITHUB_WEBHOOK_SECRET to it.".into()),
        );
        steps.extend(
            self.discord_channel
                .map(|_| "Set DISCORD_TOKEN to your bot's token, and fill in `people` in the file.".into()),
        );
        steps.push(format!("Set {}.", crate::agents::how_to_sign_in(Default::default())));
        steps.push("Run `rig doctor`, and then `rig up`.".into());
        let steps: Vec<_> = steps.iter().zip(1..).map(|(step, number)| format!("{number}. {step}")).collect();
        format!("Wrote {}. Next:\n\n{}", file.display(), steps.join("\n"))
    }
}

fn optional<T: std::str::FromStr<Err: std::fmt::Display>>(typed: &str) -> Result<Option<T>> {
    (!typed.is_empty()).then(|| typed.parse().map_err(|why| anyhow!("That will not do: {why}."))).transpose()
}
