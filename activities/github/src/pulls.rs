//! Pull requests and their reviews.

use http::Method;
use rig_lifecycle::{facts::Commit, names::Sha};
use serde::{Serialize, de::IgnoredAny};
use serde_json::json;

use crate::{
    RepoApi, Result,
    model::{Pull, Review, ReviewComment},
};
use anyhow::Context;

pub struct NewReview<'a> {
    pub commit: &'a Sha,
    /// `APPROVE`, `REQUEST_CHANGES` or `COMMENT`.
    pub event: &'a str,
    pub body: &'a str,
    pub comments: Vec<LineComment>,
}

#[derive(Serialize)]
pub struct LineComment {
    pub path: String,
    pub line: u32,
    pub side: &'static str,
    pub body: String,
}

impl RepoApi {
    pub async fn pull(&self, number: u64) -> Result<Pull> {
        self.get(&["pulls", &number.to_string()], &[]).await
    }

    pub async fn open_pulls(&self) -> Result<Vec<Pull>> {
        self.list(&["pulls"], &[("state", "open")]).await
    }

    pub async fn pull_commits(&self, number: u64) -> Result<Vec<Commit>> {
        self.list(&["pulls", &number.to_string(), "commits"], &[]).await
    }

    pub async fn request_review(&self, number: u64, login: &str) -> Result<()> {
        let path = ["pulls", &number.to_string(), "requested_reviewers"];
        self.write::<IgnoredAny>(Method::POST, &path, json!({ "reviewers": [login] })).await.map(drop)
    }

    /// Open and closed ones, from this repo's own branch of that name.
    pub async fn pulls_from(&self, branch: &str) -> Result<Vec<Pull>> {
        let name = self.repository().await?.full_name;
        let head = format!("{}:{branch}", name.split('/').next().unwrap_or_default());
        let found: Vec<Pull> = self.list(&["pulls"], &[("head", &head), ("state", "all")]).await?;
        Ok(found.into_iter().filter(|pull| pull.head.branch == branch && !pull.is_from_a_fork()).collect())
    }

    pub async fn open_pull(
        &self,
        branch: &str,
        base: &str,
        title: &str,
        body: &str,
        draft: bool,
    ) -> Result<Pull> {
        self.write(
            Method::POST,
            &["pulls"],
            json!({ "head": branch, "base": base, "title": title, "body": body, "draft": draft }),
        )
        .await
    }

    /// `fields` are those of GitHub's request, such as `base` or `state`.
    pub async fn change_pull(&self, number: u64, fields: serde_json::Value) -> Result<()> {
        self.write::<IgnoredAny>(Method::PATCH, &["pulls", &number.to_string()], fields).await.map(drop)
    }

    /// The commit that merged the PR, and when.
    pub async fn merge_of(&self, number: u64) -> Result<(Sha, jiff::Timestamp)> {
        let event = self.issue_events(number).await?.into_iter().find(|event| event.event == "merged");
        let merge = event.and_then(|event| Some((event.commit_id?, event.created_at)));
        Ok(merge.context("GitHub does not show the merge commit yet")?)
    }

    /// Those that were submitted, oldest first.
    pub async fn reviews(&self, number: u64) -> Result<Vec<Review>> {
        let mut reviews: Vec<Review> = self.list(&["pulls", &number.to_string(), "reviews"], &[]).await?;
        reviews.retain(|review| review.submitted_at.is_some() && review.state != "PENDING");
        reviews.sort_by_key(|review| (review.submitted_at, review.id));
        self.keep_own_words(reviews.iter_mut().map(|it| &mut it.writing)).await?;
        Ok(reviews)
    }

    pub async fn review_comments(&self, number: u64) -> Result<Vec<ReviewComment>> {
        let mut comments: Vec<ReviewComment> =
            self.list(&["pulls", &number.to_string(), "comments"], &[]).await?;
        self.keep_own_words(comments.iter_mut().map(|it| &mut it.writing)).await?;
        Ok(comments)
    }

    pub async fn submit_review(&self, number: u64, review: NewReview<'_>) -> Result<()> {
        let body = json!({ "commit_id": review.commit, "event": review.event, "body": review.body, "comments": review.comments });
        let review: Review = self.create(&["pulls", &number.to_string(), "reviews"], body).await?;
        self.note_own_words(&review.writing);
        Ok(())
    }

    pub async fn dismiss_review(&self, number: u64, review: u64, message: &str) -> Result<()> {
        let path = ["pulls", &number.to_string(), "reviews", &review.to_string(), "dismissals"];
        self.write::<IgnoredAny>(Method::PUT, &path, json!({ "message": message })).await.map(drop)
    }

    /// Goes to the thread that begins with that comment.
    pub async fn reply(&self, number: u64, first_comment: u64, body: &str) -> Result<()> {
        let path = ["pulls", &number.to_string(), "comments", &first_comment.to_string(), "replies"];
        self.create::<IgnoredAny>(&path, json!({ "body": body })).await.map(drop)
    }
}
