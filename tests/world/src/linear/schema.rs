//! Linear's schema. Its SDK carries that only as TypeScript declarations, so this turns them back into GraphQL.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use apollo_compiler::Schema;
use apollo_compiler::validation::Valid;

use crate::Tools;

const BUILT_IN: [&str; 5] = ["ID", "String", "Boolean", "Int", "Float"];

pub static SCHEMA: LazyLock<Valid<Schema>> = LazyLock::new(|| {
    let folder = Tools::find().unwrap().package_file("@linear/sdk/dist");
    let files = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let texts = files
        .filter(|it| it.to_string_lossy().ends_with(".d.mts"))
        .map(|it| std::fs::read_to_string(it).unwrap());
    let declarations =
        texts.into_iter().find(|text| text.contains("\ntype Scalars = {")).expect("the schema's types");
    Schema::parse_and_validate(to_graphql(&declarations), "linear.graphql")
        .unwrap_or_else(|it| panic!("{}", it.errors))
});

/// A field's name, and its type in GraphQL.
type Fields = Vec<(String, String)>;

fn to_graphql(declarations: &str) -> String {
    let (mut objects, mut text, mut open) = (BTreeMap::<String, Fields>::new(), String::new(), None);
    // The SDK's own fragments and operations follow the schema.
    let lines = declarations.lines().skip_while(|line| *line != "type Scalars = {");
    for line in lines.take_while(|line| !(line.starts_with("type ") && line.ends_with("Fragment = {"))) {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["type", name, "=", .., "{"] => open = Some(name),
            // A union, of which rig uses none.
            ["type", name, "=", ..] => text += &format!("scalar {name}\n"),
            ["declare", "enum", name, "{"] => text += &format!("enum {name} {{\n"),
            [_, "=", value] if value.starts_with('"') => {
                text += &format!("{}\n", value.trim_matches(['"', ',']))
            }
            ["}"] => text += "}\n",
            [field, ..]
                if open == Some("Scalars")
                    && field.ends_with(':')
                    && !BUILT_IN.contains(&field.trim_end_matches(':')) =>
            {
                text += &format!("scalar {}\n", field.trim_end_matches(':'));
            }
            [field, kind] if field.ends_with(':') && !field.starts_with("__") && open != Some("Scalars") => {
                let kind = graphql_type(kind.trim_end_matches(';'));
                // A field that may be left out, yet not be null, has a default.
                let kind = if field.ends_with("?:") { kind.trim_end_matches('!').to_owned() } else { kind };
                objects
                    .entry(open.unwrap().to_owned())
                    .or_default()
                    .push((field.trim_end_matches(['?', ':']).to_owned(), kind));
            }
            _ => {}
        }
    }

    let mut inputs = BTreeSet::new();
    let mut unvisited: Vec<_> = objects.keys().filter(|name| name.ends_with("Args")).cloned().collect();
    while let Some(name) = unvisited.pop() {
        if let Some(fields) = objects.get(&name).filter(|_| inputs.insert(name.clone())) {
            unvisited.extend(fields.iter().map(|(_, kind)| kind.trim_matches(['[', ']', '!']).to_owned()));
        }
    }
    let list =
        |fields: &Fields| fields.iter().map(|(name, kind)| format!("{name}: {kind} ")).collect::<String>();
    for (name, fields) in objects.iter().filter(|(name, _)| !name.ends_with("Args")) {
        let with_arguments = |(field, kind): &(String, String)| {
            let arguments = objects.get(&format!("{name}{}{}Args", field[..1].to_uppercase(), &field[1..]));
            (
                format!("{field}{}", arguments.map(|it| format!("({})", list(it))).unwrap_or_default()),
                kind.clone(),
            )
        };
        let is_unused_input =
            fields.iter().any(|(_, kind)| inputs.contains(kind.trim_matches(['[', ']', '!'])));
        text += &match (inputs.contains(name), is_unused_input) {
            (true, _) => format!("input {name} {{ {} }}\n", list(fields)),
            (false, true) => format!("scalar {name}\n"),
            (false, false) => {
                format!("type {name} {{ {} }}\n", list(&fields.iter().map(with_arguments).collect()))
            }
        };
    }
    text
}

fn graphql_type(typescript: &str) -> String {
    match typescript.strip_suffix('>').and_then(|it| it.split_once('<')) {
        Some(("Array", inner)) => format!("[{}]!", graphql_type(inner)),
        Some((_, inner)) => graphql_type(inner).trim_end_matches('!').to_owned(),
        None => format!("{}!", typescript.trim_start_matches("Scalars[\"").trim_end_matches("\"]")),
    }
}
