//! NuGet.

use roxmltree::{Document, Node};

use super::{Credential, Kind, Reader, basic, escape_xml};

const FILE: &str = ".nuget/NuGet/NuGet.Config";

pub(super) fn read(reader: &mut Reader) {
    reader.file(&reader.home.join(FILE), |reader, text| {
        let document = Document::parse(text).ok()?;
        let section = |name: &str| document.root_element().children().find(|it| it.has_tag_name(name));
        let mut config = "<configuration><packageSources>".to_owned();
        for node in section("packageSources").iter().flat_map(Node::children) {
            if node.has_tag_name("clear") {
                config += "<clear/>";
            }
            let (Some(key), Some(source)) = (node.attribute("key"), node.attribute("value")) else {
                continue;
            };
            if source.starts_with('/') {
                reader.found.readable.push(source.into());
            }
            let login = login(reader, section("packageSourceCredentials"), key);
            let source = reader.add(source, Kind::NuGet, login);
            config += &format!(r#"<add key="{}" value="{}""#, escape_xml(key), escape_xml(&source));
            for name in ["protocolVersion", "allowInsecureConnections"] {
                config
                    .extend(node.attribute(name).map(|value| format!(r#" {name}="{}""#, escape_xml(value))));
            }
            config += "/>";
        }
        config += "</packageSources>";
        for name in ["packageSourceMapping", "disabledPackageSources"] {
            config.extend(section(name).map(|node| &text[node.range()]));
        }
        reader.found.files.insert(FILE, config + "</configuration>\n");
        Some(())
    });
}

fn login(reader: &Reader, credentials: Option<Node>, source: &str) -> Option<Credential> {
    if let Some(pairs) = reader.variable(&format!("NuGetPackageSourceCredentials_{source}")) {
        let part = |name: &str| pairs.split(';').find_map(|pair| pair.trim().strip_prefix(name));
        return basic(part("Username=")?, part("Password=")?);
    }
    let entry = credentials?.children().find(|it| it.has_tag_name(&*source.replace(' ', "_x0020_")))?;
    let part = |name: &str| {
        let is_it = |it: &Node| it.attribute("key").is_some_and(|key| key.eq_ignore_ascii_case(name));
        let value = entry.children().find(is_it)?.attribute("value")?;
        let variable = value.strip_prefix('%').and_then(|it| it.strip_suffix('%'));
        variable.map_or(Some(value), |name| reader.variable(name))
    };
    basic(part("Username")?, part("ClearTextPassword")?)
}
