//! The team: it labels issues, answers what rig asks, and reviews.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use rig_world::{MAINTAINER, World};
use serde_json::json;

use crate::{TIMEOUT, text};

const PACE: Duration = Duration::from_millis(700);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Plot {
    Clean,
    /// rig's reviewer asks for changes.
    Bug,
    RedCi,
    /// The maintainer asks for changes.
    Objection,
    AnswerOnGitHub,
    AnswerInChat,
}

impl Plot {
    pub const ALL: [Self; 6] =
        [Self::Clean, Self::Bug, Self::RedCi, Self::Objection, Self::AnswerOnGitHub, Self::AnswerInChat];
}

pub struct Task {
    pub issue: u64,
    pub plot: Plot,
    pub resumes: usize,
    /// Whether the answer or the objection has been given.
    has_spoken: bool,
    pr: Option<u64>,
    /// The heads that the maintainer has reviewed.
    reviewed: Vec<String>,
    is_closed: bool,
}

pub struct People<'a> {
    world: &'a World,
    pub tasks: Vec<Task>,
}

impl Task {
    pub fn new(issue: u64, plot: Plot) -> Self {
        Self { issue, plot, resumes: 0, has_spoken: false, pr: None, reviewed: Vec::new(), is_closed: false }
    }
    /// Where the task's work must end up, holding the word `right`.
    pub fn file(&self) -> String {
        format!("work/{}.txt", self.issue)
    }

    pub fn order(&self, word: &str) -> String {
        format!("script: mkdir -p work; echo {word} > {}", self.file())
    }
}

impl<'a> People<'a> {
    pub async fn new(world: &'a World) -> Self {
        // Every repair writes there, and the issues are not meant to conflict.
        world.maintainer().put_file("main", ".gitignore", "NOTES.md\n").await;
        Self { world, tasks: Vec::new() }
    }

    pub async fn work_through(&mut self, plots: &[Plot], window: usize, opened: &Cell<usize>) {
        let (mut plots, mut last_merge) = (plots.iter(), Instant::now());
        let open = |people: &Self| people.tasks.iter().filter(|task| !task.is_closed).count();
        while last_merge.elapsed() < TIMEOUT {
            while open(self) < window
                && let Some(plot) = plots.next()
            {
                self.open(*plot).await;
                opened.set(opened.get() + 1);
            }
            let before = open(self);
            if before == 0 {
                return;
            }
            for task in self.tasks.iter_mut().filter(|task| !task.is_closed) {
                attend(self.world, task).await;
            }
            if open(self) < before {
                last_merge = Instant::now();
                eprintln!("{} merged", self.tasks.len() - open(self));
            }
            tokio::time::sleep(PACE).await;
        }
    }

    async fn open(&mut self, plot: Plot) {
        let maintainer = self.world.maintainer();
        let issue = maintainer.open_issue(&format!("{plot:?}"), "").await;
        let task = Task::new(issue, plot);
        let body = match plot {
            Plot::Clean => task.order("right"),
            Plot::Bug => format!("{}; echo BUG >> {}", task.order("right"), task.file()),
            Plot::RedCi => format!("{}; touch FAIL", task.order("right")),
            Plot::Objection => task.order("wrong"),
            Plot::AnswerOnGitHub | Plot::AnswerInChat => format!("ask: Which word for {issue}?"),
        };
        maintainer.patch(&format!("issues/{issue}"), json!({ "body": body })).await;
        maintainer.add_label(issue, "agent-ready").await;
        self.tasks.push(task);
    }
}

/// Does once what rig has asked for, and nothing else.
async fn attend(world: &World, task: &mut Task) {
    let (maintainer, issue) = (world.maintainer(), task.issue);
    let mut comments = maintainer.comments(issue).await;
    if task.pr.is_none() {
        let pulls = maintainer.list(&format!("pulls?state=all&head=acme:rig/issue-{issue}")).await;
        task.pr = pulls.first().and_then(|pull| pull["number"].as_u64());
    }
    if let Some(pr) = task.pr {
        comments.extend(maintainer.comments(pr).await);
        task.is_closed = maintainer.issue(issue).await["state"] == "closed";
    }
    let said: Vec<_> = comments.iter().map(|comment| text(&comment["body"])).collect();
    if said.iter().filter(|body| body.contains("\nBlocked")).count() > task.resumes {
        task.resumes += 1;
        maintainer.comment(issue, "/rig resume").await;
    }

    let question = format!("Which word for {issue}?");
    match task.plot {
        Plot::AnswerOnGitHub if !task.has_spoken && said.iter().any(|body| body.contains(&question)) => {
            task.has_spoken = true;
            maintainer.comment(issue, &task.order("right")).await;
        }
        Plot::AnswerInChat if !task.has_spoken => {
            let threads = world.discord().threads();
            if let Some(thread) = threads
                .iter()
                .find(|it| it.messages.iter().any(|message| message.content.contains(&question)))
            {
                task.has_spoken = true;
                world.discord().say(MAINTAINER, thread.starter.id, &task.order("right")).await;
            }
        }
        _ => {}
    }

    let Some(pr) = task.pr.filter(|_| !task.is_closed) else { return };
    let head = maintainer.head(pr).await;
    let is_asked = said.iter().any(|body| body.contains(&format!("/rig approve {}", &head[..7])));
    // An objection stands until its author has looked again, and rig does not ask meanwhile.
    let is_mended = task.plot == Plot::Objection && task.has_spoken;
    if (is_asked || is_mended) && !task.reviewed.contains(&head) {
        let objects = task.plot == Plot::Objection && !std::mem::replace(&mut task.has_spoken, true);
        let (event, body) =
            if objects { ("REQUEST_CHANGES", task.order("right")) } else { ("APPROVE", String::new()) };
        maintainer
            .post(&format!("pulls/{pr}/reviews"), json!({ "commit_id": head, "event": event, "body": body }))
            .await;
        task.reviewed.push(head);
    }
}
