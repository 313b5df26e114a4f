//! The MCP servers that the operator adds for a role. Each runs apart from the agent, which never sees its secret.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use anyhow::{Context, Result};
use async_trait::async_trait;
use futures::StreamExt;
use rig_lifecycle::settings::model_choice::Role;
use rig_sandbox::{Purpose, RemoteServer, Running, Workspace, process::last_words};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use tokio::{
    io::AsyncWriteExt,
    process::ChildStdin,
    sync::{Mutex as AsyncMutex, oneshot},
};
use tokio_util::codec::{FramedRead, LinesCodec};
use url::Url;

use crate::Tools;

const MAX_MESSAGE_BYTES: usize = 32 * 1024 * 1024;
/// In the clone, `npx` and its like would run whatever the agent had put there.
const LAUNCHER: &str = r#"cd "$HOME" && exec "$@""#;

#[derive(Clone)]
pub struct Server {
    pub name: String,
    /// Empty if it has a URL.
    pub command: Vec<String>,
    pub url: Option<Url>,
    /// A variable, and its value.
    pub secret: Option<(String, SecretString)>,
}

/// Who waits for each answer, by the request's id.
type Askers = HashMap<String, oneshot::Sender<Value>>;

/// A command, in a sandbox of its own. It ends when this is dropped.
pub(crate) struct LocalServer {
    input: Arc<AsyncMutex<ChildStdin>>,
    /// `None` once the server has ended.
    waiting: Arc<Mutex<Option<Askers>>>,
    _running: Running,
}

impl Server {
    pub(crate) fn remote(&self) -> Option<RemoteServer> {
        Some(RemoteServer { url: self.url.clone()?, token: self.secret.as_ref().map(|it| it.1.clone()) })
    }
}

impl LocalServer {
    pub fn start(server: &Server, workspace: &Workspace, role: Role) -> Result<Self> {
        let mut command = workspace.shell(Purpose::Server { may_write: role == Role::Developer })?;
        command.args(["-c", LAUNCHER, "sh"]).args(&server.command);
        command.envs(server.secret.iter().map(|(name, value)| (name, value.expose_secret())));
        let mut running = workspace.spawn(command)?;
        tokio::spawn(last_words(running.child.stderr.take()));
        let input = Arc::new(AsyncMutex::new(running.child.stdin.take().context("no input")?));
        let output = running.child.stdout.take().context("no output")?;
        let this = Self {
            input: input.clone(),
            waiting: Arc::new(Mutex::new(Some(HashMap::new()))),
            _running: running,
        };

        let waiting = this.waiting.clone();
        tokio::spawn(async move {
            let mut lines = FramedRead::new(output, LinesCodec::new_with_max_length(MAX_MESSAGE_BYTES));
            while let Some(Ok(line)) = lines.next().await {
                let message: Value = serde_json::from_str(&line).unwrap_or_default();
                let id = message["id"].clone();
                if message["method"].is_null() {
                    let mut waiting = waiting.lock().expect("never poisoned");
                    if let Some(asker) = waiting.as_mut().and_then(|all| all.remove(&id.to_string())) {
                        asker.send(message).ok();
                    }
                } else if !id.is_null() {
                    send(&input, &error(id, -32601, "rig passes no request on to the agent")).await;
                }
            }
            waiting.lock().expect("never poisoned").take();
        });
        Ok(this)
    }
}

#[async_trait]
impl Tools for LocalServer {
    async fn answer(&self, request: Value) -> Option<Value> {
        let (id, (asker, answer)) = (request["id"].clone(), oneshot::channel());
        if let Some(waiting) = self.waiting.lock().expect("never poisoned").as_mut().filter(|_| !id.is_null())
        {
            waiting.insert(id.to_string(), asker);
        } else {
            drop(asker);
        }
        send(&self.input, &request).await;
        let answer = answer.await;
        (!id.is_null()).then(|| answer.unwrap_or_else(|_| error(id, -32603, "the server has ended")))
    }
}

async fn send(input: &AsyncMutex<ChildStdin>, message: &Value) {
    // A server that has ended is noticed by its output.
    input.lock().await.write_all(format!("{message}\n").as_bytes()).await.ok();
}

fn error(id: Value, code: i32, message: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } })
}
