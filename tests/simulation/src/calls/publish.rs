//! Calls that change the forge. Like the real ones, each looks before it creates.

use rig_lifecycle::{
    calls::*,
    gate::{self, ReviewVerdict},
    settings::policy::ApprovalMode,
    watch::Watch,
};

use super::Answer;
use crate::{
    forge::{BASE, Pr, RigReview, RigsComment, commit_id, sha},
    world::{Event, World},
};

impl World {
    pub(super) fn push(&mut self, call: Push) -> Pushed {
        let commit = commit_id(&call.commit);
        match self.forge.branches.get(&call.branch).copied() {
            Some(tip) if self.forge.contains(tip, commit) => Pushed::Done,
            Some(tip) if !self.forge.contains(commit, tip) => Pushed::BranchMoved,
            _ if self.forge.commits[commit].changes_workflows && !call.workflows_approved => {
                Pushed::NeedsApproval(call.attempt.key(format!("workflows-{}", call.commit)))
            }
            _ if self.bad_luck(2) => Pushed::Refused("the branch is protected".into()),
            _ => {
                self.check_push(&call);
                self.move_branch(&call.branch, commit);
                Pushed::Done
            }
        }
    }

    pub(super) fn propose(&mut self, Propose { attempt, branch, base, .. }: Propose) -> OpenedPr {
        let policy = &self.scenario.policy;
        let aimed_at = Some(base).filter(|it| it != BASE && !self.forge.deleted_branches.contains(it));
        let rules = if aimed_at.is_some() { &gate::Rules::default() } else { &self.scenario.rules };
        let is_draft = policy.draft || gate::holds_by_draft(policy, rules);
        let needs_review = policy.approval == ApprovalMode::Human || self.scenario.rules.approvals > 0;
        let number = self.forge.pr_from(&branch).unwrap_or_else(|| {
            let (issue, head) = (attempt.item.number, self.forge.branches[&branch]);
            let (opening, number) = ((self.now, head), 100 + self.forge.prs.len() as u64);
            self.edit().prs.insert(
                number,
                Pr {
                    opening,
                    issue,
                    attempt: attempt.id,
                    branch: branch.clone(),
                    head,
                    is_draft,
                    aimed_at,
                    ..Pr::default()
                },
            );
            self.store.announced.insert(issue, head);
            if needs_review && !self.scenario.is_a_night && self.dice.percent(60) {
                self.within(400, Event::Review(number));
            }
            number
        });
        let (pr, url) = (&self.forge.prs[&number], format!("https://github.com/acme/app/pull/{number}"));
        OpenedPr {
            number,
            url,
            branch,
            base: pr.aimed_at.clone().unwrap_or(BASE.into()),
            head: sha(pr.head),
            is_own_draft: pr.is_draft,
        }
    }

    pub(super) fn set_draft(&mut self, SetDraft { pr, draft }: SetDraft) -> Answer<SetDraft> {
        self.edit().pr(pr.number).is_draft = draft;
        self.prompt_auto_merge();
        Ok(Ok(()))
    }

    pub(super) fn publish_review(&mut self, call: PublishReview) -> Option<ReviewVerdict> {
        let (number, head, cause) =
            (call.attempt.item.number, commit_id(&call.head), (call.attempt.id, call.round));
        if let Some(review) =
            self.forge.prs[&number].rig_reviews.iter().find(|it| it.cause == cause && it.head == head)
        {
            return Some(review.verdict);
        }
        self.read().prs.get(&number).filter(|pr| pr.end.is_none() && pr.head == head)?;
        self.check_findings(&call);
        let verdict = match call.findings {
            Ok(_) if self.forge.commits[head].has_bug => ReviewVerdict::ChangesRequested,
            Ok(_) => ReviewVerdict::Passed,
            Err(_) => ReviewVerdict::Incomplete,
        };
        let (id, at) = (self.edit().next_id(), self.now);
        self.edit().pr(number).rig_reviews.push(RigReview {
            id,
            at,
            cause,
            head,
            verdict,
            cost_usd: call.cost_usd,
        });
        self.announce(Watch::Pr(number));
        Some(verdict)
    }

    pub(super) fn rerun_checks(&mut self, call: RerunChecks) -> bool {
        self.reached.insert("re-run");
        self.start_checks(commit_id(&call.head))
    }

    pub(super) fn update_branch(&mut self, call: UpdateBranch) -> Result<(), String> {
        let pr = &self.forge.prs[&call.pr.number];
        let (branch, head) = (pr.branch.clone(), pr.head);
        if pr.end.is_some()
            || pr.aimed_at.is_some()
            || head != commit_id(&call.head)
            || self.forge.conflicts(head)
        {
            return Err("the branch cannot be updated".into());
        }
        if self.forge.commits[head].base == self.forge.base {
            return Err("there are no new commits on the base branch".into());
        }
        self.reached.insert("branch update");
        let merged = self.edit().merge_base_into(head);
        self.move_branch(&branch, merged);
        Ok(())
    }

    pub(super) fn close_issue(&mut self, CloseIssue { item }: CloseIssue) -> Answer<CloseIssue> {
        self.close_issue_now(item.number);
        Ok(())
    }

    pub(super) fn update_status(&mut self, call: UpdateStatus) -> u64 {
        if let Some(status) = call.ended {
            self.check_record(&call.attempt, &status);
            self.store.endings.insert(call.attempt.id, status);
        }
        call.comment
    }

    pub(super) fn post_comment(&mut self, call: PostComment) -> String {
        if self.store.posted.insert((call.on, call.post.cause.clone())) {
            self.check_comment(&call);
            let (id, at, announces) =
                (self.edit().next_id(), self.now, call.announces.as_ref().map(commit_id));
            // A reviewer's attempt is at a PR, whose own comments nothing here reads.
            if let Some(issue) = self.edit().issues.get_mut(&call.attempt.item.number) {
                issue.rigs_comments.push(RigsComment {
                    id,
                    at,
                    attempt: call.attempt.id,
                    announces,
                    wants_answer: call.wants_answer,
                });
            }
            self.store
                .announced
                .extend(call.announces.map(|head| (call.attempt.item.number, commit_id(&head))));
        }
        call.post.cause
    }
}

pub(super) fn post_to_chat(call: PostToChat) -> ChatProgress {
    let thread = Thread {
        id: "1".repeat(19),
        last_post: "2".repeat(19),
        channel: "3".repeat(19),
        url: "4".repeat(68),
    };
    ChatProgress {
        asked_for: None,
        thread: Some(thread),
        posted: call.posts.into_iter().map(|post| post.cause).collect(),
    }
}
