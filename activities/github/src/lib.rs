//! The GitHub client. It makes no decisions, and never repeats a write by itself.

mod actions;
mod attachments;
mod auth;
mod authorship;
mod cache;
mod checks;
mod commits;
mod deployments;
mod error;
mod graphql;
mod issues;
mod merging;
pub mod model;
mod past;
mod pulls;
mod rate_limit;
mod recent_writes;
#[cfg(test)]
mod recordings;
mod relations;
mod repo;
mod rules;
mod transport;

use std::sync::Arc;

pub use attachments::Attached;
pub use auth::Credential;
pub use checks::Ci;
pub use deployments::Deployment;
pub use error::{Allowed, Error, Found, Result};
pub use graphql::Thread;
pub use merging::{MergeGroup, MergeReply};
pub use pulls::{LineComment, NewReview};
pub use repo::{GitAccess, Permission, RepoApi};
pub use rig_lifecycle::facts::Identity;
use rig_lifecycle::names::{Item, Repo, RepoName};
use url::Url;

#[derive(Clone, Debug)]
pub struct Endpoints {
    pub api: Url,
    pub graphql: Url,
    pub git: Url,
}

/// GitHub, as one account sees it.
#[derive(Clone)]
pub struct GitHub(Arc<Account>);

struct Account {
    transport: transport::Transport,
    auth: auth::Auth,
    identity: Identity,
    recent_writes: recent_writes::RecentWrites,
    /// The kinds of read that each repo has refused in the last hour.
    forbidden: moka::sync::Cache<(RepoName, &'static str), ()>,
}

impl GitHub {
    pub async fn sign_in(endpoints: Endpoints, credential: Credential) -> Result<Self> {
        let transport = transport::Transport::new(endpoints)?;
        let auth = auth::Auth::new(credential)?;
        let identity = auth.identify(&transport).await?;
        let forbidden =
            moka::sync::Cache::builder().time_to_live(std::time::Duration::from_secs(60 * 60)).build();
        Ok(Self(Arc::new(Account {
            transport,
            auth,
            identity,
            recent_writes: Default::default(),
            forbidden,
        })))
    }

    pub fn identity(&self) -> &Identity {
        &self.0.identity
    }

    /// Of this hour's REST requests. `None` until GitHub has said.
    pub fn requests_left(&self) -> Option<u32> {
        *self.0.transport.requests_left.lock().expect("never poisoned")
    }

    /// The URL that the address of every repo here begins with.
    pub fn git_host(&self) -> String {
        format!("{}/", self.0.transport.endpoints.git.as_str().trim_end_matches('/'))
    }

    /// GitHub leads on from there if it is a PR.
    pub fn page_of(&self, item: &Item) -> String {
        format!("{}{}/issues/{}", self.git_host(), item.repo.name, item.number)
    }

    /// For a repo that rig does not serve, such as a submodule's.
    pub async fn git_access(&self, name: &RepoName) -> Result<GitAccess> {
        self.repo_named(name).git_access().await
    }

    /// One whose id is not known.
    fn repo_named(&self, name: &RepoName) -> RepoApi {
        self.repo(&Repo { id: repo::ID_NOT_KNOWN, name: name.clone() })
    }

    pub fn repo(&self, repo: &Repo) -> RepoApi {
        RepoApi::new(self.clone(), repo.clone())
    }

    /// Finds a repo whose id is not known yet.
    pub async fn find_repo(&self, name: &RepoName) -> Result<model::Repository> {
        self.repo_named(name).repository().await
    }
}
