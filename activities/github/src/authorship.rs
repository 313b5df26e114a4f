//! A text counts as its author's only if they wrote it.
//!
//! Any writer, and any App or token that may write issues, can edit what someone else wrote, and REST goes on naming
//! the first author. Its times are whole seconds, so they do not even show every edit. Only GraphQL names the editor.

use std::sync::LazyLock;

use anyhow::Context;
use moka::sync::Cache;
use rig_lifecycle::{
    marker::{Kind, Marker},
    names::digest,
};
use serde::Deserialize;
use serde_json::json;

use crate::{
    RepoApi, Result,
    model::{Actor, Writing},
};

const MAX_REMEMBERED: u64 = 50_000;
const MAX_NODES: usize = 100;
const QUERY: &str = "query($ids:[ID!]!){nodes(ids:$ids){... on Comment\
                     {body lastEditedAt author{__typename login} editor{__typename login}}}}";

/// Whether each version of a text is its author's. So GitHub is asked once for each, and waiting stays free. rig's
/// accounts share it, because the dev account reads what the reviewer's has written.
static VERDICTS: LazyLock<Cache<(String, String), bool>> = LazyLock::new(|| Cache::new(MAX_REMEMBERED));

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Node {
    body: String,
    last_edited_at: Option<jiff::Timestamp>,
    author: Option<Actor>,
    editor: Option<Actor>,
}

impl RepoApi {
    /// Empties each text that someone other than its author edited last.
    pub(crate) async fn keep_own_words<'a>(
        &self,
        writings: impl Iterator<Item = &'a mut Writing>,
    ) -> Result<()> {
        let (verdicts, mut unknown) = (&VERDICTS, Vec::new());
        for writing in writings.filter(|it| could_steer(&it.body)) {
            match verdicts.get(&version(writing)) {
                Some(true) => {}
                Some(false) => writing.body.clear(),
                None => unknown.push(writing),
            }
        }
        for batch in unknown.chunks_mut(MAX_NODES) {
            let ids: Vec<_> = batch.iter().map(|it| &it.node_id).collect();
            let nodes = self.graphql(QUERY, json!({ "ids": ids })).await?["nodes"].take();
            let nodes: Vec<Node> =
                serde_json::from_value(nodes).context("cannot read who wrote the comments")?;
            let mut nodes = nodes.into_iter();
            for writing in batch {
                let node = nodes.next().context("GitHub left out a comment")?;
                let is_own =
                    node.last_edited_at.is_none() || (node.editor.is_some() && node.editor == node.author);
                // The two reads may have seen different versions, and the answer is about the second's.
                if node.body.trim() == writing.body.trim() {
                    verdicts.insert(version(writing), is_own);
                }
                writing.body = if is_own { node.body } else { String::new() };
            }
        }
        Ok(())
    }

    /// For what this account has just written.
    pub(crate) fn note_own_words(&self, writing: &Writing) {
        VERDICTS.insert(version(writing), true);
    }
}

/// rig rewrites a status comment at every step, and whatever one says can only stop it.
fn could_steer(body: &str) -> bool {
    !body.is_empty() && Marker::split(body).is_none_or(|(marker, _)| marker.kind != Kind::Status)
}

fn version(writing: &Writing) -> (String, String) {
    (writing.node_id.clone(), digest(&writing.body))
}
