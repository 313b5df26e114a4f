//! A checkpoint holds what another host needs to resume a session: its transcript, commits and uncommitted work.
//!
//! Each is stored in `checkpoints/REPO/ITEM/ATTEMPT/EPOCH/COUNT/`. They share the Git LFS files in `…/ATTEMPT/lfs/`.

use rig_git::{LargeFile, Mirror, Snapshot, WorkingCopy};
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rig_lifecycle::{
    calls::Turn,
    names::{Attempt, Key, Sha},
    settings::model_choice::AgentName,
};
use rig_store::Store;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const ROOT: &str = "checkpoints";
const MANIFEST: &str = "manifest.json";
const TRANSCRIPT: &str = "transcript.jsonl";
const PACK: &str = "commits.pack";
const LARGE_FILES: &str = "lfs";

/// The manifest is written last, so that a half-written checkpoint is never found.
#[derive(Serialize, Deserialize)]
struct Manifest {
    turn: u32,
    #[serde(default)]
    agent: AgentName,
    /// The head, and the commit of the working tree.
    work: Option<(Sha, Sha)>,
    /// This maps each part's name to its checksum, so that damage is noticed on loading.
    sha256: BTreeMap<String, String>,
}

/// A place identifies a checkpoint by the epoch of its run and its number within that run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place(pub u32, pub u32);

pub(super) struct Checkpoint {
    /// Whose transcript it is.
    pub agent: AgentName,
    pub transcript: Vec<u8>,
    pub work: Option<Snapshot>,
}

/// This reads and writes the checkpoints of one attempt.
pub(super) struct Checkpoints<'a> {
    pub store: &'a Store,
    pub attempt: &'a Attempt,
}

pub(crate) fn folder(attempt: &Attempt) -> Key {
    Key(format!("{ROOT}/{}", attempt.path()))
}

/// Returns the folder of each attempt that has checkpoints, and the key that exists once that attempt has ended.
pub(crate) async fn all_folders(store: &Store) -> Result<BTreeSet<(Key, Key)>> {
    let keys = |name: String| {
        let path = name.splitn(4, '/').take(3).collect::<Vec<_>>().join("/");
        (Key(format!("{ROOT}/{path}")), Attempt::key_at(&path, crate::keys::ENDING))
    };
    Ok(store.names_under(&Key(ROOT.into())).await?.into_iter().map(keys).collect())
}

impl Checkpoints<'_> {
    /// Returns the newest checkpoint from an earlier try of this turn, or else the one that the workflow names.
    pub async fn newest_for(&self, turn: &Turn) -> Result<Option<Place>> {
        for place in self.places().await?.into_iter().rev().filter(|place| place.0 < turn.epoch) {
            let is_of_this_turn =
                async || anyhow::Ok(self.manifest(place).await?.is_some_and(|it| it.turn == turn.number));
            if Some(place.0) == turn.checkpoint
                || (Some(place.0) > turn.checkpoint && is_of_this_turn().await?)
            {
                return Ok(Some(place));
            }
        }
        Ok(None)
    }

    pub async fn newest(&self) -> Result<Option<Place>> {
        Ok(self.places().await?.pop_last())
    }

    /// Imports a commit from the checkpoint of this epoch if necessary. Returns whether the mirror now has it.
    pub async fn import(&self, epoch: u32, mirror: &Mirror, commit: &Sha) -> Result<bool> {
        if mirror.has(commit).await? {
            return Ok(true);
        }
        if let Some(place) = self.places().await?.into_iter().rfind(|place| place.0 == epoch)
            && let Some(work) = self.load(place).await?.and_then(|checkpoint| checkpoint.work)
        {
            mirror.import(&work.pack, &work.uncommitted).await?;
        }
        mirror.has(commit).await
    }

    /// Saves a checkpoint, and deletes this run's earlier ones and those older than the one that the workflow names.
    pub async fn save(&self, turn: &Turn, count: u32, checkpoint: Checkpoint) -> Result<()> {
        let place = Place(turn.epoch, count);
        self.write(place, turn.number, checkpoint).await?;
        // An earlier try that Temporal gave up on may yet turn out to have finished the turn.
        let is_spent = |old: &Place| (old.0 == turn.epoch && *old < place) || Some(old.0) < turn.checkpoint;
        for old in self.places().await?.into_iter().filter(is_spent) {
            self.store.delete_under(&self.part(old, "")).await?;
        }
        Ok(())
    }

    pub async fn write(
        &self,
        place: Place,
        turn: u32,
        Checkpoint { agent, transcript, work }: Checkpoint,
    ) -> Result<()> {
        let (work, pack) = work.map(|it| ((it.head, it.uncommitted), it.pack)).unzip();
        let mut manifest = Manifest { turn, agent, work, sha256: BTreeMap::new() };
        let parts = [(TRANSCRIPT, transcript)].into_iter().chain(pack.map(|pack| (PACK, pack)));
        let writes = parts.map(|(name, bytes)| {
            manifest.sha256.insert(name.into(), hex::encode(Sha256::digest(&bytes)));
            async move { self.store.put_bytes(&self.part(place, name), bytes).await }
        });
        futures::future::try_join_all(writes).await?;
        self.store.put(&self.part(place, MANIFEST), &manifest).await
    }

    /// Returns `None` if a part is missing or damaged.
    pub async fn load(&self, place: Place) -> Result<Option<Checkpoint>> {
        let Some(Manifest { agent, work, sha256, .. }) = self.manifest(place).await? else {
            return Ok(None);
        };
        let mut parts = BTreeMap::new();
        for (name, digest) in sha256 {
            match self.store.find_bytes(&self.part(place, &name)).await? {
                Some(bytes) if hex::encode(Sha256::digest(&bytes)) == digest => {
                    parts.insert(name, Vec::from(bytes))
                }
                _ => return Ok(None),
            };
        }
        let work = work.zip(parts.remove(PACK)).map(|((head, uncommitted), pack)| Snapshot {
            head,
            uncommitted,
            pack,
        });
        Ok(parts.remove(TRANSCRIPT).map(|transcript| Checkpoint { agent, transcript, work }))
    }

    pub async fn save_large_files(&self, git: &WorkingCopy<'_>) -> Result<()> {
        let saved = self.large_file_ids().await?;
        for id in git.new_large_files().await?.into_iter().filter(|id| !saved.contains(id)) {
            let file = git.large_file(&id).await?;
            self.store.put_bytes(&self.key(&format!("{LARGE_FILES}/{}", file.id)), file.bytes).await?;
        }
        Ok(())
    }

    pub async fn large_file_ids(&self) -> Result<Vec<String>> {
        self.store.names_under(&self.key(LARGE_FILES)).await
    }

    pub async fn large_file(&self, id: &str) -> Result<LargeFile> {
        let bytes = self.store.find_bytes(&self.key(&format!("{LARGE_FILES}/{id}"))).await?;
        Ok(LargeFile::new(bytes.unwrap_or_default().into()))
    }

    /// Lists the attempt's checkpoints, oldest first.
    async fn places(&self) -> Result<BTreeSet<Place>> {
        let place = |name: String| match name.split('/').collect::<Vec<_>>()[..] {
            [epoch, count, MANIFEST] => Some(Place(epoch.parse().ok()?, count.parse().ok()?)),
            _ => None,
        };
        Ok(self.store.names_under(&folder(self.attempt)).await?.into_iter().filter_map(place).collect())
    }

    async fn manifest(&self, place: Place) -> Result<Option<Manifest>> {
        let bytes = self.store.find_bytes(&self.part(place, MANIFEST)).await?;
        Ok(bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }

    fn part(&self, Place(epoch, count): Place, name: &str) -> Key {
        self.key(&format!("{epoch}/{count}/{name}"))
    }

    fn key(&self, name: &str) -> Key {
        Key(format!("{}/{name}", folder(self.attempt).0))
    }
}
