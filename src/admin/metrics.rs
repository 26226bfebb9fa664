//! Prometheus metrics. Labels are only configured names and fixed words, so no sender can add a series.

use std::fmt;

use axum::extract::State;
use axum::response::IntoResponse;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet, text};
use prometheus_client::metrics::MetricType::{self, Counter, Gauge, Histogram};
use prometheus_client::registry::Registry;

use super::{ApiError, Result};
use crate::engine::Latency;
use crate::operator::Operator;
use crate::operator::view::{DestinationStatus, SourceStatus, Status};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// A name, its help, its type, and how it is read.
type Metric<T> = (&'static str, &'static str, MetricType, fn(&T) -> f64);

const OF_THE_STORE: &[Metric<Status>] = &[
    ("history_bytes", "The size of history", Gauge, |it| it.history_bytes as f64),
    ("history_max_bytes", "The size that history is trimmed to", Gauge, |it| it.history_max_bytes as f64),
];

const OF_A_SOURCE: &[Metric<SourceStatus>] = &[
    ("events_received", "Events acknowledged", Counter, |it| it.received as f64),
    ("events_duplicate", "Events that had been seen before", Counter, |it| it.duplicate as f64),
    ("events_filtered", "Events that no destination takes", Counter, |it| it.filtered as f64),
];

const OF_A_DESTINATION: &[Metric<DestinationStatus>] = &[
    ("deliveries", "Deliveries that succeeded", Counter, |it| it.counts.delivered as f64),
    ("events_collapsed", "Events that needed no sync of their own", Counter, |it| it.counts.collapsed as f64),
    ("events_stale", "Events older than one delivered", Counter, |it| it.counts.stale as f64),
    ("attempts_failed", "Attempts that failed", Counter, |it| it.counts.failed as f64),
    ("pending", "Deliveries waiting or running", Gauge, |it| it.counts.pending as f64),
    ("running", "Deliveries running", Gauge, |it| it.counts.running as f64),
    ("dead_letters", "Dead letters", Gauge, |it| it.counts.dead as f64),
    ("backlog_age_seconds", "How overdue the oldest delivery is", Gauge, |it| it.backlog_age_ms as f64 / 1e3),
    ("destination_paused", "1 while it is paused", Gauge, |it| it.paused.into()),
    ("destination_down", "1 while this node cannot reach it", Gauge, |it| it.down.into()),
    ("destination_held", "1 while it has work but is not configured", Gauge, |it| it.held.into()),
];

pub(super) async fn metrics(State(operator): State<Operator>) -> Result<impl IntoResponse> {
    // This node's own figures matter most when the store is down.
    let status = operator.status().await.ok();
    let (mut registry, mut body) = (Registry::with_prefix("trailhook"), String::new());
    registry.register_collector(Box::new(Scrape { status, operator }));
    text::encode(&mut body, &registry)
        .map_err(|error| ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    Ok(([(CONTENT_TYPE, OPEN_METRICS)], body))
}

struct Scrape {
    status: Option<Status>,
    operator: Operator,
}

impl fmt::Debug for Scrape {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.status.fmt(out)
    }
}

impl Collector for Scrape {
    fn encode(&self, mut out: DescriptorEncoder) -> fmt::Result {
        let stats = self.operator.engine().stats();
        out.encode_descriptor("store_up", "1 if the store answered", None, Gauge)?
            .encode_gauge(&i64::from(self.status.is_some()))?;
        if let Some(status) = &self.status {
            for &(name, help, kind, read) in OF_THE_STORE {
                out.encode_descriptor(name, help, None, kind)?.encode_gauge(&read(status))?;
            }
            labelled(&mut out, OF_A_SOURCE, &status.sources, |it| ("source", &it.name))?;
            labelled(&mut out, OF_A_DESTINATION, &status.destinations, |it| ("destination", &it.name))?;
        }
        let mut rejected =
            out.encode_descriptor("requests_rejected", "Requests this node refused", None, Counter)?;
        for ((source, reason), count) in stats.rejected() {
            let labels = [("source", source.as_str()), ("reason", reason)];
            rejected.encode_family(&labels)?.encode_counter::<NoLabelSet, _, u64>(&count, None)?;
        }
        let latencies = [
            (
                "acknowledgement_seconds",
                "From a verified request to its durable commit",
                &stats.acknowledgement,
            ),
            ("delivery_delay_seconds", "From a delivery's due time to the start of its run", &stats.delay),
            ("delivery_duration_seconds", "How long runs took", &stats.run),
        ];
        latencies.into_iter().try_for_each(|(name, help, latency)| histogram(&mut out, name, help, latency))
    }
}

fn labelled<T>(
    out: &mut DescriptorEncoder,
    metrics: &[Metric<T>],
    subjects: &[T],
    label: fn(&T) -> (&'static str, &str),
) -> fmt::Result {
    for &(name, help, kind, read) in metrics {
        let mut family = out.encode_descriptor(name, help, None, kind)?;
        for subject in subjects {
            let (labels, value) = ([label(subject)], read(subject));
            let mut series = family.encode_family(&labels)?;
            match kind {
                Counter => series.encode_counter::<NoLabelSet, _, u64>(&(value as u64), None)?,
                _ if value.fract() == 0.0 => series.encode_gauge(&(value as i64))?,
                _ => series.encode_gauge(&value)?,
            }
        }
    }
    Ok(())
}

fn histogram(out: &mut DescriptorEncoder, name: &str, help: &str, latency: &Latency) -> fmt::Result {
    let (seconds, buckets) = latency.read();
    let count = buckets.iter().map(|(_, count)| count).sum();
    out.encode_descriptor(name, help, None, Histogram)?
        .encode_histogram::<NoLabelSet>(seconds, count, &buckets, None)
}
