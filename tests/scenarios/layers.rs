//! Imports point one way.

use std::{collections::BTreeMap, path::Path};

/// Each layer may use those before it.
const LAYERS: [&[&str]; 7] = [
    &["rig-proto"],
    &["rig-lifecycle"],
    &[
        "rig-runtime",
        "rig-sandbox",
        "rig-chat",
        "rig-github",
        "rig-linear",
        "rig-store",
        "rig-temporal",
        "rig-config",
        "rig-world",
        "rig-simulation",
    ],
    &["rig-agents", "rig-git"],
    &["rig-effects"],
    &["rig-conductor", "rig-dashboard"],
    &["rig", "rig-bench", "rig-chaos"],
];
const PURE_CRATES: [&str; 13] = [
    "encoding_rs",
    "globset",
    "jiff",
    "pulldown-cmark",
    "regex",
    "rig-proto",
    "schemars",
    "serde",
    "serde_json",
    "strsim",
    "thiserror",
    "toml",
    "uuid",
];

fn dependencies() -> BTreeMap<String, Vec<String>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let manifest = |folder: &str| -> toml::Table {
        std::fs::read_to_string(root.join(folder).join("Cargo.toml")).unwrap().parse().unwrap()
    };
    let workspace = manifest(".");
    let members =
        workspace["workspace"]["members"].as_array().unwrap().iter().map(|it| manifest(it.as_str().unwrap()));
    let names = |it: &toml::Table| {
        it.get("dependencies").iter().flat_map(|it| it.as_table().unwrap().keys().cloned()).collect()
    };
    members.map(|it| (it["package"]["name"].as_str().unwrap().to_owned(), names(&it))).collect()
}

#[test]
fn a_crate_uses_only_the_layers_below_it() {
    let layer = |name: &str| {
        LAYERS.iter().position(|it| it.contains(&name)).unwrap_or_else(|| panic!("{name} is in no layer"))
    };
    for (package, uses) in dependencies() {
        for used in uses.iter().filter(|name| name.starts_with("rig")) {
            assert!(layer(used) < layer(&package), "{package} must not use {used}");
        }
    }
}

#[test]
fn the_dashboard_has_no_client_but_the_conductors_service() {
    let mut uses = dependencies().remove("rig-dashboard").unwrap();
    uses.retain(|name| name.starts_with("rig"));
    assert_eq!(uses, ["rig-lifecycle", "rig-proto"]);
}

#[test]
fn the_lifecycle_uses_nothing_that_does_io() {
    for used in &dependencies()["rig-lifecycle"] {
        assert!(PURE_CRATES.contains(&used.as_str()), "rig-lifecycle must stay pure, and uses {used}");
    }
}
