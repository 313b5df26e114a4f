//! The team: it labels issues, answers what rig asks, and reviews.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use rig_world::{MAINTAINER, World};
use serde_json::{Value, json};

use crate::{TIMEOUT, text};

const PACE: Duration = Duration::from_millis(700);
/// How long the approval of a lower PR waits for the one above it.
const SITTING_DELAY: Duration = Duration::from_secs(90);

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
    /// The same as `Bug`, with the other agent.
    Codex,
    /// A second issue is blocked by this one, and both are approved in one sitting.
    Stack,
    /// Architect-E makes two steps of it, which become a stack.
    Plan,
}

impl Plot {
    const ALL: [Self; 9] = [
        Self::Clean,
        Self::Bug,
        Self::RedCi,
        Self::Objection,
        Self::AnswerOnGitHub,
        Self::AnswerInChat,
        Self::Codex,
        Self::Stack,
        Self::Plan,
    ];
    const KNOWN_TO_THE_RELEASE: &[Self] = Self::ALL.split_at(6).0;

    /// Enough for so many issues. The release must know the plots of the first `old` ones.
    pub fn deal(issues: usize, old: usize, dice: &mut fastrand::Rng) -> Vec<Self> {
        let (mut plots, mut count) = (Vec::new(), 0);
        while count < issues {
            let known = if count < old { Self::KNOWN_TO_THE_RELEASE } else { &Self::ALL };
            let plot = known[dice.usize(..known.len())];
            let size = match plot {
                Self::Stack => 2,
                Self::Plan => 3,
                _ => 1,
            };
            if count + size <= issues {
                plots.push(plot);
                count += size;
            }
        }
        plots
    }
}

pub struct Task {
    pub issue: u64,
    pub plot: Plot,
    pub resumes: usize,
    /// Where the task's work must end up, and the word that it must hold.
    pub file: String,
    pub word: String,
    /// The issue that is to be stacked on this one.
    above: Option<u64>,
    asked_at: Option<Instant>,
    /// Whether the answer, the objection or the plan's approval has been given.
    has_spoken: bool,
    has_steps: bool,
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
        Self {
            issue,
            plot,
            resumes: 0,
            file: format!("work/{issue}.txt"),
            word: "right".into(),
            above: None,
            asked_at: None,
            has_spoken: false,
            has_steps: false,
            pr: None,
            reviewed: Vec::new(),
            is_closed: false,
        }
    }

    pub fn order(&self, word: &str) -> String {
        format!("script: mkdir -p work; echo {word} > {}", self.file)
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
                opened.set(self.tasks.len());
            }
            let before = open(self);
            if before == 0 {
                return;
            }
            for task in self.tasks.iter_mut().filter(|task| !task.is_closed) {
                attend(self.world, task).await;
            }
            let has_progressed = open(self) < before;
            self.find_steps().await;
            opened.set(self.tasks.len());
            if has_progressed {
                last_merge = Instant::now();
                eprintln!("{} merged", self.tasks.len() - open(self));
            }
            tokio::time::sleep(PACE).await;
        }
    }

    async fn open(&mut self, plot: Plot) {
        let maintainer = self.world.maintainer();
        let issue = maintainer.open_issue(&format!("{plot:?}"), "").await;
        let mut task = Task::new(issue, plot);
        let body = match plot {
            Plot::Clean | Plot::Stack => task.order("right"),
            Plot::Plan => format!("step: first-of-{issue}\nstep: second-of-{issue}"),
            Plot::Bug | Plot::Codex => format!("{}; echo BUG >> {}", task.order("right"), task.file),
            Plot::RedCi => format!("{}; touch FAIL", task.order("right")),
            Plot::Objection => task.order("wrong"),
            Plot::AnswerOnGitHub | Plot::AnswerInChat => format!("ask: Which word for {issue}?"),
        };
        maintainer.patch(&format!("issues/{issue}"), json!({ "body": body })).await;
        if plot == Plot::Codex {
            maintainer.add_label(issue, "agent:codex").await;
        }
        maintainer.add_label(issue, if plot == Plot::Plan { "agent-plan" } else { "agent-ready" }).await;
        if plot == Plot::Stack {
            let upper = Task::new(maintainer.open_issue("Above", "").await, Plot::Clean);
            maintainer
                .patch(&format!("issues/{}", upper.issue), json!({ "body": upper.order("right") }))
                .await;
            maintainer.add_blocker(upper.issue, issue).await;
            maintainer.add_label(upper.issue, "agent-ready").await;
            task.above = Some(upper.issue);
            self.tasks.push(upper);
        }
        self.tasks.push(task);
    }

    /// The scripted architect's step writes its title to a file of that name.
    async fn find_steps(&mut self) {
        let awaits_steps = |it: &&mut Task| it.plot == Plot::Plan && it.has_spoken && !it.has_steps;
        let mut found = Vec::new();
        for plan in self.tasks.iter_mut().filter(awaits_steps) {
            let steps = self.world.maintainer().list(&format!("issues/{}/sub_issues", plan.issue)).await;
            let task = |step: &Value| {
                let (issue, word) = (step["number"].as_u64().unwrap_or_default(), text(&step["title"]));
                Task { file: format!("{word}.txt"), word: word.into(), ..Task::new(issue, Plot::Clean) }
            };
            if let [first, second, ..] = &steps[..] {
                let second = task(second);
                plan.has_steps = true;
                found.extend([Task { above: Some(second.issue), ..task(first) }, second]);
            }
        }
        self.tasks.extend(found);
    }
}

async fn pr_of(world: &World, issue: u64) -> Option<u64> {
    world.maintainer().list(&format!("pulls?state=all&head=acme:rig/issue-{issue}")).await.first()?["number"]
        .as_u64()
}

/// Does once what rig has asked for, and nothing else.
async fn attend(world: &World, task: &mut Task) {
    let (maintainer, issue) = (world.maintainer(), task.issue);
    let mut comments = maintainer.comments(issue).await;
    if task.pr.is_none() {
        task.pr = pr_of(world, issue).await;
    }
    if let Some(pr) = task.pr {
        comments.extend(maintainer.comments(pr).await);
    }
    task.is_closed = maintainer.issue(issue).await["state"] == "closed";
    let said: Vec<_> = comments.iter().map(|comment| text(&comment["body"])).collect();
    if let Some(block) = said.iter().filter(|body| body.contains("\nBlocked")).nth(task.resumes) {
        task.resumes += 1;
        // The scripted agent does not try again what a full disk made fail, unless it is told to.
        let word = if task.plot == Plot::Objection && !task.has_spoken { "wrong" } else { &task.word };
        let answer =
            if block.contains("I could not commit") { task.order(word) } else { "/rig resume".into() };
        maintainer.comment(issue, &answer).await;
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
        Plot::Plan if !task.has_spoken => {
            if let Some(version) =
                said.iter().find_map(|body| body.split_once("Plan `")?.1.split_once("` is ready"))
            {
                task.has_spoken = true;
                maintainer.comment(issue, &format!("/rig approve {}", version.0)).await;
            }
        }
        _ => {}
    }

    let Some(pr) = task.pr.filter(|_| !task.is_closed) else { return };
    let head = maintainer.head(pr).await;
    let is_asked = said.iter().any(|body| body.contains(&format!("/rig approve {}", &head[..7])));
    if let Some(above) = task.above.filter(|_| is_asked)
        && task.asked_at.get_or_insert_with(Instant::now).elapsed() < SITTING_DELAY
        && pr_of(world, above).await.is_none()
    {
        return;
    }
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
