//! `rig digest`.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use rig_config::Config;
use rig_effects::digest as kept;
use rig_lifecycle::{
    messages,
    names::RepoName,
    reports::digest::{self, DigestRequest, Progress, Row, Summary, Tables},
    settings::settings_file,
};
use rig_temporal::{Job, Temporal};

use super::days::Days;
use crate::{clients, exit::Exit, telemetry::say};

const DAYS: u16 = 7;
const PACE: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    after_help = "Without --from it covers 7 days. It needs a conductor, and exits with 1 if a repository could not be read.\n\n\
    Example:\n  rig digest --repo owner/a --repo owner/b --from 2030-01-01 --to 2030-01-07 --out january"
)]
pub struct Digest {
    #[command(subcommand)]
    command: Option<Command>,
    /// May be given several times [default: the config's]
    #[arg(long = "repo", value_name = "OWNER/NAME")]
    repos: Vec<RepoName>,
    #[command(flatten)]
    days: Days,
    #[command(flatten)]
    output: Output,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Write a folder's report.md again, from its tables alone
    Render {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Copy a digest out of the store
    Fetch {
        /// [default: the newest]
        run: Option<String>,
        #[command(flatten)]
        output: Output,
    },
}

#[derive(clap::Args)]
struct Output {
    /// The folder to copy it to [default: digest-RUN]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print summary.json
    #[arg(long)]
    json: bool,
}

impl Digest {
    pub async fn run(self, config: &Config) -> Result<()> {
        match self.command {
            Some(Command::Render { folder }) => render(&folder),
            Some(Command::Fetch { run, output }) => {
                let store = clients::store(config)?;
                let found = match run {
                    Some(run) => kept::summary(&store, &run).await?,
                    None => kept::summaries(&store, 1).await?.pop(),
                };
                output
                    .deliver(config, &found.context("the store has no such digest; `rig digest` makes one")?)
                    .await
            }
            None => {
                self.output.check()?;
                self.output.deliver(config, &self.make(config).await?).await
            }
        }
    }

    async fn make(&self, config: &Config) -> Result<Summary> {
        let mut repos =
            if self.repos.is_empty() { clients::served_repos(config).await? } else { self.repos.clone() };
        repos.sort();
        repos.dedup();
        if repos.is_empty() {
            return Err(Exit::BadInput.because(anyhow!("no repository is named; add --repo owner/name")));
        }
        let input = DigestRequest { repos, days: digest::Days::Of(self.days.or_last(DAYS)?) };
        let job = Job {
            workflow_type: digest::WORKFLOW_TYPE,
            id: format!("digest/{}", uuid::Uuid::new_v4().simple()),
            input,
        };
        let temporal = clients::temporal(config, "rig-cli").await?;
        clients::require_conductor(&temporal).await?;
        temporal.start(&job).await?;

        let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} pull requests")?;
        let bar = ProgressBar::new(0).with_style(style);
        let summary = tokio::select! {
            summary = temporal.result(&job.id) => summary,
            never = show_progress(&temporal, &job.id, &bar) => never,
        };
        bar.finish_and_clear();
        summary
    }
}

async fn show_progress(temporal: &Temporal, id: &str, bar: &ProgressBar) -> ! {
    loop {
        tokio::time::sleep(PACE).await;
        if !bar.is_hidden()
            && let Some(Progress { done, total }) = temporal.ask(id, digest::PROGRESS_QUERY).await
        {
            bar.set_length(total as u64);
            bar.set_position(done as u64);
        }
    }
}

impl Output {
    /// Two runs in one folder would pass for one.
    fn check(&self) -> Result<()> {
        match self
            .out
            .as_ref()
            .filter(|it| it.is_file() || it.join("summary.json").exists() || it.join(kept::REPORT).exists())
        {
            Some(taken) => Err(Exit::BadInput.because(anyhow!(
                "{} is a file, or holds a digest already; choose another --out",
                taken.display()
            ))),
            None => Ok(()),
        }
    }

    async fn deliver(&self, config: &Config, summary: &Summary) -> Result<()> {
        self.check()?;
        let (store, run) = (clients::store(config)?, &summary.run.id);
        let (folder, files) =
            (self.out.clone().unwrap_or(format!("digest-{run}").into()), kept::files(&store, run).await?);
        ensure!(
            !files.is_empty(),
            "the digest {run} is not in {}; use the conductor's `[store]`",
            clients::store_name(config)
        );
        for name in files {
            let (file, bytes) = (folder.join(&name), kept::file(&store, run, &name).await?);
            (fs::create_dir_all(file.parent().unwrap_or(&folder)).and_then(|()| fs::write(&file, bytes)))
                .with_context(|| {
                    format!("cannot write {}; try `rig digest fetch {run} --out DIR`", file.display())
                })?;
        }
        if self.json {
            say(serde_json::to_string_pretty(summary)?)
        } else {
            say(format_args!(
                "{}\nThe report: {}",
                messages::digest_in_short(summary),
                folder.join(kept::REPORT).display()
            ))
        }
        if summary.failed.is_empty() { Ok(()) } else { Err(Exit::already_said()) }
    }
}

fn render(folder: &Path) -> Result<()> {
    let tables =
        Tables { pulls: read_table(folder)?, reviews: read_table(folder)?, comments: read_table(folder)? };
    let file = folder.join(kept::REPORT);
    fs::write(&file, digest::report(&tables)).with_context(|| format!("cannot write {}", file.display()))?;
    say(file.display());
    Ok(())
}

fn read_table<R: Row>(folder: &Path) -> Result<Vec<R>> {
    let file = folder.join(format!("{}.jsonl", R::TABLE));
    let text = settings_file::decode(&clients::read(&file).context("that is not a digest's folder")?);
    let rows = serde_json::Deserializer::from_str(&text).into_iter().collect::<Result<_, _>>();
    rows.with_context(|| format!("{} is damaged; `rig digest fetch` copies it again", file.display()))
}
