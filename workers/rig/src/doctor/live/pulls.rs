//! Pull requests, with their checks and reviews.

use anyhow::{Context, Result, bail};
use rig_github::{LineComment, NewReview, model::Pull};
use rig_lifecycle::{gate::CheckState, marker::Kind};

use super::{MAX_BACKGROUND_WORK, Probe, Report, expect, expect_within};

const STATUS: &str = "rig/doctor";

impl Probe {
    /// A step that later ones build on ends the run if it fails.
    pub(super) async fn try_pulls(&self, report: &mut Report) -> Option<()> {
        let commits = report.step("Git", "fetched and pushed", self.make_branches().await)?;
        report.step("Commits", "read and compared", self.read_commits(&commits).await);
        report.step(
            "Waiting",
            "a read of what has not changed is answered with a 304",
            self.read_twice().await,
        );
        report.step("Stacks and the train", "GitHub combined two branches", self.combine(&commits).await);

        let one = report.step("Pull requests", "opened once, found and edited", self.open_once().await)?;
        match self.draft(&one).await {
            Err(error) if format!("{error:#}").to_lowercase().contains("not supported") => {
                report.warn("Drafts", "this repo's plan has none, so PRs will land one at a time");
            }
            outcome => drop(report.step("Drafts", "made and lifted", outcome)),
        }
        report.step(
            "Checks",
            "a status was set, and CI and the branch rules were read",
            self.check(&one).await,
        );
        report.step("Reviews", "a finding was posted, answered and resolved", self.review(&one).await);
        if !self.reviewer.identity().is(&self.dev.identity().login) {
            report.step(
                "Approvals",
                "the reviewer approved a commit, and withdrew that",
                self.approve(&one).await,
            );
        }
        report.step("Merging", "only the commit that rig names is merged", self.merge_pinned(one).await)?;
        let updated = self.update_and_merge().await;
        report.step("Updating", "a branch took in its base, and was merged as under branch rules", updated)
    }

    /// Returns it once GitHub has worked out that it can be merged.
    pub(super) async fn open(&self, branch: &str) -> Result<Pull> {
        let number = self.ask_to_open(branch).await?.number;
        expect_within(MAX_BACKGROUND_WORK, "GitHub says that a PR can be merged", async || {
            Ok(self.dev.pull(number).await?.mergeable == Some(true))
        })
        .await?;
        Ok(self.dev.pull(number).await?)
    }

    async fn ask_to_open(&self, branch: &str) -> rig_github::Result<Pull> {
        let (title, body) = (format!("{}: change {branch}", self.name), self.marked(Kind::Pr, "Opened."));
        self.dev.open_pull(&self.branch(branch), &self.branch("base"), &title, &body, false).await
    }

    async fn open_once(&self) -> Result<Pull> {
        let (api, pull) = (&self.dev, self.open("one").await?);
        match self.ask_to_open("one").await {
            Err(error) if error.refusal(&[422]).is_some_and(|why| why.contains("already exists")) => {}
            Err(error) => {
                return Err(error).context("rig expects that a second PR from a branch \"already exists\"");
            }
            Ok(_) => bail!("rig expects that a branch gets no second PR, and it did"),
        }
        api.change_pull(pull.number, serde_json::json!({ "body": self.marked(Kind::Pr, "Edited.") })).await?;
        expect("a PR is found by its branch, as rig's and with its new text", async || {
            let found = api.pulls_from(&pull.head.branch).await?;
            Ok(matches!(&found[..], [it] if it.writing.marked_by(api.identity()).is_some_and(|it| it.1 == "Edited.")))
        })
        .await?;
        expect("a PR is listed as open, and lists its commit", async || {
            let is_listed = api.open_pulls().await?.iter().any(|it| it.number == pull.number);
            Ok(is_listed
                && api.pull_commits(pull.number).await?.iter().map(|it| &it.sha).eq([&pull.head.sha]))
        })
        .await?;
        Ok(pull)
    }

    async fn draft(&self, pull: &Pull) -> Result<()> {
        for draft in [true, false] {
            self.dev.set_draft(pull, draft).await?;
            expect("a PR shows whether it is a draft", async || {
                Ok(self.dev.pull(pull.number).await?.draft == draft)
            })
            .await?;
        }
        Ok(())
    }

    async fn check(&self, pull: &Pull) -> Result<()> {
        let (api, head) = (&self.dev, &pull.head.sha);
        for (account, state) in [(&self.reviewer, "pending"), (api, "success")] {
            account.set_status(head, &[], STATUS, state, "Set by rig doctor").await?;
            expect("a commit shows the newest status of each name", async || {
                let states = api
                    .ci(head)
                    .await?
                    .checks()
                    .into_iter()
                    .filter(|it| it.name == STATUS)
                    .map(|it| it.state);
                Ok(states.eq([CheckState::of_commit_status(state)]))
            })
            .await?;
        }
        let repository = api.repository().await?;
        let trunk = api.branch(&repository.default_branch).await?.context("the default branch is gone")?;
        api.add_classic_review_rules(&trunk, &mut api.rules(&repository, &trunk).await?).await?;
        tokio::try_join!(
            api.is_queued(pull.number),
            api.merge_groups(),
            api.deployments(STATUS),
            api.runs_since(self.since)
        )?;
        Ok(())
    }

    async fn review(&self, pull: &Pull) -> Result<()> {
        let (api, number, commit) = (&self.dev, pull.number, &pull.head.sha);
        let (body, path) = (&self.marked(Kind::Comment, "A review."), self.file_of("one"));
        let finding =
            LineComment { path, line: 1, side: "RIGHT", body: self.marked(Kind::Finding, "A finding.") };
        self.reviewer
            .submit_review(number, NewReview { commit, event: "COMMENT", body, comments: vec![finding] })
            .await?;
        let own_finding = async || -> rig_github::Result<_> {
            let comments = api.review_comments(number).await?.into_iter();
            Ok(comments
                .filter(|it| it.writing.marked_by(self.reviewer.identity()).is_some())
                .min_by_key(|it| it.id))
        };
        expect("a review names its commit, and a finding its line", async || {
            let is_listed = api.reviews(number).await?.iter().any(|it| it.commit_id.as_ref() == Some(commit));
            Ok(is_listed && own_finding().await?.is_some_and(|it| it.lines() == Some((1, 1))))
        })
        .await?;

        let id = own_finding().await?.context("the finding is gone")?.id;
        api.reply(number, id, &self.marked(Kind::Answer, "An answer.")).await?;
        api.thumbs_down(id).await?;
        let thread = async || -> rig_github::Result<_> {
            Ok(api.review_threads(number).await?.into_iter().find(|it| it.first_comment == id))
        };
        expect("an answer joins the finding's thread", async || {
            let is_answered =
                api.review_comments(number).await?.iter().any(|it| it.in_reply_to_id == Some(id));
            Ok(is_answered && thread().await?.is_some())
        })
        .await?;
        api.resolve(&thread().await?.context("the thread is gone")?).await?;
        expect("a thread shows that it is resolved", async || {
            Ok(thread().await?.is_some_and(|it| it.is_resolved))
        })
        .await
    }

    async fn approve(&self, pull: &Pull) -> Result<()> {
        let (number, body) = (pull.number, &self.marked(Kind::Comment, "An approval."));
        let review = NewReview { commit: &pull.head.sha, event: "APPROVE", body, comments: Vec::new() };
        self.reviewer.submit_review(number, review).await?;
        let id_of = async |state: &str| -> rig_github::Result<_> {
            let mut reviews = self.dev.reviews(number).await?.into_iter();
            Ok(reviews
                .find(|it| it.state == state && self.reviewer.identity().is(&it.writing.user.login))
                .map(|it| it.id))
        };
        expect("an approval is listed", async || Ok(id_of("APPROVED").await?.is_some())).await?;
        let id = id_of("APPROVED").await?.context("the approval is gone")?;
        self.reviewer.dismiss_review(number, id, "It was only a trial.").await?;
        expect("it shows as dismissed", async || Ok(id_of("DISMISSED").await? == Some(id))).await
    }
}
