//! What a branch's rulesets, its protection and the repo's settings ask for.

use anyhow::Context;
use rig_lifecycle::{
    gate::{RequiredCheck, Rules},
    settings::policy::MergeMethod,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    Found, RepoApi, Result,
    error::Allowed,
    model::{Branch, Repository},
};

#[derive(Deserialize)]
struct Rule {
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    parameters: Parameters,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Parameters {
    required_status_checks: Vec<RuleCheck>,
    strict_required_status_checks_policy: bool,
    required_approving_review_count: usize,
    required_review_thread_resolution: bool,
    dismiss_stale_reviews_on_push: bool,
    allowed_merge_methods: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct RuleCheck {
    context: String,
    integration_id: Option<i64>,
}

impl RepoApi {
    /// All but the review rules and the queue of classic protection, which [`Self::add_classic_review_rules`] reads.
    pub async fn rules(&self, repository: &Repository, branch: &Branch) -> Result<Rules> {
        let mut rules = Rules { exist: branch.protected, ..Rules::default() };
        let allowed =
            [repository.allow_squash_merge, repository.allow_merge_commit, repository.allow_rebase_merge];
        rules.forbidden_methods.extend(
            MergeMethod::ALL.into_iter().zip(allowed).filter(|it| it.1 == Some(false)).map(|it| it.0),
        );

        let classic = branch.protection.as_ref().and_then(|it| it.required_status_checks.as_ref());
        if let Some(classic) = classic.filter(|it| it.enforcement_level.as_deref() != Some("off")) {
            rules.checks.extend(classic.contexts.iter().map(|name| required(name, None)));
            rules.checks.extend(classic.checks.iter().map(|it| required(&it.context, it.app_id)));
        }
        for Rule { kind, parameters } in self.ruleset_rules(&branch.name).await? {
            rules.checks.extend(
                parameters.required_status_checks.iter().map(|it| required(&it.context, it.integration_id)),
            );
            rules.exist = true;
            rules.up_to_date |= parameters.strict_required_status_checks_policy;
            rules.approvals = rules.approvals.max(parameters.required_approving_review_count);
            rules.resolved_threads |= parameters.required_review_thread_resolution;
            rules.dismisses_approvals |= parameters.dismiss_stale_reviews_on_push;
            rules.signatures |= kind == "required_signatures";
            rules.merge_queue |= kind == "merge_queue";
            rules.forbidden_methods.extend((kind == "required_linear_history").then_some(MergeMethod::Merge));
            if let Some(allowed) = parameters.allowed_merge_methods {
                rules.forbidden_methods.extend(
                    MergeMethod::ALL.into_iter().filter(|it| !allowed.iter().any(|name| json!(it) == *name)),
                );
            }
        }
        Ok(rules)
    }

    /// The type of each ruleset's rule for a branch, which need not exist yet.
    pub async fn rule_types(&self, branch: &str) -> Result<Vec<String>> {
        Ok(self.ruleset_rules(branch).await?.into_iter().map(|rule| rule.kind).collect())
    }

    /// A private repo on the free plan has no rules, and says so with a 403.
    async fn ruleset_rules(&self, branch: &str) -> Result<Vec<Rule>> {
        Ok(self.list(&["rules/branches", branch], &[]).await.found().allowed()?.flatten().unwrap_or_default())
    }

    /// GraphQL has no ETags, so this is asked only when it matters.
    pub async fn add_classic_review_rules(&self, branch: &Branch, rules: &mut Rules) -> Result<()> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct UpdateRule {
            required_approving_review_count: Option<usize>,
            requires_conversation_resolution: bool,
            requires_linear_history: bool,
            requires_signatures: bool,
        }
        if !branch.protected {
            return Ok(());
        }
        let query = "query($owner:String!,$name:String!,$ref:String!,$branch:String!){repository(owner:$owner,name:$name)\
                     {mergeQueue(branch:$branch){id} ref(qualifiedName:$ref)\
                     {refUpdateRule{requiredApprovingReviewCount requiresConversationResolution requiresLinearHistory requiresSignatures}}}}";
        let mut data = self
            .query(query, json!({ "ref": format!("refs/heads/{}", branch.name), "branch": branch.name }))
            .await?;
        rules.merge_queue |= data["mergeQueue"].is_object();
        let rule: Option<UpdateRule> = serde_json::from_value(data["ref"]["refUpdateRule"].take())
            .context("cannot read the branch's protection")?;
        if let Some(rule) = rule {
            rules.approvals = rules.approvals.max(rule.required_approving_review_count.unwrap_or_default());
            rules.resolved_threads |= rule.requires_conversation_resolution;
            rules.signatures |= rule.requires_signatures;
            rules.forbidden_methods.extend(rule.requires_linear_history.then_some(MergeMethod::Merge));
        }
        // GraphQL leaves out the rules that the viewer may skip. An admin, who may, can read them all here.
        let whole: Option<Value> =
            self.get(&["branches", &branch.name, "protection"], &[]).await.found().allowed()?.flatten();
        if let Some(whole) = whole {
            let approvals =
                whole["required_pull_request_reviews"]["required_approving_review_count"].as_u64();
            rules.approvals = rules.approvals.max(approvals.unwrap_or_default() as usize);
            rules.dismisses_approvals |=
                whole["required_pull_request_reviews"]["dismiss_stale_reviews"] == true;
            rules.signatures |= whole["required_signatures"]["enabled"] == true;
            rules.resolved_threads |= whole["required_conversation_resolution"]["enabled"] == true;
            rules
                .forbidden_methods
                .extend((whole["required_linear_history"]["enabled"] == true).then_some(MergeMethod::Merge));
        }
        Ok(())
    }
}

/// An App id of -1 means any App.
fn required(name: &str, app: Option<i64>) -> RequiredCheck {
    RequiredCheck { name: name.to_owned(), app: app.and_then(|id| id.try_into().ok()) }
}
