// Cuts an object's events into bursts, and finds how long each event waited.

/** @typedef {{start: number, end: number, events: Api.TracedEvent[]}} Burst Times are in milliseconds. */

/**
 * When an event stopped waiting at a destination, or is due to.
 * @param {Api.TracedEvent} event
 * @param {Api.Outcome} outcome
 */
export function waitedUntil(event, { attempts, at, due, state }) {
  const arrived = Date.parse(event.arrived);
  const fallback = state === "stale" ? arrived : arrived + (event.window_ms ?? 0);
  // A replay is no part of the wait.
  const ends = [attempts[0]?.started, at, due].flatMap((time) => (time ? [Date.parse(time)] : []));
  return ends.length ? Math.max(arrived, Math.min(...ends)) : fallback;
}

/**
 * An event joins a burst if it arrives within the window of one of its events, and before its max wait.
 * @param {Api.TracedEvent[]} events In order of arrival.
 */
export function burstsOf(events) {
  /** @type {Burst[]} */
  const bursts = [];
  for (const event of events) {
    const arrived = Date.parse(event.arrived);
    let burst = bursts.at(-1);
    if (!burst || arrived > burst.end) bursts.push((burst = { start: arrived, end: arrived, events: [] }));
    burst.events.push(event);
    const due = Math.min(arrived + (event.window_ms ?? 0), burst.start + (event.max_wait_ms ?? 0));
    burst.end = Math.max(burst.end, due);
  }
  return bursts;
}

/**
 * @param {Api.TracedEvent} event
 * @param {string | undefined} destination
 */
export function outcomeAt(event, destination) {
  return event.outcomes.find((outcome) => outcome.destination === destination);
}
