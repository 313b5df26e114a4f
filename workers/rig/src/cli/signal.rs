//! `rig signal`.

use anyhow::{Context, Result, anyhow, ensure};
use rig_config::Config;
use rig_lifecycle::{contract::MAX_SIGNAL_BYTES, read_signal_payload};
use rig_proto::Signal;
use serde_json::{Value, json};

use super::item;
use crate::{exit::Exit, telemetry::say};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  rig signal owner/repo#42 HUMAN_APPROVED\n  \
    rig signal owner/repo#42 CI_FAILED '\"the linter fails\"'\n  rig signal owner/repo#42 PR_CREATED '{\"pr\": 57}'")]
pub struct Send {
    #[arg(help = item::HELP)]
    item: String,
    /// Such as CI_FAILED, HUMAN_APPROVED or CANCEL
    name: Signal,
    /// A JSON string, or an object with any of id, actor, pr, head and text
    #[arg(value_name = "JSON")]
    payload: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Send {
    pub async fn run(self, config: &Config) -> Result<()> {
        let (name, payload) = (self.name, self.payload().map_err(|why| Exit::BadInput.because(why))?);
        let (temporal, id, _) = item::find(&self.item, config).await?;
        ensure!(
            temporal.signal(&id, name, &payload).await?,
            "{id} is not running; `rig start {id}` begins afresh"
        );
        if self.json {
            say(json!({ "item": id, "signal": name }))
        } else {
            say(format_args!("Sent {name} to {id}."))
        }
        Ok(())
    }

    fn payload(&self) -> Result<Value> {
        let typed = self.payload.as_deref().unwrap_or("null");
        ensure!(typed.len() <= MAX_SIGNAL_BYTES, "the payload is over {MAX_SIGNAL_BYTES} bytes; shorten it");
        let payload: Value = (serde_json::from_str(typed).ok())
            .context(r#"the payload is not JSON; put text in double quotes, as in '"the linter fails"'"#)?;
        read_signal_payload(payload.clone()).map_err(|why| anyhow!("{} was not sent: {why}", self.name))?;
        Ok(payload)
    }
}
