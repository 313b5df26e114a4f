//! Users, Apps and installation tokens.

use serde_json::json;

use crate::github::{
    apps::{App, Level, Permissions},
    call::{Answer, Call, Refusal, created, ok},
    callers::{Caller, Grant},
    forge::Forge,
    records::Time,
};

const TOKEN_LIFE_SECONDS: i64 = 3600;

pub fn current_user(forge: &mut Forge, call: &Call) -> Answer {
    match call.caller.grant {
        Grant::User(_) => ok(forge.profile_view(call.actor())),
        Grant::Anonymous => Err(Refusal::new(401, "Requires authentication")),
        Grant::Installation(_) | Grant::App(_) => {
            Err(Refusal::new(403, "Resource not accessible by integration"))
        }
    }
}

pub fn user(forge: &mut Forge, call: &Call) -> Answer {
    ok(forge.profile_view(&forge.accounts.find(call.param("username")).ok_or_else(Refusal::not_found)?))
}

fn calling_app(call: &Call) -> Result<&App, Refusal> {
    match &call.caller.grant {
        Grant::App(app) => Ok(app),
        _ => Err(Refusal::not_found()),
    }
}

pub fn current_app(forge: &mut Forge, call: &Call) -> Answer {
    ok(forge.app_view(calling_app(call)?))
}

pub fn installation(forge: &mut Forge, call: &Call) -> Answer {
    ok(forge.installation_view(calling_app(call)?))
}

pub fn installations(forge: &mut Forge, call: &Call) -> Answer {
    Ok(call.page([calling_app(call)?], |app| forge.installation_view(app)))
}

pub fn create_token(forge: &mut Forge, call: &Call) -> Answer {
    let app = calling_app(call)?;
    if call.param("installation_id") != app.installation_id().to_string() {
        return Err(Refusal::not_found());
    }
    if call
        .list("repositories")
        .iter()
        .any(|name| !name.as_str().is_some_and(|it| it.eq_ignore_ascii_case(&forge.repo.name)))
    {
        return Err(Refusal::new(
            422,
            "A repository does not exist or is not accessible to the installation.",
        ));
    }
    let narrowed = serde_json::from_value::<Permissions>(call.body["permissions"].clone()).ok();
    let mut permissions = narrowed.filter(|it| !it.is_empty()).unwrap_or_else(|| app.permissions.clone());
    permissions.insert("metadata".to_owned(), Level::Read);
    if permissions.iter().any(|(scope, level)| app.permissions.get(scope) < Some(level)) {
        return Err(Refusal::new(422, "The permissions requested are not granted to this installation."));
    }

    let expires = Time(Time::now().0 + TOKEN_LIFE_SECONDS);
    let holder = Caller { grant: Grant::Installation(permissions.clone()), ..call.caller.clone() };
    let token = forge.accounts.issue("ghs", holder, Some(expires));
    created(json!({
        "token": token,
        "expires_at": expires,
        "permissions": permissions,
        "repository_selection": "selected",
    }))
}
