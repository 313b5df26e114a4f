//! Many items through one `rig up`, and how it answers with a tenth of them and with all.

use std::time::Duration;

use futures::{StreamExt, stream};
use rig_world::Options;
use tokio::time::sleep;

use crate::{
    Figure, interfaces,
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

pub async fn measure(items: usize) -> Vec<Figure> {
    let rig = Rig::up(Options::default(), "").await;
    let (mut figures, mut done, mut at_half) = (Vec::new(), 0, None);
    for size in [items / 10, items / 2, items] {
        let landed: Vec<_> =
            stream::iter(done..size).map(|it| land(&rig, it)).buffer_unordered(AT_ONCE).collect().await;
        done = size;
        rig.calms_down().await;
        let held = [
            (mebibytes(&rig.process, "VmRSS"), "Memory", "MiB"),
            (open_files(&rig.process), "Open files", ""),
        ];
        for (place, (value, name, unit)) in held.into_iter().enumerate() {
            let at_most = at_half.map(|half: [f64; 2]| half[place] * LEVEL);
            figures
                .push(Figure { at_most, ..Figure::new(format!("{name} after {size} items"), value, unit) });
        }
        eprintln!("  {size} items: {held:?}");
        if size == items / 2 {
            at_half = Some(held.map(|it| it.0));
        } else {
            figures.extend(interfaces::measure(&rig, size, landed[0]).await);
        }
    }
    rig.stop().await;
    figures
}
