//! Many items through one `rig up`, and how it answers with a tenth of them and with all.

use std::{ops::Range, time::Duration};

use futures::{StreamExt, stream};
use rig_world::Options;
use tokio::time::sleep;

use crate::{
    Figure, interfaces, median, now,
    rig::{Rig, id, mebibytes, open_files, start},
};

const AT_ONCE: usize = 10;
/// Of what it had after half the items.
const LEVEL: f64 = 1.1;

async fn land(rig: &Rig, number: usize) -> u64 {
    // A file for each item would have git's and the stand-in's work grow too.
    let issue = rig.label(&format!("script: echo {number} > {}.txt", number % 100)).await;
    while let status =
        rig.temporal.last_status(&id(issue)).await.expect("Temporal answers").unwrap_or_default()
        && status.phase != "done"
    {
        assert_ne!(status.phase, "blocked", "{status:?}");
        if status.phase == "approval" && rig.maintainer().reviews(status.pr.into()).await.len() < 2 {
            rig.maintainer().approve(status.pr.into()).await;
        }
        sleep(Duration::from_secs(1)).await;
    }
    issue
}

/// Lands these items, and returns the medians of the memory and the open files, which it samples as each one lands.
async fn land_all(rig: &Rig, numbers: Range<usize>) -> (u64, [f64; 2]) {
    let landed = stream::iter(numbers).map(|it| land(rig, it)).buffer_unordered(AT_ONCE);
    let sample = |issue| (issue, (mebibytes(&rig.process, "VmRSS"), open_files(&rig.process)));
    let (issues, (memory, files)): (Vec<_>, (Vec<_>, Vec<_>)) = landed.map(sample).unzip().await;
    (issues[0], [median(&memory), median(&files)])
}

pub async fn measure(items: usize) -> Vec<Figure> {
    let mut rig = Rig::up(Options::default(), "").await;
    let (mut figures, mut at_half) = (Vec::new(), None);
    for tenth in 1..=10 {
        let size = items * tenth / 10;
        let began = now();
        let (issue, held) = land_all(&rig, items * (tenth - 1) / 10..size).await;
        eprintln!(
            "  {size} items: {:.0} MiB and {:.0} open files, in {:.0} s",
            held[0],
            held[1],
            now() - began
        );
        if [1, 5, 10].contains(&tenth) {
            for (place, (name, unit)) in [("Memory", "MiB"), ("Open files", "")].into_iter().enumerate() {
                let at_most = at_half.map(|half: [f64; 2]| half[place] * LEVEL);
                figures.push(Figure {
                    at_most,
                    ..Figure::new(format!("{name} at {size} items"), held[place], unit)
                });
            }
        }
        match tenth {
            5 => at_half = Some(held),
            1 | 10 => {
                rig.calms_down().await;
                figures.extend(interfaces::measure(&rig, size, issue).await);
            }
            _ => {}
        }
    }
    figures.extend(back_up_and_restore(&mut rig, items).await);
    rig.stop().await;
    figures
}

/// The restored rig must know the first item, and land a new one.
async fn back_up_and_restore(rig: &mut Rig, items: usize) -> [Figure; 3] {
    let file = rig.dir().join("backup.tar");
    let seconds = async |rig: &Rig, command| {
        let began = now();
        let output = rig.rig(&[command]).arg(&file).output().await.expect("it runs");
        assert!(output.status.success(), "{output:?}");
        now() - began
    };
    let backup = seconds(rig, "backup").await;
    rig.process.terminate().await;
    for folder in ["data", "store"] {
        std::fs::remove_dir_all(rig.dir().join(folder)).expect("rig's state");
    }
    let restore = seconds(rig, "restore").await;
    rig.process = start(rig, &["up"], "serves rig-review").await;
    rig.status_when(1, |status| status.phase == "done").await;
    land(rig, items).await;
    let size = file.metadata().expect("the backup").len() as f64 / 1024.0 / 1024.0;
    [
        Figure::new(format!("`rig backup`, {items} items"), backup, "s"),
        Figure::new("`rig restore`", restore, "s"),
        Figure::new("The backup's size", size, "MiB"),
    ]
}
