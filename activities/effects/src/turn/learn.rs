//! The analyzer's turn. It has the reviewer's tools, which only read, and its lessons are all that it leaves.

use anyhow::Result;
use rig_lifecycle::{
    calls::{LearnTurn, Turn, TurnReport},
    names::{Key, Sha},
    reports::guidance::Lessons,
    settings::model_choice::Role,
};
use tokio_util::sync::CancellationToken;

use super::{
    Worker,
    job::{Brief, Job, Memory, TurnContext},
};
use crate::{dependencies::Tried, turn::job::Work};

struct LearnJob {
    call: LearnTurn,
    base_tip: Sha,
}

impl Worker {
    pub(crate) async fn learn_turn(
        &self,
        call: LearnTurn,
        stop: &CancellationToken,
    ) -> Result<TurnReport<Key>> {
        self.take_turn::<LearnJob>(call, stop).await
    }
}

impl Job for LearnJob {
    const ROLE: Role = Role::Reviewer;
    const NAME: &str = "learn";
    type Call = LearnTurn;
    type Output = Lessons;
    type Outcome = Key;

    fn turn_of(call: &LearnTurn) -> &Turn {
        &call.turn
    }

    fn workflow_id(call: &LearnTurn) -> String {
        call.workflow.clone()
    }

    async fn fetch(call: LearnTurn, context: &TurnContext<'_>) -> Result<Self> {
        Ok(Self { base_tip: context.fetch_base(&call.turn, &call.study.base).await?, call })
    }

    fn base_tip(&self) -> &Sha {
        &self.base_tip
    }

    async fn brief(&mut self, context: &TurnContext<'_>, _: Memory, _: &[Tried]) -> Result<Brief> {
        context.show(&self.call.study.base, &self.base_tip, &self.base_tip).await?;
        let message = context.worker.store.get(&self.call.study.evidence).await?;
        Ok(Brief {
            instructions: include_str!("learn.md").into(),
            message,
            images: Vec::new(),
            remarks: Vec::new(),
            tools: None,
        })
    }

    async fn conclude(
        &self,
        context: &TurnContext<'_>,
        lessons: Lessons,
        _: Option<Work>,
        _: Vec<Key>,
    ) -> Result<Key> {
        let key = self.call.turn.attempt.key(format!("runs/{}/lessons", self.call.turn.epoch));
        context.worker.store.put(&key, &lessons).await.map(|()| key)
    }
}
