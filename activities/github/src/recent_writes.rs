//! GitHub takes the same comment, review or issue twice, and a read may lag behind a write. So a caller that looked
//! for its earlier write too soon after it, and saw none, is sent to look again.

use std::{
    collections::HashMap,
    sync::Mutex,
    time::{Duration, Instant},
};

use crate::{Error, Result};

/// How long a write may take to show in GitHub's reads.
const SHOWS_WITHIN: Duration = Duration::from_secs(10);

/// When each recent write ended, by a digest of it. `None` while it is under way.
#[derive(Default)]
pub(crate) struct RecentWrites(Mutex<HashMap<String, Option<Instant>>>);

/// Notes the end of a write, also of one that its caller gave up on.
struct UnderWay<'a> {
    recent_writes: &'a RecentWrites,
    digest: String,
    was_refused: bool,
}

impl RecentWrites {
    pub async fn once<T>(&self, digest: String, write: impl Future<Output = Result<T>>) -> Result<T> {
        let mut under_way = self.begin(digest)?;
        match write.await {
            Err(Error::Unknown(cause)) => Err(Error::InDoubt { cause, wait: SHOWS_WITHIN }),
            answer => {
                under_way.was_refused = answer.is_err();
                answer
            }
        }
    }

    fn begin(&self, digest: String) -> Result<UnderWay<'_>> {
        let mut recent = self.0.lock().expect("never poisoned");
        recent.retain(|_, ended| ended.is_none_or(|at| at.elapsed() < SHOWS_WITHIN));
        if let Some(ended) = recent.get(&digest) {
            let wait = SHOWS_WITHIN.saturating_sub(ended.map_or(Duration::ZERO, |at| at.elapsed()));
            return Err(Error::InDoubt { cause: anyhow::anyhow!("the same was sent a moment ago"), wait });
        }
        recent.insert(digest.clone(), None);
        Ok(UnderWay { recent_writes: self, digest, was_refused: false })
    }
}

impl Drop for UnderWay<'_> {
    fn drop(&mut self) {
        let mut recent = self.recent_writes.0.lock().expect("never poisoned");
        if self.was_refused {
            recent.remove(&self.digest)
        } else {
            recent.insert(self.digest.clone(), Some(Instant::now()))
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_a_write_that_was_refused_may_be_repeated_at_once() {
        let recent_writes = RecentWrites::default();
        let send = async |digest: &str, answer: Result<()>| {
            recent_writes.once(digest.into(), async { answer }).await
        };
        send("taken", Ok(())).await.unwrap();
        send("lost", Err(anyhow::anyhow!("no answer").into())).await.unwrap_err();
        send("refused", Err(Error::RateLimited { wait: Duration::ZERO })).await.unwrap_err();
        let never = recent_writes.once("abandoned".into(), std::future::pending::<Result<()>>());
        tokio::time::timeout(Duration::ZERO, never).await.unwrap_err();

        for digest in ["taken", "lost", "abandoned"] {
            assert!(matches!(send(digest, Ok(())).await, Err(Error::InDoubt { .. })), "{digest}");
        }
        send("refused", Ok(())).await.unwrap();
    }
}
