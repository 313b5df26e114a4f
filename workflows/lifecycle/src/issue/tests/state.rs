//! The stored state.

use super::*;

#[test]
fn state_stays_small_with_every_list_full_and_nothing_delivered() {
    let mut driver = TestDriver::checking();
    let long = |n: usize| format!("{n}{}", "é".repeat(5000));
    for n in 0..100 {
        driver.sees(
            'a',
            Some(Refusal::Ask(crate::gate::Concern::CheckAbandoned((n..n + 50).map(long).collect()))),
        );
        driver.signal(Signal::Refresh, json!({ "id": long(n) }));
        driver.signal(Signal::Refresh, json!({ long(n): 1 }));
    }
    driver.signal(Signal::Pause, Value::Null);
    let heard =
        (0..100_u64).map(|n| Heard::Message(key(&format!("comment-{}", 9_000_000_000 + n)))).collect();
    driver.answer::<Observe>(Observation { heard, policy: Err(long(0)), ..observation(None) });
    driver.fail::<Observe>(Failure::Error(long(1)));
    assert_eq!(driver.told("too many unread messages"), 1);
}

#[test]
fn a_state_of_a_later_format_is_refused_and_kept() {
    let driver = TestDriver::working();
    let mut state = driver.last.state.clone();
    assert_eq!(state["format"].take(), 2);
    state["format"] = 3.into();
    let request = crate::contract::StepRequest {
        machine: crate::contract::Machine::Issue,
        state,
        inputs: Vec::new(),
        now: driver.now,
    };
    assert!(
        crate::step(request, &driver.settings).unwrap_err().to_string().contains("upgrade the conductor")
    );
}
