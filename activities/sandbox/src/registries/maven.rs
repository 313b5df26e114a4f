//! Maven: the mirrors and repositories of its settings, each with the login of the server that has its id.

use std::path::PathBuf;

use roxmltree::{Document, Node};

use super::{Credential, Kind, Reader, basic, child_text, escape_xml, header};
use crate::proxy::USER;

const SECTIONS: [&str; 3] = ["mirrors", "profiles", "activeProfiles"];
/// A profile's properties often hold passwords.
const DROPPED: [&str; 1] = ["properties"];

pub(super) fn read(reader: &mut Reader) {
    let mvn = which::which_in("mvn", reader.variable("PATH"), "/").ok().and_then(|it| it.canonicalize().ok());
    let global = mvn.and_then(|mvn| Some(mvn.parent()?.parent()?.join("conf/settings.xml")));
    let files: Vec<PathBuf> = [reader.home.join(".m2/settings.xml")].into_iter().chain(global).collect();
    let mut texts = Vec::new();
    for file in files {
        reader.file(&file, |_, text| Document::parse(text).ok().map(|_| texts.push(text.to_owned())));
    }
    let documents: Vec<_> = texts.iter().filter_map(|text| Document::parse(text).ok()).collect();
    let entries = |section: &str| -> Vec<Node> {
        let sections = documents.iter().flat_map(|it| it.root_element().children());
        let sections = sections.filter(|it| it.tag_name().name() == section);
        sections.flat_map(|it| it.children()).filter(Node::is_element).collect()
    };
    let servers = entries("servers");
    for section in SECTIONS {
        let copies: String =
            entries(section).into_iter().map(|entry| copy(reader, entry, &servers)).collect();
        reader.found.maven += &format!("<{section}>{copies}</{section}>");
    }
}

/// Maven takes its proxy from its settings, and not from the environment.
pub(super) fn settings(sections: &str, port: u16, password: Option<&str>) -> String {
    let login = password
        .map(|it| format!("<username>{USER}</username><password>{it}</password>"))
        .unwrap_or_default();
    let proxies = ["https", "http"].map(|scheme| {
        format!(
            "<proxy><id>{scheme}</id><protocol>{scheme}</protocol><host>127.0.0.1</host><port>{port}</port>{login}</proxy>"
        )
    });
    format!("<settings><proxies>{}</proxies>{sections}</settings>\n", proxies.concat())
}

fn copy(reader: &mut Reader, node: Node, servers: &[Node]) -> String {
    let (name, text) = (node.tag_name().name(), node.text().unwrap_or_default().trim());
    let content = match node.parent() {
        _ if DROPPED.contains(&name) => return String::new(),
        Some(parent) if name == "url" && child_text(parent, "blocked") != Some("true") => {
            let server = servers.iter().find(|it| child_text(**it, "id") == child_text(parent, "id"));
            let login = server.and_then(|server| login(reader, *server));
            escape_xml(&reader.add(&reader.expand(text), Kind::Plain, login))
        }
        _ if node.children().any(|it| it.is_element()) => {
            node.children().filter(Node::is_element).map(|child| copy(reader, child, servers)).collect()
        }
        _ => escape_xml(text),
    };
    format!("<{name}>{content}</{name}>")
}

fn login(reader: &Reader, server: Node) -> Option<Credential> {
    let get = |node, name| child_text(node, name).map(|text| reader.expand(text));
    let headers = server.descendants().find(|it| it.tag_name().name() == "httpHeaders");
    match headers.and_then(|headers| headers.first_element_child()) {
        Some(first) => header(get(first, "name")?.parse().ok()?, &get(first, "value")?),
        None => basic(&get(server, "username")?, &get(server, "password")?),
    }
}
