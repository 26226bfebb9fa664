//! Exact decimal numbers of any length.

/// `digits × 10^exponent`, with no zero at either end of `digits`, so equal numbers are equal here.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Decimal {
    negative: bool,
    digits: String,
    exponent: i64,
}

impl Decimal {
    /// Reads a number as JSON writes it. `007` and `+49` are codes, not numbers.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (negative, unsigned) = text.strip_prefix('-').map_or((false, text), |rest| (true, rest));
        let (mantissa, exponent) = match unsigned.split_once(['e', 'E']) {
            Some((mantissa, exponent)) => (mantissa, exponent.parse::<i32>().ok()?),
            None => (unsigned, 0),
        };
        let (whole, fraction) = match mantissa.split_once('.') {
            Some((whole, fraction)) if all_digits(fraction) => (whole, fraction),
            Some(_) => return None,
            None => (mantissa, ""),
        };
        if !all_digits(whole) || (whole.len() > 1 && whole.starts_with('0')) {
            return None;
        }
        let written = [whole, fraction].concat();
        let significant = written.trim_end_matches('0');
        let exponent =
            i64::from(exponent) - fraction.len() as i64 + (written.len() - significant.len()) as i64;
        Some(match significant.trim_start_matches('0') {
            "" => Self::default(),
            digits => Self { negative, digits: digits.to_owned(), exponent },
        })
    }

    /// This number times `10^shift`, if that is whole and fits.
    pub(super) fn shifted(&self, shift: i64) -> Option<i128> {
        if self.digits.is_empty() {
            return Some(0);
        }
        let scale = 10_i128.checked_pow(u32::try_from(self.exponent + shift).ok()?)?;
        let size = self.digits.parse::<i128>().ok()?.checked_mul(scale)?;
        Some(if self.negative { -size } else { size })
    }
}

pub(crate) fn all_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
