//! The calls that file and start issues: for a parent, for an adoption, and for an incident.

use rig_lifecycle::{
    calls::*,
    facts::Comment,
    incident::{self, RED_BRANCH},
    names::Attempt,
    rules::{
        adoption::{self, AdoptionFacts},
        claim::is_started,
        default_branch::{self, BranchFacts},
    },
};

use super::{Answer, observe::not_found};
use crate::{
    facts::{time, writing},
    forge::{BASE, Issue, RIG, base_sha, item},
    world::World,
};

impl World {
    pub(super) fn file_issue(&mut self, call: FileIssue) -> u64 {
        let filed_for = Some((call.text, call.purpose));
        let known = self
            .forge
            .issues
            .iter()
            .find(|(_, issue)| issue.filed_for == filed_for)
            .map(|(number, _)| *number);
        known.unwrap_or_else(|| {
            let number = self.forge.issues.len() as u64 + 1;
            self.edit().issues.insert(
                number,
                Issue { parent: call.parent, filed_for, depth: call.depth, ..Issue::default() },
            );
            let now = self.now;
            if call.parent.is_some() {
                self.edit().add_event(number, "parent_issue_added", RIG, now);
            }
            self.check_filing(number, call.purpose);
            number
        })
    }

    pub(super) fn start_issues(
        &mut self,
        StartIssues { numbers, authorization, .. }: StartIssues,
    ) -> Answer<StartIssues> {
        for number in numbers {
            let forge = self.forge.clone();
            if forge.issues[&number].is_closed {
                continue;
            }
            let live = self.labelling(&forge, number).filter(|it| {
                self.judge(|context| is_started(it, &forge.shown_events(number), &authorization, context))
            });
            match (live, &authorization.parent) {
                (Some(live), Some(parent)) => {
                    let child = Attempt { item: item(number), id: live.event.id };
                    self.store.parents.entry(child.id).or_insert((child, parent.clone()));
                }
                (Some(_), None) => {}
                (None, Some(parent)) if self.store.started.contains_key(&(parent.attempt.id, number)) => {}
                (None, parent) => {
                    let before = forge.issues[&number].labelling;
                    self.store.started.extend(parent.iter().map(|it| ((it.attempt.id, number), before)));
                    let labelling = self.label(number, RIG);
                    self.store.authorizations.insert(labelling, authorization.clone());
                }
            }
            self.announce_label(number);
        }
        Ok(())
    }

    pub(super) fn show_waiting(&mut self, ShowWaiting { item, is_on }: ShowWaiting) -> Answer<ShowWaiting> {
        self.edit().issue(item.number).shows_waiting = is_on;
        Ok(())
    }

    pub(super) fn reopen_issue(&mut self, ReopenIssue { item }: ReopenIssue) -> Answer<ReopenIssue> {
        let issue = self.edit().issue(item.number);
        (issue.is_closed, issue.is_not_planned) = (false, false);
        Ok(())
    }

    pub(super) fn read_request(&mut self, ReadRequest { request }: ReadRequest) -> Answer<ReadRequest> {
        let Request::Adoption { pr, comment } = &request else { unreachable!("nobody asks in the chat") };
        if self.store.requests.contains(&request.cause()) {
            return Ok(RequestPlan::IGNORE);
        }
        let forge = self.forge.clone();
        let pull = forge.shown_pull(pr.number).ok_or_else(not_found)?;
        let command = Comment {
            id: *comment,
            writing: writing(&pull.writing.user.login, "/rig adopt"),
            created_at: time(0, 0),
        };
        let closed_issue = adoption::closed_issue(&pr.repo, &pull)
            .and_then(|it| Some((forge.shown_issue(it)?, self.running_status(it))));
        let facts = AdoptionFacts { pull, default_branch: BASE.into(), command, closed_issue };
        Ok(self.judge_unedited(|edits, context| adoption::plan(&pr.repo, &facts, edits, context)))
    }

    pub(super) fn adopt_pr(
        &mut self,
        AdoptPr { pr, may_have_ended }: AdoptPr,
        workflow: &str,
    ) -> Answer<AdoptPr> {
        let pull = self.forge.shown_pull(pr.number).ok_or_else(not_found)?;
        if let Some(why) = adoption::objection(&pull, BASE, may_have_ended) {
            return Ok(Err(why));
        }
        let state = &self.workflows[workflow].state;
        let (issue, attempt) = (
            state["item"]["number"].as_u64().unwrap(),
            state["work"]["assignment"]["attempt"].as_u64().unwrap(),
        );
        self.check_adoption(pr.number, issue, attempt);
        let adopted = self.edit().pr(pr.number);
        (adopted.issue, adopted.attempt) = (issue, attempt);
        let (url, branch, head) = (pull.html_url, pull.head.branch, pull.head.sha);
        Ok(Ok(OpenedPr { number: pr.number, url, branch, base: BASE.into(), head, is_own_draft: false }))
    }

    pub(super) fn observe_default_branch(
        &mut self,
        call: ObserveDefaultBranch,
    ) -> Answer<ObserveDefaultBranch> {
        let forge = self.read();
        let incident_is_open = self.workflows.contains_key(&incident::launch(&call.repo, RED_BRANCH).id);
        let facts = BranchFacts {
            tip: base_sha(forge.base),
            checks: forge.base_checks(),
            has_a_landed_item: false,
            incident_is_open,
            open_incidents: 0,
        };
        Ok(default_branch::health(&call, &facts, &self.scenario.policy).0)
    }

    pub(super) fn observe_incident(
        &mut self,
        ObserveIncident { issue, .. }: ObserveIncident,
    ) -> Answer<ObserveIncident> {
        let (issue, policy) = (issue.and_then(|it| self.forge.shown_issue(it)), &self.scenario.policy);
        Ok(IncidentSeen {
            issue_is_open: issue.as_ref().is_some_and(|it| it.is_open()),
            is_dismissed: issue.as_ref().is_none_or(|it| it.dead_end().is_some()),
            url: String::new(),
            is_private: true,
            incidents: policy.incidents,
            base: BASE.into(),
            budget_usd: policy.budget_usd,
            max_turn_minutes: policy.max_turn_minutes,
        })
    }
}
