//! Checks a document against GitHub's published schema, and reads it as a tree of fields.

use std::sync::LazyLock;

use anyhow::{Result, anyhow};
use apollo_compiler::executable::{Selection, SelectionSet};
use apollo_compiler::request::coerce_variable_values;
use apollo_compiler::validation::Valid;
use apollo_compiler::{ExecutableDocument, Schema, ast};
use serde_json::{Value, json};

use crate::Tools;

/// It breaks a few of the specification's rules about deprecation, so it is not validated itself.
static SCHEMA: LazyLock<Valid<Schema>> = LazyLock::new(|| {
    let file = Tools::find().unwrap().package_file("@octokit/graphql-schema/schema.graphql");
    let schema = Schema::parse(std::fs::read_to_string(file).unwrap(), "github.graphql");
    Valid::assume_valid(schema.unwrap_or_else(|it| it.partial))
});

pub struct Field {
    /// Its alias, or else its name.
    pub key: String,
    pub name: String,
    /// The name of its type.
    pub kind: String,
    /// An object, with the values of variables filled in.
    pub arguments: Value,
    /// Empty for a scalar.
    pub selection: Vec<Field>,
}

/// Answers with the name of the operation's type, and its fields.
pub fn read(text: &str, variables: &Value) -> Result<(String, Vec<Field>)> {
    let document = ExecutableDocument::parse_and_validate(&SCHEMA, text, "request")
        .map_err(|it| anyhow!("{}", it.errors))?;
    let operation = document.operations.get(None).map_err(|it| anyhow!("{}", it.message()))?;
    let given = serde_json::from_value(variables.clone()).unwrap_or_default();
    let variables =
        coerce_variable_values(&SCHEMA, operation, &given).map_err(|it| anyhow!("{}", it.message()))?;
    Ok((operation.object_type().to_string(), fields(&document, &operation.selection_set, &json!(*variables))))
}

/// A fragment counts whatever type it is for, since the stand-in's lists hold one kind of thing each.
fn fields(document: &ExecutableDocument, selections: &SelectionSet, variables: &Value) -> Vec<Field> {
    let read = |selection: &Selection| match selection {
        Selection::Field(field) => vec![Field {
            key: field.response_key().to_string(),
            name: field.name.to_string(),
            kind: field.ty().inner_named_type().to_string(),
            arguments: field
                .arguments
                .iter()
                .map(|it| (it.name.as_str(), value(&it.value, variables)))
                .collect(),
            selection: fields(document, &field.selection_set, variables),
        }],
        Selection::InlineFragment(fragment) => fields(document, &fragment.selection_set, variables),
        Selection::FragmentSpread(it) => {
            fields(document, &document.fragments[&it.fragment_name].selection_set, variables)
        }
    };
    selections.selections.iter().flat_map(read).collect()
}

fn value(written: &ast::Value, variables: &Value) -> Value {
    match written {
        ast::Value::Variable(name) => variables[name.as_str()].clone(),
        ast::Value::Enum(name) => name.as_str().into(),
        ast::Value::String(text) => text.as_str().into(),
        ast::Value::List(items) => items.iter().map(|it| value(it, variables)).collect(),
        ast::Value::Object(pairs) => {
            pairs.iter().map(|(name, it)| (name.as_str(), value(it, variables))).collect()
        }
        literal => serde_json::from_str(&literal.to_string()).unwrap_or_default(),
    }
}
