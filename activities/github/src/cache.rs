//! Replies by URL, so that a read of what has not changed costs nothing against the rate limit.

use std::sync::{
    LazyLock,
    atomic::{AtomicU32, Ordering},
};

use moka::policy::EvictionPolicy;
use url::Url;

use crate::transport::Reply;

const MAX_BYTES: u64 = 32 * 1024 * 1024;
/// Roughly what a reply's URL and headers take.
const OVERHEAD: usize = 2048;

/// All accounts share one budget, since a quiet account would fill its own with replies about ended items.
static REPLIES: LazyLock<moka::sync::Cache<(u32, String), Reply>> = LazyLock::new(|| {
    moka::sync::Cache::builder()
        .max_capacity(MAX_BYTES)
        .weigher(|_, reply: &Reply| (reply.body.len() + OVERHEAD).try_into().unwrap_or(u32::MAX))
        .eviction_policy(EvictionPolicy::lru())
        .build()
});

/// One account's replies, which no other account sees.
pub struct Cache {
    account: u32,
}

impl Cache {
    pub fn empty() -> Self {
        static ACCOUNTS: AtomicU32 = AtomicU32::new(0);
        Self { account: ACCOUNTS.fetch_add(1, Ordering::Relaxed) }
    }

    pub fn recall(&self, url: &Url) -> Option<Reply> {
        REPLIES.get(&self.key(url))
    }

    pub fn remember(&self, url: &Url, reply: &Reply) {
        REPLIES.insert(self.key(url), reply.detached());
    }

    pub fn forget(&self, url: &Url) {
        REPLIES.invalidate(&self.key(url));
    }

    fn key(&self, url: &Url) -> (u32, String) {
        (self.account, url.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_account_recalls_only_its_own_replies() {
        let (ours, theirs) = (Cache::empty(), Cache::empty());
        let url = "https://api.github.com/repos/acme/private".parse().unwrap();
        let (status, headers, request) = Default::default();
        ours.remember(&url, &Reply { status, headers, body: "ours".into(), request });
        theirs.forget(&url);
        assert_eq!(ours.recall(&url).unwrap().body, "ours");
        assert!(theirs.recall(&url).is_none());
    }
}
