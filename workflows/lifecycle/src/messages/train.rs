//! What the train says.

use crate::{calls::Seat, text::code};

pub const RIDER_LEFT: &str = "a pull request left it";
pub const TREE_DIFFERS: &str = "the base is not what CI tested";
pub const BASE_IS_UNREADABLE: &str = "rig cannot read the base";
pub const TRIAL_SKIPS_A_CHECK: &str = "a check that passed on a pull request is skipped on the train's draft";
pub const TRIAL_LACKS_A_CHECK: &str =
    "a check that passed on a pull request does not start on the train's draft";
pub const TRIAL_NEVER_ENDS: &str = "CI does not finish on the train's draft";

pub fn pr_list(prs: &[u64]) -> String {
    prs.iter().map(|pr| format!("#{pr}")).collect::<Vec<_>>().join(", ")
}

pub fn trial_began(prs: &[u64], base: &str) -> String {
    format!("Testing {} together with {}.", pr_list(prs), code(base))
}

pub fn trial_title(prs: &[u64]) -> String {
    format!("Do not merge: rig tests {} together", pr_list(prs))
}

pub const TRIAL_BODY: &str = "This draft only runs CI. If that passes, rig merges the pull requests themselves. It closes this one either way.";

pub fn one_at_a_time(why: &str) -> String {
    format!("Pull requests land one at a time for now, because {}.", crate::text::defuse(why))
}

pub fn train_stopped(why: &str) -> String {
    format!(
        "The train stopped after it had begun to land, because {why}. CI has not passed the base as it is now. The rest is tested anew."
    )
}

pub fn train_report(base: &str, seats: &[Seat], in_the_round: &[u64]) -> String {
    let waiting: Vec<_> =
        seats.iter().map(|it| it.rider.pr).filter(|pr| !in_the_round.contains(pr)).collect();
    let line =
        |heading: &str, prs: &[u64]| (!prs.is_empty()).then(|| format!(" {heading}: {}.", pr_list(prs)));
    let lines = [line("In this round", in_the_round), line("Waiting", &waiting)];
    format!("Orders the merges into {}.{}", code(base), lines.into_iter().flatten().collect::<String>())
}
