//! What branch rules ask of a PR.

use std::collections::BTreeMap;

use super::{RequiredCheck, Rules};
use crate::github::{
    accounts::Account,
    forge::Forge,
    merging::MergeMethod,
    records::{Pull, ReviewState},
};

/// From best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum CheckState {
    Passed,
    Awaited,
    Failed,
}

impl Rules {
    pub fn forbids(&self, method: MergeMethod) -> bool {
        self.forbidden_methods.contains(&method) || (self.linear_history && method == MergeMethod::Merge)
    }
}

impl Forge {
    /// Every check run and status of that name must pass, and there must be one.
    pub fn check_state(&self, check: &RequiredCheck, sha: &str) -> CheckState {
        let counts = |name: &str, reporter: &Account| {
            let app_id = self.accounts.app_behind(reporter).map(|app| app.id);
            name == check.context && (check.app_id.is_none() || check.app_id == app_id)
        };
        let runs = self.repo.latest_check_runs(sha).into_iter();
        let runs = runs.filter(|run| counts(run.fields["name"].as_str().unwrap_or_default(), &run.app));
        let runs = runs.map(|run| match (run.has_passed(), run.is_completed()) {
            (true, _) => CheckState::Passed,
            (false, false) => CheckState::Awaited,
            (false, true) => CheckState::Failed,
        });
        let statuses = self.repo.latest_statuses(sha).into_iter();
        let statuses =
            statuses.filter(|it| counts(&it.context, &it.set.by)).map(|it| match it.state.as_str() {
                "success" => CheckState::Passed,
                "pending" => CheckState::Awaited,
                _ => CheckState::Failed,
            });
        runs.chain(statuses).max().unwrap_or(CheckState::Awaited)
    }

    pub(super) fn unmet_check(&self, rules: &Rules, sha: &str) -> Option<String> {
        rules.checks.iter().find_map(|check| {
            let state = match self.check_state(check, sha) {
                CheckState::Passed => return None,
                CheckState::Awaited => "expected",
                CheckState::Failed => "failing",
            };
            Some(format!("Required status check \"{}\" is {state}.", check.context))
        })
    }

    /// The first of these rules that the PR does not meet, in GitHub's words.
    pub fn obstacle(&self, rules: &Rules, pull: &Pull) -> Option<String> {
        if self.is_behind(rules, pull) {
            // GitHub does not say why: the checks are awaited on a head that does not exist yet.
            return Some(format!("Required status check \"{}\" is expected.", rules.checks[0].context));
        }
        let mut threads = self.repo.threads(pull.number);
        if rules.resolved_threads
            && threads.any(|it| !self.repo.resolved_threads.contains_key(&it.comment.id))
        {
            return Some(
                "A conversation must be resolved before this pull request can be merged.".to_owned(),
            );
        }
        self.unmet_reviews(rules, pull).or_else(|| self.unmet_check(rules, &pull.head_sha))
    }

    /// The rule has no effect without a required check, nor where a queue tests the merge anyway.
    fn is_behind(&self, rules: &Rules, pull: &Pull) -> bool {
        rules.up_to_date
            && !rules.checks.is_empty()
            && self.queue_method(&pull.base_ref).is_none()
            && self.repo.branch(&pull.base_ref).is_some_and(|base| !self.git.contains(&pull.head_sha, base))
    }

    fn unmet_reviews(&self, rules: &Rules, pull: &Pull) -> Option<String> {
        let needed = rules.approvals?;
        let verdicts = self.repo.reviews.values().filter(|review| {
            review.pull == pull.number
                && !matches!(review.state, ReviewState::Pending | ReviewState::Commented)
                && self.accounts.has_write_access(&review.submitted.by)
        });
        let standing: BTreeMap<_, _> =
            verdicts.map(|review| (review.submitted.by.id, review.state)).collect();
        let count = |state| standing.values().filter(|it| **it == state).count() as u64;
        if count(ReviewState::ChangesRequested) > 0 {
            return Some("Changes were requested by reviewers with write access.".to_owned());
        }
        (count(ReviewState::Approved) < needed).then(|| {
            format!("At least {needed} approving review is required by reviewers with write access.")
        })
    }

    /// The same for every caller, even one who may bypass the rules.
    pub fn mergeable_state(&self, pull: &Pull) -> &'static str {
        let all_rules = self.repo.rules(&pull.base_ref);
        let green = self.repo.latest_check_runs(&pull.head_sha).iter().all(|run| run.has_passed())
            && self.repo.latest_statuses(&pull.head_sha).iter().all(|status| status.state == "success");
        match pull {
            Pull { merge_commit: None, .. } => "dirty",
            Pull { draft: true, .. } => "draft",
            _ if all_rules.iter().any(|rules| self.is_behind(rules, pull)) => "behind",
            _ if all_rules.iter().any(|rules| self.obstacle(rules, pull).is_some()) => "blocked",
            _ if green => "clean",
            _ => "unstable",
        }
    }

    pub fn dismiss_stale_approvals(&mut self, number: u64, pusher: &Account) {
        if self
            .repo
            .rules(&self.repo.pulls[&number].base_ref)
            .iter()
            .any(|rules| rules.dismiss_stale_approvals)
        {
            let approvals = self
                .repo
                .reviews
                .values()
                .filter(|it| it.pull == number && it.state == ReviewState::Approved);
            for review in approvals.cloned().collect::<Vec<_>>() {
                self.dismiss_review(review, pusher, None);
            }
        }
    }
}
