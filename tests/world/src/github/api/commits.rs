//! Reading and comparing commits.

use serde_json::{Value, json};

use super::pulls::Head;
use crate::{
    diff,
    github::{
        call::{Answer, Call, Refusal, ok, raw},
        forge::Forge,
        git::EMPTY_TREE,
        records::{Pull, Time},
        views::merged,
    },
};

fn no_commit(name: &str) -> Refusal {
    Refusal::new(422, format!("No commit found for SHA: {name}"))
}

pub fn resolve(forge: &Forge, name: &str) -> Result<String, Refusal> {
    forge.resolve(name).ok_or_else(|| no_commit(name))
}

/// For the operations that take a full id, and no branch.
pub fn by_id(forge: &Forge, sha: &str) -> Result<String, Refusal> {
    forge.git.find(sha, "commit").filter(|found| found == sha).ok_or_else(|| no_commit(sha))
}

pub fn list(forge: &mut Forge, call: &Call) -> Answer {
    let tip = forge
        .resolve(call.query("sha").unwrap_or(&forge.repo.default_branch))
        .ok_or_else(Refusal::not_found)?;
    let selection: Vec<&str> = [tip.as_str(), "--"].into_iter().chain(call.query("path")).collect();
    let until = call.query("until").and_then(Time::parse);
    let mut commits = forge.git.log(&selection)?;
    commits.retain(|it| call.is_since(it.committer.at) && until.is_none_or(|until| it.committer.at <= until));
    Ok(call.page(&commits, |commit| forge.commit_view(commit)))
}

pub fn get(forge: &mut Forge, call: &Call) -> Answer {
    let commit = forge.git.commit(&resolve(forge, call.param("ref"))?)?;
    let changes = forge.git.diff(commit.parents.first().map_or(EMPTY_TREE, String::as_str), &commit.sha)?;
    if call.accepts("sha") {
        raw(commit.sha)
    } else if call.accepts("diff") {
        raw(changes)
    } else {
        ok(merged(forge.commit_view(&commit), json!({ "files": files(forge, &changes, &commit.sha) })))
    }
}

fn files(forge: &Forge, changes: &str, commit: &str) -> Value {
    diff::parse(changes).iter().map(|file| forge.file_diff_view(file, commit)).collect()
}

pub fn compare(forge: &mut Forge, call: &Call) -> Answer {
    let range = call.param("basehead");
    let side = |label| {
        let found = Head::read(forge, label).and_then(|head| match head.fork {
            Some(_) => head.repo(forge).branch(head.branch).cloned(),
            None => forge.resolve(head.branch),
        });
        found.ok_or_else(Refusal::not_found)
    };
    let (base, head) = range.split_once("...").ok_or_else(Refusal::not_found)?;
    let (base, head, git) = (side(base)?, side(head)?, &forge.git);
    let fork = git
        .merge_base(&base, &head)
        .ok_or_else(|| Refusal::new(404, format!("No common ancestor between {base} and {head}.")))?;
    let changes = git.diff(&fork, &head)?;
    if call.accepts("diff") {
        return raw(changes);
    }

    let (ahead, behind) = (git.between(&base, &head)?, git.between(&head, &base)?.len());
    let page = forge.web_url(format!("compare/{base}...{head}"));
    let comparison = json!({
        "url": call.url,
        "html_url": page,
        "permalink_url": page,
        "diff_url": format!("{page}.diff"),
        "patch_url": format!("{page}.patch"),
        "base_commit": forge.commit_view(&git.commit(&base)?),
        "merge_base_commit": forge.commit_view(&git.commit(&fork)?),
        "status": match (ahead.len(), behind) {
            (0, 0) => "identical",
            (_, 0) => "ahead",
            (0, _) => "behind",
            _ => "diverged",
        },
        "ahead_by": ahead.len(),
        "behind_by": behind,
        "total_commits": ahead.len(),
        "files": files(forge, &changes, &head),
    });
    // Unless pages are asked for, a comparison has its newest 250 commits.
    if call.query("page").or(call.query("per_page")).is_some() {
        return Ok(call.page(&ahead, |commit| forge.commit_view(commit)).wrapped("commits", comparison));
    }
    let commits: Vec<_> =
        ahead[ahead.len().saturating_sub(250)..].iter().map(|it| forge.commit_view(it)).collect();
    ok(merged(comparison, json!({ "commits": commits })))
}

pub fn pulls(forge: &mut Forge, call: &Call) -> Answer {
    let sha = resolve(forge, call.param("commit_sha"))?;
    let brought_it = |pull: &&Pull| {
        let merged_as_it = pull.merged.is_some() && pull.merge_commit.as_ref() == Some(&sha);
        merged_as_it || pull.commits.iter().any(|commit| commit.sha == sha)
    };
    Ok(call.page(forge.repo.pulls.values().filter(brought_it), |pull| forge.listed_pull_view(pull)))
}
