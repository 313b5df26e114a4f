//! The images that a writer attached to an issue, a comment or a message.

use anyhow::Result;
use rig_github::{Attached, RepoApi};
use rig_lifecycle::{
    calls::Image,
    names::{Attempt, Key, digest},
    settings::Service,
};

use crate::Conductor;
use bytes::Bytes;

/// For one text.
const MAX_IMAGES: usize = 8;
/// The model takes 5 MB, after base64.
pub const MAX_IMAGE_BYTES: usize = 3_750_000;
const MEDIA_TYPES: [&str; 4] = ["image/gif", "image/jpeg", "image/png", "image/webp"];

impl Conductor {
    /// One that cannot be had is left out, and the agent sees only its link.
    pub(crate) async fn keep_images(
        &self,
        api: &RepoApi,
        attempt: &Attempt,
        to: Attached,
        text: &str,
    ) -> Result<Vec<Image>> {
        if !text.contains("![") && !text.contains("<img") {
            return Ok(Vec::new());
        }
        let (urls, name) = (
            api.attached_images(to).await?,
            attempt.key(format!("images/{}", digest(&format!("{to:?}{text}")))),
        );
        self.keep_each(
            &name,
            urls.iter().map(|url| async { Ok(api.download(url, MAX_IMAGE_BYTES).await?) }).collect(),
        )
        .await
    }

    /// The same for the chat and Linear. `text` is the key of the words that the images belong to.
    pub(crate) async fn keep_forum_images(
        &self,
        service: Service,
        text: &Key,
        urls: &[String],
    ) -> Result<Vec<Image>> {
        let Some(forum) = self.forum(service) else { return Ok(Vec::new()) };
        self.keep_each(
            &Key(format!("{}-image", text.0)),
            urls.iter().map(|url| forum.download(url, MAX_IMAGE_BYTES)).collect(),
        )
        .await
    }

    async fn keep_each(
        &self,
        name: &Key,
        downloads: Vec<impl Future<Output = Result<Bytes>>>,
    ) -> Result<Vec<Image>> {
        let mut images = Vec::new();
        for (index, download) in downloads.into_iter().take(MAX_IMAGES).enumerate() {
            let Ok(bytes) =
                download.await.inspect_err(|error| tracing::warn!("an image is left out: {error:#}"))
            else {
                continue;
            };
            let Some(kind) = kind_of_image(&bytes) else {
                continue;
            };
            let key = Key(format!("{}-{index}", name.0));
            self.store.put_bytes(&key, bytes).await?;
            images.push(Image { media_type: kind.mime_type().into(), bytes: key });
        }
        Ok(images)
    }
}

/// `None` unless it is of a type that the model takes. None of those can hold a script.
pub fn kind_of_image(bytes: &[u8]) -> Option<infer::Type> {
    infer::get(bytes).filter(|kind| MEDIA_TYPES.contains(&kind.mime_type()))
}
