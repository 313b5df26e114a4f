//! Comments on the lines of a PR's diff.

use serde_json::{Value, json};

use super::{comments, pulls, reviews};
use crate::{
    diff::{self, FileDiff},
    github::{
        call::{Answer, Call, Refusal, created, no_content, ok},
        forge::Forge,
        records::{Act, Place, Pull, Review, ReviewComment, ReviewState, Time},
        views::{identity, merged},
    },
};

const RESOURCE: &str = "PullRequestReviewComment";

fn named(forge: &Forge, call: &Call) -> Result<ReviewComment, Refusal> {
    Ok(forge.repo.review_comments[&call.key_in(&forge.repo.review_comments, "comment_id")?].clone())
}

fn page<'a>(forge: &Forge, call: &Call, all: impl Iterator<Item = &'a ReviewComment>) -> Answer {
    Ok(call.page(comments::select(call, all, |it| &it.comment), |it| forge.review_comment_view(it)))
}

pub fn list_all(forge: &mut Forge, call: &Call) -> Answer {
    page(forge, call, forge.repo.published_review_comments())
}

pub fn list(forge: &mut Forge, call: &Call) -> Answer {
    let number = pulls::named(forge, call)?.number;
    page(forge, call, forge.repo.published_review_comments().filter(|it| it.comment.issue == number))
}

pub fn list_of_review(forge: &mut Forge, call: &Call) -> Answer {
    let review = reviews::named(forge, call)?.id;
    page(forge, call, forge.repo.review_comments.values().filter(|it| it.review == review))
}

pub fn get(forge: &mut Forge, call: &Call) -> Answer {
    ok(forge.review_comment_view(&named(forge, call)?))
}

pub fn create(forge: &mut Forge, call: &Call) -> Answer {
    if let Some(id) = call.body["in_reply_to"].as_u64() {
        return answer(
            forge,
            call,
            forge.repo.review_comments.get(&id).cloned().ok_or_else(Refusal::not_found)?,
        );
    }
    let (pull, commit) = (pulls::named(forge, call)?, call.text("commit_id").unwrap_or_default());
    let located = locate(forge, pull, commit, std::slice::from_ref(&call.body));
    let place =
        located.map_err(|why| Refusal::invalid(RESOURCE, "pull_request_review_thread.line", &why))?.remove(0);
    add_alone(forge, call, place, None)
}

pub fn reply(forge: &mut Forge, call: &Call) -> Answer {
    answer(forge, call, named(forge, call)?)
}

/// Threads are flat: every reply hangs from the first comment.
fn answer(forge: &mut Forge, call: &Call, earlier: ReviewComment) -> Answer {
    if earlier.comment.issue != pulls::named(forge, call)?.number {
        return Err(Refusal::not_found());
    }
    add_alone(forge, call, earlier.place, Some(earlier.reply_to.unwrap_or(earlier.comment.id)))
}

/// A comment outside a review gets an empty review of its own.
fn add_alone(forge: &mut Forge, call: &Call, place: Place, reply_to: Option<u64>) -> Answer {
    let (pull, body) = (pulls::named(forge, call)?.number, call.required_prose(RESOURCE)?);
    let is_pending =
        |it: &Review| it.pull == pull && it.state == ReviewState::Pending && it.submitted.by == *call.actor();
    if forge.repo.reviews.values().any(is_pending) {
        return Err(Refusal::invalid(
            "PullRequestReview",
            "user_id",
            "user_id can only have one pending review per pull request",
        ));
    }
    let review = Review {
        id: forge.next_id(),
        pull,
        commit: place.commit.clone(),
        state: ReviewState::Commented,
        body: String::new(),
        submitted: Act::now(call.actor()),
        last_edit: None,
    };
    let record = ReviewComment {
        comment: comments::compose(forge, call, pull, body),
        review: review.id,
        reply_to,
        place,
    };
    forge.repo.review_comments.insert(record.comment.id, record.clone());
    reviews::publish(forge, call, review);
    created(forge.review_comment_view(&record))
}

pub fn update(forge: &mut Forge, call: &Call) -> Answer {
    let mut record = named(forge, call)?;
    comments::require_author_or_writer(call, &record.comment)?;
    (record.comment.body, record.comment.updated) = (call.required_prose(RESOURCE)?, Time::now());
    record.comment.last_edit = Some(Act::now(call.actor()));
    forge.repo.review_comments.insert(record.comment.id, record.clone());
    announce(forge, call, &record, "edited");
    ok(forge.review_comment_view(&record))
}

pub fn delete(forge: &mut Forge, call: &Call) -> Answer {
    let record = named(forge, call)?;
    comments::require_author_or_writer(call, &record.comment)?;
    forge.repo.review_comments.remove(&record.comment.id);
    announce(forge, call, &record, "deleted");
    no_content()
}

pub fn reactions(forge: &mut Forge, call: &Call) -> Answer {
    let (comment, wanted) = (named(forge, call)?.comment.id, call.query("content"));
    let all = forge
        .repo
        .reactions
        .iter()
        .filter(|(_, (on, content, _))| *on == comment && wanted.is_none_or(|it| it == content));
    Ok(call.page(all, |(id, _)| reaction_view(forge, *id)))
}

pub fn react(forge: &mut Forge, call: &Call) -> Answer {
    let (comment, id) = (named(forge, call)?.comment.id, forge.next_id());
    forge
        .repo
        .reactions
        .insert(id, (comment, call.text("content").unwrap_or_default().into(), Act::now(call.actor())));
    created(reaction_view(forge, id))
}

fn reaction_view(forge: &Forge, id: u64) -> Value {
    let (_, content, act) = &forge.repo.reactions[&id];
    merged(
        identity("Reaction", id),
        json!({ "user": forge.user_view(&act.by), "content": content, "created_at": act.at }),
    )
}

pub fn announce(forge: &Forge, call: &Call, record: &ReviewComment, action: &str) {
    let pull = forge.listed_pull_view(&forge.repo.pulls[&record.comment.issue]);
    let payload = json!({ "comment": forge.review_comment_view(record), "pull_request": pull });
    forge.announce(&format!("pull_request_review_comment.{action}"), call.actor(), payload);
}

/// Finds each drafted comment's place in the PR's diff at `commit`, or says why one has none.
pub fn locate(forge: &Forge, pull: &Pull, commit: &str, drafts: &[Value]) -> Result<Vec<Place>, String> {
    if !pull.commits_ever.contains(commit) {
        return Err("The commitOID is not part of the pull request".to_owned());
    }
    let files = diff::parse(&forge.changes(&pull.base_sha, commit).map_err(|error| error.to_string())?);
    let locate = |draft: &Value| {
        let file =
            files.iter().find(|file| draft["path"] == file.path).ok_or("Path could not be resolved")?;
        place_in(file, commit, draft).ok_or("Line could not be resolved")
    };
    Ok(drafts.iter().map(locate).collect::<Result<_, _>>()?)
}

fn place_in(file: &FileDiff, commit: &str, draft: &Value) -> Option<Place> {
    let (on_left, start_line) = (draft["side"] == "LEFT", draft["start_line"].as_u64());
    let mut place = Place {
        commit: commit.to_owned(),
        path: file.path.clone(),
        line: None,
        on_left,
        start_line,
        hunk: String::new(),
    };
    if draft["subject_type"] == "file" {
        return Some(place);
    }
    let find = |number, on_left| {
        file.lines.iter().position(|it| Some(number) == if on_left { it.old } else { it.new })
    };
    let position = match draft["line"].as_u64() {
        Some(number) => find(number, on_left)?,
        None => draft["position"].as_u64().filter(|position| *position > 0)? as usize,
    };
    place.line = Some((position, file.lines.get(position)?.clone()));
    let hunk_start = file.hunk_start(position);
    place.hunk = diff::text_of(&file.lines[hunk_start..=position]);
    // A range must begin earlier in the same hunk.
    let start_on_left = draft["start_side"].as_str().map_or(on_left, |side| side == "LEFT");
    let fits =
        |start| find(start, start_on_left).is_some_and(|start| (hunk_start..position).contains(&start));
    start_line.is_none_or(fits).then_some(place)
}
