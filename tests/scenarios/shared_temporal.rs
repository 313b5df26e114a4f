//! One in-memory Temporal server for the whole test run, with a namespace for each story.

use std::{
    process::{Child, Command, Stdio},
    sync::{
        LazyLock,
        atomic::{AtomicU32, Ordering},
    },
};

use rig_temporal::Target;
use rig_world::{Port, Tools, eventually, temporal_server_args};

/// Runs the server until standard input closes, which happens however the test process ends.
const UNTIL_INPUT_CLOSES: &str = r#""$@" </dev/null & read -r _; kill -9 $!"#;

static SERVER: LazyLock<(Port, Child)> = LazyLock::new(|| {
    let port = Port::reserve().unwrap();
    let mut command = Command::new("/bin/sh");
    command.args(["-c", UNTIL_INPUT_CLOSES, "sh"]).arg(Tools::find().unwrap().temporal);
    command.args(temporal_server_args(port.address()));
    command.args(["--dynamic-config-value", r#"system.namespaceCacheRefreshInterval="500ms""#]);
    command.env_clear().env("HOME", env!("CARGO_TARGET_TMPDIR"));
    (port, command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
});

pub async fn new_namespace() -> Target {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let name = format!("story-{}", COUNT.fetch_add(1, Ordering::Relaxed));
    let address = SERVER.0.address().to_string();
    let mut create = tokio::process::Command::new(Tools::find().unwrap().temporal);
    create.args(["operator", "namespace", "create", "--namespace", &name, "--address", &address]);
    create.env_clear().env("HOME", env!("CARGO_TARGET_TMPDIR"));
    eventually("a namespace", async || create.output().await.unwrap().status.success().then_some(())).await;
    Target::plain(&address, &name)
}
