use serde_json::{Value, json};

use super::{identity, links, merged};
use crate::github::{
    forge::Forge,
    records::{Label, Repo},
    urls::encode_segment,
};

#[rustfmt::skip]
const REPO_LINKS: &[(&str, &str)] = &[
    ("archive", "{archive_format}{/ref}"), ("assignees", "assignees{/user}"), ("blobs", "git/blobs{/sha}"),
    ("branches", "branches{/branch}"), ("collaborators", "collaborators{/collaborator}"),
    ("comments", "comments{/number}"), ("commits", "commits{/sha}"), ("compare", "compare/{base}...{head}"),
    ("contents", "contents/{+path}"), ("contributors", "contributors"), ("deployments", "deployments"),
    ("downloads", "downloads"), ("events", "events"), ("forks", "forks"),
    ("git_commits", "git/commits{/sha}"),
    ("git_refs", "git/refs{/sha}"), ("git_tags", "git/tags{/sha}"), ("hooks", "hooks"),
    ("issue_comment", "issues/comments{/number}"), ("issue_events", "issues/events{/number}"),
    ("issues", "issues{/number}"), ("keys", "keys{/key_id}"), ("labels", "labels{/name}"),
    ("languages", "languages"), ("merges", "merges"), ("milestones", "milestones{/number}"),
    ("notifications", "notifications{?since,all,participating}"), ("pulls", "pulls{/number}"),
    ("releases", "releases{/id}"), ("stargazers", "stargazers"), ("statuses", "statuses/{sha}"),
    ("subscribers", "subscribers"), ("subscription", "subscription"), ("tags", "tags"), ("teams", "teams"),
    ("trees", "git/trees{/sha}"),
];

impl Forge {
    pub fn repo_url(&self) -> String {
        format!("{}/repos/{}", self.url, self.repo.full_name())
    }

    pub fn repo_view(&self) -> Value {
        self.view_of_repo(&self.repo)
    }

    pub fn view_of_repo(&self, repo: &Repo) -> Value {
        let (full_name, private) = (repo.full_name(), repo.is_private_on_free_plan);
        let (url, page) = (format!("{}/repos/{full_name}", self.url), format!("{}/{full_name}", self.url));
        let open = repo.issues.values().filter(|issue| issue.closed.is_none()).count();
        let view = json!({
            "name": repo.name,
            "full_name": full_name,
            "owner": self.user_view(&repo.owner),
            "default_branch": repo.default_branch,
            "url": url,
            "html_url": page,
            "svn_url": page,
            "clone_url": format!("{page}.git"),
            "git_url": format!("git://127.0.0.1/{full_name}.git"),
            "ssh_url": format!("git@127.0.0.1:{full_name}.git"),
            "private": private,
            "visibility": if private { "private" } else { "public" },
            "fork": repo.is_fork(),
            "archived": false, "disabled": false,
            "description": null, "homepage": null, "language": null, "license": null, "mirror_url": null,
            "has_issues": true, "has_projects": false, "has_wiki": false, "has_pages": false,
            "has_downloads": false, "has_discussions": false,
            "forks": 0, "forks_count": 0, "watchers": 0, "watchers_count": 0, "stargazers_count": 0,
            "size": 1,
            "open_issues": open,
            "open_issues_count": open,
            "created_at": repo.created,
            "updated_at": repo.created,
            "pushed_at": repo.pushed,
        });
        merged(merged(identity("Repository", repo.id), links(&url, REPO_LINKS)), view)
    }

    pub fn label_view(&self, label: &Label) -> Value {
        let view = json!({
            "url": self.api_url(format!("labels/{}", encode_segment(&label.name))),
            "name": label.name,
            "color": label.color,
            "description": label.description,
            "default": false,
            "archived_at": null,
            "archived_by": null,
        });
        merged(identity("Label", label.id), view)
    }
}
