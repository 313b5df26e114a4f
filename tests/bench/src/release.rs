//! This build and the first release, in turns.

use rig_world::Options;

use crate::{
    Figure, growth, median,
    one_issue::land,
    rig::{Rig, cpu_seconds, released},
};

const ISSUES: usize = 25;
const AT_ONCE: usize = 30;
const CROWDS: usize = 5;

pub async fn measure() -> Vec<Figure> {
    let builds = [released(), Options::default()];
    let rigs = [Rig::up(builds[0].clone(), "").await, Rig::up(builds[1].clone(), "").await];
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..ISSUES {
        for (rig, times) in rigs.iter().zip(&mut times) {
            times.push(land(rig).await.seconds);
        }
    }
    futures::future::join_all(rigs.map(Rig::stop)).await;
    let [one_before, one] = times.map(|it| median(&it));

    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..CROWDS {
        for (build, times) in builds.iter().zip(&mut times) {
            let rig = Rig::up(build.clone(), "").await;
            let seconds = growth::items(&rig, AT_ONCE).await;
            eprintln!(
                "  {AT_ONCE} items: {seconds:.1} s, with {:.1} s of rig's own CPU",
                cpu_seconds(&rig.process)
            );
            times.push(seconds);
            rig.stop().await;
        }
    }
    let crowds = times.map(|it| median(&it));
    vec![
        Figure::new("Label → merged, with the release", one_before, "s"),
        Figure::new("Label → merged", one, "s").at_most(one_before * 0.7),
        Figure::new("30 items at once, label → approval, with the release", crowds[0], "s"),
        Figure::new("30 items at once, label → approval", crowds[1], "s").at_most(crowds[0] / 1.5),
    ]
}
