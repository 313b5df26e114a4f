//! What an item has used of its caps.

use serde::{Deserialize, Serialize};

use crate::{calls::ItemPolicy, gate::Defect};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Budget {
    repairs: u32,
    /// Reviews that asked for changes.
    reviews: u32,
    /// Of the open PR.
    pub review_cost_usd: f64,
    earlier_reviews_usd: f64,
    pub children_cost_usd: f64,
    /// What had been spent when a person last granted the budget again.
    granted_at_usd: f64,
}

impl Budget {
    pub fn usd_left(&self, cost_usd: f64, policy: &ItemPolicy) -> f64 {
        self.ceiling_usd(policy) - cost_usd - self.children_cost_usd
    }

    pub fn ceiling_usd(&self, policy: &ItemPolicy) -> f64 {
        self.granted_at_usd + policy.budget_usd
    }

    pub fn reviews_usd(&self) -> f64 {
        self.earlier_reviews_usd + self.review_cost_usd
    }

    pub fn close_review(&mut self) {
        self.earlier_reviews_usd += std::mem::take(&mut self.review_cost_usd);
    }

    pub fn count(&mut self, defect: &Defect) {
        match defect {
            Defect::Findings => self.reviews += 1,
            Defect::Conflict | Defect::FailedChecks(_) | Defect::Behind => self.repairs += 1,
        }
    }

    /// The number of tries made, if no more are allowed for this kind of defect.
    pub fn spent_on(&self, defect: &Defect, policy: &ItemPolicy) -> Option<u32> {
        let (used, allowed) = match defect {
            Defect::Findings => (self.reviews, policy.max_reviews),
            Defect::Conflict | Defect::FailedChecks(_) | Defect::Behind => (self.repairs, policy.max_repairs),
        };
        (used >= allowed).then_some(used)
    }

    /// Counts a round, or answers with the number made if there is no room for it.
    pub fn take_round(&mut self, like: &Defect, policy: Option<&ItemPolicy>) -> Result<(), u32> {
        policy
            .and_then(|policy| self.spent_on(like, policy))
            .map_or(Ok(()), Err)
            .inspect(|()| self.count(like))
    }

    /// Grants again the caps that are spent, and no others.
    pub fn grant_again(&mut self, cost_usd: f64, policy: &ItemPolicy) {
        if self.repairs >= policy.max_repairs {
            self.repairs = 0;
        }
        if self.reviews >= policy.max_reviews {
            self.reviews = 0;
        }
        if self.usd_left(cost_usd, policy) <= 0.0 {
            self.granted_at_usd = cost_usd + self.children_cost_usd;
        }
    }
}
