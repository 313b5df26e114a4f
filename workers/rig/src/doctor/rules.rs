//! Branch rules that rig could never satisfy.

use anyhow::{Context, Result};
use rig_config::Config;
use rig_github::RepoApi;
use rig_lifecycle::{
    gate::{Rules, counted_checks},
    settings::policy::{Ci, Merger, Policy},
};

use super::Report;

#[derive(Default)]
struct Facts {
    base: String,
    rules: Rules,
    /// The types of the rulesets' rules.
    on_base: Vec<String>,
    on_rigs_branches: Vec<String>,
    signs: bool,
    /// Whether `commits` names a committer other than rig's own account.
    names_a_committer: bool,
    has_apps: bool,
    has_checks: bool,
}

pub(super) async fn examine(config: &Config, api: &RepoApi, policy: &Policy, report: &mut Report) {
    let what = format!("{} rules", api.repo().name);
    let facts = match facts(config, api, policy).await {
        Ok(facts) => facts,
        Err(error) => return report.fail(&what, &format!("{error:#}")),
    };
    let obstacles = obstacles(&facts, policy);
    obstacles.iter().for_each(|why| report.fail(&what, why));
    if obstacles.is_empty() {
        report.check(&what, Ok((format!("none keeps rig from `{}`", facts.base), ())));
    }
    if facts.rules.approvals > 0 && !facts.has_apps {
        report.warn(&what, "a review is required, and you cannot give it for a PR of your own token's; ask a colleague, or use Apps");
    }
    if !facts.has_checks && policy.ci != Ci::None {
        report.warn(&what, &format!("`{}` has no checks, and rig merges nothing without; if there is no CI, set `policy.ci = \"none\"`", facts.base));
    }
}

async fn facts(config: &Config, api: &RepoApi, policy: &Policy) -> Result<Facts> {
    let repository = api.repository().await?;
    let name = policy.base.clone().unwrap_or(repository.default_branch.clone());
    let base = api
        .branch(&name)
        .await?
        .with_context(|| format!("the policy's `base`, `{name}`, is no branch; make it, or name another"))?;
    let mut rules = api.rules(&repository, &base).await?;
    api.add_classic_review_rules(&base, &mut rules).await?;
    Ok(Facts {
        has_checks: !rules.checks.is_empty()
            || !counted_checks(&api.ci(&base.commit.sha).await?.checks(), policy, &rules).is_empty(),
        on_base: api.rule_types(&name).await?,
        on_rigs_branches: api.rule_types("rig/issue-1").await?,
        signs: config.commits.signing_key_file.is_some(),
        names_a_committer: config.commits.email.is_some(),
        has_apps: config.github.apps.dev.is_some(),
        base: name,
        rules,
    })
}

fn obstacles(facts: &Facts, policy: &Policy) -> Vec<String> {
    let (base, merges) = (&facts.base, policy.merge == Merger::Rig);
    let has = |rules: &[String], kind: &str| rules.iter().any(|rule| rule == kind);
    let mut found = Vec::new();
    for kind in [
        "creation",
        "update",
        "pull_request",
        "required_status_checks",
        "merge_queue",
        "required_deployments",
    ] {
        if has(&facts.on_rigs_branches, kind) {
            found.push(format!(
                "the rule `{kind}` keeps rig from pushing its branches; exclude `rig/**` from that ruleset"
            ));
        }
    }
    let needs_signatures = facts.rules.signatures
        || has(&facts.on_base, "required_signatures")
        || has(&facts.on_rigs_branches, "required_signatures");
    if needs_signatures && !facts.signs {
        found.push("commits must be signed; set `commits.signing_key_file`".into());
    } else if needs_signatures && facts.has_apps && !facts.names_a_committer {
        found.push("commits must be signed, and GitHub verifies no signature under an App's address; set `commits.name` and `commits.email` to those of the account that has the key".into());
    }
    if merges && has(&facts.on_base, "update") {
        found.push(format!("only those who bypass its ruleset may update `{base}`; drop that rule, or set `merge = \"external\"`"));
    }
    if merges && !facts.rules.merge_queue && facts.rules.merge_method(policy).is_none() {
        found.push(format!(
            "`{base}` allows no merge method that the policy does; allow one, or change `merge_method`"
        ));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signatures_need_a_key_and_a_closed_base_needs_another_merger() {
        let on_base = ["required_signatures", "update", "deletion"].map(String::from).into();
        let facts = Facts { base: "main".into(), on_base, ..Facts::default() };
        let found = obstacles(&facts, &Policy::default());
        assert!(
            found.len() == 2 && found[0].contains("signing_key_file") && found[1].contains("external"),
            "{found:?}"
        );
        let external = Policy { merge: Merger::External, ..Policy::default() };
        assert_eq!(obstacles(&Facts { signs: true, ..facts }, &external), [""; 0]);
    }

    #[test]
    fn with_apps_a_signature_needs_a_committer_who_can_have_a_key() {
        for (has_apps, names_a_committer, is_sound) in
            [(true, false, false), (true, true, true), (false, false, true)]
        {
            let mut facts = Facts { signs: true, has_apps, names_a_committer, ..Facts::default() };
            facts.rules.signatures = true;
            assert_eq!(
                obstacles(&facts, &Policy::default()).is_empty(),
                is_sound,
                "{has_apps} {names_a_committer}"
            );
        }
    }
}
