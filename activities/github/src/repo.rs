//! Requests about one repo, and what they have in common.

use std::collections::BTreeMap;

use anyhow::{Context, anyhow};
use base64::{Engine, prelude::BASE64_STANDARD};
use http::{Method, StatusCode, header};
use rig_lifecycle::{
    gate::FileChange,
    names::{Repo, RepoName, Sha, digest},
};
use secrecy::SecretString;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use url::Url;

use crate::{
    Allowed, Found, GitHub, Identity, Result,
    auth::{Grant, WithId},
    model::{Branch, Commit, CommitId, Comparison, GitCommit, Repository, User},
    transport::{Reply, Transport},
};

pub(crate) const ID_NOT_KNOWN: u64 = 0;
pub(crate) const PAGE_SIZE: usize = 100;
const MAX_PAGES: usize = 100;

#[derive(Clone)]
pub struct RepoApi {
    github: GitHub,
    repo: Repo,
    /// Whose token to use where the App is not installed. Any token reads a public repo.
    token_of: Option<RepoName>,
    is_cached: bool,
    rereads_the_repo: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permission {
    None,
    Read,
    Write,
}

/// What git needs to fetch and push.
pub struct GitAccess {
    pub url: Url,
    pub token: SecretString,
}

impl RepoApi {
    pub(crate) fn new(github: GitHub, repo: Repo) -> Self {
        Self { github, repo, token_of: None, is_cached: true, rereads_the_repo: true }
    }

    /// For reads that would push the waiting items' ETags out of the cache.
    pub fn uncached(self) -> Self {
        Self { is_cached: false, ..self }
    }

    /// Takes the repo's own record as it was last read. Every push changes that record, so a read just after one is
    /// never free.
    pub fn with_the_repo_as_last_read(self) -> Self {
        Self { rereads_the_repo: false, ..self }
    }

    pub(crate) fn github(&self) -> &GitHub {
        &self.github
    }

    /// For reading a repo that this one's issues name.
    pub fn other(&self, name: &RepoName) -> Self {
        Self { token_of: Some(self.repo.name.clone()), ..self.github.repo_named(name) }
    }

    pub fn identity(&self) -> &Identity {
        self.github.identity()
    }

    pub fn repo(&self) -> &Repo {
        &self.repo
    }

    pub async fn repository(&self) -> Result<Repository> {
        let found: Repository =
            match self.transport().cache.recall(&self.url(&[], &[])).filter(|_| !self.rereads_the_repo) {
                Some(known) => known.json()?,
                None => self.get(&[], &[]).await?,
            };
        if ![found.id, ID_NOT_KNOWN].contains(&self.repo.id) {
            return Err(anyhow!("the name {} now belongs to another repository", self.repo.name).into());
        }
        Ok(found)
    }

    /// Whether a second read of a branch is answered with a 304, which costs nothing against the rate limit.
    pub async fn confirms_etags(&self, branch: &str) -> Result<bool> {
        let url = self.url(&["branches", branch], &[]);
        let first = self.send(Method::GET, &url, None).await?.ok()?;
        let condition = first.headers.get(header::ETAG).map(|etag| (header::IF_NONE_MATCH, etag.clone()));
        let second =
            self.transport().send_with(&Method::GET, &url, None, &self.grant().await?, condition).await?;
        Ok(second.status == StatusCode::NOT_MODIFIED)
    }

    /// An App's permissions here. `None` for a personal token.
    pub async fn app_permissions(&self) -> Result<Option<BTreeMap<String, String>>> {
        Ok(self.grant().await?.permissions)
    }

    pub async fn git_access(&self) -> Result<GitAccess> {
        let mut url = self.transport().endpoints.git.clone();
        url.set_path(&format!("{}/{}.git", url.path().trim_end_matches('/'), self.repo.name));
        Ok(GitAccess { url, token: self.grant().await?.token })
    }

    /// The name and address that make GitHub show a commit as this account's.
    pub async fn committer(&self) -> Result<(String, String)> {
        let Identity { login, app_slug, .. } = self.identity();
        let user = self.transport().url(&["users", login], &[]);
        let WithId { id } = self.send(Method::GET, &user, None).await?.json()?;
        let name = if app_slug.is_some() { login } else { "rig" };
        Ok((name.to_owned(), format!("{id}+{login}@users.noreply.github.com")))
    }

    pub async fn has_write_access(&self, user: &User) -> Result<bool> {
        Ok(self.permission(user).await? == Permission::Write)
    }

    pub async fn permission(&self, user: &User) -> Result<Permission> {
        if !user.is_person() {
            return Ok(Permission::None);
        }
        let access: Option<Value> =
            self.get(&["collaborators", &user.login, "permission"], &[]).await.found()?;
        Ok(match access.unwrap_or_default()["permission"].as_str() {
            Some("admin" | "write") => Permission::Write,
            Some("read") => Permission::Read,
            _ => Permission::None,
        })
    }

    pub async fn branch(&self, name: &str) -> Result<Option<Branch>> {
        self.get(&["branches", name], &[]).await.found()
    }

    /// The branches whose names begin so, with their tips.
    pub async fn branches_under(&self, prefix: &str) -> Result<BTreeMap<String, Sha>> {
        #[derive(Deserialize)]
        struct Reference {
            #[serde(rename = "ref")]
            name: String,
            object: CommitId,
        }
        let references: Option<Vec<Reference>> =
            match self.get(&["git/matching-refs/heads", prefix], &[]).await {
                // The repo is empty.
                Err(error) if error.refusal(&[409]).is_some() => None,
                found => found.found()?,
            };
        let branch = |it: Reference| Some((it.name.strip_prefix("refs/heads/")?.to_owned(), it.object.sha));
        Ok(references.into_iter().flatten().filter_map(branch).collect())
    }

    pub async fn file_at(&self, path: &str, commit: &Sha) -> Result<Option<String>> {
        #[derive(Deserialize)]
        struct File {
            content: String,
        }
        let url = self.url(&["contents", path], &[("ref", commit.as_str())]);
        let Some(File { content }) = self.get_unchanging(url).await.found()? else { return Ok(None) };
        let bytes =
            BASE64_STANDARD.decode(content.replace('\n', "")).context("GitHub sent a damaged file")?;
        Ok(Some(rig_lifecycle::settings::settings_file::decode(&bytes)))
    }

    pub async fn delete_branch(&self, name: &str) -> Result<()> {
        self.delete(&["git/refs/heads", name]).await
    }

    pub async fn compare(&self, base: &Sha, head: &Sha) -> Result<Comparison> {
        match self.get(&["compare", &format!("{base}...{head}")], &[("per_page", "1")]).await {
            Err(error) if error.refusal(&[404]).is_some_and(|why| why.starts_with("No common ancestor")) => {
                Ok(Comparison::unrelated())
            }
            compared => compared,
        }
    }

    /// What `head` changes since it parted from `base`, modes included. `None` if GitHub does not list all of it.
    pub async fn changes(&self, base: &Sha, head: &Sha) -> Result<Option<Vec<FileChange>>> {
        #[derive(Deserialize)]
        struct Tree {
            tree: Vec<Entry>,
            truncated: bool,
        }
        #[derive(Deserialize)]
        struct Entry {
            path: String,
            mode: String,
        }
        let Some(mut changes) = self.compare(base, head).await?.changes() else { return Ok(None) };
        let Tree { tree, truncated } = self.get(&["git/trees", head.as_str()], &[("recursive", "1")]).await?;
        for change in &mut changes {
            change.mode = tree.iter().find(|it| it.path == change.path).map(|it| it.mode.clone());
        }
        Ok((!truncated).then_some(changes))
    }

    pub async fn parents(&self, commit: &Sha) -> Result<Vec<Sha>> {
        Ok(self.commit(commit).await?.parents.into_iter().map(|parent| parent.sha).collect())
    }

    pub async fn committed_at(&self, commit: &Sha) -> Result<Option<jiff::Timestamp>> {
        Ok(self.commit(commit).await.found()?.and_then(|it| it.committer.date))
    }

    pub(crate) async fn commit(&self, commit: &Sha) -> Result<GitCommit> {
        self.get(&["git/commits", commit.as_str()], &[]).await
    }

    /// A branch's newest commits by their first parents, the tip first, as far as one page reaches.
    pub async fn first_parents(&self, tip: &Sha) -> Result<Vec<Sha>> {
        let page = self.newest_commits(tip).await?;
        let parent_of =
            |commit: &Sha| Some(page.iter().find(|it| it.sha == *commit)?.parents.first()?.sha.clone());
        Ok(std::iter::successors(Some(tip.clone()), parent_of).collect())
    }

    /// By the line that both git and GitHub write.
    pub async fn is_reverted(&self, commit: &Sha, tip: &Sha) -> Result<bool> {
        let line = format!("This reverts commit {commit}");
        Ok(self.newest_commits(tip).await?.iter().any(|it| it.object.message.contains(&line)))
    }

    pub async fn newest_commits(&self, tip: &Sha) -> Result<Vec<Commit>> {
        self.get(&["commits"], &[("sha", tip.as_str()), ("per_page", "100")]).await
    }

    pub(crate) async fn get<T: DeserializeOwned>(&self, path: &[&str], query: &[(&str, &str)]) -> Result<T> {
        self.send(Method::GET, &self.url(path, query), None).await?.json()
    }

    /// `None` if this account may not read that kind of thing. A 403 has no ETag and counts against the rate limit, so
    /// it is remembered.
    pub(crate) async fn unless_forbidden<T>(
        &self,
        kind: &'static str,
        read: impl Future<Output = Result<T>>,
    ) -> Result<Option<T>> {
        let (forbidden, key) = (&self.github.0.forbidden, (self.repo.name.clone(), kind));
        if forbidden.contains_key(&key) {
            return Ok(None);
        }
        let found = read.await;
        if found
            .as_ref()
            .err()
            .and_then(|it| it.refusal(&[403]))
            .is_some_and(|why| why.starts_with("Resource not accessible"))
        {
            forbidden.insert(key, ());
        }
        found.allowed()
    }

    /// For a read that must not miss a permission that was granted a moment ago.
    pub fn forget_refusals(&self) {
        let forbidden = &self.github.0.forbidden;
        forbidden
            .iter()
            .filter(|(key, ())| key.0 == self.repo.name)
            .for_each(|(key, ())| forbidden.invalidate(&*key));
    }

    /// For what is pinned to a commit. Even its absence is remembered, since a 404 has no ETag.
    async fn get_unchanging<T: DeserializeOwned>(&self, url: Url) -> Result<T> {
        if let Some(known) = self.transport().cache.recall(&url) {
            return known.json();
        }
        let reply = self.send(Method::GET, &url, None).await?;
        // A commit that a lagging replica does not know yet is a 404 too.
        if reply.status == StatusCode::NOT_FOUND && reply.body.windows(9).any(|word| word == b"No commit") {
            return Err(anyhow!("GitHub does not show the commit yet").into());
        }
        if reply.status == StatusCode::NOT_FOUND {
            self.transport().cache.remember(&url, &reply);
        }
        reply.json()
    }

    pub(crate) async fn write<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &[&str],
        body: Value,
    ) -> Result<T> {
        self.send(method, &self.url(path, &[]), Some(&body)).await?.json()
    }

    /// For what GitHub would make twice.
    pub(crate) async fn create<T: DeserializeOwned>(&self, path: &[&str], body: Value) -> Result<T> {
        let digest = digest(&format!("{} {body}", self.url(path, &[])));
        self.github.0.recent_writes.once(digest, self.write(Method::POST, path, body)).await
    }

    /// What is gone already counts as deleted.
    pub(crate) async fn delete(&self, path: &[&str]) -> Result<()> {
        self.send(Method::DELETE, &self.url(path, &[]), None).await?.ok().found().map(drop)
    }

    pub(crate) async fn list<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> Result<Vec<T>> {
        self.pages(path, query, |page: Vec<T>| page, |_| true).await
    }

    /// Reads page after page, while `wants_more` says so of the last item.
    pub(crate) async fn pages<P: DeserializeOwned, T>(
        &self,
        path: &[&str],
        query: &[(&str, &str)],
        unwrap: impl Fn(P) -> Vec<T>,
        wants_more: impl Fn(&T) -> bool,
    ) -> Result<Vec<T>> {
        let mut all = Vec::new();
        for number in 1..=MAX_PAGES {
            let (size, number) = (PAGE_SIZE.to_string(), number.to_string());
            let query = [query, &[("per_page", &size), ("page", &number)]].concat();
            let reply = self.send(Method::GET, &self.url(path, &query), None).await?;
            let links_on = reply.header("link").is_some_and(|links| links.contains(r#"rel="next""#));
            let page = unwrap(reply.json()?);
            // A full page stays unchanged, link and all, while new items land on the next.
            let goes_on = (links_on || page.len() >= PAGE_SIZE) && page.last().is_some_and(&wants_more);
            all.extend(page);
            if !goes_on {
                return Ok(all);
            }
        }
        Err(anyhow!(
            "{} has over {} entries, which is more than rig reads",
            path.join("/"),
            MAX_PAGES * PAGE_SIZE
        )
        .into())
    }

    pub(crate) fn url(&self, path: &[&str], query: &[(&str, &str)]) -> Url {
        self.transport().url(&[&["repos", self.repo.name.as_str()], path].concat(), query)
    }

    pub(crate) async fn send(&self, method: Method, url: &Url, body: Option<&Value>) -> Result<Reply> {
        let send = async |url| {
            if self.is_cached {
                self.transport().send(method.clone(), url, body, &self.grant().await?).await
            } else {
                self.transport().send_with(&method, url, body, &self.grant().await?, None).await
            }
        };
        let mut reply = send(url).await?;
        if reply.status == StatusCode::UNAUTHORIZED && self.github.0.auth.discard(&self.repo.name).await {
            reply = send(url).await?;
        }
        match self.place_after_rename(&reply) {
            Some(moved) => {
                self.transport().cache.forget(url);
                self.transport().send(method, &moved, body, &self.grant().await?).await
            }
            None => Ok(reply),
        }
    }

    /// A redirect is followed only to this same repo: a transferred issue is no longer ours.
    fn place_after_rename(&self, reply: &Reply) -> Option<Url> {
        let (id, place) = self.transport().place_by_id(reply)?;
        [id, ID_NOT_KNOWN].contains(&self.repo.id).then_some(place)
    }

    pub(crate) async fn grant(&self) -> Result<Grant> {
        let grant = async |name| self.github.0.auth.grant(self.transport(), name).await;
        match (grant(&self.repo.name).await, &self.token_of) {
            (Err(error), Some(token_of)) if error.refusal(&[404, 422]).is_some() => grant(token_of).await,
            (granted, _) => granted,
        }
    }

    pub(crate) fn transport(&self) -> &Transport {
        &self.github.0.transport
    }
}
