//! The policy's recurring work.

use serde::{Deserialize, Serialize};

const MAX_ROUTINES: usize = 10;
const MAX_NAME_BYTES: usize = 100;
const MAX_PROMPT_BYTES: usize = 16_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Routine {
    /// The title of its issues.
    pub name: String,
    /// In UTC.
    pub cron: String,
    pub prompt: String,
}

pub(super) fn check(routines: &[Routine]) -> Result<(), String> {
    if routines.len() > MAX_ROUTINES {
        return Err(format!("there may be at most {MAX_ROUTINES} routines"));
    }
    for (place, Routine { name, cron, prompt }) in routines.iter().enumerate() {
        if name.trim().is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
            return Err(format!("a routine's `name` must be one line of at most {MAX_NAME_BYTES} bytes"));
        } else if routines[..place].iter().any(|it| it.name == *name) {
            return Err(format!("two routines are named {name:?}; rename one"));
        } else if prompt.trim().is_empty() || prompt.len() > MAX_PROMPT_BYTES {
            return Err(format!(
                "the `prompt` of {name:?} needs some words, and at most {MAX_PROMPT_BYTES} bytes"
            ));
        } else if !is_a_time(cron) {
            return Err(format!(
                "the `cron` of {name:?} must be five fields with one minute, as in \"0 6 * * MON\""
            ));
        }
    }
    Ok(())
}

/// One minute keeps it to once an hour. Temporal has none of cron's extensions for the last or the nearest day.
fn is_a_time(cron: &str) -> bool {
    let [minute, _, day, _, weekday] = cron.split_whitespace().collect::<Vec<_>>()[..] else { return false };
    let is_extended = day.contains(char::is_alphabetic) || weekday.contains(['#', 'L', 'l', '+']);
    minute.parse::<u8>().is_ok() && !is_extended && cron.parse::<croner::Cron>().is_ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_time_is_plain_cron_and_at_most_hourly() {
        for cron in ["0 6 * * MON", "30 */4 1,15 jan-jul 1-5", " 5 * * * * "] {
            assert!(super::is_a_time(cron), "{cron}");
        }
        for cron in
            ["* * * * *", "0 25 * * *", "0 6 * *", "0 0 6 * * *", "0 6 L * *", "0 6 * * 1#2", "Mondays"]
        {
            assert!(!super::is_a_time(cron), "{cron}");
        }
    }
}
