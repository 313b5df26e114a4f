//! Whether failing checks on the default branch are an incident.

use crate::{
    calls::{BranchHealth, ObserveDefaultBranch},
    gate::{self, Check, CheckState, Rules},
    names::{Key, Sha},
    settings::policy::{Ci, Incidents, Policy},
};

/// The most that one repo may have open. Each may cost a triage.
pub const MAX_OPEN_INCIDENTS: usize = 20;
const MAX_REPORTED_CHECKS: usize = 12;

pub struct BranchFacts {
    pub tip: Sha,
    pub checks: Vec<Check>,
    /// Whether an item has merged and still waits for its smoke checks.
    pub has_a_landed_item: bool,
    pub incident_is_open: bool,
    pub open_incidents: usize,
}

/// Returns the checks too, whose output the evidence should hold.
pub fn health<'a>(
    call: &ObserveDefaultBranch,
    facts: &'a BranchFacts,
    policy: &Policy,
) -> (BranchHealth, Vec<&'a Check>) {
    let mut checks = gate::counted_checks(&facts.checks, policy, &Rules::default());
    // A scheduled or a manual run lands on whatever commit is the tip, and says nothing about that commit.
    let is_smoke = |name: &str| policy.smoke.iter().any(|it| it.eq_ignore_ascii_case(name));
    checks.retain(|it| it.event.as_deref().is_none_or(|event| event == "push") || is_smoke(&it.name));
    let any = |state: CheckState| checks.iter().any(|check| check.state == state);
    if !any(CheckState::Failed) {
        let ends_an_incident =
            facts.incident_is_open && any(CheckState::Succeeded) && !any(CheckState::Running);
        return (BranchHealth::Sound { ends_an_incident }, Vec::new());
    }
    // An item that has merged repairs the smoke checks itself.
    let is_an_items = |name: &str| facts.has_a_landed_item && is_smoke(name);
    checks.retain(|it| it.state == CheckState::Failed && !is_an_items(&it.name));
    checks.truncate(MAX_REPORTED_CHECKS);
    let was_dismissed = !facts.incident_is_open && call.reported.as_ref() == Some(&facts.tip);
    let health =
        if !call.was_sound || policy.ci == Ci::None || policy.incidents == Incidents::Off || was_dismissed {
            BranchHealth::Ignored
        } else if checks.is_empty() || (!facts.incident_is_open && facts.open_incidents >= MAX_OPEN_INCIDENTS)
        {
            BranchHealth::Undecided
        } else {
            let name = gate::checks_digest(facts.tip.as_str(), &checks);
            BranchHealth::Red {
                tip: facts.tip.clone(),
                evidence: Key(format!("incidents/{}/default-branch/{name}", call.repo.id)),
            }
        };
    (health, checks)
}
