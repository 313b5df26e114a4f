//! Which repo a request means, and where it is sent if that or its issue has moved.

use axum::http::Method;
use axum::http::request::Parts;
use serde_json::json;

use super::{
    call::{Call, Refusal, Reply},
    callers::Grant,
    forge::Forge,
    records::Departure,
};

/// The path as GitHub's description spells it. GitHub also serves a repo by its id, and two older
/// spellings that the description has dropped.
pub fn described_path(forge: &Forge, head: &Parts) -> String {
    let mut segments: Vec<&str> = head.uri.path().split('/').skip(1).collect();
    if let ["repositories", id, ..] = segments[..]
        && let Some(repo) = id.parse().ok().and_then(|id| forge.repo_by_id(id))
    {
        segments.splice(..2, ["repos", &repo.owner.login, &repo.name]);
    }
    match (&head.method, &segments[..]) {
        (&Method::GET, ["repos", _, _, "git", "refs", _, ..]) => segments[4] = "ref",
        (&Method::GET, ["repos", _, _, "statuses", _, ..]) => {
            segments[3] = "commits";
            segments.push("statuses");
        }
        _ => {}
    }
    format!("/{}", segments.join("/"))
}

/// The id of the repo that serves the request, or else the reply.
pub fn locate(forge: &Forge, call: &Call, head: &Parts) -> Result<u64, Reply> {
    if !call.params.contains_key("repo") {
        return Ok(forge.repo.id);
    }
    let is_anonymous = matches!(call.caller.grant, Grant::Anonymous);
    let repo = forge.repo_named(call.param("owner"), call.param("repo"));
    let repo =
        repo.filter(|repo| !(repo.is_private_on_free_plan && is_anonymous)).ok_or_else(Refusal::not_found)?;
    let segments: Vec<&str> = head.uri.path().split('/').skip(1).collect();
    if !repo.name.eq_ignore_ascii_case(call.param("repo")) {
        return Err(redirect(head, &format!("{}/repositories/{}", forge.url, repo.id), &segments[3..]));
    }
    match call.param("issue_number").parse().ok().and_then(|number| repo.departed.get(&number)) {
        None => Ok(repo.id),
        Some(Departure::Deleted) => Err(Refusal::new(410, "This issue was deleted").into()),
        Some(Departure::Transferred(url)) => {
            let number_at = if segments[0] == "repos" { 4 } else { 3 };
            Err(redirect(head, url, &segments[number_at + 1..]))
        }
    }
}

/// A write gets 307, on which a client repeats its method and its body.
fn redirect(head: &Parts, base: &str, rest: &[&str]) -> Reply {
    let query = head.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    let url = [&[base], rest].concat().join("/") + &query;
    let status = if head.method == Method::GET { 301 } else { 307 };
    let docs = "https://docs.github.com/rest";
    let body = json!({ "message": "Moved Permanently", "url": url, "documentation_url": docs });
    Reply { headers: vec![("location", url)], ..Reply::json(status, body) }
}
