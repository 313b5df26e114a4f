//! Finding secrets in text, and blotting them out.

use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, RwLock, RwLockReadGuard};

use regex::{Regex, bytes, escape};
use serde_json::Value;

const BLOT: &str = "[secret]";
/// Anything shorter would also be found in ordinary words.
const MIN_LENGTH: usize = 12;
/// Tokens of GitHub, Anthropic and OpenAI, which are masked whoever they belong to.
/// In ASCII: a Unicode `\w`, repeated so often, takes megabytes.
const SHAPES: &str = r"(?-u)\b(?:gh[pousr]_|github_pat_|sk-(?:ant|proj|svcacct)-)[\w-]{30,}(?:\.[\w-]{20,})*";

/// Its clones share what it learns.
#[derive(Clone)]
pub struct Mask(Arc<RwLock<Patterns>>);

struct Patterns {
    known: Vec<String>,
    with_shapes: Regex,
}

impl Patterns {
    /// A key of several lines is known by each of them, since it may be wrapped or escaped in any way.
    fn new<'a>(mut known: Vec<String>, secrets: impl IntoIterator<Item = &'a str>) -> Self {
        let lines = secrets.into_iter().flat_map(str::lines).map(str::trim);
        known.extend(lines.filter(|line| line.len() >= MIN_LENGTH && !line.starts_with("-----")).map(escape));
        known.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let with_shapes = Regex::new(&[&known[..], &[SHAPES.to_owned()]].concat().join("|"));
        Self { known, with_shapes: with_shapes.expect("escaped text is a valid pattern") }
    }
}

impl Mask {
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a str>) -> Self {
        Self(Arc::new(RwLock::new(Patterns::new(Vec::new(), secrets))))
    }

    pub fn learn(&self, secret: &str) {
        let mut patterns = self.0.write().expect("never poisoned");
        *patterns = Patterns::new(patterns.known.clone(), [secret]);
    }

    fn patterns(&self) -> RwLockReadGuard<'_, Patterns> {
        self.0.read().expect("never poisoned")
    }

    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.patterns().with_shapes.replace_all(text, BLOT)
    }

    pub fn json(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(text).into_owned(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.json(field)),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    /// Whether the bytes hold a known secret, or `also` that one. Shapes do not count: a repo's tests may have those.
    pub fn finds(&self, bytes: &[u8], also: &str) -> bool {
        let pattern = [&self.patterns().known[..], &[escape(also)]].concat().join("|");
        bytes::Regex::new(&pattern).expect("escaped text is a valid pattern").is_match(bytes)
    }
}

/// By the variable's name, or because the value looks random.
fn is_a_secret(name: &str, value: &str) -> bool {
    const WORDS: [&str; 12] = [
        "APIKEY",
        "AUTH",
        "CREDENTIAL",
        "CREDENTIALS",
        "DSN",
        "KEY",
        "PASS",
        "PASSPHRASE",
        "PASSWORD",
        "PAT",
        "SECRET",
        "TOKEN",
    ];
    let name = name.to_uppercase();
    let is_named_so = name
        .split('_')
        .any(|word| WORDS.contains(&word) || word.ends_with("PASSWORD") || word.ends_with("TOKEN"));
    let is_random = value.len() >= 24
        && value.chars().all(|c| c.is_ascii_alphanumeric() || "_-+=".contains(c))
        && [char::is_ascii_digit, char::is_ascii_uppercase, char::is_ascii_lowercase]
            .iter()
            .all(|is| value.chars().any(|c| is(&c)));
    (is_named_so && !value.starts_with('/')) || is_random
}

/// What must be kept secret of a variable: all of its value, the password of a URL, or nothing.
pub fn secret_in<'a>(name: &str, value: &'a str) -> Option<&'a str> {
    let password = || Some(value.split_once("://")?.1.rsplit_once('@')?.0.split_once(':')?.1);
    password().or(is_a_secret(name, value).then_some(value))
}

impl Default for Mask {
    fn default() -> Self {
        Self::new([])
    }
}

/// It holds secrets.
impl fmt::Debug for Mask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mask").finish_non_exhaustive()
    }
}
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_is_a_secret_by_its_name_or_its_look() {
        for (name, value, secret) in [
            ("NPM_TOKEN", "abc", Some("abc")),
            ("pgpassword", "abc", Some("abc")),
            ("STRIPE_KEY", "abc", Some("abc")),
            ("LICENSE", "x7Kq92LmPz04RtVb81NcYw35", Some("x7Kq92LmPz04RtVb81NcYw35")),
            ("DATABASE_URL", "postgres://app:p@ss@example.com/db", Some("p@ss")),
            ("DATABASE_URL", "postgres://localhost:5432/db", None),
            ("KEY_FILE", "/opt/fixtures/key.pem", None),
            ("GIT_AUTHOR_NAME", "Continuous Integration", None),
            ("NODE_OPTIONS", "--max-old-space-size=4096", None),
        ] {
            assert_eq!(secret_in(name, value), secret, "{name}");
        }
    }

    #[test]
    fn known_secrets_and_tokens_are_masked_and_ordinary_words_are_not() {
        let key =
            "-----BEGIN KEY-----\r\nMIIEowIBAAKCAQEA+first\r\nsecond/line+of.the(key\r\n-----END KEY-----";
        let mask = Mask::new([key, "short", "a-webhook-secret"]);
        let token = format!("ghs_12345_{0}.{0}.{0}", "x".repeat(40));
        assert_eq!(
            mask.text(&format!(
                "short a-webhook-secret, {token}. MIIEowIBAAKCAQEA+first\\nsecond/line+of.the(key"
            )),
            "short [secret], [secret]. [secret]\\n[secret]"
        );
        assert!(mask.finds(b"\xff a-webhook-secret", "other") && mask.finds(b"the other", "other"));
        assert!(!mask.finds(format!("{token} -----BEGIN KEY-----").as_bytes(), "other"));
    }
}
