//! The three flat tables, from what GitHub sent.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{Timestamp, civil::Date};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{Counts, Run};
use crate::{contract::json, names::RepoName};

pub trait Row: Serialize + DeserializeOwned {
    const TABLE: &str;
    fn columns() -> Vec<&'static str>;
}

macro_rules! table {
    ($table:literal $row:ident { $($column:ident: $kind:ty,)* }) => {
        #[derive(Clone, Debug, Serialize, Deserialize)]
        pub struct $row { $(pub $column: $kind,)* }

        impl Row for $row {
            const TABLE: &str = $table;

            fn columns() -> Vec<&'static str> {
                vec![$(stringify!($column).trim_start_matches("r#"),)*]
            }
        }
    };
}

table!("pull_requests" PullRow {
    run_id: String, generated_at: Timestamp, from_date: Date, to_date: Date,
    repository: String, owner: String, repo: String,
    number: u64, title: String, url: String, state: String, draft: bool, author: String,
    created_at: Option<Timestamp>, updated_at: Option<Timestamp>, closed_at: Option<Timestamp>,
    merged_at: Option<Timestamp>, merged_by: Option<String>, approved_by: String, approved_at: Option<Timestamp>,
    head_sha: String, merge_commit_sha: Option<String>,
    commit_count: u64, comment_count: u64, review_comment_count: u64,
    additions: u64, deletions: u64, changed_files: u64, events: String,
});

table!("pr_reviews" ReviewRow {
    run_id: String, generated_at: Timestamp, repository: String, owner: String, repo: String,
    pr_number: u64, reviewer: String, state: String, submitted_at: Option<Timestamp>, url: String,
});

table!("pr_comments" CommentRow {
    run_id: String, generated_at: Timestamp, repository: String, owner: String, repo: String,
    pr_number: u64, comment_id: u64, r#type: String, author: String,
    created_at: Option<Timestamp>, updated_at: Option<Timestamp>, path: Option<String>, url: String, body: String,
});

#[derive(Debug, Default)]
pub struct Tables {
    pub pulls: Vec<PullRow>,
    pub reviews: Vec<ReviewRow>,
    pub comments: Vec<CommentRow>,
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

/// GitHub shows a deleted user as null in some places, and as the ghost in others.
fn login(user: &Value) -> String {
    user["login"].as_str().unwrap_or("ghost").to_owned()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

impl Tables {
    /// Adds one PR of a capture with all its reviews and comments, if anything happened to it within the period.
    pub fn add(&mut self, run: &Run, name: &RepoName, captured: &Value) {
        let (pull, (owner, repo)) = (&captured["pull_request"], name.owner_and_name());
        let number = count(&pull["number"]);
        let review = |it: &Value| ReviewRow {
            run_id: run.id.clone(),
            generated_at: run.generated_at,
            repository: name.to_string(),
            owner: owner.into(),
            repo: repo.into(),
            pr_number: number,
            reviewer: login(&it["user"]),
            state: text(&it["state"]),
            submitted_at: time(&it["submitted_at"]),
            url: text(&it["html_url"]),
        };
        let comment = |kind: &str, it: &Value| CommentRow {
            run_id: run.id.clone(),
            generated_at: run.generated_at,
            repository: name.to_string(),
            owner: owner.into(),
            repo: repo.into(),
            pr_number: number,
            comment_id: count(&it["id"]),
            r#type: kind.into(),
            author: login(&it["user"]),
            created_at: time(&it["created_at"]),
            updated_at: time(&it["updated_at"]),
            path: it["path"].as_str().map(String::from),
            url: text(&it["html_url"]),
            body: text(&it["body"]),
        };
        let mut reviews: Vec<_> =
            list(&captured["reviews"]).map(review).filter(|it| it.submitted_at.is_some()).collect();
        reviews.sort_by_key(|it| it.submitted_at);
        let comments: Vec<_> = (list(&captured["issue_comments"]).map(|it| comment("issue", it)))
            .chain(list(&captured["review_comments"]).map(|it| comment("review", it)))
            .collect();

        let events = events(run, pull, &reviews, &comments);
        if events.is_empty() {
            return;
        }
        let (approvals, merged_at) = (standing_approvals(&reviews), time(&pull["merged_at"]));
        self.pulls.push(PullRow {
            run_id: run.id.clone(),
            generated_at: run.generated_at,
            from_date: run.period.from,
            to_date: run.period.to,
            repository: name.to_string(),
            owner: owner.into(),
            repo: repo.into(),
            number,
            title: text(&pull["title"]),
            url: text(&pull["html_url"]),
            state: merged_at.map_or_else(|| text(&pull["state"]), |_| "merged".into()),
            draft: pull["draft"] == true,
            author: login(&pull["user"]),
            created_at: time(&pull["created_at"]),
            updated_at: time(&pull["updated_at"]),
            closed_at: time(&pull["closed_at"]),
            merged_at,
            merged_by: merged_at.map(|_| login(&pull["merged_by"])),
            approved_by: approvals.iter().map(|it| it.reviewer.as_str()).collect::<Vec<_>>().join(";"),
            approved_at: approvals.iter().filter_map(|it| it.submitted_at).max(),
            head_sha: text(&pull["head"]["sha"]),
            // Before the merge, GitHub has a trial merge here.
            merge_commit_sha: merged_at.and(pull["merge_commit_sha"].as_str().map(String::from)),
            commit_count: count(&pull["commits"]),
            comment_count: count(&pull["comments"]),
            review_comment_count: count(&pull["review_comments"]),
            additions: count(&pull["additions"]),
            deletions: count(&pull["deletions"]),
            changed_files: count(&pull["changed_files"]),
            events: events.join(";"),
        });
        self.reviews.extend(reviews);
        self.comments.extend(comments);
    }

    pub fn counts(&self) -> Counts {
        let with = |event| self.pulls.iter().filter(|pull| pull.has(event)).count();
        Counts {
            pull_requests: self.pulls.len(),
            reviews: self.reviews.len(),
            comments: self.comments.len(),
            opened: with("created"),
            merged: with("merged"),
            closed: with("closed"),
        }
    }
}

impl PullRow {
    pub(super) fn has(&self, event: &str) -> bool {
        self.events.split(';').any(|it| it == event)
    }
}

fn events(run: &Run, pull: &Value, reviews: &[ReviewRow], comments: &[CommentRow]) -> Vec<&'static str> {
    let within = |time: Option<Timestamp>| time.is_some_and(|it| run.period.has(it));
    let is_at = |field: &str| within(time(&pull[field]));
    let reviewed: BTreeSet<_> =
        reviews.iter().filter(|it| within(it.submitted_at)).map(|it| &*it.state).collect();
    let events = [
        ("created", is_at("created_at")),
        ("updated", is_at("updated_at")),
        ("commented", comments.iter().any(|it| within(it.created_at))),
        ("reviewed", !reviewed.is_empty()),
        ("approved", reviewed.contains("APPROVED")),
        ("merged", is_at("merged_at")),
        ("closed", is_at("closed_at") && pull["merged_at"].is_null()),
    ];
    events.into_iter().filter_map(|(event, happened)| happened.then_some(event)).collect()
}

/// Each reviewer's last verdict counts, and a comment is none.
fn standing_approvals(reviews: &[ReviewRow]) -> Vec<&ReviewRow> {
    let last: BTreeMap<_, _> =
        reviews.iter().filter(|it| it.state != "COMMENTED").map(|it| (&it.reviewer, it)).collect();
    last.into_values().filter(|it| it.state == "APPROVED").collect()
}

/// A row for a CSV file. An apostrophe goes before any text that a spreadsheet would run as a formula.
pub fn cells<R: Row>(row: &R) -> Vec<String> {
    let cell = |value: &Value| match value {
        Value::Null => String::new(),
        Value::String(text) => {
            // SQLite ends a text at a NUL.
            let text = text.replace('\0', "\u{fffd}");
            let is_formula =
                text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
            if is_formula { format!("'{text}") } else { text }
        }
        other => other.to_string(),
    };
    let row = json(row);
    R::columns().into_iter().map(|column| cell(&row[column])).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::reports::period::Period;

    #[test]
    fn only_what_happened_within_the_days_makes_a_row_and_an_approval_can_be_taken_back() {
        let period = Period::ending("2030-01-02".parse().unwrap(), 1);
        let run = Run { id: "run".into(), generated_at: Timestamp::UNIX_EPOCH, period };
        let review = |by: &str, state: &str, day: u8| json!({ "user": { "login": by }, "state": state, "submitted_at": format!("2030-01-0{day}T00:00:00Z") });
        let pull = json!({ "number": 1, "title": " =1+1", "user": null, "state": "open", "merge_commit_sha": "trial",
            "created_at": "2030-01-01T23:59:59Z", "updated_at": "2030-01-03T00:00:00Z" });
        let reviews = [
            review("a", "APPROVED", 1),
            review("b", "APPROVED", 1),
            review("c", "APPROVED", 1),
            review("a", "COMMENTED", 2),
            review("b", "CHANGES_REQUESTED", 3),
        ];
        let (mut tables, repo) = (Tables::default(), "acme/app".parse().unwrap());
        tables.add(&run, &repo, &json!({ "pull_request": pull }));
        assert!(tables.pulls.is_empty());

        tables.add(&run, &repo, &json!({ "pull_request": pull, "reviews": reviews }));
        let row = &tables.pulls[0];
        assert_eq!((&*row.events, &*row.approved_by, &*row.author), ("reviewed", "a;c", "ghost"));
        assert_eq!((&row.merge_commit_sha, cells(row)[8].as_str()), (&None, "' =1+1"));
    }
}
