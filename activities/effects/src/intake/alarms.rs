//! What the watchdog says on an issue whose workflow is stuck or was stopped.

use anyhow::Result;
use rig_lifecycle::{
    marker::{Kind, Marker},
    messages::{self, WorkflowFault},
    names::{Attempt, Item, Key, Repo},
};
use rig_proto::{Phase, Status};

use crate::{Conductor, keys::ending_key, write::comment_once};

/// Holds the id of each comment that says that a workflow is stuck, under the issue's number.
fn alarms_key(repo: &Repo) -> Key {
    Key(format!("alarms/{}", repo.id))
}

impl Conductor {
    /// Says it once. A stopped attempt is recorded as ended, so that nothing restarts it unasked.
    pub async fn report_fault(&self, attempt: &Attempt, fault: WorkflowFault) -> Result<()> {
        let (item, text) = (&attempt.item, messages::workflow_fault(fault, &self.settings().labels));
        let cause = format!("{fault:?}.{}", attempt.id);
        let body = Marker::new(Kind::Comment).with("attempt", attempt.id).with("cause", &cause).above(&text);
        let is_it = |it: &Marker| it.get("cause").as_ref() == Some(&cause);
        let comment = comment_once(&self.dev.repo(&item.repo), item.number, &body, is_it).await?;
        match fault {
            WorkflowFault::Stuck => self.store.put(&alarm_key(item), &comment).await,
            WorkflowFault::Stopped => {
                let status = Status {
                    phase: Phase::Cancelled.into(),
                    item: item.to_string(),
                    notes: vec![text],
                    ..Status::default()
                };
                self.store.put(&ending_key(attempt), &status).await
            }
        }
    }

    /// The issues that have been told that their workflow is stuck.
    pub async fn alarmed_issues(&self, repo: &Repo) -> Result<Vec<u64>> {
        let names = self.store.names_under(&alarms_key(repo)).await?;
        Ok(names.iter().filter_map(|name| name.strip_suffix("/comment")?.parse().ok()).collect())
    }

    /// The comment loses its cause, so that a later fault is reported anew.
    pub async fn withdraw_alarm(&self, item: &Item) -> Result<()> {
        if let Some(comment) = self.store.find::<Option<u64>>(&alarm_key(item)).await?.flatten() {
            let body = Marker::new(Kind::Comment).above(messages::WORKFLOW_RECOVERED);
            self.dev.repo(&item.repo).edit_comment(comment, &body).await?;
        }
        self.store.delete_under(&Key(format!("{}/{}", alarms_key(&item.repo).0, item.number))).await
    }
}

fn alarm_key(item: &Item) -> Key {
    Key(format!("{}/{}/comment", alarms_key(&item.repo).0, item.number))
}
