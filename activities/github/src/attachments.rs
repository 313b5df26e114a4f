//! What people have attached. A token opens none of it: the rendered text has links that are signed for a while.

use std::sync::LazyLock;

use bytes::Bytes;
use regex::Regex;
use serde::Deserialize;
use url::Url;

use crate::{Found, RepoApi, Result};

#[derive(Clone, Copy, Debug)]
pub enum Attached {
    ToIssue(u64),
    ToComment(u64),
}

impl RepoApi {
    /// Only those that GitHub itself holds.
    pub async fn attached_images(&self, to: Attached) -> Result<Vec<Url>> {
        static IMAGE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"<img\s(?:[^>]*\s)?src="([^"]+)""#).expect("a valid pattern"));
        #[derive(Deserialize)]
        struct Rendered {
            body_html: Option<String>,
        }
        let url = match to {
            Attached::ToIssue(number) => self.url(&["issues", &number.to_string()], &[]),
            Attached::ToComment(id) => self.url(&["issues/comments", &id.to_string()], &[]),
        };
        let rendered: Option<Rendered> =
            self.transport().rendered(&url, &self.grant().await?).await?.json().found()?;
        let html = rendered.and_then(|it| it.body_html).unwrap_or_default();
        let is_githubs = |url: &Url| {
            url.origin() == self.transport().endpoints.git.origin()
                || url.host_str().is_some_and(|host| host.ends_with("user-images.githubusercontent.com"))
        };
        Ok(IMAGE
            .captures_iter(&html)
            .filter_map(|found| found[1].replace("&amp;", "&").parse().ok())
            .filter(is_githubs)
            .collect())
    }

    pub async fn download(&self, url: &Url, max_bytes: usize) -> Result<Bytes> {
        self.transport().download(url, max_bytes).await
    }
}
