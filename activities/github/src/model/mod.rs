//! GitHub's objects, with only the fields that rig reads. Users can be deleted, and enums gain values.

mod checks;
mod issue;
mod pull;
mod repo;

pub use checks::*;
pub use issue::*;
use jiff::Timestamp;
pub use pull::*;
pub use repo::*;
use rig_lifecycle::{
    calls::{DeadEnd, Priority},
    gate::{CheckState, FileChange},
    marker::Marker,
    names::{RepoName, Sha},
    settings::same_label,
};
use serde::{Deserialize, Deserializer};

use crate::Identity;

fn or_empty<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

/// A deleted user has an empty login.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct User {
    pub login: String,
    #[serde(rename = "type", default)]
    kind: String,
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
#[derive(Clone, Debug, Deserialize)]
pub struct Writing {
    #[serde(default, deserialize_with = "or_empty")]
    pub user: User,
    #[serde(default, deserialize_with = "or_empty")]
    pub body: String,
    #[serde(default)]
    pub(crate) node_id: String,
}

/// An account as GraphQL names it: an App by its bare slug, which a person may have as their login too.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub(crate) struct Actor {
    #[serde(rename = "__typename")]
    kind: String,
    login: String,
}

fn user_of_actor<'de, D: Deserializer<'de>>(deserializer: D) -> Result<User, D::Error> {
    let user =
        |Actor { kind, login }| User { login: if kind == "Bot" { login + "[bot]" } else { login }, kind };
    Ok(Option::deserialize(deserializer)?.map(user).unwrap_or_default())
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
