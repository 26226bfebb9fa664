// The parts of the admin API's replies that the pages read. /api/openapi.json describes them all.

declare namespace Api {
  /** RFC 3339. */
  type Time = string;
  type State =
    | "pending" | "running" | "delivered" | "superseded" | "stale"
    | "dead" | "discarded" | "duplicate" | "filtered" | "unknown";

  interface Counts {
    pending: number;
    running: number;
    dead: number;
    delivered: number;
    collapsed: number;
    stale: number;
    failed: number;
  }
  interface Status extends Counts {
    version: string;
    now: Time;
    store: string;
    history_bytes: number;
    history_max_bytes: number;
    retention_ms: number;
    received: number;
    sources: Source[];
    destinations: Destination[];
  }
  interface Source {
    name: string;
    provider: string | null;
    window_ms: number | null;
    max_wait_ms: number | null;
    received: number;
    duplicate: number;
    filtered: number;
    rejected: Record<string, number>;
  }
  interface Destination extends Counts {
    name: string;
    paused: boolean;
    down: boolean;
    held: boolean;
    backlog_age_ms: number;
  }
  interface Reading { at: Time; received: number; delivered: number; failed: number }

  interface Object { name: string; source: string; tenant: string | null; kind: string | null; id: string }
  interface Event {
    ref: string;
    id: string | null;
    type: string;
    key: string | null;
    arrived: Time;
    time: Time;
    origin: string;
  }
  interface ListedEvent extends Event {
    object: Object;
    state: State;
    outcomes: { destination: string; state: State }[];
  }
  interface Failure { status: number | null; detail: string }
  interface Delivery {
    object: Object;
    destination: string;
    event: Event;
    state: State;
    collapsed: number;
    opened: Time;
    due: Time | null;
    died: Time | null;
    attempts: number;
    failure: Failure | null;
  }
  interface Match { object: Object; event: Event | null; updated: Time | null; pending: number; dead: number }

  interface Trace { now: Time; objects: ObjectTrace[]; more: boolean }
  interface ObjectTrace {
    object: Object;
    focus: Time | null;
    events: TracedEvent[];
    next: string | null;
    trimmed: boolean;
  }
  interface TracedEvent extends Event {
    state: State;
    collapse: string;
    window_ms: number | null;
    max_wait_ms: number | null;
    payload: Body | null;
    outcomes: Outcome[];
  }
  interface Outcome {
    destination: string;
    state: State;
    at: Time | null;
    due: Time | null;
    by: { arrived: Time; id: string | null; reason: string; why: string } | null;
    replays: Time[];
    lost_runs: Time[];
    attempts: Attempt[];
    attempts_omitted: number;
    failure: Failure | null;
  }
  interface Attempt extends Failure {
    delivery_id: string;
    sequence: string;
    attempt: number;
    collapsed: number;
    late: boolean;
    rerun: boolean;
    started: Time;
    took_ms: number;
    result: "delivered" | "retry" | "dead" | "postponed" | "skipped" | "discarded";
    retry_at: Time | null;
    rewritten: boolean;
    sent: Body | null;
  }
  interface Body { ref: string; size: number; text: string; truncated: boolean; headers: [string, string][] }

  interface Tuning {
    events: number;
    replayed: number;
    from: Time | null;
    to: Time | null;
    truncated: boolean;
    series: Series[];
    toml: string;
  }
  interface Series {
    source: string;
    types: string[];
    events: number;
    undebounced: number;
    advice: "change" | "keep" | "too_little_traffic" | "no_bursts" | "never_collapses";
    summary: string;
    current: Point;
    recommended: Point | null;
    curve: Point[];
  }
  interface Point {
    window_ms: number;
    max_wait_ms: number;
    syncs: number;
    saved: number;
    delay_p50_ms: number;
    delay_p99_ms: number;
  }

  interface Job {
    name: string;
    source: string | null;
    every_ms: number | null;
    next_run: Time | null;
    can_repair: boolean;
    running: Run | null;
    progress: { stage: string; theirs: number; ours: number; done: number; total: number } | null;
    runs: Run[];
  }
  interface Run {
    id: string;
    started: Time;
    finished: Time | null;
    scheduled: boolean;
    correct: boolean | null;
    counts: Sizes | null;
    set_aside: number;
    repaired: number | null;
    error: string | null;
  }
  interface Sizes { theirs: number; ours: number; missing: number; extra: number; mismatched: number }
  /** Each field's value as JSON text, as `parseQuoting` leaves it. */
  type Values = Record<string, string>;
  interface Report {
    missing: string[];
    extra: string[];
    mismatched: { id: string; fields: string[]; theirs: Values; ours: Values }[];
    correct: boolean;
    compared: string[];
    counts: Sizes;
    run: {
      excluded: number;
      cleared: number;
      set_aside: string[];
      set_aside_count: number;
      repaired: number | null;
      details: Record<string, Detail>;
      notes: string[];
    };
  }
  interface Detail { values: Values | null; trace: string | null; story: string | null; repair: string | null }

  interface Account { account: string; endpoints: number; active: number }
  interface Endpoint {
    id: string;
    account: string;
    url: string;
    events: string[];
    description: string;
    active: boolean;
    destination: string;
    created: Time;
    overlap_until: Time | null;
  }
  interface EndpointAttempt extends Failure {
    delivery_id: string;
    object: Object;
    attempt: number;
    started: Time;
    took_ms: number;
    result: Attempt["result"];
  }
}
