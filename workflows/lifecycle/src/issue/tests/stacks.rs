//! An item that is stacked on PR 11.

use super::*;

fn lower_is(state: LowerState, lower_rests: bool) -> Relations {
    let stack = StackSeen {
        below: vec![11],
        state,
        lower_head: sha('c'),
        lower_is_merged: state == LowerState::Landed,
        lower_rests,
        trunk_tip: sha('0'),
        foundation: sha('c'),
        is_restacked: false,
        may_abandon: true,
        has_landed_inside: false,
    };
    Relations { stack: Some(stack), ..Relations::default() }
}

impl TestDriver {
    /// Its PR is open at `a`, with a look in flight.
    fn stacked() -> Self {
        let mut driver = Self::claimed();
        let lower = Lower { issue: 1, pr: 11, branch: "rig/issue-1".into(), foundation: sha('c') };
        let footing = Some(Footing { lower, below: vec![11], checks_from: sha('c') });
        driver.answer::<Observe>(Observation {
            relations: Relations { footing, ..Relations::default() },
            ..observation(None)
        });
        driver.answer::<AskForPermits>(vec![Permit::OpenPr]);
        assert_eq!(driver.call::<DevTurn>().unwrap().base, "rig/issue-1");
        driver.opens_its_pr();
        driver
    }

    fn sees_below(&mut self, relations: Relations) {
        if self.run::<Observe>().is_none() {
            self.signal(Signal::Refresh, Value::Null);
        }
        let pr = seen('a', Some(Refusal::Wait(GateWait::Lower(11))));
        self.answer::<Observe>(Observation { relations, ..observation(pr) });
    }
}

#[test]
fn it_gives_up_its_permit_while_the_lower_item_waits_for_work_that_may_need_one() {
    let mut driver = TestDriver::stacked();
    driver.sees_below(lower_is(LowerState::Ready, false));
    assert!(driver.run::<AskForPermits>().is_none());
    driver.sees_below(lower_is(LowerState::Busy, true));
    assert_eq!(driver.call::<AskForPermits>().unwrap().wants, []);
}

#[test]
fn the_trunk_is_merged_in_only_once_the_heads_diff_is_on_record() {
    let mut driver = TestDriver::stacked();
    driver.sees_below(lower_is(LowerState::Landed, false));
    assert!(driver.run::<Restack>().is_none() && driver.run::<Tell>().is_none());
    assert_eq!(driver.call::<RecordStack>().unwrap().shown, Some((sha('a'), sha('c'))));
    driver.answer::<RecordStack>(());
    let Restack { head, foundation, onto, .. } = driver.call().unwrap();
    assert_eq!([head, foundation, onto], ['a', 'c', '0'].map(sha));

    driver.answer::<Restack>(Ok(Restacked::Conflict));
    driver.sees_below(lower_is(LowerState::Landed, false));
    driver.sees_below(lower_is(LowerState::Landed, false));
    let turn = driver.call::<DevTurn>().unwrap();
    assert_eq!((turn.notes, &*turn.base), (vec![AgentInput::Conflict], "main"));
}
