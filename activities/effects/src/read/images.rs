//! The images that a writer attached to an issue or a comment.

use anyhow::Result;
use rig_github::{Attached, RepoApi};
use rig_lifecycle::{
    calls::Image,
    names::{Attempt, digest},
};

use crate::Conductor;

/// For one text.
const MAX_IMAGES: usize = 8;
/// The model takes 5 MB, after base64.
const MAX_BYTES: usize = 3_750_000;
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
        let mut images = Vec::new();
        for (index, url) in api.attached_images(to).await?.iter().take(MAX_IMAGES).enumerate() {
            let bytes = api
                .download(url, MAX_BYTES)
                .await
                .inspect_err(|error| tracing::warn!("an image is left out: {error}"));
            let Ok(bytes) = bytes else { continue };
            let Some(kind) = infer::get(&bytes).filter(|kind| MEDIA_TYPES.contains(&kind.mime_type())) else {
                continue;
            };
            let key = attempt.key(format!("images/{}-{index}", digest(&format!("{to:?}{text}"))));
            self.store.put_bytes(&key, bytes).await?;
            images.push(Image { media_type: kind.mime_type().into(), bytes: key });
        }
        Ok(images)
    }
}
