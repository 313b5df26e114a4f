//! What every request must pass, and what every answer carries.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    http::{HeaderValue, Method, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use url::{Host, Url};

use crate::{Problem, SignIn, Site};

const HEADERS: [(header::HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

pub async fn guard(State(site): State<Arc<Site>>, request: Request, next: Next) -> Response {
    let [host, origin] = [header::HOST, header::ORIGIN]
        .map(|name| Some(request.headers().get(name)?.to_str().ok()?.to_owned()));
    let only_reads = [Method::GET, Method::HEAD].contains(request.method());
    let mut response = match host.and_then(|host| own_origin(&site.sign_in, &host)) {
        // Another site may have pointed its own name at this address.
        None => Problem::new(
            StatusCode::MISDIRECTED_REQUEST,
            "The dashboard does not go by that name. `rig dashboard` prints its address.",
        )
        .into_response(),
        Some(own) if !only_reads && origin != Some(own.clone()) => {
            Problem::new(StatusCode::FORBIDDEN, "That came from another site, so nothing was done.")
                .into_response()
        }
        Some(_) => explained(next.run(request).await),
    };
    response.headers_mut().extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// The framework refuses an address or a form that it cannot read in its own words, and with no page.
fn explained(response: Response) -> Response {
    let is_a_page = response
        .headers()
        .get(header::CONTENT_TYPE)
        .is_some_and(|it| it.as_bytes().starts_with(b"text/html"));
    match response.status() {
        status if is_a_page || !status.is_client_error() => response,
        status @ StatusCode::PAYLOAD_TOO_LARGE => {
            Problem::new(status, "That is over the 256 KiB that a form may have. Go back, and shorten it.")
                .into_response()
        }
        status => {
            Problem::new(status, "That address or form is not one of the dashboard's, so nothing was done.")
                .into_response()
        }
    }
}

/// On loopback any port will do, so that a tunnel works.
fn own_origin(sign_in: &SignIn, host: &str) -> Option<String> {
    let scheme = if sign_in.is_secure() { "https" } else { "http" };
    let origin = Url::parse(&format!("{scheme}://{host}")).ok().filter(|it| it.username().is_empty())?;
    let is_own = match (sign_in, origin.host()?) {
        (SignIn::GitHub(it), _) => it.own_url.origin() == origin.origin(),
        (SignIn::ByLink, Host::Domain(name)) => name == "localhost",
        (SignIn::ByLink, Host::Ipv4(ip)) => ip.is_loopback(),
        (SignIn::ByLink, Host::Ipv6(ip)) => ip.is_loopback(),
    };
    is_own.then(|| origin.origin().ascii_serialization())
}
