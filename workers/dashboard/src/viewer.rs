//! Who is asking, and what they may see and do.

use std::sync::Arc;

use axum::{
    extract::FromRequestParts,
    http::{Method, StatusCode, request::Parts},
};
use rig_lifecycle::messages::OPERATOR;
use rig_proto::{Access, GetAccessRequest, RepoAccess, conductor_server::Conductor};
use tonic::Request;

use crate::{Problem, Site};

pub struct Viewer {
    /// Empty for the operator.
    pub login: String,
    pub access: Access,
    pub conductor: Arc<dyn Conductor>,
    /// What the last form has done, in words.
    pub notice: Option<&'static str>,
    /// The script asks, and wants only what is live.
    pub is_a_refresh: bool,
    path: String,
}

/// By the word that a form's answer puts in the address, so that no link can put words of its own on a page.
const NOTICES: [(&str, &str); 6] = [
    ("saved", "Saved."),
    ("HUMAN_MESSAGE", "Sent. The agent reads it next."),
    ("HUMAN_APPROVED", "Approved."),
    ("PAUSE", "Pausing. No work is lost."),
    ("RESUME", "Resuming."),
    ("CANCEL", "Cancelling. Its pull request stays open."),
];

impl FromRequestParts<Arc<Site>> for Viewer {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, site: &Arc<Site>) -> Result<Self, Problem> {
        let (login, session) = site
            .signed_in(&request.headers)
            .ok_or_else(|| site.not_signed_in("Sign in to see what rig is doing."))?;
        let question =
            GetAccessRequest { login: login.clone(), is_fresh: request.method == Method::POST, session };
        let access = match site.conductor.get_access(Request::new(question)).await {
            Err(refusal) if refusal.code() == tonic::Code::Unauthenticated => {
                return Err(site.not_signed_in("You have signed out."));
            }
            answer => answer?.into_inner(),
        };
        if access.repos.is_empty() && !access.is_admin {
            let why = format!("`{login}` cannot read any of the repositories that this rig serves.");
            return Err(Problem::new(StatusCode::FORBIDDEN, why).with_way_out("Sign in again", "/sign-in"));
        }
        let done =
            request.uri.query().unwrap_or_default().split('&').find_map(|pair| pair.strip_prefix("done="));
        let notice = NOTICES.iter().find(|(word, _)| Some(*word) == done).map(|(_, notice)| *notice);
        Ok(Self {
            path: request.uri.path().into(),
            login,
            access,
            conductor: site.conductor.clone(),
            notice,
            is_a_refresh: request.headers.contains_key("rig-refresh"),
        })
    }
}

impl Viewer {
    pub fn name(&self) -> &str {
        if self.login.is_empty() { OPERATOR } else { &self.login }
    }

    /// Whether they are on that page, or on one under it.
    pub fn is_in(&self, page: &str) -> bool {
        self.path == page || self.path.starts_with(&format!("{page}/"))
    }

    pub fn writable_repos(&self) -> Vec<String> {
        self.access.repos.iter().filter(|it| it.can_write).map(|repo| repo.name.clone()).collect()
    }

    pub fn repos(&self) -> Vec<String> {
        self.access.repos.iter().map(|repo| repo.name.clone()).collect()
    }

    /// A repo that they cannot read looks like one that is not there.
    pub fn repo(&self, name: &str) -> Result<&RepoAccess, Problem> {
        self.access
            .repos
            .iter()
            .find(|repo| repo.name.eq_ignore_ascii_case(name))
            .ok_or_else(Problem::not_found)
    }

    pub fn require_writer(&self, name: &str) -> Result<(), Problem> {
        require(self.repo(name)?.can_write, &format!("That needs write access to `{name}`."))
    }

    pub fn require_admin(&self) -> Result<(), Problem> {
        require(self.access.is_admin, "That is for those whom `dashboard.admins` lists.")
    }

    /// Anyone on GitHub can read a public repo, and that does not make them one of the team.
    pub fn is_of_the_team(&self) -> bool {
        self.access.is_admin || self.access.repos.iter().any(is_inside)
    }
}

/// A conversation and a timeline hold who wrote what in the chat and on Linear, which a public repo does not show.
pub fn is_inside(repo: &RepoAccess) -> bool {
    repo.can_write || repo.is_private
}

pub fn require(is_allowed: bool, otherwise: &str) -> Result<(), Problem> {
    is_allowed.then_some(()).ok_or_else(|| Problem::new(StatusCode::FORBIDDEN, otherwise))
}
