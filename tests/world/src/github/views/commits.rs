use serde_json::{Value, json};

use crate::{
    diff::{self, Change, FileDiff},
    github::{
        forge::Forge,
        git::{Commit, Signature, TreeEntry},
        urls::encode_path,
    },
};

/// A commit as pushes, merge groups and workflow runs show it.
pub fn pushed_commit_view(commit: &Commit) -> Value {
    json!({
        "id": commit.sha,
        "tree_id": commit.tree,
        "message": commit.message,
        "timestamp": commit.committer.at,
        "author": { "name": commit.author.name, "email": commit.author.email },
        "committer": { "name": commit.committer.name, "email": commit.committer.email },
    })
}

impl Forge {
    /// A commit as git knows it.
    pub fn git_commit_view(&self, commit: &Commit) -> Value {
        let signature = |it: &Signature| json!({ "name": it.name, "email": it.email, "date": it.at });
        let parent = |sha: &String| {
            let (url, page) = (self.api_url(format!("commits/{sha}")), self.web_url(format!("commit/{sha}")));
            json!({ "sha": sha, "url": url, "html_url": page })
        };
        json!({
            "sha": commit.sha,
            "node_id": format!("Commit_{}", commit.sha),
            "url": self.api_url(format!("git/commits/{}", commit.sha)),
            "html_url": self.web_url(format!("commit/{}", commit.sha)),
            "author": signature(&commit.author),
            "committer": signature(&commit.committer),
            "message": commit.message,
            "tree": { "sha": commit.tree, "url": self.api_url(format!("git/trees/{}", commit.tree)) },
            "parents": commit.parents.iter().map(parent).collect::<Vec<_>>(),
            "verification": {
                "verified": false, "reason": "unsigned",
                "signature": null, "payload": null, "verified_at": null,
            },
        })
    }

    /// A commit with the accounts that its addresses belong to.
    pub fn commit_view(&self, commit: &Commit) -> Value {
        let account = |signature: &Signature| {
            let owner =
                self.accounts.all().find(|account| account.email().eq_ignore_ascii_case(&signature.email));
            owner.map(|account| self.user_view(&account))
        };
        let (git, url) = (self.git_commit_view(commit), self.api_url(format!("commits/{}", commit.sha)));
        let mut inner: Value = ["url", "author", "committer", "message", "tree", "verification"]
            .into_iter()
            .map(|field| (field, git[field].clone()))
            .collect();
        inner["comment_count"] = json!(0);
        json!({
            "sha": commit.sha,
            "node_id": git["node_id"],
            "url": url,
            "html_url": git["html_url"],
            "comments_url": format!("{url}/comments"),
            "commit": inner,
            "author": account(&commit.author),
            "committer": account(&commit.committer),
            "parents": git["parents"],
        })
    }

    pub fn file_diff_view(&self, file: &FileDiff, commit: &str) -> Value {
        let (added, removed, path) = (file.added().count(), file.removed().count(), encode_path(&file.path));
        let mut view = json!({
            "sha": file.blob,
            "filename": file.path,
            "status": match file.change {
                Change::Added => "added",
                Change::Removed => "removed",
                Change::Modified => "modified",
                Change::RenamedFrom(_) => "renamed",
            },
            "additions": added,
            "deletions": removed,
            "changes": added + removed,
            "blob_url": self.web_url(format!("blob/{commit}/{path}")),
            "raw_url": self.web_url(format!("raw/{commit}/{path}")),
            "contents_url": self.api_url(format!("contents/{path}?ref={commit}")),
        });
        if !file.lines.is_empty() {
            view["patch"] = json!(diff::text_of(&file.lines));
        }
        if let Change::RenamedFrom(old) = &file.change {
            view["previous_filename"] = json!(old);
        }
        view
    }

    /// A file or a folder, without its content.
    pub fn entry_view(&self, entry: &TreeEntry, commit: &str) -> Value {
        let path = encode_path(&entry.path);
        let url = self.api_url(format!("contents/{path}?ref={commit}"));
        let git = self.api_url(format!("git/{}s/{}", entry.kind, entry.sha));
        let page = self.web_url(format!("{}/{commit}/{path}", entry.kind));
        json!({
            "type": if entry.kind == "tree" { "dir" } else { "file" },
            "name": entry.path.rsplit('/').next(),
            "path": entry.path,
            "sha": entry.sha,
            "size": entry.size,
            "url": url,
            "git_url": git,
            "html_url": page,
            "download_url": (entry.kind == "blob").then(|| self.web_url(format!("raw/{commit}/{path}"))),
            "_links": { "self": url, "git": git, "html": page },
        })
    }

    pub fn branch_summary(&self, name: &str, sha: &str) -> Value {
        let commit = json!({ "sha": sha, "url": self.api_url(format!("commits/{sha}")) });
        json!({ "name": name, "commit": commit, "protected": !self.repo.rules(name).is_empty() })
    }

    pub fn ref_view(&self, name: &str, sha: &str) -> Value {
        json!({
            "ref": name,
            "node_id": format!("Ref_{name}"),
            "url": self.api_url(format!("git/{}", encode_path(name))),
            "object": { "type": "commit", "sha": sha, "url": self.api_url(format!("git/commits/{sha}")) },
        })
    }
}
