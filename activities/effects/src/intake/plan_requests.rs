//! A writer's request for a plan, on an issue that has no item.

use anyhow::Result;
use jiff::Timestamp;
use rig_lifecycle::{
    calls::{Post, PostComment, StartAuthorization, StartIssues},
    messages,
    names::{Attempt, Item},
    rules::{
        claim::newest_labelling,
        plan::{self, PlanRequestFacts},
    },
};

use crate::{Conductor, read::SHORTEST_RETENTION};

impl Conductor {
    /// Starts the issue in the writer's name. An item that runs hears the request by itself.
    pub async fn attend_to_plan_request(&self, item: &Item) -> Result<()> {
        let (id, api) = (item.to_string(), self.dev.repo(&item.repo));
        if self.temporal.is_running(&id).await? {
            return Ok(());
        }
        let Some(issue) = api.issue(item.number).await?.filter(|it| it.is_open() && !it.is_pr()) else {
            return Ok(());
        };
        let mut comments = api.comments(item.number).await?;
        comments.retain(|it| plan::is_the_command(it, api.identity().app_slug.as_deref()));
        if comments.is_empty() && !issue.has_label(&self.settings().labels.plan) {
            return Ok(());
        }
        let (events, ended_at) = (api.issue_events(item.number).await?, self.temporal.ended_at(&id).await?);
        let last_labelling = newest_labelling(&events, &self.settings().labels);
        let ended_at = ended_at.or(last_labelling.map(|_| Timestamp::now() - SHORTEST_RETENTION));
        let facts = PlanRequestFacts { issue, events, comments, ended_at };
        let by = self.writers(&api).judge_edits(|edits, context| plan::asker(&facts, edits, context)).await?;
        if by.is_some() && facts.issue.has_sub_issues() {
            let post =
                Post { cause: "no-plan".into(), text: messages::TOO_LATE_TO_PLAN.into(), ..Post::default() };
            let attempt = Attempt { item: item.clone(), id: 0 };
            self.post_comment(PostComment {
                attempt,
                on: item.number,
                post,
                announces: None,
                wants_answer: false,
            })
            .await?;
        } else if by.is_some() {
            let authorization =
                StartAuthorization { by, wants_a_plan: true, ..StartAuthorization::default() };
            self.start_issues(StartIssues {
                repo: item.repo.clone(),
                numbers: vec![item.number],
                authorization,
            })
            .await?;
        }
        Ok(())
    }
}
