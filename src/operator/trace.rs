//! An object's or an event's story, with its bodies.

use super::blocks::{Reader, Ref};
use super::locate::{Found, MOST_NAMESAKES};
use super::story::{Cast, Fate, Skip, Story, Told};
use super::view::{Attempt, Body, Cause, ObjectTrace, Outcome, Time, Trace, TraceQuery, TracedEvent};
use super::{Error, Operator, Result, millis, paging};
use crate::debounce::{self, AttemptNote, BodyRef, Ending, Reason};
use crate::engine::delivery_id;
use crate::event::{Collapse, ObjectName, Text};
use crate::time::Timestamp;

const SHOWN_OF_A_BODY: usize = 64 << 10;
const SHOWN_IN_ALL: usize = 4 << 20;
/// Showing the start of a body takes unpacking all of it.
const UNPACKED_IN_ALL: usize = 128 << 20;

struct Tracer<'a> {
    reader: Reader<'a>,
    with_bodies: bool,
    shown: usize,
    unpacked: usize,
}

impl Operator {
    pub(crate) async fn trace(&self, query: &TraceQuery) -> Result<Trace> {
        let (limit, cursor) = (paging::limit(query.limit)?, paging::place(query.cursor.as_deref())?);
        let found = self.locate(&query.id, query.event).await?;
        if cursor.is_some() && found.len() > 1 {
            return Err(Error::Invalid("with a cursor, `id` must be the object's name".into()));
        }
        let with_bodies = query.payloads.unwrap_or(true);
        let mut tracer = Tracer { reader: Reader::new(self), with_bodies, shown: 0, unpacked: 0 };
        let (more, mut objects) = (found.len() > MOST_NAMESAKES, Vec::new());
        for found in found.into_iter().take(MOST_NAMESAKES) {
            objects.push(tracer.object(found, limit, cursor).await?);
        }
        Ok(Trace { now: Time(self.engine.store().now()), objects, more })
    }
}

impl Tracer<'_> {
    async fn object(
        &mut self,
        found: Found,
        limit: usize,
        cursor: Option<(Timestamp, Skip)>,
    ) -> Result<ObjectTrace> {
        let (object, focus) = (&found.object, found.event.filter(|_| cursor.is_none()));
        let cast = match focus {
            Some(anchor) => Cast::Around { anchor, older: limit.div_ceil(2), newer: limit / 2 },
            None => {
                Cast::Around { anchor: cursor.map_or(Timestamp::NEVER, |it| it.0), older: limit, newer: 0 }
            }
        };
        let record = self.reader.operator.record(object).await?.unwrap_or_default();
        let mut story = Story::new(object, &record, cast, Vec::from_iter(focus.and(found.arrival)));
        story.read(&mut self.reader, cursor.map(|(_, skip)| skip), usize::MAX).await?;
        // What matters most has the first claim on the room for bodies.
        let mut told: Vec<_> = story.events().rev().collect();
        told.sort_by_key(|&(arrived, _)| Some(arrived) != focus);
        let mut events = Vec::new();
        for (_, told) in told {
            events.extend(self.event(object, &story, told).await?);
        }
        events.sort_by_key(|traced| traced.event.arrived);
        Ok(ObjectTrace {
            object: object.into(),
            focus: focus.map(Time),
            events,
            next: story.next().as_ref().map(paging::cursor),
            trimmed: story.is_trimmed,
        })
    }

    /// `None` if only later notes on it are left.
    async fn event(
        &mut self,
        object: &ObjectName,
        story: &Story<'_>,
        told: &Told,
    ) -> Result<Option<TracedEvent>> {
        let Some((event, collapse)) = told.event() else { return Ok(None) };
        let mut payload = self.body(object, event.body).await?;
        if let (None, Some((held, _))) = (&payload, &told.held) {
            payload = self.body(object, held.body).await?;
        }
        let mut outcomes = Vec::new();
        for (destination, fate) in &told.fates {
            outcomes.push(self.outcome(object, story, destination, fate).await?);
        }
        let collapse = match collapse {
            Collapse::Type => "type",
            Collapse::Object => "object",
            Collapse::Batch { .. } => "batch",
            Collapse::Never => "never",
        };
        Ok(Some(TracedEvent {
            event: self.reader.operator.summary(object, event),
            state: told.state(),
            collapse: collapse.into(),
            window_ms: told.arrival.as_ref().map(|arrival| millis(arrival.window)),
            max_wait_ms: told.arrival.as_ref().map(|arrival| millis(arrival.max_wait)),
            payload,
            outcomes,
        }))
    }

    async fn outcome(
        &mut self,
        object: &ObjectName,
        story: &Story<'_>,
        to: &Text,
        fate: &Fate,
    ) -> Result<Outcome> {
        let mut attempts = Vec::new();
        for note in &fate.attempts {
            let sent = match note.sent {
                Some(body) => self.body(object, body).await?,
                None => None,
            };
            attempts.push(attempt_of(object, note, sent));
        }
        attempts.reverse();
        let oldest_first = |times: &[Timestamp]| times.iter().rev().copied().map(Time).collect();
        Ok(Outcome {
            destination: to.to_string(),
            state: fate.state(),
            at: fate.at.map(Time),
            due: fate.due.map(Time),
            by: cause(fate).map(|(other, reason, why)| {
                let id = story.get(other).and_then(Told::event).and_then(|(event, _)| event.id.as_deref());
                Cause {
                    arrived: Time(other),
                    id: id.map(String::from),
                    reason: reason.into(),
                    why: why.into(),
                }
            }),
            replays: oldest_first(&fate.replays),
            lost_runs: oldest_first(&fate.lost_runs),
            attempts,
            attempts_omitted: fate.attempts_omitted,
            failure: fate.failure.clone(),
        })
    }

    async fn body(&mut self, object: &ObjectName, body: BodyRef) -> Result<Option<Body>> {
        if !self.with_bodies {
            return Ok(None);
        }
        let at: Ref = self.reader.operator.ref_of(object, body);
        let (reference, size) = (at.to_string(), body.size);
        if self.shown >= SHOWN_IN_ALL || self.unpacked >= UNPACKED_IN_ALL {
            return Ok(Some(Body {
                reference,
                size,
                text: String::new(),
                truncated: true,
                headers: Vec::new(),
            }));
        }
        let Some(payload) = self.reader.payload(at).await? else { return Ok(None) };
        // A few bytes more, so that the cut falls between characters.
        let mut text = String::from_utf8_lossy(&payload.body[..payload.body.len().min(SHOWN_OF_A_BODY + 4)])
            .into_owned();
        let truncated = payload.body.len() > SHOWN_OF_A_BODY;
        if truncated {
            text.truncate(text.floor_char_boundary(SHOWN_OF_A_BODY));
        }
        self.shown += text.len() + payload.headers.as_stored().len();
        self.unpacked += payload.body.len();
        let headers =
            payload.headers.iter().map(|(name, value)| [name.into(), String::from_utf8_lossy(value).into()]);
        Ok(Some(Body { reference, size, text, truncated, headers: headers.collect() }))
    }
}

/// The other event, and the reason as a word and in words.
fn cause(fate: &Fate) -> Option<(Timestamp, &'static str, &'static str)> {
    let (other, reason) = match fate.outcome {
        Some(debounce::Outcome::Superseded { by, reason }) => (by, reason),
        Some(debounce::Outcome::Stale { behind, reason }) => (behind, reason),
        _ => return fate.batch.map(|head| (head, "batch", "they are in one batch")),
    };
    let (word, why) = match reason {
        Reason::Time => ("time", "that one's time is later"),
        Reason::Phase => ("phase", "their times are equal, and a creation goes first and a deletion last"),
        Reason::Rank => ("rank", "their times are equal, and that one's status or trigger time is later"),
        Reason::Chain => {
            ("chain", "their times are equal, and that one starts from the state that this one left")
        }
        Reason::Arrival => ("arrival", "nothing told them apart, so the later arrival won"),
        Reason::Deleted => ("deleted", "that one deleted the object"),
    };
    Some((other, word, why))
}

/// The word for how an attempt ended, and when the next is due.
fn result_of(ending: Ending) -> (&'static str, Option<Timestamp>) {
    match ending {
        Ending::Delivered => ("delivered", None),
        Ending::Retry { at } => ("retry", Some(at)),
        Ending::Postponed { until } => ("postponed", Some(until)),
        Ending::Dead => ("dead", None),
        Ending::Skipped => ("skipped", None),
        Ending::Discarded => ("discarded", None),
    }
}

pub(crate) fn attempt_of(object: &ObjectName, note: &AttemptNote, sent: Option<Body>) -> Attempt {
    let (result, retry_at) = result_of(note.ending);
    Attempt {
        delivery_id: delivery_id(object, note.delivery).into(),
        sequence: note.sequence.to_string(),
        attempt: note.attempt,
        collapsed: note.collapsed,
        late: note.late,
        rerun: note.rerun,
        started: Time(note.started),
        took_ms: note.took.as_micros() as f64 / 1e3,
        result: result.into(),
        retry_at: retry_at.map(Time),
        status: note.status,
        detail: note.detail.to_string(),
        rewritten: note.sent.is_some(),
        sent,
    }
}
