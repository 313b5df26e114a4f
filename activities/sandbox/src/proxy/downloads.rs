//! The route to the registries and to `/rig allow`'s hosts, which fetches and does nothing else.

use bytes::Bytes;
use http::{HeaderMap, Method, Request, header};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use url::Url;

use super::{
    Refusal, Shared, Target, Zone,
    forward::{Reply, end_to_end, reply, streamed},
    routes::Route,
};

const MAX_REDIRECTS: usize = 5;
/// For what git asks for, and for an index page.
const MAX_BUFFERED_BYTES: usize = 64 * 1024 * 1024;
/// Some servers take these for the request's real method.
const METHOD_OVERRIDES: [&str; 3] = ["x-http-method", "x-http-method-override", "x-method-override"];

impl Shared {
    pub(super) async fn download(
        &self,
        route: &Route,
        mut url: Url,
        request: Request<Incoming>,
    ) -> Result<Reply, Refusal> {
        let (parts, body) = request.into_parts();
        if !is_download(&parts.method, &url, &parts.headers) {
            return Err(Refusal::NotADownload);
        }
        let body = if parts.method == Method::POST { Some(buffer(body).await?) } else { None };
        let mut headers = end_to_end(&parts.headers);
        for name in METHOD_OVERRIDES.into_iter().chain(["content-length"]) {
            headers.remove(name);
        }
        let index = self.registries.index_at(&url).filter(|_| parts.method == Method::GET);
        if index.is_some() {
            // The proxy reads an index for the hosts of its files, so it must come whole and plain.
            for name in [header::ACCEPT_ENCODING, header::IF_MODIFIED_SINCE, header::IF_NONE_MATCH] {
                headers.remove(name);
            }
        }
        let mut credential = self.registries.credential_for(&url, &self.host.learned);
        // What a host points to may lie no further into the worker's network than the host itself.
        let (mut reach, mut zone) = (route.reach, route.resolved.zone());
        for hop in 0..=MAX_REDIRECTS {
            let mut sent = headers.clone();
            sent.extend(credential.clone().map(|(name, value)| (Some(name), value)));
            let mut request =
                self.host.network.client(reach).request(parts.method.clone(), url.clone()).headers(sent);
            if let Some(body) = &body {
                request = request.body(body.clone());
            }
            let mut response = request.send().await?;
            if credential.take().is_some() {
                // A session's cookie is as good as the credential.
                response.headers_mut().remove(header::SET_COOKIE);
            }
            // The tool follows a redirect within the host by itself, and so reads relative links rightly. One to
            // another host, often a signed link, is followed here, so that the sandbox need not be opened to it.
            if let Some(next) = location(&response).filter(|next| hop > 0 || next.origin() != url.origin()) {
                let target = Target::of(&next).ok_or(Refusal::Bad("it redirects to no host"))?;
                (reach, zone, url) = (zone, self.host.network.check(&target, zone).await?.zone(), next);
                headers.remove(header::AUTHORIZATION);
                headers.remove(header::COOKIE);
                continue;
            }
            let Some(index) = index.filter(|_| response.status().is_success()) else {
                return Ok(streamed(response));
            };
            let (status, headers) = (response.status(), response.headers().clone());
            let page = buffer(reqwest::Body::from(response)).await?;
            self.host.learned.read_index(index, &String::from_utf8_lossy(&page), zone.max(Zone::Private));
            return Ok(reply(status, &headers, page));
        }
        Err(Refusal::Unreachable(anyhow::anyhow!("it redirects more than {MAX_REDIRECTS} times")))
    }
}

/// git fetches with a POST.
fn is_download(method: &Method, url: &Url, headers: &HeaderMap) -> bool {
    let is_gits_fetch = url.path().ends_with("/git-upload-pack")
        && url.query().is_none()
        && headers.get_all(header::CONTENT_TYPE).iter().eq(["application/x-git-upload-pack-request"]);
    [Method::GET, Method::HEAD].contains(method) || (method == Method::POST && is_gits_fetch)
}

fn location(response: &reqwest::Response) -> Option<Url> {
    let location = response.headers().get(header::LOCATION).filter(|_| response.status().is_redirection())?;
    response.url().join(location.to_str().ok()?).ok()
}

async fn buffer<B>(body: B) -> Result<Bytes, Refusal>
where
    B: hyper::body::Body<Error: std::error::Error + Send + Sync + 'static>,
{
    let whole = Limited::new(body, MAX_BUFFERED_BYTES).collect().await;
    Ok(whole.map_err(|error| Refusal::Unreachable(anyhow::anyhow!(error)))?.to_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_get_a_head_and_gits_fetch_are_downloads() {
        const FETCH: &str = "application/x-git-upload-pack-request";
        for (method, path, content_type, expected) in [
            ("GET", "/a.tgz", "", true),
            ("HEAD", "/a.tgz", "", true),
            ("POST", "/a.git/git-upload-pack", FETCH, true),
            ("POST", "/a.git/git-receive-pack", FETCH, false),
            ("POST", "/legacy/git-upload-pack", "multipart/form-data", false),
            ("POST", "/upload?/git-upload-pack", FETCH, false),
            ("PUT", "/a.git/git-upload-pack", FETCH, false),
            ("DELETE", "/a.tgz", "", false),
        ] {
            let url = format!("https://example.com{path}").parse().unwrap();
            let headers = HeaderMap::from_iter([(header::CONTENT_TYPE, content_type.parse().unwrap())]);
            assert_eq!(is_download(&method.parse().unwrap(), &url, &headers), expected, "{method} {path}");
        }
    }
}
