//! Submodules. Their commits go into the mirror with the repo's own, and clones borrow them too.

use std::collections::{BTreeMap, VecDeque};

use anyhow::Result;
use rig_lifecycle::names::Sha;
use url::Url;

use super::{Mirror, Remote};

const MAX_SUBMODULES: usize = 100;

#[derive(Clone, Debug)]
pub struct Submodule {
    /// The folder of the repository that has it, from the top of the clone.
    pub parent: String,
    pub path: String,
    pub has_large_files: bool,
    /// Why its commit could not be fetched.
    pub trouble: Option<String>,
}

impl Mirror {
    /// Fetches what `commits` name, from the addresses in the first of them, which must be the base's.
    /// `reach` gives the remote for an address. Parents come before their submodules.
    pub async fn fetch_submodules<F: Future<Output = Result<Remote>>>(
        &self,
        url: &str,
        commits: &[&Sha],
        reach: impl Fn(Url) -> F,
    ) -> Result<Vec<Submodule>> {
        let commits: Vec<Sha> = commits.iter().copied().cloned().collect();
        let (mut found, mut parents) =
            (Vec::new(), VecDeque::from([(String::new(), Url::parse(url)?, commits)]));
        while let Some((parent, parent_url, commits)) = parents.pop_front() {
            for (path, address) in
                self.declared(&commits[0]).await.into_iter().take(MAX_SUBMODULES - found.len())
            {
                let mut named = Vec::new();
                for commit in &commits {
                    let id = self.git(&["rev-parse", "--verify", &format!("{commit}:{path}")]).await;
                    named.extend(id.ok().and_then(|id| id.trim().parse::<Sha>().ok()));
                }
                let mut has_large_files = false;
                let fetch = async {
                    let url = resolve(&parent_url, &address)
                        .ok_or_else(|| anyhow::anyhow!("rig cannot fetch from {address}"))?;
                    for commit in &named {
                        if !self.has(commit).await? {
                            let (remote, refspec) =
                                (reach(url.clone()).await?, format!("{commit}:refs/submodules/{commit}"));
                            let _alone = self.fetching.lock().await;
                            self.talk_to(&remote, &["fetch", "--quiet", "--no-tags", &remote.url, &refspec])
                                .await?
                                .bytes()?;
                        }
                        if self.uses_large_files(commit).await? {
                            has_large_files = true;
                            self.download_large_files(&reach(url.clone()).await?, &[commit]).await?;
                        }
                    }
                    anyhow::Ok(url)
                };
                let fetched = fetch.await;
                if let Some(url) = fetched.as_ref().ok().filter(|_| !named.is_empty()) {
                    parents.push_back((format!("{parent}{path}/"), url.clone(), named));
                }
                found.push(Submodule {
                    parent: parent.clone(),
                    path,
                    has_large_files,
                    trouble: fetched.err().map(|error| format!("{error:#}")),
                });
            }
        }
        Ok(found)
    }

    /// The paths and addresses in a commit's `.gitmodules`.
    async fn declared(&self, commit: &Sha) -> Vec<(String, String)> {
        if self.files(commit).await.is_ok_and(|files| !files.iter().any(|path| path == ".gitmodules")) {
            return Vec::new();
        }
        let listed = self.git(&["config", "-z", "--blob", &format!("{commit}:.gitmodules"), "--list"]).await;
        let listed = listed.unwrap_or_default();
        let settings: BTreeMap<_, _> =
            listed.split('\0').filter_map(|entry| entry.split_once('\n')).collect();
        let declaration = |(key, path): (&&str, &&str)| {
            let url = settings.get(format!("{}.url", key.strip_suffix(".path")?).as_str())?;
            Some(((*path).to_owned(), (*url).to_owned()))
        };
        settings.iter().filter_map(declaration).collect()
    }
}

/// Over HTTPS, however it is written: a worker has no SSH login, and its own files are not for the agent.
fn resolve(parent: &Url, address: &str) -> Option<Url> {
    let over_ssh = address.strip_prefix("ssh://git@").map(String::from);
    let over_ssh = over_ssh.or_else(|| Some(address.strip_prefix("git@")?.replacen(':', "/", 1)));
    let url = match over_ssh {
        Some(rest) => Url::parse(&format!("https://{rest}")),
        None => Url::parse(&format!("{parent}/")).and_then(|folder| folder.join(address)),
    };
    url.ok().filter(|url| url.scheme() == "https" || url.origin() == parent.origin())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_becomes_https_or_nothing() {
        let parent = Url::parse("https://github.com/acme/app.git").unwrap();
        for address in [
            "../lib.git",
            "../../acme/lib.git",
            "git@github.com:acme/lib.git",
            "ssh://git@github.com/acme/lib.git",
        ] {
            assert_eq!(
                resolve(&parent, address).unwrap().as_str(),
                "https://github.com/acme/lib.git",
                "{address}"
            );
        }
        for address in ["file:///etc", "ext::sh -c id", "http://localhost:7233/x"] {
            assert_eq!(resolve(&parent, address), None, "{address}");
        }
    }
}
