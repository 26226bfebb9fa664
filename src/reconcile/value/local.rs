//! Numbers and dates as a spreadsheet writes them for its locale. Some can be read in two ways.

use jiff::civil::{Date, Time};
use jiff::tz::Offset;

use super::decimal::{Decimal, all_digits};
use super::{Agreement, Value, instant};

const GROUP_SPACES: [char; 4] = [' ', '\u{a0}', '\u{202f}', '\''];
const DATE_FORMATS: [&str; 7] =
    ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%Y/%m/%d", "%d %b %Y"];
const TIME_FORMATS: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];
/// The serial number that spreadsheets give to 1970-01-01.
const EPOCH_SERIAL: i128 = 25_569;
const NANOS_IN_DAY: i128 = 86_400_000_000_000;

/// Whether a cell that differs from `other` as it stands is `other` in some locale's spelling.
pub(super) fn agreement(cell: &str, other: &Value<'_>) -> Agreement {
    let number = other.number();
    let by_number = number.map_or(Agreement::Different, |number| {
        judge(&numbers(cell), &number, "save numbers with a decimal point and no thousands separator")
    });
    if by_number != Agreement::Different {
        return by_number;
    }
    let Some(instant) = other.instant() else { return Agreement::Different };
    let fix = "save dates as 2024-01-31";
    let serial = Decimal::parse(cell).and_then(|days| days.shifted(0));
    let as_serial = serial.and_then(|days| (days - EPOCH_SERIAL).checked_mul(NANOS_IN_DAY));
    if as_serial == Some(instant) { Agreement::Ambiguous(fix) } else { judge(&dates(cell), &instant, fix) }
}

fn judge<T: PartialEq>(readings: &[T], other: &T, fix: &'static str) -> Agreement {
    match readings.iter().filter(|reading| *reading == other).count() {
        0 => Agreement::Different,
        matching if matching == readings.len() => Agreement::Same,
        _ => Agreement::Ambiguous(fix),
    }
}

fn numbers(cell: &str) -> Vec<Decimal> {
    let negated = (cell.strip_prefix(['-', '\u{2212}']))
        .or_else(|| cell.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')));
    let (sign, size) = negated.map_or(("", cell), |size| ("-", size));
    let read = |(point, group): (char, char)| {
        let (whole, fraction) = size.split_once(point).unwrap_or((size, "0"));
        let groups: Vec<&str> = whole.split(|mark| mark == group || GROUP_SPACES.contains(&mark)).collect();
        let (first, rest) = groups.split_first()?;
        let grouped = rest.is_empty() || (first.len() <= 3 && rest.iter().all(|group| group.len() == 3));
        (grouped && all_digits(fraction))
            .then(|| Decimal::parse(&format!("{sign}{}.{fraction}", groups.concat())))?
    };
    [('.', ','), (',', '.')].into_iter().filter_map(read).collect()
}

fn dates(cell: &str) -> Vec<i128> {
    let date_end = cell.find(':').and_then(|colon| cell[..colon].rfind([' ', 'T']));
    let (date, time) = match date_end {
        Some(end) => (
            &cell[..end],
            TIME_FORMATS.iter().find_map(|format| Time::strptime(format, &cell[end + 1..]).ok()),
        ),
        None => (cell, Some(Time::midnight())),
    };
    let Some(time) = time else { return Vec::new() };
    let days = DATE_FORMATS.iter().filter_map(|format| Date::strptime(format, date).ok());
    let with_full_year = days.filter(|day| day.year() >= 1000);
    with_full_year.filter_map(|day| instant::at_offset(day.to_datetime(time), Offset::UTC)).collect()
}
