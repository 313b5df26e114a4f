//! Merge queues. Each PR is tested on top of those ahead of it, on a branch of the queue's own.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::json;

use super::{
    call::Refusal,
    forge::Forge,
    git::NULL_SHA,
    merging::{MergeMethod, MergeOrder},
    rules::CheckState,
    views::pushed_commit_view,
};

#[derive(Clone)]
pub struct QueueEntry {
    pub order: MergeOrder,
    pub base_ref: String,
    group: Option<Group>,
}

/// The commit that is tested, and that becomes the base's tip if it passes.
#[derive(Clone)]
struct Group {
    branch: String,
    sha: String,
    parent: String,
}

/// Why an entry leaves the queue.
#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Merged,
    ChecksFailed,
    Conflict,
    Withdrawn,
}

impl Forge {
    pub fn queue_method(&self, branch: &str) -> Option<MergeMethod> {
        self.repo.rules(branch).iter().find_map(|rules| rules.queue)
    }

    pub fn enqueue(&mut self, order: MergeOrder) -> Result<(), Refusal> {
        self.require_ready(&order)?;
        self.record_event(order.pull, "added_to_merge_queue", &order.caller.account, json!({}));
        self.announce_item(order.pull, "enqueued", &order.caller.account, json!({}));
        let base_ref = self.repo.pulls[&order.pull].base_ref.clone();
        self.repo.merge_queue.push(QueueEntry { order, base_ref, group: None });
        Ok(())
    }

    /// Returns whether the PR was in the queue.
    pub fn dequeue(&mut self, pull: u64) -> Result<bool> {
        let Some(index) = self.repo.merge_queue.iter().position(|entry| entry.order.pull == pull) else {
            return Ok(false);
        };
        let entry = self.repo.merge_queue.remove(index);
        self.leave_queue(entry, Exit::Withdrawn).map(|()| true)
    }

    pub fn advance_merge_queues(&mut self) -> Result<()> {
        // For each base, the commit of the last entry so far that stays in its queue.
        let mut ahead = BTreeMap::new();
        let mut index = 0;
        while let Some(mut entry) = self.repo.merge_queue.get(index).cloned() {
            match self.advance(&mut entry, &ahead)? {
                Some(exit) => {
                    self.repo.merge_queue.remove(index);
                    self.leave_queue(entry, exit)?;
                }
                None => {
                    ahead.extend(
                        entry.group.as_ref().map(|group| (entry.base_ref.clone(), group.sha.clone())),
                    );
                    self.repo.merge_queue[index] = entry;
                    index += 1;
                }
            }
        }
        Ok(())
    }

    fn advance(&mut self, entry: &mut QueueEntry, ahead: &BTreeMap<String, String>) -> Result<Option<Exit>> {
        let pull = &self.repo.pulls[&entry.order.pull];
        let stands = self.repo.is_open(pull.number)
            && !pull.draft
            && pull.head_sha == entry.order.head
            && pull.base_ref == entry.base_ref
            && self.queue_method(&entry.base_ref).is_some();
        let parent = ahead.get(&entry.base_ref).or(self.repo.branch(&entry.base_ref));
        let Some(parent) = parent.filter(|_| stands).cloned() else { return Ok(Some(Exit::Withdrawn)) };

        if entry.group.as_ref().is_none_or(|group| group.parent != parent) {
            self.destroy_group(entry, "invalidated")?;
            self.build_group(entry, parent)?;
        }
        Ok(match self.group_state(entry) {
            None => Some(Exit::Conflict),
            Some(CheckState::Failed) => Some(Exit::ChecksFailed),
            Some(CheckState::Passed) if !ahead.contains_key(&entry.base_ref) => Some(Exit::Merged),
            Some(_) => None,
        })
    }

    /// The worst of the required checks on the entry's commit, if it has one.
    pub fn group_state(&self, entry: &QueueEntry) -> Option<CheckState> {
        let (group, rules) = (entry.group.as_ref()?, self.repo.rules(&entry.base_ref));
        let states =
            rules.iter().flat_map(|rules| &rules.checks).map(|check| self.check_state(check, &group.sha));
        Some(states.max().unwrap_or(CheckState::Passed))
    }

    fn build_group(&mut self, entry: &mut QueueEntry, parent: String) -> Result<()> {
        let Some(sha) = self.write_merge(&entry.order, &parent)? else { return Ok(()) };
        let branch = format!("gh-readonly-queue/{}/pr-{}-{parent}", entry.base_ref, entry.order.pull);
        self.move_branch(&branch, &sha, &entry.order.caller)?;
        let group = Group { branch, sha, parent };
        self.announce_group(entry, &group, "checks_requested", None)?;
        entry.group = Some(group);
        Ok(())
    }

    fn destroy_group(&mut self, entry: &mut QueueEntry, reason: &str) -> Result<()> {
        let Some(group) = entry.group.take() else { return Ok(()) };
        self.move_branch(&group.branch, NULL_SHA, &entry.order.caller)?;
        self.announce_group(entry, &group, "destroyed", Some(reason))
    }

    fn leave_queue(&mut self, mut entry: QueueEntry, exit: Exit) -> Result<()> {
        if let (Exit::Merged, Some(group)) = (exit, &entry.group) {
            self.land(&entry.order, &group.sha)?;
        }
        self.destroy_group(&mut entry, if exit == Exit::Merged { "merged" } else { "dequeued" })?;
        let reason = match exit {
            Exit::Merged => "MERGE",
            Exit::ChecksFailed => "CI_FAILURE",
            Exit::Conflict => "MERGE_CONFLICT",
            Exit::Withdrawn => "MANUAL",
        };
        let MergeOrder { pull, caller, .. } = entry.order;
        self.record_event(pull, "removed_from_merge_queue", &caller.account, json!({}));
        self.announce_item(pull, "dequeued", &caller.account, json!({ "reason": reason }));
        Ok(())
    }

    fn announce_group(
        &self,
        entry: &QueueEntry,
        group: &Group,
        action: &str,
        reason: Option<&str>,
    ) -> Result<()> {
        let view = json!({
            "head_sha": group.sha,
            "head_ref": format!("refs/heads/{}", group.branch),
            "base_sha": group.parent,
            "base_ref": format!("refs/heads/{}", entry.base_ref),
            "head_commit": pushed_commit_view(&self.git.commit(&group.sha)?),
        });
        let mut payload = json!({ "merge_group": view });
        if let Some(reason) = reason {
            payload["reason"] = reason.into();
        }
        self.announce(&format!("merge_group.{action}"), &entry.order.caller.account, payload);
        Ok(())
    }
}
