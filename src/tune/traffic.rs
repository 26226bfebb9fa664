//! Recorded arrivals, cut down to what decides their timing, and sorted by what could be set for them.

use std::collections::BTreeSet;
use std::mem::discriminant;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use super::Scope;
use super::replay::Waiting;
use crate::config::{Config, Rule, SourceConfig};
use crate::debounce::{Ending, Event, Note};
use crate::event::{Collapse, Phase, Text, Tie, stable_hash};
use crate::history::ObjectNotes;
use crate::time::Timestamp;

/// Types are the sender's text, so there may be any number. The rest are left out.
const MOST_CLASSES: usize = 1_000;

/// Forty bytes.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    /// A hash of its name.
    pub(super) object: u64,
    pub(super) arrived: Timestamp,
    pub(super) time: Timestamp,
    pub(super) rank: i64,
    /// An index into [`Traffic::audiences`].
    pub(super) audience: u32,
    /// An index into [`Traffic::classes`].
    pub(super) class: u16,
    pub(super) subject: u16,
}

/// What many arrivals have in common.
#[derive(Clone, PartialEq)]
pub(super) struct Class {
    pub(super) event_type: Text,
    pub(super) collapse: Collapse,
    pub(super) phase: Phase,
    pub(super) snapshot: bool,
    /// The window that it had.
    window: Duration,
}

/// The events of one series in the report.
pub(super) struct Flow {
    pub(super) source: Arc<SourceConfig>,
    pub(super) types: BTreeSet<Text>,
    collapse: Collapse,
    rule: Option<usize>,
    /// An index into [`Traffic::settings`], unless its events go at once whatever is set.
    pub(super) setting: Option<usize>,
    pub(super) current: Waiting,
    pub(super) events: u64,
    pub(super) undebounced: u64,
}

impl Flow {
    pub(super) fn collapses(&self) -> bool {
        self.collapse != Collapse::Never
    }

    pub(super) fn rule(&self) -> Option<&Rule> {
        self.source.rules.get(self.rule?)
    }
}

pub(super) struct Traffic {
    config: Arc<Config>,
    pub(super) scope: Scope,
    pub(super) arrivals: Vec<Arrival>,
    /// Each with the index of its flow.
    pub(super) classes: Vec<(Class, usize)>,
    pub(super) flows: Vec<Flow>,
    /// The flows that share each window that could be set: a rule's, or a new rule's.
    pub(super) settings: Vec<Vec<usize>>,
    /// Sets of destinations.
    pub(super) audiences: Vec<Vec<Text>>,
    pub(super) truncated: bool,
    classes_by_type: HashMap<(Text, Text), Vec<u16>>,
    audience_indexes: HashMap<Vec<Text>, u32>,
    /// How long each destination's successful runs took together, and how many there were.
    runs: HashMap<Text, (Duration, u32)>,
}

impl Traffic {
    pub(super) fn new(config: Arc<Config>, scope: Scope) -> Self {
        let (arrivals, classes, flows, settings, audiences) = Default::default();
        let (truncated, classes_by_type, audience_indexes, runs) = Default::default();
        Self {
            config,
            scope,
            arrivals,
            classes,
            flows,
            settings,
            audiences,
            truncated,
            classes_by_type,
            audience_indexes,
            runs,
        }
    }

    pub(super) fn add(&mut self, ObjectNotes { object, notes, .. }: ObjectNotes) {
        let source = self.config.sources.get(&*object.source()).filter(|_| object.has_object());
        let is_wanted =
            |source: &&Arc<SourceConfig>| self.scope.source.as_ref().is_none_or(|name| source.name == name);
        let Some(source) = source.filter(is_wanted).cloned() else { return };
        let object = stable_hash(object.as_str().as_bytes());
        for note in notes {
            match note {
                Note::Arrived { event, collapse, window, destinations, .. }
                    if !destinations.is_empty()
                        && self.scope.since.is_none_or(|since| event.arrived >= since.0) =>
                {
                    let Event { event_type, phase, snapshot, arrived, time, tie, subject, .. } = event;
                    let class = Class { event_type, collapse, phase, snapshot, window };
                    let Some(class) = self.index_of_class(&source, class) else { continue };
                    let flow = &mut self.flows[self.classes[usize::from(class)].1];
                    flow.events += 1;
                    flow.undebounced += destinations.len() as u64;
                    let rank = if let Tie::Rank(rank) = tie { rank } else { 0 };
                    let audience = self.index_of_audience(destinations);
                    self.arrivals.push(Arrival {
                        object,
                        arrived,
                        time,
                        rank,
                        audience,
                        class,
                        subject: subject as u16,
                    });
                }
                Note::Attempted(attempt) if attempt.ending == Ending::Delivered => {
                    let (took, count) = self.runs.entry(attempt.destination).or_default();
                    (*took, *count) = (took.saturating_add(attempt.took), count.saturating_add(1));
                }
                _ => {}
            }
        }
    }

    /// How long a run takes there on average. It is rounded down, so that quick destinations are alike.
    pub(super) fn run_time(&self, destination: &str) -> Duration {
        const TENTH: Duration = Duration::from_millis(100);
        let mean = self.runs.get(destination).map_or(Duration::ZERO, |&(took, count)| took / count);
        TENTH * mean.div_duration_f64(TENTH) as u32
    }

    pub(super) fn flow_of(&self, arrival: &Arrival) -> usize {
        self.classes[usize::from(arrival.class)].1
    }

    /// The flows under a setting whose syncs it can save, with their indexes.
    pub(super) fn collapsing(&self, setting: usize) -> impl Iterator<Item = (usize, &Flow)> {
        self.settings[setting].iter().map(|&at| (at, &self.flows[at])).filter(|(_, flow)| flow.collapses())
    }

    fn index_of_audience(&mut self, destinations: Vec<Text>) -> u32 {
        *self.audience_indexes.entry(destinations).or_insert_with_key(|destinations| {
            self.audiences.push(destinations.clone());
            self.audiences.len() as u32 - 1
        })
    }

    fn index_of_class(&mut self, source: &Arc<SourceConfig>, class: Class) -> Option<u16> {
        let key = (source.name.clone(), class.event_type.clone());
        let mut alike = self.classes_by_type.get(&key).into_iter().flatten();
        if let Some(&known) = alike.find(|&&at| self.classes[usize::from(at)].0 == class) {
            return Some(known);
        }
        if self.classes.len() == MOST_CLASSES {
            self.truncated = true;
            return None;
        }
        let flow = self.index_of_flow(source, &class)?;
        self.classes.push((class, flow));
        let index = self.classes.len() as u16 - 1;
        self.classes_by_type.entry(key).or_default().push(index);
        Some(index)
    }

    /// `None` if such events are now ignored.
    fn index_of_flow(&mut self, source: &Arc<SourceConfig>, class: &Class) -> Option<usize> {
        let (rule, settings) = rule_for(source, class)?;
        let is_under_rule = |flow: &Flow| flow.source.name == source.name && flow.rule == rule;
        let shares_deliveries = matches!(class.collapse, Collapse::Object | Collapse::Batch { .. });
        let is_its_flow = |flow: &Flow| {
            is_under_rule(flow)
                && discriminant(&flow.collapse) == discriminant(&class.collapse)
                && (shares_deliveries || flow.types.contains(&class.event_type))
        };
        let index = self.flows.iter().position(is_its_flow).unwrap_or(self.flows.len());
        if index == self.flows.len() {
            let goes_at_once =
                class.collapse == Collapse::Never && class.window.is_zero() && !settings.states_window;
            let shared = self
                .flows
                .iter()
                .filter(|flow| rule.is_some() && is_under_rule(flow))
                .find_map(|f| f.setting);
            let setting = (!goes_at_once).then(|| shared.unwrap_or(self.settings.len()));
            if let Some(setting) = setting {
                self.settings.resize(self.settings.len().max(setting + 1), Vec::new());
                self.settings[setting].push(index);
            }
            let current = Waiting { window: settings.window, max_wait: settings.max_wait };
            self.flows.push(Flow {
                source: Arc::clone(source),
                types: BTreeSet::new(),
                collapse: class.collapse,
                rule,
                setting,
                current: if goes_at_once { Waiting::default() } else { current },
                events: 0,
                undebounced: 0,
            });
        }
        self.flows[index].types.insert(class.event_type.clone());
        Some(index)
    }
}

/// The rule that covers such events today, with its index unless it is the source's own settings.
///
/// Bodies are not read, so where a rule has a `when`, the mode and window that the events were given
/// tell whether it held.
fn rule_for<'s>(source: &'s SourceConfig, class: &Class) -> Option<(Option<usize>, &'s Rule)> {
    let indexed = source.rules.iter().enumerate().map(|(index, rule)| (Some(index), rule));
    let mut possible: Vec<_> =
        indexed.filter(|(_, rule)| rule.filter.takes_type(&class.event_type)).collect();
    possible.push((None, &source.defaults));
    possible.truncate(possible.iter().position(|(_, rule)| rule.filter.when.is_empty())? + 1);
    possible.into_iter().filter(|(_, rule)| !rule.ignore).max_by_key(|(_, rule)| {
        let has_mode = rule.collapse.map(|mode| discriminant(&mode) == discriminant(&class.collapse));
        (has_mode != Some(false), rule.window == class.window, has_mode == Some(true))
    })
}
