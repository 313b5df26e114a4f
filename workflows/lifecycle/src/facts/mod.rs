//! Plain snapshots of the outside. The activities fill them in, the simulation makes up its own, and `rules` judges both.
//!
//! GitHub's objects have only the fields that rig reads, and are parsed straight from its replies.

mod account;
mod chat;
mod commit;
mod issue;
mod pull;
mod relations;
mod snapshot;

pub use account::*;
pub use chat::*;
pub use commit::*;
pub use issue::*;
pub use pull::*;
pub use relations::*;
use serde::{Deserialize, Deserializer};
pub use snapshot::*;

/// GitHub sends `null` for an empty text or list, and for an account that was deleted.
pub fn or_empty<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}
