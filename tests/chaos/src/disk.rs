//! A file system that can be made full.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Result, ensure};

/// Each worker copies the agents' CLIs there.
const ROOMY: &str = "size=6g";

pub struct SmallDisk(PathBuf);

impl SmallDisk {
    pub fn mount(folder: &Path) -> Result<Self> {
        fs::create_dir_all(folder)?;
        let options = format!("{ROOMY},mode=755,uid={}", rustix::process::getuid().as_raw());
        let mounted = as_root("mount").args(["-t", "tmpfs", "-o", &options, "tmpfs"]).arg(folder).status();
        ensure!(
            mounted.is_ok_and(|it| it.success()),
            "cannot mount a small disk; allow `sudo`, or pass --no-full-disk"
        );
        Ok(Self(folder.to_owned()))
    }

    /// Shrinks it to what it holds. That fails if it grows meanwhile.
    pub fn fill(&self) {
        let used = || rustix::fs::statvfs(&self.0).map_or(0, |it| (it.f_blocks - it.f_bfree) * it.f_frsize);
        assert!((0..100).any(|_| self.remount(&format!("size={}", used().max(1)))), "cannot shrink the disk");
    }

    pub fn free(&self) {
        assert!(self.remount(ROOMY), "cannot grow the disk");
    }

    fn remount(&self, size: &str) -> bool {
        let output = as_root("mount").args(["-o", &format!("remount,{size}")]).arg(&self.0).output();
        output.is_ok_and(|it| it.status.success())
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        as_root("umount").arg("--lazy").arg(&self.0).status().ok();
    }
}

fn as_root(program: &str) -> Command {
    if rustix::process::geteuid().is_root() {
        return Command::new(program);
    }
    let mut sudo = Command::new("sudo");
    sudo.args(["-n", program]);
    sudo
}
