//! Each agent, made from its settings.

use std::collections::BTreeMap;

use anyhow::Result;
use rig_agents::{Agent, Claude, ClaudeSettings, Codex, CodexSettings, Credential};
use rig_config::{Config, ModelSecret};
use rig_effects::Home;
use rig_lifecycle::settings::model_choice::{AgentName, Role};

use crate::pinned::Pinned;

pub type Agents = BTreeMap<AgentName, Box<dyn Agent>>;

/// The digests are those of the release's own manifest.
pub const FETCHABLE: Pinned = Pinned {
    title: "Claude Code",
    program: "claude",
    version: "2.1.358",
    url: "https://downloads.claude.ai/claude-code-releases/VERSION/PLATFORM/claude",
    builds: [
        ("linux-x64", "b4867406bbf4053e627d466a46dde08b509962e4f0cd240deefc08ed440617d5"),
        ("linux-arm64", "8e28298e689f84b8fbe66f09ecf9acade601a50383a2bf4631bb33dd1c21c401"),
        ("darwin-x64", "eecc86ad5372e942031159798bd6a37d2652a57fc750fabde95469ee72310870"),
        ("darwin-arm64", "82c0947e258f28cc8531d6d37fb367f06f2731c9bc06368a54038250c34b8d89"),
    ],
};

pub async fn offer_to_fetch(config: &Config, is_agreed: bool) -> Result<()> {
    if [Role::Developer, Role::Reviewer].into_iter().any(|role| usual(config, role) == AgentName::Claude) {
        FETCHABLE.offer(config, &config.agent.claude, is_agreed).await?;
    }
    Ok(())
}

pub fn how_to_sign_in(agent: AgentName) -> &'static str {
    match agent {
        AgentName::Claude => "ANTHROPIC_API_KEY, or CLAUDE_CODE_OAUTH_TOKEN from `claude setup-token`",
        AgentName::Codex => "OPENAI_API_KEY",
    }
}

pub fn usual(config: &Config, role: Role) -> AgentName {
    config.agent.choice(role).agent.unwrap_or_default()
}

/// A worker must have its role's usual agent. It also has each other that is installed and can sign in.
pub async fn install_all(config: &Config, home: &Home, role: Role) -> Result<Agents> {
    let mut agents = Agents::new();
    for name in AgentName::ALL {
        match install(config, home, name).await {
            Ok(agent) => drop(agents.insert(name, agent)),
            Err(error) if name == usual(config, role) => return Err(error),
            Err(error) if config.agent.fallback_agent == Some(name) => {
                tracing::warn!("this worker cannot fall back on {}: {error:#}", name.title());
            }
            Err(error) => tracing::debug!("{error:#}"),
        }
    }
    Ok(agents)
}

/// Checks that it starts in the sandbox.
pub async fn install(config: &Config, home: &Home, name: AgentName) -> Result<Box<dyn Agent>> {
    let (folder, max_calls) = (home.programs_folder(), config.agent.max_model_calls.get());
    Ok(match name {
        AgentName::Claude => {
            let credential = match config.model_secret()? {
                ModelSecret::ApiKey(key) => Credential::ApiKey(key),
                ModelSecret::Bearer(token) => Credential::Bearer(token),
                ModelSecret::Subscription(token) => Credential::Subscription(token),
            };
            let (base_url, fallback) = (config.model_base_url(), config.agent.fallback_model.clone());
            let settings = ClaudeSettings { credential, base_url, fallback, max_calls };
            let program = FETCHABLE.locate(config, &config.agent.claude);
            Box::new(Claude::install(&program, settings, &folder, &home.host).await?)
        }
        AgentName::Codex => {
            let (own, credential) = (&config.agent.codex, Credential::ApiKey(config.codex_key()?));
            let base_url = own
                .base_url
                .clone()
                .or_else(|| config.variables().get("OPENAI_BASE_URL").filter(|it| !it.is_empty()).cloned());
            let settings = CodexSettings { credential, base_url, max_calls };
            Box::new(Codex::install(&own.program, settings, &folder, &home.host).await?)
        }
    })
}
