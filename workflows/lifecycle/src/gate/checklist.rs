//! The checklist shows the gate's conditions to people. No decision depends on it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Facts, Refusal};
use crate::settings::policy::Policy;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Row {
    Ci,
    Review,
    Approval,
    Objections,
    Holds,
    Branch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    Met,
    Waiting,
    Failed,
}

/// A checklist stores only the rows that are not met.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Checklist(BTreeMap<Row, Mark>);

const ROWS: [Row; 6] = [Row::Ci, Row::Review, Row::Approval, Row::Objections, Row::Holds, Row::Branch];

impl Checklist {
    pub fn of(facts: &Facts, policy: &Policy) -> Self {
        let others = [
            (Row::Holds, super::busy(facts)),
            (Row::Branch, super::wrong_subject(facts).or(super::last_mile(facts, policy))),
        ];
        let mut unmet = BTreeMap::new();
        for (row, refusal) in super::rows(facts, policy).into_iter().chain(others) {
            let Some(refusal) = refusal else { continue };
            let mark = if matches!(refusal, Refusal::Wait(_)) { Mark::Waiting } else { Mark::Failed };
            unmet.entry(row).and_modify(|known: &mut Mark| *known = mark.max(*known)).or_insert(mark);
        }
        Self(unmet)
    }

    pub fn of_an_unread_head() -> Self {
        Self(ROWS.map(|row| (row, Mark::Waiting)).into())
    }

    pub fn rows(&self) -> [(Row, Mark); 6] {
        ROWS.map(|row| (row, self.0.get(&row).copied().unwrap_or(Mark::Met)))
    }
}
