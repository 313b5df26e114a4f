//! One run of the agent in a workspace that is ready, and saving what it did.

use std::{sync::Mutex, time::Duration};

use anyhow::Result;
use futures::{StreamExt, channel::mpsc::UnboundedReceiver, stream};
use jiff::Timestamp;
use rig_agents::{Ending, Message, Ran, Run};
use rig_lifecycle::{
    calls::{Cap, Feedback, Turn, TurnEnd},
    names::{Item, Key},
    reports::rates::Usage,
    settings::model_choice::Role,
};
use rig_sandbox::{ModelRoute, Routes, Spent, process::TooLarge};
use schemars::{JsonSchema, generate::SchemaSettings};
use tokio::{sync::watch, time::sleep};
use tokio_util::sync::CancellationToken;

use super::{
    checkpoint::Checkpoint,
    job::{Job, TurnContext},
    ledger::Record,
    log::Log,
    prompt,
    run_turn::Tried,
    set_up::Start,
};
use crate::{Worker, turn::job::Work};

/// A run's final checkpoint has this number, so that it sorts after the periodic ones.
const LAST: u32 = u32::MAX;

pub(super) struct RunResult {
    pub ran: Ran,
    /// These are the messages that the agent was given in mid-turn and read.
    late: Vec<Key>,
}

impl TurnContext<'_> {
    /// Runs the agent, and records what it did and what that cost.
    pub(super) async fn run<J: Job>(
        &self,
        job: &J,
        turn: &Turn,
        start: &Start,
        usd_left_today: f64,
        inbox: UnboundedReceiver<Key>,
        stop: &CancellationToken,
    ) -> Result<RunResult> {
        let (log, ended, given) = (&Log::default(), CancellationToken::new(), &Mutex::new(Vec::new()));
        let (worker, agent) = (self.worker, self.worker.agent(turn)?);
        let role = if J::ROLE == Role::Architect { &worker.architect } else { &worker.role };
        let model = ModelRoute::new(agent.api(), worker.rates.clone(), turn.max_usd.min(usd_left_today));
        let tally = model.spent();
        let stored = crate::preferences::read(&worker.store).await?.team_choice(J::ROLE);
        // A model that is named without an agent is for the one that the same file or page would choose.
        let usual = role.choice.agent.unwrap_or_default();
        let choice = (turn.choice.clone().meant_for(turn.agent()))
            .or(role.choice.clone().meant_for(usual))
            .or(stored.meant_for(usual));
        let run = Run {
            role: J::ROLE,
            resume: start.transcript_bytes > 0,
            instructions: &prompt::with_the_teams(&start.brief.instructions, &role.instructions),
            choice: &choice,
            tools: start.brief.tools.as_deref(),
            servers: &role.servers,
            log: &|entry| log.add(entry),
            schema: &output_schema::<J::Output>(),
            model,
            routes: if J::ROLE == Role::Developer { self.routes() } else { Routes::default() },
            time_limit: Duration::from_secs(u64::from(turn.max_minutes) * 60),
        };
        let blank = Record {
            item: Item {
                number: turn.for_issue.unwrap_or(turn.attempt.item.number),
                ..turn.attempt.item.clone()
            },
            role: J::NAME.into(),
            turn: turn.number,
            worker: worker.name.clone(),
            started: Timestamp::now(),
            ended: Timestamp::now(),
            tokens: Usage::new(),
            cost_usd: 0.0,
            was_killed: false,
            on_subscription: agent.credential().is_subscription(),
        };
        let first = worker.message(start.brief.message.clone(), &start.brief.images).await?;
        // A message that cannot be loaded now stays in the item's inbox, and starts the next turn.
        let later = inbox.filter_map(|key| async move {
            let message = worker.late_message(&key, log).await.ok()?;
            given.lock().expect("never poisoned").push((message.id, key));
            Some(message)
        });
        let messages = stream::iter([first]).chain(later).inspect(|message| log.told(&message.text));
        log.begin(turn, &worker.name);
        start.brief.remarks.iter().for_each(|it| log.wrote(it));
        let work = async {
            let _ends_the_log = ended.drop_guard_ref();
            tokio::select! {
                ran = rig_agents::run(agent, &self.workspace, &run, messages.boxed(), stop.cancelled()) => ran,
                never = worker.keep_tally(turn, &blank, tally.clone()) => never,
                never = self.keep_saving(job, turn, &tally) => never,
            }
        };
        let ran = tokio::join!(work, log.keep_saving(&worker.store, turn, &ended)).0?;
        for server in &ran.failed_servers {
            tracing::warn!(item = %turn.attempt.item, "the MCP server `{server}` did not start; `rig doctor` tries it");
        }
        stop.run_until_cancelled(worker.await_store(turn)).await;
        if !ran.spent.usage.is_empty() {
            worker.record(turn, &blank.with(ran.spent.clone())).await?;
        }
        let given = std::mem::take(&mut *given.lock().expect("never poisoned"));
        let late = given.into_iter().filter_map(|(id, key)| ran.heard.contains(&id).then_some(key)).collect();
        Ok(RunResult { ran, late })
    }

    async fn keep_saving(&self, job: &impl Job, turn: &Turn, spent: &watch::Receiver<Spent>) -> ! {
        let mut count = 0;
        loop {
            sleep(self.worker.timing.checkpoint.unsigned_abs()).await;
            count += 1;
            let save = async {
                let has_begun = !spent.borrow().usage.is_empty();
                if has_begun && !self.worker.is_superseded(turn).await? {
                    self.save(job, turn, count).await?;
                }
                anyhow::Ok(())
            };
            if let Err(error) = save.await {
                tracing::warn!(item = %turn.attempt.item, "cannot save a running turn: {error:#}");
            }
        }
    }

    /// Saves a checkpoint, and returns the clone's commits.
    async fn save(&self, job: &impl Job, turn: &Turn, count: u32) -> Result<Option<Work>> {
        let transcript = self.worker.agent(turn)?.transcript();
        let (transcript, work) = (transcript.read(&self.workspace), job.snapshot(self, count == LAST));
        // While the agent runs, its transcript is read first, so that it never describes work that the files lack.
        let (transcript, work) = if count == LAST {
            // Neither is dropped when the other fails, since a sandbox should have ended before the next begins.
            let (transcript, work) = tokio::join!(transcript, work);
            (transcript?, work?)
        } else {
            (transcript.await?, work.await?)
        };
        let commits =
            work.as_ref().map(|it| Work { head: it.head.clone(), uncommitted: it.uncommitted.clone() });
        self.checkpoints.save(turn, count, Checkpoint { agent: turn.agent(), transcript, work }).await?;
        Ok(commits)
    }

    pub(super) async fn put_away<J: Job>(
        &self,
        job: &J,
        turn: &Turn,
        start: &Start,
        RunResult { ran, late, .. }: RunResult,
        workflow: &str,
    ) -> Result<Tried<J::Outcome>> {
        let (agent, mut checkpoint, mut work) = (self.worker.agent(turn)?, None, None);
        if ran.spent.usage.is_empty() {
            // The model never answered, so the next try should not find this one's message in the session.
            agent.transcript().cut(&self.workspace, start.transcript_bytes).await?;
        } else {
            work = match self.save(job, turn, LAST).await {
                Err(error) if error.is::<TooLarge>() && J::ROLE == Role::Developer => {
                    return Ok((None, TurnEnd::Capped(Cap::Commits)));
                }
                saved => saved?,
            };
            checkpoint = Some(turn.epoch);
        }
        self.worker.note_refused_hosts(turn, ran.refused_hosts).await?;
        let end = match ran.ending {
            Ending::Output(output) => match serde_json::from_value(output) {
                Ok(output) => TurnEnd::Finished(job.conclude(self, output, work, late).await?),
                Err(_) => TurnEnd::NoOutcome,
            },
            Ending::NoOutput => TurnEnd::NoOutcome,
            Ending::Interrupted => TurnEnd::Interrupted,
            Ending::Capped(cap) => TurnEnd::Capped(cap),
            Ending::Refused(shortage) => {
                TurnEnd::Deferred(self.worker.report_outage(agent.credential(), shortage, workflow).await?)
            }
            Ending::Rejected(why) => TurnEnd::Rejected(why),
            Ending::ModelUnavailable(why) => TurnEnd::ModelUnavailable(why),
            Ending::Failed(why) => TurnEnd::Failed(why),
        };
        Ok((checkpoint, end))
    }
}

/// Every agent takes draft-07, without references.
fn output_schema<T: JsonSchema>() -> serde_json::Value {
    SchemaSettings::draft07()
        .with(|it| it.inline_subschemas = true)
        .into_generator()
        .into_root_schema_for::<T>()
        .into()
}

impl Worker {
    async fn late_message(&self, key: &Key, log: &Log) -> Result<Message> {
        let feedback: Feedback = self.store.get(key).await?;
        feedback.remarks_of_people().iter().for_each(|it| log.wrote(it));
        let images: Vec<_> = feedback.images().into_iter().cloned().collect();
        self.message(prompt::in_mid_turn(&feedback), &images).await
    }
}
