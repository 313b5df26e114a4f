//! `[agent]`: the agents, and what each role is given.

use std::{collections::BTreeMap, num::NonZeroU32, path::PathBuf};

use anyhow::{Context, Result, ensure};
use rig_lifecycle::settings::model_choice::{AgentName, Effort, ModelChoice, ModelName, Role};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::sandbox::check_variable;

/// They travel as one argument, with the repo's own.
const MAX_INSTRUCTION_BYTES: usize = 16 * 1024;

#[derive(Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Agent {
    name: Option<AgentName>,
    pub fallback_agent: Option<AgentName>,
    pub codex: Codex,
    pub claude: PathBuf,
    pub base_url: Option<String>,
    pub api_key_file: Option<PathBuf>,
    pub auth_token_file: Option<PathBuf>,
    pub oauth_token_file: Option<PathBuf>,
    model: Option<ModelName>,
    pub fallback_model: Option<ModelName>,
    effort: Option<Effort>,
    pub max_model_calls: NonZeroU32,
    dev: AgentRole,
    review: AgentRole,
    architect: AgentRole,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Codex {
    pub program: PathBuf,
    pub base_url: Option<String>,
    pub api_key_file: Option<PathBuf>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentRole {
    name: Option<AgentName>,
    model: Option<ModelName>,
    effort: Option<Effort>,
    pub instructions: String,
    pub mcp: BTreeMap<String, McpServer>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct McpServer {
    pub command: Vec<String>,
    pub url: Option<Url>,
    /// The worker's variable that holds its secret: a command inherits it, and a URL is sent it as a bearer token.
    pub secret: Option<String>,
}

impl Default for Agent {
    fn default() -> Self {
        Self {
            name: None,
            fallback_agent: None,
            codex: Codex::default(),
            claude: "claude".into(),
            base_url: None,
            api_key_file: None,
            auth_token_file: None,
            oauth_token_file: None,
            model: None,
            fallback_model: None,
            effort: None,
            max_model_calls: NonZeroU32::new(300).expect("not zero"),
            dev: AgentRole::default(),
            review: AgentRole::default(),
            architect: AgentRole::default(),
        }
    }
}

impl Default for Codex {
    fn default() -> Self {
        Self { program: "codex".into(), base_url: None, api_key_file: None }
    }
}

impl Agent {
    pub fn role(&self, role: Role) -> &AgentRole {
        match role {
            Role::Developer => &self.dev,
            Role::Reviewer => &self.review,
            Role::Architect => &self.architect,
        }
    }

    /// The team's, for a role.
    pub fn choice(&self, role: Role) -> ModelChoice {
        let AgentRole { name, model, effort, .. } = self.role(role);
        let for_all = ModelChoice { agent: self.name, model: self.model.clone(), effort: self.effort };
        let both = ModelChoice { agent: *name, model: model.clone(), effort: *effort }
            .or(for_all.meant_for(AgentName::default()));
        ModelChoice { agent: name.or(self.name), ..both }
    }

    pub(crate) fn secret_variables(&self) -> impl Iterator<Item = &str> {
        [&self.dev, &self.review, &self.architect]
            .into_iter()
            .flat_map(|it| it.mcp.values())
            .filter_map(|server| server.secret.as_deref())
    }

    pub(crate) fn check(&self) -> Result<()> {
        for (key, role) in [("dev", &self.dev), ("review", &self.review), ("architect", &self.architect)] {
            ensure!(
                role.instructions.len() <= MAX_INSTRUCTION_BYTES,
                "`agent.{key}.instructions` has over {MAX_INSTRUCTION_BYTES} bytes; move some to the repo's AGENTS.md"
            );
            for (name, server) in &role.mcp {
                server.check(name).with_context(|| format!("in `agent.{key}.mcp.{name}`"))?;
            }
        }
        Ok(())
    }
}

impl McpServer {
    fn check(&self, name: &str) -> Result<()> {
        let is_word =
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
        ensure!(
            is_word && name != "rig",
            "a server's name is letters, digits, dashes and underscores, and not `rig`"
        );
        ensure!(self.command.is_empty() == self.url.is_some(), "give either `command` or `url`");
        self.secret.iter().try_for_each(|name| check_variable(name, "secret"))
    }
}
