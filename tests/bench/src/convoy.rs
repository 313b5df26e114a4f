//! A parent with 10 and with 100 independent sub-issues, from its label to its end.

use std::{collections::BTreeMap, time::Duration};

use rig_world::{GitHubRequest, Options};
use tokio::time::sleep;

use crate::{
    Figure, median, now,
    rig::{Rig, id},
};

/// As by default.
const OPEN_PRS: usize = 10;
const RUNS: usize = 3;

/// The seconds, and the requests that count against GitHub's rate limit.
async fn run(size: usize) -> (f64, f64) {
    let rig =
        Rig::up(Options::default(), &format!("policy.approval = 'auto'\ncaps.open_prs = {OPEN_PRS}")).await;
    let maintainer = rig.maintainer();
    let parent = maintainer.open_issue("An epic", "").await;
    for number in 0..size {
        let child = maintainer.open_issue("A part", &format!("script: touch {number}.txt")).await;
        maintainer.add_sub_issue(parent, child).await;
    }
    rig.calms_down().await;
    let began = now();
    maintainer.add_label(parent, "agent-ready").await;
    while let status =
        rig.temporal.last_status(&id(parent)).await.expect("Temporal answers").unwrap_or_default()
        && status.phase != "done"
    {
        assert_ne!(status.phase, "blocked", "{status:?}");
        sleep(Duration::from_millis(250)).await;
    }
    let (seconds, mut requests) = (now() - began, rig.requests_since(began));
    rig.stop().await;
    requests.retain(|it| it.status != 304);
    eprintln!("  {size} sub-issues: {seconds:.1} s and {} requests", requests.len());
    print_by_route(&requests, size);
    (seconds, requests.len() as f64)
}

/// It shows which kind of request grows.
fn print_by_route(requests: &[GitHubRequest], size: usize) {
    let mut counts = BTreeMap::<_, f64>::new();
    for request in requests {
        let parts = request.path.split('/').map(|it| if it.contains(char::is_numeric) { "*" } else { it });
        *counts.entry((parts.collect::<Vec<_>>().join("/"), &request.method)).or_default() += 1.0;
    }
    eprintln!("  Requests for each of {size} sub-issues:");
    for ((route, method), count) in counts {
        eprintln!("  {:6.2}  {method} {route}", count / size as f64);
    }
}

pub async fn measure() -> Vec<Figure> {
    let (mut ten, mut hundred): ((Vec<_>, Vec<_>), (Vec<_>, Vec<_>)) = Default::default();
    for _ in 0..RUNS {
        ten.extend([run(10).await]);
        hundred.extend([run(100).await]);
    }
    let [ten, hundred] = [ten, hundred].map(|(seconds, requests)| (median(&seconds), median(&requests)));
    vec![
        Figure::new("A convoy of 10", ten.0, "s"),
        Figure::new("Its GitHub requests, without 304s", ten.1, ""),
        Figure::new("A convoy of 100", hundred.0, "s").at_most(ten.0 * 10.0),
        Figure::new("Its GitHub requests, without 304s", hundred.1, "").at_most(ten.1 * 10.0),
    ]
}
