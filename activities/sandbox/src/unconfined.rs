//! `sandbox = "off"`.

use anyhow::Result;
use tokio::process::Command;

use crate::{
    Folder,
    sandbox::{Launch, Sandbox},
};

pub struct Unconfined;

impl Sandbox for Unconfined {
    fn shell(&self, launch: &Launch) -> Result<Command> {
        let mut command = Command::new("/bin/sh");
        command.env_clear().current_dir(launch.mounts.source(Folder::Clone));
        Ok(command)
    }

    fn hint(&self) -> &'static str {
        "It needs git, and `ps` from the package procps"
    }
}
