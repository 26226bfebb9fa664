//! Rules, and the filters and templates that sources and destinations share with them.

use std::time::Duration;

use humantime::format_duration;

use super::table::{Result, Table, Value};
use crate::config::{ObjectTemplate, Rule};
use crate::event::Collapse;
use crate::json::{Condition, Field, Filter, Globs, Template};

/// The keys that both a rule and its source take.
pub(super) const SHARED_KEYS: &[&str] =
    &["collapse", "object", "window", "max_wait", "max_batch", "ignore", "merge_changes"];

const DEFAULT_WINDOW: Duration = Duration::from_secs(5);
const DEFAULT_BATCH: usize = 100;
const LARGEST_BATCH: usize = 1_000;

/// A source's own defaults, and its rules.
pub(super) fn read_all(source: &Table<'_>) -> Result<(Rule, Vec<Rule>)> {
    let read_rule = |value: &Value<'_>| {
        let table = value.table()?;
        table.allow(&[&["events", "when"], SHARED_KEYS].concat())?;
        let rule = read(&table, source)?;
        if !matches!(rule.collapse, Some(Collapse::Batch { .. })) {
            table.refuse(&["max_batch"], "applies only with `collapse = \"batch\"`")?;
        }
        Ok(Rule { filter: filter(&table)?, states_window: table.get("window").is_some(), ..rule })
    };
    Ok((read(source, source)?, source.read("rules", |rules| rules.list(read_rule))?.unwrap_or_default()))
}

fn read<'a>(table: &Table<'a>, source: &Table<'a>) -> Result<Rule> {
    let holder = |key: &str| if table.get(key).is_some() { table } else { source };
    let flag = |key| holder(key).read(key, Value::flag);
    let max = holder("max_batch")
        .read("max_batch", |value| value.count(1..=LARGEST_BATCH))?
        .unwrap_or(DEFAULT_BATCH);
    let modes = [
        ("type", Collapse::Type),
        ("object", Collapse::Object),
        ("batch", Collapse::Batch { max: max as u16 }),
        ("never", Collapse::Never),
    ];
    let window = holder("window").read("window", Value::duration)?.unwrap_or(DEFAULT_WINDOW);
    let max_wait =
        holder("max_wait").read("max_wait", Value::duration)?.unwrap_or(window * Rule::WINDOWS_IN_MAX_WAIT);
    if window > max_wait {
        let place =
            table.get("window").or(table.get("max_wait")).map_or(table.place(), |value| value.place());
        let (window, max_wait) = (format_duration(window), format_duration(max_wait));
        return Err(place.error(format!(
            "`window` ({window}) is longer than `max_wait` ({max_wait}). Shorten `window`, or set `max_wait` to at least {window}"
        )));
    }
    Ok(Rule {
        place: table.place(),
        filter: Filter::default(),
        collapse: holder("collapse").read("collapse", |value| value.choice(&modes))?,
        object: holder("object").read("object", object)?,
        window,
        max_wait,
        states_window: false,
        ignore: flag("ignore")?.unwrap_or(false),
        merge_changes: flag("merge_changes")?.unwrap_or(true),
    })
}

fn object(value: &Value<'_>) -> Result<ObjectTemplate> {
    let text = value.string()?;
    match text
        .split_once(':')
        .filter(|(kind, _)| !kind.is_empty() && !kind.contains('{') && *kind != "header")
    {
        Some((kind, id)) => Ok(ObjectTemplate { kind: Some(kind.into()), id: template_in(value, id)? }),
        None => Ok(ObjectTemplate { kind: None, id: template_in(value, &text)? }),
    }
}

/// A template that names something about an event. It may be a constant.
pub(super) fn template(value: &Value<'_>) -> Result<Template> {
    template_in(value, &value.string()?)
}

/// A template that must differ from one event to the next.
pub(super) fn varying_template(value: &Value<'_>) -> Result<Template> {
    let template = template(value)?;
    template.as_literal().map_or(Ok(()), |text| Err(value.error(same_for_every_event(text))))?;
    Ok(template)
}

fn same_for_every_event(text: &str) -> String {
    format!("would be the same for every event. To name a field, put it in braces: {{{text}}}")
}

fn template_in(value: &Value<'_>, text: &str) -> Result<Template> {
    let stray = || value.error("has a brace that holds no field. Write {json.path} or {header:Name}");
    let template = Template::for_source(text).ok_or_else(stray)?;
    match template.as_literal() {
        Some("") => return Err(value.error("is empty. Write {json.path} or {header:Name}")),
        // Forgotten braces would merge every object into one.
        Some(text)
            if text.contains(['.', ':']) || ["id", "Id", "ID"].iter().any(|end| text.ends_with(end)) =>
        {
            return Err(value.error(same_for_every_event(text)));
        }
        _ => {}
    }
    refuse_credentials(value, template.fields())?;
    Ok(template)
}

/// `events` and `when`.
pub(super) fn filter(table: &Table<'_>) -> Result<Filter> {
    let event = |value: &Value<'_>| match value.string()? {
        text if text.is_empty() || text.contains(", ") => {
            Err(value.error("must be a list of types, such as [\"push\", \"issues.*\"]"))
        }
        text => Ok(text),
    };
    let when =
        table.read("when", |value| value.table()?.dotted_entries().into_iter().map(condition).collect())?;
    Ok(Filter {
        events: table.read("events", |value| value.some(event))?.map(Globs::new),
        when: when.unwrap_or_default(),
    })
}

fn condition((name, value): (String, Value<'_>)) -> Result<Condition> {
    let field = Field::parse(&name).ok_or_else(|| {
        value.error("is neither a JSON path, such as data.object.status, nor \"header:Name\"")
    })?;
    refuse_credentials(&value, [&field])?;
    Ok(Condition { name: name.into(), field, values: Globs::new(value.some(Value::text)?) })
}

/// A header that is named is stored and forwarded.
pub(super) fn refuse_credentials<'f>(
    value: &Value<'_>,
    fields: impl IntoIterator<Item = &'f Field>,
) -> Result<()> {
    const NEVER_KEPT: [&str; 6] =
        ["authorization", "proxy-authorization", "cookie", "x-api-key", "x-shopify-access-token", "host"];
    let never_kept = |name: &&http::HeaderName| {
        NEVER_KEPT.contains(&name.as_str()) || super::destination::is_framing(name)
    };
    match fields.into_iter().filter_map(Field::header).find(never_kept) {
        Some(name) => {
            Err(value
                .error(format!("names the header {name}, which is never stored or forwarded. Use another")))
        }
        None => Ok(()),
    }
}
