//! The dev server's SQLite file. The server never migrates it, so rig records which version of the CLI it is fit for.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use rig_config::Config;
use rusqlite::{Connection, OpenFlags, config::DbConfig};

pub struct Database {
    pub folder: PathBuf,
}

impl Database {
    pub const FILE: &str = "temporal.db";
    pub const VERSION: &str = "version";

    pub fn of(config: &Config) -> Self {
        Self { folder: config.data_dir.join("temporal") }
    }

    pub fn file(&self) -> PathBuf {
        self.folder.join(Self::FILE)
    }

    /// What `temporal --version` printed for the CLI that last opened it. rig's first release recorded none.
    pub fn version(&self) -> Option<String> {
        fs::read_to_string(self.folder.join(Self::VERSION)).ok()
    }

    pub fn set_version(&self, version: &str) -> Result<()> {
        Ok(fs::write(self.folder.join(Self::VERSION), version)?)
    }

    /// Copies it as it is at one moment, to a path that is free. A running server goes on meanwhile.
    pub fn copy_to(&self, copy: &Path) -> Result<()> {
        let copied = || {
            // With the right to write, SQLite first rolls back what a killed server left half done.
            let connection = Connection::open_with_flags(self.file(), OpenFlags::SQLITE_OPEN_READ_WRITE)?;
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
            connection.busy_timeout(Duration::from_secs(60))?;
            connection.execute("VACUUM INTO ?1", [copy.to_string_lossy()]).map(drop)
        };
        copied().with_context(|| format!("cannot copy {} to {}", self.file().display(), copy.display()))
    }
}
