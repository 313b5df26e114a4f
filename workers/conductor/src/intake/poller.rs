//! The poller finds changes on GitHub with conditional requests. It runs even with webhooks, since those get lost.
//!
//! Each part marks a change as seen only after Temporal has accepted the signal for it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use rig_github::{
    RepoApi,
    model::{Branch, Issue},
};
use rig_lifecycle::{
    gate::{Check, CheckState, checks_digest, newest_runs},
    names::{Item, Sha, digest, is_rigs_status},
    reference::Reference,
    rules::plan::TAKEN_FOR,
    settings::Settings,
    watch::Watch,
};
use rig_proto::Signal;

use super::events::ci_signal;
use crate::{Router, WakeUp, watchdog::Watchdog};

/// GitHub's times are whole seconds, so a second change within one may not show. A change this
/// recent is signalled twice.
const FRESH: SignedDuration = SignedDuration::from_secs(2);

const ROUNDS_BETWEEN_EXAMINATIONS: u64 = 20;

pub struct Poller {
    api: RepoApi,
    router: Arc<Router>,
    settings: Arc<Settings>,
    rounds: u64,
    watchdog: Watchdog,
    /// These are the issues on the newest page of those with the ready label.
    labelled: BTreeSet<u64>,
    /// The watchdog examines this older page of labelled issues next.
    next_page: usize,
    has_swept: bool,
    newest_event: Option<u64>,
    /// The newest change seen, and a digest of each recently changed issue and PR.
    recent: Option<(Timestamp, BTreeMap<u64, String>)>,
    checks: BTreeMap<Sha, Vec<(u64, CheckState)>>,
    /// PRs that have changed, and may have no item.
    unattended: BTreeSet<u64>,
    /// Issues that have changed, and on which a plan may have been asked for.
    unplanned: BTreeSet<u64>,
    /// The tip of the default branch whose routines have their Schedules.
    routines_of: Option<Sha>,
    default_branch: Option<Branch>,
    /// This is a digest of the default branch's tip and its checks.
    its_checks: String,
    is_red: bool,
}

impl Poller {
    pub fn new(api: RepoApi, router: Arc<Router>, settings: Arc<Settings>) -> Self {
        Self {
            api,
            router,
            settings,
            rounds: 0,
            watchdog: Watchdog::default(),
            unattended: BTreeSet::new(),
            unplanned: BTreeSet::new(),
            routines_of: None,
            default_branch: None,
            its_checks: String::new(),
            is_red: false,
            labelled: BTreeSet::new(),
            next_page: 2,
            has_swept: false,
            newest_event: None,
            recent: None,
            checks: BTreeMap::new(),
        }
    }

    pub async fn run(mut self) -> ! {
        let pace: Duration = self.settings.timing.poll.unsigned_abs();
        let mut last_error = None;
        loop {
            let parts = [
                self.new_work().await,
                self.labelled_issues().await,
                self.watchdog.withdraw_alarms(self.router.effects(), self.api.repo()).await,
                self.changes().await,
                self.unsettled_checks().await,
                self.default_branch().await,
                self.wake(WakeUp::AttendToMergeGroups).await,
                self.wake_each(|it| &mut it.unattended, WakeUp::Attend).await,
                self.wake_each(|it| &mut it.unplanned, WakeUp::Plan).await,
                self.routines().await,
            ];
            self.rounds += 1;
            let error = parts.into_iter().find_map(Result::err).map(|error| format!("{error:#}"));
            if let Some(error) = error.as_ref().filter(|_| last_error.is_none()) {
                tracing::warn!("cannot poll {}, and will keep trying: {error}", self.api.repo().name);
            }
            last_error = error;
            tokio::time::sleep(pace).await;
        }
    }

    /// Reads the issue events, because only they show a label that was removed and put back between two rounds.
    async fn new_work(&mut self) -> Result<()> {
        let label = &self.settings.labels.ready;
        let events = self.api.recent_events(self.newest_event.unwrap_or(u64::MAX)).await?;

        let is_new = |id| self.newest_event.is_some_and(|newest| id > newest);
        let relabelled = (events.iter().filter(|event| is_new(event.id) && event.is("labeled", label)))
            .filter_map(|event| event.issue.as_ref().filter(|issue| issue.is_open() && !issue.is_pr()))
            .map(|issue| issue.number);
        for number in relabelled.collect::<BTreeSet<_>>() {
            self.wake(WakeUp::Start(number)).await?;
        }
        self.newest_event = events.iter().map(|event| event.id).chain(self.newest_event).max().or(Some(0));

        Ok(())
    }

    /// Reads every page when the list first has several. After that it reads at most two a round,
    /// however long the list.
    async fn labelled_issues(&mut self) -> Result<()> {
        let (newest, mut has_older) = self.api.labelled_page(&self.settings.labels.ready, 1).await?;
        let is_examination = self.rounds.is_multiple_of(ROUNDS_BETWEEN_EXAMINATIONS);
        self.examine(
            newest.iter().copied().filter(|it| is_examination || !self.labelled.contains(it)).collect(),
        )
        .await?;
        self.labelled = newest.into_iter().collect();
        let is_long = has_older;
        while has_older && (is_examination || !self.has_swept) {
            let (older, goes_on) =
                self.api.labelled_page(&self.settings.labels.ready, self.next_page).await?;
            self.examine(older).await?;
            self.next_page = if goes_on { self.next_page + 1 } else { 2 };
            has_older = goes_on && !self.has_swept;
        }
        self.has_swept = is_long;
        Ok(())
    }

    async fn examine(&mut self, issues: Vec<u64>) -> Result<()> {
        for number in issues.into_iter().rev() {
            if self.watchdog.examine(self.router.effects(), &Item::new(self.api.repo(), number)).await? {
                self.wake(WakeUp::Start(number)).await?;
            }
        }
        Ok(())
    }

    async fn changes(&mut self) -> Result<()> {
        let now = Timestamp::now();
        let issues =
            self.api.recently_changed(self.recent.as_ref().map_or(now, |(newest, _)| *newest)).await?;
        let digests: BTreeMap<_, _> =
            issues.iter().map(|issue| (issue.number, issue_digest(issue, now))).collect();
        let has_changed = |it: &Issue| match &self.recent {
            Some((_, known)) => known.get(&it.number) != digests.get(&it.number),
            None => it.updated_at > now - TAKEN_FOR,
        };
        let may_ask = |it: &Issue| {
            it.is_open() && !it.is_pr() && (it.comments > 0 || it.has_label(&self.settings.labels.plan))
        };
        self.unplanned.extend(issues.iter().filter(|it| may_ask(it) && has_changed(it)).map(|it| it.number));
        match &self.recent {
            // Anything may have happened while rig was down.
            None => {
                self.unattended.extend(self.api.open_pulls().await?.iter().map(|pull| pull.number));
                self.wake(WakeUp::Tell(Watch::Repo, Signal::Refresh)).await?;
                // Parked items do not watch the repo, since there may be thousands.
                for issue in &issues {
                    let parked =
                        issue.has_label(&self.settings.labels.waiting).then_some(Watch::Issue(issue.number));
                    for watch in parked.into_iter().chain(for_others(issue)) {
                        self.wake(WakeUp::Tell(watch, Signal::Refresh)).await?;
                    }
                }
            }
            Some(_) => {
                for issue in issues.iter().filter(|it| has_changed(it)) {
                    self.unattended.extend((issue.is_pr() && issue.is_open()).then_some(issue.number));
                    let watches = if issue.is_pr() {
                        vec![Watch::Pr(issue.number), Watch::PrItself(issue.number)]
                    } else {
                        vec![Watch::Issue(issue.number)]
                    };
                    for watch in watches.into_iter().chain(for_others(issue)) {
                        self.wake(WakeUp::Tell(watch, Signal::Refresh)).await?;
                    }
                }
            }
        }
        self.recent = Some((issues.first().map_or(Timestamp::UNIX_EPOCH, |issue| issue.updated_at), digests));
        Ok(())
    }

    /// A check does not change its PR's `updated_at`, so the checks of each awaited head are read separately.
    async fn unsettled_checks(&mut self) -> Result<()> {
        let heads = self.router.unsettled_heads(self.api.repo()).await?;
        self.checks.retain(|head, _| heads.contains(head));
        let mut outcome = Ok(());
        for head in heads {
            outcome = outcome.and(self.checks_of(head).await);
        }
        outcome
    }

    async fn checks_of(&mut self, head: Sha) -> Result<()> {
        let checks =
            self.api.ci(&head).await?.checks().into_iter().filter(|check| !is_rigs_status(&check.name));
        let states: Vec<_> = checks.map(|check| (check.id, check.state)).collect();
        let known = self.checks.get(&head).map_or(&[][..], Vec::as_slice);
        if let Some((_, state)) = states.iter().find(|state| !known.contains(state)) {
            self.wake(WakeUp::Tell(Watch::Sha(head.clone()), ci_signal(state))).await?;
        }
        self.checks.insert(head, states);
        Ok(())
    }

    /// A push to the default branch changes no PR's `updated_at`, yet it can fix CI, change the
    /// policy or cause a conflict.
    async fn default_branch(&mut self) -> Result<()> {
        let name = match self
            .default_branch
            .as_ref()
            .filter(|_| !self.rounds.is_multiple_of(ROUNDS_BETWEEN_EXAMINATIONS))
        {
            Some(known) => known.name.clone(),
            None => self.api.repository().await?.default_branch,
        };
        let branch = self.api.branch(&name).await?;
        let [known, now] = [&self.default_branch, &branch].map(|it| it.as_ref().map(|it| &it.commit.sha));
        if self.rounds > 0 && now.is_some() && known != now {
            for watch in [Watch::Branch(name), Watch::DefaultBranch] {
                self.wake(WakeUp::Tell(watch, Signal::Refresh)).await?;
            }
        }
        self.default_branch = branch;
        let Some((name, tip)) = self.default_branch.as_ref().map(|it| (&it.name, &it.commit.sha)) else {
            return Ok(());
        };
        let checks = self.api.skim_ci(tip).await?.checks();
        // Items that wait for an approval say whether the base is red.
        let is_red = newest_runs(&checks).any(Check::fails_its_push);
        if is_red != self.is_red {
            self.wake(WakeUp::Tell(Watch::Branch(name.clone()), Signal::Refresh)).await?;
            self.is_red = is_red;
        }
        let checks =
            checks_digest(tip.as_str(), &checks.iter().filter(|it| !it.is_background()).collect::<Vec<_>>());
        if checks != self.its_checks {
            self.router.effects().wake_default_branch(self.api.repo(), tip).await?;
            self.its_checks = checks;
        }
        Ok(())
    }

    /// The numbers whose wake-up fails stay in their set, for the next round.
    async fn wake_each(
        &mut self,
        owed: fn(&mut Self) -> &mut BTreeSet<u64>,
        wake_up: fn(u64) -> WakeUp,
    ) -> Result<()> {
        let mut outcome = Ok(());
        for number in std::mem::take(owed(self)) {
            let woken = self.wake(wake_up(number)).await;
            owed(self).extend(woken.is_err().then_some(number));
            outcome = outcome.and(woken);
        }
        outcome
    }

    async fn routines(&mut self) -> Result<()> {
        let tip = self.default_branch.as_ref().map(|it| it.commit.sha.clone());
        if tip != self.routines_of && !self.router.is_for_one_issue() {
            self.router.effects().schedule_routines(self.api.repo()).await?;
            self.routines_of = tip;
        }
        Ok(())
    }

    async fn wake(&self, wake_up: WakeUp) -> Result<()> {
        self.router.route(self.api.repo(), wake_up, "poller").await
    }
}

fn for_others(issue: &Issue) -> Option<Watch> {
    (!issue.is_open()).then(|| Watch::Other(Reference::own(issue.number)))
}

fn issue_digest(issue: &Issue, now: Timestamp) -> String {
    let is_fresh = now.duration_since(issue.updated_at) < FRESH;
    let relations = (&issue.issue_dependencies_summary, &issue.sub_issues_summary);
    digest(&format!(
        "{:?}",
        (issue.updated_at, issue.comments, &issue.state, &issue.labels, relations, is_fresh)
    ))
}
