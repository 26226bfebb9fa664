//! The recommendations as TOML.
//!
//! The first rule that matches is the only one that applies. So a new rule goes last, where it takes no
//! event from an older one, and a rule that is there already is changed by hand.

use humantime::format_duration;
use toml::Value;

use super::advice::Verdict;
use super::replay::Waiting;
use super::traffic::{Flow, Traffic};

pub(super) fn write(traffic: &Traffic, verdicts: &[Verdict]) -> String {
    let changes = verdicts.iter().enumerate().filter_map(|(setting, verdict)| {
        Some(change(traffic.collapsing(setting).next()?.1, verdict.change()?))
    });
    let mut changes: Vec<String> = changes.collect();
    changes.sort();
    changes.join("\n")
}

fn change(flow: &Flow, Waiting { window, max_wait }: Waiting) -> String {
    let [window, max_wait] = [window, max_wait].map(format_duration);
    let by_hand =
        |place: String| format!("# In {place}, set:\n# window = \"{window}\"\n# max_wait = \"{max_wait}\"\n");
    if let Some(rule) = flow.rule() {
        return by_hand(format!("the rule at {}", rule.place.to_string().replace(char::is_control, "?")));
    }
    // A name may hold dots.
    let name = &flow.source.name;
    let source = if name.contains('.') { format!("\"{name}\"") } else { name.to_string() };
    match flow
        .types
        .iter()
        .map(|event_type| pattern(event_type))
        .collect::<Option<Vec<_>>>()
        .map(Value::Array)
    {
        Some(events) => format!(
            "[[sources.{source}.rules]]\nevents = {events}\nwindow = \"{window}\"\nmax_wait = \"{max_wait}\"\n"
        ),
        None => by_hand(format!("[sources.{source}], for a type that no rule can name")),
    }
}

/// The entry of `events` that matches this type and no other, if there is one.
fn pattern(event_type: &str) -> Option<Value> {
    let is_special = |c: char| c.is_control() || c == '*' || c == '?';
    let is_plain = !event_type.is_empty() && !event_type.contains(is_special) && !event_type.contains(", ");
    is_plain.then(|| event_type.replace("${", "$${").into())
}
