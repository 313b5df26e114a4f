//! The items, group by group and page by page.

use anyhow::Result;
use futures::future::try_join_all;
use rig_lifecycle::watch::Watch;
use rig_proto::{ItemGroup, ItemPage, ListItemsRequest, Phase};
use rig_temporal::Selection;
use tonic::Status;

use super::{Api, repo_name};

const PAGE_SIZE: usize = 50;
/// The board shows these groups in order. An item that asks, awaits approval or is blocked is in the first.
const GROUPS: [&str; 10] = [
    Watch::ATTENTION,
    Phase::Working.name(),
    Phase::Checking.name(),
    Phase::Merging.name(),
    Phase::Smoke.name(),
    Phase::Paused.name(),
    Phase::Parked.name(),
    Phase::Queued.name(),
    Phase::Done.name(),
    Phase::Cancelled.name(),
];

impl Api {
    pub(super) async fn board(&self, request: ListItemsRequest) -> Result<ItemPage> {
        if let Some(page) = self.caches.boards.get(&request) {
            return Ok(page);
        }
        let page = self.read_board(&request).await?;
        self.caches.boards.insert(request, page.clone());
        Ok(page)
    }

    async fn read_board(&self, ListItemsRequest { repos, cursor }: &ListItemsRequest) -> Result<ItemPage> {
        let (temporal, repos) =
            (&self.effects.temporal, repos.iter().map(|it| repo_name(it)).collect::<Result<Vec<_>>>()?);
        if repos.is_empty() {
            return Ok(ItemPage::default());
        }
        let (first, mut token) =
            read_cursor(cursor).ok_or_else(|| Status::invalid_argument("that is no page of the board"))?;
        let selections = GROUPS.map(|group| Selection::new(&repos, group));
        let counts = try_join_all(selections.iter().map(|it| temporal.count(it))).await?;

        let (mut page, mut room) = (ItemPage::default(), PAGE_SIZE);
        for (index, count) in counts.into_iter().enumerate() {
            let mut group =
                ItemGroup { name: GROUPS[index].into(), count: count.try_into()?, items: Vec::new() };
            let from = if index == first { std::mem::take(&mut token) } else { Vec::new() };
            if index >= first && count > 0 && page.next_cursor.is_empty() {
                let (is_whole, mut rest) = (from.is_empty() && count <= room, Vec::new());
                if room > 0 {
                    (group.items, rest) = temporal.page(&selections[index], room, from).await?;
                }
                if room == 0 || (!rest.is_empty() && !is_whole) {
                    page.next_cursor = format!("{index}-{}", hex::encode(rest));
                }
                room = room.saturating_sub(group.items.len());
                if GROUPS[index] == Phase::Cancelled.name() || GROUPS[index] == Phase::Done.name() {
                    self.drop_earlier_attempts(&mut group).await?;
                }
            }
            page.groups.push(group);
        }
        Ok(page)
    }

    /// An issue that was labelled again has a workflow for each attempt, and is shown by the newest.
    async fn drop_earlier_attempts(&self, group: &mut ItemGroup) -> Result<()> {
        let newest =
            try_join_all(group.items.iter().map(|it| self.effects.temporal.last_status(&it.item))).await?;
        let (before, mut newest) = (group.items.len(), newest.into_iter());
        group
            .items
            .retain(|it| newest.next().flatten().is_none_or(|newest| newest.session_id == it.session_id));
        group.items.dedup_by(|a, b| a.item == b.item);
        group.count -= u32::try_from(before - group.items.len())?;
        Ok(())
    }
}

/// Splits a cursor into the group's index and Temporal's page token within that group.
fn read_cursor(cursor: &str) -> Option<(usize, Vec<u8>)> {
    let (group, token) = if cursor.is_empty() { ("0", "") } else { cursor.split_once('-')? };
    Some((group.parse().ok()?, hex::decode(token).ok()?))
}
