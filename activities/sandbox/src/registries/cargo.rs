//! Cargo. The token of its default registry is only ever for publishing, so it is left alone.

use rig_lifecycle::settings::settings_file::overlay;
use toml::{Table, Value};

use super::{Kind, Reader, authorization};

pub(super) fn read(reader: &mut Reader) {
    let (home, mut settings) = (reader.path("CARGO_HOME", ".cargo"), Table::new());
    for name in ["config.toml", "config", "credentials.toml", "credentials"] {
        reader.file(&home.join(name), |_, text| text.parse().ok().map(|table| overlay(&mut settings, table)));
    }
    let section = |name: &str| settings.get(name).and_then(Value::as_table).cloned().unwrap_or_default();
    let text = |table: &Value, key: &str| table.get(key).and_then(Value::as_str).map(str::to_owned);
    let mut clean = Table::new();

    // Cargo finds a registry by the name in a variable as well as by the one in a file.
    let as_variable = |name: &str| name.to_uppercase().replace('-', "_");
    let registries = section("registries");
    let named = reader.variables_with("CARGO_REGISTRIES_").into_iter();
    let named: Vec<_> = named.filter_map(|(rest, _)| Some(rest.strip_suffix("_INDEX")?.to_owned())).collect();
    for name in registries.keys().map(|name| as_variable(name)).chain(named) {
        let get = |key: &str| {
            let in_a_file =
                registries.iter().find(|(it, _)| as_variable(it) == name).and_then(|it| text(it.1, key));
            reader
                .variable(&format!("CARGO_REGISTRIES_{name}_{}", key.to_uppercase()))
                .map(str::to_owned)
                .or(in_a_file)
        };
        let (Some(index), token) = (get("index"), get("token")) else { continue };
        let mut variables =
            vec![("INDEX", reader.add(&index, Kind::Cargo, token.as_deref().and_then(authorization)))];
        if token.is_some() {
            // Cargo will not ask a registry that wants a token unless it has one to send.
            variables
                .extend([("TOKEN", "placeholder".into()), ("CREDENTIAL_PROVIDER", "cargo:token".into())]);
        }
        let variables =
            variables.into_iter().map(|(key, value)| (format!("CARGO_REGISTRIES_{name}_{key}"), value));
        reader.found.variables.extend(variables);
    }

    let mut sources = Table::new();
    for (name, source) in section("source") {
        let mut kept = Table::new();
        for key in ["replace-with", "registry", "git", "branch", "tag", "rev", "directory", "local-registry"]
        {
            let Some(value) = text(&source, key) else { continue };
            if value.starts_with('/') {
                reader.found.readable.push(value.clone().into());
            }
            kept.insert(key.into(), reader.add(&value, Kind::Cargo, None).into());
        }
        sources.insert(name, kept.into());
    }
    clean.insert("source".into(), sources.into());
    let switches = section("net").into_iter().filter(|(_, value)| value.is_bool() || value.is_integer());
    clean.insert("net".into(), switches.collect::<Table>().into());
    reader
        .found
        .certificate_files
        .extend(settings.get("http").and_then(|it| text(it, "cainfo")).map(Into::into));
    reader.found.files.insert(".cargo/config.toml", clean.to_string());
}
