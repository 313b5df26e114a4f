//! The store: text, checkpoints and turn records, by key. A key is written once.

mod versions;

use std::{
    ffi::OsStr, fs::DirBuilder, io::ErrorKind, os::unix::fs::DirBuilderExt, sync::Arc, time::Duration,
    time::SystemTime,
};

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use object_store::{
    Certificate, ClientOptions, Error, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, RetryConfig,
    aws::AmazonS3Builder, local::LocalFileSystem, path::Path, prefix::PrefixStore,
};
use rig_lifecycle::{mask::Mask, names::Key};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use url::Url;

const RIG_ID: &str = "rig-id";
/// A release that changes what keys mean raises this, and migrates the store.
const FORMAT: u32 = 1;

/// All text between people and the agent goes through here as JSON, so this is where secrets are masked.
#[derive(Clone)]
pub struct Store {
    objects: Arc<dyn ObjectStore>,
    /// The same as `objects`, if that is a folder.
    files: Option<LocalFileSystem>,
    mask: Arc<Mask>,
}

/// Its credentials come from the standard `AWS_` variables.
pub struct Bucket<'a> {
    /// `s3://bucket` or `s3://bucket/prefix`.
    pub url: &'a Url,
    pub endpoint: Option<&'a Url>,
    pub region: Option<&'a str>,
    /// In PEM, for an endpoint with a certificate of the operator's own.
    pub authority: Option<&'a [u8]>,
}

impl Store {
    pub fn in_bucket(bucket: &Bucket, mask: Arc<Mask>) -> Result<Self> {
        let mut client = ClientOptions::new()
            .with_allow_http(bucket.endpoint.is_some_and(|it| it.scheme() == "http"))
            .with_timeout(Duration::from_secs(300));
        for certificate in
            bucket.authority.map(Certificate::from_pem_bundle).transpose()?.into_iter().flatten()
        {
            client = client.with_root_certificate(certificate);
        }
        let retries =
            RetryConfig { max_retries: 5, retry_timeout: Duration::from_secs(30), ..RetryConfig::default() };
        let mut s3 = AmazonS3Builder::from_env()
            .with_bucket_name(bucket.url.host_str().unwrap_or_default())
            .with_client_options(client)
            .with_retry(retries);
        if let Some(endpoint) = bucket.endpoint {
            s3 = s3.with_endpoint(endpoint.as_str().trim_end_matches('/'));
        }
        if let Some(region) = bucket.region {
            s3 = s3.with_region(region);
        }
        let s3 = s3.build().with_context(|| format!("cannot use {} as the store", bucket.url))?;
        Ok(Self { objects: Arc::new(PrefixStore::new(s3, bucket.url.path())), files: None, mask })
    }

    pub fn in_folder(folder: &std::path::Path, mask: Arc<Mask>) -> Result<Self> {
        let hint = || {
            format!(
                "cannot use {} as the store; set `store.path` to a folder that rig may write",
                folder.display()
            )
        };
        DirBuilder::new().recursive(true).mode(0o700).create(folder).with_context(hint)?;
        let files = LocalFileSystem::new_with_prefix(folder).with_context(hint)?;
        let files = files.with_fsync(true).with_automatic_cleanup(true);
        Ok(Self { objects: Arc::new(files.clone()), files: Some(files), mask })
    }

    pub fn mask(&self) -> &Mask {
        &self.mask
    }

    /// The first writer wins, so a retry or a stale worker changes nothing.
    pub async fn put_bytes(&self, key: &Key, bytes: impl Into<Bytes>) -> Result<()> {
        match self.objects.put_opts(&path(key), bytes.into().into(), PutMode::Create.into()).await {
            Ok(_) => Ok(()),
            // S3's 409, for a write that raced with another, comes as the same error, and neither write may have won.
            Err(Error::AlreadyExists { .. }) if self.has(key).await? => Ok(()),
            Err(error) => Err(error).with_context(|| format!("cannot write {} to the store", key.0)),
        }
    }

    pub async fn put(&self, key: &Key, value: &impl Serialize) -> Result<()> {
        self.put_bytes(key, self.masked(value)?).await
    }

    /// The value that the first writer gave.
    pub async fn first<T: Serialize + DeserializeOwned>(&self, key: &Key, value: &T) -> Result<T> {
        self.put(key, value).await?;
        self.get(key).await
    }

    pub async fn has(&self, key: &Key) -> Result<bool> {
        match self.objects.head(&path(key)).await {
            Ok(_) => Ok(true),
            Err(Error::NotFound { .. }) => Ok(false),
            Err(error) => Err(error).with_context(|| format!("cannot read {} from the store", key.0)),
        }
    }

    fn masked(&self, value: &impl Serialize) -> Result<String> {
        let mut value = serde_json::to_value(value)?;
        self.mask.json(&mut value);
        Ok(value.to_string())
    }

    pub async fn find_bytes(&self, key: &Key) -> Result<Option<Bytes>> {
        match async { self.objects.get(&path(key)).await?.bytes().await }.await {
            Ok(bytes) => Ok(Some(bytes)),
            Err(Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(error).with_context(|| format!("cannot read {} from the store", key.0)),
        }
    }

    pub async fn find<T: DeserializeOwned>(&self, key: &Key) -> Result<Option<T>> {
        // The reader may know a secret that the writer did not.
        let parse = |bytes: Bytes| {
            let mut value: Value = serde_json::from_slice(&bytes)?;
            self.mask.json(&mut value);
            serde_json::from_value(value)
        };
        let parsed = self.find_bytes(key).await?.map(parse);
        parsed.transpose().with_context(|| format!("{} in the store is damaged", key.0))
    }

    pub async fn get<T: DeserializeOwned>(&self, key: &Key) -> Result<T> {
        self.find(key)
            .await?
            .with_context(|| format!("{} is not in the store; do all rig processes share one?", key.0))
    }

    /// The keys under a prefix, without it.
    pub async fn names_under(&self, prefix: &Key) -> Result<Vec<String>> {
        names(prefix, self.objects.list(Some(&path(prefix)))).await
    }

    /// Only those that sort after `name`.
    pub async fn names_after(&self, prefix: &Key, name: &str) -> Result<Vec<String>> {
        let offset = path(&Key(format!("{}/{name}", prefix.0)));
        names(prefix, self.objects.list_with_offset(Some(&path(prefix)), &offset)).await
    }

    /// The key must exist.
    pub async fn written_at(&self, key: &Key) -> Result<SystemTime> {
        Ok(self.objects.head(&path(key)).await?.last_modified.into())
    }

    pub async fn delete_under(&self, prefix: &Key) -> Result<()> {
        let failure = || format!("cannot delete {} from the store", prefix.0);
        let found = self.objects.list(Some(&path(prefix))).map_ok(|object| object.location).boxed();
        let mut deletions = self.objects.delete_stream(found);
        while let Some(deleted) = deletions.next().await {
            match deleted {
                Ok(_) | Err(Error::NotFound { .. }) => {}
                Err(error) => return Err(error).with_context(failure),
            }
        }
        // A write that a kill cut short leaves a staging file, which no listing shows.
        let Some(files) = &self.files else { return Ok(()) };
        match tokio::fs::remove_dir_all(files.path_to_filesystem(&path(prefix))?).await {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error).with_context(failure),
            _ => Ok(()),
        }
    }

    /// What tells this rig from another that serves the same repo. The conductor makes it.
    pub async fn rig_id(&self) -> Result<String> {
        let (probe, key) = (Key("written-once".into()), Key(RIG_ID.into()));
        for value in [true, false] {
            self.put(&probe, &value).await?;
        }
        ensure!(
            self.get::<bool>(&probe).await?,
            "the store overwrites a key that exists; rig needs one that honours `If-None-Match` on a PUT"
        );
        self.first(&key, &uuid::Uuid::new_v4().simple().to_string()[..12].to_owned()).await
    }

    /// Notes this build's format in a new store, and refuses a store that a later build has migrated.
    pub async fn check_format(&self) -> Result<()> {
        let newest = self
            .names_under(&Key("format".into()))
            .await?
            .iter()
            .filter_map(|name| name.parse::<u32>().ok())
            .max();
        match newest {
            None => self.put(&Key(format!("format/{FORMAT}")), &true).await,
            Some(FORMAT) => Ok(()),
            Some(other) => {
                bail!("the store has format {other}, and this rig knows only {FORMAT}; upgrade rig here")
            }
        }
    }

    pub async fn find_rig_id(&self) -> Result<Option<String>> {
        self.find(&Key(RIG_ID.into())).await
    }

    /// A secret that all who see the store share, made by whoever asks first.
    pub async fn shared_secret(&self, name: &str) -> Result<String> {
        let key = Key(name.into());
        self.put_bytes(&key, uuid::Uuid::new_v4().simple().to_string()).await?;
        Ok(String::from_utf8(self.find_bytes(&key).await?.context("the store lost a key")?.into())?)
    }
}

/// Whether a file in a store's folder is a write that has not finished. The `#` of a key is escaped there.
pub fn is_staging_file(name: &OsStr) -> bool {
    name.as_encoded_bytes().contains(&b'#')
}

async fn names(prefix: &Key, listing: BoxStream<'_, Result<ObjectMeta, Error>>) -> Result<Vec<String>> {
    let objects: Vec<_> =
        listing.try_collect().await.with_context(|| format!("cannot list {} in the store", prefix.0))?;
    let folder = format!("{}/", prefix.0);
    Ok(objects.iter().filter_map(|it| it.location.as_ref().strip_prefix(&folder).map(String::from)).collect())
}

fn path(key: &Key) -> Path {
    Path::from(key.0.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_key_is_written_once_and_deleted_with_its_folder() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::in_folder(folder.path(), Arc::default()).unwrap();
        let (inside, beside) = (Key("items/1/a".into()), Key("items/12/a".into()));
        for (key, text) in [(&inside, "first"), (&inside, "second"), (&beside, "other")] {
            store.put(key, &text).await.unwrap();
        }
        assert_eq!(store.get::<String>(&inside).await.unwrap(), "first");

        std::fs::write(folder.path().join("items/1/cut-short#1"), "").unwrap();
        store.delete_under(&Key("items/1".into())).await.unwrap();
        assert!(!folder.path().join("items/1").exists());
        assert_eq!(store.find::<String>(&inside).await.unwrap(), None);
        assert_eq!(store.get::<String>(&beside).await.unwrap(), "other");
        assert_eq!(store.rig_id().await.unwrap(), store.rig_id().await.unwrap());
    }

    #[tokio::test]
    async fn a_write_that_s3_refuses_as_a_conflict_is_not_taken_for_written() {
        use axum::{http::StatusCode, routing::put};
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let s3 = AmazonS3Builder::new()
            .with_endpoint(format!("http://{}", listener.local_addr().unwrap()))
            .with_allow_http(true)
            .with_bucket_name("rig")
            .with_skip_signature(true)
            .with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() });
        let answers = put(async || StatusCode::CONFLICT).head(async || StatusCode::NOT_FOUND);
        tokio::spawn(axum::serve(listener, axum::Router::new().route("/rig/key", answers)).into_future());
        let store = Store { objects: Arc::new(s3.build().unwrap()), files: None, mask: Arc::default() };

        let error = store.put_bytes(&Key("key".into()), "text").await.unwrap_err();
        assert!(format!("{error:#}").contains("409"), "{error:#}");
    }
}
