//! Runs that are claimed ahead keep every limit.

use super::*;

/// Two slots, at a destination that goes on seeming quick however long the test takes.
fn quick_gate(rate: Option<Rate>) -> Arc<Gate> {
    let gate = Gate::new("app".into(), Arc::new([]));
    let (mut state, later) = (lock(&gate.state), Instant::now() + Duration::from_hours(1));
    state.all.limit.concurrency = Some(2);
    state.group_limit.rate = rate;
    (0..1_000).for_each(|_| state.turnover.answered(later));
    state.turnover.answered(later + Duration::from_millis(100));
    drop(state);
    Arc::new(gate)
}

/// All that it gives, each to a tenant of its own.
fn slots(gate: &Arc<Gate>) -> Vec<Slot> {
    let mut slots: Vec<_> = (0..).map_while(|tenant: u32| gate.enter(&tenant.to_string().into())).collect();
    slots.iter_mut().for_each(Slot::join_line);
    slots
}

#[tokio::test(start_paused = true)]
async fn a_run_that_is_claimed_ahead_starts_only_in_a_free_slot() {
    let mut slots = slots(&quick_gate(None));
    assert_eq!(slots.len(), 8);
    assert!(slots[1].wait_in_line(|| true).await);
    assert!(!slots[2].wait_in_line(|| true).await, "it is given back while both slots stay busy");
    slots.drain(1..3);
    assert!(slots[1].wait_in_line(|| true).await);
    assert!(!slots[2].wait_in_line(|| true).await);
}

#[tokio::test(start_paused = true)]
async fn a_pause_or_its_tenants_429_keeps_a_waiting_run_from_starting() {
    let mut slots = slots(&quick_gate(None));
    slots[2].hold_group(Duration::from_hours(1));
    slots.drain(..2);
    assert!(!slots[0].wait_in_line(|| true).await);
    assert!(!slots[1].wait_in_line(|| false).await);
    assert!(slots[1].wait_in_line(|| true).await);
}

#[test]
fn nothing_is_claimed_ahead_under_a_rate() {
    assert_eq!(slots(&quick_gate(Some(Rate { count: 1_000_000, period: Duration::from_secs(1) }))).len(), 2);
}
