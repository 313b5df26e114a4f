//! Codex's `config.toml`, which rig writes anew for each run.

use std::path::Path;

use anyhow::Result;
use rig_lifecycle::settings::model_choice::Role;
use rig_sandbox::Endpoint;
use serde_json::{Map, Value, json};

use crate::Run;

/// Holds the proxy's token, which stands in for the key.
pub(super) const TOKEN_VARIABLE: &str = "RIG_PROXY_TOKEN";

/// Each of these calls home, loads someone's code, costs extra, keeps the turn open, or hides a request from the proxy.
const FEATURES_OFF: [&str; 16] = [
    "api_key_model_discovery",
    "apps",
    "browser_use",
    "computer_use",
    "enable_request_compression",
    "fast_mode",
    "goals",
    "hooks",
    "image_generation",
    "model_catalog_lookup",
    "plugins",
    "shell_snapshot",
    "skill_mcp_dependency_install",
    "sleep_tool",
    "tool_suggest",
    "unbounded_connection_retries",
];

pub(super) fn config(run: &Run, proxy: &Endpoint, clone: &Path, servers: &[&str]) -> Result<String> {
    let is_developer = run.role == Role::Developer;
    let mut features: Map<_, _> = FEATURES_OFF.iter().map(|name| (name.to_string(), false.into())).collect();
    // With a shell, the code under review could run, and write its own verdict.
    features.insert("shell_tool".into(), is_developer.into());
    let server = |name: &&str| {
        let settings = json!({
            "url": proxy.server_url(name),
            "bearer_token_env_var": TOKEN_VARIABLE,
            "default_tools_approval_mode": "approve",
            "startup_timeout_sec": 30,
            "tool_timeout_sec": run.time_limit.as_secs(),
        });
        (name.to_string(), settings)
    };
    let config: Value = json!({
        "model_provider": "rig",
        "model_providers": { "rig": {
            "name": "rig",
            "base_url": proxy.model_url(),
            "env_key": TOKEN_VARIABLE,
            "wire_api": "responses",
            "request_max_retries": 2,
            "stream_max_retries": 2,
        } },
        // With "never", Codex refuses a command that it finds risky, such as any `rm -f`. So it asks, and rig agrees.
        "approval_policy": if is_developer { "on-request" } else { "never" },
        // rig's sandbox is the boundary. For a role that only reads, Codex's own also stops its tool for patches.
        "sandbox_mode": if is_developer { "danger-full-access" } else { "read-only" },
        // The clone's own settings could start commands. This also keeps out its AGENTS.md, which rig quotes instead.
        "projects": { clone.to_string_lossy(): { "trust_level": "untrusted" } },
        // A login shell would lose the PATH. The variables hold no credential of rig's, and the operator's are meant for it.
        "allow_login_shell": false,
        "shell_environment_policy": { "inherit": "all", "ignore_default_excludes": true },
        "web_search": "disabled",
        "check_for_update_on_startup": false,
        "analytics": { "enabled": false },
        "feedback": { "enabled": false },
        "otel": { "exporter": "none", "metrics_exporter": "none" },
        "agents": { "enabled": false },
        "skills": { "include_instructions": false, "bundled": { "enabled": false } },
        "tools": { "experimental_request_user_input": { "enabled": false } },
        "features": features,
        "mcp_servers": servers.iter().map(server).collect::<Map<_, _>>(),
    });
    Ok(toml::to_string(&config)?)
}
