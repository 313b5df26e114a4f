//! Dependencies and sub-issues. An Enterprise Server that lacks them has none.

use http::Method;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::{Found, RepoApi, Result, model::Issue};

impl RepoApi {
    pub async fn blocked_by(&self, number: u64) -> Result<Vec<Issue>> {
        Ok(self
            .list(&["issues", &number.to_string(), "dependencies/blocked_by"], &[])
            .await
            .found()?
            .unwrap_or_default())
    }

    pub async fn sub_issues(&self, number: u64) -> Result<Vec<Issue>> {
        Ok(self.list(&["issues", &number.to_string(), "sub_issues"], &[]).await.found()?.unwrap_or_default())
    }

    pub async fn add_blocker(&self, number: u64, blocker: &Issue) -> Result<()> {
        let path = ["issues", &number.to_string(), "dependencies/blocked_by"];
        self.write::<IgnoredAny>(Method::POST, &path, json!({ "issue_id": blocker.id })).await.map(drop)
    }

    pub async fn add_sub_issue(&self, parent: u64, child: &Issue) -> Result<()> {
        let path = ["issues", &parent.to_string(), "sub_issues"];
        self.write::<IgnoredAny>(Method::POST, &path, json!({ "sub_issue_id": child.id })).await.map(drop)
    }
}
