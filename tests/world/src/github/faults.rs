//! Trouble that a test arranges for rig. The requests of people and CI are never affected.

use std::sync::{Arc, Mutex, Weak};

use super::{
    rate_limits::RateLimit,
    records::{Repo, Time},
    smart_http,
};
use crate::hold::Barrier;

/// Selects requests by method and by how their path ends. `*` stands for any method or any one
/// segment: `Requests::new("PUT", "pulls/*/merge")`, `Requests::new("POST", "git-receive-pack")`.
#[derive(Clone, Debug)]
pub struct Requests {
    method: String,
    path_end: String,
    skip: usize,
}

impl Requests {
    pub fn new(method: &str, path_end: &str) -> Self {
        Self { method: method.to_owned(), path_end: path_end.to_owned(), skip: 0 }
    }

    /// Lets so many pass untroubled first.
    pub fn after(self, skip: usize) -> Self {
        Self { skip, ..self }
    }

    pub fn all() -> Self {
        Self::new("*", "*")
    }

    pub fn matches(&self, method: &str, path: &str) -> bool {
        let fits = |pattern: &str, text: &str| pattern == "*" || pattern.eq_ignore_ascii_case(text);
        let mut segments = path.rsplit('/');
        let mut patterns = self.path_end.trim_start_matches('/').rsplit('/');
        fits(&self.method, method)
            && patterns.all(|pattern| segments.next().is_some_and(|s| fits(pattern, s)))
    }
}

/// Reads are fresh again once this is dropped.
#[must_use = "dropping this ends the stale reads"]
pub struct StaleReads {
    _snapshot: Arc<Repo>,
}

#[derive(Clone)]
pub enum Fault {
    Fail(u16),
    Hold(Barrier),
    /// The request takes effect first.
    HoldReply(Barrier),
    LoseReply,
    /// The request is served without its header, or its body's field, of this name.
    Ignore(&'static str),
    Limit {
        limit: RateLimit,
        lasts_until: Option<Time>,
    },
}

impl Fault {
    fn applies_now(&self, path: &str) -> bool {
        let Self::Limit { lasts_until, .. } = self else { return true };
        // The API's limits do not cover git.
        !smart_http::is_for_git(path) && lasts_until.is_none_or(|end| Time::now() < end)
    }
}

struct Rule {
    requests: Requests,
    left: usize,
    fault: Fault,
}

#[derive(Default)]
pub struct Faults {
    rules: Mutex<Vec<Rule>>,
    snapshots: Mutex<Vec<(Requests, Weak<Repo>)>>,
}

impl Faults {
    pub fn add(&self, requests: Requests, times: usize, fault: Fault) {
        self.rules.lock().unwrap().push(Rule { requests, left: times, fault });
    }

    pub fn add_stale(&self, requests: Requests, snapshot: Repo) -> StaleReads {
        let snapshot = Arc::new(snapshot);
        self.snapshots.lock().unwrap().push((requests, Arc::downgrade(&snapshot)));
        StaleReads { _snapshot: snapshot }
    }

    /// Spends the oldest fault that matches.
    pub fn take(&self, method: &str, path: &str) -> Option<Fault> {
        let mut rules = self.rules.lock().unwrap();
        let rule = rules.iter_mut().find(|rule| {
            rule.left > 0 && rule.requests.matches(method, path) && rule.fault.applies_now(path)
        })?;
        if rule.requests.skip > 0 {
            rule.requests.skip -= 1;
            return None;
        }
        rule.left -= 1;
        Some(rule.fault.clone())
    }

    pub fn snapshot_for(&self, path: &str) -> Option<Arc<Repo>> {
        let snapshots = self.snapshots.lock().unwrap();
        snapshots
            .iter()
            .filter(|(requests, _)| requests.matches("GET", path))
            .find_map(|(_, repo)| repo.upgrade())
    }
}
