//! The turn of a study. It has the reviewer's tools, which only read, and its output is all that it leaves.

use std::marker::PhantomData;

use anyhow::Result;
use rig_lifecycle::{
    calls::{LearnTurn, ProposalTurn, StudyTurn, Turn, TurnReport},
    names::{Key, Sha},
    reports::{guidance::Lessons, proposals::Proposals},
    settings::model_choice::Role,
};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use tokio_util::sync::CancellationToken;

use super::{
    Worker, guides,
    job::{Brief, Job, Memory, TurnContext, Work},
};
use crate::dependencies::Tried;

/// What a kind of study ends with, and who makes it.
trait Output: Serialize + DeserializeOwned + JsonSchema + Send + Sync {
    const ROLE: Role;
    const NAME: &str;
    const INSTRUCTIONS: &str;
}

impl Output for Lessons {
    const ROLE: Role = Role::Reviewer;
    const NAME: &str = "learn";
    const INSTRUCTIONS: &str = include_str!("learn.md");
}

impl Output for Proposals {
    const ROLE: Role = Role::Architect;
    const NAME: &str = "propose";
    const INSTRUCTIONS: &str = include_str!("propose.md");
}

struct StudyJob<O> {
    call: StudyTurn,
    base_tip: Sha,
    output: PhantomData<O>,
}

impl Worker {
    pub(crate) async fn learn_turn(
        &self,
        call: LearnTurn,
        stop: &CancellationToken,
    ) -> Result<TurnReport<Key>> {
        self.take_turn::<StudyJob<Lessons>>(call.0, stop).await
    }

    pub(crate) async fn proposal_turn(
        &self,
        call: ProposalTurn,
        stop: &CancellationToken,
    ) -> Result<TurnReport<Key>> {
        self.take_turn::<StudyJob<Proposals>>(call.0, stop).await
    }
}

impl<O: Output> Job for StudyJob<O> {
    const ROLE: Role = O::ROLE;
    const NAME: &'static str = O::NAME;
    type Call = StudyTurn;
    type Output = O;
    type Outcome = Key;

    fn turn_of(call: &StudyTurn) -> &Turn {
        &call.turn
    }

    fn workflow_id(call: &StudyTurn) -> String {
        call.workflow.clone()
    }

    async fn fetch(call: StudyTurn, context: &TurnContext<'_>) -> Result<Self> {
        let base_tip = context.fetch_base(&call.turn, &call.study.base).await?;
        Ok(Self { base_tip, call, output: PhantomData })
    }

    fn base_tip(&self) -> &Sha {
        &self.base_tip
    }

    async fn brief(&mut self, context: &TurnContext<'_>, _: Memory, _: &[Tried]) -> Result<Brief> {
        context.show(&self.call.study.base, &self.base_tip, &self.base_tip).await?;
        let mut instructions = O::INSTRUCTIONS.to_owned();
        if O::ROLE == Role::Architect {
            instructions += &guides::for_architect(&context.mirror, &self.base_tip).await?;
        }
        let message = context.worker.store.get(&self.call.study.evidence).await?;
        Ok(Brief { instructions, message, images: Vec::new(), remarks: Vec::new(), tools: None })
    }

    async fn conclude(
        &self,
        context: &TurnContext<'_>,
        output: O,
        _: Option<Work>,
        _: Vec<Key>,
    ) -> Result<Key> {
        let key = self.call.turn.attempt.key(format!("runs/{}/output", self.call.turn.epoch));
        context.worker.store.put(&key, &output).await.map(|()| key)
    }
}
