//! Opening, reading and changing PRs.

use serde_json::json;

use super::issues;
use crate::github::{
    accounts::Role,
    call::{Answer, Call, Refusal, created, ok, raw},
    forge::Forge,
    records::{Pull, Repo},
    views::merged,
};

pub const NO_DRAFTS: &str = "Draft pull requests are not supported in this repository.";

pub fn named<'a>(forge: &'a Forge, call: &Call) -> Result<&'a Pull, Refusal> {
    Ok(&forge.repo.pulls[&call.key_in(&forge.repo.pulls, "pull_number")?])
}

/// A branch of this repo or of a fork.
#[derive(Clone, Copy, PartialEq)]
pub struct Head<'a> {
    pub fork: Option<u64>,
    pub branch: &'a str,
}

impl<'a> Head<'a> {
    /// Reads `owner:branch` or `branch`.
    pub fn read(forge: &Forge, label: &'a str) -> Option<Self> {
        let Some((owner, branch)) = label.split_once(':') else {
            return Some(Self { fork: None, branch: label });
        };
        let is_own = owner.eq_ignore_ascii_case(&forge.repo.owner.login);
        let fork = if is_own { None } else { Some(forge.fork_of(owner)?.id) };
        Some(Self { fork, branch })
    }

    fn of(pull: &'a Pull) -> Self {
        Self { fork: pull.fork, branch: &pull.head_ref }
    }

    pub fn repo(self, forge: &Forge) -> &Repo {
        self.fork.and_then(|id| forge.repo_by_id(id)).unwrap_or(&forge.repo)
    }
}

pub fn list(forge: &mut Forge, call: &Call) -> Answer {
    let repo = &forge.repo;
    // GitHub ignores a `head` without its owner, and lists every PR.
    let head = call.query("head").filter(|label| label.contains(':'));
    let mut pulls: Vec<_> = (repo.pulls.values())
        .filter(|pull| call.selects_state(repo.is_open(pull.number)))
        .filter(|pull| head.is_none_or(|label| Head::read(forge, label) == Some(Head::of(pull))))
        .filter(|pull| call.query("base").is_none_or(|base| base == pull.base_ref))
        .collect();
    let sort = call.query("sort").unwrap_or("created");
    call.sort(&mut pulls, if sort == "created" { "desc" } else { "asc" }, |pull| match sort {
        "updated" => repo.issues[&pull.number].updated.0,
        "popularity" => repo.comments_on(pull.number).count() as i64,
        _ => repo.issues[&pull.number].opened.at.0,
    });
    Ok(call.page(pulls, |pull| forge.listed_pull_view(pull)))
}

pub fn get(forge: &mut Forge, call: &Call) -> Answer {
    let pull = named(forge, call)?;
    if call.accepts("diff") {
        raw(forge.changes(&pull.base_sha, &pull.head_sha)?)
    } else {
        let (number, view) = (pull.number, forge.pull_view(pull));
        let is_unknown = std::mem::take(&mut forge.repo.pull_mut(number).is_mergeability_unknown);
        ok(if is_unknown {
            merged(view, json!({ "mergeable": null, "mergeable_state": "unknown" }))
        } else {
            view
        })
    }
}

pub fn create(forge: &mut Forge, call: &Call) -> Answer {
    let head = call.text("head").and_then(|label| Head::read(forge, label)).ok_or_else(|| invalid("head"))?;
    if !head.repo(forge).admit(&call.caller).ranks(Role::Write) {
        return Err(Refusal::invalid("PullRequest", "head", "must be a collaborator"));
    }
    if call.body["draft"] == true && forge.repo.is_private_on_free_plan {
        return Err(Refusal::new(422, NO_DRAFTS));
    }
    let (fork, head_ref) = (head.fork, head.branch.to_owned());
    let base_ref = call.text("base").unwrap_or_default().to_owned();
    check_branches(forge, head, &base_ref)?;
    let title =
        issues::title(call)?.ok_or_else(|| Refusal::invalid("PullRequest", "title", "title is missing"))?;

    let number = forge.add_issue(call.actor(), title, call.prose("Issue")?);
    let (id, draft) = (forge.next_id(), call.body["draft"] == true);
    forge.repo.pulls.insert(number, Pull { id, number, fork, head_ref, base_ref, draft, ..Pull::default() });
    forge.follow_head(number)?;
    forge.announce_item(number, "opened", call.actor(), json!({}));
    // GitHub works out mergeability only after it has answered.
    let undecided = json!({ "mergeable": null, "mergeable_state": "unknown", "merge_commit_sha": null });
    created(merged(forge.pull_view(&forge.repo.pulls[&number]), undecided))
}

fn invalid(field: &str) -> Refusal {
    Refusal::failed(json!({ "resource": "PullRequest", "field": field, "code": "invalid" }))
}

/// Refuses unless an open PR from `head` to `base` can come to be.
fn check_branches(forge: &Forge, head: Head, base: &str) -> Result<(), Refusal> {
    let (head_repo, branch) = (head.repo(forge), head.branch);
    let head_sha = head_repo.branch(branch).ok_or_else(|| invalid("head"))?;
    let base_sha = forge.repo.branch(base).ok_or_else(|| invalid("base"))?;
    let message = match forge.git.merge_base(base_sha, head_sha) {
        _ if forge.repo.open_pulls().any(|pull| Head::of(pull) == head && pull.base_ref == base) => {
            format!("A pull request already exists for {}:{branch}.", head_repo.owner.login)
        }
        None => format!("The {branch} branch has no history in common with {base}"),
        Some(common) if common == *head_sha => format!("No commits between {base} and {branch}"),
        Some(_) => return Ok(()),
    };
    Err(Refusal::failed(json!({ "resource": "PullRequest", "code": "custom", "message": message })))
}

pub fn prepare_reopening(forge: &mut Forge, number: u64) -> Result<(), Refusal> {
    let pull = &forge.repo.pulls[&number];
    if pull.merged.is_some() {
        return Err(Refusal::invalid(
            "PullRequest",
            "state",
            "state cannot be changed. The pull request is merged.",
        ));
    }
    check_branches(forge, Head::of(pull), &pull.base_ref)?;
    Ok(forge.follow_head(number)?)
}

pub fn update(forge: &mut Forge, call: &Call) -> Answer {
    let pull = named(forge, call)?;
    let number = pull.number;
    let new_base = call.text("base").filter(|base| *base != pull.base_ref);
    if let Some(base) = new_base {
        if !forge.repo.is_open(number) || !call.caller.ranks(Role::Write) {
            return Err(Refusal::invalid(
                "PullRequest",
                "base",
                "Cannot change the base branch of this pull request.",
            ));
        }
        check_branches(forge, Head::of(pull), base)?;
    }
    issues::edit(forge, call, number)?;
    if let Some(base) = new_base {
        forge.retarget(number, base, "base_ref_changed", call.actor())?;
    }
    ok(forge.pull_view(&forge.repo.pulls[&number]))
}

pub fn files(forge: &mut Forge, call: &Call) -> Answer {
    let pull = named(forge, call)?;
    Ok(call.page(&pull.files, |file| forge.file_diff_view(file, &pull.head_sha)))
}

pub fn commits(forge: &mut Forge, call: &Call) -> Answer {
    Ok(call.page(&named(forge, call)?.commits, |commit| forge.commit_view(commit)))
}
