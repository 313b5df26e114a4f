//! A plan as Architect-E gives it, and what makes one unfit to be shown.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const MAX_STEPS: usize = 12;
/// One comment must hold all of it, since a person approves what they were shown.
const MAX_BYTES: usize = 30_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    /// How the request will be met, and why this way. A few sentences of Markdown, which every step's author is given.
    pub approach: String,
    /// What could go wrong, and what you had to assume. One sentence each.
    #[serde(default)]
    pub risks: Vec<String>,
    /// They are numbered from 1, and each comes after those that block it.
    pub steps: Vec<PlanStep>,
}

/// One pull request.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct PlanStep {
    pub title: String,
    /// What to build, in Markdown, for someone who has not seen your session.
    pub body: String,
    /// What a reviewer can check to know that it is done.
    pub done_when: String,
    /// The paths that it will probably change or add.
    #[serde(default)]
    pub files: Vec<String>,
    /// The numbers of the earlier steps that it builds on.
    #[serde(default)]
    pub blocked_by: BTreeSet<usize>,
    /// Whether it can be built and tested only on a Mac.
    #[serde(default)]
    pub needs_macos: bool,
}

impl Plan {
    /// What the architect must mend, a sentence each.
    pub fn faults(&self) -> Vec<String> {
        let (count, bytes) = (self.steps.len(), crate::contract::json(self).to_string().len());
        if !(1..=MAX_STEPS).contains(&count) {
            return vec![format!("It has {count} steps, and may have from 1 to {MAX_STEPS}.")];
        } else if bytes > MAX_BYTES {
            return vec![format!("It has {bytes} bytes, and may have {MAX_BYTES}.")];
        }
        let (mut faults, mut follows) = (Vec::new(), Vec::<BTreeSet<usize>>::new());
        for (number, step) in (1..).zip(&self.steps) {
            if [&step.title, &step.body, &step.done_when].iter().any(|it| it.trim().is_empty()) {
                faults.push(format!("Step {number} needs a `title`, a `body` and a `done_when`."));
            }
            let mut earlier = BTreeSet::new();
            for &blocker in &step.blocked_by {
                if (1..number).contains(&blocker) {
                    earlier.extend(follows[blocker - 1].iter().copied().chain([blocker]));
                } else if (number..=count).contains(&blocker) {
                    faults.push(format!(
                        "Step {number} is blocked by step {blocker}. \
                         Only an earlier step may block one, so that there is no cycle."
                    ));
                } else {
                    faults.push(format!("Step {number} is blocked by step {blocker}, which does not exist."));
                }
            }
            for (other, beside) in (1..number).zip(&self.steps).filter(|it| !earlier.contains(&it.0)) {
                let shared = step.files.iter().find(|path| beside.files.contains(path));
                faults.extend(shared.map(|path| {
                    format!("Steps {other} and {number} both change {path:?}, so one must block the other.")
                }));
            }
            follows.push(earlier);
        }
        faults
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn step(file: &str, blocked_by: &[usize]) -> PlanStep {
        PlanStep {
            title: "t".into(),
            body: "b".into(),
            done_when: "d".into(),
            files: vec![file.into()],
            blocked_by: blocked_by.iter().copied().collect(),
            needs_macos: false,
        }
    }

    #[test]
    fn a_plan_is_an_order_in_which_no_two_steps_meet_in_a_file() {
        for (steps, fault) in [
            (vec![step("a", &[]), step("b", &[])], ""),
            (vec![step("a", &[]), step("b", &[1]), step("a", &[2])], ""),
            (vec![step("a", &[]), step("b", &[]), step("a", &[2])], "Steps 1 and 3 both change"),
            (vec![step("a", &[2]), step("b", &[1])], "no cycle"),
            (vec![step("a", &[1])], "no cycle"),
            (vec![step("a", &[0])], "does not exist"),
            (vec![step("a", &[]), step("b", &[3])], "does not exist"),
            (vec![], "from 1 to 12"),
            (vec![step("a", &[]); 13], "from 1 to 12"),
            (vec![step(&"a".repeat(MAX_BYTES), &[])], "bytes"),
            (vec![PlanStep::default()], "needs a `title`"),
        ] {
            let found = Plan { steps, ..Plan::default() }.faults();
            assert!(
                found.len() == usize::from(!fault.is_empty()) && found.concat().contains(fault),
                "{found:?}"
            );
        }
    }
}
