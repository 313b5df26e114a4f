//! Files by path: reading them, and committing a change to one.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::objects;
use crate::github::{
    apps::wrapped_base64,
    call::{Answer, Call, Refusal, Reply, ok, raw},
    forge::Forge,
    git::{FILE_MODE, TreeEdit, TreeEntry},
    views::merged,
};

pub fn get(forge: &mut Forge, call: &Call) -> Answer {
    read(forge, call, call.param("path").trim_matches('/'))
}

pub fn readme(forge: &mut Forge, call: &Call) -> Answer {
    read(forge, call, "README.md")
}

fn read(forge: &Forge, call: &Call, path: &str) -> Answer {
    let name = call.query("ref").unwrap_or(&forge.repo.default_branch);
    let commit = forge
        .resolve(name)
        .ok_or_else(|| Refusal::new(404, format!("No commit found for the ref {name}")))?;
    let entries = forge.git.entries(&commit)?;
    if let Some(file) = entries.iter().find(|entry| entry.path == path && entry.kind == "blob") {
        let content = forge.git.blob(&file.sha)?;
        let encoded = json!({ "encoding": "base64", "content": wrapped_base64(&content, 60) });
        return if call.accepts("raw") {
            raw(content)
        } else {
            ok(merged(forge.entry_view(file, &commit), encoded))
        };
    }
    let inside =
        entries.iter().filter(|entry| entry.path.rsplit_once('/').map_or("", |(folder, _)| folder) == path);
    let listing: Vec<_> = inside.map(|entry| forge.entry_view(entry, &commit)).collect();
    if listing.is_empty() { Err(Refusal::not_found()) } else { ok(listing.into()) }
}

pub fn decode(content: &str) -> Result<Vec<u8>, Refusal> {
    BASE64_STANDARD
        .decode(content.replace(['\n', '\r'], ""))
        .map_err(|_| Refusal::new(422, "content is not valid Base64"))
}

pub fn put(forge: &mut Forge, call: &Call) -> Answer {
    let target = Target::find(forge, call)?;
    let blob = forge.git.write_blob(&decode(call.text("content").unwrap_or_default())?)?;
    let status = if target.existing.is_some() { 200 } else { 201 };
    Ok(Reply::json(status, target.commit(forge, call, Some(blob))?))
}

pub fn delete(forge: &mut Forge, call: &Call) -> Answer {
    let target = Target::find(forge, call)?;
    if target.existing.is_none() { Err(Refusal::not_found()) } else { ok(target.commit(forge, call, None)?) }
}

/// The file that a request changes.
struct Target<'a> {
    branch: String,
    tip: String,
    path: &'a str,
    existing: Option<TreeEntry>,
}

impl<'a> Target<'a> {
    /// Whoever changes a file must name the blob that they are replacing.
    fn find(forge: &Forge, call: &'a Call) -> Result<Self, Refusal> {
        let (branch, path) = (call.text("branch").unwrap_or(&forge.repo.default_branch), call.param("path"));
        let tip = forge
            .repo
            .branch(branch)
            .ok_or_else(|| Refusal::new(404, format!("Branch {branch} not found")))?;
        if path.split('/').any(|name| ["", ".", "..", ".git"].contains(&name)) {
            return Err(Refusal::new(422, "path contains a malformed path component"));
        }
        let existing = forge.git.entries(tip)?.into_iter().find(|entry| entry.path == path);
        match (&existing, call.text("sha")) {
            (Some(_), None) => Err(Refusal::new(422, "Invalid request.\n\n\"sha\" wasn't supplied.")),
            (Some(file), Some(sha)) if file.sha != sha => {
                Err(Refusal::new(409, format!("{path} does not match {sha}")))
            }
            _ => Ok(Self { branch: branch.to_owned(), tip: tip.clone(), path, existing }),
        }
    }

    fn commit(self, forge: &mut Forge, call: &Call, blob: Option<String>) -> Result<Value, Refusal> {
        let mode = self.existing.as_ref().map_or(FILE_MODE, |file| &file.mode);
        let tree = forge.git.write_tree(&self.tip, &[TreeEdit { path: self.path, mode, sha: blob }])?;
        let message = call.text("message").unwrap_or_default();
        let sha = forge.git.write_commit(&tree, &[&self.tip], message, &objects::author(call))?;
        forge.require_pushable(&format!("refs/heads/{}", self.branch), &sha, &call.caller, 409)?;
        forge.move_branch(&self.branch, &sha, &call.caller)?;

        let file = forge.git.entries(&sha)?.into_iter().find(|entry| entry.path == self.path);
        let content = file.map(|file| forge.entry_view(&file, &sha));
        Ok(json!({ "content": content, "commit": forge.git_commit_view(&forge.git.commit(&sha)?) }))
    }
}
