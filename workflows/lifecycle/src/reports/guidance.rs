//! A repo's review guidance. It is kept line by line, so that a person's edits survive by rule and not by a prompt.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::clip;

pub const MAX_BYTES: usize = 8 * 1024;
const MAX_RULES: usize = 20;
const MAX_RULE_BYTES: usize = 300;
const REMEMBERED_REMOVALS: usize = 100;

/// What a study of a repo's reviews ends with.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Lessons {
    /// At most 20 rules for the reviewer, one sentence each, the most important first.
    pub rules: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Guidance {
    pub lines: Vec<Line>,
    /// Lines that a person took out, which no study brings back.
    pub removed: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Line {
    pub text: String,
    pub is_a_persons: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Refused {
    #[error("the guidance would have {0} bytes, and may have {MAX_BYTES}; shorten it")]
    TooLong(usize),
    #[error(
        "someone else has changed the same lines meanwhile; open the guidance again, and make your change to that"
    )]
    Conflict,
}

/// Neither a bullet, letter case nor a full stop makes another rule.
fn gist(line: &str) -> String {
    line.trim().trim_start_matches(['-', '*', ' ']).trim_end_matches('.').to_lowercase()
}

impl Guidance {
    pub fn text(&self) -> String {
        self.lines.iter().map(|line| format!("{}\n", line.text)).collect()
    }

    /// A person has turned `base` into `typed`. That is merged with what others have changed since `base`.
    pub fn edited(&self, base: &Self, typed: &str) -> Result<Self, Refused> {
        let typed = typed.trim_start_matches('\u{feff}').trim_end().replace('\0', "");
        let typed: String = typed.lines().map(|line| format!("{}\n", line.trim_end())).collect();
        let merged = diffy::merge(&base.text(), &typed, &self.text()).map_err(|_| Refused::Conflict)?;
        let line = |text: &str| {
            let known = self.lines.iter().find(|line| line.text == text);
            known.cloned().unwrap_or(Line { text: text.into(), is_a_persons: true })
        };
        let lines: Vec<_> = merged.lines().map(line).collect();
        let mut removed = self.removed.clone();
        removed.extend(self.lines.iter().map(|line| line.text.clone()));
        removed
            .retain(|text| !gist(text).is_empty() && lines.iter().all(|line| gist(&line.text) != gist(text)));
        removed.drain(..removed.len().saturating_sub(REMEMBERED_REMOVALS));

        let edited = Self { lines, removed };
        match edited.text().len() {
            size if size > MAX_BYTES => Err(Refused::TooLong(size)),
            _ => Ok(edited),
        }
    }

    /// The rules replace those that were learned before, and touch nothing that a person wrote or took out.
    pub fn refined(&self, lessons: &Lessons) -> Self {
        let rules =
            lessons.rules.iter().map(|rule| clip(rule.trim_start_matches(['-', '*', ' ']), MAX_RULE_BYTES));
        let rules: Vec<_> = rules.filter(|rule| !rule.is_empty()).take(MAX_RULES).collect();
        let mut refined = self.clone();
        refined
            .lines
            .retain(|line| line.is_a_persons || rules.iter().any(|rule| gist(rule) == gist(&line.text)));
        for text in rules.iter().map(|rule| format!("- {rule}")) {
            let mut known = refined.lines.iter().map(|line| &line.text).chain(&self.removed);
            if known.all(|known| gist(known) != gist(&text)) && refined.text().len() + text.len() < MAX_BYTES
            {
                refined.lines.push(Line { text, is_a_persons: false });
            }
        }
        refined
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lessons(rules: &[&str]) -> Lessons {
        Lessons { rules: rules.iter().map(ToString::to_string).collect() }
    }

    #[test]
    fn what_a_person_wrote_or_took_out_survives_any_study() {
        let learned = Guidance::default().refined(&lessons(&["Want tests.", "- Mind names.", "Old."]));
        let edited = learned
            .edited(&learned, "\u{feff}# Ours\r\n- Want tests.\r\n- Old.\r\n- Never unwrap.\r\n")
            .unwrap();
        let refined = edited.refined(&lessons(&["mind names", "Want tests.", "New,\non two lines.", ""]));
        assert_eq!(refined.text(), "# Ours\n- Want tests.\n- Never unwrap.\n- New, on two lines.\n");
        assert_eq!(refined.refined(&lessons(&[])).text(), "# Ours\n- Never unwrap.\n");
    }

    #[test]
    fn two_edits_of_one_version_are_merged_unless_they_touch_the_same_lines() {
        let empty = Guidance::default();
        let base = empty.edited(&empty, "# Block\n- a\n- same\n\n# Ignore\n- b\n- same").unwrap();
        let theirs = base.edited(&base, "# Block\n- a\n- same\n- theirs\n\n# Ignore\n- b\n- same").unwrap();
        let merged = |typed: &str| theirs.edited(&base, typed).map(|it| it.text().replace('\n', " ")).ok();
        assert_eq!(
            merged("# Block\n- a\n- same\n\n# Ignore\n- b\n- mine").unwrap(),
            "# Block - a - same - theirs  # Ignore - b - mine "
        );
        assert_eq!(merged("# Block\n- a\n- same\n- mine\n\n# Ignore\n- b\n- same"), None);
        assert!(base.edited(&base, &"x".repeat(MAX_BYTES)).is_err());
    }
}
