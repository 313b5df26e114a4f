//! What a handler is given, and what it answers.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{accounts::Account, apps::Level, callers::Caller, records::Time};

const MAX_BODY: usize = 65_536;

pub type Answer = Result<Reply, Refusal>;

/// A request whose body fits its operation's schema, so handlers need not check types again.
pub struct Call {
    pub caller: Caller,
    /// The request's address without its query.
    pub url: String,
    pub params: BTreeMap<String, String>,
    pub query: BTreeMap<String, String>,
    pub accept: String,
    pub body: Value,
}

impl Call {
    pub fn actor(&self) -> &Account {
        &self.caller.account
    }

    pub fn param(&self, name: &str) -> &str {
        self.params.get(name).map_or("", String::as_str)
    }

    /// The key of the record that a path parameter names.
    pub fn key_in<T>(&self, records: &BTreeMap<u64, T>, param: &str) -> Result<u64, Refusal> {
        self.param(param).parse().ok().filter(|key| records.contains_key(key)).ok_or_else(Refusal::not_found)
    }

    pub fn query(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// Whether `time` is at or after the `since` parameter, if there is one.
    pub fn is_since(&self, time: Time) -> bool {
        self.query("since").and_then(Time::parse).is_none_or(|since| time >= since)
    }

    /// Whether the `state` parameter selects an item that is, or is not, open.
    pub fn selects_state(&self, open: bool) -> bool {
        self.query("state") == Some("all") || open != (self.query("state") == Some("closed"))
    }

    /// Sorts by `key`, in the `direction` asked for or else the default one.
    pub fn sort<T, K: Ord>(&self, items: &mut [T], default: &str, key: impl FnMut(&T) -> K) {
        items.sort_by_key(key);
        if self.query("direction").unwrap_or(default) == "desc" {
            items.reverse();
        }
    }

    pub fn text(&self, field: &str) -> Option<&str> {
        self.body[field].as_str()
    }

    pub fn list(&self, field: &str) -> &[Value] {
        self.body[field].as_array().map_or(&[], Vec::as_slice)
    }

    /// The `body` field of an issue, a PR, a comment or a review, or "" if there is none.
    pub fn prose(&self, resource: &str) -> Result<String, Refusal> {
        let text = self.text("body").unwrap_or_default();
        if text.chars().count() > MAX_BODY {
            return Err(Refusal::invalid(resource, "body", "body is too long (maximum is 65536 characters)"));
        }
        Ok(text.to_owned())
    }

    pub fn required_prose(&self, resource: &str) -> Result<String, Refusal> {
        let text = self.prose(resource)?;
        if text.trim().is_empty() {
            Err(Refusal::invalid(resource, "body", "Body cannot be blank"))
        } else {
            Ok(text)
        }
    }

    /// Whether the caller asked for one of GitHub's own media types, such as `diff` or `raw`.
    pub fn accepts(&self, format: &str) -> bool {
        self.accept.contains(&format!(".{format}"))
    }

    /// The page of `items` that was asked for, with links to the others.
    pub fn page<T>(&self, items: impl IntoIterator<Item = T>, view: impl FnMut(T) -> Value) -> Reply {
        let number = |name| self.query(name).and_then(|text| text.parse::<usize>().ok()).filter(|n| *n > 0);
        let (size, page) = (number("per_page").unwrap_or(30).min(100), number("page").unwrap_or(1));
        let items: Vec<T> = items.into_iter().collect();
        let last = items.len().div_ceil(size).max(1);

        let mut relations = Vec::new();
        if page < last {
            relations.extend([("next", page + 1), ("last", last)]);
        }
        if page > 1 {
            relations.extend([("prev", page - 1), ("first", 1)]);
        }
        let link = |(relation, page): (&str, usize)| {
            let mut query = url::form_urlencoded::Serializer::new(String::new());
            query.extend_pairs(self.query.iter().filter(|(name, _)| *name != "page"));
            format!(
                "<{}?{}>; rel=\"{relation}\"",
                self.url,
                query.append_pair("page", &page.to_string()).finish()
            )
        };
        let links: Vec<_> = relations.into_iter().map(link).collect();

        let shown = items.into_iter().skip((page - 1).saturating_mul(size)).take(size);
        let mut reply = Reply::json(200, shown.map(view).collect());
        reply.headers.extend((!links.is_empty()).then(|| ("link", links.join(", "))));
        reply
    }
}

pub enum Content {
    None,
    Json(Value),
    Raw(Vec<u8>),
}

pub struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub content: Content,
}

impl Reply {
    pub fn json(status: u16, body: Value) -> Self {
        Self { status, headers: Vec::new(), content: Content::Json(body) }
    }

    /// Moves a page's list into the field `name` of `wrapper`.
    pub fn wrapped(mut self, name: &str, mut wrapper: Value) -> Self {
        if let Content::Json(list) = self.content {
            wrapper[name] = list;
        }
        self.content = Content::Json(wrapper);
        self
    }
}

pub fn ok(body: Value) -> Answer {
    Ok(Reply::json(200, body))
}

pub fn created(body: Value) -> Answer {
    Ok(Reply::json(201, body))
}

pub fn no_content() -> Answer {
    Ok(Reply { status: 204, headers: Vec::new(), content: Content::None })
}

pub fn raw(bytes: impl Into<Vec<u8>>) -> Answer {
    Ok(Reply { status: 200, headers: Vec::new(), content: Content::Raw(bytes.into()) })
}

pub struct Refusal {
    pub status: u16,
    pub message: String,
    errors: Vec<Value>,
    accepted_permissions: Option<String>,
}

impl Refusal {
    pub fn new(status: u16, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), errors: Vec::new(), accepted_permissions: None }
    }

    pub fn not_found() -> Self {
        Self::new(404, "Not Found")
    }

    /// GitHub has this, and the stand-in will not pretend to.
    pub fn unsupported(what: &str) -> Self {
        Self::new(501, format!("the stand-in does not have {what}"))
    }

    /// A 422 in the form that names a field.
    pub fn invalid(resource: &str, field: &str, message: &str) -> Self {
        Self::failed(json!({ "resource": resource, "field": field, "code": "custom", "message": message }))
    }

    pub fn failed(error: Value) -> Self {
        Self { errors: vec![error], ..Self::new(422, "Validation Failed") }
    }

    /// A 422 in the form that reviews use, whose errors are plain strings.
    pub fn unprocessable(message: &str) -> Self {
        Self { errors: vec![json!(message)], ..Self::new(422, "Unprocessable Entity") }
    }

    pub fn missing_permission(scopes: &[&str], level: Level) -> Self {
        let accepted: Vec<_> =
            scopes.iter().map(|scope| format!("{scope}={level:?}").to_lowercase()).collect();
        let refusal = Self::new(403, "Resource not accessible by integration");
        Self { accepted_permissions: Some(accepted.join("; ")), ..refusal }
    }
}

/// Git failed, which is the stand-in's own fault.
impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        Self::new(500, format!("{error:#}"))
    }
}

impl From<Refusal> for Reply {
    fn from(refusal: Refusal) -> Self {
        let mut body = json!({
            "message": refusal.message,
            "documentation_url": "https://docs.github.com/rest",
            "status": refusal.status.to_string(),
        });
        if !refusal.errors.is_empty() {
            body["errors"] = refusal.errors.into();
        }
        let mut reply = Self::json(refusal.status, body);
        reply
            .headers
            .extend(refusal.accepted_permissions.map(|list| ("x-accepted-github-permissions", list)));
        reply
    }
}
