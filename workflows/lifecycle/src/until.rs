//! What a parked item waits for.

use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp, civil::DateTime, tz::TimeZone};
use serde::{Deserialize, Serialize};

use crate::reference::Reference;

pub const LONGEST_PARK: SignedDuration = SignedDuration::from_hours(366 * 24);
pub const MAX_TYPED_BYTES: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Until {
    Time(Timestamp),
    Closed(Reference),
    Merged(Reference),
    /// The name of a check on the base.
    Green(String),
}

impl Until {
    /// A time without an offset is in UTC.
    pub fn read(typed: &str, now: Timestamp) -> Option<Self> {
        let typed = (typed.len() <= MAX_TYPED_BYTES).then(|| typed.replace('`', "").to_lowercase())?;
        let mut words: Vec<&str> = typed.split_whitespace().collect();
        words.drain(..words.iter().take_while(|word| matches!(**word, "until" | "for" | "wake:")).count());
        let subject = |words: &[&str]| words.strip_suffix(&["is"]).unwrap_or(words).join(" ");
        let reference = |words: &[&str]| {
            subject(words).trim_start_matches("issue ").trim_start_matches("pr ").parse().ok()
        };
        match &words[..] {
            [named @ .., "closed" | "closes"] => reference(named).map(Self::Closed),
            [named @ .., "merged" | "merges"] => reference(named).map(Self::Merged),
            [named @ .., "green"] => {
                let name =
                    subject(named.strip_prefix(&["check"]).filter(|it| !it.is_empty()).unwrap_or(named));
                (!name.is_empty()).then_some(Self::Green(name))
            }
            _ => reference(&words).map(Self::Closed).or_else(|| time(&words.join(" "), now).map(Self::Time)),
        }
    }
}

fn time(typed: &str, now: Timestamp) -> Option<Timestamp> {
    let in_utc = || TimeZone::UTC.to_timestamp(typed.trim_end_matches(" utc").parse::<DateTime>().ok()?).ok();
    let from_now = || {
        let span = typed.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
        now.checked_add(span).ok()
    };
    typed.parse().ok().or_else(in_utc).or_else(from_now).filter(|time| *time <= now + LONGEST_PARK)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_say_it() {
        let now = "2030-01-01T00:00:00Z".parse().unwrap();
        let time = |text: &str| Some(Until::Time(text.parse().unwrap()));
        for (typed, expected) in [
            ("2h", time("2030-01-01T02:00:00Z")),
            ("for 3 days", time("2030-01-04T00:00:00Z")),
            ("until 2030-01-05", time("2030-01-05T00:00:00Z")),
            ("until 2030-01-05 09:00 UTC", time("2030-01-05T09:00:00Z")),
            ("2030-01-05T09:00+01:00", time("2030-01-05T08:00:00Z")),
            ("until #12", Some(Until::Closed(Reference::own(12)))),
            ("until issue #12 is closed", Some(Until::Closed(Reference::own(12)))),
            ("until Acme/Lib#3 merged", Some(Until::Merged("acme/lib#3".parse().unwrap()))),
            ("until check `Unit tests` is green", Some(Until::Green("unit tests".into()))),
            ("", None),
            ("until green", None),
            ("until Monday", None),
            ("for 400 days", None),
            ("until twelve is closed", None),
        ] {
            assert_eq!(Until::read(typed, now), expected, "{typed}");
        }
    }
}
