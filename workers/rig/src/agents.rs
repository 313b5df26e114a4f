//! Each agent, made from its settings.

use std::collections::BTreeMap;

use anyhow::Result;
use rig_agents::{Agent, Claude, ClaudeSettings, Codex, CodexSettings, Credential};
use rig_config::{Config, ModelSecret};
use rig_effects::Home;
use rig_lifecycle::settings::model_choice::{AgentName, Role};

pub type Agents = BTreeMap<AgentName, Box<dyn Agent>>;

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
            Box::new(Claude::install(&config.agent.claude, settings, &folder, &home.host).await?)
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
