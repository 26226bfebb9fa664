use std::sync::Arc;
use std::time::Duration;

use super::traffic::Traffic;
use super::{Advice, Point, Report, Scope, Series, sample, study};
use crate::config::Config;
use crate::debounce::{AttemptNote, BodyRef, Ending, Event, Note};
use crate::event::{Collapse, ObjectName, Origin, Phase, Text, Tie};
use crate::history::ObjectNotes;
use crate::time::Timestamp;

const SOURCE: &str = "destinations.app.url = 'http://127.0.0.1:1'\n[sources.'my.shop']\nsecret = 'x'\n";

/// Traffic in the making. Events take the fields that are set when they are added.
struct Recording {
    config: String,
    traffic: Traffic,
    event_type: Text,
    collapse: Collapse,
    window: Duration,
    destinations: Vec<Text>,
}

impl Recording {
    fn under(settings: &str) -> Self {
        let config = format!("{SOURCE}{settings}\n");
        let traffic = Traffic::new(Arc::new(Config::from_toml(&config).unwrap()), Scope::default());
        let (event_type, destinations) = ("order.updated".into(), vec!["app".into()]);
        Self {
            config,
            traffic,
            event_type,
            collapse: Collapse::Type,
            window: Duration::from_secs(5),
            destinations,
        }
    }

    fn note(&mut self, object: usize, note: Note) {
        let object = ObjectName::new("my.shop", "", "order", &object.to_string());
        self.traffic.add(ObjectNotes { object, previous: Default::default(), notes: vec![note] });
    }

    /// Times are in milliseconds.
    fn event(&mut self, object: usize, arrived: i64, time: i64) {
        let event = Event {
            arrived: Timestamp::from_millis(1_000_000 + arrived),
            time: Timestamp::from_millis(1_000_000 + time),
            id: None,
            event_type: self.event_type.clone(),
            phase: Phase::Change,
            tie: Tie::None,
            snapshot: self.collapse != Collapse::Never,
            subject: 0,
            changed: Vec::new(),
            origin: Origin::Sender,
            body: BodyRef::default(),
        };
        let (collapse, window, destinations) = (self.collapse, self.window, self.destinations.clone());
        let max_wait = window * 12;
        self.note(
            object,
            Note::Arrived { event, collapse, window, max_wait, destinations, duplicate: false },
        );
    }

    /// For each object, one burst of `length` events that are `gap` milliseconds apart.
    fn bursts(&mut self, objects: std::ops::Range<usize>, length: i64, gap: i64) -> &mut Self {
        for object in objects {
            (0..length).for_each(|n| self.event(object, n * gap, n * gap));
        }
        self
    }

    fn of_type(&mut self, event_type: &str) -> &mut Self {
        self.event_type = event_type.into();
        self
    }

    /// The report, and the configuration with its TOML added.
    fn study(self) -> (Report, Config) {
        let report = study(self.traffic, &|_| Ok(())).unwrap();
        let config = Config::from_toml(&(self.config + &report.toml)).unwrap();
        (report, config)
    }
}

fn at(series: &Series, window_ms: u64, max_wait_ms: u64) -> Point {
    *series
        .curve
        .iter()
        .find(|point| (point.window_ms, point.max_wait_ms) == (window_ms, max_wait_ms))
        .unwrap()
}

fn rules(config: &Config) -> Vec<(u128, Option<Collapse>)> {
    config.sources["my.shop"].rules.iter().map(|rule| (rule.window.as_millis(), rule.collapse)).collect()
}

#[test]
fn the_knee_is_the_shortest_window_that_holds_a_burst_together() {
    let mut recording = Recording::under("");
    recording.bursts(0..30, 5, 700);
    let (report, config) = recording.study();
    let series = &report.series[0];
    assert_eq!((at(series, 500, 6000).syncs, at(series, 500, 6000).delay_p99_ms), (150, 500));
    let knee = series.recommended.unwrap();
    assert_eq!((knee.window_ms, knee.max_wait_ms, knee.syncs), (1000, 12_000, 30));
    assert_eq!((knee.delay_p50_ms, knee.delay_p99_ms, knee.saved), (2400, 3800, 0.8));
    assert_eq!((series.current.window_ms, series.current.delay_p99_ms), (5000, 7800));
    assert_eq!(rules(&config), [(1000, None)]);
}

#[test]
fn max_wait_splits_a_stream_and_bounds_its_delay() {
    let mut recording = Recording::under("");
    recording.bursts(0..1, 240, 100);
    let series = &recording.study().0.series[0];
    assert_eq!([4000, 12_000].map(|max_wait| at(series, 1000, max_wait).syncs), [6, 2]);
    assert_eq!(at(series, 1000, 4000).delay_p99_ms, 4000);
}

#[test]
fn nothing_is_recommended_without_grounds() {
    let mut recording = Recording::under("window = '1s'");
    recording.of_type("a.right").bursts(0..40, 5, 700);
    recording.of_type("b.steady").bursts(100..250, 1, 0);
    recording.of_type("d.rare").bursts(300..333, 3, 10);
    recording.collapse = Collapse::Never;
    recording.of_type("c.paid").bursts(400..440, 3, 10);
    let (report, _) = recording.study();
    let advice: Vec<_> = report.series.iter().map(|series| series.advice).collect();
    assert_eq!(advice, [Advice::Keep, Advice::NoBursts, Advice::NeverCollapses, Advice::TooLittleTraffic]);
    assert_eq!((report.toml.as_str(), report.series[2].current.syncs), ("", 120));
    assert_eq!(Recording::under("").study().0.from, None);
}

#[test]
fn stale_events_reruns_and_each_destination_count_as_in_a_real_run() {
    let mut recording = Recording::under("");
    recording.event(0, 0, 0);
    recording.destinations.push("audit".into());
    recording.event(0, 60_000, -5000);
    recording.collapse = Collapse::Never;
    recording.of_type("order.paid").event(0, 90_000, -4000);
    // `app` gets the update and its rerun, and `audit` only ever gets the older update.
    let syncs: Vec<_> = recording.study().0.series.iter().map(|s| (s.undebounced, s.current.syncs)).collect();
    assert_eq!(syncs, [(3, 3), (2, 2)]);
}

#[test]
fn events_gather_while_a_slow_destination_runs() {
    let mut recording = Recording::under("");
    recording.bursts(0..1, 10, 1000);
    let attempt = AttemptNote {
        destination: "app".into(),
        event: Timestamp::ZERO,
        delivery: 1,
        sequence: 1,
        attempt: 1,
        collapsed: 1,
        late: false,
        rerun: false,
        started: Timestamp::ZERO,
        took: Duration::from_secs(60),
        ending: Ending::Delivered,
        status: None,
        detail: Text::default(),
        sent: None,
    };
    recording.note(0, Note::Attempted(attempt));
    let point = at(&recording.study().0.series[0], 100, 400);
    assert_eq!((point.syncs, point.delay_p99_ms), (2, 59_100));
}

#[test]
fn rules_that_are_there_already_keep_their_events() {
    let mut recording = Recording::under(
        "[[sources.'my.shop'.rules]]\nevents = ['cart.*']\ncollapse = 'object'\n\
             [[sources.'my.shop'.rules]]\nwhen = { big = true }\nwindow = '30s'",
    );
    recording.bursts(0..30, 5, 200);
    recording.window = Duration::from_secs(30);
    recording.bursts(100..130, 5, 1500);
    (recording.collapse, recording.window) = (Collapse::Object, Duration::from_secs(5));
    recording.of_type("cart.updated").bursts(200..220, 4, 400);
    (200..220).for_each(|object| recording.of_type("cart.moved").event(object, 1600, 1600));
    let (report, config) = recording.study();
    assert_eq!(rules(&config), [(5000, Some(Collapse::Object)), (30_000, None), (250, None)]);
    let by_hand = |line: u32, window: &str| {
        let mut changes = report.toml.split("# In the rule at ");
        changes.any(|change| {
            change.contains(&format!(":{line},")) && change.contains(&format!("window = \"{window}\""))
        })
    };
    assert!(by_hand(4, "500ms") && by_hand(7, "2s"), "{}", report.toml);
    assert_eq!(report.series[0].recommended.unwrap().max_wait_ms, 3000);
    assert_eq!(report.series[2].types, ["cart.moved", "cart.updated"]);
}

#[test]
fn a_senders_type_stays_text_in_the_toml() {
    let named = ["a\"]\\ é'", "${HOME}", "$${x}"];
    let unnamed = ["*", "a?", "a, b", "", "x\n[sources.evil]"];
    let mut recording = Recording::under("");
    for (index, event_type) in named.iter().chain(&unnamed).enumerate() {
        recording.of_type(event_type).bursts(index * 100..index * 100 + 25, 4, 10);
    }
    let (_, config) = recording.study();
    let rules = &config.sources["my.shop"].rules;
    let takers = |event_type: &&str| rules.iter().filter(|rule| rule.filter.takes_type(event_type)).count();
    assert_eq!(rules.len(), named.len());
    assert!(named.iter().all(|event_type| takers(event_type) == 1) && unnamed.iter().all(|t| takers(t) == 0));
}

#[test]
fn a_sample_of_skewed_traffic_predicts_the_whole_and_keeps_a_rare_type_exact() {
    let (mut recording, mut rng, mut syncs) = (Recording::under(""), fastrand::Rng::with_seed(1), 0);
    for object in 0..8000 {
        let mut now = 0;
        for _ in 0..[1, 1, 1, 2, 3][object % 5] * if object % 2000 == 0 { 500 } else { 1 } {
            (0..rng.i64(2..5)).for_each(|n| recording.event(object, now + n * 100, now + n * 100));
            (now, syncs) = (now + 20_000, syncs + 1);
        }
    }
    recording.of_type("order.rare").bursts(9000..9040, 3, 100);
    let (report, _) = recording.study();
    assert!(report.events > 40_000 && report.replayed as usize <= sample::BUDGET);
    let predicted = at(&report.series[0], 1000, 4000).syncs;
    assert!(predicted.abs_diff(syncs) * 50 <= syncs, "{predicted} for {syncs}");
    assert_eq!(at(&report.series[1], 1000, 4000).syncs, 40);
}

#[test]
fn a_flood_of_types_is_cut_off_and_the_report_says_so() {
    let mut recording = Recording::under("");
    (0..1100).for_each(|n| recording.of_type(&n.to_string()).event(n, 0, 0));
    let (report, _) = recording.study();
    assert_eq!((report.series.len(), report.truncated), (1000, true));
}
