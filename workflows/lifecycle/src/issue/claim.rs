//! Looking for a labelling to take on.

use super::{Issue, Task};
use crate::{
    calls::{ClaimIssue, Decline},
    machine::{Step, wait::Wait},
    reasons::{ShortCall, WaitReason},
};

impl Issue {
    pub(super) fn claim(&mut self, step: &mut Step) {
        if self.work.declined.is_none() && !self.running.has(Task::Claim) {
            self.work.freshness.request();
            self.expect_news(step);
        }
        step.finished = self.rules_out_a_labelling(step);
        if !step.finished && matches!(self.work.declined, None | Some(Decline::NotLabelled)) {
            Wait::on(&mut self.work.wait, WaitReason::Call(ShortCall::Read), step);
        } else {
            self.work.wait = None;
        }
    }

    /// The news may be a labelling, and for a while GitHub may still show the issue as it was before.
    pub(super) fn expect_news(&mut self, step: &Step) {
        self.work.news_shows_by = Some(step.now + step.settings.timing.settle);
    }

    /// Nothing else would look once this workflow is gone, so it asks until no stale read can explain a "no".
    pub(super) fn rules_out_a_labelling(&mut self, step: &mut Step) -> bool {
        let news_must_show = self.work.news_shows_by.is_some_and(|time| step.reached(time));
        let is_due = news_must_show || self.work.freshness.is_wanted();
        if is_due && self.running.may_start(Task::Claim, step) {
            self.work.freshness.begin(());
            self.work.news_shows_by.take_if(|_| news_must_show);
            let (call, summary) =
                (ClaimIssue { item: self.item.clone() }, "Read the issue and who labelled it");
            self.running.start(Task::Claim, call, summary, step.on_conductor(), step);
        }
        !is_due && self.work.news_shows_by.is_none() && self.running.is_idle()
    }
}
