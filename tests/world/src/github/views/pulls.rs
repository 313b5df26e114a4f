use serde_json::{Value, json};

use super::{identity, merged};
use crate::{
    diff::Line,
    github::{
        forge::Forge,
        records::{Place, Pull, Repo, Review, ReviewComment, ReviewState},
    },
};

fn hrefs(links: &[(&str, &str)]) -> Value {
    links.iter().map(|(name, url)| (*name, json!({ "href": url }))).collect()
}

impl Forge {
    /// A PR as lists show it, without its mergeability or its counts.
    pub fn listed_pull_view(&self, pull: &Pull) -> Value {
        let (number, page) = (pull.number, self.item_page(pull.number));
        let side = |repo: &Repo, branch: &str, sha: &str| {
            let (label, user) = (format!("{}:{branch}", repo.owner.login), self.user_view(&repo.owner));
            let repo = self.view_of_repo(repo);
            json!({ "label": label, "ref": branch, "sha": sha, "user": user, "repo": repo })
        };
        let (url, issue) =
            (self.api_url(format!("pulls/{number}")), self.api_url(format!("issues/{number}")));
        let related = [
            ("issue", issue.clone()),
            ("comments", format!("{issue}/comments")),
            ("commits", format!("{url}/commits")),
            ("review_comments", format!("{url}/comments")),
            ("review_comment", self.api_url("pulls/comments{/number}")),
            ("statuses", self.api_url(format!("statuses/{}", pull.head_sha))),
            ("html", page.clone()),
        ];
        let reviewers: Value = pull.requested_reviewers.iter().map(|user| self.user_view(user)).collect();
        let mut view = json!({
            "url": url,
            "diff_url": format!("{page}.diff"),
            "patch_url": format!("{page}.patch"),
            "head": side(self.head_repo(pull), &pull.head_ref, &pull.head_sha),
            "base": side(&self.repo, &pull.base_ref, &pull.base_sha),
            "draft": pull.draft,
            "merged_at": pull.merged.as_ref().map(|merged| merged.at),
            "merge_commit_sha": pull.merge_commit,
            "requested_reviewers": reviewers,
            "requested_teams": [],
            "auto_merge": null,
            "_links": hrefs(&[("self", &url)]),
        });
        if let Some(position) = pull.stack_position {
            view["stack"] = json!({ "id": 1, "number": 1, "size": position, "position": position, "base": { "ref": pull.base_ref, "sha": pull.base_sha } });
        }
        for (name, url) in related {
            view["_links"][name] = json!({ "href": url });
            view[format!("{name}_url")] = json!(url);
        }
        let mut view = [identity("PullRequest", pull.id), self.item_view(&self.repo.issues[&number])]
            .into_iter()
            .fold(view, merged);
        // A PR's author is never null: a deleted one shows as the ghost.
        view["user"] = self.user_view(&self.repo.issues[&number].opened.by);
        // Here alone, the description does not let a label's description be null.
        for label in view["labels"].as_array_mut().into_iter().flatten() {
            label["description"] = label["description"].as_str().unwrap_or_default().into();
        }
        view
    }

    pub fn pull_view(&self, pull: &Pull) -> Value {
        let open = self.repo.is_open(pull.number);
        let on_lines = self.repo.published_review_comments().filter(|it| it.comment.issue == pull.number);
        let details = json!({
            "merged": pull.merged.is_some(),
            "merged_by": pull.merged.as_ref().map(|merged| self.user_view(&merged.by)),
            "mergeable": open.then_some(pull.merge_commit.is_some()),
            "mergeable_state": if open { self.mergeable_state(pull) } else { "unknown" },
            "maintainer_can_modify": false,
            "comments": self.repo.comments_on(pull.number).count(),
            "review_comments": on_lines.count(),
            "commits": pull.commits.len(),
            "additions": pull.files.iter().map(|file| file.added().count()).sum::<usize>(),
            "deletions": pull.files.iter().map(|file| file.removed().count()).sum::<usize>(),
            "changed_files": pull.files.len(),
        });
        merged(self.listed_pull_view(pull), details)
    }

    pub fn review_view(&self, review: &Review) -> Value {
        let page = format!("{}#pullrequestreview-{}", self.item_page(review.pull), review.id);
        let pull_url = self.api_url(format!("pulls/{}", review.pull));
        let mut view = json!({
            "state": review.state,
            "body": review.body,
            "commit_id": review.commit,
            "html_url": page,
            "pull_request_url": pull_url,
            "_links": hrefs(&[("html", &page), ("pull_request", &pull_url)]),
        });
        if review.state != ReviewState::Pending {
            view["submitted_at"] = json!(review.submitted.at);
        }
        [identity("Review", review.id), self.authorship(&review.submitted.by)].into_iter().fold(view, merged)
    }

    pub fn review_comment_view(&self, record: &ReviewComment) -> Value {
        let ReviewComment { comment, place, .. } = record;
        let pull = &self.repo.pulls[&comment.issue];
        let url = self.api_url(format!("pulls/comments/{}", comment.id));
        let page = format!("{}#discussion_r{}", self.item_page(pull.number), comment.id);
        let pull_url = self.api_url(format!("pulls/{}", pull.number));
        let number = |line: &Line| if place.on_left { line.old } else { line.new };
        let (current, original) = (current_line(pull, place), place.line.as_ref());
        let view = json!({
            "url": url,
            "html_url": page,
            "pull_request_url": pull_url,
            "pull_request_review_id": record.review,
            "body": comment.body,
            "path": place.path,
            "diff_hunk": place.hunk,
            "subject_type": if original.is_some() { "line" } else { "file" },
            "side": if place.on_left { "LEFT" } else { "RIGHT" },
            "commit_id": if current.is_some() { &pull.head_sha } else { &place.commit },
            "original_commit_id": place.commit,
            "position": current.map_or(1, |(position, _)| position),
            "original_position": original.map_or(1, |(position, _)| *position),
            "start_line": place.start_line,
            "original_start_line": place.start_line,
            "created_at": comment.written.at,
            "updated_at": comment.updated,
            "_links": hrefs(&[("self", &url), ("html", &page), ("pull_request", &pull_url)]),
        });
        // The description lets these be absent, but not null.
        let optional = [
            ("line", current.and_then(|(_, line)| number(line))),
            ("original_line", original.and_then(|(_, line)| number(line))),
            ("in_reply_to_id", record.reply_to),
        ];
        let optional = optional.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
        [identity("ReviewComment", comment.id), self.authorship(&comment.written.by), optional]
            .into_iter()
            .fold(view, merged)
    }
}

/// Where the commented line is in the PR's diff now, or `None` if the comment is outdated.
pub fn current_line<'a>(pull: &'a Pull, place: &Place) -> Option<(usize, &'a Line)> {
    let (position, original) = place.line.as_ref()?;
    let lines = pull.files.iter().find(|file| file.path == place.path)?.lines.iter().enumerate();
    lines.filter(|(_, line)| line.text == original.text).min_by_key(|(now, _)| now.abs_diff(*position))
}
