//! Branch rules. Rulesets and classic protection are read into one form, and enforced from that.

mod patterns;
mod pulls;
mod pushes;

use serde_json::Value;

pub use self::pulls::CheckState;
pub use self::pushes::PushRefusal;
use super::{
    accounts::Role,
    callers::{Caller, Grant},
    forge::Forge,
    merging::MergeMethod,
    records::Repo,
};

/// The types of rule that the stand-in enforces. It refuses a ruleset with any other.
pub const RULE_TYPES: [&str; 6] = [
    "deletion",
    "merge_queue",
    "non_fast_forward",
    "pull_request",
    "required_linear_history",
    "required_status_checks",
];

/// What one ruleset, or a branch's classic protection, asks for.
#[derive(Default)]
pub struct Rules {
    pub is_classic: bool,
    pub checks: Vec<RequiredCheck>,
    pub up_to_date: bool,
    /// Present if changes must come through a PR.
    pub approvals: Option<u64>,
    pub dismiss_stale_approvals: bool,
    pub resolved_threads: bool,
    pub forbidden_methods: Vec<MergeMethod>,
    /// The method of the merge queue, if there is one.
    pub queue: Option<MergeMethod>,
    pub linear_history: bool,
    no_force_pushes: bool,
    no_deletion: bool,
    admins_bypass: bool,
    bypass_actors: Vec<Value>,
}

pub struct RequiredCheck {
    pub context: String,
    pub app_id: Option<u64>,
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

impl RequiredCheck {
    fn read(check: &Value, app_field: &str) -> Self {
        let context = check.as_str().or(check["context"].as_str()).unwrap_or_default().to_owned();
        Self { context, app_id: check[app_field].as_u64() }
    }
}

impl Rules {
    fn of_ruleset(ruleset: &Value) -> Self {
        let rule = |kind: &str| items(&ruleset["rules"]).iter().find(|rule| rule["type"] == kind);
        let parameters = |kind| rule(kind).map_or(&Value::Null, |rule| &rule["parameters"]);
        let (checks, pull) = (parameters("required_status_checks"), parameters("pull_request"));
        let allowed = pull["allowed_merge_methods"].as_array();
        let is_forbidden = |method: &MergeMethod| {
            allowed.is_some_and(|names| names.iter().all(|name| name != method.name()))
        };
        Self {
            checks: items(&checks["required_status_checks"])
                .iter()
                .map(|it| RequiredCheck::read(it, "integration_id"))
                .collect(),
            up_to_date: checks["strict_required_status_checks_policy"] == true,
            approvals: rule("pull_request")
                .map(|_| pull["required_approving_review_count"].as_u64().unwrap_or(0)),
            dismiss_stale_approvals: pull["dismiss_stale_reviews_on_push"] == true,
            resolved_threads: pull["required_review_thread_resolution"] == true,
            forbidden_methods: MergeMethod::ALL.into_iter().filter(is_forbidden).collect(),
            queue: rule("merge_queue")
                .map(|rule| MergeMethod::named(rule["parameters"]["merge_method"].as_str())),
            linear_history: rule("required_linear_history").is_some(),
            no_force_pushes: rule("non_fast_forward").is_some(),
            no_deletion: rule("deletion").is_some(),
            bypass_actors: items(&ruleset["bypass_actors"]).to_vec(),
            ..Self::default()
        }
    }

    pub fn of_protection(protection: &Value) -> Self {
        let (checks, reviews) =
            (&protection["required_status_checks"], &protection["required_pull_request_reviews"]);
        let listed = checks.get("checks").unwrap_or(&checks["contexts"]);
        Self {
            is_classic: true,
            checks: items(listed).iter().map(|it| RequiredCheck::read(it, "app_id")).collect(),
            up_to_date: checks["strict"] == true,
            approvals: reviews
                .is_object()
                .then(|| reviews["required_approving_review_count"].as_u64().unwrap_or(1)),
            dismiss_stale_approvals: reviews["dismiss_stale_reviews"] == true,
            resolved_threads: protection["required_conversation_resolution"] == true,
            linear_history: protection["required_linear_history"] == true,
            no_force_pushes: protection["allow_force_pushes"] != true,
            no_deletion: protection["allow_deletions"] != true,
            admins_bypass: protection["enforce_admins"] != true,
            queue: protection.get("merge_queue").map(|method| MergeMethod::named(method.as_str())),
            ..Self::default()
        }
    }
}

impl Repo {
    pub fn active_rulesets(&self, branch: &str) -> impl Iterator<Item = (&u64, &Value)> {
        self.rulesets.iter().filter(move |(_, ruleset)| {
            let names_it = |list: &str| {
                let mut listed =
                    items(&ruleset["conditions"]["ref_name"][list]).iter().filter_map(Value::as_str);
                listed.any(|pattern| patterns::selects(pattern, branch, &self.default_branch))
            };
            ruleset["enforcement"] == "active"
                && ruleset["target"] == "branch"
                && names_it("include")
                && !names_it("exclude")
        })
    }

    pub fn rules(&self, branch: &str) -> Vec<Rules> {
        let rulesets = self.active_rulesets(branch).map(|(_, ruleset)| Rules::of_ruleset(ruleset));
        rulesets.chain(self.protections.get(branch).map(Rules::of_protection)).collect()
    }
}

/// How a change reaches a branch. Some actors may bypass a ruleset in a PR only.
#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    Push,
    Pull,
}

impl Forge {
    pub fn may_bypass(&self, rules: &Rules, caller: &Caller, route: Route) -> bool {
        let has = |needed| matches!(caller.grant, Grant::User(role) if role >= needed);
        let app_id = self.accounts.app_behind(&caller.account).map(|app| app.id);
        let is_caller = |actor: &Value| match (actor["actor_type"].as_str(), actor["actor_id"].as_u64()) {
            // These are the ids of GitHub's built-in roles.
            (Some("RepositoryRole"), Some(4)) => has(Role::Write),
            (Some("RepositoryRole"), Some(2)) => has(Role::Maintain),
            (Some("RepositoryRole"), Some(5)) | (Some("OrganizationAdmin"), _) => has(Role::Admin),
            (Some("Integration"), Some(id)) => app_id == Some(id),
            (Some("User"), Some(id)) => caller.account.id == id,
            _ => false,
        };
        let covers_route = |actor: &Value| route == Route::Pull || actor["bypass_mode"] != "pull_request";
        (rules.admins_bypass && has(Role::Admin))
            || rules.bypass_actors.iter().any(|actor| is_caller(actor) && covers_route(actor))
    }
}
