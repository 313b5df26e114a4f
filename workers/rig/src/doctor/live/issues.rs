//! Issues, with their labels, comments and relations.

use anyhow::Result;
use rig_github::{
    Attached, Error,
    model::{Issue, IssueEvent, User},
};
use rig_lifecycle::marker::{Kind, Marker};

use super::{Probe, Report, expect};

impl Probe {
    /// Adds each issue's number to `filed` as soon as it is known.
    pub(super) async fn try_issues(&self, filed: &mut Vec<u64>, report: &mut Report) {
        let Some(issues) = report.step("Issues", "filed, listed and edited", self.file(filed).await) else {
            return;
        };
        let number = issues[0].number;
        report.step(
            "Labels",
            "added and removed, with events that name who did it",
            self.label(number).await,
        );
        report.step("Comments", "posted, edited and deleted, with their authors", self.comment(number).await);
        match self.relate(&issues).await {
            Err(error) if error.downcast_ref::<Error>().is_some_and(|it| it.refusal(&[404]).is_some()) => {
                report.warn(
                    "Relations",
                    "this server lacks sub-issues or dependencies, which convoys and plans need",
                );
            }
            outcome => drop(report.step("Relations", "a sub-issue and a blocker were linked", outcome)),
        }
        report.step("Closing", "an issue was closed and reopened", self.close(number).await);
    }

    pub(super) fn marked(&self, kind: Kind, text: &str) -> String {
        Marker::new(kind).with("cause", &self.name).above(text)
    }

    async fn file(&self, filed: &mut Vec<u64>) -> Result<Vec<Issue>> {
        let (api, mut issues) = (&self.dev, Vec::new());
        for part in ["parent", "sub-issue", "blocker"] {
            let body = self.marked(Kind::Issue, "`rig doctor --live` made this.");
            let issue = api.open_issue(&format!("{}: a {part}", self.name), &body, &[]).await?;
            filed.push(issue.number);
            issues.push(issue);
        }
        let Issue { number, title, .. } = &issues[0];
        expect("a new issue is listed, as rig's and with its marker", async || {
            let recent = api.recently_changed(self.since).await?;
            Ok(recent.iter().any(|it| it.number == *number && it.writing.marked_by(api.identity()).is_some()))
        })
        .await?;
        api.rewrite_issue(
            *number,
            title,
            &self.marked(Kind::Issue, "`rig doctor --live` made and edited this."),
        )
        .await?;
        expect("GraphQL names who edited an issue", async || {
            Ok(api.identity().is(&api.last_edit(*number).await?.editor.login))
        })
        .await?;
        api.attached_images(Attached::ToIssue(*number)).await?;
        let owner = User::named(api.repo().name.as_str().split('/').next().unwrap_or_default());
        api.permission(&owner).await?;
        let own = User::named(&api.identity().login);
        expect("an account that can push has write access", async || {
            Ok(!own.is_person() || api.has_write_access(&own).await?)
        })
        .await?;
        Ok(issues)
    }

    async fn label(&self, number: u64) -> Result<()> {
        let (api, label) = (&self.dev, &self.name);
        let has = |events: Vec<IssueEvent>, kind| {
            events.iter().any(|it| it.is(kind, label) && api.identity().is(&it.actor.login))
        };
        api.create_label(label, "ededed", "rig doctor deletes this when it is done").await?;
        api.add_label(number, label).await?;
        expect("a labelled issue is listed under its label", async || {
            Ok(api.labelled_page(label, 1).await?.0 == [number])
        })
        .await?;
        expect("the issue's events and the repo's name who added a label", async || {
            Ok(has(api.issue_events(number).await?, "labeled")
                && has(api.recent_events(u64::MAX).await?, "labeled"))
        })
        .await?;
        api.remove_label(number, label).await?;
        expect("removing a label is an event", async || Ok(has(api.issue_events(number).await?, "unlabeled")))
            .await
    }

    async fn comment(&self, number: u64) -> Result<()> {
        let api = &self.dev;
        let texts = async || -> rig_github::Result<Vec<String>> {
            let comments = api.comments(number).await?;
            Ok(comments
                .iter()
                .filter_map(|it| Some(it.writing.marked_by(api.identity())?.1.to_owned()))
                .collect())
        };
        let id = api.comment(number, &self.marked(Kind::Comment, "Posted.")).await?.id;
        expect("a new comment is listed, with its marker", async || Ok(texts().await? == ["Posted."]))
            .await?;
        api.edit_comment(id, &self.marked(Kind::Comment, "Edited.")).await?;
        expect("GraphQL names a comment's own author as its editor", async || {
            Ok(texts().await? == ["Edited."])
        })
        .await?;
        api.delete_comment(id).await?;
        expect("a deleted comment is gone", async || Ok(texts().await?.is_empty())).await
    }

    async fn relate(&self, issues: &[Issue]) -> Result<()> {
        let (api, parent, child, blocker) = (&self.dev, &issues[0], &issues[1], &issues[2]);
        let is_only =
            |listed: Vec<Issue>, issue: &Issue| listed.iter().map(|it| it.number).eq([issue.number]);
        api.add_sub_issue(parent.number, child).await?;
        api.add_blocker(child.number, blocker).await?;
        expect("a parent lists its sub-issue, and that names its parent", async || {
            let named = api.issue(child.number).await?.and_then(|it| it.parent());
            Ok(named == Some(parent.number) && is_only(api.sub_issues(parent.number).await?, child))
        })
        .await?;
        expect("a new sub-issue and a new blocker are events", async || {
            let has = async |issue: &Issue, kind: &str| -> rig_github::Result<_> {
                Ok(api.issue_events(issue.number).await?.iter().any(|it| it.event == kind))
            };
            Ok(has(parent, "sub_issue_added").await? && has(child, "blocked_by_added").await?)
        })
        .await?;
        expect("an issue lists its blocker, and counts it", async || {
            let summary = api.issue(child.number).await?.and_then(|it| it.issue_dependencies_summary);
            Ok(summary.is_none_or(|it| it.total_blocked_by == 1)
                && is_only(api.blocked_by(child.number).await?, blocker))
        })
        .await
    }

    async fn close(&self, number: u64) -> Result<()> {
        let api = &self.dev;
        api.close_issue(number).await?;
        expect("an issue is closed as completed", async || {
            Ok(api.issue(number).await?.is_some_and(|it| !it.is_open() && it.dead_end().is_none()))
        })
        .await?;
        api.reopen_issue(number).await?;
        expect("it opens again", async || Ok(api.issue(number).await?.is_some_and(|it| it.is_open()))).await
    }
}
