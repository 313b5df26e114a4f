//! Landing a night's work with a CI that takes a minute, beside the release under an up-to-date rule.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures::future::join_all;
use rig_world::{Actor, Ci, Options};
use tokio::{sync::Mutex, time::sleep};

use crate::{
    Figure, median, now,
    rig::{Rig, id, released, world},
};

const CI_SECONDS: f64 = 60.0;
const LONE_PRS: usize = 7;
/// Items that have all waited for this long wait for a person.
const AT_REST_AFTER_SECONDS: f64 = 20.0;

/// A CI that tests the head of every open PR, and fails where two files end in `.clash`.
#[derive(Default)]
struct SlowCi {
    /// Until the timed part begins, a run takes no time.
    seconds: f64,
    running: BTreeMap<String, f64>,
    finished: BTreeSet<String>,
    slow_runs: usize,
}

impl SlowCi {
    async fn work(&mut self, rig: &Rig) {
        let (people, ci) = (rig.maintainer(), rig.ci());
        for pull in people.list("pulls").await {
            let head = pull["head"]["sha"].as_str().expect("a commit").to_owned();
            if !self.finished.contains(&head) && !self.running.contains_key(&head) {
                self.running.insert(head, now() + self.seconds);
                self.slow_runs += usize::from(self.seconds > 0.0);
            }
        }
        for (head, _) in self.running.extract_if(.., |_, ends| *ends <= now()).collect::<Vec<_>>() {
            let conclusion = if clashes(&people, &head).await { "failure" } else { "success" };
            ci.report_check(&head, "ci", conclusion, "").await;
            self.finished.insert(head);
        }
        sleep(Duration::from_millis(500)).await;
    }
}

async fn clashes(people: &Actor, commit: &str) -> bool {
    let tree = people.get(&format!("git/trees/{commit}")).await;
    let names = tree["tree"].as_array().into_iter().flatten().filter_map(|it| it["path"].as_str());
    names.filter(|name| name.ends_with(".clash")).count() > 1
}

async fn start(is_the_release: bool) -> Rig {
    let options = Options { ci: Ci::Manual, ..if is_the_release { released() } else { Options::default() } };
    let world = world(options, "policy.max_repairs = 1").await;
    if is_the_release {
        world.maintainer().require_checks(&["ci"], true).await;
    }
    Rig::up_in(world).await
}

async fn phase(rig: &Rig, issue: u64) -> (String, u64) {
    let status = rig.temporal.last_status(&id(issue)).await.expect("Temporal answers").unwrap_or_default();
    (status.phase, status.pr.into())
}

async fn awaits_approval(rig: &Rig, ci: &mut SlowCi, issue: u64) -> u64 {
    loop {
        match phase(rig, issue).await {
            (phase, pr) if phase == "approval" => return pr,
            _ => ci.work(rig).await,
        }
    }
}

/// The times at which GitHub took rig's merges.
fn merges_since(rig: &Rig, time: f64) -> Vec<f64> {
    let requests = rig.requests_since(time).into_iter();
    requests
        .filter(|it| it.method == "PUT" && it.path.contains("/merge") && it.status < 300)
        .map(|it| it.time)
        .collect()
}

/// The seconds from the last approval to the last merge, and the runs of CI in between.
async fn ten_prs(is_the_release: bool, with_a_clash: bool, cores: &Mutex<()>) -> (f64, usize) {
    let setting_up = cores.lock().await;
    let (rig, mut ci, mut issues, mut prs) =
        (start(is_the_release).await, SlowCi::default(), Vec::new(), Vec::new());
    for number in 1..=10 {
        let kind = if with_a_clash && [2, 6].contains(&number) { "clash" } else { "txt" };
        issues.push(rig.label(&format!("script: echo {number} > {number}.{kind}")).await);
    }
    for issue in issues {
        prs.push(awaits_approval(&rig, &mut ci, issue).await);
    }
    let began = now();
    ci.seconds = CI_SECONDS;
    for pr in prs {
        rig.maintainer().approve(pr).await;
    }
    let approved = now();
    drop(setting_up);
    let last_merge = loop {
        match merges_since(&rig, began).get(if with_a_clash { 8 } else { 9 }) {
            Some(time) => break *time,
            None => ci.work(&rig).await,
        }
    };
    assert!(!clashes(&rig.maintainer(), &rig.maintainer().tip().await).await, "the base is broken");
    rig.stop().await;
    (last_merge - approved, ci.slow_runs)
}

/// The median seconds from the approval to the merge, for the release and for this build in turns.
async fn lone_prs() -> [f64; 2] {
    let (rigs, mut samples) = ([start(true).await, start(false).await], [Vec::new(), Vec::new()]);
    for number in 0..LONE_PRS {
        for (rig, samples) in rigs.iter().zip(&mut samples) {
            let issue = rig.label(&format!("script: touch {number}.txt")).await;
            let pr = awaits_approval(rig, &mut SlowCi::default(), issue).await;
            rig.calms_down().await;
            let approved = now();
            rig.maintainer().approve(pr).await;
            rig.status_when(issue, |status| status.phase == "done").await;
            samples.push(merges_since(rig, approved)[0] - approved);
        }
    }
    join_all(rigs.map(Rig::stop)).await;
    samples.map(|it| median(&it))
}

/// How often a person must come back and approve all that waits.
async fn sittings(is_the_release: bool, cores: &Mutex<()>) -> usize {
    let setting_up = cores.lock().await;
    let (rig, mut issues) = (start(is_the_release).await, Vec::<u64>::new());
    for number in 1..=5 {
        let blocker = issues.last().map(|it| format!("Blocked by #{it}\n")).unwrap_or_default();
        issues.push(rig.label(&format!("{blocker}script: echo {number} > line.txt")).await);
    }
    drop(setting_up);
    let (mut ci, mut sittings, mut busy_at) = (SlowCi { seconds: CI_SECONDS, ..SlowCi::default() }, 0, now());
    loop {
        ci.work(&rig).await;
        let phases = join_all(issues.iter().map(|issue| phase(&rig, *issue))).await;
        if phases.iter().all(|(phase, _)| phase == "done") {
            rig.stop().await;
            return sittings;
        } else if phases.iter().any(|(phase, _)| !["approval", "parked", "done"].contains(&phase.as_str())) {
            busy_at = now();
        } else if now() > busy_at + AT_REST_AFTER_SECONDS {
            (sittings, busy_at) = (sittings + 1, now());
            for (_, pr) in phases.iter().rev().filter(|(phase, _)| phase == "approval") {
                rig.maintainer().approve(*pr).await;
            }
        }
    }
}

/// The long jobs mostly wait for CI, so they overlap. Only one at a time is set up, and the release's come first.
pub async fn measure() -> Vec<Figure> {
    let [lone_before, lone] = lone_prs().await;
    let cores = &Mutex::new(());
    let (before, clash_before, sittings_before, sittings, ten, clash) = tokio::join!(
        ten_prs(true, false, cores),
        ten_prs(true, true, cores),
        sittings(true, cores),
        sittings(false, cores),
        ten_prs(false, false, cores),
        ten_prs(false, true, cores),
    );
    vec![
        Figure::new("Ten approved PRs, with the release", before.0, "s"),
        Figure::new("Its runs of CI", before.1 as f64, ""),
        Figure::new("Ten approved PRs", ten.0, "s").at_most(before.0 / 5.0),
        Figure::new("Their runs of CI", ten.1 as f64, "").at_most(2.0),
        Figure::new("The other nine beside one that clashes, with the release", clash_before.0, "s"),
        Figure::new("The other nine beside one that clashes", clash.0, "s").at_most(clash_before.0 / 2.0),
        Figure::new("Their runs of CI", clash.1 as f64, ""),
        Figure::new("A lone PR that has the tip, with the release", lone_before * 1000.0, "ms"),
        Figure::new("A lone PR that has the tip", lone * 1000.0, "ms").at_most(lone_before * 1000.0),
        Figure::new("Sittings for a chain of five, with the release", sittings_before as f64, ""),
        Figure::new("Sittings for a chain of five", sittings as f64, "").at_most(1.0),
    ]
}
