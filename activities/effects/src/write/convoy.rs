//! `/rig approve all`.

use anyhow::Result;
use rig_lifecycle::{
    calls::{ApproveAll, SubIssue, SubIssueState, offer_key},
    messages,
    names::Key,
};
use rig_proto::{Signal, SignalPayload};

use crate::Conductor;

impl Conductor {
    /// Each signal names its head, so an item that moves at the last moment ignores it.
    pub(crate) async fn approve_all(
        &self,
        ApproveAll { parent, code, by, comment }: ApproveAll,
    ) -> Result<Key> {
        let key = |name: &str| parent.key(format!("approve-all/{comment}/{name}"));
        let Some(offered) = self.store.find::<Vec<SubIssue>>(&offer_key(&parent, &code)).await? else {
            return self.store.put(&key("answer"), &messages::UNKNOWN_CODE).await.map(|()| key("answer"));
        };
        let (id, mut rows) = (|row: &SubIssue| row.reference.in_full(&parent.item.repo.name), Vec::new());
        for row in offered {
            let still_asks = self
                .status_if_under_way(&id(&row))
                .await?
                .is_some_and(|it| SubIssueState::of(&it) == row.state);
            rows.push((row, still_asks));
        }
        // A second try would find that those which the first approved no longer ask.
        let rows = self.store.first(&key("rows"), &rows).await?;
        for (row, still_asks) in &rows {
            if let (SubIssueState::NeedsApproval(head), true) = (&row.state, still_asks) {
                let (head, actor) = (Some(head.to_string()), Some(by.clone()));
                let payload = SignalPayload {
                    id: Some(format!("approve-all-{comment}")),
                    head,
                    actor,
                    ..SignalPayload::default()
                };
                self.temporal.signal(&id(row), Signal::HumanApproved, &payload).await?;
            }
        }
        self.store.put(&key("answer"), &messages::approved_all(&by, &rows)).await.map(|()| key("answer"))
    }
}
