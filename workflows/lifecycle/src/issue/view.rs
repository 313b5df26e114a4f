//! How an item shows itself: its status, its status comment and what it watches.

use rig_proto::{Phase, Status};

use super::{Issue, state::Task, transitions::Stage};
use crate::{
    calls::{BriefRequest, Decline, Permit, Priority, Shortage, SmokeState},
    contract::View,
    gate::{Busy, GateWait, Requirement},
    machine::{self, wait::Wait},
    messages::{self, Subject},
    names::{Platform, Sha},
    reasons::{Block, ParentHold, ShortCall, Skip, WaitReason},
    reference::Reference,
    settings::Settings,
    until::Until,
    watch::Watch,
};

pub(super) fn view(issue: &Issue, settings: &Settings) -> View {
    let awaited = issue.work.wait.as_ref().map(|wait| &wait.on);
    let mut watches = vec![Watch::Issue(issue.item.number)];
    // The router starts an adoption only for a PR that nothing watches.
    if let Some(pr) = issue.pr().filter(|_| !issue.has_written_once(Task::Record)) {
        watches.extend([Watch::Pr(pr.number), Watch::Sha(pr.head.clone())]);
        // Every merge moves the base. An item that will soon look anyway does not look for each of them.
        let will_soon_look = issue.awaits_a_ticket() || awaited == Some(&WaitReason::Gate(GateWait::Review));
        watches.extend((!will_soon_look).then(|| Watch::Branch(pr.base.clone())));
    }
    watches.extend(issue.work.change.stack.as_ref().map(|it| Watch::Branch(it.query.lower.branch.clone())));
    watches.extend(issue.work.outbox.threads().into_iter().map(Watch::Thread));
    // A backlog would spend the hour's requests at each start. Its items look when their turn comes.
    let is_backlog = issue.work.change.pr.is_none()
        && awaited.is_some_and(|on| on.is_parked() || *on == WaitReason::Permit(Permit::OpenPr));
    watches.extend((!is_backlog).then_some(Watch::Repo));
    watches.extend(issue.watched_issues().into_iter().map(Watch::Other));
    watches.extend(Some(issue.priority()).filter(|it| *it != Priority::Normal).map(Watch::Priority));
    if let Some(landed) = &issue.work.landed {
        watches.extend((!matches!(landed.state, Some(SmokeState::FailedBefore(_)))).then_some(Watch::Landed));
        if *issue.work.stage == Stage::Smoke {
            watches.extend(on_the_base(&landed.base, &landed.commits));
        }
    }
    if let Some(tip) = issue.work.hold.park.as_ref().and_then(|park| park.tip.clone()) {
        watches.extend(on_the_base(&issue.branches().1, &[tip]));
    }
    match awaited {
        Some(WaitReason::Gate(
            GateWait::ChecksToAppear(_) | GateWait::ChecksToFinish(_) | GateWait::Rerun(_) | GateWait::Review,
        )) => watches.push(Watch::UnsettledChecks),
        Some(WaitReason::Block(Block::NotRepaired(_, Skip::BaseIsRed))) => {
            let base = issue.work.change.pr.as_ref().and_then(|pr| pr.seen.as_ref()?.base.as_ref());
            watches.extend(
                base.map(|base| Watch::Sha(base.tip.clone())).into_iter().chain([Watch::UnsettledChecks]),
            );
        }
        Some(WaitReason::Block(Block::BrokenPolicy(_))) => watches.push(Watch::DefaultBranch),
        Some(WaitReason::Block(Block::NoBase(base))) => {
            watches.extend([Watch::DefaultBranch, Watch::Branch(base.clone())])
        }
        Some(WaitReason::Permit(permit)) => watches.push(Watch::Permit(*permit)),
        _ => {}
    }
    let status = issue.status(settings);
    watches.extend(status.needs_person.then_some(Watch::Attention));
    watches.sort();
    watches.dedup();
    machine::view(&status, issue.report(settings), &issue.item.repo, &watches)
}

fn on_the_base(base: &str, commits: &[Sha]) -> impl Iterator<Item = Watch> {
    commits.iter().cloned().map(Watch::Sha).chain([Watch::Branch(base.to_owned()), Watch::UnsettledChecks])
}

impl Issue {
    pub(super) fn watched_issues(&self) -> Vec<Reference> {
        let awaited = self.work.hold.park.iter().filter_map(|park| match &park.until {
            Until::Closed(it) | Until::Merged(it) => Some(it.clone()),
            Until::Time(_) | Until::Green(_) => None,
        });
        let lower = self
            .work
            .change
            .stack
            .iter()
            .flat_map(|it| [it.query.lower.issue, it.query.lower.pr])
            .map(Reference::own);
        self.work.relatives.watched().into_iter().chain(awaited).chain(lower).collect()
    }
    pub(super) fn phase(&self) -> Phase {
        let work = &self.work;
        match (&work.ending, work.wait.as_ref().map(|wait| &wait.on)) {
            (Some(ending), _) if ending.is_done() => Phase::Done,
            (Some(_), _) if self.has_ended_for_good() => Phase::Cancelled,
            (_, None) if work.declined.is_some() => Phase::Cancelled,
            (
                _,
                Some(
                    WaitReason::Resume
                    | WaitReason::Parent(_, ParentHold::Held)
                    | WaitReason::Shortage(Shortage::Paused)
                    | WaitReason::Gate(GateWait::Item(Busy::FleetPaused)),
                ),
            ) => Phase::Paused,
            (_, Some(WaitReason::Block(_) | WaitReason::Concern(_))) => Phase::Blocked,
            (
                _,
                Some(
                    WaitReason::WorkflowApproval { .. }
                    | WaitReason::PlanApproval { .. }
                    | WaitReason::Gate(GateWait::Approval { .. } | GateWait::RequiredReviews(_)),
                ),
            ) => Phase::Approval,
            (
                _,
                Some(
                    WaitReason::Call(ShortCall::Merge)
                    | WaitReason::ExternalMerge
                    | WaitReason::MergeQueue
                    | WaitReason::Gate(GateWait::Train | GateWait::Lower(_)),
                ),
            ) => Phase::Merging,
            (_, Some(WaitReason::Shortage(_) | WaitReason::Parent(..))) => Phase::Queued,
            (_, Some(on)) if on.is_parked() => Phase::Parked,
            _ if work.relatives.is_convoy() => Phase::Working,
            _ => match *work.stage {
                Stage::Working if work.session.worker.is_none() && work.change.pr.is_none() => Phase::Queued,
                Stage::Working | Stage::Pushing(_) | Stage::Proposing { .. } => Phase::Working,
                Stage::Asking => Phase::Asking,
                Stage::Checking => Phase::Checking,
                Stage::Merging => Phase::Merging,
                Stage::Smoke => Phase::Smoke,
            },
        }
    }

    pub(super) fn status(&self, settings: &Settings) -> Status {
        let work = &self.work;
        if let (Some(Decline::Ended(status)), None) = (&work.declined, &work.wait) {
            return (**status).clone();
        }
        let head = self.head();
        let subject = self.subject(head, settings);
        let notes = [
            work.declined.as_ref().map(|decline| messages::declined(decline, &settings.labels)),
            work.ending
                .as_ref()
                .filter(|_| self.has_ended())
                .map(|ending| messages::ending(ending, &subject)),
            self.running.trouble().filter(|_| work.declined.is_none()).map(messages::trouble),
            self.signals.ignored.clone(),
            subject.red_base.map(messages::red_base),
            self.progress(),
        ];
        Status {
            phase: self.phase().into(),
            waiting_for: work
                .wait
                .as_ref()
                .map(|wait| messages::awaited(&wait.on, &subject))
                .unwrap_or_default(),
            pr: self.pr_number().and_then(|number| number.try_into().ok()).unwrap_or_default(),
            head: head.map(Sha::to_string).unwrap_or_default(),
            session_id: work
                .assignment
                .as_ref()
                .map(|_| self.attempt().session_id().to_string())
                .unwrap_or_default(),
            worker: work.session.worker.clone().unwrap_or_default(),
            cost_usd: (work.cost_usd() * 1e6).round() / 1e6,
            cost_is_estimate: work.session.cost_is_estimate,
            item: self.item.to_string(),
            title: work.assignment.as_ref().map(|it| it.title.clone()).unwrap_or_default(),
            notes: notes.into_iter().flatten().collect(),
            budget_usd: self.budget_usd(),
            children_cost_usd: work.budget.children_cost_usd,
            children_spending: work.relatives.children.as_ref().map_or(0, |it| it.spenders),
            children_counted_at: work.relatives.counted_at.map(|time| time.to_string()).unwrap_or_default(),
            is_held: self.holds_its_children(),
            needs_person: work.wait.as_ref().is_some_and(Wait::is_for_a_person) || self.has_a_failing_call(),
            waiting_since: work.wait.as_ref().map(|wait| format!("{:.0}", wait.since)).unwrap_or_default(),
            approvable: self.approvable().map(Sha::to_string).unwrap_or_default(),
            is_stalled: work.relatives.children.as_ref().is_some_and(|it| it.is_stalled),
            branch: self.branches().0,
            stacked_on: subject
                .stack
                .iter()
                .flat_map(|it| it.below)
                .filter_map(|pr| (*pr).try_into().ok())
                .collect(),
            stackable: self.stackable_head().map(Sha::to_string).unwrap_or_default(),
            checks_from: work.change.checks_from.as_ref().map(Sha::to_string).unwrap_or_default(),
        }
    }

    pub(super) fn brief_request(&self, head: &Sha) -> Option<BriefRequest> {
        Some(BriefRequest {
            pr: self.pr_item(self.pr()?.number),
            head: head.clone(),
            is_overruled: self.pr()?.at_head.overrides.iter().any(|it| it.stands_for == Requirement::Review),
            last_push: self.work.change.last_push.clone(),
            cost: messages::dollars(self.work.cost_usd(), self.work.session.cost_is_estimate),
        })
    }

    fn approvable(&self) -> Option<&Sha> {
        match &self.work.wait.as_ref()?.on {
            WaitReason::Gate(GateWait::Approval { .. }) => self.head(),
            other => other.early_approval(),
        }
    }

    fn progress(&self) -> Option<String> {
        self.work
            .relatives
            .children
            .as_ref()
            .filter(|it| it.is_convoy)
            .map(|it| messages::progress(it, self.budget_usd()))
    }

    /// The status comment, which is also what the Temporal UI shows.
    pub(super) fn report(&self, settings: &Settings) -> String {
        let work = &self.work;
        let subject = self.subject(self.head(), settings);
        let ending = work.ending.as_ref().filter(|_| self.has_ended());
        let report = messages::report(
            &self.status(settings),
            work.wait.as_ref().map(|wait| &wait.on),
            ending,
            &subject,
        );
        [report].into_iter().chain(self.progress()).collect::<Vec<_>>().join("\n\n")
    }

    pub(super) fn subject<'a>(&'a self, head: Option<&'a Sha>, settings: &'a Settings) -> Subject<'a> {
        let (pr, assignment) = (self.work.change.pr.as_ref(), self.work.assignment.as_ref());
        let url = pr.map(|pr| pr.url.as_str()).or(assignment.map(|it| it.url.as_str())).unwrap_or_default();
        Subject {
            pr: self.pr_number(),
            url,
            head,
            labels: &settings.labels,
            starter: assignment.map_or("", |it| &it.by),
            platform: if self.work.session.queue == Platform::Macos.dev_queue() {
                Platform::Macos
            } else {
                Platform::Linux
            },
            thread: self.work.outbox.thread.as_ref(),
            red_base: self
                .pr()
                .and_then(|pr| Some(&pr.seen.as_ref()?.red_base))
                .filter(|it| !it.is_empty() && self.work.ending.is_none()),
            stack: self.work.change.stack.as_ref().filter(|_| self.work.ending.is_none()).map(|it| {
                messages::StackPlace {
                    below: &it.below,
                    caveats: pr.and_then(|pr| pr.seen.as_ref()?.caveats),
                }
            }),
            item: Some(&self.item),
            brief: head.and_then(|head| self.brief_request(head)),
            chat: settings.chat.service,
            is_planning: self.work.planning.is_some(),
            chat_listens: settings.chat.listens,
            starter_is_the_author: assignment.is_some_and(|it| settings.acts_as(&it.by)),
        }
    }
}
