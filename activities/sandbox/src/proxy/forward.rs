//! Passing a request or a reply on, without what belongs to one connection.

use http::{HeaderMap, HeaderName, Request, Response, StatusCode, header};
use hyper::body::{Body as _, Incoming};
use reqwest::{Body, Client};
use url::Url;

use super::Refusal;

pub(super) type Reply = Response<Body>;

const OF_ONE_CONNECTION: [HeaderName; 9] = [
    header::CONNECTION,
    header::EXPECT,
    header::HOST,
    header::PROXY_AUTHORIZATION,
    header::TE,
    header::TRANSFER_ENCODING,
    header::UPGRADE,
    HeaderName::from_static("keep-alive"),
    HeaderName::from_static("proxy-connection"),
];

pub(super) fn end_to_end(headers: &HeaderMap) -> HeaderMap {
    let mut headers = headers.clone();
    for name in OF_ONE_CONNECTION {
        headers.remove(name);
    }
    headers
}

pub(super) fn reply(status: StatusCode, headers: &HeaderMap, body: impl Into<Body>) -> Reply {
    let mut reply = Response::new(body.into());
    (*reply.status_mut(), *reply.headers_mut()) = (status, end_to_end(headers));
    reply
}

pub(super) fn streamed(response: reqwest::Response) -> Reply {
    let (parts, body) = Response::from(response).into_parts();
    reply(parts.status, &parts.headers, body)
}

/// Streams both ways.
pub(super) async fn forward(client: &Client, url: Url, request: Request<Incoming>) -> Result<Reply, Refusal> {
    let (parts, body) = request.into_parts();
    let mut request = client.request(parts.method, url).headers(end_to_end(&parts.headers));
    if !body.is_end_stream() {
        request = request.body(Body::wrap(body));
    }
    Ok(streamed(request.send().await?))
}
