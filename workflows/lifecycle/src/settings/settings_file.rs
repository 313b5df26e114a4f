//! Reading the two TOML files, with errors that name the cause and the cure.

use serde::de::DeserializeOwned;
use toml::{Table, Value};

#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadSettings(pub String);

/// UTF-8, or whatever a byte order mark says.
pub fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

pub fn parse(text: &str) -> Result<Table, BadSettings> {
    text.parse().map_err(|error: toml::de::Error| BadSettings(error.to_string().trim_end().to_owned()))
}

/// Lays `over` on `base`, table by table.
pub fn overlay(base: &mut Table, over: Table) {
    for (key, value) in over {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(inner)), Value::Table(over)) => overlay(inner, over),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}

pub fn read<T: DeserializeOwned>(table: Table) -> Result<T, BadSettings> {
    table.try_into().map_err(|error: toml::de::Error| {
        let whole = error.to_string();
        let place = whole.strip_prefix(error.message()).unwrap_or_default().trim();
        let cause = unknown_key(error.message()).unwrap_or_else(|| error.message().to_owned());
        BadSettings(if place.is_empty() { cause } else { format!("{cause} ({place})") })
    })
}

/// serde lists every known key, in backticks; a person wants the one that they meant.
fn unknown_key(message: &str) -> Option<String> {
    let mut names = message.strip_prefix("unknown field ")?.split('`').skip(1).step_by(2);
    let typed = names.next()?;
    let likeness = |known: &str| strsim::jaro_winkler(&typed.to_lowercase(), known);
    let nearest = names.max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
    Some(format!("unknown key `{typed}`; the nearest known key is `{nearest}`"))
}
