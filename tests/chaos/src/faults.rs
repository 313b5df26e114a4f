//! Every kind of fault, dealt from a shuffled deck so that even a short run has many kinds.

use std::{cell::Cell, collections::BTreeMap, time::Duration};

use futures::{FutureExt, StreamExt, stream::FuturesUnordered};
use rig_world::{Hold, LimitKind, ModelError, RateLimit, Requests, World};
use tokio::time::{interval, sleep, timeout};

use crate::fleet::{Fleet, Part};

const FAULTS_FOR_EACH_ISSUE: usize = 3;
const MAX_WAIT_FOR_A_REQUEST: Duration = Duration::from_secs(20);
const LEAST_GAP: Duration = Duration::from_millis(1200);
/// What a fault of GitHub's aims at. A write is where a repeat would show.
const TARGETS: [(&str, &str); 9] = [
    ("GET", "*"),
    ("POST", "issues/*/comments"),
    ("POST", "pulls"),
    ("POST", "git-receive-pack"),
    ("POST", "pulls/*/reviews"),
    ("PUT", "pulls/*/merge"),
    ("POST", "statuses/*"),
    ("PATCH", "comments/*"),
    ("POST", "git-upload-pack"),
];

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill(Part),
    Freeze(Part),
    DeleteDisk(Part),
    FillDisk,
    KillProxy,
    DropWebhooks,
    RepeatWebhooks,
    ReorderWebhooks,
    GitHub(Trouble),
    Discord(Trouble),
    Model(Trouble),
}

#[derive(Clone, Copy, Debug)]
enum Trouble {
    ServerError,
    RateLimit,
    Hang,
    LostReply,
    StaleRead,
}

fn deck(has_small_disk: bool) -> Vec<Fault> {
    use {Fault::*, Trouble::*};
    let mut deck = vec![
        DeleteDisk(Part::FirstDev),
        DeleteDisk(Part::Reviewer),
        KillProxy,
        KillProxy,
        DropWebhooks,
        RepeatWebhooks,
        ReorderWebhooks,
    ];
    deck.extend(has_small_disk.then_some(FillDisk));
    deck.extend(Part::ALL.into_iter().flat_map(|part| [Kill(part), Freeze(part)]));
    deck.extend(
        [ServerError, RateLimit, Hang, LostReply]
            .into_iter()
            .flat_map(|it| [GitHub(it), GitHub(it), GitHub(it), Discord(it), Model(it)]),
    );
    deck.extend([
        GitHub(StaleRead),
        GitHub(StaleRead),
        Discord(StaleRead),
        DropWebhooks,
        RepeatWebhooks,
        ReorderWebhooks,
    ]);
    deck
}

/// Until the work `is_over`, at the pace at which issues are `opened`. Answers with how many there were of each kind.
pub async fn inflict(
    world: &World,
    fleet: &Fleet<'_>,
    mut dice: fastrand::Rng,
    opened: &Cell<usize>,
    is_over: &Cell<bool>,
) -> BTreeMap<String, usize> {
    let (mut tally, mut cards, mut under_way) =
        (BTreeMap::<String, usize>::new(), Vec::new(), FuturesUnordered::new());
    let mut count = |(fault, counts): (Fault, bool)| {
        *tally.entry(format!("{fault:?}")).or_default() += usize::from(counts)
    };
    let mut dealt = 0;
    let mut ticks = interval(LEAST_GAP);
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    while !is_over.get() {
        tokio::select! {
            Some(ended) = under_way.next() => {
                count(ended);
                continue;
            }
            _ = ticks.tick() => {}
        }
        if dealt < opened.get() * FAULTS_FOR_EACH_ISSUE {
            if cards.is_empty() {
                cards = deck(fleet.disk.is_some());
                dice.shuffle(&mut cards);
            }
            let fault = cards.remove(0);
            dealt += 1;
            under_way.push(befall(fault, world, fleet, dice.fork()).map(move |counts| (fault, counts)));
        }
    }
    under_way.collect::<Vec<_>>().await.into_iter().for_each(count);
    tally
}

/// Answers with whether it counts, which it does not if there was nothing to kill.
async fn befall(fault: Fault, world: &World, fleet: &Fleet<'_>, mut dice: fastrand::Rng) -> bool {
    let (github, discord, model) = (world.github(), world.discord(), world.model());
    let (method, path) = TARGETS[dice.usize(..TARGETS.len())];
    let (target, post) = (Requests::new(method, path), Requests::new("POST", "*"));
    let a_while = sleep(Duration::from_millis(dice.u64(500..4000)));
    let hang = Duration::from_millis(dice.u64(1000..7000));
    match fault {
        Fault::Kill(part) => fleet.kill(part, a_while).await,
        // One in three lasts until the process counts as lost.
        Fault::Freeze(part) => {
            fleet.freeze(part, if dice.u8(..3) == 0 { Duration::from_secs(13) } else { hang }).await
        }
        Fault::DeleteDisk(part) => fleet.delete_disk(part).await,
        Fault::FillDisk => {
            fleet.disk.iter().for_each(|disk| disk.fill());
            a_while.await;
            fleet.disk.iter().for_each(|disk| disk.free());
        }
        Fault::KillProxy => {
            let call = model.hold(|_| true);
            timeout(MAX_WAIT_FOR_A_REQUEST, call.arrived()).await.ok();
            return fleet.kill_bridges();
        }
        Fault::DropWebhooks => {
            github.set_webhooks(false);
            a_while.await;
            github.set_webhooks(true);
        }
        Fault::RepeatWebhooks => {
            let sent = github.deliveries();
            for delivery in dice.choose_multiple(sent.iter().rev().take(100), 10) {
                github.redeliver(delivery).await;
            }
        }
        Fault::ReorderWebhooks => github.reorder_webhooks(a_while).await,
        Fault::GitHub(Trouble::ServerError) => {
            github.fail(target, dice.usize(1..4), [500, 502, 503][dice.usize(..3)])
        }
        Fault::GitHub(Trouble::RateLimit) => github.limit_rate(
            Requests::all(),
            1,
            RateLimit { kind: LimitKind::Secondary, status: 429, seconds: 2 },
        ),
        Fault::GitHub(Trouble::Hang) => {
            keep(if dice.bool() { github.hold(target) } else { github.hold_reply(target) }, hang).await
        }
        Fault::GitHub(Trouble::LostReply) => github.lose_reply(target),
        Fault::GitHub(Trouble::StaleRead) => {
            let _stale = github.serve_stale(Requests::all());
            a_while.await;
        }
        Fault::Discord(Trouble::ServerError) => {
            discord.fail(if dice.bool() { post } else { Requests::new("GET", "messages") }, 502)
        }
        Fault::Discord(Trouble::RateLimit) => discord.limit_rate(),
        Fault::Discord(Trouble::Hang) => {
            keep(if dice.bool() { discord.hold(post) } else { discord.hold_reply(post) }, hang).await
        }
        Fault::Discord(Trouble::LostReply) => discord.lose_reply(post),
        Fault::Discord(Trouble::StaleRead) => {
            discord.set_stale(true);
            a_while.await;
            discord.set_stale(false);
        }
        Fault::Model(Trouble::RateLimit) => {
            model.fail(ModelError::RateLimited { retry_after_seconds: 1 }, None, 1)
        }
        Fault::Model(Trouble::Hang) => keep(model.hold(|_| true), hang).await,
        Fault::Model(Trouble::LostReply) => model.fail(ModelError::ReplyLost, None, 1),
        Fault::Model(Trouble::ServerError | Trouble::StaleRead) => model.fail(
            if dice.bool() { ModelError::Internal } else { ModelError::Overloaded },
            None,
            dice.usize(1..3),
        ),
    }
    true
}

/// From the request's arrival, if that is soon.
async fn keep(hold: Hold, time: Duration) {
    timeout(MAX_WAIT_FOR_A_REQUEST, hold.arrived()).await.ok();
    sleep(time).await;
}
