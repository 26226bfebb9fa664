//! Numbers and dates as a spreadsheet writes them for its locale. Some can be read in two ways.

use jiff::civil::{Date, Time};
use jiff::tz::Offset;

use super::decimal::{Decimal, all_digits};
use super::{Agreement, Value, instant};

/// The decimal mark, and the mark between thousands.
const NUMBER_FORMATS: [(char, char); 2] = [('.', ','), (',', '.')];
const GROUP_SPACES: [char; 4] = [' ', '\u{a0}', '\u{202f}', '\''];
const CURRENCY_MARKS: [char; 7] = ['$', '€', '£', '¥', '₹', ' ', '\u{a0}'];
const DATE_FORMATS: [&str; 7] =
    ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%Y/%m/%d", "%d %b %Y"];
const TIME_FORMATS: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];
/// The serial number that spreadsheets give to 1970-01-01.
const EPOCH_SERIAL: i128 = 25_569;
const NANOS_IN_DAY: i128 = 86_400_000_000_000;

/// A set of formats, as a bit for each of the number formats and then each of the date formats.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Formats(u16);

/// A cell that equals a value in some formats, and differs from it in others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ambiguity {
    equal_in: Formats,
    different_in: Formats,
    pub(crate) fix: &'static str,
}

impl Formats {
    /// Those in which every number and date among a column's cells can be read.
    pub(crate) fn shared_by<'a>(cells: impl Iterator<Item = Value<'a>>) -> Self {
        let of_cell = |cell: Value<'_>| {
            let (as_number, as_date) = (numbers(cell.trimmed()), dates(cell.trimmed()));
            Self::of(as_number.iter()).0 | Self::of(as_date.iter()).0
        };
        Self(
            cells
                .map(of_cell)
                .filter(|formats| *formats != 0)
                .fold(u16::MAX, |shared, formats| shared & formats),
        )
    }

    fn of<'a, T: 'a>(readings: impl Iterator<Item = &'a (usize, T)>) -> Self {
        Self(readings.fold(0, |formats, (format, _)| formats | 1 << format))
    }
}

impl Ambiguity {
    fn undecidable(fix: &'static str) -> Agreement {
        Agreement::Ambiguous(Self { equal_in: Formats::default(), different_in: Formats::default(), fix })
    }

    /// Whether the cell is equal, if the rest of its column rules out one of the answers.
    pub(crate) fn is_equal_in(self, column: Formats) -> Option<bool> {
        let [equal, different] = [self.equal_in, self.different_in].map(|formats| formats.0 & column.0 != 0);
        (equal != different).then_some(equal)
    }
}

/// Whether a cell that differs from `other` as it stands is `other` in some locale's spelling.
pub(super) fn agreement(cell: &str, other: &Value<'_>) -> Agreement {
    if !cell.contains(|letter: char| letter.is_ascii_digit()) {
        return Agreement::Different;
    }
    if let Some(number) = other.number() {
        let bare = cell.replace(&CURRENCY_MARKS[..5], "");
        let fix = "save numbers with a decimal point and no thousands separator";
        match judge(&numbers(bare.trim_matches(CURRENCY_MARKS)), &number, fix) {
            Agreement::Different => {}
            // The other side names no currency, so it may mean another one, or cents.
            _ if bare != cell => return Ambiguity::undecidable("save numbers without a currency sign"),
            agreement => return agreement,
        }
    }
    let Some(instant) = other.instant() else { return Agreement::Different };
    let fix = "save dates as 2024-01-31";
    let serial = Decimal::parse(cell).and_then(|days| days.shifted(0)).filter(|_| other.number().is_none());
    match serial.and_then(|days| days.checked_sub(EPOCH_SERIAL)?.checked_mul(NANOS_IN_DAY)) {
        Some(as_serial) if as_serial == instant => Ambiguity::undecidable(fix),
        _ => judge(&dates(cell), &instant, fix),
    }
}

fn judge<T: PartialEq>(readings: &[(usize, T)], other: &T, fix: &'static str) -> Agreement {
    let [equal_in, different_in] = [true, false]
        .map(|equal| Formats::of(readings.iter().filter(|(_, reading)| (reading == other) == equal)));
    match (equal_in.0, different_in.0) {
        (0, _) => Agreement::Different,
        (_, 0) => Agreement::Same,
        _ => Agreement::Ambiguous(Ambiguity { equal_in, different_in, fix }),
    }
}

fn numbers(cell: &str) -> Vec<(usize, Decimal)> {
    let negated = (cell.strip_prefix(['-', '\u{2212}']).or_else(|| cell.strip_suffix('-')))
        .or_else(|| cell.strip_circumfix('(', ')'));
    let (sign, size) = negated.map_or(("", cell), |size| ("-", size));
    let read = |(point, group): (char, char)| {
        let (whole, fraction) = size.split_once(point).unwrap_or((size, "0"));
        let groups: Vec<&str> = whole.split(|mark| mark == group || GROUP_SPACES.contains(&mark)).collect();
        let (first, rest) = groups.split_first()?;
        let grouped =
            rest.is_empty() || (matches!(first.len(), 1..=3) && rest.iter().all(|group| group.len() == 3));
        (grouped && all_digits(fraction))
            .then(|| Decimal::parse(&format!("{sign}{}.{fraction}", groups.concat())))?
    };
    (0..).zip(NUMBER_FORMATS).filter_map(|(format, marks)| Some((format, read(marks)?))).collect()
}

fn dates(cell: &str) -> Vec<(usize, i128)> {
    let (date, time) = match cell.find(':').and_then(|colon| cell[..colon].rfind([' ', 'T'])) {
        Some(end) => (
            &cell[..end],
            TIME_FORMATS.iter().find_map(|format| Time::strptime(format, &cell[end + 1..]).ok()),
        ),
        None => (cell, Some(Time::midnight())),
    };
    // The shortest is `1/1/2024`, and failing to parse is slow.
    let Some(time) = time.filter(|_| date.len() >= 8 && !all_digits(date)) else { return Vec::new() };
    let read = |format: &str| {
        let day = Date::strptime(format, date).ok().filter(|day| day.year() >= 1000)?;
        instant::at_offset(day.to_datetime(time), Offset::UTC)
    };
    (NUMBER_FORMATS.len()..)
        .zip(DATE_FORMATS)
        .filter_map(|(format, text)| Some((format, read(text)?)))
        .collect()
}
