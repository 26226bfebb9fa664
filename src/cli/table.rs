//! Plain aligned columns, and the forms that figures take in them.

use std::fmt::{self, Display};
use std::time::Duration;

use super::output::printable;

/// Every cell is escaped, so it may hold a sender's text.
pub(super) struct Table(comfy_table::Table);

impl Table {
    pub(super) fn new(header: &[&str]) -> Self {
        let mut table = comfy_table::Table::new();
        table
            .load_style(comfy_table::presets::NOTHING)
            .set_header(header.iter().map(|name| name.to_uppercase()));
        table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
        Self(table)
    }

    pub(super) fn row(&mut self, cells: &[&dyn Display]) {
        self.0.add_row(cells.iter().map(|cell| printable(&cell.to_string())));
    }

    /// The lines that no earlier call gave. Later rows come in columns that are at least as wide.
    pub(super) fn take(&mut self) -> String {
        let text = self.to_string();
        let widths = self.0.column_max_content_widths();
        let blanks: Vec<_> = widths.into_iter().map(|width| " ".repeat(width.into())).collect();
        *self = Self::new(&blanks.iter().map(String::as_str).collect::<Vec<_>>());
        text.trim_start_matches('\n').to_owned()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.trim_fmt())
    }
}

/// The value, or a dash.
pub(super) fn or_dash(value: Option<impl Display>) -> String {
    value.map_or("-".to_owned(), |value| value.to_string())
}

/// A length of time to about three figures, such as `850ms`, `4.2s` or `3h 5m`.
pub(super) fn span(span: Duration) -> String {
    match span.as_secs() {
        0 => format!("{}ms", span.as_millis()),
        1..60 => format!("{}s", (span.as_secs_f64() * 10.0).round() / 10.0),
        seconds @ 60..3_600 => format!("{}m {}s", seconds / 60, seconds % 60),
        seconds @ 3_600..86_400 => format!("{}h {}m", seconds / 3_600, seconds % 3_600 / 60),
        seconds => format!("{}d {}h", seconds / 86_400, seconds % 86_400 / 3_600),
    }
}

/// `1 event`, `2 events` or `2 deliveries`.
pub(super) fn counted(count: u64, noun: &str) -> String {
    match noun.strip_suffix("ry") {
        _ if count == 1 => format!("1 {noun}"),
        Some(stem) => format!("{count} {stem}ries"),
        None => format!("{count} {noun}s"),
    }
}
