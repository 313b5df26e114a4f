//! GitHub Apps: their permissions, their keys, and the JWTs that they sign in with.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use aws_lc_rs::signature::{KeyPair as _, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    accounts::{Account, Kind},
    records::Time,
};

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Read,
    Write,
    Admin,
}

pub type Permissions = BTreeMap<String, Level>;

#[derive(Clone)]
pub struct App {
    pub id: u64,
    pub slug: String,
    pub permissions: Permissions,
    key: Option<&'static Key>,
}

/// What rig needs to act as one of its Apps.
pub struct AppCredential {
    pub role: &'static str,
    pub id: u64,
    pub pem: &'static str,
}

struct Key {
    pem: String,
    public: Vec<u8>,
}

/// Keys are slow to make, so the worlds of a process share them.
static KEYS: LazyLock<[Key; 3]> = LazyLock::new(|| {
    [(); 3].map(|()| std::thread::spawn(Key::generate)).map(|thread| thread.join().expect("a key"))
});

impl App {
    fn new(id: u64, slug: &str, write: &[&str], read: &[&str], key: Option<&'static Key>) -> Self {
        let read = read.iter().chain(&["metadata"]).map(|scope| (scope.to_string(), Level::Read));
        let write = write.iter().map(|scope| (scope.to_string(), Level::Write));
        Self { id, slug: slug.to_owned(), permissions: read.chain(write).collect(), key }
    }

    /// The repo's automation. Like a workflow's token, it may also comment, push and merge.
    pub fn ci() -> Self {
        Self::new(
            9,
            "ci",
            &["checks", "statuses", "contents", "deployments", "issues", "pull_requests"],
            &["actions"],
            None,
        )
    }

    /// Reports the jobs of workflow runs, under the id that it has on GitHub.
    pub fn actions() -> Self {
        Self::new(15_368, "github-actions", &["checks"], &[], None)
    }

    /// Someone else's App, which may read the repo and write within `scopes`.
    pub fn third_party(id: u64, slug: &str, scopes: &[&str]) -> Self {
        Self::new(
            id,
            slug,
            scopes,
            &["actions", "checks", "contents", "issues", "pull_requests", "statuses"],
            None,
        )
    }

    pub fn of_rig() -> [(Self, AppCredential); 3] {
        let dev: [&[&str]; 2] = [
            &["contents", "issues", "pull_requests", "statuses", "actions", "workflows"],
            &["checks", "deployments"],
        ];
        let review: [&[&str]; 2] = [&["pull_requests", "statuses"], &["contents", "issues"]];
        let apps =
            [(1, "dev", "rig-dev", dev), (2, "macos", "rig-macos", dev), (3, "review", "rig-review", review)];
        apps.map(|(id, role, slug, [write, read])| {
            let key = &KEYS[id as usize - 1];
            (Self::new(id, slug, write, read, Some(key)), AppCredential { role, id, pem: &key.pem })
        })
    }

    /// The three ids differ, so that a client which confuses them fails.
    pub fn installation_id(&self) -> u64 {
        7000 + self.id
    }

    pub fn bot(&self) -> Account {
        Account { id: 9000 + self.id, login: format!("{}[bot]", self.slug), kind: Kind::Bot }
    }

    /// Whether this App signed `jwt`, and made it valid now and for at most ten minutes more.
    pub fn signed(&self, jwt: &str) -> bool {
        let decode = |part: &str| BASE64_URL_SAFE_NO_PAD.decode(part).ok();
        let json = |part: &str| serde_json::from_slice::<Value>(&decode(part)?).ok();
        let check = || {
            let (message, signature) = jwt.rsplit_once('.')?;
            let (header, claims) = message.split_once('.')?;
            let (header, claims) = (json(header)?, json(claims)?);
            let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, &self.key?.public);
            key.verify(message.as_bytes(), &decode(signature)?).ok()?;

            let issuer = claims["iss"].as_u64().or_else(|| claims["iss"].as_str()?.parse().ok())?;
            let (now, issued, expires) = (Time::now().0, claims["iat"].as_i64()?, claims["exp"].as_i64()?);
            let current = issued <= now && now < expires && expires <= now + 600;
            Some(header["alg"] == "RS256" && issuer == self.id && current)
        };
        check() == Some(true)
    }
}

impl Key {
    fn generate() -> Self {
        // GitHub hands out PKCS#1, which is what follows this many bytes of PKCS#8 for a key of this size.
        const PKCS8_HEADER: usize = 26;
        let pair = KeyPair::generate(KeySize::Rsa2048).expect("an RSA key");
        let pkcs8 = pair.as_der().expect("a key in DER");
        let body = wrapped_base64(&pkcs8.as_ref()[PKCS8_HEADER..], 64);
        let label = "RSA PRIVATE KEY";
        Self {
            pem: format!("-----BEGIN {label}-----\n{body}-----END {label}-----\n"),
            public: pair.public_key().as_ref().to_vec(),
        }
    }
}

/// Base64 in lines of `width` characters, a multiple of four.
pub fn wrapped_base64(bytes: &[u8], width: usize) -> String {
    bytes.chunks(width / 4 * 3).map(|line| BASE64_STANDARD.encode(line) + "\n").collect()
}
