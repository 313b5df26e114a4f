//! `POST /webhooks/alerts`, in Alertmanager's format.

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    body::Body,
    extract::{Query, State},
    http::{HeaderMap, StatusCode, header},
};
use rig_effects::Conductor;
use rig_lifecycle::{
    messages::{self, TitleAndBody},
    names::{Repo, digest},
    rules::default_branch::MAX_OPEN_INCIDENTS,
};
use secrecy::SecretString;
use serde::{Deserialize, Serialize};

use crate::is_bearer;

/// An incident's issue shows at most this many alerts.
const ALERTS_SHOWN: usize = 10;

pub struct Alerts {
    pub effects: Conductor,
    pub token: Option<SecretString>,
}

#[derive(Deserialize)]
pub(crate) struct Options {
    repo: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Notification {
    #[serde(default)]
    group_key: String,
    alerts: Vec<Alert>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Alert {
    status: AlertStatus,
    labels: BTreeMap<String, String>,
    #[serde(default)]
    annotations: BTreeMap<String, String>,
    starts_at: Option<String>,
    #[serde(rename = "generatorURL")]
    generator_url: Option<String>,
}

#[derive(PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum AlertStatus {
    Firing,
    Resolved,
}

/// An incident is made of the alerts that share a name within one Alertmanager group.
#[derive(Debug)]
struct Incident<'a> {
    repo: &'a Repo,
    name: String,
    /// This is `None` once all of the incident's alerts are resolved.
    report: Option<TitleAndBody>,
}

pub(crate) async fn receive(
    State(it): State<Arc<Alerts>>,
    Query(options): Query<Options>,
    headers: HeaderMap,
    body: Body,
) -> (StatusCode, String) {
    let Some(token) = &it.token else {
        return (StatusCode::FORBIDDEN, "Alerts are off. Set RIG_ALERT_TOKEN to switch them on.\n".into());
    };
    if !is_bearer(headers.get(header::AUTHORIZATION).map(|value| value.as_bytes()), token) {
        return (
            StatusCode::UNAUTHORIZED,
            "The token is missing or wrong. Send `Authorization: Bearer` with RIG_ALERT_TOKEN.\n".into(),
        );
    }
    let settings = it.effects.settings();
    let incidents = match super::body::read(body)
        .await
        .map(|body| incidents(&body.bytes, options.repo.as_deref(), &settings.repos))
    {
        Ok(Ok(incidents)) => incidents,
        Ok(Err(why)) => return (StatusCode::BAD_REQUEST, format!("{why}\n")),
        Err((status, why)) => return (status, why.into()),
    };
    let mut has_room = true;
    for Incident { repo, name, report } in &incidents {
        let told = match report {
            Some(report) => it.effects.report_firing(repo, name, report).await,
            None => it.effects.report_resolved(repo, name).await.map(|()| true),
        };
        match told {
            Ok(is_taken) => has_room &= is_taken,
            Err(error) => {
                tracing::warn!("an alert could not be passed on: {error:#}");
                return (
                    StatusCode::SERVICE_UNAVAILABLE,
                    "It could not be passed on. Send it again.\n".into(),
                );
            }
        }
    }
    if has_room {
        (StatusCode::OK, "Received.\n".into())
    } else {
        (
            StatusCode::TOO_MANY_REQUESTS,
            format!(
                "The repository has {MAX_OPEN_INCIDENTS} open incidents. Close the issues of those that are over.\n"
            ),
        )
    }
}

fn incidents<'a>(json: &[u8], named: Option<&str>, repos: &'a [Repo]) -> Result<Vec<Incident<'a>>, String> {
    let Notification { group_key, alerts } = serde_json::from_slice(json)
        .map_err(|why| format!("This is not Alertmanager's webhook format: {why}"))?;
    let mut groups: BTreeMap<(usize, &str), Vec<&Alert>> = BTreeMap::new();
    for alert in &alerts {
        let label = ["repo", "repository"].iter().find_map(|key| alert.labels.get(*key)).map(String::as_str);
        let repo = match named.or(label) {
            Some(name) => repos.iter().position(|repo| repo.name.as_str().eq_ignore_ascii_case(name.trim())),
            None => (repos.len() == 1).then_some(0),
        };
        let repo = repo.ok_or("An alert is for no repository that this rig serves. Give it the label `repo`, or add `?repo=owner/name` to the URL.")?;
        groups
            .entry((repo, alert.labels.get("alertname").map_or("without a name", String::as_str)))
            .or_default()
            .push(alert);
    }
    if groups.len() > MAX_OPEN_INCIDENTS {
        return Err(format!(
            "One notification may have {MAX_OPEN_INCIDENTS} names of alerts. Group them by `alertname`."
        ));
    }
    let incident = |((repo, name), mut firing): ((usize, &str), Vec<&Alert>)| {
        firing.retain(|alert| alert.status == AlertStatus::Firing);
        firing.truncate(ALERTS_SHOWN);
        // JSON escapes newlines, so an alert's text cannot start a line of the issue.
        let report = serde_json::to_string_pretty(&firing)
            .ok()
            .filter(|_| !firing.is_empty())
            .map(|json| messages::alert_issue(name, &json));
        Incident { repo: &repos[repo], name: digest(&format!("{group_key}\n{name}")), report }
    };
    Ok(groups.into_iter().map(incident).collect())
}
