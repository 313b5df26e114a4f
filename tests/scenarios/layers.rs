//! Imports point one way.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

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
        "rig-prometheus",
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
const PURE_CRATES: [&str; 15] = [
    "croner",
    "diffy",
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

/// The product code of a crate's `src`, by file.
fn sources(folder: &str) -> BTreeMap<PathBuf, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(folder).join("src");
    let (mut unread, mut found) = (vec![root.clone()], BTreeMap::new());
    while let Some(path) = unread.pop() {
        if path.file_stem().is_some_and(|name| name.to_string_lossy().starts_with("test")) {
            continue;
        } else if path.is_dir() {
            unread.extend(std::fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|it| it == "rs") {
            let text = std::fs::read_to_string(&path).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
            let code =
                code.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n");
            found.insert(path.strip_prefix(&root).unwrap().to_owned(), code);
        }
    }
    found
}

/// The first segment of each path that follows a `crate::`, also within braces.
fn modules_named_in(code: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for rest in code.split("crate::").skip(1) {
        let (mut depth, mut starts_a_path) = (0, true);
        for token in rest.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_') {
            let word = token.trim_end_matches(|c: char| !c.is_alphanumeric() && c != '_');
            if starts_a_path && !word.is_empty() {
                names.push(word);
                starts_a_path = false;
            }
            depth += i32::from(token.ends_with('{')) - i32::from(token.ends_with('}'));
            starts_a_path |= depth == 1 && token.ends_with(',');
            if depth <= 0 {
                break;
            }
        }
    }
    names
}

/// What each of a crate's top-level modules imports from the others.
fn imports(folder: &str) -> BTreeMap<String, BTreeSet<String>> {
    let mut imports: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (file, code) in sources(folder) {
        let module = file.with_extension("").iter().next().unwrap().to_string_lossy().into_owned();
        let others = modules_named_in(&code).into_iter().filter(|name| *name != module).map(String::from);
        let others: Vec<_> = others.collect();
        imports.entry(module).or_default().extend(others);
    }
    imports
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    assert_eq!(modules_named_in("use crate::{a::{b, c}, d, e::f}; crate::g::h(i, j)"), ["a", "d", "e", "g"]);
    for folder in ["workflows/lifecycle", "activities/effects"] {
        // Taking away the modules that import none of the rest leaves only circles.
        let mut left = imports(folder);
        while let Some(lowest) = left.iter().find(|(_, uses)| !uses.iter().any(|it| left.contains_key(it))) {
            left.remove(&lowest.0.clone());
        }
        assert_eq!(left, BTreeMap::new(), "in {folder}");
    }
}

#[test]
fn facts_rules_and_the_machines_parts_know_no_machine() {
    let imports = imports("workflows/lifecycle");
    for module in ["facts", "rules", "machine", "messages"] {
        for machine in ["issue", "review", "incident", "fleet", "request", "default_branch", "train"] {
            assert!(!imports[module].contains(machine), "{module} imports {machine}");
        }
    }
    assert!(!imports["rules"].contains("machine") && !imports["facts"].contains("rules"));
}

#[test]
fn what_reads_does_not_write() {
    let mut writes =
        ["signal", "signal_all", "launch", "post", "acknowledge", "open_thread"].map(String::from).to_vec();
    let client = sources("activities/github").into_values().collect::<String>();
    for function in client.split("pub async fn ").skip(1) {
        let body = function.split("\n    }").next().unwrap();
        let changes = [
            "Method::POST",
            "Method::PUT",
            "Method::PATCH",
            ".create(",
            ".delete(",
            "mutat",
            "merge_in_the_background",
        ];
        writes.extend(
            changes
                .iter()
                .any(|it| body.contains(it))
                .then(|| function.split(['(', '<']).next().unwrap().to_owned()),
        );
    }
    assert!(
        ["set_status", "dequeue", "dismiss_review", "merge"]
            .iter()
            .all(|it| writes.contains(&it.to_string()))
    );
    assert!(!imports("activities/effects")["read"].contains("write"));
    for (file, code) in sources("activities/effects").into_iter().filter(|(file, _)| file.starts_with("read"))
    {
        for write in &writes {
            assert!(!code.contains(&format!(".{write}(")), "{} calls `{write}`", file.display());
        }
    }
}

/// Each seam has one file that lists its implementations, and people choose among them in the settings.
#[test]
fn only_its_own_folder_and_the_settings_name_an_agent_or_a_sandbox() {
    let lists = [
        "agents/src/lib.rs",
        "rig/src/agents.rs",
        "lifecycle/src/settings/",
        "config/src/",
        "sandbox/src/lib.rs",
        "sandbox/src/sandbox.rs",
    ];
    let homes = [
        ("claude", "agents/src/claude/"),
        ("anthropic", "agents/src/claude/"),
        ("codex", "agents/src/codex/"),
        ("openai", "agents/src/codex/"),
        ("bubblewrap", "sandbox/src/bubblewrap.rs"),
        ("bwrap", "sandbox/src/bubblewrap.rs"),
        ("seatbelt", "sandbox/src/seatbelt.rs"),
        ("podman", "sandbox/src/container/"),
        ("docker", "sandbox/src/container/"),
    ];
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let crates =
        ["activities", "workers", "workflows"].map(|layer| std::fs::read_dir(root.join(layer)).unwrap());
    let mut strays = Vec::new();
    for folder in crates.into_iter().flatten().map(|it| it.unwrap().path()).filter(|it| it.is_dir()) {
        for (file, code) in sources(folder.to_str().unwrap()) {
            let file = folder.join("src").join(file).display().to_string();
            // These are a repo's own files, which every agent is given.
            let code = code.replace("CLAUDE.md", "").replace(".claude/", "").to_lowercase();
            let is_stray = |(name, home): &&(&str, &str)| {
                code.contains(name) && !lists.iter().chain([home]).any(|it| file.contains(it))
            };
            strays.extend(homes.iter().filter(is_stray).map(|(name, _)| format!("{file}: {name}")));
        }
    }
    assert_eq!(strays, [""; 0]);
}
