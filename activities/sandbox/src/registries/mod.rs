//! The worker's settings for its package managers, split in two: the sandbox gets the addresses, and the proxy keeps
//! the credentials. A setting is passed on only if it is known not to be a secret.

mod cargo;
mod go;
mod learned;
mod maven;
mod netrc;
mod node;
mod nuget;
mod python;
#[cfg(test)]
mod tests;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderName, HeaderValue, header::AUTHORIZATION};
use percent_encoding::percent_decode_str;
use regex::{Captures, Regex};
use rig_lifecycle::settings::settings_file;
use url::Url;

pub(crate) use self::learned::{Learned, learn};
use crate::Target;

pub(crate) type Credential = (HeaderName, HeaderValue);

#[derive(Default)]
pub(crate) struct Registries {
    all: Vec<Registry>,
    /// By their paths in the home folder.
    files: BTreeMap<&'static str, String>,
    /// The part of Maven's settings that does not depend on the proxy.
    maven: String,
    pub variables: BTreeMap<String, String>,
    pub certificate_files: Vec<PathBuf>,
    /// Folders that the settings name, such as one of wheels.
    pub readable: Vec<PathBuf>,
    /// The files that hold a credential.
    pub private: Vec<PathBuf>,
    pub unreadable: Vec<PathBuf>,
}

#[derive(Clone)]
pub(crate) struct Registry {
    url: Url,
    kind: Kind,
    credential: Option<Credential>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Plain,
    /// Each project's page links to its files.
    Python,
    /// `config.json` says where the crates are.
    Cargo,
    /// The URL is that of a document, which lists the services.
    NuGet,
}

/// Collects one package manager's settings after another.
struct Reader<'a> {
    environment: &'a BTreeMap<String, String>,
    home: PathBuf,
    found: Registries,
}

impl Registries {
    pub fn read(environment: &BTreeMap<String, String>) -> Self {
        let home = environment.get("HOME").map_or("/nonexistent".into(), PathBuf::from);
        let mut reader = Reader { environment, home, found: Self::default() };
        for read in [node::read, python::read, cargo::read, go::read, nuget::read, maven::read, netrc::read] {
            read(&mut reader);
        }
        reader.found
    }

    pub fn targets(&self) -> impl Iterator<Item = Target> {
        self.all.iter().filter_map(|registry| Target::of(&registry.url))
    }

    pub fn has_credential_at(&self, target: &Target) -> bool {
        self.all.iter().any(|it| it.credential.is_some() && Target::of(&it.url).as_ref() == Some(target))
    }

    pub fn files(&self, proxy_port: u16, proxy_password: Option<&str>) -> BTreeMap<&'static str, String> {
        let mut files = self.files.clone();
        files.insert(".m2/settings.xml", maven::settings(&self.maven, proxy_port, proxy_password));
        files
    }

    /// That of the registry with the longest path that holds the URL.
    pub fn credential_for(&self, url: &Url, learned: &Learned) -> Option<Credential> {
        let holds =
            |it: &&Registry| it.holds(url) || learned.parts_of(&it.url).iter().any(|it| is_under(url, it));
        let holders = self.all.iter().filter(|it| it.credential.is_some()).filter(holds);
        holders.max_by_key(|it| it.url.path().len())?.credential.clone()
    }

    /// The registry whose index this is, if the reply will say where its files are.
    pub fn index_at(&self, url: &Url) -> Option<&Registry> {
        self.all.iter().find(|it| match it.kind {
            Kind::Plain => false,
            Kind::Python => is_under(url, &it.url) && url.path().ends_with('/'),
            Kind::Cargo => is_under(url, &it.url) && url.path().ends_with("/config.json"),
            Kind::NuGet => *url == it.url && url.path().ends_with(".json"),
        })
    }
}

impl Registry {
    fn holds(&self, url: &Url) -> bool {
        const DISTRIBUTIONS: [&str; 4] = [".whl", ".tar.gz", ".zip", ".metadata"];
        let is_beside = || {
            let (path, mut parent) = (self.url.path().trim_end_matches('/'), self.url.clone());
            parent.set_path(path.rsplit_once('/').unwrap_or_default().0);
            is_under(url, &parent)
        };
        is_under(url, &self.url)
            || match self.kind {
                Kind::Plain | Kind::Cargo => false,
                // An index at `.../simple` keeps its files beside that folder.
                Kind::Python => {
                    self.url.path().trim_end_matches('/').ends_with("simple")
                        && DISTRIBUTIONS.iter().any(|end| url.path().ends_with(end))
                        && is_beside()
                }
                Kind::NuGet => self.url.path().ends_with(".json") && is_beside(),
            }
    }
}

/// By whole segments, and also for a server that decodes the path before it resolves `..`.
fn is_under(url: &Url, folder: &Url) -> bool {
    let climbs =
        percent_decode_str(url.path()).decode_utf8_lossy().split(['/', '\\', ';']).any(|it| it == "..");
    let rest = url.path().strip_prefix(folder.path().trim_end_matches('/'));
    url.origin() == folder.origin() && !climbs && rest.is_some_and(|it| it.is_empty() || it.starts_with('/'))
}

impl Reader<'_> {
    fn variable(&self, name: &str) -> Option<&str> {
        self.environment.get(name).map(String::as_str)
    }

    /// The variables that begin so, in any letter case, each with the rest of its name.
    fn variables_with(&self, prefix: &str) -> Vec<(String, String)> {
        let rest = |name: &str| {
            Some(name.get(prefix.len()..).filter(|_| name.to_uppercase().starts_with(prefix))?.to_owned())
        };
        self.environment.iter().filter_map(|(name, value)| Some((rest(name)?, value.clone()))).collect()
    }

    /// The path in a variable, or else the one in the home folder.
    fn path(&self, variable: &str, in_home: &str) -> PathBuf {
        self.variable(variable).map_or_else(|| self.home.join(in_home), PathBuf::from)
    }

    fn config_folder(&self) -> PathBuf {
        self.path("XDG_CONFIG_HOME", ".config")
    }

    /// Hands a file's text to `read`, if the file exists. `read` answers `None` if it cannot parse it.
    fn file(&mut self, path: &Path, read: impl FnOnce(&mut Self, &str) -> Option<()>) {
        static SECRET: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?i-u)token|passw|_auth|authident|httpHeaders|://[!-.0-~]+@")
                .expect("a valid pattern")
        });
        static XML_COMMENT: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?s)<!--.*?-->").expect("a valid pattern"));
        let Ok(bytes) = std::fs::read(path) else { return };
        let text = settings_file::decode(&bytes);
        if SECRET.is_match(&XML_COMMENT.replace_all(&text, "")) {
            self.found.private.push(path.to_owned());
        }
        // The parser's own error is dropped, since it may quote a secret.
        if read(self, &text).is_none() {
            self.found.unreadable.push(path.to_owned());
        }
    }

    /// Fills in `${NAME}`, `${NAME:-default}` and Maven's `${env.NAME}`.
    fn expand(&self, text: &str) -> String {
        static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?-u)\$\{(?:env\.)?(\w+)\??(?::?-([ -|]*))?\}").expect("a valid pattern")
        });
        let value = |it: &Captures| {
            self.variable(&it[1]).or(it.get(2).map(|it| it.as_str())).unwrap_or_default().to_owned()
        };
        REFERENCE.replace_all(text, value).into_owned()
    }

    /// Takes each URL in the text for a registry, and answers with the text without their logins.
    fn add(&mut self, text: &str, kind: Kind, credential: Option<Credential>) -> String {
        static URL: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"([a-z]+://)(?:[^ \t\n/]*@)?([^ \t\n,|]*)").expect("a valid pattern")
        });
        let clean = URL.replace_all(text, |found: &Captures| {
            let clean = format!("{}{}", &found[1], &found[2]);
            if let (Ok(typed), Ok(url)) = (Url::parse(&found[0]), Url::parse(&clean))
                && ["http", "https"].contains(&url.scheme())
            {
                let decode = |text| percent_decode_str(text).decode_utf8_lossy();
                let login = basic(&decode(typed.username()), &decode(typed.password().unwrap_or_default()));
                let credential = login.filter(|_| typed != url).or_else(|| credential.clone());
                self.found.all.push(Registry { url, kind, credential });
            }
            clean
        });
        clean.into_owned()
    }
}

fn header(name: HeaderName, value: &str) -> Option<Credential> {
    let mut value = HeaderValue::from_str(value.trim()).ok()?;
    value.set_sensitive(true);
    Some((name, value))
}

fn authorization(value: &str) -> Option<Credential> {
    header(AUTHORIZATION, value)
}

fn basic(user: &str, password: &str) -> Option<Credential> {
    authorization(&format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
}

/// A switch or a small number cannot be a secret, whatever its key.
fn is_plain(value: &str) -> bool {
    ["true", "false", "yes", "no", "on", "off"].contains(&&*value.to_lowercase())
        || value.parse::<u16>().is_ok()
}

/// The trimmed text of an XML element's child.
fn child_text<'a>(node: roxmltree::Node<'a, '_>, name: &str) -> Option<&'a str> {
    Some(node.children().find(|child| child.tag_name().name() == name)?.text()?.trim())
}

fn escape_xml(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;")
}
