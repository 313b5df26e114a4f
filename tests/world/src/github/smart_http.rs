//! Clones, fetches and pushes, served by `git http-backend`.

use anyhow::{Context, Result};
use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

use super::{
    Shared,
    accounts::Role,
    callers::{Access, Caller, Grant},
    forge::Forge,
    front::Incoming,
    git::Git,
    receive_pack,
};
use crate::loopback::header;

const SERVICES: [&str; 3] = ["/info/refs", "/git-upload-pack", "/git-receive-pack"];

pub fn is_for_git(path: &str) -> bool {
    split(path).is_some()
}

/// The repo's name and the service.
fn split(path: &str) -> Option<(&str, &str)> {
    let (repo, service) =
        SERVICES.iter().find_map(|service| Some((path.strip_suffix(service)?, *service)))?;
    (repo.matches('/').count() == 2).then(|| (repo[1..].trim_end_matches(".git"), service))
}

pub fn serve(shared: &Shared, request: Incoming) -> Response {
    let uri = &request.head.uri;
    let mut forge = shared.forge();
    let found = split(uri.path()).and_then(|(full_name, service)| {
        let (owner, name) = full_name.split_once('/')?;
        Some((forge.repo_named(owner, name)?, service))
    });
    let Some((repo, service)) = found else {
        return (StatusCode::NOT_FOUND, "Repository not found.\n").into_response();
    };
    let pushing = uri.to_string().contains("git-receive-pack");
    let needs_sign_in = pushing || repo.is_private_on_free_plan;
    let Some(caller) =
        request.caller.as_ref().filter(|c| !(needs_sign_in && matches!(c.grant, Grant::Anonymous)))
    else {
        let challenge = [("www-authenticate", "Basic realm=\"GitHub\"")];
        return (StatusCode::UNAUTHORIZED, challenge, "Invalid username or token.\n").into_response();
    };
    let (id, caller) = (repo.id, repo.admit(caller));
    let access =
        if pushing { Access::Write(&["contents"], Role::Write) } else { Access::Read(&["contents"]) };
    if caller.require(access).is_err() {
        let message = format!("Permission to {}.git denied to {}.\n", repo.full_name(), caller.account.login);
        return (StatusCode::FORBIDDEN, message).into_response();
    }

    let response = if pushing {
        // The lock makes a push and its consequences one step to every other request.
        let response = forge.visit(id, |forge| push(forge, &caller, &request, service));
        forge.catch_up(&caller.account).and(response)
    } else {
        let git = forge.visit(id, |forge| forge.git.clone());
        drop(forge);
        run_backend(&git, &request, service, false)
    };
    response.unwrap_or_else(|error| {
        shared.violations.add(format!("{uri}: the stand-in failed: {error:#}"));
        StatusCode::INTERNAL_SERVER_ERROR.into_response()
    })
}

fn push(forge: &mut Forge, caller: &Caller, request: &Incoming, service: &str) -> Result<Response> {
    if let Some(refusal) = receive_pack::refusal(forge, caller, &request.body)? {
        return Ok(refusal);
    }
    let response = run_backend(&forge.git, request, service, true);
    forge.notice_pushes(caller).and(response)
}

/// Speaks CGI to git, which accepts pushes only when it is given a user.
fn run_backend(git: &Git, request: &Incoming, service: &str, may_push: bool) -> Result<Response> {
    let Incoming { head, body, .. } = request;
    let mut command = git.command(&["http-backend"]);
    command.env("PATH_TRANSLATED", format!("{}{service}", git.dir().display())).envs([
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("REQUEST_METHOD", head.method.as_str()),
        ("QUERY_STRING", head.uri.query().unwrap_or_default()),
        ("CONTENT_TYPE", header(&head.headers, "content-type")),
        ("CONTENT_LENGTH", &body.len().to_string()),
        ("HTTP_CONTENT_ENCODING", header(&head.headers, "content-encoding")),
        ("GIT_PROTOCOL", header(&head.headers, "git-protocol")),
        ("REMOTE_USER", if may_push { "pusher" } else { "" }),
    ]);
    let mut output = Git::feed(command, body)?.stdout;

    let head_end = output.windows(4).position(|bytes| bytes == b"\r\n\r\n").context("git sent no headers")?;
    let content = output.split_off(head_end + 4);
    let mut response = Response::builder();
    for (name, value) in std::str::from_utf8(&output)?.lines().filter_map(|line| line.split_once(": ")) {
        response = match name {
            "Status" => response.status(value.split(' ').next().unwrap_or_default()),
            _ => response.header(name, value),
        };
    }
    Ok(response.body(Body::from(content))?)
}
