//! Architect-E's turn. It has the reviewer's tools, which only read.

use anyhow::Result;
use rig_git::Snapshot;
use rig_lifecycle::{
    calls::{AgentInput, DevOutcome, DevStatus, Feedback, PlanTurn, PlanVersion, Turn, TurnReport},
    messages,
    names::{Key, Sha},
    plans::Plan,
    settings::model_choice::Role,
    text::{cut, defuse},
};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::{
    Worker, guides,
    job::{Brief, Job, Memory, TurnContext, Work},
    prompt::{self, quoted},
    recap::decisions,
    relatives,
};
use crate::dependencies::Tried;

const MAX_MESSAGE_BYTES: usize = 4000;

/// How the turn ended.
#[derive(Deserialize, JsonSchema)]
struct Draft {
    /// All that you must know before you can plan, in Markdown. Leave it out if you give a plan.
    questions: Option<String>,
    plan: Option<Plan>,
    /// After a reply: what you changed in the plan, or your answer. A sentence or two.
    #[serde(default)]
    message: String,
}

struct PlanJob {
    call: PlanTurn,
    base_tip: Sha,
}

impl Worker {
    pub(crate) async fn plan_turn(
        &self,
        call: PlanTurn,
        stop: &CancellationToken,
    ) -> Result<TurnReport<DevOutcome>> {
        self.take_turn::<PlanJob>(call, stop).await
    }
}

impl Job for PlanJob {
    const ROLE: Role = Role::Architect;
    const NAME: &str = "plan";
    type Call = PlanTurn;
    type Output = Draft;
    type Outcome = DevOutcome;

    fn turn_of(call: &PlanTurn) -> &Turn {
        &call.turn
    }

    fn workflow_id(call: &PlanTurn) -> String {
        call.turn.attempt.item.to_string()
    }

    async fn fetch(call: PlanTurn, context: &TurnContext<'_>) -> Result<Self> {
        Ok(Self { base_tip: context.fetch_base(&call.turn, &call.base).await?, call })
    }

    fn base_tip(&self) -> &Sha {
        &self.base_tip
    }

    async fn brief(&mut self, context: &TurnContext<'_>, memory: Memory, _: &[Tried]) -> Result<Brief> {
        let (PlanTurn { turn, base, notes }, store) = (&self.call, &context.worker.store);
        context.show(base, &self.base_tip, &self.base_tip).await?;
        let (issue, mut notes, mut parts) = (turn.attempt.brief_key(), notes.clone(), Vec::new());
        let mut closing = None;
        if memory != Memory::Whole {
            parts.push(format!(
                "Plan this request. You are in a clone of {}, at `{base}`.",
                turn.attempt.item.repo.name
            ));
            parts.extend(relatives::of_the_family(store, &turn.attempt).await?);
            closing = decisions(store, &issue).await?;
            notes.retain(|it| *it != AgentInput::Stored(issue.clone()));
            notes.insert(0, AgentInput::Stored(issue));
        }
        let (mut images, mut remarks) = (Vec::new(), Vec::new());
        for note in &notes {
            parts.push(match note {
                AgentInput::Stored(key) => {
                    let feedback: Feedback = store.get(key).await?;
                    images.extend(feedback.images().into_iter().cloned());
                    remarks.extend(feedback.remarks_of_people());
                    match &feedback {
                        Feedback::Message(remark) => {
                            format!("A maintainer replied.\n\n{}", prompt::quote_remark("message", remark))
                        }
                        other => prompt::feedback(other),
                    }
                }
                AgentInput::PlanWanted(Some(why)) => {
                    let why = quoted("reason", None, &store.get::<String>(why).await?);
                    format!("An agent began on this, and found it too large for one pull request.\n\n{why}")
                }
                AgentInput::UnfitPlan(faults) => {
                    format!(
                        "Your plan was not shown. Mend this, and give it again.\n\n{}",
                        store.get::<String>(faults).await?
                    )
                }
                AgentInput::NoOutcome => prompt::NO_OUTCOME.to_owned(),
                _ => "End with your questions or your plan.".to_owned(),
            });
            parts.extend(closing.take());
        }
        let guides = guides::for_architect(&context.mirror, &self.base_tip).await?;
        let instructions = format!("{}\n{guides}", include_str!("plan.md"));
        Ok(Brief { instructions, message: parts.join("\n\n"), images, remarks, tools: None })
    }

    /// Whatever the dev agent had made is passed on, for a plan of one step.
    async fn snapshot(&self, context: &TurnContext<'_>, _: bool) -> Result<Option<Snapshot>> {
        let Some(place) = context.checkpoints.newest().await? else { return Ok(None) };
        Ok(context.checkpoints.load(place).await?.and_then(|it| it.work))
    }

    async fn conclude(
        &self,
        context: &TurnContext<'_>,
        draft: Draft,
        _: Option<Work>,
        late: Vec<Key>,
    ) -> Result<DevOutcome> {
        let (turn, store) = (&self.call.turn, &context.worker.store);
        let key = |name| turn.attempt.key(format!("runs/{}/{name}", turn.epoch));
        let read = self.call.notes.iter().cloned().chain(late.into_iter().map(AgentInput::Stored)).collect();
        let message = defuse(&cut(draft.message.trim(), MAX_MESSAGE_BYTES)).replace('<', "<\u{200b}");
        if let Some(questions) = draft.questions.filter(|it| draft.plan.is_none() && !it.trim().is_empty()) {
            store.put(&key("message"), &format!("{message}\n\n{}", defuse(&questions)).trim()).await?;
            return Ok(DevOutcome::said(read, DevStatus::Question, key("message")));
        }
        let plan = draft.plan.unwrap_or_default();
        let (faults, text) = (plan.faults(), messages::plan_as_markdown(&plan));
        let judged = if faults.is_empty() {
            let id = Sha::of_text(&format!("{}{text}", key("plan").0));
            let version = PlanVersion { id, key: key("plan"), steps: plan.steps.len() };
            store.put(&version.key, &plan).await?;
            store.put(&version.text_key(), &format!("{message}\n\n{text}").trim()).await?;
            store.put(&version.note_key(), &Feedback::Planned(text)).await?;
            Ok(version)
        } else {
            store.put(&key("faults"), &faults.join("\n")).await?;
            Err(key("faults"))
        };
        store.put(&key("message"), &message).await?;
        Ok(DevOutcome { plan: Some(judged), ..DevOutcome::said(read, DevStatus::Plan, key("message")) })
    }
}
