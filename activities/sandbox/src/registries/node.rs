//! npm, pnpm and Yarn.

use std::{collections::BTreeMap, path::PathBuf};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Map, Value};

use super::{Credential, Kind, Reader, authorization, basic, is_plain};

const HARMLESS: [&str; 4] = ["before", "loglevel", "replace-registry-host", "save-prefix"];
/// The sandbox checks only rig's own certificate, and the proxy adds every credential.
const DROPPED: [&str; 4] = ["always-auth", "global", "strict-ssl", "workspaces"];

pub(super) fn read(reader: &mut Reader) {
    read_npmrc(reader);
    read_yarnrc(reader);
    read_yarnrc_yml(reader);
    for name in ["YARN_REGISTRY", "YARN_NPM_REGISTRY_SERVER", "COREPACK_NPM_REGISTRY"] {
        let token = reader.variable("YARN_NPM_AUTH_TOKEN").filter(|_| name == "YARN_NPM_REGISTRY_SERVER");
        if let Some(url) = reader.variable(name).map(str::to_owned) {
            let url = reader.add(&url, Kind::Plain, token.and_then(bearer));
            reader.found.variables.insert(name.into(), url);
        }
    }
}

fn read_npmrc(reader: &mut Reader) {
    let from_variables: BTreeMap<_, _> = (reader.variables_with("NPM_CONFIG_").into_iter())
        .map(|(key, value)| {
            (if key.starts_with(['/', '_']) { key } else { key.to_lowercase().replace('_', "-") }, value)
        })
        .collect();
    let named = |key: &str| from_variables.get(key).map(PathBuf::from);
    let node =
        which::which_in("node", reader.variable("PATH"), "/").ok().and_then(|it| it.canonicalize().ok());
    let prefix = named("prefix").or(node.and_then(|node| Some(node.parent()?.parent()?.to_owned())));
    let files = [
        Some("/etc/npmrc".into()),
        named("globalconfig").or(prefix.map(|it| it.join("etc/npmrc"))),
        Some(reader.config_folder().join("pnpm/rc")),
        Some(reader.config_folder().join("pnpm/auth.ini")),
        named("userconfig").or(Some(reader.home.join(".npmrc"))),
    ];
    let mut settings = BTreeMap::new();
    for file in files.into_iter().flatten() {
        reader.file(&file, |reader, text| {
            let lines = text.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';']));
            for (key, value) in lines.filter_map(|line| line.split_once('=')) {
                settings
                    .insert(reader.expand(key.trim()), reader.expand(value.trim().trim_matches(['"', '\''])));
            }
            Some(())
        });
    }
    settings.extend(from_variables.clone());

    let mut npmrc = String::new();
    for (key, value) in &settings {
        let value = match key.as_str() {
            "registry" => reader.add(value, Kind::Plain, credential_at(&settings, "")),
            _ if key.starts_with('@') && key.ends_with(":registry") => reader.add(value, Kind::Plain, None),
            "cafile" => {
                reader.found.certificate_files.push(value.into());
                continue;
            }
            "nodedir" => {
                reader.found.readable.push(PathBuf::from(value).join("include"));
                value.clone()
            }
            _ if key.starts_with(['/', '_']) || DROPPED.contains(&key.as_str()) => continue,
            _ if is_plain(value) || HARMLESS.contains(&key.as_str()) => value.clone(),
            _ => continue,
        };
        npmrc += &format!("{key}={value}\n");
        // A variable wins over a project's own .npmrc, and a file does not.
        if from_variables.contains_key(key) && !key.starts_with('@') {
            reader.found.variables.insert(format!("npm_config_{}", key.replace('-', "_")), value);
        }
    }
    for place in
        settings.keys().filter(|key| key.starts_with("//")).filter_map(|key| Some(key.rsplit_once(':')?.0))
    {
        add_place(reader, place, credential_at(&settings, &format!("{place}:")));
    }
    reader.found.files.insert(".npmrc", npmrc);
}

/// A credential's key is `//host/path`, with no scheme. It goes over plain HTTP only to a registry that is set so.
fn add_place(reader: &mut Reader, place: &str, credential: Option<Credential>) {
    let authority = place.trim_start_matches('/').split('/').next();
    let is_plain_http =
        reader.found.all.iter().any(|it| it.url.scheme() == "http" && Some(it.url.authority()) == authority);
    if credential.is_some() {
        reader.add(
            &format!("{}:{place}", if is_plain_http { "http" } else { "https" }),
            Kind::Plain,
            credential,
        );
    }
}

fn credential_at(settings: &BTreeMap<String, String>, prefix: &str) -> Option<Credential> {
    let get = |name: &str| settings.get(&format!("{prefix}{name}")).filter(|value| !value.is_empty());
    if let Some(token) = get("_authToken") {
        return bearer(token);
    }
    if let Some(login) = get("_auth") {
        return authorization(&format!("Basic {login}"));
    }
    basic(get("username")?, &String::from_utf8(BASE64_STANDARD.decode(get("_password")?).ok()?).ok()?)
}

fn bearer(token: &str) -> Option<Credential> {
    authorization(&format!("Bearer {token}"))
}

/// Yarn 1 takes its credentials from .npmrc.
fn read_yarnrc(reader: &mut Reader) {
    reader.file(&reader.home.join(".yarnrc"), |reader, text| {
        let mut yarnrc = String::new();
        for (key, value) in text.lines().filter_map(|line| line.trim().split_once(' ')) {
            if key.trim_matches('"').ends_with("registry") {
                yarnrc +=
                    &format!("{key} \"{}\"\n", reader.add(value.trim().trim_matches('"'), Kind::Plain, None));
            }
        }
        reader.found.files.insert(".yarnrc", yarnrc);
        Some(())
    });
}

fn read_yarnrc_yml(reader: &mut Reader) {
    reader.file(&reader.home.join(".yarnrc.yml"), |reader, text| {
        let mut settings: Map<String, Value> = serde_saphyr::from_str(text).ok()?;
        settings.extend(
            reader.variable("YARN_NPM_AUTH_TOKEN").map(|token| ("npmAuthToken".into(), token.into())),
        );
        let settings = Value::from(settings);
        let entries = |key: &str| settings[key].as_object().cloned().unwrap_or_default();
        let mut clean = yarn_section(reader, &settings);
        let scopes =
            entries("npmScopes").into_iter().map(|(name, it)| (name, yarn_section(reader, &it).into()));
        let scopes: Map<_, _> = scopes.collect();
        clean.insert("npmScopes".into(), scopes.into());
        clean
            .extend(settings.get("unsafeHttpWhitelist").map(|it| ("unsafeHttpWhitelist".into(), it.clone())));
        for (place, section) in entries("npmRegistries") {
            let place = place.trim_start_matches("https:").trim_start_matches("http:");
            add_place(reader, place, yarn_credential(reader, &section));
        }
        let certificates =
            ["caFilePath", "httpsCaFilePath"].map(|key| settings[key].as_str().map(PathBuf::from));
        reader.found.certificate_files.extend(certificates.into_iter().flatten());
        // JSON is YAML too.
        reader.found.files.insert(".yarnrc.yml", Value::from(clean).to_string());
        Some(())
    });
}

fn yarn_section(reader: &mut Reader, section: &Value) -> Map<String, Value> {
    let (server, credential) = (section["npmRegistryServer"].as_str(), yarn_credential(reader, section));
    let server = server.map(|url| reader.add(&reader.expand(url), Kind::Plain, credential));
    server.into_iter().map(|url| ("npmRegistryServer".into(), url.into())).collect()
}

fn yarn_credential(reader: &Reader, section: &Value) -> Option<Credential> {
    if let Some(token) = section["npmAuthToken"].as_str() {
        return bearer(&reader.expand(token));
    }
    let login = reader.expand(section["npmAuthIdent"].as_str()?);
    login
        .split_once(':')
        .map_or_else(|| authorization(&format!("Basic {login}")), |(user, password)| basic(user, password))
}
