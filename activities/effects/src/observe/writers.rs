//! Who may steer rig. GitHub is asked once for each person and look, so lost access counts at once.

use std::collections::HashMap;

use anyhow::Result;
use rig_github::{
    RepoApi,
    model::{Issue, User},
};
use rig_lifecycle::{calls::Unheard, settings::Service, text::clip};
use tokio::sync::Mutex;

use crate::Conductor;

impl Conductor {
    /// The GitHub login of someone who wrote elsewhere.
    pub(crate) async fn writer_behind(
        &self,
        service: Service,
        id: &str,
        name: &str,
        writers: &Writers<'_>,
    ) -> Result<Result<String, Unheard>> {
        Ok(match self.settings().login_of(service, id).map(String::from) {
            None => Err(Unheard::NotMapped { name: clip(name, 40), id: clip(id, 100), service }),
            Some(login) if writers.include(&User::named(&login)).await? => Ok(login),
            Some(login) => Err(Unheard::NotAWriter { login }),
        })
    }
}

pub(crate) struct Writers<'a> {
    api: &'a RepoApi,
    known: Mutex<HashMap<String, bool>>,
}

impl<'a> Writers<'a> {
    pub fn new(api: &'a RepoApi) -> Self {
        Self { api, known: Mutex::default() }
    }

    /// For the author of an issue or a PR.
    pub async fn or_rig_include(&self, user: &User) -> Result<bool> {
        Ok(self.api.identity().is(&user.login) || self.include(user).await?)
    }

    /// Whether an issue's text is that of writers alone. An App that may edit issues is no writer.
    pub async fn wrote(&self, issue: &Issue) -> Result<bool> {
        if !self.or_rig_include(&issue.writing.user).await? {
            return Ok(false);
        }
        let edit = self.api.last_edit(issue.number).await?;
        Ok(edit.last_edited_at.is_none() || self.or_rig_include(&edit.editor).await?)
    }

    pub async fn include(&self, user: &User) -> Result<bool> {
        let mut known = self.known.lock().await;
        if let Some(is_writer) = known.get(&user.login) {
            return Ok(*is_writer);
        }
        let is_writer = self.api.has_write_access(user).await?;
        known.insert(user.login.clone(), is_writer);
        Ok(is_writer)
    }
}
