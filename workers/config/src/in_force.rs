//! The settings in force, for an operator to read.

use anyhow::Result;
use jiff::SignedDuration;
use rig_lifecycle::{
    mask::{Mask, secret_in},
    settings::policy::Policy,
};
use toml::{Table, Value};
use url::Url;

use crate::Config;

const HIDDEN: &str = "[secret]";

impl Config {
    /// The defaults, the file and the environment, laid over each other and without secrets. A key that has no value
    /// is left out.
    pub fn in_force(&self) -> Result<Table> {
        let mut table = Table::try_from(self)?;
        table.insert("policy".into(), Value::try_from(Policy::read(&self.policy, None, &self.caps)?)?);
        table.iter_mut().for_each(|(key, value)| prepare(&[key], value, &self.mask()));
        Ok(table)
    }
}

fn prepare(path: &[&str], value: &mut Value, mask: &Mask) {
    match (path, value) {
        // Any of an MCP server's arguments may be a token.
        ([.., "mcp", _, "command"], Value::Array(words)) => {
            words.iter_mut().skip(1).for_each(|word| *word = HIDDEN.into())
        }
        (_, Value::Array(items)) => items.iter_mut().for_each(|item| prepare(path, item, mask)),
        (_, Value::Table(fields)) => {
            fields.iter_mut().for_each(|(key, field)| prepare(&[path, &[key]].concat(), field, mask))
        }
        (_, Value::String(text)) => *text = mask.text(&shown(path, text)).into_owned(),
        _ => {}
    }
}

fn shown(path: &[&str], text: &str) -> String {
    let may_hold_a_secret =
        |url: &Url| url.authority().contains('@') || url.query().is_some() || path.contains(&"mcp");
    match (path, Url::parse(text), text.parse::<SignedDuration>()) {
        (_, Ok(url), _) if url.has_host() && may_hold_a_secret(&url) => {
            format!("{}://{}/{HIDDEN}", url.scheme(), url.host_str().unwrap_or_default())
        }
        ([.., "env", name], ..) if secret_in(name, text).is_some() => HIDDEN.into(),
        (["timing" | "deadlines", _], _, Ok(duration)) => format!("{duration:#}"),
        _ => text.into(),
    }
}
