//! The coding agents. Each is a CLI that runs in the sandbox, and reaches its model through the proxy.

mod agent;
mod claude;
mod run;
mod servers;

pub use agent::{Agent, Conversation, Credential, Ending, Message, Outcome, Tools};
pub use claude::{Claude, ClaudeSettings, OwnClaude};
pub use run::{Ran, Run, run};
pub use servers::Server;
