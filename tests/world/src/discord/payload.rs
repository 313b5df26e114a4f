//! A request's JSON, which is either its whole body or the `payload_json` part of a form.

use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use serde_json::Value;

use super::guild::Refusal;
use crate::loopback::header;

pub struct Payload(pub Value);

impl<S: Send + Sync> FromRequest<S> for Payload {
    type Rejection = Refusal;

    async fn from_request(request: Request, state: &S) -> Result<Self, Refusal> {
        let content_type = header(request.headers(), "content-type").to_owned();
        let body = Bytes::from_request(request, state).await.map_err(|_| Refusal::InvalidJson)?;
        let body = String::from_utf8_lossy(&body);
        let uploads = body.matches("name=\"files[").count();
        let json = match content_type.split_once("boundary=") {
            Some((_, boundary)) => form_part(&body, boundary.trim_matches('"')).unwrap_or("{}"),
            None => &body,
        };
        let mut json =
            serde_json::from_str(json).ok().filter(Value::is_object).ok_or(Refusal::InvalidJson)?;
        // An attachment is only what a part of the form brings.
        if let Some(attachments) = json.get_mut("attachments").and_then(Value::as_array_mut) {
            attachments.truncate(uploads);
        }
        Ok(Self(json))
    }
}

fn form_part<'a>(form: &'a str, boundary: &str) -> Option<&'a str> {
    form.split(&format!("--{boundary}")).find_map(|part| {
        let (headers, content) = part.split_once("\r\n\r\n")?;
        headers.contains("name=\"payload_json\"").then_some(content)
    })
}
