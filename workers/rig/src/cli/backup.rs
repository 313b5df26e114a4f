//! `rig backup` and `rig restore`: Temporal's database and the store of one machine, in a tar file.
//!
//! The workers' folders are left out, since a session comes back from its checkpoint in the store.

use std::{
    collections::HashSet,
    fs::{self, File, Permissions},
    io::{self, BufWriter, ErrorKind},
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use rig_config::Config;
use rig_store::is_staging_file;
use tar::{Archive, Builder, Header};
use tempfile::{NamedTempFile, TempDir, tempdir_in};
use walkdir::WalkDir;

use crate::{exit::Exit, telemetry::say, up::database::Database};

/// The last entry, without which a file was cut short.
const END: &str = "rig-backup-1";

#[derive(clap::Args)]
pub struct Backup {
    /// The tar file
    file: PathBuf,
}

impl Backup {
    pub fn write(self, config: &Config) -> Result<()> {
        let (database, store, file) =
            (Database::of(config), store_folder(config)?, std::path::absolute(&self.file)?);
        ensure!(
            database.file().exists(),
            "there is no {}; this command is for a machine where `rig up` runs Temporal, and docs/deployment.md covers a cluster",
            database.file().display()
        );
        let mut draft = NamedTempFile::new_in(file.parent().unwrap_or(&file))
            .with_context(|| format!("cannot write {}", file.display()))?;
        let (mut archive, mut added) = (Builder::new(BufWriter::new(&mut draft)), HashSet::new());

        // The store is copied before and after the database, so it has what that refers to even if a running turn
        // replaces a checkpoint meanwhile. The second pass catches up with the long first one.
        let scratch = tempdir_in(&database.folder)?;
        for _ in 0..2 {
            add_new_files(&mut archive, &store, &mut added)?;
        }
        database.copy_to(&scratch.path().join(Database::FILE))?;
        add_new_files(&mut archive, &store, &mut added)?;
        if let Some(version) = database.version() {
            fs::write(scratch.path().join(Database::VERSION), version)?;
        }
        archive.append_dir_all("temporal", scratch.path())?;
        let mut end = Header::new_gnu();
        end.set_size(0);
        archive.append_data(&mut end, END, io::empty())?;
        archive.into_inner()?.into_inner().map_err(|it| it.into_error())?;

        draft.as_file().sync_all()?;
        draft.persist(&file).with_context(|| format!("cannot write {}", file.display()))?;
        say(format_args!(
            "Wrote {}. Keep it private: it holds your code, the conversations and the secrets that rig made itself.",
            file.display()
        ));
        Ok(())
    }

    pub fn restore(self, config: &Config) -> Result<()> {
        let (temporal, store) = (Database::of(config).folder, store_folder(config)?);
        let (new_temporal, new_store) = (stage_for(&temporal)?, stage_for(&store)?);
        let unpack = || {
            for entry in Archive::new(File::open(&self.file)?).entries()? {
                let mut entry = entry?;
                let path = entry.path()?.into_owned();
                let stage = match path.components().next() {
                    _ if path == Path::new(END) => return Ok(()),
                    Some(Component::Normal(name)) if name == "temporal" => &new_temporal,
                    Some(Component::Normal(name)) if name == "store" => &new_store,
                    _ => bail!("it holds {}", path.display()),
                };
                entry.unpack_in(stage.path())?;
            }
            bail!("it is cut short")
        };
        let hint = || {
            format!("{} is not a whole file from `rig backup`, and nothing was restored", self.file.display())
        };
        unpack().with_context(hint).map_err(|why| Exit::BadInput.because(why))?;
        for (unpacked, target) in
            [(new_store.path().join("store"), store), (new_temporal.path().join("temporal"), temporal)]
        {
            fs::set_permissions(&unpacked, Permissions::from_mode(0o700))?;
            fs::rename(unpacked, target)?;
        }
        say("Restored. Make sure that the old rig has stopped, and then run `rig up`.");
        Ok(())
    }
}

fn store_folder(config: &Config) -> Result<PathBuf> {
    ensure!(config.store.url.is_none(), "the store is a bucket; docs/deployment.md says how to copy one");
    Ok(config.store_path())
}

fn add_new_files(
    archive: &mut Builder<impl io::Write>,
    store: &Path,
    added: &mut HashSet<PathBuf>,
) -> Result<()> {
    let is_gone = |error: &io::Error| error.kind() == ErrorKind::NotFound;
    for entry in WalkDir::new(store) {
        let path = match entry {
            // A file that grew while it was copied would outgrow its header, and nothing after it could be read.
            Ok(entry) if entry.file_type().is_file() && !is_staging_file(entry.file_name()) => {
                entry.into_path()
            }
            Err(error) if error.depth() == 0 || !error.io_error().is_some_and(is_gone) => {
                return Err(error.into());
            }
            _ => continue,
        };
        if added.insert(path.clone()) {
            match File::open(&path) {
                Err(error) if is_gone(&error) => {}
                file => {
                    archive.append_file(Path::new("store").join(path.strip_prefix(store)?), &mut file?)?
                }
            }
        }
    }
    Ok(())
}

/// A folder beside `target`, from which it can take that name once it is whole.
fn stage_for(target: &Path) -> Result<TempDir> {
    let is_free = target.read_dir().map_or(!target.exists(), |mut entries| entries.next().is_none());
    ensure!(
        is_free,
        "{} is not empty; stop rig and move it away, or restore to another `data_dir`",
        target.display()
    );
    let parent = target.parent().context("that is no place for rig's data")?;
    fs::DirBuilder::new().recursive(true).mode(0o700).create(parent)?;
    Ok(tempdir_in(parent)?)
}
