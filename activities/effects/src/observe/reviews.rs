//! What rig's reviewer and people have said about a head.

use anyhow::Result;
use rig_github::{
    Ci, Identity, RepoApi,
    model::{Review, User},
};
use rig_lifecycle::{
    command::{self, Address, Command},
    gate::{Approval, PersonReview, ReviewVerdict, RigReview, Stance, is_same_change},
    marker::{Kind, Marker},
    messages,
    names::{REVIEW_STATUS, Sha},
};

use super::pull::Scene;
use crate::{Conductor, merge::refusal_as_value};

/// How many merges of the base in a row an approval outlives.
const MAX_UPDATES: usize = 20;

pub(crate) struct PublishedReview<'a> {
    pub verdict: RigReview,
    pub review: &'a Review,
    pub marker: Marker,

    pub cost_usd: f64,
}

pub(super) struct PeoplesWord {
    pub reviews: Vec<PersonReview>,
    pub approvals: Vec<Approval>,
    pub same_change: Vec<Sha>,
}

pub(crate) fn newest_rig_review<'a>(
    reviews: &'a [Review],
    reviewer: &Identity,
) -> Option<PublishedReview<'a>> {
    reviews.iter().rev().find_map(|review| {
        let (marker, _) =
            review.writing.marked_by(reviewer).filter(|(marker, _)| marker.kind == Kind::Review)?;
        let verdict = match review.state.as_str() {
            "DISMISSED" => ReviewVerdict::Incomplete,
            _ => ReviewVerdict::from_word(&marker.get::<String>("verdict")?),
        };
        let verdict = RigReview { head: marker.get("head")?, verdict };
        Some(PublishedReview { verdict, review, cost_usd: marker.get("cost").unwrap_or_default(), marker })
    })
}

impl Conductor {
    /// The branch's rules may count rig's review too, so one that a person has overruled is taken back.
    pub(super) async fn withdraw_review(&self, scene: &Scene<'_>, head: &Sha, ci: &Ci) -> Result<()> {
        let api = self.reviewer.repo(scene.api.repo());
        api.set_status(head, &ci.statuses, REVIEW_STATUS, "success", messages::OVERRULED).await?;
        let standing = (scene.conversation.reviews.iter())
            .rfind(|it| it.state != "COMMENTED" && it.writing.marked_by(api.identity()).is_some());
        if let Some(review) = standing.filter(|it| it.state == "CHANGES_REQUESTED")
            && let Err(why) = refusal_as_value(
                api.dismiss_review(scene.candidate.pr, review.id, messages::OVERRULED).await,
            )?
        {
            tracing::warn!("cannot dismiss rig's own review: {why}");
        }
        Ok(())
    }
    pub(super) async fn peoples_word(
        &self,
        scene: &Scene<'_>,
        head: &Sha,
        base_tip: Option<&Sha>,
    ) -> Result<PeoplesWord> {
        let reviews = person_reviews(scene).await?;
        let mut commands = Vec::new();
        for (comment, _) in &scene.conversation.comments {
            if let Address::Command(Command::Approve(typed)) = command::address(&comment.writing.body, None)
                && comment.id > scene.candidate.approvals_after
                && scene.writers.include(&comment.writing.user).await?
            {
                commands.push((comment, typed));
            }
        }
        let mut in_chat = scene.candidate.approval_in_chat.clone();
        if let Some(approval) = &in_chat
            && !scene.writers.include(&User::named(&approval.by)).await?
        {
            in_chat = None;
        }
        let has_approvals = !commands.is_empty()
            || in_chat.is_some()
            || reviews.iter().any(|review| review.stance == Stance::Approves);
        let same_change = match base_tip.filter(|_| has_approvals) {
            Some(base_tip) => earlier_heads_of_this_change(scene.api, head, base_tip).await?,
            None => Vec::new(),
        };
        let approvals = commands.into_iter().map(|(comment, typed)| {
            let head = match typed {
                Some(typed) => {
                    let is_named = |it: &&Sha| {
                        let is_agents = scene.candidate.last_push.as_ref() == Some(it);
                        scene.announcements.is_named(it, is_agents, &typed, comment.id, comment.created_at)
                    };
                    [head].into_iter().chain(&same_change).find(is_named).cloned()
                }
                None => scene.announcements.head_meant(
                    comment.id,
                    comment.created_at,
                    self.settings().timing.settle,
                ),
            };
            Approval { id: comment.id, by: comment.writing.user.login.clone(), head }
        });
        Ok(PeoplesWord { reviews, approvals: approvals.chain(in_chat).collect(), same_change })
    }
}

/// Walks back over merges of the base, as long as the PR's own diff stays the same.
async fn earlier_heads_of_this_change(api: &RepoApi, head: &Sha, base_tip: &Sha) -> Result<Vec<Sha>> {
    let mut earlier: Vec<Sha> = Vec::new();
    while earlier.len() < MAX_UPDATES
        && let [previous, merged] = &api.parents(earlier.last().unwrap_or(head)).await?[..]
        && api.compare(merged, base_tip).await?.contains_base()
        && let Some(now) = api.compare(base_tip, head).await?.changes()
        && api
            .compare(base_tip, previous)
            .await?
            .changes()
            .is_some_and(|before| is_same_change(&before, &now))
    {
        earlier.push(previous.clone());
    }
    Ok(earlier)
}

async fn person_reviews(scene: &Scene<'_>) -> Result<Vec<PersonReview>> {
    let mut reviews = Vec::new();
    for review in &scene.conversation.reviews {
        let stance = match review.state.as_str() {
            "APPROVED" => Stance::Approves,
            "CHANGES_REQUESTED" => Stance::Objects,
            "DISMISSED" => Stance::Dismissed,
            "COMMENTED" => Stance::Comments,
            _ => continue,
        };
        // With one token rig's reviewer has a person's account.
        let is_rigs = Marker::split(&review.writing.body).is_some()
            && matches!(stance, Stance::Approves | Stance::Comments);
        if !is_rigs && scene.writers.include(&review.writing.user).await? {
            let by = review.writing.user.login.clone();
            reviews.push(PersonReview { id: review.id, by, head: review.commit_id.clone(), stance });
        }
    }
    Ok(reviews)
}
