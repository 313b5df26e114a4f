//! Accounts on GitHub, and the texts that they write.

use serde::{Deserialize, Deserializer};

use super::or_empty;
use crate::marker::Marker;

/// One of rig's own accounts.
#[derive(Clone, Debug, Default)]
pub struct Identity {
    pub login: String,
    /// What people write after `@` to address an App.
    pub app_slug: Option<String>,
    /// Only a classic token reports its scopes.
    pub scopes: Option<Vec<String>>,
}

impl Identity {
    pub fn is(&self, login: &str) -> bool {
        self.login.eq_ignore_ascii_case(login)
    }
}

/// A deleted user has an empty login.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct User {
    #[serde(default)]
    pub login: String,
    #[serde(rename = "type", default)]
    pub kind: String,
}

impl User {
    pub fn named(login: &str) -> Self {
        Self { login: login.to_owned(), kind: String::new() }
    }

    pub fn is_person(&self) -> bool {
        !matches!(self.login.as_str(), "" | "ghost") && self.kind != "Bot" && !self.login.ends_with("[bot]")
    }
}

/// A text and its author.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Writing {
    #[serde(default, deserialize_with = "or_empty")]
    pub user: User,
    #[serde(default, deserialize_with = "or_empty")]
    pub body: String,
    #[serde(default)]
    pub node_id: String,
}

impl Writing {
    /// Without a marker, whoever wrote that.
    pub fn text(&self) -> &str {
        Marker::split(&self.body).map_or(&self.body, |(_, text)| text)
    }

    /// The marker, and the text after it, if this account of rig's wrote it.
    pub fn marked_by(&self, rig: &Identity) -> Option<(Marker, &str)> {
        rig.is(&self.user.login).then(|| Marker::split(&self.body))?
    }
}

/// An account as GraphQL names it: an App by its bare slug, which a person may have as their login too.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Actor {
    #[serde(rename = "__typename")]
    pub kind: String,
    pub login: String,
}

pub(super) fn user_of_actor<'de, D: Deserializer<'de>>(deserializer: D) -> Result<User, D::Error> {
    let user =
        |Actor { kind, login }| User { login: if kind == "Bot" { login + "[bot]" } else { login }, kind };
    Ok(Option::deserialize(deserializer)?.map(user).unwrap_or_default())
}
