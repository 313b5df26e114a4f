//! One session's folders, and running things in them.

use std::{
    fs::{self, File, TryLockError},
    ops::{Deref, DerefMut},
    os::unix::fs::chown,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::Duration,
};

use anyhow::{Context, Result};
use futures::{FutureExt, future::BoxFuture};
use rig_lifecycle::calls::Cap;
use tokio::process::Command;
use uuid::Uuid;

use crate::{
    Access, Endpoint, Folder, Host, Proxy, Purpose, Routes, Running,
    caps::Monitor,
    container::Container,
    folders::{self, Mounts, open_folder},
    process::{self, Output},
    sandbox::{Launch, Sandbox},
};

/// Tools would otherwise phone home, and be reported as trying a host that is not allowed.
const QUIET_TOOLS: [(&str, &str); 8] = [
    ("DOTNET_CLI_TELEMETRY_OPTOUT", "1"),
    ("DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE", "true"),
    ("DOTNET_NOLOGO", "1"),
    ("NEXT_TELEMETRY_DISABLED", "1"),
    ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
    ("RUSTUP_AUTO_INSTALL", "0"),
    ("npm_config_audit", "false"),
    ("npm_config_update_notifier", "false"),
];

pub struct Workspace {
    pub(crate) host: Arc<Host>,
    pub(crate) mounts: Mounts,
    session: Uuid,
    access: Access,
    variables: Vec<(String, String)>,
    container: OnceLock<Container>,
    /// An agent's CLI has no lock of its own: two resumes of one session would both run.
    _lock: File,
}

/// A command for [`Workspace::spawn`], which its caller gives arguments and variables.
pub struct Confined {
    command: Command,
    purpose: Purpose,
}

impl Workspace {
    pub(crate) async fn open(host: Arc<Host>, session: Uuid, mounts: Mounts, access: Access) -> Result<Self> {
        let lock = loop {
            open_folder(&mounts.session)?;
            let lock = File::create(mounts.session.join("lock"))?;
            match lock.try_lock() {
                Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(100)).await,
                other => break other.map(|()| lock)?,
            }
        };
        host.sandbox.prepare(&mounts)?;
        let workspace = Self {
            host,
            mounts,
            session,
            access,
            variables: Vec::new(),
            container: OnceLock::new(),
            _lock: lock,
        };
        workspace.empty(&[Folder::Tmp]).await?;
        Ok(workspace)
    }

    pub fn session(&self) -> Uuid {
        self.session
    }

    pub fn access(&self) -> &Access {
        &self.access
    }

    /// For the worker's own notes on the session. No sandbox can write there.
    pub fn note_file(&self, name: &str) -> PathBuf {
        self.mounts.session.join(name)
    }

    /// Where a folder is for the processes inside.
    pub fn path(&self, folder: Folder) -> PathBuf {
        self.host.sandbox.path(&self.mounts, folder)
    }

    /// Tells that without the cost of starting a sandbox.
    pub fn is_empty(&self, folder: Folder) -> Result<bool> {
        Ok(self.mounts.source(folder).read_dir()?.next().is_none())
    }

    /// From now on, whatever runs the project's own code runs in a container of this image. A Mac has no containers,
    /// and nor has a worker whose sandbox is off.
    pub async fn use_image(&self, name: &str, may_pull: bool) -> Result<()> {
        if !self.host.sandbox.has_namespaces() || self.container.get().is_some() {
            return Ok(());
        }
        let (engine, context) = (&self.host.engine, || format!("cannot use the image `{name}`"));
        let container = engine.container(name, may_pull).await.with_context(context)?;
        let image = self.container.get_or_init(|| container);
        if !engine.has_worked(image) {
            let check = r#"for tool in bash git grep sed; do command -v $tool || { echo "it lacks $tool" >&2; exit 1; }; done"#;
            self.script(Purpose::Setup, check, &[], &[]).await.context(image.hint()).with_context(context)?;
            engine.note_working(image);
        }
        Ok(())
    }

    /// Names what provides a tool, so that the answer changes when the tool is installed or upgraded.
    pub fn identify_tool(&self, name: &str) -> Option<String> {
        self.container.get().map(|it| it.image_id.clone()).or_else(|| self.host.identify_tool(name))
    }

    /// For every command from now on.
    pub fn set_variable(&mut self, name: String, value: String) {
        self.variables.push((name, value));
    }

    pub async fn wipe(&self) -> Result<()> {
        self.empty(&Folder::WRITABLE).await
    }

    /// Empties the folder of the agent's CLI, and keeps the work.
    pub async fn forget_session(&self) -> Result<()> {
        self.empty(&[Folder::Agent]).await
    }

    pub async fn delete(self) -> Result<()> {
        folders::remove(&self.mounts.session).await
    }

    /// One at a time, since each writes its socket and settings to the same folder.
    pub async fn start_proxy(&self, routes: Routes) -> Result<Proxy> {
        Proxy::start(self, routes).await.context("cannot start the sandbox's proxy")
    }

    /// `/bin/sh` with no proxy, ready for its arguments.
    pub fn shell(&self, purpose: Purpose) -> Result<Confined> {
        self.sandboxed(purpose, None, None)
    }

    /// A program from outside the sandbox, or else `/bin/sh`, with the proxy and ready for its arguments.
    pub fn command(&self, purpose: Purpose, program: Option<&Path>, proxy: &Endpoint) -> Result<Confined> {
        let mut command = self.sandboxed(purpose, program, Some(proxy))?;
        command.args(["-c", include_str!("scripts/launch.sh"), "sh"]).arg(self.path(Folder::Proxy));
        let max_threads = self.host.caps().max_threads();
        command.arg(proxy.bridges.join(" ")).args([max_threads.to_string(), purpose.builds().to_string()]);
        command.arg(program.map_or("/bin/sh".into(), |it| self.host.sandbox.program_path(it)));
        if purpose.builds() {
            // Apple's tools find the home folder, and so DerivedData, by this.
            command.env("CFFIXED_USER_HOME", self.path(Folder::Home));
            command.envs(QUIET_TOOLS).envs(&proxy.variables).envs(&self.access.env);
        }
        Ok(command)
    }

    /// Runs a program from outside the sandbox to its end, with no network, and answers with what it printed.
    pub async fn ask(&self, program: &Path, argument: &str) -> Result<String> {
        let mut command = self.sandboxed(Purpose::Reviewer, Some(program), None)?;
        command.args(["-c", r#"exec "$@""#, "sh"]).arg(self.host.sandbox.program_path(program)).arg(argument);
        self.run(command, &[]).await?.text()
    }

    /// Runs one of rig's own scripts with no network, and answers with what it printed.
    pub async fn script(
        &self,
        purpose: Purpose,
        script: &str,
        args: &[&str],
        input: &[u8],
    ) -> Result<Vec<u8>> {
        let mut command = self.shell(purpose)?;
        command.args(["-c", script, "sh"]).args(args);
        // No hook, monitor or settings that the agent may have written.
        command.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_COUNT", "2");
        command.env("GIT_CONFIG_KEY_0", "core.hooksPath").env("GIT_CONFIG_VALUE_0", "/dev/null");
        command.env("GIT_CONFIG_KEY_1", "core.fsmonitor").env("GIT_CONFIG_VALUE_1", "false");
        self.run(command, input).await?.bytes()
    }

    /// Runs a script as `setup` is run, within the caps. Passing one, or the time limit, is a failure like any other.
    pub async fn run_setup(&self, script: &str, proxy: &Endpoint) -> Result<Output> {
        let mut command = self.command(Purpose::Setup, None, proxy)?;
        command.args(["-ec", script]);
        let (mut running, exceeded) = self.spawn_capped(command).await?;
        let printed = process::last_words(running.child.stderr.take());
        let ending = async {
            let ended = tokio::select! {
                output = process::finish(&mut running.child, &[]) => {
                    output.map_err(|error| format!("rig ended it: {error:#}"))
                }
                cap = exceeded => {
                    let caps = self.host.caps().describe();
                    Err(format!("rig ended it for its use of {}. It may use {caps}.", cap.resource()))
                }
            };
            running.end().await.map(|_| ended)
        };
        let (ended, stderr) = tokio::try_join!(ending, async { Ok(printed.await) })?;
        Ok(match ended {
            Ok(output) => Output { stderr, ..output },
            Err(why) => {
                Output { code: None, stdout: Vec::new(), stderr: format!("{stderr}\n{why}").trim().into() }
            }
        })
    }

    pub fn spawn(&self, Confined { command, purpose }: Confined) -> Result<Running> {
        self.sandbox(purpose).spawn(command)
    }

    /// Also answers with a future that completes when the tree has passed a cap. The caller then ends the tree.
    pub async fn spawn_capped(&self, command: Confined) -> Result<(Running, BoxFuture<'static, Cap>)> {
        let monitor = Monitor::new(self.host.caps(), self.mounts.session.clone()).await?;
        let mut running = self.spawn(command)?;
        let (child, root) = (running.child.id().context("it ended at once")?, running.root.take());
        let exceeded = async move {
            let id = match root {
                Some(command) => wait_for_id(command).await,
                None => child,
            };
            monitor.exceeded(id).await
        };
        Ok((running, exceeded.boxed()))
    }

    async fn run(&self, command: Confined, input: &[u8]) -> Result<Output> {
        process::finish(&mut self.spawn(command)?.child, input).await
    }

    /// rig's own commands and the roles that only read stay out of a repo's image, whose programs could forge a verdict.
    fn sandbox(&self, purpose: Purpose) -> &dyn Sandbox {
        match self.container.get().filter(|_| purpose.builds()) {
            Some(container) => container,
            None => &*self.host.sandbox,
        }
    }

    fn sandboxed(
        &self,
        purpose: Purpose,
        program: Option<&Path>,
        proxy: Option<&Endpoint>,
    ) -> Result<Confined> {
        let (Host { toolchains, settings, network, .. }, sandbox) = (&*self.host, self.sandbox(purpose));
        let shown_toolchains = (!sandbox.has_own_toolchains()).then_some(toolchains);
        let mut readable: Vec<_> =
            shown_toolchains.iter().flat_map(|it| &it.readable).chain(&self.access.read).collect();
        let mut private: Vec<_> = settings.private.iter().chain(&toolchains.credentials).collect();
        readable.extend(proxy.iter().flat_map(|proxy| &proxy.readable));
        readable.extend(network.certificate_files.iter().filter(|_| purpose.is_server()));
        // Read each time, since a login may have written a token since the last command.
        let with_credentials = crate::registries::Registries::read(&settings.environment).private;
        private.extend(&with_credentials);
        let mut command = sandbox.shell(&Launch {
            mounts: &self.mounts,
            purpose,
            program,
            proxy,
            readable: readable.into_iter().map(PathBuf::as_path).collect(),
            private: private.into_iter().map(PathBuf::as_path).collect(),
            own_ports: settings.own_servers.iter().map(|server| server.port).collect(),
            simulators: self.access.simulators,
        })?;
        if let Some(toolchains) = shown_toolchains {
            command.env("PATH", &toolchains.path).envs(&toolchains.env);
        }
        command.env("LANG", "C.UTF-8").envs(self.variables.iter().cloned());
        if purpose.is_server() {
            command.env("HOME", self.path(Folder::ServerHome)).envs(process::network_variables());
        } else {
            command.env("HOME", self.path(Folder::Home)).env("TMPDIR", self.path(Folder::Tmp));
        }
        Ok(Confined { command, purpose })
    }

    /// Also makes any folder that is missing.
    async fn empty(&self, emptied: &[Folder]) -> Result<()> {
        let user = self.host.sandbox.other_user();
        for folder in Folder::WRITABLE {
            let path = self.mounts.source(folder);
            if emptied.contains(&folder) {
                folders::remove(&path).await?;
            }
            fs::create_dir_all(&path)?;
            chown(&path, user, user)?;
        }
        Ok(())
    }
}

impl Deref for Confined {
    type Target = Command;

    fn deref(&self) -> &Command {
        &self.command
    }
}

impl DerefMut for Confined {
    fn deref_mut(&mut self) -> &mut Command {
        &mut self.command
    }
}

/// Runs the command until it prints a process's id.
async fn wait_for_id(mut command: Command) -> u32 {
    loop {
        tokio::time::sleep(Duration::from_millis(250)).await;
        let printed = command.output().await.map(|it| it.stdout).unwrap_or_default();
        if let Ok(id @ 1..) = String::from_utf8_lossy(&printed).trim().parse() {
            return id;
        }
    }
}
