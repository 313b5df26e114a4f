//! Whether a defect goes back to the agent. Every reason to skip a repair is here.

use crate::{
    calls::BaseHealth,
    gate::Defect,
    reasons::{Skip, Switch},
};

#[derive(Clone, Debug, Default)]
pub(super) struct Circumstances {
    pub turn_is_running: bool,
    pub switched_off: Option<Switch>,
    /// How the failing checks stand on the base. `None` once a person has said to repair all the same.
    pub base: Option<BaseHealth>,
    pub base_was_red: bool,
    pub head_is_a_persons: bool,
    pub was_resumed: bool,
    pub was_tried: bool,
    /// The number of tries made, if the cap is reached.
    pub spent: Option<u32>,
}

pub(super) fn reason_to_skip(defect: &Defect, it: &Circumstances) -> Option<Skip> {
    let is_ci = matches!(defect, Defect::FailedChecks(_));
    // Answering a review is the agent's job whoever pushed; the switches are for what it does unasked.
    let is_unasked = *defect != Defect::Findings;
    let base_is_red = it
        .base
        .is_some_and(|base| base == BaseHealth::Failing || (it.base_was_red && base != BaseHealth::Passing));
    [
        it.turn_is_running.then_some(Skip::TurnIsRunning),
        (is_ci && base_is_red).then_some(Skip::BaseIsRed),
        (lacks_only_sign_offs(defect) && !it.was_resumed).then_some(Skip::NeedsSignOff),
        it.switched_off
            .filter(|switch| is_ci || (is_unasked && *switch != Switch::Repo))
            .map(Skip::SwitchedOff),
        (is_unasked && it.head_is_a_persons).then_some(Skip::PersonsCommit),
        it.was_tried.then_some(Skip::Tried),
        it.spent.map(Skip::Spent),
    ]
    .into_iter()
    .flatten()
    .next()
}

/// These checks read every commit's message, so no further commit can mend them.
fn lacks_only_sign_offs(defect: &Defect) -> bool {
    let is_about_sign_offs = |name: &String| {
        let name = name.to_lowercase();
        name.split(|c: char| !c.is_alphanumeric()).any(|word| word == "dco")
            || ["signoff", "signedoff"].iter().any(|it| name.replace(['-', ' ', '_'], "").contains(it))
    };
    matches!(defect, Defect::FailedChecks(names) if !names.is_empty() && names.more == 0 && names.first.iter().all(is_about_sign_offs))
}

#[cfg(test)]
mod tests {
    use super::{Skip::*, *};
    use crate::text::Truncated;

    #[test]
    fn each_rule_skips_the_defects_that_it_is_for() {
        let with = |change: fn(&mut Circumstances)| {
            let mut circumstances = Circumstances::default();
            change(&mut circumstances);
            [Defect::FailedChecks(Truncated::default()), Defect::Conflict, Defect::Findings]
                .map(|it| reason_to_skip(&it, &circumstances))
        };
        let (ci, unasked, all) =
            (|it| [Some(it), None, None], |it| [Some(it), Some(it), None], |it| [Some(it); 3]);
        assert_eq!(with(|it| it.base = Some(BaseHealth::Unknown)), [None; 3]);
        assert_eq!(with(|it| it.turn_is_running = true), all(TurnIsRunning));
        assert_eq!(with(|it| (it.base, it.spent) = (Some(BaseHealth::Failing), None)), ci(BaseIsRed));
        assert_eq!(with(|it| (it.base, it.base_was_red) = (Some(BaseHealth::Unknown), true)), ci(BaseIsRed));
        assert_eq!(with(|it| it.switched_off = Some(Switch::Repo)), ci(SwitchedOff(Switch::Repo)));
        assert_eq!(with(|it| it.switched_off = Some(Switch::Person)), unasked(SwitchedOff(Switch::Person)));
        assert_eq!(with(|it| it.switched_off = Some(Switch::Pr)), unasked(SwitchedOff(Switch::Pr)));
        assert_eq!(with(|it| it.head_is_a_persons = true), unasked(PersonsCommit));
        assert_eq!(with(|it| it.was_tried = true), all(Tried));
        assert_eq!(with(|it| it.spent = Some(3)), all(Spent(3)));
    }

    #[test]
    fn a_missing_sign_off_goes_to_a_person_unless_more_has_failed() {
        for (failed, was_resumed, expected) in [
            (&["DCO"][..], false, Some(NeedsSignOff)),
            (&["ci / dco-check", "Signed-off-by", "Check sign-off"], false, Some(NeedsSignOff)),
            (&["DCO"], true, None),
            (&["DCO", "tests"], false, None),
            (&["hardcoded-strings"], false, None),
        ] {
            let defect = Defect::FailedChecks(failed.iter().copied().collect());
            assert_eq!(
                reason_to_skip(&defect, &Circumstances { was_resumed, ..Circumstances::default() }),
                expected,
                "{failed:?}"
            );
        }
    }
}
