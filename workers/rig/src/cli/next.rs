//! `rig next`.

use std::time::SystemTime;

use anyhow::Result;
use rig_config::Config;
use rig_effects::Conductor;
use rig_lifecycle::{
    calls::Priority,
    issue::{NextAction, Verdict},
    messages,
    names::Item,
    reference::Reference,
};

use super::item;
use crate::{
    clients, conductor,
    exit::Exit,
    sign_in::{Role, SignedIn, sign_in},
    telemetry::say,
};
use rig_proto::Phase;

/// From the head of the queue, for one that can be worked.
const ITEMS_TRIED: usize = 25;

#[derive(clap::Args)]
#[command(
    after_help = "It prints one of step, gate, wait, done and blocked, and exits with 1 for blocked.\n\n\
    Examples:\n  rig next\n  rig next owner/repo#42 --json"
)]
pub struct Next {
    #[arg(help = format!("{} [default: the head of the queue]", item::HELP))]
    item: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Next {
    pub async fn run(self, config: &Config) -> Result<()> {
        let id = self.item.as_ref().map(|typed| item::read_id(typed, config)).transpose()?;
        let (temporal, store) = (clients::temporal(config, "rig-cli").await?, clients::store(config)?);
        let SignedIn { github, repos } = sign_in(config, Role::Dev).await?;
        let settings = config.settings(repos, store.find_rig_id().await?.unwrap_or_default(), None);
        let settings = rig_effects::preferences::read(&store).await?.under(&settings);
        let effects = conductor::effects(config, &github, store, &temporal, settings);
        let next_action = match id {
            Some(id) if temporal.health(&id).await?.is_some() => of_item(&effects, id).await?,
            Some(id) => {
                of_item(&effects, item::owner_of_pr(&temporal, &id).await?.map_or(id, |owner| owner.id))
                    .await?
            }
            None => of_the_queue(&effects).await?,
        };
        let json = serde_json::to_value(&next_action)?;
        match (self.json, &next_action.item) {
            (true, _) => say(json),
            (false, item) => {
                let (verdict, item) =
                    (json["verdict"].as_str().unwrap_or_default(), item.as_ref().map(|it| format!(" {it}")));
                say(format_args!("{verdict}{}: {}", item.unwrap_or_default(), next_action.reason))
            }
        }
        if next_action.verdict == Verdict::Blocked { Err(Exit::already_said()) } else { Ok(()) }
    }
}

async fn of_item(effects: &Conductor, id: String) -> Result<NextAction> {
    let item = id.parse::<Reference>().ok().and_then(|Reference { repo, number }| {
        Some(Item::new(effects.settings().repos.iter().find(|it| Some(&it.name) == repo.as_ref())?, number))
    });
    match item {
        Some(item) => effects.next_action(&item).await,
        None => {
            Ok(NextAction { verdict: Verdict::Blocked, reason: messages::no_such_issue(&id), item: Some(id) })
        }
    }
}

/// The first that can be worked, by priority and then age. If none can, the first that is not done.
async fn of_the_queue(effects: &Conductor) -> Result<NextAction> {
    let (running, mut queue) = (effects.temporal.issues(0).await?, Vec::new());
    for repo in &effects.settings().repos {
        for issue in
            effects.dev.repo(repo).open_issues_labelled(&effects.settings().labels.ready).await?.iter().rev()
        {
            let item = Item::new(repo, issue.number);
            let place = match running.iter().find(|run| run.is_running && run.id == item.to_string()) {
                Some(run) => (!run.status.is(Phase::Queued), Priority::of_watches(&run.watches), run.started),
                None if effects.open_attempt(&item).await?.is_none() => continue,
                None => (false, issue.priority().unwrap_or_default(), Some(SystemTime::now())),
            };
            queue.push((place, item));
        }
    }
    queue.sort_by_key(|(place, _)| *place);
    let mut first = None;
    for (_, item) in queue.iter().take(ITEMS_TRIED) {
        match effects.next_action(item).await? {
            next_action if next_action.verdict == Verdict::Step => return Ok(next_action),
            next_action if next_action.verdict != Verdict::Done => first = first.or(Some(next_action)),
            _ => {}
        }
    }
    Ok(first.unwrap_or(NextAction {
        verdict: Verdict::Done,
        item: None,
        reason: messages::NOTHING_QUEUED.into(),
    }))
}
