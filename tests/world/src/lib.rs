//! The world that rig is tested in: stand-ins for GitHub, Discord, Slack, Linear and the model, on loopback.
//!
//! Each stand-in follows the real service rather than rig's client, so people, CI and rig all reach
//! it through the service's own API. Temporal, git and the Claude Code CLI are the real ones.

// GitHub's larger objects outgrow the default depth of `json!`.
#![recursion_limit = "256"]

mod actor;
mod chat;
mod diff;
mod discord;
mod github;
mod hold;
mod journal;
mod linear;
mod loopback;
mod model;
mod ports;
mod process;
mod rig_config;
mod s3;
mod site;
mod slack;
mod tools;
mod world;

#[cfg(test)]
mod tests;

pub use actor::{Actor, Response};
pub use chat::{Chat, ChatService};
pub use discord::{
    BOT_ROLE, CONDUCTOR_CHANNEL, ChatMessage, ChatThread, Discord, FORUM_CHANNEL, MAINTAINER, OUTSIDER,
    TASKS_CHANNEL,
};
pub use github::oauth::{CLIENT_ID, CLIENT_SECRET};
pub use github::{
    CiTrigger, Delivery, GitHub, GitHubRequest, JobReport, LimitKind, PersonalToken, RateLimit, Requests,
    Role, StaleReads,
};
pub use hold::Hold;
pub use linear::Linear;
pub use loopback::{Listener, Server, client};
pub use model::{AgentRole, Model, ModelError, ModelRequest, Outage};
pub use ports::Port;
pub use process::{Process, TEMPORAL_SERVER_ENV, cpu_seconds, eventually, temporal_server_args};
pub use rig_config::ALERT_TOKEN;
pub use s3::S3;
pub use site::{Authority, Site};
pub use slack::Slack;
pub use tools::Tools;
pub use world::{Auth, Ci, Description, DiscordTokens, Options, Tokens, World};
