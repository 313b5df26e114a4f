//! A reviewer's findings, and following them from one review to the next.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{gate::ReviewVerdict, names::Sha};

/// What the reviewer found.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Findings {
    /// Two or three sentences for the maintainer: what the change does, and whether it is sound.
    pub summary: String,
    /// Every problem that stands in this commit, earlier ones too. Empty if there is none.
    pub findings: Vec<Finding>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// The id of the earlier finding that this is. Leave it out for a new one.
    pub id: Option<u32>,
    pub severity: Severity,
    /// The file's path from the root of the repository.
    pub path: String,
    /// The line's number in the file as it is now.
    pub line: u32,
    /// The problem, in one line.
    pub title: String,
    /// The input or state that makes it go wrong, what happens then, and how to fix it.
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Blocking,
    Suggestion,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tracked {
    pub id: u32,
    pub finding: Finding,
    pub is_new: bool,
    /// Whether GitHub takes a comment on its line.
    pub in_diff: bool,
}

/// A review turn's result, as it is kept in the store.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReviewReport {
    pub head: Sha,
    pub summary: String,
    pub open: Vec<Tracked>,
    /// Those that were open in the review before.
    pub fixed: Vec<Tracked>,
    last_id: u32,
    /// Whether the diff was too large to be shown in full.
    pub partial: bool,
}

impl ReviewReport {
    /// A finding is an earlier one if it has that one's id, or else its file and title.
    pub fn new(head: Sha, found: Findings, earlier: Option<Self>, diff: &str, partial: bool) -> Self {
        let (mut unmatched, mut last_id) =
            earlier.map_or((Vec::new(), 0), |report| (report.open, report.last_id));
        let mut open = Vec::new();
        for finding in found.findings {
            let by_id = unmatched.iter().position(|it| Some(it.id) == finding.id);
            let by_text = || {
                unmatched
                    .iter()
                    .position(|it| (&it.finding.path, &it.finding.title) == (&finding.path, &finding.title))
            };
            let known = by_id.or_else(by_text).map(|index| unmatched.remove(index).id);
            last_id += u32::from(known.is_none());
            let in_diff = shows_line(diff, &finding.path, finding.line);
            open.push(Tracked { id: known.unwrap_or(last_id), is_new: known.is_none(), in_diff, finding });
        }
        Self { head, summary: found.summary, open, fixed: unmatched, last_id, partial }
    }

    pub fn verdict(&self) -> ReviewVerdict {
        if self.open.iter().any(|it| it.finding.severity == Severity::Blocking) {
            ReviewVerdict::ChangesRequested
        } else if self.partial {
            ReviewVerdict::Incomplete
        } else {
            ReviewVerdict::Passed
        }
    }
}

/// Whether one of the file's hunks covers that line of the new version.
fn shows_line(diff: &str, path: &str, line: u32) -> bool {
    let header = format!("+++ b/{path}");
    let covers = |hunk: &str| -> Option<bool> {
        let range = hunk.strip_prefix("@@ -")?.split_once(" +")?.1.split_once(' ')?.0;
        let (start, count) = range.split_once(',').unwrap_or((range, "1"));
        Some(line.checked_sub(start.parse().ok()?)? < count.parse().ok()?)
    };
    let of_the_file = diff.split("\ndiff --git ").find(|file| {
        file.lines()
            .take_while(|line| !line.starts_with("@@"))
            .any(|line| line.trim_end_matches('\t') == header)
    });
    of_the_file.is_some_and(|file| file.lines().any(|line| covers(line) == Some(true)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::test_driver::sha;

    const DIFF: &str = "diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -9,2 +9,3 @@ fn a\n x\n+++ b/c\n z\n\
                        diff --git a/b c b/b c\n--- /dev/null\n+++ b/b c\t\n@@ -0,0 +1 @@\n+new\n";

    fn review(earlier: Option<ReviewReport>, findings: &[(Option<u32>, &str)]) -> ReviewReport {
        let finding = |(id, title): &(Option<u32>, &str)| Finding {
            id: *id,
            severity: Severity::Suggestion,
            path: "a".into(),
            line: 10,
            title: title.to_string(),
            detail: String::new(),
        };
        let found = Findings { summary: String::new(), findings: findings.iter().map(finding).collect() };
        ReviewReport::new(sha('a'), found, earlier, DIFF, false)
    }

    #[test]
    fn findings_keep_their_ids_and_none_is_used_again() {
        let first = review(None, &[(None, "one"), (Some(77), "two"), (None, "three")]);
        let second = review(Some(first), &[(Some(1), "one, in other words"), (None, "two"), (None, "four")]);
        assert_eq!(
            second.open.iter().map(|it| (it.id, it.is_new)).collect::<Vec<_>>(),
            [(1, false), (2, false), (4, true)]
        );
        assert_eq!(second.fixed.iter().map(|it| it.id).collect::<Vec<_>>(), [3]);
        assert_eq!(second.verdict(), ReviewVerdict::Passed, "only blocking findings request changes");
        assert_eq!(ReviewReport { partial: true, ..second }.verdict(), ReviewVerdict::Incomplete);
    }

    #[test]
    fn a_line_is_in_the_diff_if_a_hunk_covers_it() {
        let shown = [("a", 8), ("a", 9), ("a", 11), ("a", 12), ("b c", 1), ("c", 9)]
            .map(|(path, line)| shows_line(DIFF, path, line));
        assert_eq!(shown, [false, true, true, false, true, false]);
    }
}
