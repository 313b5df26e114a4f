//! Serves one REST request, and holds both it and the reply to GitHub's OpenAPI description.

use aws_lc_rs::digest::{SHA256, digest};
use axum::body::Body;
use axum::http::Method;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::{
    Shared, addresses,
    call::{Answer, Call, Content, Refusal, Reply},
    callers::Caller,
    front::Incoming,
    graphql,
    openapi::Operation,
    routes,
};
use crate::loopback::header;

pub fn serve(shared: &Shared, request: Incoming) -> Response {
    let exchange = Exchange { shared, request: &request };
    let mut reply = exchange.answer().unwrap_or_else(Reply::from);
    if let Some(scopes) = request.caller.as_ref().and_then(Caller::oauth_scopes) {
        reply.headers.push(("x-oauth-scopes", scopes.to_owned()));
    }
    let account = request.caller.as_ref().map(|caller| caller.account.login.as_str()).unwrap_or_default();
    reply.headers.extend(shared.budgets.charge(account, reply.status != 304));
    reply.into_response()
}

struct Exchange<'a> {
    shared: &'a Shared,
    request: &'a Incoming,
}

impl Exchange<'_> {
    fn answer(&self) -> Answer {
        let head = &self.request.head;
        let mut call = self.read_call()?;
        if head.method == Method::POST && head.uri.path() == "/graphql" {
            return graphql::answer(&mut self.shared.forge(), &call);
        }

        let path = addresses::described_path(&self.shared.forge(), head);
        let Some((operation, params)) = self.shared.openapi.find(head.method.as_str(), &path) else {
            self.violation("GitHub has no such operation");
            return Err(Refusal::not_found());
        };
        call.params = params;
        let mut reply = self.run(operation, call).unwrap_or_else(Reply::from);
        if head.method == Method::GET && reply.status == 200 {
            self.apply_etag(&mut reply);
        }
        match &reply.content {
            Content::Json(body) if reply.status == 500 => {
                self.violation(&format!("the stand-in failed: {body}"))
            }
            Content::Json(body) => {
                operation.check_reply(reply.status, body).iter().for_each(|v| self.violation(v))
            }
            Content::None | Content::Raw(_) => {}
        }
        Ok(reply)
    }

    fn read_call(&self) -> Result<Call, Refusal> {
        let Incoming { head, body, caller } = self.request;
        if header(&head.headers, "user-agent").is_empty() {
            self.violation("the request has no User-Agent");
        }
        let caller = caller.clone().ok_or_else(|| Refusal::new(401, "Bad credentials"))?;
        let body = if body.is_empty() { Ok(Value::Null) } else { serde_json::from_slice(body) };
        let body = body.map_err(|_| {
            self.violation("the request's body is not JSON");
            Refusal::new(400, "Problems parsing JSON")
        })?;
        Ok(Call {
            caller,
            url: format!("{}{}", self.shared.forge().url, head.uri.path()),
            params: Default::default(),
            query: url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes())
                .into_owned()
                .collect(),
            accept: header(&head.headers, "accept").to_owned(),
            body,
        })
    }

    fn run(&self, operation: &Operation, mut call: Call) -> Answer {
        // Labels may also come as a bare list, which the description leaves out.
        if call.body.is_array() && operation.id.ends_with("-labels") {
            call.body = json!({ "labels": call.body });
        }
        let faults = operation.check_request(&call.params, &call.query, &call.body);
        faults.tolerated.iter().chain(&faults.refused).for_each(|fault| self.violation(fault));

        let (head, mut forge) = (&self.request.head, self.shared.forge());
        let repo = match addresses::locate(&forge, &call, head) {
            Ok(id) => id,
            Err(elsewhere) => return Ok(elsewhere),
        };
        call.caller = forge.visit(repo, |forge| forge.repo.admit(&call.caller));
        let Some((access, handler)) = routes::find(&operation.id) else {
            let refusal = Refusal::unsupported(&operation.id);
            self.violation(&refusal.message);
            return Err(refusal);
        };
        call.caller.require(access)?;
        if !faults.refused.is_empty() {
            return Err(Refusal::new(422, format!("Invalid request.\n\n{}", faults.refused.join("\n"))));
        }

        if head.method != Method::GET {
            let answer = forge.visit(repo, |forge| handler(forge, &call));
            forge.catch_up(call.actor())?;
            return answer;
        }
        let may_be_stale = call.caller.is_rig && repo == forge.repo.id;
        let snapshot = may_be_stale.then(|| self.shared.faults.snapshot_for(head.uri.path())).flatten();
        let Some(snapshot) = snapshot else { return forge.visit(repo, |forge| handler(forge, &call)) };
        let current = std::mem::replace(&mut forge.repo, (*snapshot).clone());
        let answer = handler(&mut forge, &call);
        forge.repo = current;
        answer
    }

    /// As on GitHub, a tag is good for one token only, and does not cover the `Link` header.
    fn apply_etag(&self, reply: &mut Reply) {
        let headers = &self.request.head.headers;
        let hashed = [header(headers, "authorization").as_bytes(), &reply.content.bytes()].concat();
        let tag = format!("\"{}\"", hex::encode(digest(&SHA256, &hashed)));
        if header(headers, "if-none-match")
            .split(',')
            .any(|known| known.trim().trim_start_matches("W/") == tag)
        {
            *reply = Reply { status: 304, headers: Vec::new(), content: Content::None };
        }
        reply
            .headers
            .extend([("etag", format!("W/{tag}")), ("cache-control", "private, max-age=60".to_owned())]);
    }

    fn violation(&self, what: &str) {
        let head = &self.request.head;
        self.shared.violations.add(format!("{} {}: {what}", head.method, head.uri));
    }
}

impl Content {
    fn bytes(&self) -> Vec<u8> {
        match self {
            Self::None => Vec::new(),
            Self::Json(body) => body.to_string().into_bytes(),
            Self::Raw(bytes) => bytes.clone(),
        }
    }
}

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        let content_type = match self.content {
            Content::None => None,
            Content::Json(_) => Some("application/json; charset=utf-8"),
            Content::Raw(_) => Some("text/plain; charset=utf-8"),
        };
        let mut response = Response::builder().status(self.status);
        for (name, value) in
            self.headers.into_iter().chain(content_type.map(|kind| ("content-type", kind.into())))
        {
            response = response.header(name, value);
        }
        response.body(Body::from(self.content.bytes())).expect("a valid status and headers")
    }
}
