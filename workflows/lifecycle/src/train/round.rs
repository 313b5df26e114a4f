//! One round: some riders, combined on one tip, and the trials of that.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    calls::{Combined, Rider, TrialVerdict},
    names::Sha,
};

pub(super) const MAX_MEMBERS: usize = 10;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Round {
    /// That of its first trial. Those of the prefixes follow it.
    pub number: u64,
    /// The base's tip that the next merge goes onto.
    pub tip: Sha,
    pub members: Vec<Member>,
    /// The first has all the members. If that is red, one follows for each shorter prefix, the longest first.
    pub trials: Vec<Trial>,
    pub progress: Progress,
    /// The rider after the longest green prefix.
    pub suspect: Option<u64>,
    /// Someone else has moved the base, and the round goes on all the same.
    pub is_outrun: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Member {
    pub issue: u64,
    pub pr: u64,
    pub head: Sha,
    /// The commit and the tree with this member and all before it.
    pub result: Option<(Sha, Sha)>,
    pub was_merged: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Trial {
    pub size: usize,
    /// The commit that CI runs on, and since when.
    pub opened: Option<(Sha, Timestamp)>,
    pub verdict: TrialVerdict,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Progress {
    Combining,
    Testing,
    Confirming,
    /// So many members have landed.
    Landing(usize),
}

impl Round {
    pub fn new<'a>(number: u64, tip: Sha, riders: impl Iterator<Item = &'a Rider>) -> Self {
        let member = |it: &Rider| Member {
            issue: it.issue,
            pr: it.pr,
            head: it.head.clone(),
            result: None,
            was_merged: false,
        };
        let members = riders.take(MAX_MEMBERS).map(member).collect();
        Self {
            number,
            tip,
            members,
            trials: Vec::new(),
            progress: Progress::Combining,
            suspect: None,
            is_outrun: false,
        }
    }

    pub fn prs(&self) -> Vec<u64> {
        self.members.iter().map(|it| it.pr).collect()
    }

    pub fn heads(&self) -> Vec<Sha> {
        self.members.iter().map(|it| it.head.clone()).collect()
    }

    /// The first one's branch is made when the members are combined.
    pub fn trial_numbers(&self) -> impl Iterator<Item = u64> {
        (self.number..).take(self.trials.len().max(1))
    }

    /// Each with its size, while CI is awaited.
    pub fn tested_commits(&self) -> Vec<(Sha, usize)> {
        let undecided =
            self.trials.iter().filter(|it| self.progress == Progress::Testing && !it.is_decided());
        undecided.filter_map(|it| Some((it.opened.clone()?.0, it.size))).collect()
    }

    /// Returns the issues of those that were left out.
    pub fn note_combination(&mut self, combined: Combined) -> Vec<u64> {
        self.members.iter_mut().zip(combined).for_each(|(member, result)| member.result = result);
        let left_out = self.members.iter().filter(|it| it.result.is_none()).map(|it| it.issue).collect();
        self.members.retain(|it| it.result.is_some());
        (self.progress, self.trials) = (Progress::Testing, vec![Trial::of(self.members.len())]);
        left_out
    }

    /// Trials are opened one at a time, in order.
    pub fn note_trial(&mut self, commit: Sha, now: Timestamp) {
        if let Some(trial) = self.trials.iter_mut().find(|it| it.opened.is_none()) {
            trial.opened = Some((commit, now));
        }
    }

    pub fn note_verdicts(&mut self, verdicts: &[(Sha, TrialVerdict)]) {
        for (commit, verdict) in verdicts {
            let is_it = |trial: &&mut Trial| trial.opened.as_ref().is_some_and(|it| it.0 == *commit);
            self.trials.iter_mut().filter(is_it).for_each(|trial| trial.verdict = *verdict);
        }
        if let [whole] = &self.trials[..]
            && whole.verdict == TrialVerdict::Red
        {
            self.trials.extend((1..self.members.len()).rev().map(Trial::of));
        }
    }

    pub fn note_merge(&mut self, issue: u64) {
        self.members.iter_mut().filter(|it| it.issue == issue).for_each(|it| it.was_merged = true);
    }

    /// The size of the longest green prefix, once every longer one is red.
    pub fn green_size(&self) -> Option<usize> {
        match self.trials.iter().find(|it| it.verdict != TrialVerdict::Red) {
            None => Some(0),
            Some(trial) => (trial.verdict == TrialVerdict::Green).then_some(trial.size),
        }
    }
}

impl Trial {
    fn of(size: usize) -> Self {
        Self { size, opened: None, verdict: TrialVerdict::Incomplete }
    }

    fn is_decided(&self) -> bool {
        matches!(self.verdict, TrialVerdict::Red | TrialVerdict::Green)
    }
}
