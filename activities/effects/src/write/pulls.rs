//! Opening, rewriting and adopting pull requests.

use anyhow::{Result, bail};
use rig_github::{Found, RepoApi, model::Pull};
use rig_lifecycle::{
    calls::{AdoptPr, Feedback, OpenedPr, Propose, RequestReview, SetDraft},
    gate::holds_by_draft,
    marker::{Kind, Marker},
    messages::{self, TitleAndBody},
    names::digest,
    rules::adoption,
};

use super::refusal_as_value;
use crate::Conductor;

impl Conductor {
    pub(crate) async fn propose(&self, call: Propose) -> Result<Result<OpenedPr, String>> {
        let api = self.dev.repo(&call.attempt.item.repo).with_the_repo_as_last_read();
        let text = self.proposal(&call).await?.for_issue(call.attempt.item.number, !call.keeps_issue_open);
        if let Some(pull) =
            api.pulls_from(&call.branch).await?.into_iter().max_by_key(|pull| (pull.is_open(), pull.number))
        {
            if call.proposal.is_some() {
                rewrite(&api, &pull, &text).await?;
            }
            return Ok(Ok(opened(&api, pull)));
        }
        let repo = self.repo_state(&api).await?;
        let policy = repo.sound_policy()?;
        let base = match (api.branch(&call.base).await?, &call.trunk) {
            (None, Some(trunk)) => api.branch(trunk).await?,
            (base, _) => base,
        };
        let Some(base) = base else {
            return Ok(Err(format!("there is no branch {}", call.base)));
        };
        let needs_draft = holds_by_draft(policy, &api.rules(&repo.repository, &base).await?);
        let open = async |draft: bool| {
            let marker = Marker::new(Kind::Pr)
                .with("attempt", call.attempt.id)
                .with("head", &call.head)
                .with("draft", draft);
            let body = marker.with("text", text_digest(&text.title, &text.body)).above(&text.body);
            refusal_as_value(api.open_pull(&call.branch, &base.name, &text.title, &body, draft).await)
        };
        let is_about_drafts = |why: &str| why.to_lowercase().contains("draft");
        Ok(match open(needs_draft || policy.draft).await? {
            // The list was stale, and the next try finds it.
            Err(why) if why.contains("already exists") => bail!(why),
            Err(why) if is_about_drafts(&why) && needs_draft => Err(messages::no_draft(&why)),
            // Not every plan has drafts, and here one would only have been tidy.
            Err(why) if is_about_drafts(&why) => open(false).await?,
            opened => opened,
        }
        .map(|pull| opened(&api, pull)))
    }

    /// The issue's title stands in for one that the agent did not write.
    async fn proposal(&self, call: &Propose) -> Result<TitleAndBody> {
        if let Some(key) = &call.proposal {
            return self.store.get(key).await;
        }
        match self.store.get(&call.attempt.brief_key()).await? {
            Feedback::Issue { title, .. } => Ok(TitleAndBody { title, body: String::new() }),
            _ => bail!("the issue in the store is damaged"),
        }
    }

    pub(crate) async fn adopt_pr(
        &self,
        AdoptPr { pr, may_have_ended }: AdoptPr,
    ) -> Result<Result<OpenedPr, String>> {
        let api = self.dev.repo(&pr.repo);
        let default_branch = api.repository().await?.default_branch;
        Ok(match api.pull(pr.number).await.found()? {
            Some(pull) => adoption::objection(&pull, &default_branch, may_have_ended)
                .map_or_else(|| Ok(opened(&api, pull)), Err),
            None => Err(format!("#{} is not a pull request", pr.number)),
        })
    }

    pub(crate) async fn request_review(&self, RequestReview { pr, from }: RequestReview) -> Result<()> {
        Ok(refusal_as_value(self.dev.repo(&pr.repo).request_review(pr.number, &from).await).map(drop)?)
    }

    pub(crate) async fn set_draft(&self, SetDraft { pr, draft }: SetDraft) -> Result<Result<(), String>> {
        let api = self.dev.repo(&pr.repo);
        let pull = api.pull(pr.number).await?;
        if !pull.is_open() || pull.draft == draft {
            return Ok(Ok(()));
        }
        Ok(refusal_as_value(api.set_draft(&pull, draft).await)?)
    }
}

/// The marker holds a digest of what rig wrote, so a person's edit is seen and left alone.
async fn rewrite(api: &RepoApi, pull: &Pull, text: &TitleAndBody) -> Result<()> {
    let Some((marker, body)) = pull.writing.marked_by(api.identity()) else { return Ok(()) };
    let (stack_line, body) = messages::split_stack_line(body);
    let (shown, wanted) = (text_digest(&pull.title, body), text_digest(&text.title, &text.body));
    if pull.is_open() && shown != wanted && marker.get("text") == Some(shown) {
        let body = marker.with("text", wanted).above(&under(stack_line, &text.body));
        api.change_pull(pull.number, serde_json::json!({ "title": text.title, "body": body })).await?;
    }
    Ok(())
}

pub(super) fn under(stack_line: Option<&str>, description: &str) -> String {
    stack_line.map_or(description.to_owned(), |line| format!("{line}\n\n{description}"))
}

fn text_digest(title: &str, body: &str) -> String {
    digest(&format!("{}\n{}", title.trim(), body.trim()))
}

fn opened(api: &RepoApi, pull: Pull) -> OpenedPr {
    OpenedPr {
        is_own_draft: pull
            .writing
            .marked_by(api.identity())
            .is_some_and(|(marker, _)| marker.get("draft") == Some(true)),
        number: pull.number,
        url: pull.html_url,
        branch: pull.head.branch,
        base: pull.base.branch,
        head: pull.head.sha,
    }
}
