//! A run of whole days, in UTC.

use std::fmt;

use jiff::{Timestamp, ToSpan, civil::Date, tz::TimeZone};
use serde::{Deserialize, Serialize};

/// Both days belong to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Period {
    pub from: Date,
    pub to: Date,
}

pub fn day_of(time: Timestamp) -> Date {
    TimeZone::UTC.to_datetime(time).date()
}

impl Period {
    pub fn ending(to: Date, days: u16) -> Self {
        Self { from: to.saturating_sub((i32::from(days.max(1)) - 1).days()), to }
    }

    pub fn has(self, time: Timestamp) -> bool {
        (self.from..=self.to).contains(&day_of(time))
    }

    pub fn days(self) -> impl Iterator<Item = Date> {
        self.from.series(1.day()).take_while(move |day| *day <= self.to)
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.from == self.to {
            write!(f, "{}", self.from)
        } else {
            write!(f, "{} to {}", self.from, self.to)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_days_count_whole_and_in_utc() {
        let week = Period::ending("2030-01-07".parse().unwrap(), 7);
        let times = [
            "2030-01-01T00:59:59+01:00",
            "2030-01-01T00:00:00Z",
            "2030-01-07T23:59:59Z",
            "2030-01-08T00:00:00Z",
        ];
        assert_eq!(times.map(|it| week.has(it.parse().unwrap())), [false, true, true, false]);
        assert_eq!((week.to_string(), week.days().count()), ("2030-01-01 to 2030-01-07".into(), 7));
    }
}
