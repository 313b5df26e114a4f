//! Making a dev agent's clone and its dependencies, from a warm copy where there is one.

use anyhow::Result;
use rig_lifecycle::{
    calls::{DevTurn, Turn, TurnWarning},
    names::digest,
    text::code_block,
};
use rig_sandbox::WarmCopy;

use super::{job::TurnContext, sources::Sources};
use crate::dependencies::Tried;

impl TurnContext<'_> {
    /// Installs the dependencies into an empty workspace. It runs on the base's code, before any of
    /// the agent's is there.
    pub(super) async fn install(&self, call: &DevTurn, sources: &Sources) -> Result<Vec<Tried>> {
        let Sources { dependencies, foundation, submodules, .. } = sources;
        let warm = if dependencies.fetches_anything() && !sources.is_off_trunk {
            self.workspace.warm_copy(call.turn.attempt.item.repo.id, &dependencies.digest).await
        } else {
            None
        };
        let restored = match &warm {
            Some(warm) => self.restore(warm, sources).await?,
            None => None,
        };
        self.git().check_out(&sources.checkout(call), foundation).await?;
        self.git().check_out_submodules(submodules).await?;
        let tried = match restored {
            Some(tried) => tried,
            None if dependencies.steps.is_empty() => Vec::new(),
            None => {
                let proxy =
                    self.workspace.start_proxy(self.routes().with_internet(!sources.is_off_trunk)).await?;
                let tried = dependencies.run(&self.workspace, &proxy.endpoint).await?;
                self.worker.note_refused_hosts(&call.turn, proxy.close().await).await?;
                self.git().settle_setup().await?;
                if let Some(warm) = warm.as_ref().filter(|_| tried.iter().all(|it| it.failure().is_none()))
                    && let Err(error) = warm.save(&serde_json::to_string(&tried)?).await
                {
                    tracing::warn!("{error:#}");
                }
                self.git().check_out(&sources.checkout(call), foundation).await?;
                tried
            }
        };
        if let Some(warm) = warm {
            warm.release();
        }
        self.report(&call.turn, &tried).await?;
        Ok(tried)
    }

    /// Restores a warm copy. If the copy is unusable, it wipes the workspace and returns `None`, so
    /// the caller fetches again.
    async fn restore(&self, warm: &WarmCopy<'_>, sources: &Sources) -> Result<Option<Vec<Tried>>> {
        match warm.restore().await {
            Ok(None) => return Ok(None),
            Ok(Some(note)) if self.git().is_sound(&sources.tips.base).await => {
                if let Ok(tried) = serde_json::from_str(&note) {
                    return Ok(Some(tried));
                }
            }
            Ok(Some(_)) => {}
            Err(error) => tracing::warn!("{error:#}"),
        }
        self.workspace.wipe().await.map(|()| None)
    }

    /// Warns people of missing tools and failed steps, since the agent may not be able to build.
    async fn report(&self, turn: &Turn, tried: &[Tried]) -> Result<()> {
        let lacking: Vec<_> = tried.iter().filter(|it| it.lacks_a_tool()).map(Tried::summary).collect();
        if !lacking.is_empty() {
            let key = turn.attempt.key(format!("setup-{}", digest(&lacking.concat())));
            self.worker.store.put(&key, &code_block("text", &lacking.join("\n"))).await?;
            self.worker.note_warning(turn, TurnWarning::LacksTools(key)).await?;
        }
        // Only the first failure is quoted. The key names its step, so the same step is not reported twice.
        if let Some((first, output)) = tried.iter().find_map(|it| Some((it, it.failure()?))) {
            let key = turn.attempt.key(format!("setup-{}", digest(&format!("{:?}", first.step))));
            self.worker
                .store
                .put(&key, &code_block("text", &format!("{}\n\n{output}", first.summary())))
                .await?;
            self.worker.note_warning(turn, TurnWarning::SetupFailed(key)).await?;
        }
        Ok(())
    }
}
