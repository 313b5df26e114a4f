//! One run of any agent: its proxy and its MCP servers around it, and the proxy's word on how it ended.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use futures::{FutureExt, stream::BoxStream};
use rig_lifecycle::{
    calls::Cap,
    settings::model_choice::{ModelChoice, Role},
};
use rig_sandbox::{Metered, ModelRoute, Routes, Spent, Workspace};
use serde_json::Value;
use uuid::Uuid;

use crate::{Agent, Conversation, Ending, LogEntry, Message, Outcome, Server, Tools, servers::LocalServer};

pub struct Run<'a> {
    pub role: Role,
    pub resume: bool,
    pub instructions: &'a str,
    pub choice: &'a ModelChoice,
    /// rig's own.
    pub tools: Option<&'a dyn Tools>,
    pub servers: &'a [Server],
    /// Draft-07, for the structured output.
    pub schema: &'a Value,
    /// With the run's budget.
    pub model: Arc<ModelRoute>,
    /// Where the shell may go.
    pub routes: Routes,
    pub time_limit: Duration,
    /// Told of each event that is worth keeping.
    pub log: &'a (dyn Fn(LogEntry) + Sync),
}

pub struct Ran {
    pub ending: Ending,
    /// By the proxy's count. It has no usage if the model never answered.
    pub spent: Spent,
    pub refused_hosts: BTreeSet<String>,
    /// The messages that the model had read when it ended its turn.
    pub heard: Vec<Uuid>,
    pub failed_servers: Vec<String>,
}

/// When `stop` completes or the time is up, the CLI is interrupted. Nothing that the run started outlives this call.
pub async fn run<'a>(
    agent: &dyn Agent,
    workspace: &'a Workspace,
    run: &'a Run<'a>,
    messages: BoxStream<'a, Message>,
    stop: impl Future<Output = ()> + Send + 'a,
) -> Result<Ran> {
    let (mut remote, mut local) = (BTreeMap::new(), Vec::new());
    for server in run.servers {
        match server.remote() {
            Some(at) => drop(remote.insert(server.name.clone(), at)),
            None => local.push((server.name.as_str(), LocalServer::start(server, workspace, run.role)?)),
        }
    }
    let (routes, tool_requests) =
        run.routes.clone().with_model(run.model.clone()).with_servers(remote.clone());
    let proxy = workspace.start_proxy(routes).await?;
    let tools = local.iter().map(|(name, server)| (*name, server as &dyn Tools));
    let stop = async move {
        tokio::select! {
            () = stop => Ending::Interrupted,
            () = tokio::time::sleep(run.time_limit) => Ending::Capped(Cap::Minutes),
        }
    };
    let conversation = Conversation {
        workspace,
        run,
        proxy: &proxy.endpoint,
        tools: tools.chain(run.tools.map(|tools| ("rig", tools))).collect(),
        tool_requests,
        remote_servers: remote.keys().map(String::as_str).collect(),
        messages,
        stop: stop.boxed(),
    };
    let Outcome { ending, heard, failed_servers } = agent.converse(conversation).await?;
    let refused_hosts = proxy.close().await;
    let ending = match (ending, run.model.last()) {
        (Ending::Failed(_), Metered::OverBudget) => Ending::Capped(Cap::Dollars),
        (Ending::Failed(_), Metered::Short(shortage)) => Ending::Refused(shortage),
        (Ending::Failed(why), Metered::Rejected) => Ending::Rejected(why),
        (Ending::Failed(why), Metered::Unavailable) => Ending::ModelUnavailable(why),
        (ending, _) => ending,
    };
    let spent = run.model.spent().borrow().clone();
    Ok(Ran { ending, spent, refused_hosts, heard, failed_servers })
}
