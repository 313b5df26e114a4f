//! Many items through one `rig up`, and how it answers with a tenth of them and with all.

use std::{ops::Range, time::Duration};

use futures::{StreamExt, stream};
use rig_world::Options;
use tokio::time::sleep;

use crate::{
    Figure, interfaces, median,
    rig::{Rig, id, mebibytes, open_files},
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
    let rig = Rig::up(Options::default(), "").await;
    let (mut figures, mut at_half) = (Vec::new(), None);
    for tenth in 1..=10 {
        let size = items * tenth / 10;
        let (issue, held) = land_all(&rig, items * (tenth - 1) / 10..size).await;
        eprintln!("  {size} items: {:.0} MiB and {:.0} open files", held[0], held[1]);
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
    rig.stop().await;
    figures
}
