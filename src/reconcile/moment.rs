//! The ends of a window, as operators write them.

use std::str::FromStr;
use std::time::Duration;

use super::value::instant;
use crate::time::{Timestamp, parse_duration};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Moment {
    Ago(Duration),
    At(Timestamp),
}

impl FromStr for Moment {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let micros = || i64::try_from(instant::from_text(text.trim())?.div_euclid(1_000)).ok();
        let ago = parse_duration(text).ok().map(Self::Ago);
        ago.or_else(|| Some(Self::At(Timestamp::from_micros(micros()?))))
            .ok_or_else(|| format!("{text:?} is not a time: give 24h, 2027-01-31 or 2027-01-31T12:00:00Z"))
    }
}

/// The instant that `text` names, by this machine's clock.
pub(crate) fn moment(text: &str) -> Result<Timestamp, String> {
    Ok(match text.parse()? {
        Moment::Ago(ago) => Timestamp::now() - ago,
        Moment::At(time) => time,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_length_a_date_and_a_time_are_read() {
        assert_eq!("2h".parse(), Ok(Moment::Ago(Duration::from_hours(2))));
        assert_eq!("1970-01-02".parse(), Ok(Moment::At(Timestamp::from_seconds(86_400))));
        assert_eq!("1970-01-01T01:00:00.000007+01:00".parse(), Ok(Moment::At(Timestamp::from_micros(7))));
    }

    #[test]
    fn a_number_without_a_unit_is_not_a_time_in_1970() {
        assert!(moment("24").is_err_and(|error| error.contains("give 24h")));
    }
}
