//! Whether a merged change has proved itself, and whether a failure is its own.

use crate::gate::CheckState;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Proof {
    Passed,
    Pending,
    /// On the commit at this place among the later ones.
    Failed(usize),
}

/// `since` has one check's state on the merge commit and on those that contain it, oldest first.
pub fn proof(since: &[Option<CheckState>]) -> Proof {
    if since.contains(&Some(CheckState::Succeeded)) {
        return Proof::Passed;
    }
    match since.iter().position(|state| matches!(state, Some(CheckState::Failed | CheckState::Running))) {
        Some(place) if since[place] == Some(CheckState::Failed) => Proof::Failed(place),
        _ => Proof::Pending,
    }
}

/// Whether the check was failing before the merge. `None` while that run goes on. `before` is newest first.
pub fn was_failing(before: &[Option<CheckState>]) -> Option<bool> {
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
