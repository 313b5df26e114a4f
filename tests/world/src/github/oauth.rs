//! GitHub's web flow for signing in. Every person has agreed already.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use aws_lc_rs::digest::{SHA256, digest};
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode, header::SET_COOKIE};
use axum::response::{IntoResponse, Redirect};
use axum::routing::{get, post};
use axum::{Form, Json, Router};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use super::{Shared, callers::Caller};
use crate::loopback::header;

pub const CLIENT_ID: &str = "Iv1.dashboard";
pub const CLIENT_SECRET: &str = "dummy-secret-of-the-client";

type Fields = BTreeMap<String, String>;

struct Flow {
    github: Arc<Shared>,
    /// Each with who agreed, and to what.
    codes: Mutex<BTreeMap<String, (Caller, Fields)>>,
}

pub(super) fn router(github: Arc<Shared>) -> Router {
    Router::new()
        .route("/favicon.ico", get(StatusCode::NO_CONTENT))
        .route("/login", get(log_in))
        .route("/login/oauth/authorize", get(authorize))
        .route("/login/oauth/access_token", post(exchange))
        .with_state(Arc::new(Flow { github, codes: Mutex::default() }))
}

/// A person's token stands for their password.
async fn log_in(Query(query): Query<Fields>) -> impl IntoResponse {
    ([(SET_COOKIE, format!("user_session={}; Path=/login", query["token"]))], "Signed in.")
}

async fn authorize(
    State(flow): State<Arc<Flow>>,
    Query(query): Query<Fields>,
    headers: HeaderMap,
) -> Result<Redirect, StatusCode> {
    let token = header(&headers, "cookie").split("; ").find_map(|it| it.strip_prefix("user_session="));
    let person = token.and_then(|token| flow.github.forge().accounts.identify(&format!("Bearer {token}")));
    if query["client_id"] != CLIENT_ID || query["code_challenge_method"] != "S256" {
        return Err(StatusCode::NOT_FOUND);
    }
    let code = uuid::Uuid::new_v4().simple().to_string();
    let back = Redirect::to(&format!("{}?code={code}&state={}", query["redirect_uri"], query["state"]));
    flow.codes.lock().unwrap().insert(code, (person.ok_or(StatusCode::UNAUTHORIZED)?, query));
    Ok(back)
}

/// A refusal has the status 200.
async fn exchange(State(flow): State<Arc<Flow>>, Form(form): Form<Fields>) -> Json<Value> {
    let challenge = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, form["code_verifier"].as_bytes()));
    Json(match flow.codes.lock().unwrap().remove(&form["code"]) {
        _ if form["client_id"] != CLIENT_ID || form["client_secret"] != CLIENT_SECRET => {
            json!({ "error": "incorrect_client_credentials" })
        }
        Some((person, asked))
            if asked["code_challenge"] == challenge && asked["redirect_uri"] == form["redirect_uri"] =>
        {
            json!({ "access_token": flow.github.forge().accounts.issue("ghu", person, None), "token_type": "bearer", "scope": "" })
        }
        _ => json!({ "error": "bad_verification_code" }),
    })
}
