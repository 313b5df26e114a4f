//! A field of a request to a model that may hold a text, one part or a list of parts.

use std::marker::PhantomData;

use serde::{Deserialize, Deserializer};
use serde_untagged::UntaggedEnumVisitor;

pub(crate) trait Part {
    /// Whether it names something that the provider would get or run.
    fn is_fetched(&self) -> bool;
}

/// Only the verdict on the parts is kept. serde's own `untagged` would copy them all at each level of nesting, with
/// which the agent's shell could exhaust the worker's memory.
pub(crate) struct Content<P> {
    pub is_fetched: bool,
    parts: PhantomData<P>,
}

impl<'de, P: Part + Deserialize<'de>> Deserialize<'de> for Content<P> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let is_fetched = UntaggedEnumVisitor::new()
            .string(|_| Ok(false))
            .map(|part| Ok(part.deserialize::<P>()?.is_fetched()))
            .seq(|parts| Ok(parts.deserialize::<Vec<Self>>()?.iter().any(|it| it.is_fetched)))
            .deserialize(deserializer)?;
        Ok(Self { is_fetched, parts: PhantomData })
    }
}
