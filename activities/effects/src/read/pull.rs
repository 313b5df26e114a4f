//! The facts about a PR that the gate is given.

use crate::{Conductor, keys::foundation_key};
use anyhow::{Context, Result};
use jiff::Timestamp;
use rig_github::{
    Ci, RepoApi,
    model::{Branch, Repository},
};
use rig_lifecycle::{
    calls::Candidate,
    facts::{AgainstBase, Pull, PullFacts, ReviewRules},
    gate::{self, Lineage, Rules, is_same_change},
    names::{Item, Sha},
};

/// How many merges of the base in a row an approval outlives.
const MAX_UPDATES: usize = 20;

/// GitHub's own replies, which later reads and writes need and the rules do not.
pub(crate) struct PullReads {
    pub ci: Ci,
    /// `None` once the PR has ended, when its base may be gone.
    pub base: Option<Branch>,
}

pub(super) async fn read(
    api: &RepoApi,
    repository: &Repository,
    candidate: &Candidate,
) -> Result<(PullFacts, PullReads)> {
    let mut pull = api.pull(candidate.pr).await?;
    let head = pull.head.sha.clone();
    let base_and_rules = async {
        if !pull.is_open() {
            return anyhow::Ok((None, Rules::default()));
        }
        let base = api.branch(&pull.base.branch).await?.context("the pull request's base is gone")?;
        let rules = api.rules(repository, &base).await?;
        Ok((Some(base), rules))
    };
    let (ci, (base, rules)) = tokio::try_join!(async { Ok(api.ci(&head).await?) }, base_and_rules)?;
    let checks = ci.checks();

    let may_be_queued =
        may_have_a_queue(base.as_ref(), &rules) && (gate::is_green(&checks) || candidate.was_enqueued);
    let is_queued = may_be_queued && api.is_queued(pull.number).await?;
    if may_be_queued && !is_queued {
        // It may have left the queue by being merged, since it was read.
        pull = Some(api.pull(pull.number).await?).filter(|now| now.head.sha == head).unwrap_or(pull);
    }
    let is_held_as_a_draft = pull.draft && candidate.own_drafts.is_some();
    let facts = PullFacts {
        events: if is_held_as_a_draft { api.issue_events(pull.number).await? } else { Vec::new() },
        checks,
        checks_are_partial: ci.is_partial,
        base_tip: base.as_ref().map(|base| base.commit.sha.clone()),
        rules,
        is_queued,
        lineage: lineage(api, candidate.last_push.as_ref().filter(|_| pull.is_open()), &head).await?,
        pull,
    };
    Ok((facts, PullReads { ci, base }))
}

/// Only GraphQL shows the queue of a classic protection, so any protected branch may have one.
pub(crate) fn may_have_a_queue(base: Option<&Branch>, rules: &Rules) -> bool {
    rules.merge_queue || base.is_some_and(|it| it.protected)
}

async fn lineage(api: &RepoApi, last_push: Option<&Sha>, head: &Sha) -> Result<Lineage> {
    let Some(last_push) = last_push.filter(|pushed| *pushed != head) else { return Ok(Lineage::Contains) };
    Ok(match api.compare(last_push, head).await? {
        comparison if comparison.contains_base() => Lineage::Contains,
        comparison if comparison.status == "behind" => Lineage::Precedes,
        _ => Lineage::Rewritten,
    })
}

pub(super) async fn against_base(api: &RepoApi, facts: &PullFacts, base: &Branch) -> Result<AgainstBase> {
    let comparison = api.compare(&base.commit.sha, &facts.pull.head.sha).await?;
    let is_behind = !comparison.contains_base();
    let changed_paths = comparison
        .changes()
        .map(|files| files.into_iter().flat_map(|file| [Some(file.path), file.old_path]).flatten().collect());
    Ok(AgainstBase { is_behind, changed_paths })
}

impl Conductor {
    /// Walks back over merges of the base, as long as the PR's own diff stays the same. The own diff of a head that was
    /// stacked is the one against its foundation, since that is what people were shown.
    pub(super) async fn earlier_heads(&self, api: &RepoApi, pull: &Pull, base: &Branch) -> Result<Vec<Sha>> {
        let (pr, head, mut earlier) = (Item::new(api.repo(), pull.number), &pull.head.sha, Vec::<Sha>::new());
        let mut base_then = base.commit.sha.clone();
        while earlier.len() < MAX_UPDATES
            && let [previous, merged] = &api.parents(earlier.last().unwrap_or(head)).await?[..]
            && api.compare(merged, &base_then).await?.contains_base()
        {
            base_then = self.store.find(&foundation_key(&pr, previous)).await?.unwrap_or(base_then);
            let (now, before) =
                (api.changes(&base.commit.sha, head).await?, api.changes(&base_then, previous).await?);
            if !now.zip(before).is_some_and(|(now, before)| is_same_change(&before, &now)) {
                break;
            }
            earlier.push(previous.clone());
        }
        Ok(earlier)
    }
}

pub(super) async fn review_rules(
    api: &RepoApi,
    pr: u64,
    base: &Branch,
    mut rules: Rules,
) -> Result<ReviewRules> {
    api.add_classic_review_rules(base, &mut rules).await?;
    let threads = if rules.resolved_threads { api.review_threads(pr).await? } else { Vec::new() };
    Ok(ReviewRules { rules, unresolved_threads: threads.iter().filter(|it| !it.is_resolved).count() })
}

/// A commit becomes the head no sooner than it is made, or than a forced push first brings it.
pub(super) async fn arrival(api: &RepoApi, facts: &PullFacts, commit: &Sha) -> Result<Timestamp> {
    let (made, events) = tokio::try_join!(api.committed_at(commit), api.issue_events(facts.pull.number))?;
    let forced =
        events.iter().find(|it| it.event == "head_ref_force_pushed" && it.commit_id.as_ref() == Some(commit));
    Ok(made.unwrap_or(Timestamp::MAX).max(forced.map_or(Timestamp::MIN, |it| it.created_at)))
}
