//! One run of Claude Code in a workspace that is ready, and saving what it did.

use std::{sync::Mutex, time::Duration};

use anyhow::Result;
use futures::{StreamExt, channel::mpsc::UnboundedReceiver, stream};
use jiff::Timestamp;
use rig_agent::{Ending, Progress, Ran, Run, Tools};
use rig_lifecycle::{
    calls::{Aside, Turn, TurnEnd},
    names::{Item, Key, Sha},
    rates::Usage,
};
use schemars::{JsonSchema, generate::SchemaSettings};
use tokio::{sync::watch, time::sleep};
use tokio_util::sync::CancellationToken;

use super::{
    checkpoint::Checkpoint,
    course::Tried,
    job::{Bench, Job},
    ledger::Record,
    log::Log,
    prompt,
    set_up::Start,
};

/// Sorts after every checkpoint that a run makes on its way.
const LAST: u32 = u32::MAX;

pub(super) struct Aftermath {
    pub ran: Ran,
    pub cost_usd: f64,
    /// What the agent was given in mid-turn, and read.
    late: Vec<Key>,
}

impl Bench<'_> {
    /// Runs Claude Code, and records what it did and what that cost.
    pub(super) async fn run<J: Job>(
        &self,
        job: &J,
        turn: &Turn,
        start: &Start,
        usd_left_today: f64,
        letterbox: UnboundedReceiver<Key>,
        stop: &CancellationToken,
    ) -> Result<Aftermath> {
        let (log, ended, given) = (&Log::default(), CancellationToken::new(), &Mutex::new(Vec::new()));
        let (worker, (usage, tally)) = (self.worker, watch::channel(Usage::new()));
        let stored = crate::preferences::read(&worker.store).await?.team_choice(J::ROLE);
        let run = Run {
            role: J::ROLE,
            model: &worker.model,
            resume: start.transcript_bytes > 0,
            instructions: &prompt::with_the_teams(&start.brief.instructions, &worker.role.instructions),
            choice: &turn.choice.clone().or(worker.role.choice.clone()).or(stored),
            tools: start.brief.tools.as_deref().map(|tools| tools as &dyn Tools),
            servers: &worker.role.servers,
            log: &|line| log.add(line),
            schema: &output_schema::<J::Output>(),
            max_usd: turn.max_usd.min(usd_left_today),
            time_limit: Duration::from_secs(u64::from(turn.max_minutes) * 60),
            usage: &usage,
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
            on_subscription: worker.model.key.is_subscription(),
        };
        let first = worker.message(start.brief.message.clone(), &start.brief.images).await?;
        // One that cannot be read now stays in the inbox, and begins the next turn.
        let later = letterbox.filter_map(|key| async move {
            let message = worker.late_message(&key).await.ok()?;
            given.lock().expect("never poisoned").push((message.id, key));
            Some(message)
        });
        let messages = stream::iter([first]).chain(later).inspect(|message| log.told(&message.text));
        log.begin(turn, &worker.name);
        let work = async {
            let _ends_the_log = ended.drop_guard_ref();
            tokio::select! {
                ran = self.workspace.run_claude(&run, messages.boxed(), stop.cancelled()) => ran,
                never = worker.keep_tally(turn, &blank, tally.clone()) => never,
                never = self.keep_saving(job, turn, start, &tally) => never,
            }
        };
        let ran = tokio::join!(work, log.keep_saving(&worker.store, turn, &ended)).0?;
        for server in &ran.failed_servers {
            tracing::warn!(item = %turn.attempt.item, "the MCP server `{server}` did not start; `rig doctor` tries it");
        }
        stop.run_until_cancelled(worker.await_store(turn)).await;
        let (mut record, before) =
            (worker.priced_by_rates(&blank, ran.usage.clone()), start.progress.session_cost_usd);
        if let Some(total) = ran.session_cost_usd.filter(|total| *total > before) {
            (record.cost_usd, record.was_killed) = (total - before, false);
            self.workspace.note_progress(&Progress { session_cost_usd: total, ..start.progress.clone() })?;
        }
        if !ran.usage.is_empty() {
            worker.record(turn, &record).await?;
        }
        let given = std::mem::take(&mut *given.lock().expect("never poisoned"));
        let late = given.into_iter().filter_map(|(id, key)| ran.heard.contains(&id).then_some(key)).collect();
        Ok(Aftermath { ran, cost_usd: record.cost_usd, late })
    }

    async fn keep_saving(
        &self,
        job: &impl Job,
        turn: &Turn,
        start: &Start,
        usage: &watch::Receiver<Usage>,
    ) -> ! {
        let mut count = 0;
        loop {
            sleep(self.worker.timing.checkpoint.unsigned_abs()).await;
            count += 1;
            let save = async {
                let has_begun = !usage.borrow().is_empty();
                if has_begun && !self.worker.is_superseded(turn).await? {
                    self.save(job, turn, count, start.progress.session_cost_usd).await?;
                }
                anyhow::Ok(())
            };
            if let Err(error) = save.await {
                tracing::warn!(item = %turn.attempt.item, "cannot save a running turn: {error:#}");
            }
        }
    }

    /// Answers with the clone's head.
    async fn save(
        &self,
        job: &impl Job,
        turn: &Turn,
        count: u32,
        session_cost_usd: f64,
    ) -> Result<Option<Sha>> {
        // The transcript first: it may then lack work that the files show, but never claims any that they lack.
        let transcript = self.workspace.transcript().await?;
        let work = job.snapshot(self, count == LAST).await?;
        let head = work.as_ref().map(|work| work.head.clone());
        self.checkpoints.save(turn, count, Checkpoint { transcript, work, session_cost_usd }).await?;
        Ok(head)
    }

    pub(super) async fn put_away<J: Job>(
        &self,
        job: &J,
        turn: &Turn,
        start: &Start,
        Aftermath { ran, late, .. }: Aftermath,
        workflow: &str,
    ) -> Result<Tried<J::Outcome>> {
        let (mut checkpoint, mut head) = (None, None);
        if ran.usage.is_empty() {
            // The model never answered, so the next try should not find this one's message in the session.
            self.workspace.cut_transcript(start.transcript_bytes).await?;
        } else {
            head = self
                .save(job, turn, LAST, ran.session_cost_usd.unwrap_or(start.progress.session_cost_usd))
                .await?;
            checkpoint = Some(turn.epoch);
        }
        if !ran.refused_hosts.is_empty() {
            self.worker.note_aside(turn, Aside::RefusedHosts(ran.refused_hosts.iter().collect())).await?;
        }
        let end = match ran.ending {
            Ending::Output(output) => match serde_json::from_value(output) {
                Ok(output) => TurnEnd::Finished(job.conclude(self, output, head, late).await?),
                Err(_) => TurnEnd::NoOutcome,
            },
            Ending::NoOutput => TurnEnd::NoOutcome,
            Ending::Interrupted => TurnEnd::Interrupted,
            Ending::Capped(cap) => TurnEnd::Capped(cap),
            Ending::Refused(shortage) => {
                TurnEnd::Deferred(self.worker.report_outage(shortage, workflow).await?)
            }
            Ending::Failed(why) => TurnEnd::Failed(why),
        };
        Ok((checkpoint, end))
    }
}

/// Claude Code takes draft-07 only.
fn output_schema<T: JsonSchema>() -> serde_json::Value {
    SchemaSettings::draft07()
        .with(|it| it.inline_subschemas = true)
        .into_generator()
        .into_root_schema_for::<T>()
        .into()
}
