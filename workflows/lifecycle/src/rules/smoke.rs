//! Whether a merged change has proved itself, and whether a failure is its own.

use jiff::{SignedDuration, Timestamp};

use super::Text;
use crate::{
    calls::{Closing, Landing, Smoke, SmokeState},
    facts::{IssueEvent, SmokeFacts, end_closed},
    gate::{Check, CheckState, newest_runs},
    names::{Attempt, Key, digest},
};

const CLOSED_BY_THE_MERGE_WITHIN: SignedDuration = SignedDuration::from_secs(30);

pub(super) fn judge(
    attempt: &Attempt,
    landing: &Landing,
    facts: &SmokeFacts,
    issue_events: &[IssueEvent],
    texts: &mut Vec<(Key, Text)>,
) -> Smoke {
    let (mut pending, mut failed_before, mut failed, mut runs) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for check in &facts.checks {
        let was_failing = if landing.is_blamed { Some(false) } else { was_failing(&check.before) };
        match (check.proof(), was_failing) {
            (Proof::Passed, _) => {}
            (Proof::Pending, _) | (Proof::Failed(_), None) => pending.push(&check.name),
            (Proof::Failed(_), Some(true)) => failed_before.push(&check.name),
            (Proof::Failed(place), Some(false)) => {
                failed.push((check.name.clone(), facts.commits[place].clone()));
                runs.extend(check.since[place].as_ref().map(|(_, run)| *run));
            }
        }
    }
    let state = if !failed.is_empty() {
        let (merge, names) = (facts.commits[0].clone(), failed.iter().map(|(name, _)| name).collect());
        let evidence = attempt.key(format!("smoke-{}", digest(&format!("{merge}{runs:?}"))));
        texts.push((evidence.clone(), Text::FailedSmoke { merge, failed }));
        SmokeState::Failed { names, evidence }
    } else if !pending.is_empty() {
        SmokeState::Pending(pending.into_iter().collect())
    } else if !failed_before.is_empty() {
        SmokeState::FailedBefore(failed_before.into_iter().collect())
    } else {
        SmokeState::Passed
    };
    Smoke {
        state,
        commits: facts.commits.first().into_iter().chain(facts.commits.last()).cloned().collect(),
        branch: facts.unused_branch.clone(),
        closing: closing(issue_events, facts.merged_at),
        was_reverted: facts.was_reverted,
    }
}

/// The state and the id of a named check. Several Apps or workflows may report under one name, and then the worst counts.
pub fn result_of(name: &str, checks: &[Check]) -> Option<(CheckState, u64)> {
    let named: Vec<_> = newest_runs(checks).filter(|check| check.name.eq_ignore_ascii_case(name)).collect();
    let worst_first = [CheckState::Failed, CheckState::Running, CheckState::Succeeded];
    worst_first
        .into_iter()
        .find_map(|state| named.iter().find(|it| it.state == state).map(|it| (state, it.id)))
}

/// A closing after a reopening is a person's, however soon it comes.
pub(super) fn closing(events: &[IssueEvent], merged_at: Timestamp) -> Closing {
    let since_the_merge = events
        .iter()
        .filter(|it| it.created_at >= merged_at && matches!(it.event.as_str(), "closed" | "reopened"));
    match &since_the_merge.collect::<Vec<_>>()[..] {
        [only] if only.event == "closed" && only.created_at <= merged_at + CLOSED_BY_THE_MERGE_WITHIN => {
            Closing::ByTheMerge
        }
        [.., last] if last.event == "closed" => Closing::ByAPerson,
        [] if end_closed(events) => Closing::ByAPerson,
        _ => Closing::Unclear,
    }
}

impl crate::facts::SmokeCheck {
    pub fn proof(&self) -> Proof {
        proof(&self.since.iter().map(|result| result.clone().map(|(state, _)| state)).collect::<Vec<_>>())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Proof {
    Passed,
    Pending,
    /// On the commit at this place among the later ones.
    Failed(usize),
}

/// `since` has one check's state on the merge commit and on those that contain it, oldest first.
fn proof(since: &[Option<CheckState>]) -> Proof {
    if since.contains(&Some(CheckState::Succeeded)) {
        return Proof::Passed;
    }
    match since.iter().position(|state| matches!(state, Some(CheckState::Failed | CheckState::Running))) {
        Some(place) if since[place] == Some(CheckState::Failed) => Proof::Failed(place),
        _ => Proof::Pending,
    }
}

/// Whether the check was failing before the merge. `None` while that run goes on. `before` is newest first.
fn was_failing(before: &[Option<CheckState>]) -> Option<bool> {
    let tells = |state: &&CheckState| {
        matches!(state, CheckState::Failed | CheckState::Succeeded | CheckState::Running)
    };
    match before.iter().flatten().find(tells) {
        Some(CheckState::Running) => None,
        last => Some(last == Some(&CheckState::Failed)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn states(letters: &str) -> Vec<Option<CheckState>> {
        let state = |queued| match queued {
            'g' => Some(CheckState::Succeeded),
            'f' => Some(CheckState::Failed),
            'r' => Some(CheckState::Running),
            's' => Some(CheckState::Skipped),
            'c' => Some(CheckState::Abandoned),
            _ => None,
        };
        letters.chars().map(state).collect()
    }

    #[test]
    fn only_a_success_on_the_merge_or_after_it_proves_it() {
        for (since, expected) in [
            ("g", Proof::Passed),
            ("c-g", Proof::Passed),
            ("fg", Proof::Passed),
            ("gf", Proof::Passed),
            ("-", Proof::Pending),
            ("sc", Proof::Pending),
            ("rf", Proof::Pending),
            ("fr", Proof::Failed(0)),
            ("c-f", Proof::Failed(2)),
        ] {
            assert_eq!(proof(&states(since)), expected, "{since}");
        }
    }

    #[test]
    fn the_last_result_before_the_merge_says_whose_failure_it_is() {
        for (before, expected) in [("", Some(false)), ("gf", Some(false)), ("-cfg", Some(true)), ("rg", None)]
        {
            assert_eq!(was_failing(&states(before)), expected, "{before}");
        }
    }
}
