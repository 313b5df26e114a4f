//! The registries that no setting names: each tool's default, and the hosts that an index keeps its files on.
//!
//! No host is built in. When a sandbox asks for one that is unknown, the tools are asked, or watched while they fetch
//! one small package, in an empty workspace where no repo's code runs.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, LazyLock, Mutex},
    time::{Duration, Instant},
};

use anyhow::Result;
use regex::Regex;
use url::Url;

use super::{Kind, Registry};
use crate::{Access, Host, Routes, Target, proxy::Zone};

/// A tool, and a script. Each URL that the script prints counts, and each host that it downloads from.
const PROBES: [(&str, &str); 9] = [
    ("npm", "npm config get registry"),
    (
        "python3",
        "python3 -m pip download --quiet --no-deps --no-cache-dir --only-binary :all: --retries 1 six",
    ),
    (
        "cargo",
        "cargo init --quiet --vcs none --name probe && echo 'cfg-if = \"1\"' >>Cargo.toml && cargo fetch",
    ),
    ("yarn", "yarn config get registry || yarn config get npmRegistryServer"),
    ("uv", "echo six | uv pip compile --quiet --no-cache --only-binary :all: - >/dev/null"),
    ("go", "go env GOPROXY && go env GOSUMDB | sed -n 's|^\\([^ +]*\\.[^ +]*\\).*|https://\\1|p'"),
    ("dotnet", "dotnet nuget list source"),
    // A plugin that does not exist makes Maven ask its repositories, and download nothing.
    ("mvn", "mvn --batch-mode --quiet rig.probe:none:0:none >/dev/null || true"),
    (
        "gradle",
        "echo 'repositories { mavenCentral(); google(); gradlePluginPortal() }; repositories.each { println it.url }' \
         >build.gradle && gradle --offline --no-daemon --quiet help | grep ^https",
    ),
];
const PROBE_WITHIN: Duration = Duration::from_secs(60);
/// How soon a probe is worth repeating: the network may come back, or the operator change a setting.
const AFTER_A_FAILURE: Duration = Duration::from_secs(5 * 60);
const AFTER_A_SUCCESS: Duration = Duration::from_secs(6 * 60 * 60);

#[derive(Default)]
pub(crate) struct Learned {
    hosts: Mutex<HashMap<Target, Zone>>,
    /// By a registry's URL, the other paths on its own host that its index names.
    parts: Mutex<HashMap<Url, BTreeSet<Url>>>,
    /// By tool, when its probe is next due.
    due: tokio::sync::Mutex<HashMap<&'static str, Instant>>,
}

impl Learned {
    pub fn reach(&self, target: &Target) -> Option<Zone> {
        self.hosts.lock().expect("never poisoned").get(target).copied()
    }

    /// Only the fields that the registry itself writes count. The rest of a page may be any publisher's.
    pub fn read_index(&self, index: &Registry, page: &str, reach: Zone) {
        static LINK: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?:<a [^<>]*?href=|"(?:url|dl|@id)": *)["'](https?://[^"'{]+)"#)
                .expect("a valid pattern")
        });
        let links: Vec<_> = LINK.captures_iter(page).filter_map(|found| Url::parse(&found[1]).ok()).collect();
        self.add(links.iter().filter_map(Target::of), reach);
        if index.kind != Kind::Python {
            let own =
                links.into_iter().filter(|link| link.origin() == index.url.origin() && link.path() != "/");
            self.parts.lock().expect("never poisoned").insert(index.url.clone(), own.collect());
        }
    }

    pub(super) fn parts_of(&self, registry: &Url) -> BTreeSet<Url> {
        self.parts.lock().expect("never poisoned").get(registry).cloned().unwrap_or_default()
    }

    fn add(&self, targets: impl IntoIterator<Item = Target>, reach: Zone) {
        self.hosts.lock().expect("never poisoned").extend(targets.into_iter().map(|target| (target, reach)));
    }
}

/// Runs the probes that are due until one finds the target.
pub(crate) async fn learn(host: Arc<Host>, target: Target) -> Option<Zone> {
    let search = async move {
        let mut due = host.learned.due.lock().await;
        for (tool, script) in PROBES {
            let is_due = due.get(tool).is_none_or(|at| *at <= Instant::now());
            if host.learned.reach(&target).is_none() && is_due && host.identify_tool(tool).is_some() {
                let probed = probe(&host, script).await;
                let wait = if probed.is_ok() { AFTER_A_SUCCESS } else { AFTER_A_FAILURE };
                due.insert(tool, Instant::now() + wait);
                if let Err(error) = probed {
                    tracing::debug!("cannot tell which registry {tool} uses: {error:#}");
                }
            }
        }
        host.learned.reach(&target)
    };
    // In a task of its own, so that a tool which gives up on its request does not cut a probe short.
    tokio::spawn(search).await.ok()?
}

async fn probe(host: &Arc<Host>, script: &str) -> Result<()> {
    static URL: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"https?://[^ \t\r\n,|]+").expect("a valid pattern"));
    let workspace = host.scratch_workspace(None, Access::default()).await?;
    let proxy = workspace.start_proxy(Routes::for_probing()).await?;
    let output = tokio::time::timeout(PROBE_WITHIN, workspace.run_setup(script, &proxy.endpoint)).await;
    host.learned.add(proxy.finish().await, Zone::Private);
    workspace.delete().await?;
    let printed = output??.text()?;
    host.learned
        .add(URL.find_iter(&printed).filter_map(|it| Target::of(&it.as_str().parse().ok()?)), Zone::Private);
    Ok(())
}
