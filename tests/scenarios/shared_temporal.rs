//! In-memory Temporal servers that stories share, with a namespace each.

use std::{
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex},
};

use rig_temporal::Target;
use rig_world::{Port, TEMPORAL_SERVER_ENV, Tools, eventually, temporal_server_args};

/// A server keeps reporting the metrics of every namespace that it has had, and so grows slower with each.
const STORIES_FOR_EACH_SERVER: u32 = 16;

/// Runs the server until standard input closes, which happens however the test process ends.
const UNTIL_INPUT_CLOSES: &str = r#""$@" </dev/null & read -r _; kill -9 $!; wait"#;

/// It runs until its last story drops it.
pub struct Server {
    port: Port,
    shell: Child,
}

impl Server {
    fn start() -> Arc<Self> {
        let port = Port::reserve().unwrap();
        let mut command = Command::new("/bin/sh");
        command.args(["-c", UNTIL_INPUT_CLOSES, "sh"]).arg(Tools::find().unwrap().temporal);
        command.args(temporal_server_args(port.address()));
        command.args(["--dynamic-config-value", r#"system.namespaceCacheRefreshInterval="500ms""#]);
        command.env_clear().env("HOME", env!("CARGO_TARGET_TMPDIR")).envs(TEMPORAL_SERVER_ENV);
        let shell =
            command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        Arc::new(Self { port, shell })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes its input first.
        self.shell.wait().unwrap();
    }
}

pub async fn new_namespace() -> (Target, Arc<Server>) {
    static NEWEST: Mutex<(u32, Option<Arc<Server>>)> = Mutex::new((0, None));
    let (name, server) = {
        let (count, server) = &mut *NEWEST.lock().unwrap();
        server.take_if(|_| count.is_multiple_of(STORIES_FOR_EACH_SERVER));
        *count += 1;
        (format!("story-{count}"), server.get_or_insert_with(Server::start).clone())
    };
    let address = server.port.address().to_string();
    let mut create = tokio::process::Command::new(Tools::find().unwrap().temporal);
    create.args(["operator", "namespace", "create", "--namespace", &name, "--address", &address]);
    create.env_clear().env("HOME", env!("CARGO_TARGET_TMPDIR"));
    eventually("a namespace", async || create.output().await.unwrap().status.success().then_some(())).await;
    (Target::plain(&address, &name), server)
}
