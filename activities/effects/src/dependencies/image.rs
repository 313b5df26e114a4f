//! The image that a repo is built in.

use anyhow::{Context, Result};
use rig_git::Mirror;
use rig_lifecycle::names::Sha;
use rig_sandbox::Workspace;
use serde::Deserialize;

/// In the place of an image's name, this lets the repo name one.
const OF_THE_REPO: &str = "devcontainer";
const FILES: [&str; 2] = [".devcontainer/devcontainer.json", ".devcontainer.json"];

/// Nothing else in the file counts, since its mounts, arguments and commands would reach outside the sandbox.
#[derive(Deserialize)]
struct DevContainer {
    image: Option<String>,
}

/// Has the workspace build in the repo's image, if the operator has given it one. A branch that nobody has
/// approved may not have the worker pull from a host of its choice.
pub(crate) async fn use_image(
    workspace: &Workspace,
    mirror: &Mirror,
    trunk: &Sha,
    is_approved: bool,
) -> Result<()> {
    let mut image = workspace.access().image.clone();
    let is_the_repos = image.take_if(|it| it.eq_ignore_ascii_case(OF_THE_REPO)).is_some();
    if is_the_repos {
        let files = mirror.files(trunk).await?;
        if let Some(file) = FILES.into_iter().find(|file| files.iter().any(|it| it == file)) {
            image = image_in(&mirror.read(trunk, file).await?)
                .with_context(|| format!("{file} cannot be read"))?;
        }
    }
    match image {
        Some(image) => workspace.use_image(&image, is_approved || !is_the_repos).await,
        None => Ok(()),
    }
}

fn image_in(text: &str) -> Result<Option<String>> {
    Ok(json5::from_str::<DevContainer>(text)?.image)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_file_may_have_comments_and_may_name_no_image() {
        let typed = "\u{feff}// Our tools.\r\n{ /* Pinned. */ \"image\": \"rust:1\", \"runArgs\": [\"--privileged\",],\r\n}";
        assert_eq!(image_in(typed).unwrap().as_deref(), Some("rust:1"));
        assert_eq!(image_in(r#"{ "build": { "context": ".." } }"#).unwrap(), None);
    }
}
