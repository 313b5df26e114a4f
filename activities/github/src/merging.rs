//! Merging, directly or through a queue, and bringing a branch up to date.

use std::time::Duration;

use anyhow::anyhow;
use http::Method;
use rig_lifecycle::{
    gate::Cleared, names::Sha, rules::merge_message::merge_title, settings::policy::MergeMethod,
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use crate::{Found, RepoApi, Result, model::Pull};

const QUEUE_BRANCHES: &str = "gh-readonly-queue";
const LOOKS_FOR_A_RESULT: u32 = 60;

pub enum MergeReply {
    Merged,
    Enqueued,
    LookAgain,
    Refused(String),
}

/// A commit that a merge queue is testing.
pub struct MergeGroup {
    pub base: String,
    pub pr: u64,
    pub commit: Sha,
}

#[derive(Deserialize)]
pub(crate) struct Progress {
    status: String,
    details: Details,
}

#[derive(Deserialize)]
struct Details {
    uuid: Option<String>,
    message: Option<String>,
}

impl RepoApi {
    /// Merges the cleared commit and no other. The message is rig's, since the default one repeats the agent's.
    pub async fn merge(
        &self,
        pull: &Pull,
        cleared: Cleared,
        method: MergeMethod,
        message: &str,
        has_rules: bool,
    ) -> Result<MergeReply> {
        let body = json!({
            "sha": cleared.head(),
            "merge_method": method,
            "commit_title": merge_title(pull),
            "commit_message": message,
        });
        // The plain endpoint skips every rule that the account may skip. An older server has no other.
        if has_rules && let Some(reply) = self.merge_in_the_background(pull, body.clone()).await? {
            return Ok(reply);
        }
        match self.write::<IgnoredAny>(Method::PUT, &["pulls", &pull.number.to_string(), "merge"], body).await
        {
            Ok(_) => Ok(MergeReply::Merged),
            Err(error) if error.refusal(&[409]).is_some() => Ok(MergeReply::LookAgain),
            Err(error) => {
                error.refusal(&[403, 404, 405, 422]).map(|why| MergeReply::Refused(why.into())).ok_or(error)
            }
        }
    }

    pub async fn enqueue(&self, pull: &Pull, cleared: Cleared) -> Result<MergeReply> {
        let query = "mutation($id:ID!,$head:GitObjectID!){enqueuePullRequest(input:{pullRequestId:$id,expectedHeadOid:$head}){clientMutationId}}";
        match self.graphql(query, json!({ "id": pull.writing.node_id, "head": cleared.head() })).await {
            Ok(_) => Ok(MergeReply::Enqueued),
            Err(error) => error.refusal(&[403]).map(|why| MergeReply::Refused(why.into())).ok_or(error),
        }
    }

    /// GitHub checks its rules afterwards, so this waits for the result. `None` if the server has no such endpoint.
    async fn merge_in_the_background(&self, pull: &Pull, mut body: Value) -> Result<Option<MergeReply>> {
        let number = pull.number.to_string();
        (body["merge_action"], body["bypass_rules"]) = ("direct_merge".into(), false.into());
        let mut progress: Progress =
            match self.write(Method::PUT, &["pulls", &number, "merge-async"], body).await.found() {
                Ok(Some(progress)) => progress,
                Ok(None) => return Ok(None),
                // An earlier request is still pending, perhaps for another head. A later look shows what came of it.
                Err(error) if error.refusal(&[409]).is_some() => return Ok(Some(MergeReply::LookAgain)),
                Err(error) => {
                    return error
                        .refusal(&[400, 403, 422])
                        .map(|why| Some(MergeReply::Refused(why.into())))
                        .ok_or(error);
                }
            };
        for _ in 0..LOOKS_FOR_A_RESULT {
            match (progress.status.as_str(), progress.details.uuid) {
                ("merged", _) => return Ok(Some(MergeReply::Merged)),
                ("enqueued", _) => return Ok(Some(MergeReply::Enqueued)),
                ("pending", Some(uuid)) => {
                    tokio::time::sleep(Duration::from_millis(500)).await;
                    progress = self.get(&["pulls", &number, "merge-async", &uuid], &[]).await?;
                }
                _ => {
                    return Ok(Some(MergeReply::Refused(
                        progress.details.message.unwrap_or(progress.status),
                    )));
                }
            }
        }
        Err(anyhow!("GitHub has not said what became of the request to merge #{number}").into())
    }

    pub async fn update_branch(&self, pr: u64, head: &Sha) -> Result<()> {
        let path = ["pulls", &pr.to_string(), "update-branch"];
        self.write::<IgnoredAny>(Method::PUT, &path, json!({ "expected_head_sha": head })).await.map(drop)
    }

    pub async fn merge_groups(&self) -> Result<Vec<MergeGroup>> {
        let group = |(name, commit): (String, Sha)| {
            let (base, entry) = name.strip_prefix(QUEUE_BRANCHES)?.strip_prefix('/')?.rsplit_once("/pr-")?;
            Some(MergeGroup { base: base.to_owned(), pr: entry.split('-').next()?.parse().ok()?, commit })
        };
        Ok(self.branches_under(QUEUE_BRANCHES).await?.into_iter().filter_map(group).collect())
    }
}
