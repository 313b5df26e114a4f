//! The coding agents. Each is a CLI that runs in the sandbox, and reaches its model through the proxy.

mod agent;
mod claude;
mod codex;
mod content;
mod dialogue;
mod install;
mod log;
#[cfg(test)]
mod properties;
mod run;
mod servers;
mod transcript;

use std::collections::BTreeMap;

use anyhow::Result;
use rig_lifecycle::settings::model_choice::AgentName;
use uuid::Uuid;

pub use agent::{Agent, Conversation, Credential, Ending, Message, Outcome, OwnSession, Tools};
pub use claude::{Claude, ClaudeSettings, entries_of as entries_of_format_1};
pub use codex::{Codex, CodexSettings};
pub use log::LogEntry;
pub use run::{Ran, Run, run};
pub use servers::Server;
pub use transcript::Transcript;

/// A session in the CLI of the person who has these variables.
pub fn own_session(
    agent: AgentName,
    variables: &BTreeMap<String, String>,
    session: Uuid,
) -> Result<Box<dyn OwnSession>> {
    Ok(match agent {
        AgentName::Claude => Box::new(claude::OwnClaude::find(variables, session)?),
        AgentName::Codex => Box::new(codex::OwnCodex::find(variables, session)?),
    })
}
