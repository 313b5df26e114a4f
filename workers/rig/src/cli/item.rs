//! An item, as people type it.

use anyhow::{Context, Result, anyhow, bail};
use rig_config::Config;
use rig_lifecycle::{
    issue::{self, Details},
    messages,
    names::RepoName,
};
use rig_proto::{Phase, Status};
use rig_temporal::{Listed, Temporal};

use crate::{clients, exit::Exit};
use rig_effects::stored_brief;

/// How many ended items are searched for a PR's.
const ENDED_ITEMS_SEARCHED: usize = 1000;

pub const HELP: &str = "owner/repo#42, the URL of the issue or of its PR, or 42 if there is one repo";

pub fn read_id(typed: &str, config: &Config) -> Result<String> {
    workflow_id(typed, &config.repos).map_err(|why| Exit::BadInput.because(why))
}

/// Answers with the workflow's id and its status. A PR stands for the item that it belongs to.
pub async fn find(typed: &str, config: &Config) -> Result<(Temporal, String, Status)> {
    let id = read_id(typed, config)?;
    let temporal = clients::temporal(config, "rig-cli").await?;
    if let Some(status) = temporal.status(&id).await? {
        return Ok((temporal, id, status));
    }
    let owner = owner_of_pr(&temporal, &id).await?;
    let owner = owner
        .ok_or_else(|| Exit::NoSuchItem.because(anyhow!("rig has no item {id}; `rig status` lists them")))?;
    let status = temporal.status(&owner.id).await?.unwrap_or(owner.status);
    Ok((temporal, owner.id, status))
}

pub async fn owner_of_pr(temporal: &Temporal, id: &str) -> Result<Option<Listed>> {
    let has_this_pr = |item: &str, pr: u32| {
        item.split_once('#').is_some_and(|(repo, _)| pr > 0 && format!("{repo}#{pr}") == id)
    };
    Ok(temporal.issues(ENDED_ITEMS_SEARCHED).await?.into_iter().find(|it| has_this_pr(&it.id, it.status.pr)))
}

/// The workflow id for `owner/repo#42`, `owner/repo#57/review`, an incident's id, a URL, or `42` where there is one repo.
fn workflow_id(typed: &str, repos: &[RepoName]) -> Result<String> {
    let lower = typed.trim().to_lowercase();
    if lower.contains("/incident/") {
        return Ok(typed.trim().to_owned());
    }
    let (item, suffix) = lower.strip_suffix("/review").map_or((lower.as_str(), ""), |item| (item, "/review"));
    let (repo, number) = match item.split_once("://") {
        Some((_, url)) => match url.split(['/', '#', '?']).collect::<Vec<_>>()[..] {
            [_, owner, name, "issues" | "pull", number, ..] => (format!("{owner}/{name}"), number),
            _ => bail!("`{typed}` is not the URL of an issue or a pull request"),
        },
        None => {
            item.rsplit_once('#').map_or((String::new(), item), |(repo, number)| (repo.to_owned(), number))
        }
    };
    let number: u64 = number
        .parse()
        .ok()
        .with_context(|| format!("`{typed}` is not an item; write it as owner/repo#42"))?;
    let repo = match (repo.as_str(), repos) {
        ("", [only]) => only.clone(),
        ("", _) => bail!("which repository is `{typed}` in? Write it as owner/repo#{number}"),
        (name, _) => name.parse()?,
    };
    Ok(format!("{repo}#{number}{suffix}"))
}

pub async fn details(temporal: &Temporal, id: &str) -> Result<Details> {
    Ok(issue::details(temporal.state(id).await?.with_context(|| format!("Temporal no longer has {id}"))?)?)
}

/// What the item shows whoever is to approve it. It is empty if the item asks for no approval.
pub async fn brief(temporal: &Temporal, status: &Status, config: &Config) -> Result<String> {
    if !status.is(Phase::Approval) {
        return Ok(String::new());
    }
    let (details, store) = (details(temporal, &status.item).await?, clients::store(config)?);
    let found = match (details.workflow_diff.as_ref().or(details.plan.as_ref()), &details.brief) {
        (Some((id, text)), _) if id.as_str() == status.approvable => store
            .find::<String>(text)
            .await?
            .map(|it| it + &details.cost_of_the_plan().map(|it| format!("\n\n{it}")).unwrap_or_default())
            .map(|it| it.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "")),
        (_, Some(it)) if it.head.as_str() == status.head => {
            stored_brief(&store, &it.pr, &it.head).await?.map(|it| messages::brief_for_a_terminal(&it))
        }
        _ => None,
    };
    Ok(found.unwrap_or_else(|| {
        format!("The store {} has no brief for this commit.", clients::store_name(config))
    }))
}
#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn whatever_is_read_as_an_item_is_an_id_that_reads_the_same_again(typed in r"(https://x\.y/)?[a-zA-Z./]{0,6}(#|/issues/|/pull/)?[+0-9]{0,22}(/review|\PC{0,3})") {
            let repos = ["acme/app".parse().unwrap()];
            if let Ok(id) = workflow_id(&typed, &repos) {
                assert_eq!(workflow_id(&id.to_uppercase(), &repos).unwrap(), id);
            }
        }
    }

    #[test]
    fn an_item_can_be_written_in_many_ways() {
        let repos = ["acme/app".parse().unwrap()];
        for typed in [
            "Acme/App#42",
            "42",
            "#42",
            "https://github.com/acme/app/pull/42/files",
            "https://github.com/Acme/app/issues/42#issuecomment-1",
        ] {
            assert_eq!(workflow_id(typed, &repos).unwrap(), "acme/app#42", "{typed}");
        }
        assert_eq!(workflow_id("57/review", &repos).unwrap(), "acme/app#57/review");
        assert_eq!(
            workflow_id("42", &[]).unwrap_err().to_string(),
            "which repository is `42` in? Write it as owner/repo#42"
        );
        assert!(workflow_id("acme/app", &repos).is_err());
    }
}
