//! `rig learn` and `rig guidance`.

use std::{fs, io::Read, path::PathBuf, process};

use anyhow::{Context, Result, bail, ensure};
use rig_config::Config;
use rig_effects::guidance::{self, Version};
use rig_lifecycle::{
    calls::{Learn, Learned},
    messages::OPERATOR,
    names::{Repo, RepoName},
    settings::settings_file,
};
use rig_store::Store;
use rig_temporal::Job;

use super::table::table;
use crate::{
    clients,
    sign_in::{Role, check_repo, connect},
    telemetry::say,
};

#[derive(clap::Args)]
#[command(
    after_help = "It needs a conductor and a review worker, and spends $5 at most.\n\nExample:\n  rig learn owner/name"
)]
pub struct Study {
    #[command(flatten)]
    of: Of,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the guidance
    Show {
        #[command(flatten)]
        of: Of,
        /// [default: the newest]
        #[arg(long, value_name = "N")]
        version: Option<u32>,
        /// List its versions instead
        #[arg(long, conflicts_with = "version")]
        history: bool,
    },
    /// Change it in $VISUAL or $EDITOR. What you write or take out survives refinement
    Edit {
        #[command(flatten)]
        of: Of,
        /// Take the new text from this file, or with - from standard input
        #[arg(long)]
        file: Option<PathBuf>,
    },
    /// Make an earlier version the newest again
    Rollback {
        #[command(flatten)]
        of: Of,
        /// [default: the one before the newest]
        version: Option<u32>,
    },
}

#[derive(clap::Args)]
pub struct Of {
    #[arg(value_name = "OWNER/NAME")]
    repo: RepoName,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Of {
    async fn open(&self, config: &Config) -> Result<(Store, Repo)> {
        Ok((
            clients::store(config)?,
            check_repo(&connect(config, Role::Dev).await?, &self.repo, Role::Dev).await?,
        ))
    }

    async fn show(&self, store: &Store, repo: &Repo, number: Option<u32>) -> Result<()> {
        let version = match number {
            Some(number) => guidance::version(store, repo, number).await?,
            None => newest(store, repo).await?,
        };
        if self.json {
            let mut json = serde_json::to_value(&version)?;
            json["text"] = version.guidance.text().into();
            say(serde_json::to_string_pretty(&json)?);
        } else {
            // On standard error, so that what is printed can be edited and fed back.
            eprintln!(
                "Version {}, {} by {} at {:.0}.",
                version.number, version.cause, version.by, version.at
            );
            say(version.guidance.text().trim_end());
        }
        Ok(())
    }
}

impl Study {
    pub async fn run(self, config: &Config) -> Result<()> {
        let ((store, repo), temporal) =
            (self.of.open(config).await?, clients::temporal(config, "rig-cli").await?);
        clients::require_conductor(&temporal).await?;
        let input = Learn { repo: repo.clone(), is_refinement: false };
        let job = Job { workflow_type: Learn::WORKFLOW_TYPE, id: input.id(), input };
        temporal.start(&job).await?;
        eprintln!("Studying the reviews of {} on a review worker. It goes on if you leave.", repo.name);
        match temporal.result(&job.id).await? {
            Learned::Version(0) => bail!(
                "the study found no rule in those reviews; `rig guidance edit {}` takes your own",
                repo.name
            ),
            Learned::Version(number) => self.of.show(&store, &repo, Some(number)).await,
            Learned::NothingToStudy => bail!(
                "there is nothing to learn from: rig does not serve {0}, or no writer has reviewed its last 100 closed \
                pull requests in words; `rig guidance edit {0}` takes your own rules",
                repo.name
            ),
        }
    }
}

impl Command {
    pub async fn run(self, config: &Config) -> Result<()> {
        let (Self::Show { of, .. } | Self::Edit { of, .. } | Self::Rollback { of, .. }) = &self;
        let (store, repo) = &of.open(config).await?;
        match &self {
            Self::Show { history: false, version, .. } => return of.show(store, repo, *version).await,
            Self::Show { .. } => {
                return show_history(&guidance::history(store, repo, usize::MAX).await?, of.json);
            }
            Self::Edit { file, .. } => {
                let (base, text) = guidance::newest(store, repo)
                    .await?
                    .map(|it| (it.number, it.guidance.text()))
                    .unwrap_or_default();
                let (typed, draft) = new_text(file.as_ref(), &text)?;
                if let Err(error) = guidance::edit(store, repo, base, &typed, OPERATOR).await {
                    let kept = draft.map(|draft| draft.keep()).transpose()?;
                    return Err(error.context(kept.map_or("not saved".into(), |it| {
                        format!("not saved; your text is in {}", it.display())
                    })));
                }
            }
            Self::Rollback { version, .. } => {
                let to = version.unwrap_or(newest(store, repo).await?.number - 1);
                ensure!(
                    to > 0,
                    "there is no earlier version; `rig guidance edit {}` can empty it",
                    repo.name
                );
                guidance::roll_back(store, repo, to, 0, OPERATOR).await?;
            }
        }
        of.show(store, repo, None).await
    }
}

async fn newest(store: &Store, repo: &Repo) -> Result<Version> {
    guidance::newest(store, repo)
        .await?
        .with_context(|| format!("{0} has no guidance yet; run `rig learn {0}`", repo.name))
}

fn show_history(versions: &[Version], json: bool) -> Result<()> {
    let rows = versions
        .iter()
        .map(|it| [it.number.to_string(), format!("{:.0}", it.at), it.cause.clone(), it.by.clone()]);
    if json {
        say(serde_json::to_string_pretty(versions)?)
    } else {
        say(table([["VERSION", "AT", "WHAT", "BY"].map(String::from)].into_iter().chain(rows)))
    }
    Ok(())
}

/// With the editor's file, if it came from there.
fn new_text(file: Option<&PathBuf>, old: &str) -> Result<(String, Option<tempfile::TempPath>)> {
    if let Some(file) = file {
        let mut bytes = Vec::new();
        if file.as_os_str() == "-" {
            std::io::stdin().read_to_end(&mut bytes)?;
        } else {
            bytes = clients::read(file)?;
        }
        return Ok((settings_file::decode(&bytes), None));
    }
    let editor =
        ["VISUAL", "EDITOR"].iter().find_map(|name| std::env::var(name).ok().filter(|it| !it.is_empty()));
    let draft = tempfile::Builder::new().prefix("guidance-").suffix(".md").tempfile()?.into_temp_path();
    fs::write(&draft, old)?;
    // As git does, so that the variable may hold arguments.
    let script = format!("{} \"$1\"", editor.as_deref().unwrap_or("vi"));
    let ended = process::Command::new("/bin/sh").args(["-c", &script, "sh"]).arg(&draft).status()?;
    ensure!(ended.success(), "the editor failed, so nothing has changed; set EDITOR, or use --file");
    Ok((settings_file::decode(&fs::read(&draft)?), Some(draft)))
}
