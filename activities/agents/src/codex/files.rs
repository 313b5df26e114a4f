//! Without its shell Codex has no tool that reads a file, so a role that only reads is given these.

use anyhow::{Result, bail};
use async_trait::async_trait;
use rig_sandbox::{Purpose, Workspace};
use serde_json::{Value, json};

use crate::Tools;

/// Codex cuts a tool's answer at about 10,000 tokens.
const MAX_ANSWER_BYTES: usize = 30_000;

pub(super) struct Files<'a>(pub &'a Workspace);

#[async_trait]
impl Tools for Files<'_> {
    async fn answer(&self, request: Value) -> Option<Value> {
        let (id, params) = (request.get("id")?, &request["params"]);
        let result = match request["method"].as_str()? {
            "initialize" => json!({
                "protocolVersion": params["protocolVersion"],
                "capabilities": { "tools": {} },
                "serverInfo": { "name": "rig", "version": env!("CARGO_PKG_VERSION") },
            }),
            "tools/list" => list(),
            "tools/call" => {
                let called = self.call(params["name"].as_str()?, &params["arguments"]).await;
                let is_error = called.is_err();
                let text = called.unwrap_or_else(|error| error.to_string());
                json!({ "content": [{ "type": "text", "text": text }], "isError": is_error })
            }
            _ => {
                return Some(
                    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": -32601, "message": "Method not found" } }),
                );
            }
        };
        Some(json!({ "jsonrpc": "2.0", "id": id, "result": result }))
    }
}

impl Files<'_> {
    async fn call(&self, tool: &str, input: &Value) -> Result<String> {
        let (command, argument) = match tool {
            "read_file" => (
                r#"[ -f "$1" ] || { echo "there is no such file" >&2; exit 1; }; grep -an '' <"$1" | tail -n "+$2""#,
                input["first_line"].as_u64().unwrap_or(1).to_string(),
            ),
            "search" => (
                r#"git grep -InE -e "$2" -- "$1" 2>&1"#,
                input["pattern"].as_str().unwrap_or_default().into(),
            ),
            "list_files" => (r#"git ls-files -- "$1" 2>&1"#, String::new()),
            _ => bail!("there is no such tool"),
        };
        let path = input["path"].as_str().filter(|it| !it.is_empty()).unwrap_or(".");
        let script = format!("{command} | head -c {MAX_ANSWER_BYTES}");
        let bytes = self.0.script(Purpose::Reviewer, &script, &[path, &argument], &[]).await?;
        let note = match bytes.len() {
            0 => "Nothing was found.",
            MAX_ANSWER_BYTES => "\n[There is more. Ask for a later line, or for less.]",
            _ => "",
        };
        Ok(format!("{}{note}", String::from_utf8_lossy(&bytes)))
    }
}

fn list() -> Value {
    let tool = |name: &str, description: &str, properties: Value, required: &[&str]| json!({ "name": name, "description": description, "inputSchema": { "type": "object", "properties": properties, "required": required } });
    let within = json!({ "type": "string", "description": "A folder, a file or a glob. By default, the whole repository." });
    let pattern = json!({ "type": "string", "description": "An extended regular expression." });
    json!({ "tools": [
        tool("read_file", "Read a file of the repository, with line numbers.", json!({ "path": { "type": "string" }, "first_line": { "type": "integer" } }), &["path"]),
        tool("search", "Find the lines of the repository that match.", json!({ "pattern": pattern, "path": within }), &["pattern"]),
        tool("list_files", "List the repository's files.", json!({ "path": within }), &[]),
    ] })
}
