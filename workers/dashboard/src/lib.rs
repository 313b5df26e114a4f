//! The dashboard. Its pages are rendered here, from the Conductor service and nothing else.

mod diff;
mod guard;
mod pages;
mod problem;
mod seal;
mod show;
mod sign_in;
mod viewer;
mod visit;

use std::sync::Arc;

use axum::{
    Router,
    extract::DefaultBodyLimit,
    http::header::CONTENT_TYPE,
    middleware,
    routing::{get, post},
};
use rig_proto::conductor_server::Conductor;
pub use seal::Seal;
pub use sign_in::{GitHubSignIn, SignIn};

use crate::{
    pages::{board, cost, fleet, item, proposals, review, settings},
    problem::Problem,
};

const MAX_FORM_BYTES: usize = 256 * 1024;

struct Site {
    conductor: Arc<dyn Conductor>,
    sign_in: SignIn,
    seal: Seal,
}

pub fn router(conductor: Arc<dyn Conductor>, sign_in: SignIn, seal: Seal) -> Router {
    let site = Arc::new(Site { conductor, sign_in, seal });
    let asset = |kind: &'static str, text: &'static str| get(async move || ([(CONTENT_TYPE, kind)], text));
    Router::new()
        .route("/", get(board::show))
        .route("/items/{owner}/{repo}/{number}", get(item::show).post(item::steer))
        .route("/items/{owner}/{repo}/{number}/log", get(item::more_of_the_log))
        .route("/items/{owner}/{repo}/{number}/screenshots/{name}", get(review::screenshot))
        .route("/review", get(review::show))
        .route("/proposals", get(proposals::show))
        .route("/fleet", get(fleet::show).post(fleet::pause))
        .route("/cost", get(cost::show))
        .route("/digests/{run}/{name}", get(cost::download))
        .route("/settings", get(settings::show).post(settings::save))
        .route("/settings/repos", post(settings::enable))
        .route("/settings/guidance/{owner}/{repo}", get(settings::guidance).post(settings::change_guidance))
        .route("/sign-in", get(sign_in::begin))
        .route("/sign-in/github", get(sign_in::finish))
        .route("/sign-out", post(sign_in::end))
        .route("/assets/rig.css", asset("text/css", include_str!("../assets/rig.css")))
        .route("/assets/review.css", asset("text/css", include_str!("../assets/review.css")))
        .route("/assets/forms.js", asset("text/javascript", include_str!("../assets/forms.js")))
        .route("/assets/review.js", asset("text/javascript", include_str!("../assets/review.js")))
        .route("/assets/syntaxes.txt", get(async || two_face::acknowledgement::listing().to_md()))
        .route("/assets/rig.js", asset("text/javascript", include_str!("../assets/rig.js")))
        .route("/assets/rig.svg", asset("image/svg+xml", include_str!("../assets/rig.svg")))
        .fallback(async || Problem::not_found())
        .layer(DefaultBodyLimit::max(MAX_FORM_BYTES))
        .layer(middleware::from_fn_with_state(site.clone(), guard::guard))
        .with_state(site)
}
