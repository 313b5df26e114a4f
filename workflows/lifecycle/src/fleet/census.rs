//! Who is in the fleet, and what people are told when that changes.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use crate::{
    calls::{Census, Member, Presence},
    messages,
};

const MISSED_HEARTBEATS: i32 = 3;
const FORGOTTEN_AFTER: SignedDuration = SignedDuration::from_hours(7 * 24);

/// A worker's newest heartbeat.
#[derive(Clone, Debug)]
pub struct Heartbeat {
    pub at: Timestamp,
    pub member: Member,
    pub queues: Vec<String>,
}

impl Census {
    /// Computes the next census from the `heartbeats` that the conductor has received since `listening_since`.
    pub fn next(
        &self,
        heartbeats: &BTreeMap<String, Heartbeat>,
        listening_since: Timestamp,
        queues_with_work: &BTreeSet<String>,
        pace: SignedDuration,
        now: Timestamp,
    ) -> Self {
        let is_overdue = |since: Timestamp| now.duration_since(since) > pace * MISSED_HEARTBEATS;
        let mut workers = self.workers.clone();
        workers.extend(heartbeats.iter().map(|(name, beat)| (name.clone(), beat.member.clone())));
        workers.retain(|name, member| {
            let last_heard = heartbeats.get(name).map_or(listening_since, |beat| beat.at);
            if member.presence == Presence::Up && is_overdue(last_heard) {
                member.presence = Presence::Silent(last_heard);
            }
            match member.presence {
                Presence::Up => true,
                Presence::Stopped(since) | Presence::Silent(since) => now < since + FORGOTTEN_AFTER,
            }
        });
        let is_served = |queue: &String| {
            let is_up = |beat: &&Heartbeat| beat.member.presence == Presence::Up && !is_overdue(beat.at);
            heartbeats.values().filter(is_up).any(|beat| beat.queues.contains(queue))
        };
        // A conductor that has just started has not heard from everyone yet.
        let suspects = if is_overdue(listening_since) { queues_with_work } else { &self.unserved };
        Self { workers, unserved: suspects.iter().filter(|queue| !is_served(queue)).cloned().collect() }
    }

    pub(super) fn news_since(&self, before: &Self, now: Timestamp) -> Vec<String> {
        let change = |(name, member): (&String, &Member)| match (
            before.workers.get(name).map(|it| it.presence),
            member.presence,
        ) {
            (Some(Presence::Silent(_)), Presence::Up) => Some(messages::worker_is_back(name, now)),
            (Some(Presence::Up) | None, Presence::Silent(since)) => {
                Some(messages::worker_is_silent(name, since))
            }
            _ => None,
        };
        let unserved =
            self.unserved.difference(&before.unserved).map(|queue| messages::queue_is_unserved(queue, now));
        self.workers.iter().filter_map(change).chain(unserved).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn silence_and_an_unserved_queue_are_news_once_and_a_restart_or_a_goodbye_is_none() {
        let at = |minute: i64| Timestamp::from_second(minute * 60).unwrap();
        let beat = |minute, presence| {
            let member =
                Member { role: "dev".into(), platform: "macos".into(), version: "1".into(), presence };
            BTreeMap::from([(
                "mini".to_owned(),
                Heartbeat { at: at(minute), member, queues: vec!["rig-dev-macos".into()] },
            )])
        };
        let mut census = Census::default();
        let mut news = |heartbeats: &BTreeMap<String, Heartbeat>, since, now| {
            let work = BTreeSet::from(["rig-dev-macos".to_owned()]);
            let next = census.next(heartbeats, at(since), &work, SignedDuration::from_mins(1), at(now));
            next.news_since(&std::mem::replace(&mut census, next.clone()), at(now)).len()
        };
        assert_eq!(news(&beat(10, Presence::Up), 0, 13), 0);
        assert_eq!(news(&BTreeMap::new(), 20, 22), 0, "the conductor was away, not the worker");
        assert_eq!(news(&BTreeMap::new(), 20, 24), 2);
        assert_eq!(news(&BTreeMap::new(), 30, 31) + news(&BTreeMap::new(), 30, 40), 0);
        assert_eq!(news(&beat(41, Presence::Up), 30, 41), 1, "it is back");
        assert_eq!(news(&beat(42, Presence::Stopped(at(42))), 30, 50), 1, "only the queue");
    }
}
