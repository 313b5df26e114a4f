//! pip and uv.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use configparser::ini::Ini;
use toml::{Table, Value};

use super::{Credential, Kind, Reader, basic, is_plain};

const INDEX_KEYS: [&str; 6] = ["default-index", "extra-index-url", "find-links", "index", "index-url", "url"];
const HARMLESS: [&str; 9] = [
    "allow-insecure-host",
    "exclude-newer",
    "format",
    "index-strategy",
    "name",
    "no-binary",
    "only-binary",
    "python-preference",
    "trusted-host",
];
/// These would get round the sandbox's virtual environment or its certificate.
const DROPPED: [&str; 4] = ["no-cache-dir", "system", "system-python", "user"];

pub(super) fn read(reader: &mut Reader) {
    read_pip_conf(reader);
    read_uv_toml(reader);
    for prefix in ["PIP_", "UV_"] {
        for (rest, value) in reader.variables_with(prefix) {
            let key = rest.to_lowercase().replace('_', "-");
            let login = value.split_once('=').and_then(|(name, _)| uv_login(reader, name));
            let is_a_login = key.ends_with("username") || key.ends_with("password");
            if let Some(value) = clean(reader, &key, &value, login).filter(|_| !is_a_login) {
                reader.found.variables.insert(format!("{prefix}{rest}"), value);
            }
        }
    }
}

fn read_pip_conf(reader: &mut Reader) {
    let in_home =
        [".pip/pip.conf", "Library/Application Support/pip/pip.conf"].map(|it| reader.home.join(it));
    let mut files = vec![PathBuf::from("/etc/xdg/pip/pip.conf"), "/etc/pip.conf".into()];
    files.extend(in_home.into_iter().chain([reader.config_folder().join("pip/pip.conf")]));
    files.extend(reader.variable("PIP_CONFIG_FILE").map(PathBuf::from));
    let mut merged = BTreeMap::<String, BTreeMap<String, String>>::new();
    for file in files {
        reader.file(&file, |reader, text| {
            let mut parser = Ini::new();
            parser.set_multiline(true);
            parser.set_inline_comment_symbols(Some(&[]));
            for (section, settings) in parser.read(text.to_owned()).ok()? {
                for (key, value) in settings.into_iter().map(|(key, value)| (key.replace('_', "-"), value)) {
                    let value = value.unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ");
                    if let Some(value) = clean(reader, &key, &value, None) {
                        merged.entry(section.clone()).or_default().insert(key, value);
                    }
                }
            }
            Some(())
        });
    }
    let mut text = String::new();
    for (section, settings) in merged {
        text += &format!("[{section}]\n");
        text.extend(settings.iter().map(|(key, value)| format!("{key} = {value}\n")));
    }
    reader.found.files.insert(".config/pip/pip.conf", text);
}

fn read_uv_toml(reader: &mut Reader) {
    let own = reader
        .variable("UV_CONFIG_FILE")
        .map_or_else(|| reader.config_folder().join("uv/uv.toml"), PathBuf::from);
    let mut merged = Table::new();
    for file in ["/etc/uv/uv.toml".into(), own] {
        reader.file(&file, |reader, text| {
            merged.extend(clean_table(reader, text.parse().ok()?));
            Some(())
        });
    }
    reader.found.files.insert(".config/uv/uv.toml", merged.to_string());
}

fn clean_table(reader: &mut Reader, table: Table) -> Table {
    let login = table.get("name").and_then(Value::as_str).and_then(|name| uv_login(reader, name));
    let clean =
        |(key, value): (String, Value)| Some((key.clone(), clean_value(reader, &key, value, &login)?));
    table.into_iter().filter_map(clean).collect()
}

fn clean_value(reader: &mut Reader, key: &str, value: Value, login: &Option<Credential>) -> Option<Value> {
    match value {
        Value::String(text) => clean(reader, key, &text, login.clone()).map(Value::String),
        Value::Table(table) => Some(clean_table(reader, table).into()),
        Value::Array(items) => {
            let items: Option<Vec<_>> =
                items.into_iter().map(|it| clean_value(reader, key, it, login)).collect();
            items.map(Value::Array)
        }
        other => (!DROPPED.contains(&key)).then_some(other),
    }
}

/// `None` if the sandbox does not get the setting.
fn clean(reader: &mut Reader, key: &str, value: &str, login: Option<Credential>) -> Option<String> {
    if INDEX_KEYS.contains(&key) {
        let folders = value.split_whitespace().map(|it| Path::new(it.trim_start_matches("file://")));
        reader.found.readable.extend(folders.filter(|it| it.is_absolute()).map(Path::to_owned));
        return Some(reader.add(value, Kind::Python, login));
    }
    if key == "cert" {
        reader.found.certificate_files.push(value.into());
    }
    ((is_plain(value) || HARMLESS.contains(&key)) && !DROPPED.contains(&key)).then(|| value.to_owned())
}

fn uv_login(reader: &Reader, index: &str) -> Option<Credential> {
    let name = index.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let part = |part: &str| reader.variable(&format!("UV_INDEX_{name}_{part}"));
    basic(part("USERNAME").unwrap_or_default(), part("PASSWORD")?)
}
