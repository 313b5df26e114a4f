//! Each size of a job, as it usually is and ten times that.

use rig_world::{AgentRole, Options, Requests};

use crate::{
    Figure, median, now,
    rig::{Rig, cpu_seconds, mebibytes},
};

#[derive(Clone, Copy)]
enum Job {
    Items,
    Comments,
    Checks,
    Transcript,
}

pub async fn measure() -> Vec<Figure> {
    let mut figures = Vec::new();
    for (job, usual, name) in [
        (Job::Items, 3, "items at once, label → approval"),
        (Job::Comments, 100, "comments, approval → merge"),
        (Job::Checks, 30, "checks, approval → merge"),
        (Job::Transcript, 2, "messages of 60 KB in the session, message → answer"),
    ] {
        let ((time, memory), (time_at_ten, memory_at_ten)) =
            (run(job, usual).await, run(job, usual * 10).await);
        let name = format!("{usual} → {} {name}", usual * 10);
        eprintln!("  {name}: {time:.2} → {time_at_ten:.2} s, {memory:.0} → {memory_at_ten:.0} MiB");
        figures.push(Figure::new(format!("{name}: time"), time_at_ten / time, "×").at_most(10.0));
        figures.push(Figure::new("And rig's peak memory", memory_at_ten / memory, "×").at_most(10.0));
    }
    figures
}

/// Seconds, and MiB.
async fn run(job: Job, size: usize) -> (f64, f64) {
    let rig = Rig::up(Options::default(), "").await;
    let seconds = match job {
        Job::Items => items(&rig, size).await,
        Job::Comments | Job::Checks => merge(&rig, job, size).await,
        Job::Transcript => answer(&rig, size).await,
    };
    let memory = mebibytes(&rig.process, "VmHWM");
    eprintln!("  rig's own CPU time at {size}: {:.1} s", cpu_seconds(&rig.process));
    rig.stop().await;
    (seconds, memory)
}

pub async fn items(rig: &Rig, count: usize) -> f64 {
    let (began, mut issues) = (now(), Vec::new());
    for _ in 0..count {
        issues.push(rig.label("").await);
    }
    for issue in issues {
        rig.awaits_approval(issue).await;
    }
    now() - began
}

async fn merge(rig: &Rig, job: Job, count: usize) -> f64 {
    let status = rig.awaits_approval(rig.label("").await).await;
    rig.github().set_webhooks(false);
    for number in 0..count {
        match job {
            Job::Comments => {
                rig.maintainer().comment(status.pr.into(), &"Some talk among people. ".repeat(20)).await
            }
            _ => rig.ci().report_check(&status.head, &format!("test {number}"), "success", "").await,
        };
    }
    rig.calms_down().await;
    rig.github().set_webhooks(true);
    let (merge, began) = (rig.github().hold(Requests::new("PUT", "pulls/*/merge")), now());
    rig.maintainer().approve(status.pr.into()).await;
    merge.arrived().await;
    now() - began
}

async fn answer(rig: &Rig, messages: usize) -> f64 {
    let issue = rig.label("ask: And?").await;
    let ask = async |words: &str| {
        let (call, began) = (rig.model().hold(|call| call.role == AgentRole::Dev), now());
        rig.maintainer().comment(issue, &format!("/rig {words}\nask: And?")).await;
        call.arrived().await;
        call.release();
        rig.status_when(issue, |status| status.phase == "asking").await;
        now() - began
    };
    rig.status_when(issue, |status| status.phase == "asking").await;
    for _ in 0..messages {
        ask(&"More words. ".repeat(5000)).await;
    }
    median(&[ask("One.").await, ask("Two.").await, ask("Three.").await])
}
