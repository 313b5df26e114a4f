//! What only GraphQL knows or can do: review threads, drafts, the merge queue and a guarded deletion.

use anyhow::{Context, anyhow};
use http::Method;
use rig_lifecycle::names::Sha;
use serde_json::{Value, json};

use crate::{Error, RepoApi, Result, model::Pull};

pub struct Thread {
    id: String,
    pub is_resolved: bool,
    pub first_comment: u64,
}

impl RepoApi {
    pub async fn review_threads(&self, pr: u64) -> Result<Vec<Thread>> {
        let query = "query($owner:String!,$name:String!,$number:Int!,$after:String){repository(owner:$owner,name:$name)\
                     {pullRequest(number:$number){reviewThreads(first:100,after:$after){pageInfo{hasNextPage endCursor}\
                     nodes{id isResolved comments(first:1){nodes{fullDatabaseId}}}}}}}";
        let (mut threads, mut after) = (Vec::new(), Value::Null);
        loop {
            let data = self.query(query, json!({ "number": pr, "after": after })).await?;
            let page = &data["pullRequest"]["reviewThreads"];
            threads.extend(page["nodes"].as_array().context("cannot read the review threads")?.iter().map(
                |node| {
                    Thread {
                        id: node["id"].as_str().unwrap_or_default().to_owned(),
                        is_resolved: node["isResolved"] == true,
                        first_comment: node["comments"]["nodes"][0]["fullDatabaseId"]
                            .as_str()
                            .and_then(|id| id.parse().ok())
                            .unwrap_or_default(),
                    }
                },
            ));
            if page["pageInfo"]["hasNextPage"] != true {
                return Ok(threads);
            }
            after = page["pageInfo"]["endCursor"].clone();
        }
    }

    pub async fn resolve(&self, thread: &Thread) -> Result<()> {
        self.mutate("resolveReviewThread(input:{threadId:$id})", &thread.id).await
    }

    pub async fn set_draft(&self, pull: &Pull, draft: bool) -> Result<()> {
        let mutation = if draft { "convertPullRequestToDraft" } else { "markPullRequestReadyForReview" };
        self.mutate(&format!("{mutation}(input:{{pullRequestId:$id}})"), &pull.writing.node_id).await
    }

    pub async fn is_queued(&self, pr: u64) -> Result<bool> {
        let query = "query($owner:String!,$name:String!,$number:Int!){repository(owner:$owner,name:$name)\
                     {pullRequest(number:$number){mergeQueueEntry{state}}}}";
        Ok(self.query(query, json!({ "number": pr })).await?["pullRequest"]["mergeQueueEntry"].is_object())
    }

    pub async fn dequeue(&self, pull: &Pull) -> Result<()> {
        self.mutate("dequeuePullRequest(input:{id:$id})", &pull.writing.node_id).await
    }

    /// Leaves a branch that has moved from `tip`. REST cannot do that in one step, and could lose a late push.
    pub async fn delete_branch_at(&self, name: &str, tip: &Sha) -> Result<()> {
        let mutation = "mutation($id:ID!,$update:RefUpdate!){updateRefs(input:{repositoryId:$id,refUpdates:[$update]}){clientMutationId}}";
        let none = "0".repeat(tip.as_str().len());
        let update = json!({ "name": format!("refs/heads/{name}"), "beforeOid": tip, "afterOid": none, "force": true });
        let id = self.clone().with_the_repo_as_last_read().repository().await?.node_id;
        match self.graphql(mutation, json!({ "id": id, "update": update })).await {
            // GitHub does not document how it says that the branch has moved, or is gone.
            Err(error) if self.branch(name).await?.is_some_and(|it| it.commit.sha == *tip) => Err(error),
            _ => Ok(()),
        }
    }

    /// Answers with the query's `repository`.
    pub(crate) async fn query(&self, query: &str, mut variables: Value) -> Result<Value> {
        // By its present name, in case it was renamed.
        let full_name = self.repository().await?.full_name;
        let (owner, name) = full_name.split_once('/').context("the repository has no owner")?;
        (variables["owner"], variables["name"]) = (owner.into(), name.into());
        Ok(self.graphql(query, variables).await?["repository"].take())
    }

    async fn mutate(&self, mutation: &str, id: &str) -> Result<()> {
        self.graphql(&format!("mutation($id:ID!){{{mutation}{{clientMutationId}}}}"), json!({ "id": id }))
            .await
            .map(drop)
    }

    /// Errors come with a 200. Those that say no become refusals, as they are in REST.
    pub(crate) async fn graphql(&self, query: &str, variables: Value) -> Result<Value> {
        let body = json!({ "query": query, "variables": variables });
        let mut reply: Value =
            self.send(Method::POST, &self.transport().endpoints.graphql, Some(&body)).await?.json()?;
        let error = &reply["errors"][0];
        match (error["type"].as_str(), error["message"].as_str()) {
            (Some("FORBIDDEN" | "UNPROCESSABLE"), Some(message)) => Err(Error::Refused {
                request: "a GraphQL call".into(),
                status: http::StatusCode::FORBIDDEN,
                message: message.into(),
            }),
            (_, Some(message)) => Err(anyhow!("GitHub's GraphQL API answered: {message}").into()),
            (_, None) => Ok(reply["data"].take()),
        }
    }
}
