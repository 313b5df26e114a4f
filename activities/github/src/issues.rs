//! Issues, their labels, events and comments. A PR's conversation is an issue's too.

use anyhow::Context;
use http::Method;
use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::{
    Found, RepoApi, Result,
    model::{Comment, Issue, IssueEvent, Label, LastEdit},
    repo::PAGE_SIZE,
};

impl RepoApi {
    pub async fn issue(&self, number: u64) -> Result<Option<Issue>> {
        self.get(&["issues", &number.to_string()], &[]).await.found()
    }

    pub async fn open_issues_labelled(&self, label: &str) -> Result<Vec<Issue>> {
        let found: Vec<Issue> = self.list(&["issues"], &[("labels", label), ("state", "open")]).await?;
        Ok(found.into_iter().filter(|issue| !issue.is_pr()).collect())
    }

    /// The numbers on one page of those, newest first, and whether another page may follow. Pages count from 1.
    pub async fn labelled_page(&self, label: &str, page: usize) -> Result<(Vec<u64>, bool)> {
        let (size, page) = (PAGE_SIZE.to_string(), page.to_string());
        let query = [("labels", label), ("state", "open"), ("per_page", &size), ("page", &page)];
        let found: Vec<Issue> = self.get(&["issues"], &query).await?;
        Ok((
            found.iter().filter(|issue| !issue.is_pr()).map(|issue| issue.number).collect(),
            found.len() == PAGE_SIZE,
        ))
    }

    /// Issues and PRs, newest change first: a page of them, and at least all that changed after `since`.
    /// GitHub's own `since` would change the URL each round, and so defeat the ETag.
    pub async fn recently_changed(&self, since: Timestamp) -> Result<Vec<Issue>> {
        let query = [("state", "all"), ("sort", "updated"), ("direction", "desc")];
        self.pages(&["issues"], &query, |page: Vec<Issue>| page, |last| last.updated_at > since).await
    }

    /// The whole repo's events, newest first: a page of them, and at least all after the one with this id.
    pub async fn recent_events(&self, after: u64) -> Result<Vec<IssueEvent>> {
        self.pages(&["issues/events"], &[], |page: Vec<IssueEvent>| page, |last| last.id > after).await
    }

    pub async fn issue_events(&self, number: u64) -> Result<Vec<IssueEvent>> {
        self.list(&["issues", &number.to_string(), "events"], &[]).await
    }

    /// REST has no event for an edit of the body.
    pub async fn last_edit(&self, number: u64) -> Result<LastEdit> {
        let query = "query($owner:String!,$name:String!,$number:Int!){repository(owner:$owner,name:$name)\
                     {issue(number:$number){lastEditedAt editor{__typename login}}}}";
        let mut data = self.query(query, json!({ "number": number })).await?;
        Ok(serde_json::from_value(data["issue"].take()).context("cannot read who edited the issue")?)
    }

    pub async fn close_issue(&self, number: u64) -> Result<()> {
        let change = json!({ "state": "closed", "state_reason": "completed" });
        self.write::<IgnoredAny>(Method::PATCH, &["issues", &number.to_string()], change).await.map(drop)
    }

    pub async fn reopen_issue(&self, number: u64) -> Result<()> {
        self.write::<IgnoredAny>(Method::PATCH, &["issues", &number.to_string()], json!({ "state": "open" }))
            .await
            .map(drop)
    }

    /// Opens it too, if it was closed.
    pub async fn rewrite_issue(&self, number: u64, title: &str, body: &str) -> Result<()> {
        let change = json!({ "title": title, "body": body, "state": "open" });
        self.write::<IgnoredAny>(Method::PATCH, &["issues", &number.to_string()], change).await.map(drop)
    }

    pub async fn open_issue(&self, title: &str, body: &str, labels: &[String]) -> Result<Issue> {
        self.create(&["issues"], json!({ "title": title, "body": body, "labels": labels })).await
    }

    pub async fn add_label(&self, number: u64, label: &str) -> Result<()> {
        let path = ["issues", &number.to_string(), "labels"];
        self.write::<IgnoredAny>(Method::POST, &path, json!({ "labels": [label] })).await.map(drop)
    }

    pub async fn remove_label(&self, number: u64, label: &str) -> Result<()> {
        self.delete(&["issues", &number.to_string(), "labels", label]).await
    }

    pub async fn labels(&self) -> Result<Vec<Label>> {
        self.list(&["labels"], &[]).await
    }

    pub async fn create_label(&self, name: &str, color: &str, description: &str) -> Result<()> {
        let label = json!({ "name": name, "color": color, "description": description });
        self.write::<IgnoredAny>(Method::POST, &["labels"], label).await.map(drop)
    }

    pub async fn delete_label(&self, name: &str) -> Result<()> {
        self.delete(&["labels", name]).await
    }

    /// Oldest first. One that someone else has edited is empty.
    pub async fn comments(&self, number: u64) -> Result<Vec<Comment>> {
        let mut comments: Vec<Comment> = self.list(&["issues", &number.to_string(), "comments"], &[]).await?;
        self.keep_own_words(comments.iter_mut().map(|it| &mut it.writing)).await?;
        Ok(comments)
    }

    pub async fn comment(&self, number: u64, body: &str) -> Result<Comment> {
        let comment: Comment =
            self.create(&["issues", &number.to_string(), "comments"], json!({ "body": body })).await?;
        self.note_own_words(&comment.writing);
        Ok(comment)
    }

    pub async fn delete_comment(&self, id: u64) -> Result<()> {
        self.delete(&["issues/comments", &id.to_string()]).await
    }

    /// `None` if the comment was deleted.
    pub async fn edit_comment(&self, id: u64, body: &str) -> Result<Option<Comment>> {
        self.write(Method::PATCH, &["issues/comments", &id.to_string()], json!({ "body": body }))
            .await
            .found()
    }
}
