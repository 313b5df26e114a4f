//! Few images have socat, which leads to the proxy. So the worker lends its own, with the libraries that it needs.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use anyhow::{Context, Result};
use tokio::process::Command;

use crate::{
    folders::{self, open_folder},
    process,
};

pub(super) const INSIDE: &str = "/rig/bridge";
/// A folder and a file to lay over private ones.
pub(super) const EMPTY: &str = "empty";
pub(super) const UNREADABLE: &str = "unreadable";

pub(super) async fn copy_to(folder: &Path) -> Result<()> {
    let socat = which::which("socat").context("install the package socat")?;
    folders::remove(folder).await?;
    ["", "bin", "lib", EMPTY].iter().try_for_each(|name| open_folder(&folder.join(name)))?;
    fs::File::create(folder.join(UNREADABLE))?.set_permissions(Permissions::from_mode(0o000))?;
    fs::copy(&socat, folder.join("lib/socat"))?;

    let mut ldd = Command::new("ldd");
    ldd.arg(&socat);
    let (listed, mut loader) = (process::run(ldd, &[]).await?.stdout, String::new());
    for library in String::from_utf8_lossy(&listed).split_whitespace().filter(|it| it.starts_with('/')) {
        let name = library.rsplit('/').next().unwrap_or_default();
        fs::copy(library, folder.join("lib").join(name))?;
        if name.starts_with("ld-") {
            loader = format!("{INSIDE}/lib/{name} --library-path {INSIDE}/lib");
        }
    }
    let script = folder.join("bin/socat");
    fs::write(&script, format!("#!/bin/sh\nexec {loader} {INSIDE}/lib/socat \"$@\"\n"))?;
    Ok(fs::set_permissions(script, Permissions::from_mode(0o755))?)
}
