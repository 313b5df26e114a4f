//! Checks a request against the schema, and answers it from records in JSON. What has no record there is refused.

use std::sync::Mutex;

use apollo_compiler::ExecutableDocument;
use apollo_compiler::resolvers::{Execution, FieldError, ObjectValue, ResolveInfo, ResolvedValue};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{schema::SCHEMA, workspace::Workspace};

const DEFAULT_PAGE: u64 = 50;
const MAX_PAGE: u64 = 250;

/// `Err` says how the request departs from the schema.
pub fn execute(workspace: &Mutex<Workspace>, request: &Value) -> Result<Value, String> {
    let query = request["query"].as_str().unwrap_or_default();
    let document = ExecutableDocument::parse_and_validate(&SCHEMA, query, "request")
        .map_err(|it| it.errors.to_string())?;
    let variables = serde_json::from_value(request["variables"].clone()).unwrap_or_default();
    let name =
        document.operations.get(None).map_err(|it| it.message().to_string())?.object_type().to_string();
    let root = Root { name, workspace };
    let answer = Execution::new(&SCHEMA, &document).raw_variable_values(&variables).execute_sync(&root);
    Ok(json!(answer.map_err(|it| it.message().to_string())?))
}

struct Root<'a> {
    name: String,
    workspace: &'a Mutex<Workspace>,
}

struct Record {
    name: String,
    fields: Value,
}

impl ObjectValue for Root<'_> {
    fn type_name(&self) -> &str {
        &self.name
    }

    fn resolve_field<'a>(&'a self, info: &'a ResolveInfo<'a>) -> Result<ResolvedValue<'a>, FieldError> {
        let value = self.workspace.lock().unwrap().root_field(info.field_name(), &json!(info.arguments()));
        resolve(value.map_err(|message| FieldError { message })?, info)
    }
}

impl ObjectValue for Record {
    fn type_name(&self) -> &str {
        &self.name
    }

    fn resolve_field<'a>(&'a self, info: &'a ResolveInfo<'a>) -> Result<ResolvedValue<'a>, FieldError> {
        resolve(
            self.fields.get(info.field_name()).cloned().ok_or_else(|| self.unknown_field_error(info))?,
            info,
        )
    }
}

fn resolve<'a>(value: Value, info: &'a ResolveInfo<'a>) -> Result<ResolvedValue<'a>, FieldError> {
    let name = info.field_definition().ty.inner_named_type().to_string();
    Ok(match value {
        Value::Array(all) if name.ends_with("Connection") => {
            let fields = page(all, &json!(info.arguments())).map_err(|message| FieldError { message })?;
            ResolvedValue::object(Record { name, fields })
        }
        Value::Array(all) => {
            ResolvedValue::list(all.into_iter().map(|it| resolve(it, info)).collect::<Result<Vec<_>, _>>()?)
        }
        fields @ Value::Object(_) => ResolvedValue::object(Record { name, fields }),
        leaf => ResolvedValue::leaf(leaf),
    })
}

/// The newest first.
fn page(mut all: Vec<Value>, arguments: &Value) -> Result<Value, String> {
    let size = Some(arguments["first"].as_u64().unwrap_or(DEFAULT_PAGE))
        .filter(|it| *it <= MAX_PAGE)
        .ok_or("first is too large")?;
    all.retain(|record| matches(record, &arguments["filter"]));
    all.reverse();
    let start = all.iter().position(|it| it["id"] == arguments["after"]).map_or(0, |index| index + 1);
    let nodes: Vec<_> = all.iter().skip(start).take(size as usize).collect();
    let info = json!({ "hasNextPage": start + nodes.len() < all.len(), "endCursor": nodes.last().map(|it| &it["id"]) });
    Ok(json!({ "nodes": nodes, "pageInfo": info }))
}

fn matches(value: &Value, filter: &Value) -> bool {
    let list = |it: &Value| it.as_array().cloned().unwrap_or_default();
    let time = |it: &Value| it.as_str().unwrap().parse::<Timestamp>().unwrap();
    filter.as_object().into_iter().flatten().all(|(key, wanted)| match key.as_str() {
        "and" => list(wanted).iter().all(|filter| matches(value, filter)),
        "or" => list(wanted).iter().any(|filter| matches(value, filter)),
        "some" => list(value).iter().any(|item| matches(item, wanted)),
        "eq" => value == wanted,
        "eqIgnoreCase" => value.to_string().eq_ignore_ascii_case(&wanted.to_string()),
        "in" => list(wanted).contains(value),
        "nin" => !list(wanted).contains(value),
        "gt" => time(value) > time(wanted),
        field => matches(
            value.get(field).unwrap_or_else(|| panic!("the stand-in cannot filter by {field}")),
            wanted,
        ),
    })
}
