//! The docs name every setting, no other, and link only to what exists.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use regex::Regex;
use rig_config::Config;
use rig_lifecycle::settings::policy::Policy;
use serde::de::DeserializeOwned;

/// How the docs write a key that the user chooses.
const PLACEHOLDERS: [&str; 3] = ["LOGIN", "\"owner/name\"", "NAME"];

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn captures(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

/// The keys that a table takes, as its refusal of another lists them.
fn fields<T: DeserializeOwned>(table: &str) -> Vec<String> {
    let refusal =
        toml::from_str::<T>(&format!("{table}no_such_key = 1")).err().map(|it| it.message().to_owned());
    let listed =
        refusal.unwrap_or_default().split_once("field `no_such_key`, expected").map(|(_, it)| it.to_owned());
    captures(r"`(\w+)`", &listed.unwrap_or_default())
}

/// Without the placeholders, every key that holds a value.
fn keys<T: DeserializeOwned>(table: &str) -> BTreeSet<String> {
    let within = |field: String| {
        let inner = [format!("{table}{field}."), format!("{table}{field}.\"a/b\".")].map(|it| keys::<T>(&it));
        inner
            .into_iter()
            .find(|it| !it.is_empty())
            .unwrap_or([format!("{table}{field}").replace("\"a/b\".", "")].into())
    };
    fields::<T>(table).into_iter().flat_map(within).collect()
}

/// From the cells of one column of the tables under a heading. After a dotted key, a bare one is its sibling.
fn documented(heading: &str, column: usize) -> BTreeSet<String> {
    let page = fs::read_to_string(root().join("docs/configuration.md")).unwrap();
    let section = page.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    let mut all = BTreeSet::new();
    for cell in
        section.lines().filter(|line| line.starts_with('|')).filter_map(|line| line.split('|').nth(column))
    {
        let mut table = String::new();
        for key in captures("`([^`]+)`", cell) {
            let key = PLACEHOLDERS.iter().fold(key, |key, it| key.replace(&format!(".{it}"), ""));
            table = key.rsplit_once('.').map_or(table, |(table, _)| format!("{table}."));
            all.insert(if key.contains('.') || key.starts_with('[') { key } else { format!("{table}{key}") });
        }
    }
    all
}

/// A key in brackets stands for all that are under it.
fn assert_the_same(real: BTreeSet<String>, documented: BTreeSet<String>) {
    let covers =
        |said: &String, key: &String| match said.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
            Some(table) => key == table || key.starts_with(&format!("{table}.")),
            None => said == key,
        };
    let missing: Vec<_> =
        real.iter().filter(|key| !documented.iter().any(|said| covers(said, key))).collect();
    let invented: Vec<_> =
        documented.iter().filter(|said| !real.iter().any(|key| covers(said, key))).collect();
    assert!(
        real.len() > 15 && missing.is_empty() && invented.is_empty(),
        "not in the docs: {missing:?}; not in rig: {invented:?}"
    );
}

#[test]
fn the_configuration_reference_has_every_key_and_no_other() {
    assert_the_same(keys::<Config>(""), &documented("rig.toml", 1) | &documented("Secrets", 3));
    assert_the_same(keys::<Policy>(""), documented("The repo's policy", 1));
}

#[test]
fn every_link_in_the_docs_leads_to_a_file_and_a_heading() {
    let docs = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = docs
        .filter(|it| it.extension().unwrap() == "md")
        .chain(["README.md", "CONTRIBUTING.md"].map(|it| root().join(it)));
    for page in pages {
        for link in captures(r"\]\(([^):]+)\)", &fs::read_to_string(&page).unwrap()) {
            let (file, heading) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let slug = |title: &String| {
                title.to_lowercase().replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && c != '-', "")
            };
            let has_it = || {
                captures(r"(?m)^#+ (.+)$", &fs::read_to_string(&target).unwrap())
                    .iter()
                    .any(|it| slug(it) == heading)
            };
            assert!(
                target.exists() && (heading.is_empty() || has_it()),
                "{} links to {link}",
                page.display()
            );
        }
    }
}
