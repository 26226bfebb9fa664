//! Reads what an event is, by a preset's table and a source's own templates.

use std::borrow::Cow;

use foldhash::HashMap;

use super::preset::{Kind, Preset, Row, TieRule};
use super::sender_time::parse_nanos;
use crate::event::{Payload, Phase, Text, Tie, stable_hash};
use crate::json::{self, Condition, Field, Fields, Filter, Globs, Path, Picker, Template};
use crate::time::Timestamp;

/// The type of an event that states none.
const UNKNOWN_TYPE: &str = "unknown";
const NANOS_PER_SECOND: i128 = 1_000_000_000;

/// A source's own templates, each of which gives way to the preset's where it has no value.
#[derive(Clone, Debug, Default)]
pub(crate) struct Overrides {
    pub(crate) event_type: Option<Template>,
    pub(crate) event_id: Option<Template>,
    pub(crate) order_by: Option<Template>,
    pub(crate) tenant: Option<Template>,
    pub(crate) type_map: HashMap<Text, Text>,
}

/// A preset, compiled.
#[derive(Clone, Debug)]
pub(crate) struct Reader {
    preset: &'static Preset,
    overrides: Overrides,
    event_type: Vec<Template>,
    event_id: Option<Template>,
    tenant: Option<Template>,
    live_mode: Option<Template>,
    time: Option<Template>,
    trigger_time: Option<Template>,
    changes: Option<Field>,
    state: Option<Path>,
    at_once: Globs,
    deletions: Globs,
    rows: Vec<CompiledRow>,
}

#[derive(Clone, Debug)]
struct CompiledRow {
    filter: Filter,
    kind: Kind<Template>,
    id: Option<Template>,
    detail: Option<Template>,
    time: Option<Template>,
    tie: TieRule<Template>,
    snapshots: Globs,
}

/// What an event is, before any rule applies.
#[derive(Debug)]
pub(crate) struct Reading<'a> {
    pub(crate) event_type: Text,
    pub(crate) event_id: Option<Text>,
    pub(crate) tenant: Cow<'a, str>,
    /// The source's own `tenant` template found nothing. The preset's still keeps objects apart, but names
    /// no account.
    pub(crate) lacks_account: bool,
    /// It comes from the sender's test mode.
    pub(crate) is_test: bool,
    pub(crate) kind: Text,
    pub(crate) id: Option<Cow<'a, str>>,
    /// See [`Row::detail`].
    pub(crate) detail: Option<Cow<'a, str>>,
    pub(crate) time: Option<Timestamp>,
    pub(crate) phase: Phase,
    pub(crate) tie: Tie,
    pub(crate) is_snapshot: bool,
    pub(crate) goes_at_once: bool,
}

fn template(text: &str) -> Template {
    Template::for_source(text).expect("presets are valid")
}

fn field(text: &str) -> Field {
    Field::parse(text).expect("presets are valid")
}

fn name<'a>(template: &'a Option<Template>, fields: &Fields<'a>) -> Option<Cow<'a, str>> {
    template.as_ref()?.name(fields)
}

fn nanos(template: &Option<Template>, fields: &Fields<'_>) -> Option<i128> {
    parse_nanos(&name(template, fields)?)
}

impl CompiledRow {
    fn new(row: &Row) -> Self {
        let condition = |(name, glob): (&str, &str)| Condition {
            name: name.into(),
            field: field(name),
            values: Globs::new([glob]),
        };
        Self {
            filter: Filter {
                events: Some(Globs::new(row.events)),
                when: row.when.map(condition).into_iter().collect(),
            },
            kind: match row.kind {
                Kind::BeforeLastDot => Kind::BeforeLastDot,
                Kind::Before(separator) => Kind::Before(separator),
                Kind::Named(text) => Kind::Named(template(text)),
            },
            id: row.id.map(template),
            detail: row.detail.map(template),
            time: row.time.map(template),
            tie: match row.tie {
                TieRule::None => TieRule::None,
                TieRule::Status(status) => TieRule::Status(template(status)),
                TieRule::Chain(before, after) => TieRule::Chain(template(before), template(after)),
                TieRule::Bodies => TieRule::Bodies,
            },
            snapshots: Globs::new(row.snapshots),
        }
    }

    fn templates(&self) -> impl Iterator<Item = &Template> {
        let kind = if let Kind::Named(kind) = &self.kind { Some(kind) } else { None };
        let [first, second] = match &self.tie {
            TieRule::Status(status) => [Some(status), None],
            TieRule::Chain(before, after) => [Some(before), Some(after)],
            TieRule::None | TieRule::Bodies => [None, None],
        };
        [kind, first, second, self.id.as_ref(), self.detail.as_ref(), self.time.as_ref()]
            .into_iter()
            .flatten()
    }

    fn kind(&self, event_type: &str, fields: &Fields<'_>) -> Text {
        let split = match &self.kind {
            Kind::Named(kind) if let Some(kind) = kind.name(fields) => return kind.into(),
            Kind::Before(separator) => event_type.split_once(*separator),
            Kind::BeforeLastDot | Kind::Named(_) => event_type.rsplit_once('.'),
        };
        split.map_or(event_type, |(kind, _)| kind).into()
    }

    fn tie(&self, fields: &Fields<'_>) -> Option<Tie> {
        let hash = |state: &Template| Some(stable_hash(state.name(fields)?.as_bytes()));
        match &self.tie {
            TieRule::None => None,
            TieRule::Status(status) => Some(Tie::Rank(match &*status.name(fields)? {
                "completed" | "success" | "failure" | "error" => 3,
                "in_progress" => 2,
                _ => 1,
            })),
            TieRule::Chain(before, after) => Some(Tie::Chain { before: hash(before)?, after: hash(after)? }),
            TieRule::Bodies => Some(Tie::Bodies),
        }
    }
}

impl Reader {
    pub(crate) fn new(preset: &'static Preset, overrides: Overrides) -> Self {
        Self {
            preset,
            overrides,
            event_type: preset.event_type.iter().map(|text| template(text)).collect(),
            event_id: preset.event_id.map(template),
            tenant: preset.tenant.map(template),
            live_mode: preset.live_mode.map(template),
            time: preset.time.map(template),
            trigger_time: preset.trigger_time.map(template),
            changes: preset.changes.map(field),
            state: preset.state.and_then(Path::parse),
            at_once: Globs::new(preset.at_once),
            deletions: Globs::new(preset.deletions),
            rows: preset.rows.iter().chain([&Row::BASE]).map(CompiledRow::new).collect(),
        }
    }

    /// Every field that [`Self::read`] and [`Self::changed`] may ask for.
    pub(crate) fn fields(&self) -> impl Iterator<Item = &Field> {
        let Overrides { event_type, event_id, order_by, tenant, .. } = &self.overrides;
        let own = [&self.event_id, &self.tenant, &self.live_mode, &self.time, &self.trigger_time];
        (own.into_iter().chain([event_type, event_id, order_by, tenant]).flatten())
            .chain(&self.event_type)
            .chain(self.rows.iter().flat_map(CompiledRow::templates))
            .flat_map(Template::fields)
            .chain(self.rows.iter().flat_map(|row| row.filter.fields()))
            .chain(&self.changes)
    }

    pub(crate) fn read<'a>(&'a self, fields: &Fields<'a>) -> Reading<'a> {
        let native_type = self.event_type.iter().find_map(|template| template.name(fields));
        let native_type = native_type.as_deref().unwrap_or(UNKNOWN_TYPE);
        let raw_type = name(&self.overrides.event_type, fields);
        let raw_type = raw_type.as_deref().unwrap_or(native_type);
        let event_type = self.overrides.type_map.get(raw_type).cloned().unwrap_or_else(|| raw_type.into());
        // A sender's table knows only the sender's own names for its events.
        let table_type = if self.preset.is_open { &event_type } else { native_type };
        let row = self.rows.iter().find(|row| row.filter.passes(table_type, fields));
        let row = row.expect("the last row takes every event");

        let id = name(&row.id, fields);
        let native_id =
            || name(&self.event_id, fields).filter(|_| id.is_some() || !self.preset.event_id_needs_object);
        let (time, tie) = self.order(row, fields);
        let account = name(&self.overrides.tenant, fields);
        Reading {
            event_id: name(&self.overrides.event_id, fields).or_else(native_id).map(Text::from),
            lacks_account: self.overrides.tenant.is_some() && account.is_none(),
            tenant: account.or_else(|| name(&self.tenant, fields)).unwrap_or_default(),
            is_test: name(&self.live_mode, fields).is_some_and(|live| live == "false"),
            kind: row.kind(table_type, fields),
            id,
            detail: name(&row.detail, fields),
            time,
            phase: if self.deletions.matches(table_type) { Phase::Deletion } else { phase_of(table_type) },
            tie,
            is_snapshot: row.snapshots.matches(table_type),
            goes_at_once: self.at_once.matches(table_type),
            event_type,
        }
    }

    fn order(&self, row: &CompiledRow, fields: &Fields<'_>) -> (Option<Timestamp>, Tie) {
        let trigger = nanos(&self.trigger_time, fields);
        let time = (nanos(&self.overrides.order_by, fields))
            .or_else(|| nanos(&row.time, fields))
            .or_else(|| nanos(&self.time, fields))
            // Bodies have whole seconds. A finer time here would pass a later event of the same second.
            .or(trigger.map(|nanos| nanos - nanos.rem_euclid(NANOS_PER_SECOND)));
        let saturate = |number: i128| number.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        let below_a_microsecond = time.map(|nanos| nanos.rem_euclid(1_000)).filter(|rest| *rest > 0);
        let tie = row.tie(fields).or(trigger.or(below_a_microsecond).map(|rank| Tie::Rank(saturate(rank))));
        (time.map(|nanos| Timestamp::from_micros(saturate(nanos.div_euclid(1_000)))), tie.unwrap_or_default())
    }

    fn changes_path(&self) -> Option<&Path> {
        self.changes.as_ref()?.path()
    }

    /// Hashes of the paths that the event carries old values for.
    pub(crate) fn changed(&self, fields: &Fields<'_>) -> Vec<u32> {
        self.changes_path().and_then(|path| fields.raw(path)).map(json::changed_leaves).unwrap_or_default()
    }

    /// For each payload, a bit for every other whose object holds all of its old values.
    pub(crate) fn follows(&self, payloads: &[Payload]) -> Vec<u32> {
        let (Some(state), Some(changes)) = (&self.state, self.changes_path()) else {
            return vec![0; payloads.len()];
        };
        let picker = Picker::new([state, changes]);
        let bodies: Vec<_> = payloads.iter().map(json::json_of).collect();
        let fields: Vec<_> =
            payloads.iter().zip(&bodies).map(|(it, body)| Fields::read(&picker, &it.headers, body)).collect();
        let parts =
            fields.iter().map(|it| (it.raw(state).unwrap_or_default(), it.raw(changes).unwrap_or_default()));
        json::links(&parts.collect::<Vec<_>>())
    }

    /// `None` if the older events add nothing, or the newest body has no place for old values.
    pub(crate) fn merge_changes(&self, newest: &Payload, older_oldest_first: &[Payload]) -> Option<Payload> {
        let path = self.changes_path()?;
        let mut changes: Vec<String> =
            older_oldest_first.iter().filter_map(|older| object_at(older, path)).collect();
        changes.retain(|object| !json::changed_leaves(object).is_empty());
        if changes.is_empty() {
            return None;
        }
        changes.extend(object_at(newest, path));
        let merged = json::merge_old_values(&changes.iter().map(String::as_str).collect::<Vec<_>>());
        json::with_member(newest, path, &merged)
    }
}

fn object_at(payload: &Payload, path: &Path) -> Option<String> {
    let (picker, json) = (Picker::new([path]), json::json_of(payload));
    Fields::read(&picker, &payload.headers, &json)
        .raw(path)
        .filter(|raw| raw.starts_with('{'))
        .map(str::to_owned)
}

/// By the type's last word, so that `reopened` and `undeleted` are neither.
fn phase_of(event_type: &str) -> Phase {
    let ends_in = |word: &str| {
        let Some((before, last)) =
            event_type.as_bytes().split_at_checked(event_type.len().wrapping_sub(word.len()))
        else {
            return false;
        };
        let begins_a_word = before.last().is_none_or(|previous| {
            !previous.is_ascii_alphabetic() || (previous.is_ascii_lowercase() && last[0].is_ascii_uppercase())
        });
        begins_a_word && last.eq_ignore_ascii_case(word.as_bytes())
    };
    if ["created", "create", "opened"].into_iter().any(ends_in) {
        Phase::Creation
    } else if ["deleted", "delete"].into_iter().any(ends_in) {
        Phase::Deletion
    } else {
        Phase::Change
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_last_word_makes_a_creation_or_a_deletion() {
        for (phase, types) in [
            (Phase::Creation, ["a.created", "orders/create", "issues.opened", "userCreated"]),
            (Phase::Deletion, ["a.deleted", "orders/delete", "USER_DELETED", "delete"]),
            (Phase::Change, ["issues.reopened", "file.undeleted", "created.twice", "é"]),
        ] {
            assert_eq!(types.map(phase_of), [phase; 4]);
        }
    }
}
