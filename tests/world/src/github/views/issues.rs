use serde_json::{Value, json};

use super::{identity, links, merged};
use crate::github::{
    forge::Forge,
    records::{Comment, Event, Issue},
};

impl Forge {
    /// The fields that an issue and a PR have in common.
    pub(super) fn item_view(&self, issue: &Issue) -> Value {
        let labels: Value = issue.labels.iter().map(|id| self.label_view(&self.repo.labels[id])).collect();
        let item = json!({
            "number": issue.number,
            "title": issue.title,
            "body": Some(&issue.body).filter(|body| !body.is_empty()),
            "state": if issue.closed.is_some() { "closed" } else { "open" },
            "labels": labels,
            "html_url": self.item_page(issue.number),
            "comments_url": self.api_url(format!("issues/{}/comments", issue.number)),
            "locked": false, "assignee": issue.assignees.first().map(|it| self.user_view(it)),
            "assignees": issue.assignees.iter().map(|it| self.user_view(it)).collect::<Value>(), "milestone": null,
            "created_at": issue.opened.at,
            "updated_at": issue.updated,
            "closed_at": issue.closed.as_ref().map(|closed| closed.at),
        });
        merged(item, self.authorship(&issue.opened.by))
    }

    pub(super) fn item_page(&self, number: u64) -> String {
        let kind = if self.repo.pulls.contains_key(&number) { "pull" } else { "issues" };
        self.web_url(format!("{kind}/{number}"))
    }

    pub fn issue_view(&self, issue: &Issue) -> Value {
        let (url, page) = (self.api_url(format!("issues/{}", issue.number)), self.item_page(issue.number));
        let mut view = json!({
            "url": url,
            "repository_url": self.repo_url(),
            "state_reason": issue.state_reason,
            "comments": self.repo.comments_on(issue.number).count(),
            "closed_by": issue.closed.as_ref().map(|closed| self.user_view(&closed.by)),
        });
        if let Some(pull) = self.repo.pulls.get(&issue.number) {
            view["draft"] = json!(pull.draft);
            view["pull_request"] = json!({
                "url": self.api_url(format!("pulls/{}", pull.number)),
                "html_url": page,
                "diff_url": format!("{page}.diff"),
                "patch_url": format!("{page}.patch"),
                "merged_at": pull.merged.as_ref().map(|merged| merged.at),
            });
        } else {
            view = merged(view, self.relations_view(issue));
        }
        let links = links(&url, &[("labels", "labels{/name}"), ("events", "events")]);
        [identity("Issue", issue.id), self.item_view(issue), links].into_iter().fold(view, merged)
    }

    fn relations_view(&self, issue: &Issue) -> Value {
        fn count<'a>(issues: impl Iterator<Item = &'a Issue>) -> (usize, usize) {
            issues.fold((0, 0), |(open, all), issue| (open + usize::from(issue.closed.is_none()), all + 1))
        }
        let (repo, number) = (&self.repo, issue.number);
        let (children, blockers, blocked) =
            (count(repo.sub_issues(number)), count(repo.blockers(number)), count(repo.blocked(number)));
        let completed = children.1 - children.0;
        json!({
            "parent_issue_url": issue.parent.map(|parent| self.api_url(format!("issues/{parent}"))),
            "sub_issues_summary": { "total": children.1, "completed": completed, "percent_completed": 100 * completed / children.1.max(1) },
            "issue_dependencies_summary": {
                "blocked_by": blockers.0,
                "total_blocked_by": blockers.1,
                "blocking": blocked.0,
                "total_blocking": blocked.1,
            },
        })
    }

    pub fn comment_view(&self, comment: &Comment) -> Value {
        let view = json!({
            "url": self.api_url(format!("issues/comments/{}", comment.id)),
            "html_url": format!("{}#issuecomment-{}", self.item_page(comment.issue), comment.id),
            "issue_url": self.api_url(format!("issues/{}", comment.issue)),
            "body": comment.body,
            "performed_via_github_app": self.app_view_of(&comment.written.by),
            "created_at": comment.written.at,
            "updated_at": comment.updated,
        });
        [identity("IssueComment", comment.id), self.authorship(&comment.written.by)]
            .into_iter()
            .fold(view, merged)
    }

    pub fn event_view(&self, event: &Event) -> Value {
        let view = json!({
            "url": self.api_url(format!("issues/events/{}", event.id)),
            "event": event.name,
            "actor": self.user_view(&event.act.by),
            "commit_id": null,
            "commit_url": null,
            "performed_via_github_app": null,
            "created_at": event.act.at,
        });
        [identity("Event", event.id), event.details.clone()].into_iter().fold(view, merged)
    }
}
