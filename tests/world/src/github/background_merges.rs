//! The requests of `pulls/merge-async`, which are carried out after they were accepted.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{call::Refusal, forge::Forge, merging::MergeOrder};

#[derive(Clone)]
pub struct BackgroundMerge {
    pub uuid: String,
    pub order: MergeOrder,
    /// As the caller gave it, or `default`.
    pub named_method: String,
    pub action: String,
    /// `None` while it is pending.
    pub result: Option<Value>,
}

pub enum Outcome {
    Merged(String),
    Enqueued,
    Failed,
}

impl Outcome {
    pub fn view(self, message: &str) -> Value {
        match self {
            Self::Merged(sha) => json!({ "status": "merged", "details": { "message": message, "sha": sha } }),
            Self::Enqueued => json!({ "status": "enqueued", "details": { "message": message } }),
            Self::Failed => json!({ "status": "failed", "details": { "message": message } }),
        }
    }
}

impl BackgroundMerge {
    pub fn pending_view(&self, message: &str) -> Value {
        let details = json!({
            "message": message,
            "uuid": self.uuid,
            "merge_method": self.named_method,
            "merge_action": self.action,
            "expected_head_sha": self.order.head,
            "bypass_rules": self.order.bypass_rulesets,
        });
        json!({ "status": "pending", "details": details })
    }
}

impl Forge {
    pub fn run_background_merges(&mut self) -> Result<()> {
        if self.background_merges_paused {
            return Ok(());
        }
        while let Some(index) = self.repo.background_merges.iter().position(|merge| merge.result.is_none()) {
            let result = self.carry_out(&self.repo.background_merges[index].clone());
            self.repo.background_merges[index].result = Some(match result {
                Ok(view) => view,
                Err(Refusal { status, message, .. }) => {
                    ensure!(status != 500, message);
                    Outcome::Failed.view(&message)
                }
            });
        }
        Ok(())
    }

    fn carry_out(
        &mut self,
        BackgroundMerge { order, action, .. }: &BackgroundMerge,
    ) -> Result<Value, Refusal> {
        match (action.as_str(), self.queue_method(&self.repo.pulls[&order.pull].base_ref)) {
            ("merge_queue", None) => Err(Refusal::new(405, "The base branch has no merge queue.")),
            ("direct_merge", _) | (_, None) => {
                Ok(Outcome::Merged(self.merge(order)?).view("Pull request was merged."))
            }
            (_, Some(method)) => {
                self.enqueue(MergeOrder { method, title: None, message: None, ..order.clone() })?;
                Ok(Outcome::Enqueued.view("Pull request is in the merge queue."))
            }
        }
    }
}
