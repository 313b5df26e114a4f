//! What the analyzer is given to study, and keeping what it makes of that.

use std::{collections::BTreeSet, time::Duration};

use anyhow::Result;
use jiff::Timestamp;
use rig_github::{
    RepoApi,
    model::{Pull, Writing},
};
use rig_lifecycle::{
    calls::{GatherEvidence, Learn, SaveGuidance, Study},
    command,
    findings::ReviewReport,
    marker::{Kind, Marker},
    names::{Key, Repo},
    reports::guidance::{Guidance, Lessons},
    rules::reviews::finding_marker,
    settings::model_choice::Role,
    text::cut,
};
use rig_temporal::{Job, Rhythm};

use crate::{Conductor, guidance, turn::prompt::quoted, writers::Writers};

/// About 40,000 tokens.
const MAX_EVIDENCE_BYTES: usize = 160_000;
const MAX_REMARK_BYTES: usize = 1500;
const HUNK_LINES: usize = 6;
const MAX_USD: f64 = 5.0;

/// Each version is the time up to which a study has read.
fn studies(repo: &Repo) -> Key {
    Key(format!("guidance/{}/studies", repo.id))
}

impl Conductor {
    pub(crate) async fn gather_evidence(&self, call: GatherEvidence) -> Result<Option<Study>> {
        let (GatherEvidence { attempt, is_refinement }, until) = (call, Timestamp::now());
        let repo = &attempt.item.repo;
        if !self.settings().serves(repo) {
            return Ok(None);
        }
        let api = self.dev.repo(repo).uncached();
        let (writers, studied) = (Writers::new(&api), self.store.newest(&studies(repo)).await?);
        let (mut parts, mut size) = (Vec::new(), 0);
        for pull in api.pulls_closed_after(studied.filter(|_| is_refinement).unwrap_or_default()).await? {
            let remarks = if is_refinement {
                self.fates_of_findings(&api, &pull, &writers).await?
            } else {
                remarks_of_writers(&api, &pull, &writers).await?
            };
            for remark in remarks {
                size += remark.len();
                parts.extend((size <= MAX_EVIDENCE_BYTES).then_some(remark));
            }
            if size > MAX_EVIDENCE_BYTES {
                break;
            }
        }
        if parts.is_empty() {
            return Ok(None);
        }

        let lead = if is_refinement {
            "what became of Review-E's findings since the last study"
        } else {
            "what people with write access wrote in their reviews"
        };
        let now = guidance::newest(&self.store, repo).await?.map(|it| it.guidance).unwrap_or_default();
        let message = format!(
            "Write the review guidance for {}.\n\n{}Here is {lead}.\n\n{}",
            repo.name,
            so_far(&now),
            parts.join("\n\n")
        );
        let evidence = attempt.key("evidence");
        self.store.put(&evidence, &message).await?;
        self.study(&api, Role::Reviewer, evidence, until).await.map(Some)
    }

    pub(crate) async fn study(
        &self,
        api: &RepoApi,
        role: Role,
        evidence: Key,
        until: Timestamp,
    ) -> Result<Study> {
        let state = self.repo_state(api).await?;
        let policy = state.sound_policy()?;
        let (max_usd, max_minutes) = (policy.budget_usd.min(MAX_USD), policy.max_turn_minutes);
        let agent = Some(self.settings().team_agent(role)).filter(|it| !it.is_default());
        Ok(Study { agent, evidence, base: state.repository.default_branch, max_usd, max_minutes, until })
    }

    /// None for an outsider's PR, since a finding may quote it.
    pub(crate) async fn fates_of_findings(
        &self,
        api: &RepoApi,
        pull: &Pull,
        writers: &Writers,
    ) -> Result<Vec<String>> {
        if !writers.or_rig_include(&pull.writing.user).await? {
            return Ok(Vec::new());
        }
        let (reviewer, comments) = (self.reviewer.identity(), api.review_comments(pull.number).await?);
        let findings = comments.iter().filter_map(|it| Some((it, it.writing.marked_by(reviewer)?)));
        let findings: Vec<_> = findings.filter(|(_, (marker, _))| marker.kind == Kind::Finding).collect();
        if findings.is_empty() {
            return Ok(Vec::new());
        }
        let (mut fixed, mut dismissed) = (Vec::new(), BTreeSet::new());
        for review in api.reviews(pull.number).await? {
            let Some((marker, _)) = review.writing.marked_by(reviewer) else { continue };
            dismissed.extend((review.state == "DISMISSED").then_some(review.id));
            if let Some((key, attempt)) = marker.get("report").zip(marker.get("attempt"))
                && let Some(report) = self.store.find::<ReviewReport>(&Key(key)).await?
            {
                fixed.extend(report.fixed.iter().map(|it| finding_marker(attempt, it)));
            }
        }

        let mut fates = Vec::new();
        for (comment, (marker, text)) in findings {
            let mut is_thumbed_down = false;
            for user in api.thumbs_down(comment.id).await? {
                is_thumbed_down |= writers.include(&user).await?;
            }
            let was_dismissed = comment.pull_request_review_id.is_some_and(|id| dismissed.contains(&id));
            let fate = match () {
                () if is_thumbed_down => "thumbed down",
                () if fixed.contains(&marker) => "fixed",
                () if was_dismissed || pull.merged_at.is_some() => "dismissed",
                // A PR that was abandoned says nothing about its findings.
                () => continue,
            };
            let mut whole = format!("Fate: {fate}\nFile: {}\n{}", comment.path, cut(text, MAX_REMARK_BYTES));
            for reply in comments.iter().filter(|it| it.in_reply_to_id == Some(comment.id)) {
                whole.extend(
                    own_words(&reply.writing, writers)
                        .await?
                        .map(|words| format!("\nA writer replied: {words}")),
                );
            }
            fates.push(quoted("finding", Some(&format!("#{}", pull.number)), &whole));
        }
        Ok(fates)
    }

    pub(crate) async fn save_guidance(&self, call: SaveGuidance) -> Result<u32> {
        let (SaveGuidance { attempt, lessons, is_refinement, until }, store) = (call, &self.store);
        let (repo, lessons) = (&attempt.item.repo, store.get::<Lessons>(&lessons).await?);
        let cause = if is_refinement { "refined" } else { "learned" };
        let number = guidance::change(store, repo, "rig", cause, |now| Ok(now.refined(&lessons))).await?;
        if number == 0 {
            return Ok(0);
        }
        store.change(&studies(repo), |last| Ok((last < Some(until)).then_some(until))).await?;
        self.schedule_refinement(repo).await.map(|()| number)
    }

    /// Only for a repo of which a study has succeeded.
    pub async fn schedule_refinement(&self, repo: &Repo) -> Result<()> {
        let Some(first) = self.store.version::<Timestamp>(&studies(repo), 1).await? else { return Ok(()) };
        let (input, every) =
            (Learn { repo: repo.clone(), is_refinement: true }, self.settings().timing.refine.unsigned_abs());
        // The first comes a whole interval after the first study.
        let offset = Duration::from_secs(first.as_second().unsigned_abs() % every.as_secs().max(1));
        let job = Job { workflow_type: Learn::WORKFLOW_TYPE, id: input.id(), input };
        self.temporal.schedule(&job, Rhythm::Interval { every, offset }).await
    }
}

async fn remarks_of_writers(api: &RepoApi, pull: &Pull, writers: &Writers) -> Result<Vec<String>> {
    let (reviews, source) = (api.reviews(pull.number).await?, format!("#{}", pull.number));
    if reviews.is_empty() {
        return Ok(Vec::new());
    }
    let (mut remarks, is_trusted) = (Vec::new(), writers.or_rig_include(&pull.writing.user).await?);
    for review in &reviews {
        let remark = |words| quoted("remark", Some(&source), &format!("Verdict: {}\n{words}", review.state));
        remarks.extend(own_words(&review.writing, writers).await?.map(remark));
    }
    for comment in api.review_comments(pull.number).await? {
        // The code of an outsider's PR, and even its file names, are an outsider's text.
        let hunk: Vec<_> = comment.diff_hunk.lines().collect();
        let hunk = cut(&hunk[hunk.len().saturating_sub(HUNK_LINES)..].join("\n"), MAX_REMARK_BYTES);
        let place = if is_trusted { format!("File: {}\n{hunk}\n\n", comment.path) } else { String::new() };
        let remark = |words| quoted("remark", Some(&source), &format!("{place}{words}"));
        remarks.extend(own_words(&comment.writing, writers).await?.map(remark));
    }
    Ok(remarks)
}

/// A writer's, without what they quote of others.
async fn own_words(writing: &Writing, writers: &Writers) -> Result<Option<String>> {
    let own: Vec<_> = writing.body.lines().filter(|line| !line.trim_start().starts_with('>')).collect();
    let words = command::words_of(&own.join("\n"));
    let is_prose = Marker::split(&writing.body).is_none() && !command::is_command(&writing.body, None);
    Ok((is_prose && !words.is_empty() && writers.include(&writing.user).await?)
        .then(|| cut(&words, MAX_REMARK_BYTES)))
}

fn so_far(now: &Guidance) -> String {
    let lines = |is_a_persons| {
        now.lines.iter().filter(|it| it.is_a_persons == is_a_persons).map(|it| it.text.clone()).collect()
    };
    let parts: [(&str, &str, Vec<String>); 3] = [
        ("These rules were learned so far.", "learned", lines(false)),
        ("People wrote these lines, which stay.", "written", lines(true)),
        ("People took these out.", "removed", now.removed.clone()),
    ];
    let parts = parts.into_iter().filter(|(.., lines)| !lines.is_empty());
    parts.map(|(lead, tag, lines)| format!("{lead}\n{}\n\n", quoted(tag, None, &lines.join("\n")))).collect()
}
