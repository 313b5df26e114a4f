//! The train's calls.

use rig_lifecycle::{
    calls::{CombineRiders, Combined, ObserveTrain, OpenTrial, TrainSeen},
    names::Sha,
    rules::train,
};

use crate::{
    forge::{Commit, base_sha, commit_id, sha},
    world::{Event, World},
};

impl World {
    pub(super) fn observe_train(
        &mut self,
        ObserveTrain { first, heads, trials, .. }: ObserveTrain,
    ) -> TrainSeen {
        let (forge, policy, rules) = (self.read(), &self.scenario.policy, &self.scenario.rules);
        let checks_of = |commit: &Sha| {
            if commit_id(commit) < forge.commits.len() {
                forge.checks_of(commit_id(commit))
            } else {
                Vec::new()
            }
        };
        let verdict = |(commit, size): (Sha, usize)| {
            let passed = |head| train::passed(&checks_of(head), policy, rules).cloned().collect::<Vec<_>>();
            let verdict = train::verdict(
                &checks_of(&commit),
                &heads[..size].iter().flat_map(passed).collect::<Vec<_>>(),
                policy,
                rules,
            );
            (commit, verdict)
        };
        let mut seen = TrainSeen {
            tip: base_sha(forge.base),
            tree: forge.tree_id(forge.base, &[]),
            up_to_date: first.filter(|head| self.forge.commits[commit_id(head)].base >= forge.base),
            verdicts: trials.into_iter().map(verdict).collect(),
        };
        (self.tamper_with_trials)(&mut seen);
        seen
    }

    pub(super) fn combine_riders(
        &mut self,
        CombineRiders { number, tip, heads, .. }: CombineRiders,
    ) -> Combined {
        let (forge, mut combined) =
            (self.edit(), Commit { base: crate::forge::version_of(&tip).unwrap(), ..Commit::default() });
        forge.trials.insert(number, None);
        let mut add = |head: &Sha| {
            let head = Some(commit_id(head)).filter(|it| !forge.conflicts(*it))?;
            combined.riders.push(forge.commits[head].change);
            combined.fails_ci |= forge.commits[head].fails_ci;
            forge.commits.push(Commit { change: forge.commits.len(), ..combined.clone() });
            Some((sha(forge.commits.len() - 1), forge.tree_id(combined.base, &combined.riders)))
        };
        heads.iter().map(&mut add).collect()
    }

    pub(super) fn open_trial(&mut self, OpenTrial { number, commit, prs, .. }: OpenTrial) -> Sha {
        self.reached.extend((prs.len() > 1).then_some("trial of several"));
        if self.edit().trials.insert(number, Some(commit_id(&commit))).flatten().is_none() {
            self.within(20, Event::StartChecks(commit_id(&commit)));
        }
        commit
    }
}
