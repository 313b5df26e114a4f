//! `rig approve`.

use anyhow::{Context, Result, bail};
use rig_config::Config;
use rig_proto::{Signal, SignalPayload, Status};
use rig_temporal::Temporal;

use super::{item, questions, steer};
use crate::telemetry::say;

#[derive(clap::Args)]
#[command(
    after_help = "Without a commit it prints the brief of the one that the item asks about, and at a terminal it \
    asks you before it approves that.\n\nExamples:\n  rig approve 41 42 45\n  rig approve 42 d488bf3"
)]
pub struct Approve {
    /// Items, as owner/repo#42, a URL or 42. A word of seven or more hex digits names the commit of the item before it
    #[arg(required = true, value_name = "ITEM")]
    words: Vec<String>,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// Print JSON: the item's status, or a list of them
    #[arg(long)]
    json: bool,
}

impl Approve {
    pub async fn run(self, config: &Config) -> Result<()> {
        // All are found first, so that a slip in one approves none.
        let (mut items, mut approved) = (Vec::new(), Vec::new());
        for (typed, commit) in pair_up(&self.words) {
            items.push((item::find(typed, config).await?, commit));
        }
        let mut left_out = Vec::new();
        for ((temporal, id, status), commit) in &items {
            match self.approve(temporal, id, status, *commit, config).await {
                Ok(after) => approved.extend(after),
                Err(why) if items.len() == 1 => return Err(why),
                Err(why) => left_out.push(format!("{id}: {why:#}")),
            }
        }
        match &approved[..] {
            [only] if self.json && items.len() == 1 => say(serde_json::to_string_pretty(only)?),
            all if self.json => say(serde_json::to_string_pretty(all)?),
            _ => {}
        }
        if !left_out.is_empty() {
            bail!("these were left out:\n{}", left_out.join("\n"));
        }
        Ok(())
    }

    /// `None` if the person declines.
    async fn approve(
        &self,
        temporal: &Temporal,
        id: &str,
        status: &Status,
        commit: Option<&str>,
        config: &Config,
    ) -> Result<Option<Status>> {
        let asked = Some(status.approvable.as_str()).filter(|it| !it.is_empty());
        let head = commit.or(asked).with_context(|| {
            format!("{id} does not ask for an approval now; to give one ahead, name the commit")
        })?;
        if commit.is_none() && self.json && !self.yes && questions::has_terminal() {
            bail!("with --json no brief is shown; name the commit, or add --yes");
        }
        if commit.is_none() && !self.json {
            say(format_args!("{id} at {}\n\n{}\n", &head[..7], item::brief(temporal, status, config).await?));
            if !self.yes
                && questions::has_terminal()
                && !questions::confirm(&format!("Approve {}?", &head[..7]))?
            {
                return Ok(None);
            }
        }
        let now = temporal.status(id).await?.unwrap_or_default();
        if commit.is_none() && now.approvable != head {
            bail!("{id} no longer asks for an approval of {}; look at it again", &head[..7]);
        }
        let only_push = (commit.is_none() && status.head != head).then_some(true);
        let payload = SignalPayload { head: Some(head.into()), only_push, ..SignalPayload::default() };
        let after = steer::send(temporal, id, &now, Signal::HumanApproved, payload, config).await?;
        if !self.json {
            let next = if after.phase == now.phase {
                format!("Follow it with `rig status {id} --watch`")
            } else {
                format!("{id}: {}", steer::standing(&after))
            };
            say(format_args!("Approved {head}. {next}."));
        }
        Ok(Some(after))
    }
}

/// Each item, with the commit that follows it.
fn pair_up(words: &[String]) -> Vec<(&str, Option<&str>)> {
    let mut items: Vec<(&str, Option<&str>)> = Vec::new();
    for word in words {
        match items.last_mut() {
            Some((_, commit @ None)) if word.len() >= 7 && word.chars().all(|c| c.is_ascii_hexdigit()) => {
                *commit = Some(word)
            }
            _ => items.push((word, None)),
        }
    }
    items
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_word_of_seven_hex_digits_is_the_commit_of_the_item_before_it() {
        let words = ["1234567", "41", "D488BF3", "a/b#42", "1234567"].map(String::from);
        assert_eq!(
            super::pair_up(&words),
            [("1234567", None), ("41", Some("D488BF3")), ("a/b#42", Some("1234567"))]
        );
    }
}
