//! The operations that the stand-in has, by their ids in GitHub's description, and who may call each.

use super::{
    accounts::Role,
    api::{
        actions, checks, comments, commits, contents, deployments, identity, issues, labels, merges, objects,
        protection, pulls, refs, relations, repository, review_comments, review_requests, reviews, rulesets,
        statuses,
    },
    call::{Answer, Call},
    callers::Access::{self, AppItself, Read, Write},
    forge::Forge,
};

pub type Handler = fn(&mut Forge, &Call) -> Answer;

const METADATA: &[&str] = &["metadata"];
const ACTIONS: &[&str] = &["actions"];
const CONTENTS: &[&str] = &["contents"];
const PULLS: &[&str] = &["pull_requests"];
const CHECKS: &[&str] = &["checks"];
const STATUSES: &[&str] = &["statuses"];
const DEPLOYMENTS: &[&str] = &["deployments"];
const ISSUES: &[&str] = &["issues"];
/// These operations serve PRs too. For a plain issue, the handler asks for `issues` itself.
const ITEMS: &[&str] = &["issues", "pull_requests"];

const ADMINISTER: Access = Write(&["administration"], Role::Admin);
const PUSH: Access = Write(CONTENTS, Role::Write);
const DISCUSS: Access = Write(ITEMS, Role::Read);
const TRIAGE: Access = Write(ITEMS, Role::Triage);
const REVIEW: Access = Write(PULLS, Role::Read);

pub fn find(operation: &str) -> Option<(Access, Handler)> {
    Some(match operation {
        "users/get-authenticated" => (Read(METADATA), identity::current_user),
        "users/get-by-username" => (Read(METADATA), identity::user),
        "apps/get-authenticated" => (AppItself, identity::current_app),
        "apps/list-installations" => (AppItself, identity::installations),
        "apps/get-repo-installation" => (AppItself, identity::installation),
        "apps/create-installation-access-token" => (AppItself, identity::create_token),

        "repos/get" => (Read(METADATA), repository::get),
        "repos/update" => (ADMINISTER, repository::update),
        "repos/get-collaborator-permission-level" => (Read(METADATA), repository::permission),
        "repos/remove-collaborator" => (ADMINISTER, repository::remove_collaborator),
        "repos/add-collaborator" => (ADMINISTER, repository::add_collaborator),
        "repos/create-fork" => (Write(&["administration"], Role::Read), repository::fork),
        "repos/create-in-org" => (ADMINISTER, repository::create),

        "repos/get-branch-rules" => (Read(METADATA), rulesets::branch_rules),
        "repos/get-repo-rulesets" => (Read(METADATA), rulesets::list),
        "repos/get-repo-ruleset" => (Read(METADATA), rulesets::get),
        "repos/create-repo-ruleset" => (ADMINISTER, rulesets::create),
        "repos/update-repo-ruleset" => (ADMINISTER, rulesets::update),
        "repos/delete-repo-ruleset" => (ADMINISTER, rulesets::delete),
        "repos/get-branch-protection" => (Read(&["administration"]), protection::get),
        "repos/update-branch-protection" => (ADMINISTER, protection::put),
        "repos/delete-branch-protection" => (ADMINISTER, protection::delete),

        "actions/list-workflow-runs-for-repo" => (Read(ACTIONS), actions::runs),
        "actions/get-workflow-run" => (Read(ACTIONS), actions::run),
        "actions/list-jobs-for-workflow-run" => (Read(ACTIONS), actions::jobs),
        "actions/get-job-for-workflow-run" => (Read(ACTIONS), actions::job),
        "actions/download-job-logs-for-workflow-run" => (Read(ACTIONS), actions::job_log),
        "actions/re-run-workflow-failed-jobs" => (Write(ACTIONS, Role::Write), actions::rerun_failed_jobs),

        "issues/list-for-repo" => (Read(ITEMS), issues::list),
        "issues/get" => (Read(ITEMS), issues::get),
        "issues/create" => (Write(&["issues"], Role::Read), issues::create),
        "issues/update" => (DISCUSS, issues::update),
        "issues/add-assignees" => (TRIAGE, relations::assign),
        "issues/list-dependencies-blocked-by" => (Read(ISSUES), relations::blockers),
        "issues/list-dependencies-blocking" => (Read(ISSUES), relations::blocked),
        "issues/add-blocked-by-dependency" => (TRIAGE, relations::add_blocker),
        "issues/remove-dependency-blocked-by" => (TRIAGE, relations::remove_blocker),
        "issues/list-sub-issues" => (Read(ISSUES), relations::sub_issues),
        "issues/get-parent" => (Read(ISSUES), relations::parent),
        "issues/add-sub-issue" => (TRIAGE, relations::add_sub_issue),
        "issues/list-events" => (Read(ITEMS), issues::events),
        "issues/list-events-for-repo" => (Read(ITEMS), issues::all_events),

        "issues/list-labels-for-repo" => (Read(ITEMS), labels::list),
        "issues/get-label" => (Read(ITEMS), labels::get),
        "issues/create-label" => (Write(ITEMS, Role::Write), labels::create),
        "issues/update-label" => (Write(ITEMS, Role::Write), labels::update),
        "issues/delete-label" => (Write(ITEMS, Role::Write), labels::delete),
        "issues/list-labels-on-issue" => (Read(ITEMS), labels::list_on_issue),
        "issues/add-labels" => (TRIAGE, labels::add_to_issue),
        "issues/set-labels" => (TRIAGE, labels::set_on_issue),
        "issues/remove-label" => (TRIAGE, labels::remove_from_issue),
        "issues/remove-all-labels" => (TRIAGE, labels::clear_issue),

        "issues/list-comments" => (Read(ITEMS), comments::list),
        "issues/list-comments-for-repo" => (Read(ITEMS), comments::list_all),
        "issues/get-comment" => (Read(ITEMS), comments::get),
        "issues/create-comment" => (DISCUSS, comments::create),
        "issues/update-comment" => (DISCUSS, comments::update),
        "issues/delete-comment" => (DISCUSS, comments::delete),

        "pulls/list" => (Read(PULLS), pulls::list),
        "pulls/get" => (Read(PULLS), pulls::get),
        "pulls/create" => (REVIEW, pulls::create),
        "pulls/update" => (REVIEW, pulls::update),
        "pulls/list-files" => (Read(PULLS), pulls::files),
        "pulls/list-commits" => (Read(PULLS), pulls::commits),
        "pulls/list-requested-reviewers" => (Read(PULLS), review_requests::list),
        "pulls/request-reviewers" => (Write(PULLS, Role::Triage), review_requests::add),
        "pulls/remove-requested-reviewers" => (Write(PULLS, Role::Triage), review_requests::remove),

        "pulls/check-if-merged" => (Read(PULLS), merges::is_merged),
        "pulls/merge" => (PUSH, merges::merge_pull),
        "pulls/merge-async" => (PUSH, merges::merge_async),
        "pulls/get-merge-async-result" => (Read(CONTENTS), merges::merge_result),
        "pulls/update-branch" => (PUSH, merges::update_branch),
        "repos/merge" => (PUSH, merges::merge_branch),

        "pulls/list-reviews" => (Read(PULLS), reviews::list),
        "pulls/get-review" => (Read(PULLS), reviews::get),
        "pulls/create-review" => (REVIEW, reviews::create),
        "pulls/submit-review" => (REVIEW, reviews::submit),
        "pulls/update-review" => (REVIEW, reviews::update),
        "pulls/delete-pending-review" => (REVIEW, reviews::delete_pending),
        "pulls/dismiss-review" => (Write(PULLS, Role::Write), reviews::dismiss),

        "pulls/list-review-comments" => (Read(PULLS), review_comments::list),
        "pulls/list-review-comments-for-repo" => (Read(PULLS), review_comments::list_all),
        "pulls/list-comments-for-review" => (Read(PULLS), review_comments::list_of_review),
        "pulls/get-review-comment" => (Read(PULLS), review_comments::get),
        "pulls/create-review-comment" => (REVIEW, review_comments::create),
        "pulls/create-reply-for-review-comment" => (REVIEW, review_comments::reply),
        "pulls/update-review-comment" => (REVIEW, review_comments::update),
        "pulls/delete-review-comment" => (REVIEW, review_comments::delete),

        "reactions/list-for-pull-request-review-comment" => (Read(PULLS), review_comments::reactions),
        "reactions/create-for-pull-request-review-comment" => (REVIEW, review_comments::react),
        "checks/list-for-ref" => (Read(CHECKS), checks::list),
        "checks/get" => (Read(CHECKS), checks::get),
        "checks/list-annotations" => (Read(CHECKS), checks::annotations),
        "checks/create" => (Write(CHECKS, Role::Read), checks::create),
        "checks/rerequest-run" => (Write(CHECKS, Role::Write), checks::rerequest),
        "checks/update" => (Write(CHECKS, Role::Read), checks::update),

        "repos/list-commit-statuses-for-ref" => (Read(STATUSES), statuses::list),
        "repos/get-combined-status-for-ref" => (Read(STATUSES), statuses::combined),
        "repos/create-commit-status" => (Write(STATUSES, Role::Write), statuses::create),

        "repos/list-deployments" => (Read(DEPLOYMENTS), deployments::list),
        "repos/create-deployment" => (Write(DEPLOYMENTS, Role::Write), deployments::create),
        "repos/list-deployment-statuses" => (Read(DEPLOYMENTS), deployments::statuses),
        "repos/create-deployment-status" => (Write(DEPLOYMENTS, Role::Write), deployments::create_status),
        "repos/get-content" => (Read(CONTENTS), contents::get),
        "repos/get-readme" => (Read(CONTENTS), contents::readme),
        "repos/create-or-update-file-contents" => (PUSH, contents::put),
        "repos/delete-file" => (PUSH, contents::delete),

        "repos/list-commits" => (Read(CONTENTS), commits::list),
        "repos/get-commit" => (Read(CONTENTS), commits::get),
        "repos/compare-commits" | "repos/compare-commits-with-basehead" => (Read(CONTENTS), commits::compare),
        "repos/list-pull-requests-associated-with-commit" => (Read(PULLS), commits::pulls),

        "repos/list-branches" => (Read(CONTENTS), refs::branches),
        "repos/get-branch" => (Read(CONTENTS), refs::branch),
        "repos/rename-branch" => (ADMINISTER, refs::rename),
        "git/get-ref" => (Read(CONTENTS), refs::get),
        "git/list-matching-refs" => (Read(CONTENTS), refs::matching),
        "git/create-ref" => (PUSH, refs::create),
        "git/update-ref" => (PUSH, refs::update),
        "git/delete-ref" => (PUSH, refs::delete),

        "git/get-blob" => (Read(CONTENTS), objects::blob),
        "git/get-tree" => (Read(CONTENTS), objects::tree),
        "git/get-commit" => (Read(CONTENTS), objects::commit),
        "git/create-blob" => (PUSH, objects::create_blob),
        "git/create-tree" => (PUSH, objects::create_tree),
        "git/create-commit" => (PUSH, objects::create_commit),

        _ => return None,
    })
}
