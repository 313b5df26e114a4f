//! Gathering the gate's facts about a PR, running it, and showing its verdict.

use anyhow::{Context, Result};
use jiff::Timestamp;
use rig_github::{
    Ci, RepoApi,
    model::{Branch, Pull, Repository},
};
use rig_lifecycle::{
    calls::{Candidate, ChecksSeen, PrSeen},
    gate::{
        self, Announcements, Busy, Defect, Facts, Lineage, MergeState, PrEnd, Refusal, Requirement, Rules,
        Verdict,
    },
    messages,
    names::{Attempt, GATE_STATUS, Sha, digest},
    settings::policy::{ApprovalMode, Policy},
};

use super::{Writers, conversation::Conversation, reviews::newest_rig_review};
use crate::Conductor;

/// What one look has at hand.
pub(super) struct Scene<'a> {
    pub api: &'a RepoApi,
    pub attempt: &'a Attempt,
    pub candidate: &'a Candidate,
    pub repository: &'a Repository,
    pub policy: &'a Policy,
    pub conversation: &'a Conversation,
    pub announcements: &'a Announcements,
    pub writers: &'a Writers<'a>,
    /// The item whose broken smoke check holds the repo's merges.
    pub held_by: Option<u64>,
}

pub(crate) struct Judged {
    pub pull: Pull,
    pub rules: Rules,
    pub verdict: Verdict,
    pub seen: PrSeen,
}

impl Conductor {
    pub(super) async fn judge(
        &self,
        scene: &Scene<'_>,
        mut pull: Pull,
        busy: Option<Busy>,
    ) -> Result<Judged> {
        let Scene { api, candidate, policy, .. } = *scene;
        let head = pull.head.sha.clone();
        let (ci, (base, mut rules)) =
            tokio::try_join!(async { Ok(api.ci(&head).await?) }, base_and_rules(scene, &pull))?;
        let showed_green = ci.statuses.iter().any(|it| it.context == GATE_STATUS && it.state == "success");
        // Only GraphQL shows the queue of a classic protection.
        let may_have_a_queue = rules.merge_queue || base.as_ref().is_some_and(|it| it.protected);
        let may_be_queued = may_have_a_queue && (showed_green || candidate.was_enqueued);
        let is_queued = may_be_queued && api.is_queued(pull.number).await?;
        if may_be_queued && !is_queued {
            // It may have left the queue by being merged, since it was read.
            pull = Some(api.pull(pull.number).await?).filter(|now| now.head.sha == head).unwrap_or(pull);
        }
        rules.merge_queue |= is_queued;
        // GitHub works this out anew whenever the queue moves the base.
        pull.mergeable = pull.mergeable.or(is_queued.then_some(true));

        let (mut facts, checks_seen) = self.facts(scene, &pull, &ci, base.as_ref(), rules, busy).await?;
        let mut verdict = gate::gate(&facts, policy);
        let is_nearly_cleared =
            |it: &Refusal| it.leaves_it_to_github() || *it == Refusal::Repair(Defect::Behind);
        if let Some(base) =
            base.as_ref().filter(|_| !is_queued && verdict.refusal().is_none_or(is_nearly_cleared))
        {
            api.add_classic_review_rules(base, &mut facts.rules).await?;
            if facts.rules.resolved_threads {
                facts.unresolved_threads =
                    api.review_threads(pull.number).await?.iter().filter(|it| !it.is_resolved).count();
            }
            verdict = gate::gate(&facts, policy);
        }

        let refusal = verdict.refusal();
        let is_green = refusal.is_none_or(Refusal::leaves_it_to_github);
        if pull.is_open() && facts.lineage != Lineage::Precedes {
            let state = if is_green { "success" } else { "pending" };
            api.set_status(&head, &ci.statuses, GATE_STATUS, state, &messages::gate_description(refusal))
                .await?;
        }
        if pull.is_open() && facts.is_overridden(Requirement::Review) {
            self.withdraw_review(scene, &head, &ci).await?;
        }
        if is_queued && !is_green {
            api.dequeue(&pull).await?;
        }

        let review = newest_rig_review(&scene.conversation.reviews, self.reviewer.identity());
        let (evidence, base_seen) = match (refusal, &review, &base) {
            (Some(Refusal::Repair(Defect::FailedChecks(_))), _, Some(base)) => {
                let (key, base) = self.examine_failures(scene, &ci, &facts, base).await?;
                (Some(key), Some(base))
            }
            (Some(Refusal::Repair(Defect::Findings)), Some(review), _) => {
                (Some(self.keep_findings(scene, review).await?), None)
            }
            _ => (None, None),
        };
        let review_summary = match review.as_ref().filter(|it| self.chat.is_some() && it.verdict.head == head)
        {
            Some(review) => self.keep_summary(scene.attempt, review).await?,
            None => None,
        };
        let seen = PrSeen {
            checklist: gate::Checklist::of(&facts, policy),
            review_summary,
            refusal: refusal.cloned(),
            evidence,
            checks: checks_seen,
            review: facts.review.as_ref().filter(|review| review.head == head).map(|review| review.verdict),
            review_cost_usd: review.map_or(0.0, |review| review.cost_usd),
            base: base_seen,
            ignored_failures: gate::ignored_failures(&facts, policy),
            draft: gate::draft(&facts, policy, &verdict, pull.draft),
            is_queued: is_queued && is_green,
            merged_uncleared: pull.merged_at.is_some() && !showed_green,
            head,
        };
        Ok(Judged { pull, rules: facts.rules, verdict, seen })
    }

    async fn facts(
        &self,
        scene: &Scene<'_>,
        pull: &Pull,
        ci: &Ci,
        base: Option<&Branch>,
        rules: Rules,
        busy: Option<Busy>,
    ) -> Result<(Facts, ChecksSeen)> {
        let Scene { api, candidate, policy, .. } = *scene;
        let (head, checks, now) = (&pull.head.sha, ci.checks(), Timestamp::now());
        let digest = digest(&format!("{head}{:?}", gate::counted_checks(&checks, policy, &rules)));
        let since = candidate
            .checks
            .as_ref()
            .filter(|before| before.digest == digest)
            .map_or(now, |before| before.since);

        let base_tip = base.map(|base| &base.commit.sha);
        let against_base =
            match base_tip.filter(|_| rules.up_to_date || policy.approval == ApprovalMode::Auto) {
                Some(tip) => Some(api.compare(tip, head).await?),
                None => None,
            };
        let people = self.peoples_word(scene, head, base_tip).await?;
        let facts = Facts {
            pull: gate::Pull {
                end: (!pull.is_open()).then_some(if pull.merged_at.is_some() {
                    PrEnd::Merged
                } else {
                    PrEnd::Closed
                }),
                head: head.clone(),
                base: pull.base.branch.clone(),
                is_a_persons_draft: is_a_persons_draft(api, pull, candidate.own_drafts).await?,
                labels: pull.labels.iter().map(|label| label.name.clone()).collect(),
                mergeable: pull.mergeable,
                state: merge_state(pull),
                is_behind: against_base.as_ref().is_some_and(|it| !it.contains_base()),
            },
            base: candidate.base.clone(),
            held_by: scene.held_by,
            busy,
            lineage: lineage(api, candidate.last_push.as_ref().filter(|_| pull.is_open()), head).await?,
            rules,
            checks,
            checks_settled: now.duration_since(since) >= self.settings().timing.settle,
            checks_are_partial: ci.is_partial,
            review: newest_rig_review(&scene.conversation.reviews, self.reviewer.identity())
                .map(|review| review.verdict),
            reviews: people.reviews,
            approvals: people.approvals,
            same_change: people.same_change,
            unresolved_threads: 0,
            words: candidate.words.clone(),
            changed_paths: against_base.and_then(|it| it.changes()).map(|files| {
                files.into_iter().flat_map(|file| [Some(file.path), file.old_path]).flatten().collect()
            }),
        };
        Ok((facts, ChecksSeen { digest, since }))
    }
}

/// An ended PR needs neither, and its base may be gone.
async fn base_and_rules(scene: &Scene<'_>, pull: &Pull) -> Result<(Option<Branch>, Rules)> {
    if !pull.is_open() {
        return Ok((None, Rules::default()));
    }
    let base = scene.api.branch(&pull.base.branch).await?.context("the pull request's base is gone")?;
    let rules = scene.api.rules(scene.repository, &base).await?;
    Ok((Some(base), rules))
}

fn merge_state(pull: &Pull) -> MergeState {
    match pull.mergeable_state.as_deref() {
        Some("clean" | "has_hooks") => MergeState::Clean,
        Some("blocked") => MergeState::Blocked,
        Some("behind") => MergeState::Behind,
        _ => MergeState::Other,
    }
}

/// Told by counting, since with one token rig and the person are the same account.
async fn is_a_persons_draft(api: &RepoApi, pull: &Pull, own_drafts: Option<usize>) -> Result<bool> {
    let Some(own) = own_drafts.filter(|_| pull.draft) else { return Ok(pull.draft) };
    Ok(api.issue_events(pull.number).await?.iter().filter(|event| event.event == "convert_to_draft").count()
        > own)
}

async fn lineage(api: &RepoApi, last_push: Option<&Sha>, head: &Sha) -> Result<Lineage> {
    let Some(last_push) = last_push.filter(|pushed| *pushed != head) else { return Ok(Lineage::Contains) };
    Ok(match api.compare(last_push, head).await? {
        comparison if comparison.contains_base() => Lineage::Contains,
        comparison if comparison.status == "behind" => Lineage::Precedes,
        _ => Lineage::Rewritten,
    })
}
