//! Finding the file, and laying the environment over it.

use std::{
    collections::BTreeMap,
    fmt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use etcetera::BaseStrategy;
use rig_lifecycle::settings::{Service, policy::Policy, settings_file};
use toml::{Table, Value};

use crate::Config;

const MAX_QUERIES: usize = 20;
const DEFAULT_FILE: &str = "rig.toml";
/// Other names without `__` are left alone: Kubernetes sets `RIG_PORT` and the like for a service called rig.
const TOP_LEVEL_KEYS: [&str; 3] = ["repos", "data_dir", "sandbox"];

/// The process's variables. An empty one counts as unset.
#[derive(Default)]
pub struct Environment(pub(crate) BTreeMap<String, String>);

impl Environment {
    pub fn of_this_process() -> Self {
        std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect()
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// `RIG_TEMPORAL__ADDRESS` is `temporal.address`. A value that is not TOML is a string.
    fn overrides(&self) -> impl Iterator<Item = (&str, Table)> {
        self.0.iter().filter_map(|(name, text)| {
            let key = name.strip_prefix("RIG_")?.to_lowercase();
            let value = match text.parse() {
                Ok(value) => value,
                Err(_) if key == "repos" => text.split(',').collect::<Vec<_>>().into(),
                Err(_) => Value::String(text.clone()),
            };
            let nested =
                key.rsplit("__").fold(value, |inner, key| Table::from_iter([(key.to_owned(), inner)]).into());
            let is_ours = key.contains("__") || TOP_LEVEL_KEYS.contains(&key.as_str());
            Some((name.as_str(), nested.as_table().filter(|_| is_ours)?.clone()))
        })
    }
}

impl FromIterator<(String, String)> for Environment {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(variables: I) -> Self {
        Self(variables.into_iter().filter(|(_, value)| !value.trim().is_empty()).collect())
    }
}

/// It holds secrets.
impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Environment").finish_non_exhaustive()
    }
}

impl Config {
    /// With no file named, `rig.toml` in the current folder is read if it is there.
    pub fn load(file: Option<&Path>, environment: Environment) -> Result<Self> {
        let file = file
            .or(Some(Path::new(DEFAULT_FILE)).filter(|it| it.exists()))
            .map(std::path::absolute)
            .transpose()?;
        let mut table = Table::new();
        if let Some(file) = &file {
            let bytes = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
            table = settings_file::parse(&settings_file::decode(&bytes))
                .with_context(|| format!("{} is not valid TOML", file.display()))?;
        }
        let mut sources: Vec<_> = file.iter().map(|file| file.display().to_string()).collect();
        for (name, setting) in environment.overrides() {
            sources.push(name.to_owned());
            settings_file::overlay(&mut table, setting);
        }

        let checked = || -> Result<Self> {
            let config: Self = settings_file::read(table)?;
            config.check()?;
            Ok(config)
        };
        let mut config =
            checked().with_context(|| format!("cannot use the settings from {}", sources.join(", ")))?;
        (config.source, config.environment) = (file, environment);
        config.resolve_paths()?;
        Ok(config)
    }

    fn check(&self) -> Result<()> {
        Policy::read(&self.policy, None, &self.caps).context("in `policy` or `caps`")?;
        self.agent.check()?;
        self.api.check()?;
        self.dashboard.check()?;
        self.store.check()?;
        self.sandbox.grants.check().context("in `sandbox`")?;
        for (name, repo) in &self.repo {
            repo.sandbox.check().with_context(|| format!("in `repo.\"{name}\".sandbox`"))?;
            ensure!(
                repo.queries.is_empty() || self.prometheus.url.is_some(),
                "`repo.\"{name}\".queries` has nowhere to run; set `prometheus.url`"
            );
            ensure!(
                repo.queries.len() <= MAX_QUERIES,
                "`repo.\"{name}\".queries` may have {MAX_QUERIES} at most"
            );
            Policy::read(&self.policy_defaults(name), None, &self.caps)
                .with_context(|| format!("in `repo.\"{name}\".policy`"))?;
        }
        ensure!(
            self.caps.daily_usd.is_none_or(|usd| usd.is_finite() && usd >= 0.0),
            "`caps.daily_usd` must be a number of dollars"
        );
        let apps = &self.github.apps;
        ensure!(
            apps.dev.is_some() || (apps.macos.is_none() && apps.review.is_none()),
            "`github.apps` has no `dev`, which the conductor acts as; one App may serve every role"
        );
        for (role, app) in [("dev", &apps.dev), ("macos", &apps.macos), ("review", &apps.review)] {
            ensure!(
                app.as_ref().is_none_or(|app| app.id != 0),
                "`github.apps.{role}.id` is still 0; put in the App ID from the App's page"
            );
        }
        for service in Service::ALL {
            let mut users: Vec<_> = self.people.values().filter_map(|person| person.id_at(service)).collect();
            users.sort();
            if let Some(twice) = users.windows(2).find(|pair| pair[0] == pair[1]) {
                bail!("two `people` have `{} = \"{}\"`; give it to one", service.key(), twice[0]);
            }
        }
        ensure!(
            self.discord.tasks_channel.is_none() || self.slack.tasks_channel.is_none(),
            "both `discord` and `slack` have a `tasks_channel`; rig talks in one chat, so keep one"
        );
        for (name, recurrence) in [("digest", self.digest), ("proposals", self.proposals)] {
            ensure!(recurrence.hour < 24, "`{name}.hour` must be from 0 to 23");
        }
        ensure!(
            self.timing.worker_lost.as_secs() >= 5,
            "`timing.worker_lost` must be 5s or more, or live workers are lost"
        );
        Ok(())
    }

    /// A relative path is relative to the file that names it.
    fn resolve_paths(&mut self) -> Result<()> {
        let folder = self
            .source
            .as_ref()
            .and_then(|file| file.parent())
            .map_or_else(std::env::current_dir, |it| Ok(it.into()))?;
        if self.data_dir.as_os_str().is_empty() {
            let platform =
                etcetera::choose_base_strategy().context("there is no home folder; set `data_dir`")?;
            self.data_dir = platform.data_dir().join("rig");
        }
        let home = self.environment.get("HOME").map(PathBuf::from);
        let plain = [
            &mut self.log.folder,
            &mut self.store.path,
            &mut self.store.ca_file,
            &mut self.api.tls_cert_file,
            &mut self.api.ca_file,
        ];
        // A program's bare name is looked up on PATH.
        let programs = [&mut self.agent.claude, &mut self.agent.codex.program, &mut self.temporal.cli]
            .into_iter()
            .filter(|it| it.components().count() > 1);

        let grants = self.repo.values_mut().map(|repo| &mut repo.sandbox).chain([&mut self.sandbox.grants]);
        let resolve = |path: &mut PathBuf| {
            *path = match (path.strip_prefix("~"), &home) {
                (Ok(rest), Some(home)) => home.join(rest),
                _ => folder.join(&*path),
            };
        };
        let others =
            plain.into_iter().flatten().chain(programs).chain(grants.flat_map(|grants| &mut grants.read));
        others.chain([&mut self.data_dir]).for_each(resolve);
        let mut secret_files = self.secret_files_mut();
        secret_files.iter_mut().for_each(|path| resolve(path));
        self.secret_files = secret_files.into_iter().map(|path| path.clone()).collect();
        self.secret_files.extend(self.environment.get("TEMPORAL_TLS_CLIENT_KEY_PATH").map(PathBuf::from));
        Ok(())
    }
}
