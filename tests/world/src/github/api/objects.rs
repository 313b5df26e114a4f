//! Git's blobs, trees and commits, with which one can commit several files at once.

use serde_json::{Value, json};

use super::{commits, contents};
use crate::github::{
    apps::wrapped_base64,
    call::{Answer, Call, Refusal, created, ok},
    forge::Forge,
    git::{EMPTY_TREE, FILE_MODE, Signature, TreeEdit},
};

/// The author or committer that the request names, or else the caller.
pub fn author(call: &Call) -> Signature {
    let mut signature = Signature::from(call.actor());
    let named = call.body.get("author").unwrap_or(&call.body["committer"]);
    if let (Some(name), Some(email)) = (named["name"].as_str(), named["email"].as_str()) {
        (signature.name, signature.email) = (name.to_owned(), email.to_owned());
    }
    signature
}

fn existing(forge: &Forge, id: &str, kind: &str) -> Result<String, Refusal> {
    forge.git.find(id, kind).ok_or_else(|| Refusal::new(422, format!("{id} is not a valid {kind}")))
}

pub fn blob(forge: &mut Forge, call: &Call) -> Answer {
    let sha = forge.git.find(call.param("file_sha"), "blob").ok_or_else(Refusal::not_found)?;
    let content = forge.git.blob(&sha)?;
    ok(json!({
        "sha": sha,
        "node_id": format!("Blob_{sha}"),
        "url": call.url,
        "size": content.len(),
        "encoding": "base64",
        "content": wrapped_base64(&content, 60),
    }))
}

pub fn create_blob(forge: &mut Forge, call: &Call) -> Answer {
    let text = call.text("content").unwrap_or_default();
    let content = if call.text("encoding") == Some("base64") { contents::decode(text)? } else { text.into() };
    let sha = forge.git.write_blob(&content)?;
    created(json!({ "sha": sha, "url": forge.api_url(format!("git/blobs/{sha}")) }))
}

pub fn tree(forge: &mut Forge, call: &Call) -> Answer {
    let name = call.param("tree_sha");
    let sha = forge
        .git
        .find(forge.resolve(name).as_deref().unwrap_or(name), "tree")
        .ok_or_else(Refusal::not_found)?;
    ok(tree_view(forge, &sha, call.query("recursive").is_some())?)
}

fn tree_view(forge: &Forge, sha: &str, recursive: bool) -> Result<Value, Refusal> {
    let entries = forge.git.entries(sha)?.into_iter().filter(|entry| recursive || !entry.path.contains('/'));
    let entries: Vec<_> = entries
        .map(
            |it| json!({ "path": it.path, "mode": it.mode, "type": it.kind, "sha": it.sha, "size": it.size }),
        )
        .collect();
    let url = forge.api_url(format!("git/trees/{sha}"));
    Ok(json!({ "sha": sha, "url": url, "truncated": false, "tree": entries }))
}

pub fn create_tree(forge: &mut Forge, call: &Call) -> Answer {
    let base = existing(forge, call.text("base_tree").unwrap_or(EMPTY_TREE), "tree")?;
    let mut edits = Vec::new();
    for entry in call.list("tree") {
        let sha = match (entry["content"].as_str(), entry["sha"].as_str()) {
            (Some(content), _) => Some(forge.git.write_blob(content.as_bytes())?),
            (None, sha) => sha.map(|sha| existing(forge, sha, "blob")).transpose()?,
        };
        let (path, mode) =
            (entry["path"].as_str().unwrap_or_default(), entry["mode"].as_str().unwrap_or(FILE_MODE));
        edits.push(TreeEdit { path, mode, sha });
    }
    created(tree_view(forge, &forge.git.write_tree(&base, &edits)?, false)?)
}

pub fn commit(forge: &mut Forge, call: &Call) -> Answer {
    let sha = forge.git.find(call.param("commit_sha"), "commit").ok_or_else(Refusal::not_found)?;
    ok(forge.git_commit_view(&forge.git.commit(&sha)?))
}

pub fn create_commit(forge: &mut Forge, call: &Call) -> Answer {
    let tree = existing(forge, call.text("tree").unwrap_or_default(), "tree")?;
    let parents: Vec<&str> = call.list("parents").iter().filter_map(Value::as_str).collect();
    for parent in &parents {
        commits::by_id(forge, parent)?;
    }
    let sha =
        forge.git.write_commit(&tree, &parents, call.text("message").unwrap_or_default(), &author(call))?;
    created(forge.git_commit_view(&forge.git.commit(&sha)?))
}
