use serde_json::{Value, json};

use super::{identity, links, merged};
use crate::github::{
    accounts::{Account, Role},
    apps::App,
    forge::Forge,
    urls::encode_segment,
};

const USER_LINKS: &[(&str, &str)] = &[
    ("avatar", "avatar"),
    ("events", "events{/privacy}"),
    ("followers", "followers"),
    ("following", "following{/other_user}"),
    ("gists", "gists{/gist_id}"),
    ("organizations", "orgs"),
    ("received_events", "received_events"),
    ("repos", "repos"),
    ("starred", "starred{/owner}{/repo}"),
    ("subscriptions", "subscriptions"),
];

const APP_EVENTS: [&str; 12] = [
    "check_run",
    "issue_comment",
    "issues",
    "merge_group",
    "pull_request",
    "pull_request_review",
    "pull_request_review_comment",
    "pull_request_review_thread",
    "push",
    "repository",
    "status",
    "workflow_run",
];

/// The `permissions` object of a repo or a collaborator.
pub fn role_flags(role: Option<Role>) -> Value {
    let flags = [
        ("pull", Role::Read),
        ("triage", Role::Triage),
        ("push", Role::Write),
        ("maintain", Role::Maintain),
        ("admin", Role::Admin),
    ];
    flags.into_iter().map(|(name, needed)| (name, role >= Some(needed))).collect()
}

impl Forge {
    pub fn user_view(&self, account: &Account) -> Value {
        if self.accounts.is_deleted(account) {
            return self.user_view(&Account::ghost());
        }
        let login = encode_segment(&account.login);
        let url = format!("{}/users/{login}", self.url);
        let user = json!({
            "login": account.login,
            "type": account.kind,
            "url": url,
            "html_url": format!("{}/{login}", self.url),
            "gravatar_id": "",
            "site_admin": false,
        });
        merged(merged(identity("User", account.id), links(&url, USER_LINKS)), user)
    }

    pub fn profile_view(&self, account: &Account) -> Value {
        let profile = json!({
            "name": null, "company": null, "blog": "", "location": null, "email": null,
            "hireable": null, "bio": null,
            "public_repos": 0, "public_gists": 0, "followers": 0, "following": 0,
            "created_at": self.repo.created, "updated_at": self.repo.created,
        });
        merged(self.user_view(account), profile)
    }

    /// The fields that every text has about its author.
    pub(super) fn authorship(&self, author: &Account) -> Value {
        let association = if self.accounts.role(author) > Some(Role::Read) { "MEMBER" } else { "NONE" };
        let user = (!self.accounts.is_deleted(author)).then(|| self.user_view(author));
        json!({ "user": user, "author_association": association })
    }

    pub fn app_view(&self, app: &App) -> Value {
        let page = format!("{}/apps/{}", self.url, app.slug);
        let view = json!({
            "slug": app.slug,
            "name": app.slug,
            "description": null,
            "owner": self.user_view(&Account::owner()),
            "external_url": page,
            "html_url": page,
            "permissions": app.permissions,
            "events": APP_EVENTS,
            "created_at": self.repo.created,
            "updated_at": self.repo.created,
        });
        merged(identity("App", app.id), view)
    }

    /// Null unless the account is an App's bot.
    pub(super) fn app_view_of(&self, account: &Account) -> Value {
        self.accounts.app_behind(account).map(|app| self.app_view(app)).into()
    }

    pub fn installation_view(&self, app: &App) -> Value {
        let (id, owner) = (app.installation_id(), Account::owner());
        // The description wants an account to have the fields of an enterprise too.
        let enterprise =
            json!({ "name": owner.login, "slug": owner.login, "created_at": null, "updated_at": null });
        json!({
            "id": id,
            "app_id": app.id,
            "app_slug": app.slug,
            "account": merged(self.user_view(&owner), enterprise),
            "target_id": owner.id,
            "target_type": owner.kind,
            "repository_selection": "selected",
            "permissions": app.permissions,
            "events": APP_EVENTS,
            "access_tokens_url": format!("{}/app/installations/{id}/access_tokens", self.url),
            "repositories_url": format!("{}/installation/repositories", self.url),
            "html_url": format!("{}/organizations/{}/settings/installations/{id}", self.url, owner.login),
            "single_file_name": null,
            "suspended_by": null,
            "suspended_at": null,
            "created_at": self.repo.created,
            "updated_at": self.repo.created,
        })
    }
}
