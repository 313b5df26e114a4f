//! Claude Code's command line. Every flag is passed on every run, since a session remembers none.

use anyhow::Result;
use rig_lifecycle::settings::model_choice::Role;
use rig_sandbox::{Confined, Folder, Purpose};
use serde_json::{Map, json};

use super::Claude;
use crate::Conversation;

/// Holds the proxy's token, so that the MCP settings, which are an argument, need only name it.
const TOKEN_VARIABLE: &str = "RIG_PROXY_TOKEN";
const VARIABLES: [(&str, &str); 6] = [
    // Otherwise the CLI snapshots the clone before and after each command, for a diff that only its own screen shows.
    ("CLAUDE_CODE_BASH_EDIT_DIFF", "0"),
    // Otherwise `@path` in an issue inlines that file.
    ("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1"),
    // One of the CLI's own would hold the turn open. A command that ends in `&` still lasts until the turn ends.
    ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1"),
    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    ("CLAUDE_CODE_MAX_RETRIES", "4"),
    ("DISABLE_AUTOUPDATER", "1"),
];

impl Claude {
    pub(super) fn command(&self, conversation: &Conversation) -> Result<Confined> {
        let Conversation { workspace, run, proxy, tools, remote_servers, .. } = conversation;
        let purpose = if run.role == Role::Developer { Purpose::Developer } else { Purpose::Reviewer };
        let mut command = workspace.command(purpose, Some(&self.program), proxy)?;
        if run.role == Role::Developer {
            // rig's sandbox is the boundary, so the CLI's own prompts and sandbox would only get in the way.
            command.args(["--tools", "Bash,Read,Edit,Write,Grep,Glob", "--dangerously-skip-permissions"]);
            command.env("IS_SANDBOX", "1");
            // Loads the clone's CLAUDE.md, but not its hooks or servers.
            command.arg("--add-dir").arg(workspace.path(Folder::Clone));
            command.env("CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD", "1");
            let whole_turn = run.time_limit.as_millis().to_string();
            command.env("BASH_DEFAULT_TIMEOUT_MS", &whole_turn).env("BASH_MAX_TIMEOUT_MS", &whole_turn);
        } else {
            command.args(["--tools", "Read,Grep,Glob", "--permission-mode", "dontAsk", "--restricted"]);
        }
        command.args(["-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"]);
        command.args(["--permission-prompts", "none", "--disable-slash-commands"]);
        command.args(["--setting-sources", "", "--settings", r#"{"cleanupPeriodDays":36500}"#]);

        let through_the_worker = tools.keys().map(|name| (*name, json!({ "type": "sdk", "name": name })));
        let headers = json!({ "Authorization": format!("Bearer ${{{TOKEN_VARIABLE}}}") });
        let through_the_proxy = (remote_servers.iter()).map(|name| {
            (*name, json!({ "type": "http", "url": proxy.server_url(name), "headers": headers }))
        });
        let servers: Map<_, _> =
            through_the_worker.chain(through_the_proxy).map(|(name, it)| (name.to_owned(), it)).collect();
        let allowed: Vec<_> = servers.keys().map(|name| format!("mcp__{name}")).collect();
        command.args(["--strict-mcp-config", "--mcp-config", &json!({ "mcpServers": servers }).to_string()]);
        command.args(["--allowedTools", &allowed.join(",")]);

        let instructions = format!(
            "{}\n\nGive the structured output by calling the StructuredOutput tool.",
            run.instructions
        );
        command.args(["--system-prompt-snapshot", "off", "--append-system-prompt", &instructions]);
        command.args(["--json-schema", &run.schema.to_string()]);
        command
            .args([if run.resume { "--resume" } else { "--session-id" }, &workspace.session().to_string()]);
        command.args(["--max-turns", &self.settings.max_calls.to_string()]);
        command.args(run.choice.model.iter().map(|name| format!("--model={name}")));
        // Claude Code refuses to fall back to the model that it has.
        let fallback = self.settings.fallback.iter().filter(|it| Some(*it) != run.choice.model.as_ref());
        command.args(fallback.map(|name| format!("--fallback-model={name}")));
        command.args(run.choice.effort.iter().map(|effort| format!("--effort={effort}")));

        // The CLI words its requests by the kind of sign-in, so the placeholder is of the same kind.
        let is_subscription = self.settings.credential.is_subscription();
        command
            .env(if is_subscription { "CLAUDE_CODE_OAUTH_TOKEN" } else { "ANTHROPIC_API_KEY" }, &proxy.token);
        command.env("ANTHROPIC_BASE_URL", proxy.model_url()).env(TOKEN_VARIABLE, &proxy.token);
        command.env("CLAUDE_CONFIG_DIR", workspace.path(Folder::Agent));
        command.env("CLAUDE_CODE_TMPDIR", workspace.path(Folder::Tmp)).envs(VARIABLES);
        Ok(command)
    }
}
