//! What changes is a folder of numbered versions, each written once.

use anyhow::{Context, Result};
use object_store::{Error, PutMode};
use rig_lifecycle::names::Key;
use serde::{Serialize, de::DeserializeOwned};

use crate::{Store, path};

fn key(folder: &Key, number: u32) -> Key {
    Key(format!("{}/{number:06}", folder.0))
}

impl Store {
    /// 0 if there is none. The first is 1, and there are no gaps.
    pub async fn count_versions(&self, folder: &Key) -> Result<u32> {
        Ok(self.names_under(folder).await?.iter().filter_map(|name| name.parse().ok()).max().unwrap_or(0))
    }

    pub async fn version<T: DeserializeOwned>(&self, folder: &Key, number: u32) -> Result<Option<T>> {
        self.find(&key(folder, number)).await
    }

    pub async fn newest<T: DeserializeOwned>(&self, folder: &Key) -> Result<Option<T>> {
        match self.count_versions(folder).await? {
            0 => Ok(None),
            number => self.version(folder, number).await,
        }
    }

    /// Adds `value` unless it is the newest version already. Answers with its number.
    pub async fn set<T>(&self, folder: &Key, value: &T) -> Result<u32>
    where
        T: Clone + PartialEq + Serialize + DeserializeOwned,
    {
        self.change(folder, |newest: Option<T>| Ok((newest.as_ref() != Some(value)).then(|| value.clone())))
            .await
    }

    /// Adds what `change` makes of the newest version, unless that is `None`. If another writer comes first, `change`
    /// is given theirs. Answers with the number of the newest.
    pub async fn change<T: Serialize + DeserializeOwned>(
        &self,
        folder: &Key,
        change: impl Fn(Option<T>) -> Result<Option<T>>,
    ) -> Result<u32> {
        let mut number = self.count_versions(folder).await?;
        while let Some(changed) = change(self.version(folder, number).await?)? {
            number += 1;
            let (place, bytes) = (path(&key(folder, number)), self.masked(&changed)?);
            match self.objects.put_opts(&place, bytes.into(), PutMode::Create.into()).await {
                Err(Error::AlreadyExists { .. }) => {}
                put => {
                    return put.map(|_| number).with_context(|| format!("cannot write {place} to the store"));
                }
            }
        }
        Ok(number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn no_change_is_lost_to_another() {
        let folder = tempfile::tempdir().unwrap();
        let (store, key) =
            (Store::in_folder(folder.path(), Default::default()).unwrap(), Key("count".into()));
        let add_one = |_| store.change(&key, |count: Option<u32>| Ok(Some(count.unwrap_or(0) + 1)));
        futures::future::try_join_all((0..10).map(add_one)).await.unwrap();
        assert_eq!(store.newest(&key).await.unwrap(), Some(10));
        assert_eq!([store.set(&key, &10).await.unwrap(), store.set(&key, &1).await.unwrap()], [10, 11]);
    }
}
