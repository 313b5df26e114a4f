//! `--from` and `--to`.

use anyhow::{Result, anyhow};
use jiff::{Timestamp, civil::Date};
use rig_lifecycle::reports::period::{Period, day_of};

use crate::exit::Exit;

#[derive(clap::Args)]
pub struct Days {
    /// The first day, in UTC
    #[arg(long, value_name = "DATE", value_parser = date)]
    from: Option<Date>,
    /// The last day, which counts too [default: today]
    #[arg(long, value_name = "DATE", value_parser = date)]
    to: Option<Date>,
}

impl Days {
    /// Without `--from`, so many days.
    pub fn or_last(&self, days: u16) -> Result<Period> {
        let last = Period::ending(self.to.unwrap_or(day_of(Timestamp::now())), days);
        match (Period { from: self.from.unwrap_or(last.from), ..last }) {
            Period { from, to } if from > to => {
                Err(Exit::BadInput.because(anyhow!("--from {from} is after --to {to}; swap them")))
            }
            period => Ok(period),
        }
    }
}

fn date(typed: &str) -> Result<Date, &'static str> {
    Date::strptime("%Y-%m-%d", typed.trim()).map_err(|_| "write a day as 2030-01-31")
}
