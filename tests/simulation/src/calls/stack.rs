//! The calls that move a stacked PR, and the facts about the PR below it.

use rig_lifecycle::{
    calls::{Observe, RecordStack, Restack, Restacked, Retarget},
    facts::StackFacts,
    gate::PrEnd,
};

use super::Answer;
use crate::{
    forge::{Forge, base_sha, commit_id, sha, version_of},
    world::World,
};

impl World {
    pub fn stack_facts(&self, forge: &Forge, call: &Observe) -> Option<StackFacts> {
        let lower = &call.query.stack.as_ref()?.lower;
        Some(StackFacts {
            lower: forge.shown_pull(lower.pr)?,
            blocker: self.related(forge, lower.issue),
            lower_has_its_branch: !forge.deleted_branches.contains(&lower.branch),
            was_reverted: false,
            landed_as: Some(forge.prs[&lower.pr].merged_as).filter(|it| *it > 0).map(base_sha),
            merged_as: call.candidate.as_ref().and_then(|it| forge.prs[&it.pr].merged_below_as).map(sha),
            trunk_tip: base_sha(forge.base),
            trunk_rules: self.scenario.rules.clone(),
            ci_was_late: self.store.ci_was_late,
        })
    }

    /// Every fifth merge of a lower PR conflicts.
    pub(super) fn restack(&mut self, Restack { branch, head, onto, .. }: Restack) -> Restacked {
        let head = commit_id(&head);
        let conflicts = match version_of(&onto) {
            Some(_) => self.forge.conflicts(head),
            None => (head + commit_id(&onto)).is_multiple_of(5),
        };
        if self.forge.branches[&branch] != head {
            return Restacked::Moved;
        } else if conflicts {
            return Restacked::Conflict;
        }
        self.reached.insert(if version_of(&onto).is_some() { "stack left" } else { "lower PR followed" });
        let forge = self.edit();
        let merge = forge.merge_base_into(head);
        forge.commits[merge].base = forge.commits[head].base;
        forge.put_on(merge, &onto);
        self.move_branch(&branch, merge);
        Restacked::Moved
    }

    pub(super) fn retarget(&mut self, Retarget { pr, reopens, .. }: Retarget) -> Answer<Retarget> {
        let found = &self.forge.prs[&pr.number];
        if found.aimed_at.is_some() && (found.end.is_none() || (reopens && found.end == Some(PrEnd::Closed)))
        {
            let tip = self.forge.branches[&found.branch];
            let pull = self.edit().pr(pr.number);
            (pull.end, pull.head) = (None, tip);
            self.edit().aim_at_the_base(pr.number);
            self.announce_pr(pr.number);
        }
        Ok(Ok(()))
    }

    pub(super) fn record_stack(&mut self, call: RecordStack) -> Answer<RecordStack> {
        self.store.ci_was_late |= call.ci_is_late;
        self.reached.extend(call.ci_is_late.then_some("late CI"));
        Ok(())
    }
}
