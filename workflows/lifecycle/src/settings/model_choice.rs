//! Which model works, and how hard it thinks.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize, de::IntoDeserializer};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Developer,
    Reviewer,
    Architect,
}

/// What is left open goes to the next in line: the item, its starter, the role's default, the team's, Claude Code's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelChoice {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<ModelName>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<Effort>,
}

impl ModelChoice {
    pub fn or(self, next: Self) -> Self {
        Self { model: self.model.or(next.model), effort: self.effort.or(next.effort) }
    }

    /// What `model:NAME` or `effort:LEVEL` says.
    pub fn of_label(label: &str) -> Self {
        let label = label.to_lowercase();
        let value =
            |key| label.split_once(':').filter(|(name, _)| name.trim() == key).map(|(_, value)| value.trim());
        Self {
            model: value("model").and_then(|it| it.parse().ok()),
            effort: value("effort").and_then(|it| it.parse().ok()),
        }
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

/// Checked here, because Claude Code only warns of a value that it does not know.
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
