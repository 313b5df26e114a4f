//! What the model's tokens cost.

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
        self.prompt().saturating_add(self.output)
    }

    /// A gateway may report any count, so no sum of tokens may overflow.
    fn prompt(&self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }

    /// Kind by kind.
    pub fn combine(self, other: Self, with: fn(u64, u64) -> u64) -> Self {
        Self {
            input: with(self.input, other.input),
            output: with(self.output, other.output),
            cache_read: with(self.cache_read, other.cache_read),
            cache_write: with(self.cache_write, other.cache_write),
        }
    }
}

/// Tokens, by model.
pub type Usage = BTreeMap<String, ByKind<u64>>;

/// The operator's rates, by a part of the model's name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Rates(BTreeMap<String, ByKind<f64>>);

/// The makers' list prices for input, output and a read of the cache, by a part of the model's name. The first that
/// matches counts, so a model that is not known yet is priced like GPT-6.3 Astra or Opus 5.
const BUILT_IN: [(&str, [f64; 3]); 29] = [
    ("gpt-6-astra", [10.0, 50.0, 1.0]),
    ("gpt-6-sol", [2.0, 10.0, 0.2]),
    ("gpt-6.1-sol", [2.0, 10.0, 0.1]),
    ("gpt-6.2-sol", [2.0, 10.0, 0.1]),
    ("gpt-6-luna", [0.1, 0.5, 0.01]),
    ("gpt-5.6-sol", [4.0, 20.0, 0.4]),
    ("gpt-5.6-terra", [2.0, 12.0, 0.2]),
    ("gpt-5.6-luna", [0.2, 1.2, 0.02]),
    ("gpt-5.5-pro", [30.0, 180.0, 3.0]),
    ("gpt-5.5", [5.0, 30.0, 0.5]),
    ("gpt-", [8.0, 40.0, 0.4]),
    ("fable-5-2", [8.0, 40.0, 0.2]),
    ("mythos-5-2", [8.0, 40.0, 0.2]),
    ("fable-5-1", [10.0, 50.0, 0.25]),
    ("mythos-5-1", [10.0, 50.0, 0.25]),
    ("fable", [10.0, 50.0, 1.0]),
    ("mythos", [10.0, 50.0, 1.0]),
    ("opus-5-6", [4.0, 20.0, 0.2]),
    ("opus-5-5", [4.0, 20.0, 0.2]),
    ("opus-4-1", [15.0, 75.0, 1.5]),
    ("opus-4-2025", [15.0, 75.0, 1.5]),
    ("sonnet-5-6", [2.0, 10.0, 0.1]),
    ("sonnet-5-5", [2.0, 10.0, 0.1]),
    ("sonnet-5", [2.0, 10.0, 0.2]),
    ("sonnet", [3.0, 15.0, 0.3]),
    (TIERED_MODEL, [0.1, 0.5, 0.01]),
    ("3-5-haiku", [0.8, 4.0, 0.08]),
    ("haiku", [1.0, 5.0, 0.1]),
    ("", [5.0, 25.0, 0.5]),
];
/// This model's prices are five times as high for a long prompt.
const TIERED_MODEL: &str = "haiku-5-5";
const LONG_PROMPT_TOKENS: u64 = 100_000;
/// Past this, OpenAI asks twice as much for the input, and half as much again for the output.
const LONG_GPT_PROMPT_TOKENS: u64 = 272_000;
/// A write to the cache costs this many times an input token, if it is kept for five minutes and for an hour.
const CACHE_WRITE: (f64, f64) = (1.25, 2.0);

impl Rates {
    /// `long_cache_write` is the part of the writes to the cache that is kept for an hour.
    pub fn price_call(&self, model: &str, used: &ByKind<u64>, long_cache_write: u64) -> f64 {
        let own = self.0.iter().filter(|(part, _)| model.contains(*part)).max_by_key(|(part, _)| part.len());
        let rate = own.map_or_else(|| list_price(model, used.prompt()), |it| *it.1);
        let surcharge = rate.cache_write * (CACHE_WRITE.1 / CACHE_WRITE.0 - 1.0);
        let parts = [
            (used.input, rate.input),
            (used.output, rate.output),
            (used.cache_read, rate.cache_read),
            (used.cache_write, rate.cache_write),
            (long_cache_write, surcharge),
        ];
        parts.iter().map(|(count, rate)| *count as f64 * rate).sum::<f64>() / 1e6
    }
}

fn list_price(model: &str, prompt_tokens: u64) -> ByKind<f64> {
    let listed = BUILT_IN.iter().find(|(part, _)| model.contains(part)).map(|it| it.1).unwrap_or_default();
    let (for_input, for_output) = match prompt_tokens {
        size if size > LONG_PROMPT_TOKENS && model.contains(TIERED_MODEL) => (5.0, 5.0),
        size if size > LONG_GPT_PROMPT_TOKENS && model.contains("gpt-") => (2.0, 1.5),
        _ => (1.0, 1.0),
    };
    let [input, output, cache_read] = [listed[0] * for_input, listed[1] * for_output, listed[2] * for_input];
    ByKind { input, output, cache_read, cache_write: input * CACHE_WRITE.0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_operators_most_exact_rate_wins() {
        let rate = |usd| ByKind { input: usd, output: usd, cache_read: usd, cache_write: usd };
        let rates = Rates([("opus".to_owned(), rate(1.0)), ("opus-9".to_owned(), rate(2.0))].into());
        let million = ByKind { input: 500_000, output: 500_000, ..ByKind::default() };
        assert_eq!(
            ["claude-opus-9", "claude-opus-8", "claude-haiku", "new"]
                .map(|it| rates.price_call(it, &million, 0)),
            [2.0, 1.0, 3.0, 15.0]
        );
    }

    #[test]
    fn an_absurd_count_is_dear_and_does_not_wrap_around() {
        let used = ByKind { input: 1, cache_write: u64::MAX, ..ByKind::default() };
        assert!(used.all() == u64::MAX && Rates::default().price_call("", &used, 0) > 1e12);
    }

    #[test]
    fn a_long_prompt_and_a_long_lived_cache_cost_more() {
        let price = |model, cache_write, long_lived| {
            let used = ByKind { cache_write, ..ByKind::default() };
            format!("{:.4}", Rates::default().price_call(model, &used, long_lived))
        };
        assert_eq!(
            [0, 1_000_000].map(|long| price("claude-opus-5-5", 1_000_000, long)),
            ["5.0000", "8.0000"]
        );
        assert_eq!([80_000, 160_000].map(|size| price("claude-haiku-5-5", size, 0)), ["0.0100", "0.1000"]);
        assert_eq!([200_000, 400_000].map(|size| price("gpt-6.3-astra", size, 0)), ["2.0000", "8.0000"]);
    }
}
