//! What the dev agent is told of the place where it works.

use rig_sandbox::Caps;

use crate::dependencies::Tried;
use rig_lifecycle::text::code_block;

const ON_A_MAC: &str = "This is a Mac, and its sandbox does not nest. Give SwiftPM `--disable-sandbox`, and give xcodebuild \
     `-derivedDataPath \"$HOME/DerivedData\" -IDEPackageSupportDisableManifestSandbox=YES \
     -IDEPackageSupportDisablePluginExecutionSandbox=YES OTHER_SWIFT_FLAGS='$(inherited) -disable-sandbox'`.";
const ON_LINUX: &str = "This is Linux. You are not root, and cannot install system packages.";

pub(super) struct Environment<'a> {
    pub dependencies: &'a [Tried],
    pub listed_hosts: &'a [String],
    pub allowed_hosts: &'a [String],
    pub is_unconfined: bool,
    pub caps: Caps,
    pub max_minutes: u32,
    pub verify: Option<&'a str>,
}

impl Environment<'_> {
    pub fn describe(&self) -> String {
        let system = if cfg!(target_os = "macos") { ON_A_MAC } else { ON_LINUX };
        let (dependencies, network, caps, minutes) =
            (self.dependencies(), self.network(), self.caps.describe(), self.max_minutes);
        let verify = self.verify.map(|command| {
            format!(
                "\nrig pushes a commit only if this passes on a clean checkout of it, so run it \
                 first:\n\n{}\n",
                code_block("sh", command)
            )
        });
        format!(
            "# This machine\n\n{system} You can write to the clone, `$HOME` and `$TMPDIR`. Your work lasts \
             between turns. What git ignores, and `$HOME`, are made anew whenever rig fetches the \
             dependencies again.\n\n{dependencies}\n\n{network}\n\nA turn may take {minutes} minutes, and \
             one command may take all of that, so give a command that could hang a timeout. A server or a \
             database that you start with `&`, its output sent to a file, runs until the turn ends. \
             Together your processes may use {caps}; past that, they are all ended.\n{}",
            verify.unwrap_or_default()
        )
    }

    fn dependencies(&self) -> String {
        if self.dependencies.is_empty() {
            return "rig fetched no dependencies, so install any that you need.".into();
        }
        let lines: String =
            self.dependencies.iter().map(|it| format!("\n- {}", it.summary().escape_debug())).collect();
        format!(
            "rig ran the steps that fetch the dependencies, on the base's code, perhaps at an earlier \
             commit. So build again whatever they compiled of the repo itself. Their first Python \
             environment is on your PATH. What your branch adds, you install.\n{}",
            lines.replace("\\'", "'")
        )
    }

    fn network(&self) -> String {
        if self.is_unconfined {
            return "The network is open.".into();
        }
        let mut text = "Your network is the proxy in your environment. The package managers are set up to \
                        download through it from this worker's registries, and nothing can be published."
            .to_owned();
        for (hosts, how) in [(self.allowed_hosts, "download from"), (self.listed_hosts, "reach")] {
            if !hosts.is_empty() {
                text += &format!(" You can also {how} {}.", hosts.join(", "));
            }
        }
        text + " Any other host is refused. If you cannot do without one, end with `blocked` and name it: a \
                maintainer can open it with `/rig allow HOST`."
    }
}
