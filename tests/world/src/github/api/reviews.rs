//! Reviews of a PR.

use serde_json::{Value, json};

use super::{comments, pulls, review_comments};
use crate::github::{
    accounts::Account,
    call::{Answer, Call, Refusal, ok},
    forge::Forge,
    records::{Act, Review, ReviewComment, ReviewState},
};

/// A pending review shows only to its author.
fn is_visible(review: &Review, call: &Call) -> bool {
    review.state != ReviewState::Pending || review.submitted.by == *call.actor()
}

pub fn named(forge: &Forge, call: &Call) -> Result<Review, Refusal> {
    let review = &forge.repo.reviews[&call.key_in(&forge.repo.reviews, "review_id")?];
    let found = review.pull == pulls::named(forge, call)?.number && is_visible(review, call);
    found.then(|| review.clone()).ok_or_else(Refusal::not_found)
}

pub fn list(forge: &mut Forge, call: &Call) -> Answer {
    let number = pulls::named(forge, call)?.number;
    let reviews =
        forge.repo.reviews.values().filter(|review| review.pull == number && is_visible(review, call));
    Ok(call.page(reviews, |review| forge.review_view(review)))
}

pub fn get(forge: &mut Forge, call: &Call) -> Answer {
    ok(forge.review_view(&named(forge, call)?))
}

pub fn create(forge: &mut Forge, call: &Call) -> Answer {
    let pull = pulls::named(forge, call)?;
    let (number, commit) = (pull.number, call.text("commit_id").unwrap_or(&pull.head_sha).to_owned());
    let pending = |review: &Review| {
        review.pull == number && review.state == ReviewState::Pending && is_visible(review, call)
    };
    if forge.repo.reviews.values().any(pending) {
        return Err(Refusal::unprocessable("User can only have one pending review per pull request"));
    }
    // One comment that has no place in the diff loses the whole review.
    let places = review_comments::locate(forge, pull, &commit, call.list("comments"))
        .map_err(|why| Refusal::unprocessable(&why))?;
    let body = call
        .prose("Review")
        .map_err(|_| Refusal::unprocessable("Body is too long (maximum is 65536 characters)"))?;
    let state = verdict(forge, call, number, !body.trim().is_empty() || !places.is_empty())?;

    let review = Review {
        id: forge.next_id(),
        pull: number,
        commit,
        state,
        body,
        submitted: Act::now(call.actor()),
        last_edit: None,
    };
    for (draft, place) in call.list("comments").iter().zip(places) {
        let comment =
            comments::compose(forge, call, number, draft["body"].as_str().unwrap_or_default().to_owned());
        forge
            .repo
            .review_comments
            .insert(comment.id, ReviewComment { comment, review: review.id, reply_to: None, place });
    }
    ok(publish(forge, call, review))
}

/// The state that the request's `event` gives a review. Without one it stays pending.
fn verdict(forge: &Forge, call: &Call, number: u64, says_something: bool) -> Result<ReviewState, Refusal> {
    let own = forge.repo.issues[&number].opened.by == *call.actor();
    match call.text("event") {
        None => Ok(ReviewState::Pending),
        Some("APPROVE") if own => Err(Refusal::unprocessable("Review Can not approve your own pull request")),
        Some("APPROVE") => Ok(ReviewState::Approved),
        Some("REQUEST_CHANGES") if own => {
            Err(Refusal::unprocessable("Review Can not request changes on your own pull request"))
        }
        Some(_) if !says_something => Err(Refusal::unprocessable("Review body is required for this event")),
        Some("REQUEST_CHANGES") => Ok(ReviewState::ChangesRequested),
        Some(_) => Ok(ReviewState::Commented),
    }
}

/// Stores a review and, unless it is pending, makes it and its comments known.
pub fn publish(forge: &mut Forge, call: &Call, review: Review) -> Value {
    forge.repo.reviews.insert(review.id, review.clone());
    if review.state != ReviewState::Pending {
        forge.repo.pull_mut(review.pull).requested_reviewers.retain(|reviewer| reviewer != call.actor());
        announce(forge, call.actor(), &review, "submitted");
        for comment in forge.repo.review_comments.values().filter(|comment| comment.review == review.id) {
            review_comments::announce(forge, call, comment, "created");
        }
    }
    forge.review_view(&review)
}

fn announce(forge: &mut Forge, actor: &Account, review: &Review, action: &str) {
    forge.repo.touch(review.pull);
    let mut view = forge.review_view(review);
    // Webhooks spell the state in lower case.
    view["state"] = view["state"].as_str().map(str::to_lowercase).into();
    let payload =
        json!({ "review": view, "pull_request": forge.listed_pull_view(&forge.repo.pulls[&review.pull]) });
    forge.announce(&format!("pull_request_review.{action}"), actor, payload);
}

fn pending(forge: &Forge, call: &Call) -> Result<Review, Refusal> {
    let review = Some(named(forge, call)?).filter(|review| review.state == ReviewState::Pending);
    review.ok_or_else(|| Refusal::unprocessable("The review is not pending"))
}

pub fn submit(forge: &mut Forge, call: &Call) -> Answer {
    let mut review = pending(forge, call)?;
    review.body = call.text("body").map_or(review.body, str::to_owned);
    let has_comments = forge.repo.review_comments.values().any(|comment| comment.review == review.id);
    review.state = verdict(forge, call, review.pull, has_comments || !review.body.trim().is_empty())?;
    review.submitted = Act::now(call.actor());
    ok(publish(forge, call, review))
}

pub fn delete_pending(forge: &mut Forge, call: &Call) -> Answer {
    let review = pending(forge, call)?;
    forge.repo.reviews.remove(&review.id);
    forge.repo.review_comments.retain(|_, comment| comment.review != review.id);
    ok(forge.review_view(&review))
}

pub fn update(forge: &mut Forge, call: &Call) -> Answer {
    let mut review = named(forge, call)?;
    if review.submitted.by != *call.actor() && !call.caller.ranks(crate::Role::Write) {
        return Err(Refusal::unprocessable("Only its author or a writer can edit a review"));
    }
    review.last_edit = Some(Act::now(call.actor()));
    review.body = call.text("body").unwrap_or_default().to_owned();
    forge.repo.reviews.insert(review.id, review.clone());
    if review.state != ReviewState::Pending {
        announce(forge, call.actor(), &review, "edited");
    }
    ok(forge.review_view(&review))
}

pub fn dismiss(forge: &mut Forge, call: &Call) -> Answer {
    let review = named(forge, call)?;
    if !matches!(review.state, ReviewState::Approved | ReviewState::ChangesRequested) {
        return Err(Refusal::unprocessable("Only an approval or a request for changes can be dismissed"));
    }
    forge.dismiss_review(review, call.actor(), call.text("message"));
    get(forge, call)
}

impl Forge {
    pub fn dismiss_review(&mut self, mut review: Review, actor: &Account, message: Option<&str>) {
        let was = if review.state == ReviewState::Approved { "approved" } else { "changes_requested" };
        review.state = ReviewState::Dismissed;
        self.repo.reviews.insert(review.id, review.clone());
        let dismissed = json!({ "state": was, "review_id": review.id, "dismissal_message": message });
        self.record_event(review.pull, "review_dismissed", actor, json!({ "dismissed_review": dismissed }));
        announce(self, actor, &review, "dismissed");
    }
}
