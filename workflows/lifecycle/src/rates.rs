//! Pricing a turn that was killed before Claude Code could say what it cost.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Tokens, or dollars for a million of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ByKind<T> {
    pub input: T,
    pub output: T,
    pub cache_read: T,
    pub cache_write: T,
}

impl ByKind<u64> {
    pub fn all(&self) -> u64 {
        self.input + self.output + self.cache_read + self.cache_write
    }
}

/// Tokens, by model.
pub type Usage = BTreeMap<String, ByKind<u64>>;

/// The operator's rates, by a part of the model's name.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Rates(BTreeMap<String, ByKind<f64>>);

const BUILT_IN: [(&str, ByKind<f64>); 3] = [
    ("haiku", ByKind { input: 1.0, output: 5.0, cache_read: 0.1, cache_write: 1.25 }),
    ("sonnet", ByKind { input: 3.0, output: 15.0, cache_read: 0.3, cache_write: 3.75 }),
    // Every other model is priced like Opus.
    ("", ByKind { input: 5.0, output: 25.0, cache_read: 0.5, cache_write: 6.25 }),
];

impl Rates {
    pub fn price(&self, usage: &Usage) -> f64 {
        let cost = |(model, used): (&String, &ByKind<u64>)| {
            let own =
                self.0.iter().filter(|(part, _)| model.contains(*part)).max_by_key(|(part, _)| part.len());
            let rate =
                own.map(|it| *it.1).or(BUILT_IN.iter().find(|(part, _)| model.contains(part)).map(|it| it.1));
            let rate = rate.unwrap_or_default();
            let pairs =
                [(used.input, rate.input), (used.output, rate.output), (used.cache_read, rate.cache_read)];
            pairs
                .iter()
                .chain([&(used.cache_write, rate.cache_write)])
                .map(|(count, rate)| *count as f64 * rate)
                .sum::<f64>()
        };
        usage.iter().map(cost).sum::<f64>() / 1e6
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_operators_most_exact_rate_wins() {
        let rate = |usd| ByKind { input: usd, output: usd, cache_read: usd, cache_write: usd };
        let rates = Rates([("opus".to_owned(), rate(1.0)), ("opus-9".to_owned(), rate(2.0))].into());
        let million = |model: &str| {
            Usage::from([(model.to_owned(), ByKind { input: 500_000, output: 500_000, ..ByKind::default() })])
        };
        assert_eq!(
            ["claude-opus-9", "claude-opus-8", "claude-haiku", "new"].map(|it| rates.price(&million(it))),
            [2.0, 1.0, 3.0, 15.0]
        );
    }
}
