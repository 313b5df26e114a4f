//! The time of each command, page and gRPC call that does no work of an agent's.

use std::time::Instant;

use rig_proto::{conductor_client::ConductorClient, *};
use tokio::time::sleep;
use tonic::transport::Channel;

use crate::{
    Figure,
    backlog::BOARD_IS_CACHED_FOR,
    median,
    rig::{Rig, id},
};

const TARGET_SECONDS: f64 = 0.5;
const ROUNDS: usize = 3;

async fn seconds<T>(work: impl Future<Output = T>) -> f64 {
    let began = Instant::now();
    work.await;
    began.elapsed().as_secs_f64()
}

/// `ended` is one of the `size` items that have ended. Two more are made, which wait for their approval.
pub async fn measure(rig: &Rig, size: usize, ended: u64) -> Vec<Figure> {
    let open = [rig.label("script: touch open.txt").await, rig.label("script: touch open.txt").await];
    for issue in open {
        rig.awaits_approval(issue).await;
    }
    let (cookie, mut samples) = (rig.cookie().await, Vec::<(String, Vec<f64>)>::new());
    let fill = |text: &str| text.replace("ENDED", &ended.to_string()).replace("OPEN", &open[0].to_string());
    let token = std::fs::read_to_string(rig.dir().join("store/api-token")).expect("the token");
    let channel =
        Channel::from_shared(format!("http://{}", rig.api_address())).expect("a URL").connect_lazy();
    let mut api = ConductorClient::with_interceptor(channel, move |mut request: tonic::Request<()>| {
        request.metadata_mut().insert("authorization", format!("Bearer {token}").parse().expect("ASCII"));
        Ok(request)
    });

    for _ in 0..ROUNDS {
        let mut round = Vec::new();
        for line in [
            "status",
            "status ENDED",
            "status OPEN",
            "logs ENDED",
            "next",
            "next OPEN",
            "agents",
            "cost",
            "dashboard",
            "config",
            "guidance show acme/app --history",
            "pause OPEN",
            "resume OPEN",
            "pause --all",
            "resume --all",
        ] {
            let filled = fill(line);
            let mut command = rig.rig(&filled.split(' ').collect::<Vec<_>>());
            let run = async {
                let output = command.output().await.expect("it runs");
                // `rig next` says with a 1 that a person is needed.
                assert!(output.status.success() || output.stderr.is_empty(), "{line}: {output:?}");
            };
            round.push((format!("`rig {line}`"), seconds(run).await));
        }
        for path in [
            "/",
            "/review",
            "/items/acme/app/ENDED",
            "/items/acme/app/OPEN",
            "/fleet",
            "/cost",
            "/proposals",
            "/settings",
        ] {
            sleep(BOARD_IS_CACHED_FOR).await;
            round.push((format!("The page `{path}`"), seconds(rig.page(&fill(path), &cookie)).await));
        }
        macro_rules! call {
            ($($method:ident($request:expr);)*) => {$(
                sleep(BOARD_IS_CACHED_FOR).await;
                let call = async { api.$method($request).await.expect("an answer") };
                round.push((format!("gRPC `{}`", stringify!($method)), seconds(call).await));
            )*};
        }
        let repos = || vec!["acme/app".to_owned()];
        call! {
            list_items(ListItemsRequest { repos: repos(), ..Default::default() });
            get_item(GetItemRequest { item: id(ended) });
            read_log(ReadLogRequest { item: id(ended), ..Default::default() });
            list_approvals(ListApprovalsRequest { repos: repos() });
            get_change(GetChangeRequest { item: id(open[1]), ..Default::default() });
            get_costs(GetCostsRequest { repos: repos(), days: 30, ..Default::default() });
            get_fleet(GetFleetRequest {});
        }
        samples.resize_with(round.len(), Default::default);
        for ((name, seconds), sample) in round.into_iter().zip(&mut samples) {
            sample.0 = name;
            sample.1.push(seconds);
        }
    }
    for issue in open {
        rig.maintainer().remove_label(issue, "agent-ready").await;
    }
    let figure = |(name, seconds): (String, Vec<f64>)| {
        Figure::new(format!("{name}, {size} items"), median(&seconds), "s").at_most(TARGET_SECONDS)
    };
    samples.into_iter().map(figure).collect()
}
