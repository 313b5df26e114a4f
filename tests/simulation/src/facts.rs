//! The forge as GitHub would show it. The real rules judge these facts, so nothing here decides anything.

use jiff::{SignedDuration, Timestamp};
use rig_lifecycle::{
    calls::{Observe, RelationsQuery},
    facts::*,
    gate::{Check, CheckState, Lineage, PrEnd, STATUS_REPORTER, Stance},
    marker::{Kind, Marker},
    names::{Attempt, GATE_STATUS},
    reference::Reference,
    until::Until,
};
use rig_proto::Status;
use serde::Deserialize;

use crate::{
    forge::{BASE, CHECKS, CommitId, Forge, Pr, READY, RIG, base_sha, commit_id, item, sha, version_of},
    world::{START, World},
};

/// The ids order what happened within one second, which the promises need to know.
pub fn time(second: u64, id: u64) -> Timestamp {
    Timestamp::from_second((START + second).cast_signed()).unwrap()
        + SignedDuration::from_nanos(id.cast_signed())
}

pub fn writing(by: &str, body: impl Into<String>) -> Writing {
    Writing { user: User::named(by), body: body.into(), ..Writing::default() }
}

fn check(name: &str, id: u64, state: CheckState) -> Check {
    Check { name: name.into(), reporter: "ci".into(), app: None, link: None, id, state, event: None }
}

fn labels<'a>(names: impl IntoIterator<Item = Option<&'a str>>) -> Vec<Label> {
    names.into_iter().flatten().map(|name| Label { name: name.into() }).collect()
}

impl Forge {
    pub fn shown_issue(&self, number: u64) -> Option<Issue> {
        let issue = self.issues.get(&number)?;
        let filed = issue.filed_for.as_ref().map(|(_, purpose)| {
            Marker::new(Kind::Issue).with("purpose", purpose.word()).with("depth", issue.depth).above("")
        });
        Some(Issue {
            number,
            title: "Mend the widget".into(),
            writing: filed.map_or_else(|| writing("maintainer", "It is broken."), |body| writing(RIG, body)),
            state: if issue.is_closed { "closed" } else { "open" }.into(),
            closed_at: issue.is_closed.then(|| time(issue.closed_at.into(), 0)),
            state_reason: issue.is_not_planned.then(|| "not_planned".into()),
            labels: labels([issue.is_labelled.then_some(READY), issue.priority]),
            html_url: format!("https://github.com/acme/app/issues/{number}"),
            ..Issue::default()
        })
    }

    pub fn shown_events(&self, number: u64) -> Vec<IssueEvent> {
        let Some(issue) = self.issues.get(&number) else { return Vec::new() };
        let shown = |it: &crate::forge::IssueEvent| IssueEvent {
            id: it.id,
            event: it.kind.into(),
            actor: User::named(it.by),
            created_at: time(it.at, it.id),
            label: it.kind.ends_with("labeled").then(|| Label { name: READY.into() }),
            parent_issue: issue.parent.map(|number| Numbered { number }),
            ..IssueEvent::default()
        };
        issue.events.iter().map(shown).collect()
    }

    pub fn shown_comments(&self, number: u64) -> Vec<Comment> {
        let Some(issue) = self.issues.get(&number) else { return Vec::new() };
        let peoples = issue.comments.iter().map(|it| (it.id, it.at, writing(it.by, &*it.text)));
        let rigs = issue.rigs_comments.iter().map(|it| {
            let marker = Marker::new(if it.wants_answer { Kind::Question } else { Kind::Comment });
            (
                it.id,
                it.at,
                writing(
                    RIG,
                    marker.with("attempt", it.attempt).with_some("head", it.announces.map(sha)).above(""),
                ),
            )
        });
        let mut all: Vec<_> = peoples
            .chain(rigs)
            .map(|(id, at, writing)| Comment { id, writing, created_at: time(at, id) })
            .collect();
        all.sort_by_key(|it| it.id);
        all
    }

    pub fn shown_pull(&self, number: u64) -> Option<Pull> {
        let pr = self.prs.get(&number)?;
        let end = |branch: &str, sha| PullEnd { branch: branch.into(), sha, repo: None };
        let opened = time(pr.opening.0, 0);
        Some(Pull {
            number,
            title: "Mend the widget".into(),
            writing: match pr.opened_by {
                Some((by, closes)) => {
                    writing(by, closes.map(|it| format!("Closes #{it}")).unwrap_or_default())
                }
                None => writing(
                    RIG,
                    Marker::new(Kind::Pr)
                        .with("attempt", pr.attempt)
                        .with("head", sha(pr.opening.1))
                        .above(""),
                ),
            },
            state: if pr.end.is_some() { "closed" } else { "open" }.into(),
            html_url: format!("https://github.com/acme/app/pull/{number}"),
            created_at: opened,
            updated_at: opened,
            merged_at: (pr.end == Some(PrEnd::Merged)).then_some(opened),
            closed_at: None,
            draft: pr.is_draft,
            labels: labels([pr.has_hold_label.then_some("do-not-merge")]),
            head: end(&pr.branch, sha(pr.head)),
            base: match &pr.aimed_at {
                Some(branch) => end(branch, sha(self.branches[branch])),
                None => end(BASE, base_sha(self.base)),
            },
            mergeable: Some(!self.has_a_conflict(pr)),
            mergeable_state: None,
            requested_reviewers: Vec::new(),
            requested_teams: Vec::new(),
            stack: None,
        })
    }

    pub fn checks_of(&self, commit: CommitId) -> Vec<Check> {
        let runs = self.commits[commit].checks.iter().zip(1..);
        runs.map(|((name, state), run)| check(name, commit as u64 * 1000 + run, state.clone())).collect()
    }

    pub fn base_checks(&self) -> Vec<Check> {
        let test = if self.base_is_red() { CheckState::Failed } else { CheckState::Succeeded };
        vec![check(CHECKS[0], 1, CheckState::Succeeded), check(CHECKS[1], 2, test)]
    }

    /// The earlier heads that make the same change.
    pub fn same_change(&self, head: CommitId) -> impl Iterator<Item = CommitId> {
        (0..head).filter(move |it| self.commits[*it].change == self.commits[head].change)
    }
}

pub fn shown_reviews(pr: &Pr) -> Vec<Review> {
    let review = |id, at, head, state: &str, writing| Review {
        id,
        writing,
        state: state.into(),
        commit_id: Some(sha(head)),
        submitted_at: Some(time(at, id)),
    };
    let peoples = pr.reviews.iter().map(|it| {
        let state = match it.stance {
            Stance::Approves => "APPROVED",
            Stance::Objects => "CHANGES_REQUESTED",
            Stance::Dismissed => "DISMISSED",
            Stance::Comments => "COMMENTED",
        };
        review(it.id, it.at, it.head, state, writing(it.by, ""))
    });
    let rigs = pr.rig_reviews.iter().map(|it| {
        let marker = Marker::new(Kind::Review).with("head", sha(it.head)).with("verdict", it.verdict.word());
        review(it.id, it.at, it.head, "COMMENTED", writing(RIG, marker.with("cost", it.cost_usd).above("")))
    });
    let mut all: Vec<_> = peoples.chain(rigs).collect();
    all.sort_by_key(|it| it.id);
    all
}

impl World {
    pub fn snapshot(&mut self, forge: &Forge, call: &Observe) -> Snapshot {
        let number = call.attempt.item.number;
        let pr = call.candidate.as_ref().and_then(|it| Some((it, forge.prs.get(&it.pr)?)));
        let mut fleet = self.fleet_status();
        for queue in fleet.queues.values_mut() {
            queue.holders.retain(|holder| self.is_under_way(holder));
        }
        let pull = pr.map(|(candidate, pr)| {
            let (head, mut pull) = (&forge.commits[pr.head], forge.shown_pull(candidate.pr).unwrap());
            pull.mergeable.take_if(|_| self.mishap());
            let lacks_the_gate = self.scenario.rules.requires(GATE_STATUS) && !head.gate_is_green;
            pull.mergeable_state = lacks_the_gate.then(|| "blocked".into());
            let (runs, base_tip) =
                (forge.checks_of(pr.head).into_iter(), pr.end.is_none().then(|| pull.base.sha.clone()));
            PullFacts {
                pull,
                events: Vec::new(),
                checks: runs
                    .chain(head.gate_is_green.then(|| Check {
                        reporter: STATUS_REPORTER.into(),
                        ..check(GATE_STATUS, 0, CheckState::Succeeded)
                    }))
                    .collect(),
                checks_are_partial: false,
                base_tip,
                rules: self.scenario.rules.clone(),
                is_queued: pr.is_queued,
                lineage: match candidate.last_push.as_ref().map(commit_id).filter(|_| pr.end.is_none()) {
                    Some(pushed) if self.forge.contains(pr.head, pushed) => Lineage::Contains,
                    Some(pushed) if self.forge.contains(pushed, pr.head) => Lineage::Precedes,
                    Some(_) => Lineage::Rewritten,
                    None => Lineage::Contains,
                },
            }
        });
        Snapshot {
            repo: RepoFacts {
                default_branch: BASE.into(),
                lacks_its_base: false,
                policy: Ok(self.scenario.policy.clone()),
            },
            issue: forge.shown_issue(number),
            events: forge.shown_events(number),
            conversation: Conversation {
                on_the_issue: forge.shown_comments(number),
                on_the_pr: Vec::new(),
                reviews: pr.map(|(_, pr)| shown_reviews(pr)).unwrap_or_default(),
            },
            threads: Vec::new(),
            progress: Vec::new(),
            pull,
            relations: self.relations(forge, &call.attempt, &call.query),
            stack: self.stack_facts(forge, call),
            fleet,
            details: Details::default(),
            unread: None,
        }
    }

    pub fn add_detail(&self, missing: Missing, forge: &Forge, call: &Observe, details: &mut Details) {
        let head = || forge.prs[&call.candidate.as_ref().unwrap().pr].head;
        match missing {
            Missing::LastEdit(issue) => _ = details.last_edits.insert(issue, LastEdit::default()),
            Missing::LineComments => details.line_comments = Some(Vec::new()),
            Missing::ThreadHistory(_) => unreachable!("nobody writes in the chat"),
            Missing::AgainstBase => {
                let is_behind = forge.commits[head()].base < forge.base;
                details.against_base =
                    Some(AgainstBase { is_behind, changed_paths: Some(vec!["src/widget.rs".into()]) });
            }
            Missing::SameChange => details.same_change = Some(forge.same_change(head()).map(sha).collect()),
            Missing::ReviewRules => {
                details.review_rules =
                    Some(ReviewRules { rules: self.scenario.rules.clone(), unresolved_threads: 0 })
            }
            Missing::NewestCommits => {
                let (commit, (author, committer, object)) = (&forge.commits[head()], Default::default());
                let merges_the_base = commit.change != head() && commit.parents.len() == 1;
                let parents = commit
                    .parents
                    .iter()
                    .copied()
                    .map(sha)
                    .chain(merges_the_base.then(|| base_sha(commit.base)));
                let parents = parents.map(|sha| rig_lifecycle::facts::CommitId { sha }).collect();
                details.newest_commits = Some(vec![rig_lifecycle::facts::Commit {
                    sha: sha(head()),
                    parents,
                    author,
                    committer,
                    object,
                }])
            }
            Missing::Arrival(commit) => _ = details.arrivals.insert(commit, Timestamp::UNIX_EPOCH),
            Missing::Train => {
                let train = self.workflows.get(&rig_lifecycle::names::train_id(&item(0).repo, BASE));
                details.train = Some(
                    train.and_then(|it| Deserialize::deserialize(&it.view.status).ok()).unwrap_or_default(),
                )
            }
            // A commit never changes, so a stale read knows as much of one as a fresh read.
            Missing::MergeBase(one, other) => {
                let common = self.forge.merge_base(&one, &other);
                details.merge_bases.insert((one, other), Some(common));
            }
            // The base's versions stand in for the times of its commits, as they do for the closing of an issue.
            Missing::BehindSince(head) => {
                let oldest_lacking = self.forge.commits[commit_id(&head)].base + 1;
                details
                    .behind_since
                    .insert(head, (oldest_lacking <= forge.base).then(|| time(oldest_lacking.into(), 0)));
            }
            Missing::Checks(commit) => {
                let checks = if version_of(&commit).is_some() {
                    forge.base_checks()
                } else {
                    self.forge.checks_of(commit_id(&commit))
                };
                details.checks.insert(commit, checks);
            }
            Missing::WaitsFor(_) => {
                let open = |numbers: &[u64]| {
                    numbers
                        .iter()
                        .filter(|it| !forge.issues[it].is_closed)
                        .copied()
                        .map(Reference::own)
                        .collect()
                };
                let open_issues = forge.issues.iter().filter(|(_, issue)| !issue.is_closed);
                details.waits_for = Some(
                    open_issues
                        .map(|(number, issue)| (Reference::own(*number), open(&issue.blocked_by)))
                        .collect(),
                );
            }
            Missing::Child(number) => {
                let labelling = self.labelling(forge, number);
                let history = ChildHistory {
                    events: forge.shown_events(number),
                    has_a_parent: labelling
                        .as_ref()
                        .is_some_and(|it| self.store.parents.contains_key(&it.event.id)),
                    labelling,
                    started_after: self.store.started.get(&(call.attempt.id, number)).copied(),
                    workflow_runs: self.workflows.contains_key(&item(number).to_string()),
                };
                details.children.insert(number, history);
            }
        }
    }

    pub fn labelling(&self, forge: &Forge, number: u64) -> Option<Labelling> {
        let event = forge.shown_events(number).into_iter().rfind(|it| it.event == "labeled")?;
        let authorized = self.store.authorizations.get(&event.id).cloned().map(|authorization| Authorized {
            authorization,
            title: "Mend the widget".into(),
            body: String::new(),
        });
        Some(Labelling { ending: self.store.endings.get(&event.id).cloned(), authorized, event })
    }

    pub fn related(&self, forge: &Forge, number: u64) -> Related {
        let ending = || self.store.endings.get(&self.forge.issues.get(&number)?.labelling).cloned();
        let status = self
            .workflows
            .get(&item(number).to_string())
            .and_then(|it| Status::deserialize(&it.view.status).ok());
        Related {
            reference: Reference::own(number),
            issue: forge.shown_issue(number),
            status: status.or_else(ending),
        }
    }

    fn relations(&self, forge: &Forge, attempt: &Attempt, query: &RelationsQuery) -> RelationFacts {
        let related = |number: u64| self.related(forge, number);
        let number = attempt.item.number;
        let sub_issues = if query.has_not_begun { forge.children(number) } else { Vec::new() };
        let parent_of = |child: &Attempt| self.store.parents.get(&child.id).map(|(_, parent)| parent.clone());
        let ancestors = std::iter::successors(parent_of(attempt), |it| parent_of(&it.attempt));
        let state_on = |base: u32| forge.smoke.get(&base).cloned().unwrap_or(CheckState::Running);
        RelationFacts {
            blockers: forge
                .issues
                .get(&number)
                .iter()
                .flat_map(|it| &it.blocked_by)
                .copied()
                .map(related)
                .collect(),
            children: sub_issues.into_iter().chain(query.prerequisite).map(related).collect(),
            descendants: self.descendants(attempt),
            ancestors: ancestors.map(|parent| (parent.clone(), self.status_of(&parent.attempt))).collect(),
            awaited: match &query.until {
                Some(Until::Closed(it)) => Some(related(it.number)),
                _ => None,
            },
            smoke: query.landing.as_ref().map(|landing| {
                let merged_as = self.forge.prs[&landing.pr].merged_as;
                let since = merged_as..=forge.base.max(merged_as);
                let check = SmokeCheck {
                    name: "smoke".into(),
                    since: since.clone().map(|base| Some((state_on(base), base.into()))).collect(),
                    before: (1..merged_as).rev().map(|base| Some(state_on(base))).collect(),
                };
                SmokeFacts {
                    commits: since.map(base_sha).collect(),
                    // No merge here closes its issue, so each closing must look like a person's.
                    merged_at: Timestamp::UNIX_EPOCH,
                    checks: vec![check],
                    was_reverted: false,
                    unused_branch: landing
                        .needs_branch
                        .then(|| format!("rig/issue-{number}-{}-{}", attempt.id, self.forge.prs.len())),
                }
            }),
            ..RelationFacts::default()
        }
    }

    fn descendants(&self, parent: &Attempt) -> Vec<Descendant> {
        let children =
            self.store.parents.values().filter(|(_, it)| it.attempt == *parent).map(|(child, _)| child);
        let with_its_own = |child: &Attempt| {
            let found = Descendant {
                number: child.item.number,
                attempt: child.id,
                parent_attempt: parent.id,
                status: self.status_of(child).unwrap_or_default(),
                has_ended: self.store.endings.contains_key(&child.id),
            };
            [found].into_iter().chain(self.descendants(child))
        };
        children.flat_map(with_its_own).collect()
    }

    pub fn is_under_way(&self, id: &str) -> bool {
        self.workflows.get(id).is_some_and(|it| {
            it.view.status["session_id"] != "" && !matches!(it.view.phase.as_str(), "done" | "cancelled" | "")
        })
    }

    pub fn running_status(&self, number: u64) -> Option<Status> {
        let id = item(number).to_string();
        self.is_under_way(&id).then(|| Status::deserialize(&self.workflows[&id].view.status).unwrap())
    }

    fn status_of(&self, attempt: &Attempt) -> Option<Status> {
        let running = self
            .workflows
            .get(&attempt.item.to_string())
            .filter(|it| it.state["work"]["assignment"]["attempt"] == attempt.id);
        self.store
            .endings
            .get(&attempt.id)
            .cloned()
            .or_else(|| Status::deserialize(&running?.view.status).ok())
    }
}
