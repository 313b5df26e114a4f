//! Which agent works, with which model, and how hard it thinks.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize, de::IntoDeserializer};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Developer,
    Reviewer,
    Architect,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Developer, Self::Reviewer, Self::Architect];
}

/// What is left open goes to the next in line: the item, its starter, the role's default, the team's, the agent's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelChoice {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<AgentName>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<ModelName>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<Effort>,
}

impl ModelChoice {
    pub fn of_agent(agent: AgentName) -> Self {
        Self { agent: Some(agent), ..Self::default() }
    }

    /// A model that was chosen for another agent is passed over, since an agent knows only its maker's models.
    pub fn or(self, next: Self) -> Self {
        let is_anothers = self.agent.zip(next.agent).is_some_and(|(own, other)| own != other);
        Self {
            agent: self.agent.or(next.agent),
            model: self.model.or(next.model.filter(|_| !is_anothers)),
            effort: self.effort.or(next.effort),
        }
    }

    /// Says whose model this is, unless it names an agent itself.
    pub fn meant_for(self, agent: AgentName) -> Self {
        self.or(Self::of_agent(agent))
    }

    /// What `agent:NAME`, `model:NAME` or `effort:LEVEL` says.
    pub fn of_label(label: &str) -> Self {
        let label = label.to_lowercase();
        let value =
            |key| label.split_once(':').filter(|(name, _)| name.trim() == key).map(|(_, value)| value.trim());
        Self {
            agent: value("agent").and_then(|it| it.parse().ok()),
            model: value("model").and_then(|it| it.parse().ok()),
            effort: value("effort").and_then(|it| it.parse().ok()),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", rename_all = "lowercase")]
pub enum AgentName {
    #[default]
    Claude,
    Codex,
}

impl AgentName {
    pub const ALL: [Self; 2] = [Self::Claude, Self::Codex];
    /// As people type them, in the order of [`Self::ALL`].
    pub const KEYS: [&str; 2] = ["claude", "codex"];

    pub fn title(self) -> &'static str {
        match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
        }
    }

    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// The queue for this agent's share of a role's turns. The default agent has the role's own.
    pub fn queue(self, of_the_role: &str) -> String {
        if self.is_default() { of_the_role.to_owned() } else { format!("{of_the_role}-{self}") }
    }

    /// The reverse of [`Self::queue`].
    pub fn of_queue(queue: &str) -> (Self, &str) {
        let split = |agent: Self| Some((agent, queue.strip_suffix(&format!("-{agent}"))?));
        Self::ALL.into_iter().find_map(split).unwrap_or((Self::default(), queue))
    }
}

impl FromStr for AgentName {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|it| it.to_string().eq_ignore_ascii_case(name.trim()));
        found.ok_or_else(|| format!("expected an agent's name: {}", Self::KEYS.join(" or ")))
    }
}

impl TryFrom<String> for AgentName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

impl fmt::Display for AgentName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::KEYS[*self as usize])
    }
}

/// Safe as an argument, and in a message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct ModelName(String);

impl TryFrom<String> for ModelName {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:/@[]".contains(c));
        (is_plain && name.len() <= 200 && name.starts_with(|c: char| c.is_ascii_alphanumeric()))
            .then_some(Self(name))
            .ok_or(r#"expected a model's name, such as "opus" or "sonnet""#)
    }
}

impl FromStr for ModelName {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        name.to_owned().try_into()
    }
}

impl fmt::Display for ModelName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Checked here, because an agent may only warn of a value that it does not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

impl FromStr for Effort {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(name.into_deserializer())
    }
}

impl fmt::Display for Effort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::Settings;

    #[test]
    fn a_model_reaches_only_the_agent_that_it_was_chosen_for() {
        // The item's labels, its starter's settings, the team's reviewer, and what then writes and reviews.
        for (labels, person, reviewer, expected) in [
            ("", "", "claude", "claude, claude"),
            ("model:opus", "", "codex", "claude opus, codex"),
            ("Agent:Codex", "model = 'opus'", "claude", "codex, codex"),
            ("agent:codex model:gpt", "model = 'opus'", "claude", "codex gpt, codex gpt"),
            ("model:gpt", "dev.agent = 'codex'", "claude", "codex gpt, claude"),
            ("", "dev.agent = 'codex'\nmodel = 'gpt'", "claude", "codex gpt, claude"),
            ("agent:claude", "agent = 'codex'\nmodel = 'gpt'", "codex", "claude, claude"),
            ("agent:nobody", "model = 'opus'\nreview.model = 'gpt'", "codex", "claude opus, codex gpt"),
        ] {
            let settings = Settings {
                people: [("a".to_owned(), toml::from_str(person).unwrap())].into(),
                reviewer: ModelChoice::of_agent(reviewer.parse().unwrap()),
                ..Settings::default()
            };
            let item =
                labels.split(' ').map(ModelChoice::of_label).fold(ModelChoice::default(), ModelChoice::or);
            let chosen = [Role::Developer, Role::Reviewer].map(|role| {
                let ModelChoice { agent, model, .. } = settings.choose(item.clone(), "a", role);
                format!("{}{}", agent.unwrap(), model.map(|it| format!(" {it}")).unwrap_or_default())
            });
            assert_eq!(chosen.join(", "), expected, "{labels} {person}");
        }
    }
}
