//! One durable consumer. A message is acknowledged only after its commit, and is otherwise left to NATS.

use std::sync::Arc;
use std::time::Duration;

use async_nats::Error as BoxError;
use async_nats::jetstream::consumer::pull::{self, Stream};
use async_nats::jetstream::consumer::{AckPolicy, PullConsumer};
use async_nats::jetstream::context::GetStreamByNameErrorKind;
use async_nats::jetstream::{AckKind, Context, Message};
use futures_util::StreamExt;
use futures_util::future::{join_all, try_join_all};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{Bus, message};
use crate::config::nats::Feed;
use crate::engine::{Engine, EngineError};
use crate::event::Arrival;

/// Messages that are stored together, and messages and bytes that are asked for at a time.
const MOST_TOGETHER: usize = 512;
const PULL_MESSAGES: usize = 1_024;
const PULL_BYTES: usize = 16 << 20;
/// For a consumer that is created here: how many messages all processes may hold, and for how long.
const MOST_UNACKNOWLEDGED: i64 = 16_384;
const ACK_WAIT: Duration = Duration::from_secs(30);
const HEARTBEAT: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_secs(1);
/// For a message whose object cannot be read, until the store is restored.
const SET_ASIDE: Duration = Duration::from_secs(600);
const LAST_ACKS: Duration = Duration::from_secs(2);

/// A message, and the events in it.
type Read = (Message, Vec<Arrival>);

pub(super) async fn run(bus: Arc<Bus>, feed: Feed, engine: Engine, stop: CancellationToken) {
    // While one batch is committed, the next is read.
    let (batches, mut to_store) = mpsc::channel::<Vec<Read>>(1);
    let read = async {
        stop.run_until_cancelled(keep_reading(&bus, &feed, &engine, batches)).await;
    };
    let store = async {
        while let Some(batch) = to_store.recv().await {
            store(&engine, batch, &stop).await;
        }
        if let Some(jetstream) = bus.jetstream.get() {
            let _ = jetstream.client().flush().await;
        }
    };
    // With NATS down, the last acknowledgements cannot go. Their messages come again, as duplicates.
    let given_up = async {
        stop.cancelled().await;
        sleep(LAST_ACKS).await;
    };
    tokio::select! {
        _ = async { tokio::join!(read, store) } => {}
        () = given_up => {}
    }
}

async fn keep_reading(bus: &Bus, feed: &Feed, engine: &Engine, batches: mpsc::Sender<Vec<Read>>) {
    let mut last_cause = String::new();
    loop {
        let error = match subscribe(bus, feed).await {
            Ok(messages) => {
                last_cause.clear();
                tracing::info!(source = %feed.source, subject = feed.subject, "taking events from NATS");
                read(messages, feed, engine, &batches).await
            }
            Err(error) => error,
        };
        let cause = crate::cause::chain(&*error);
        if cause != last_cause {
            tracing::error!(source = %feed.source, "cannot take events from NATS, and will keep trying: {cause}");
            last_cause = cause;
        }
        sleep(RETRY).await;
    }
}

async fn subscribe(bus: &Bus, feed: &Feed) -> Result<Stream, BoxError> {
    let jetstream = bus.jetstream().await?;
    let consumer = consumer(jetstream, feed).await?;
    let config = &consumer.cached_info().config;
    // Under any other policy, a message could count as acknowledged before it is stored.
    if config.ack_policy != AckPolicy::Explicit
        || config.headers_only
        || config.filter_subject != feed.subject
    {
        return Err(format!(
            "the consumer `{}` exists, but is not for whole messages on `{}` with explicit acknowledgement; \
             edit it, or set another `consumer`",
            feed.consumer, feed.subject
        )
        .into());
    }
    let within = |wanted: usize, limit: i64| {
        usize::try_from(limit).ok().filter(|&limit| limit > 0).map_or(wanted, |limit| limit.min(wanted))
    };
    // A message that is larger than a pull would never come.
    let bytes = PULL_BYTES.max(2 * jetstream.client().server_info().max_payload);
    let pulls = consumer
        .stream()
        .max_messages_per_batch(within(PULL_MESSAGES, config.max_batch))
        .max_bytes_per_batch(within(bytes, config.max_bytes));
    let expires = Some(config.max_expires)
        .filter(|limit| !limit.is_zero())
        .map_or(ACK_WAIT, |limit| limit.min(ACK_WAIT));
    Ok(pulls.expires(expires).heartbeat(HEARTBEAT.min(expires / 3)).messages().await?)
}

async fn consumer(jetstream: &Context, feed: &Feed) -> Result<PullConsumer, BoxError> {
    let stream = match &feed.stream {
        Some(name) => name.clone(),
        None => jetstream.stream_by_subject(&feed.subject).await.map_err(|error| match error.kind() {
            GetStreamByNameErrorKind::NotFound => {
                format!("no stream holds the subject `{}`; add one with `nats stream add`", feed.subject)
                    .into()
            }
            _ => BoxError::from(error),
        })?,
    };
    let config = pull::Config {
        durable_name: Some(feed.consumer.clone()),
        filter_subject: feed.subject.clone(),
        ack_policy: AckPolicy::Explicit,
        ack_wait: ACK_WAIT,
        max_ack_pending: MOST_UNACKNOWLEDGED,
        ..Default::default()
    };
    Ok(jetstream.get_stream_no_info(stream).await?.get_or_create_consumer(&feed.consumer, config).await?)
}

/// Ends only when the subscription has to be made afresh.
async fn read(messages: Stream, feed: &Feed, engine: &Engine, batches: &mpsc::Sender<Vec<Read>>) -> BoxError {
    let mut chunks = messages.ready_chunks(MOST_TOGETHER);
    while let Some(chunk) = chunks.next().await {
        let config = engine.config();
        let Some(source) = config.sources.get(&feed.source) else { return "its source is gone".into() };
        let (mut batch, mut failure) = (Vec::with_capacity(chunk.len()), None);
        for message in chunk {
            match message {
                Ok(message) => {
                    let events = message::events(&config, source, &message);
                    batch.push((message, events));
                }
                Err(error) => failure = Some(error),
            }
        }
        let _ = batches.send(batch).await;
        if let Some(error) = failure {
            return error.into();
        }
    }
    "the subscription ended".into()
}

/// While the store is down the batch is held, which uses none of a consumer's `max_deliver`.
async fn store(engine: &Engine, mut batch: Vec<Read>, stop: &CancellationToken) {
    loop {
        let accept =
            |(_, events): &Read| try_join_all(events.iter().map(|event| engine.accept(event.clone())));
        let results = join_all(batch.iter().map(accept)).await;
        let mut unstored = Vec::new();
        for ((message, events), result) in batch.into_iter().zip(results) {
            let answer = answer(result.err(), stop.is_cancelled());
            // An answer that is lost only brings the message again.
            let _ = message.ack_with(answer).await;
            if matches!(answer, AckKind::Progress) {
                unstored.push((message, events));
            }
        }
        if unstored.is_empty() {
            return;
        }
        batch = unstored;
        let _ = timeout(RETRY, stop.cancelled()).await;
    }
}

fn answer(failure: Option<EngineError>, stopping: bool) -> AckKind {
    match failure {
        None => AckKind::Ack,
        Some(_) if stopping => AckKind::Nak(None),
        Some(error) if error.is_outage() => AckKind::Progress,
        Some(_) => AckKind::Nak(Some(SET_ASIDE)),
    }
}
