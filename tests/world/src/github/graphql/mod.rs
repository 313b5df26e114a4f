//! GraphQL, for what REST lacks. An object is JSON with its plain fields; those that take arguments
//! are looked up by `queries`, or carried out by `mutations`, when a document selects them.

mod document;
mod mutations;
mod queries;

use serde_json::{Value, json};

use self::document::Field;
use super::{
    call::{Answer, Call, Refusal, ok},
    callers::{Caller, Grant},
    forge::Forge,
};

/// Makes its field null, and adds to the reply's `errors`.
struct FieldError {
    kind: &'static str,
    message: String,
}

type Resolved = Result<Value, FieldError>;

impl FieldError {
    fn not_found(what: String) -> Self {
        Self { kind: "NOT_FOUND", message: format!("Could not resolve to {what}.") }
    }

    fn unsupported(kind: &str, field: &str) -> Self {
        Self { kind: "UNSUPPORTED", message: format!("The stand-in has no field '{field}' on type '{kind}'") }
    }

    fn unprocessable(message: &str) -> Self {
        Self { kind: "UNPROCESSABLE", message: message.to_owned() }
    }

    fn forbidden(caller: &Caller) -> Self {
        let message = match caller.grant {
            Grant::Installation(_) => "Resource not accessible by integration".to_owned(),
            _ => format!("{} does not have the correct permissions", caller.account.login),
        };
        Self { kind: "FORBIDDEN", message }
    }
}

pub fn answer(forge: &mut Forge, call: &Call) -> Answer {
    if !matches!(call.caller.grant, Grant::User(_) | Grant::Installation(_)) {
        return Err(Refusal::new(401, "This endpoint requires you to be authenticated."));
    }
    let (root, selection) =
        match document::read(call.text("query").unwrap_or_default(), &call.body["variables"]) {
            Ok(checked) => checked,
            Err(error) => return ok(json!({ "errors": [{ "message": error.to_string() }] })),
        };
    let mut execution = Execution { caller: &call.caller, path: Vec::new(), errors: Vec::new() };
    let mut reply = json!({ "data": execution.select(forge, &root, &json!({}), &selection) });
    if !execution.errors.is_empty() {
        reply["errors"] = execution.errors.into();
    }
    forge.catch_up(call.actor())?;
    ok(reply)
}

struct Execution<'a> {
    caller: &'a Caller,
    path: Vec<Value>,
    errors: Vec<Value>,
}

impl Execution<'_> {
    fn select(&mut self, forge: &mut Forge, kind: &str, value: &Value, selection: &[Field]) -> Value {
        match value {
            Value::Array(items) => (items.iter().enumerate())
                .map(|(index, item)| {
                    self.within(index.into(), |this| this.select(forge, kind, item, selection))
                })
                .collect(),
            Value::Object(_) => {
                // An object that names its repo has its fields looked up there.
                let repo = value["repo"].as_u64().unwrap_or(forge.repo.id);
                let entry = |field: &Field| {
                    let read =
                        |this: &mut Self| forge.visit(repo, |forge| this.field(forge, kind, value, field));
                    (field.key.clone(), self.within(json!(field.key), read))
                };
                selection.iter().map(entry).collect()
            }
            _ => Value::Null,
        }
    }

    fn field(&mut self, forge: &mut Forge, parent_kind: &str, parent: &Value, field: &Field) -> Value {
        let kind = &field.kind;
        if field.selection.is_empty() && parent.get(&field.name).is_some() {
            return parent[&field.name].clone();
        }
        let resolved = match parent_kind {
            "Mutation" => mutations::run(forge, self.caller, &field.name, &field.arguments["input"]),
            _ => queries::resolve(forge, self.caller, parent_kind, parent, field),
        };
        match resolved {
            Ok(value) => self.select(forge, kind, &value, &field.selection),
            Err(FieldError { kind, message }) => {
                self.errors.push(json!({ "type": kind, "path": self.path, "message": message }));
                Value::Null
            }
        }
    }

    fn within(&mut self, step: Value, read: impl FnOnce(&mut Self) -> Value) -> Value {
        self.path.push(step);
        let value = read(self);
        self.path.pop();
        value
    }
}
