//! What rig needs of an agent's CLI.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result};
use async_trait::async_trait;
use futures::{future::BoxFuture, stream::BoxStream};
use rig_lifecycle::{
    calls::{Cap, Shortage},
    names::digest,
};
use rig_sandbox::{Endpoint, ModelApi, ToolRequests, Workspace};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use uuid::Uuid;

use crate::{Run, Transcript};

#[async_trait]
pub trait Agent: Send + Sync {
    fn credential(&self) -> &Credential;

    /// What lets the proxy check, sign and count its calls to the model.
    fn api(&self) -> Arc<dyn ModelApi>;

    /// Runs the CLI for one turn. No process of its outlives this call.
    async fn converse(&self, conversation: Conversation<'_>) -> Result<Outcome>;

    fn transcript(&self) -> &'static Transcript;

    /// The repo's instruction files that the CLI reads by itself in a dev turn. rig quotes the others.
    fn loads(&self) -> &'static [&'static str] {
        &[]
    }
}

/// A session in a person's own CLI, to which it moves when they take it over.
pub trait OwnSession: Send + Sync {
    /// Returns the shell command that resumes it. That must load nothing that the agent left in the clone.
    fn give(&self, clone: &Path, transcript: &[u8]) -> Result<String>;

    /// `None` if the session is no longer there.
    fn take(&self) -> Result<Option<String>>;
}

/// A CLI's folder of settings: the one that `variable` names, or else `name` in the home folder.
pub(crate) fn own_folder(
    variables: &BTreeMap<String, String>,
    variable: &str,
    name: &str,
) -> Result<PathBuf> {
    let folder = |name: &str| variables.get(name).map(PathBuf::from);
    folder(variable)
        .or(folder("HOME").map(|home| home.join(name)))
        .context("set HOME, so that rig can find the agent's folder")
}

pub struct Conversation<'a> {
    pub workspace: &'a Workspace,
    pub run: &'a Run<'a>,
    pub proxy: &'a Endpoint,
    /// The MCP servers that are reached through the worker, by name.
    pub tools: BTreeMap<&'a str, &'a dyn Tools>,
    /// What is sent to those servers through the proxy. A CLI that can reach them otherwise drops it, which closes that way.
    pub tool_requests: ToolRequests,
    /// The names of the servers that have a URL, which are reached through the proxy.
    pub remote_servers: Vec<&'a str>,
    /// The first begins the turn, and each later one reaches its next call to the model.
    pub messages: BoxStream<'a, Message>,
    /// When it completes, the CLI is interrupted for that reason.
    pub stop: BoxFuture<'a, Ending>,
}

/// What the CLI reported. The agent's shell can forge it, so nothing here decides a cost or a hold on a credential.
pub struct Outcome {
    pub ending: Ending,
    /// The messages that the model had read when it ended its turn.
    pub heard: Vec<Uuid>,
    /// The MCP servers that did not start.
    pub failed_servers: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub enum Ending {
    Output(Value),
    NoOutput,
    Interrupted,
    Capped(Cap),
    /// The model turned the credential away.
    Refused(Shortage),
    /// The model found fault with the request, or the CLI with the session's transcript.
    Rejected(String),
    ModelUnavailable(String),
    Failed(String),
}

/// Answers with the secret to use now. An operator may replace it while rig runs.
pub(crate) type CurrentSecret = Arc<dyn Fn() -> SecretString + Send + Sync>;

#[derive(Clone)]
pub enum Credential {
    ApiKey(CurrentSecret),
    /// A gateway's.
    Bearer(CurrentSecret),
    Subscription(CurrentSecret),
}

pub struct Message {
    /// One that is in the transcript already is dropped, so every try has its own.
    pub id: Uuid,
    /// Must begin with rig's own words: a leading `/` would be a slash command.
    pub text: String,
    /// Each with its media type.
    pub images: Vec<(String, Vec<u8>)>,
}

/// An MCP server that answers in the worker.
#[async_trait]
pub trait Tools: Send + Sync {
    /// JSON-RPC, both ways. A notification has no answer.
    async fn answer(&self, request: Value) -> Option<Value>;
}

impl Credential {
    pub fn is_subscription(&self) -> bool {
        matches!(self, Self::Subscription(_))
    }

    /// Tells credentials apart without giving one away.
    pub fn digest(&self) -> String {
        digest(self.secret().expose_secret())
    }

    pub(crate) fn secret(&self) -> SecretString {
        let (Self::ApiKey(secret) | Self::Bearer(secret) | Self::Subscription(secret)) = self;
        secret()
    }
}

impl Message {
    pub fn new(text: String) -> Self {
        Self { id: Uuid::new_v4(), text, images: Vec::new() }
    }
}
