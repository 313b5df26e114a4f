//! Who may steer rig. GitHub is asked once for each person and look, so lost access counts at once.

use std::{
    cell::RefCell,
    collections::HashMap,
    sync::{Arc, Mutex},
};

use anyhow::Result;
use jiff::Timestamp;
use rig_github::{Identity, RepoApi};
use rig_lifecycle::{
    facts::{Details, Missing, User},
    rules::Context,
    settings::Settings,
};

use crate::Conductor;

pub(crate) struct Writers {
    api: RepoApi,
    settings: Arc<Settings>,
    reviewer: Identity,
    known: Mutex<HashMap<String, bool>>,
}

impl Conductor {
    pub(crate) fn writers(&self, api: &RepoApi) -> Writers {
        Writers { settings: self.settings(), reviewer: self.reviewer.identity().clone(), ..Writers::new(api) }
    }
}

impl Writers {
    /// For a worker, which has neither the conductor's settings nor a second account.
    pub fn new(api: &RepoApi) -> Self {
        Self {
            api: api.clone(),
            settings: Arc::default(),
            reviewer: api.identity().clone(),
            known: Mutex::default(),
        }
    }

    /// Runs a rule. If it asked about an account whose access is not known yet, GitHub is asked and the rule runs again.
    pub async fn judge<T>(&self, rule: impl Fn(&Context) -> T) -> Result<T> {
        loop {
            let unknown = {
                let (known, unknown) =
                    (self.known.lock().expect("never poisoned"), RefCell::new(HashMap::new()));
                let has_write_access = &|user: &User| {
                    known.get(&user.login).copied().unwrap_or_else(|| {
                        unknown.borrow_mut().insert(user.login.clone(), user.clone());
                        false
                    })
                };
                let (settings, rig, reviewer) = (&*self.settings, self.api.identity(), &self.reviewer);
                let verdict =
                    rule(&Context { now: Timestamp::now(), settings, rig, reviewer, has_write_access });
                if unknown.borrow().is_empty() {
                    return Ok(verdict);
                }
                unknown.take()
            };
            for (login, user) in unknown {
                let has_write_access = self.api.has_write_access(&user).await?;
                self.known.lock().expect("never poisoned").insert(login, has_write_access);
            }
        }
    }

    /// The same, for a rule that may also ask who last edited an issue.
    pub async fn judge_edits<T>(&self, rule: impl Fn(&Details, &Context) -> Result<T, Missing>) -> Result<T> {
        let mut details = Details::default();
        loop {
            let issue = match self.judge(|context| rule(&details, context)).await? {
                Ok(verdict) => return Ok(verdict),
                Err(Missing::LastEdit(issue)) => issue,
                Err(other) => anyhow::bail!("a rule asked for {other:?}, which only a look reads"),
            };
            details.last_edits.insert(issue, self.api.last_edit(issue).await?);
        }
    }

    pub async fn include(&self, user: &User) -> Result<bool> {
        self.judge(|context| context.is_writer(user)).await
    }

    pub async fn or_rig_include(&self, user: &User) -> Result<bool> {
        self.judge(|context| context.is_rig_or_writer(user)).await
    }
}
