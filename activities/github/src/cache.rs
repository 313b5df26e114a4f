//! Replies by URL, so that a read of what has not changed costs nothing against the rate limit.

use moka::policy::EvictionPolicy;

use crate::transport::Reply;

const MAX_BYTES: u64 = 32 * 1024 * 1024;
/// Roughly what a reply's URL and headers take.
const OVERHEAD: usize = 2048;

pub type Cache = moka::sync::Cache<String, Reply>;

pub fn empty() -> Cache {
    Cache::builder()
        .max_capacity(MAX_BYTES)
        .weigher(|_, reply| (reply.body.len() + OVERHEAD).try_into().unwrap_or(u32::MAX))
        .eviction_policy(EvictionPolicy::lru())
        .build()
}
