//! Giving a person a paused session's work, and saving what they give back as its next checkpoint.

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::{Context, Result, ensure};
use rig_agents::own_session;
use rig_git::{Mirror, PersonsClone};
use rig_github::GitHub;
use rig_lifecycle::{
    calls::{Feedback, HandBack},
    issue::Details,
    names::{Attempt, Sha},
};
use rig_store::Store;
use serde::{Deserialize, Serialize};

use super::{
    checkpoint::{Checkpoint, Checkpoints, Place},
    recap::finished_turns,
    sources::Tips,
};
use crate::worker::remote;

const RECEIPT: &str = ".git/rig-takeover.json";

/// What a clone was made from.
#[derive(Serialize, Deserialize)]
pub struct Receipt {
    pub attempt: Attempt,
    /// That of the newest checkpoint at the time.
    epoch: Option<u32>,
    branch: String,
    trunk_tip: Sha,
}

impl Receipt {
    pub fn read(clone: &Path) -> Result<Self> {
        let bytes = fs::read(clone.join(RECEIPT));
        Ok(serde_json::from_slice(
            &bytes.with_context(|| format!("`rig takeover` did not make {}", clone.display()))?,
        )?)
    }
}

/// `clone` is an absolute path that is free. `variables` are the person's. Returns the command that resumes the
/// conversation, if there is one.
pub async fn take_over(
    store: &Store,
    github: &GitHub,
    item: &Details,
    clone: &Path,
    variables: &BTreeMap<String, String>,
) -> Result<Option<String>> {
    let (attempt, session) = (&item.attempt, &item.session);
    ensure!(!session.branch.is_empty(), "{} has no branch to work on just now", attempt.item);
    let checkpoints = Checkpoints { store, attempt };
    let place = checkpoints.newest().await?;
    let (agent, transcript, work) = match place {
        Some(place) => {
            let saved =
                checkpoints.load(place).await?.context("the agent's checkpoint in the store is damaged")?;
            (saved.agent, saved.transcript, saved.work.filter(|_| item.is_of_this_branch(place.0)))
        }
        None => Default::default(),
    };

    // The clone gets its name only once it is whole.
    let parent = clone.parent().context("that is no place for a clone")?;
    let scratch =
        tempfile::tempdir_in(parent).with_context(|| format!("cannot write in {}", parent.display()))?;
    let (mirror, remote) =
        (Mirror::open(scratch.path().join("mirror")).await?, remote(github, &attempt.item.repo).await?);
    let tips = Tips::fetch(&mirror, &remote, &session.branch, &session.base, session.stack.as_ref()).await?;
    let start =
        tips.branch.as_ref().or(session.stack.as_ref().map(|it| &it.lower.foundation)).unwrap_or(&tips.base);
    let mut commits = (start, start);
    if let Some(work) = &work {
        mirror.import(&work.pack, &work.uncommitted).await?;
        let is_outdated = *start != work.head
            && mirror.contains(start, &work.head).await?
            && mirror.changed_paths(&work.head, &work.uncommitted).await?.is_empty();
        commits = if is_outdated { commits } else { (&work.head, &work.uncommitted) };
    }
    for id in checkpoints.large_file_ids().await? {
        mirror.add_large_file(&checkpoints.large_file(&id).await?)?;
    }
    let mut branches = vec![(session.base.as_str(), &tips.base)];
    branches.extend(tips.branch.iter().map(|tip| (session.branch.as_str(), tip)));
    let draft = scratch.path().join("clone");
    fs::create_dir(&draft)?;
    PersonsClone(&draft).create(mirror, &remote.url, &session.branch, &branches, commits).await?;
    let (epoch, branch) = (place.map(|it| it.0), session.branch.clone());
    fs::write(
        draft.join(RECEIPT),
        serde_json::to_vec(&Receipt {
            attempt: attempt.clone(),
            epoch,
            branch,
            trunk_tip: tips.trunk.clone(),
        })?,
    )?;
    fs::rename(&draft, clone).with_context(|| format!("cannot make {}", clone.display()))?;
    let give = || own_session(agent, variables, attempt.session_id())?.give(clone, &transcript);
    (!transcript.is_empty()).then(give).transpose()
}

/// Saves the clone's commits and the conversation, and returns what the item is to be told.
pub async fn hand_back(
    store: &Store,
    item: &Details,
    clone: &Path,
    variables: &BTreeMap<String, String>,
    by: &str,
) -> Result<HandBack> {
    let (attempt, receipt) = (&item.attempt, Receipt::read(clone)?);
    let checkpoints = Checkpoints { store, attempt };
    let newest = checkpoints.newest().await?;
    // One that is later than the item knows of is from a hand-back that did not get through.
    let is_as_it_was = newest
        .map(|it| it.0)
        .filter(|epoch| Some(*epoch) != receipt.epoch)
        .is_none_or(|epoch| epoch > item.session.epoch);
    ensure!(
        is_as_it_was && receipt.attempt == *attempt && receipt.branch == item.session.branch,
        "the item has gone on since that clone was made, and this would undo that. Take it over into a new folder, \
         and pull your commits from this one"
    );
    let work = Some(PersonsClone(clone).commits(&receipt.branch, &receipt.trunk_tip).await?);
    let saved = match newest {
        Some(place) => checkpoints.load(place).await?,
        None => None,
    };
    let (agent, as_it_was) = saved.map(|it| (it.agent, it.transcript)).unwrap_or_default();
    let conversation = own_session(agent, variables, attempt.session_id())?.take()?;
    let transcript = conversation.map_or(as_it_was, |it| store.mask().text(&it).into_owned().into_bytes());
    let epoch = newest.map_or(0, |it| it.0).max(item.session.epoch) + 1;
    // A worker that was cut off sees a later try, and saves nothing.
    store.put(&attempt.key(format!("tries/{epoch}")), &by).await?;
    checkpoints.write(Place(epoch, 0), 0, Checkpoint { agent, transcript, work }).await?;
    let note = attempt.key(format!("handback-{epoch}"));
    store.put(&note, &Feedback::HandedBack { by: by.into() }).await?;
    let finished_turns = finished_turns(store, &attempt.path()).await?.len().try_into()?;
    Ok(HandBack { attempt: attempt.id, by: by.into(), epoch, finished_turns, note })
}
