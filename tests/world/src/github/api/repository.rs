//! The repo itself: its settings, its collaborators and its forks.

use serde_json::{Value, json};

use crate::github::{
    OWNER,
    accounts::{Account, Kind, Role},
    call::{Answer, Call, Refusal, Reply, created, no_content, ok},
    callers::Grant,
    forge::Forge,
    views::{merged, role_flags},
};

const SETTINGS: [&str; 4] =
    ["allow_squash_merge", "allow_merge_commit", "allow_rebase_merge", "delete_branch_on_merge"];

fn full_view(forge: &Forge) -> Value {
    merged(forge.repo_view(), json!({ "subscribers_count": 0, "network_count": 0 }))
}

pub fn get(forge: &mut Forge, call: &Call) -> Answer {
    let mut view = full_view(forge);
    if !matches!(call.caller.grant, Grant::Anonymous) {
        // This describes a user's role, so for an App it is all false, whatever the App may do.
        view["permissions"] = role_flags(forge.accounts.role(call.actor()));
    }
    if call.caller.ranks(Role::Write) {
        view = merged(view, SETTINGS.into_iter().map(|name| (name, forge.repo.setting(name))).collect());
    }
    ok(view)
}

pub fn update(forge: &mut Forge, call: &Call) -> Answer {
    let fields = || call.body.as_object().into_iter().flatten();
    let is_known = |name: &str| SETTINGS.contains(&name) || ["name", "default_branch"].contains(&name);
    if let Some((name, _)) = fields().find(|(name, _)| !is_known(name)) {
        return Err(Refusal::unsupported(&format!("a way to change {name}")));
    }
    let name = call.text("name").filter(|name| *name != forge.repo.name);
    if let Some(name) = name {
        require_free_name(forge, &forge.repo.owner.login, name)?;
    }
    if let Some(branch) = call.text("default_branch") {
        if forge.repo.branch(branch).is_none() {
            return Err(Refusal::invalid(
                "Repository",
                "default_branch",
                &format!("The branch {branch} was not found."),
            ));
        }
        forge.git.set_default_branch(branch)?;
        let old = std::mem::replace(&mut forge.repo.default_branch, branch.to_owned());
        forge.announce(
            "repository.edited",
            call.actor(),
            json!({ "changes": { "default_branch": { "from": old } } }),
        );
    }
    if let Some(name) = name {
        let old = std::mem::replace(&mut forge.repo.name, name.to_owned());
        let changes = json!({ "changes": { "repository": { "name": { "from": old } } } });
        forge.announce("repository.renamed", call.actor(), changes);
        forge.repo.former_names.push(old);
    }
    forge.repo.settings.extend(fields().filter_map(|(name, value)| Some((name.clone(), value.as_bool()?))));
    get(forge, call)
}

fn require_free_name(forge: &Forge, owner: &str, name: &str) -> Result<(), Refusal> {
    let is_valid = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    let is_taken = forge.repo_named(owner, name).is_some_and(|repo| repo.name.eq_ignore_ascii_case(name));
    if is_valid && !is_taken {
        Ok(())
    } else {
        Err(Refusal::invalid("Repository", "name", "name is invalid, or already exists on this account"))
    }
}

fn named_user(forge: &Forge, call: &Call) -> Result<Account, Refusal> {
    let login = call.param("username");
    forge.accounts.find(login).ok_or_else(|| Refusal::new(404, format!("{login} is not a user")))
}

pub fn permission(forge: &mut Forge, call: &Call) -> Answer {
    if !call.caller.ranks(Role::Write) {
        return Err(Refusal::new(403, "Must have push access to view collaborator permission."));
    }
    let account = named_user(forge, call)?;
    // Whoever only reads is of the public, to whom a private repo is closed.
    let is_private = forge.repo.is_private_on_free_plan;
    let role = forge.accounts.role(&account).filter(|role| *role > Role::Read || !is_private);
    let (permission, role_name) = match role {
        Some(Role::Admin) => ("admin", "admin"),
        Some(Role::Maintain) => ("write", "maintain"),
        Some(Role::Write) => ("write", "write"),
        Some(Role::Triage) => ("read", "triage"),
        Some(Role::Read) => ("read", "read"),
        None => ("none", ""),
    };
    let user =
        merged(forge.user_view(&account), json!({ "role_name": role_name, "permissions": role_flags(role) }));
    ok(json!({ "permission": permission, "role_name": role_name, "user": user }))
}

pub fn remove_collaborator(forge: &mut Forge, call: &Call) -> Answer {
    let account = named_user(forge, call)?;
    if forge.accounts.role(&account).is_some() {
        forge.accounts.set_role(&account, Role::Read);
    }
    no_content()
}

/// Takes effect at once, as it does for a member of the organization.
pub fn add_collaborator(forge: &mut Forge, call: &Call) -> Answer {
    let account = named_user(forge, call)?;
    let role = match call.text("permission").unwrap_or("push") {
        "pull" => Role::Read,
        "triage" => Role::Triage,
        "push" => Role::Write,
        "maintain" => Role::Maintain,
        "admin" => Role::Admin,
        _ => return Err(Refusal::invalid("Repository", "permission", "permission is not a role")),
    };
    if account.kind != Kind::User {
        return Err(Refusal::invalid("Repository", "username", "only a user can be a collaborator"));
    }
    forge.accounts.set_role(&account, role);
    no_content()
}

/// A user has one fork. Asking again gives the same one.
pub fn fork(forge: &mut Forge, call: &Call) -> Answer {
    if call.actor().kind != Kind::User || call.text("organization").is_some() {
        return Err(Refusal::unsupported("forks that belong to anyone but a user"));
    }
    let id = match forge.fork_of(&call.actor().login) {
        Some(fork) => fork.id,
        None => {
            let default = format!("refs/heads/{}", forge.repo.default_branch);
            let mut refs: Vec<_> = forge.repo.refs.clone().into_iter().collect();
            refs.retain(|(name, _)| call.body["default_branch_only"] != true || *name == default);
            let name = call.text("name").unwrap_or(&forge.repo.name).to_owned();
            forge.add_neighbour(call.actor().clone(), &name, refs)?
        }
    };
    Ok(Reply::json(202, forge.visit(id, |fork| full_view(fork))))
}

/// The new repo is empty.
pub fn create(forge: &mut Forge, call: &Call) -> Answer {
    if !call.param("org").eq_ignore_ascii_case(OWNER) {
        return Err(Refusal::not_found());
    }
    let name = call.text("name").unwrap_or_default();
    require_free_name(forge, OWNER, name)?;
    let id = forge.add_neighbour(Account::owner(), name, Vec::new())?;
    created(forge.visit(id, |neighbour| full_view(neighbour)))
}
