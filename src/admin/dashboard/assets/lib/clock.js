// The store's clock, which rules due times. The browser's own may be minutes away from it.

let offset = Date.now() - performance.now();

/** @param {string} storeTime As an answer that has just arrived gave it. */
export function setClock(storeTime) {
  const measured = Date.parse(storeTime) - performance.now();
  // An answer can only be late, so a small step back is delay and would make countdowns stutter.
  if (measured > offset || measured < offset - 1000) offset = measured;
}

/** Milliseconds since the epoch. */
export function now() {
  return performance.now() + offset;
}
