//! The threads that could not be read, and how long to wait for their service.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Mutex,
    time::Duration,
};

use rig_lifecycle::settings::Service;
use tokio::time::Instant;

/// How long a read may take while its service has been answering. An outage must not hold up every look.
const TIMEOUT: Duration = Duration::from_secs(3);
/// A service that has failed for this long is down, and not just slow.
const OUTAGE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Unread(Mutex<HashMap<Service, Failures>>);

#[derive(Default)]
struct Failures {
    /// Their items are woken when the service answers again.
    threads: BTreeSet<String>,
    /// The first and the last of the failures in a row.
    span: Option<(Instant, Instant)>,
}

impl Unread {
    pub fn take(&self, service: Service) -> BTreeSet<String> {
        self.with(service, |it| std::mem::take(&mut it.threads))
    }

    pub(super) fn note(&self, service: Service, thread: &str, was_read: bool) {
        let first = Instant::now() - self.failing_for(service).unwrap_or_default();
        self.with(service, |it| {
            it.span = (!was_read).then(|| (first, Instant::now()));
            it.threads.extend((!was_read).then(|| thread.to_owned()));
        });
    }

    /// After a failure, a read may take until the outage would be certain. So a slow service is still heard.
    pub(super) fn timeout(&self, service: Service) -> Duration {
        self.failing_for(service).map_or(TIMEOUT, |so_far| OUTAGE.saturating_sub(so_far).max(TIMEOUT))
    }

    pub(super) fn is_down(&self, service: Service) -> bool {
        self.failing_for(service).is_some_and(|so_far| so_far >= OUTAGE)
    }

    /// A failure long ago says nothing of today, even if nobody has asked since.
    fn failing_for(&self, service: Service) -> Option<Duration> {
        let (first, last) = self.with(service, |it| it.span)?;
        (last.elapsed() < OUTAGE + TIMEOUT).then(|| first.elapsed())
    }

    fn with<T>(&self, service: Service, change: impl FnOnce(&mut Failures) -> T) -> T {
        change(self.0.lock().expect("never poisoned").entry(service).or_default())
    }
}
