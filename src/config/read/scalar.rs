//! Strings, numbers, durations and secrets. Any of them may be written as a string with `${VAR}`.

use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use http::HeaderName;
use secrecy::SecretString;
use toml::de::DeValue;

use super::table::{Result, Value, hint};
use crate::config::Rate;

/// Longer than anyone means, and short enough that no sum of times overflows.
const LONGEST_DURATION: Duration = Duration::from_secs(100 * 366 * 24 * 3600);

impl Value<'_> {
    /// A string, with its variables filled in.
    pub(crate) fn string(&self) -> Result<String> {
        match self.toml.get_ref() {
            DeValue::String(text) => self.expand(text),
            DeValue::Array(_) | DeValue::Table(_) => Err(self.error("must be one string")),
            _ => Err(self.error("must be a string. Put it in quotes")),
        }
    }

    /// A string, number or boolean, as text.
    pub(crate) fn text(&self) -> Result<String> {
        match self.toml.get_ref() {
            DeValue::Boolean(flag) => Ok(flag.to_string()),
            DeValue::Float(number) => Ok(number.as_str().to_owned()),
            DeValue::Integer(number) => i128::from_str_radix(number.as_str(), number.radix())
                .map(|number| number.to_string())
                .map_err(|_| self.error("is too large a number. Put it in quotes")),
            _ => self.string(),
        }
    }

    /// `${VAR}`, `${VAR:-default}`, and `$${` for a plain `${`.
    fn expand(&self, mut text: &str) -> Result<String> {
        let mut expanded = String::new();
        while let Some((before, after)) = text.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                expanded.extend([before, "${"]);
                text = after;
                continue;
            }
            let malformed = || {
                self.error("has a `${` that names no variable. Write `${NAME}`, or `$${` for a plain `${`")
            };
            let (reference, rest) = after.split_once('}').ok_or_else(malformed)?;
            let (name, default) =
                reference.split_once(":-").map_or((reference, None), |(name, default)| (name, Some(default)));
            if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
                return Err(malformed());
            }
            self.document.private.borrow_mut().variables.insert(name.to_owned());
            let value = (self.document.input.environment)(name)
                .filter(|value| !value.is_empty() || default.is_none());
            let unset = || {
                self.error(format!("needs the environment variable {name}, which is not set. Set it, or write `$${{` for a plain `${{`"))
            };
            expanded.extend([before, value.as_deref().or(default).ok_or_else(unset)?]);
            text = rest;
        }
        Ok(expanded + text)
    }

    /// The value as `parse` reads it. The error quotes the file, never a variable's value.
    fn parsed<T>(&self, expected: &str, parse: impl FnOnce(&str) -> Option<T>) -> Result<T> {
        let written = self.document.input.text.get(self.toml.span()).unwrap_or_default();
        let wrong = || self.error(format!("is {written}, but must be {expected}"));
        if self.is_list() || self.is_table() {
            return Err(self.error(format!("must be {expected}")));
        }
        parse(self.text()?.trim()).ok_or_else(wrong)
    }

    pub(crate) fn flag(&self) -> Result<bool> {
        self.parsed("true or false", |text| text.to_ascii_lowercase().parse().ok())
    }

    pub(crate) fn count(&self, range: RangeInclusive<usize>) -> Result<usize> {
        let expected = format!("a whole number from {} to {}", range.start(), range.end());
        self.parsed(&expected, |text| text.parse().ok().filter(|count| range.contains(count)))
    }

    /// A duration, which may be zero.
    pub(crate) fn duration(&self) -> Result<Duration> {
        self.parsed(
            "a duration with a unit, such as \"500ms\", \"30s\", \"5m\", \"2h\" or \"7d\"",
            parse_duration,
        )
    }

    pub(crate) fn duration_from(&self, shortest: Duration) -> Result<Duration> {
        let too_short = || self.error(format!("must be at least {}", humantime::format_duration(shortest)));
        Some(self.duration()?).filter(|duration| *duration >= shortest).ok_or_else(too_short)
    }

    pub(crate) fn nonzero_duration(&self) -> Result<Duration> {
        self.duration_from(Duration::from_millis(1))
    }

    /// A number of bytes.
    pub(crate) fn size(&self, smallest: u64) -> Result<u64> {
        let size = self.parsed("a size, such as \"512KiB\", \"26MiB\" or \"4GiB\"", |text| {
            text.parse::<bytesize::ByteSize>().ok()
        })?;
        let too_small = || self.error(format!("must be at least {}", bytesize::ByteSize(smallest)));
        Some(size.0).filter(|size| *size >= smallest).ok_or_else(too_small)
    }

    pub(crate) fn rate(&self) -> Result<Rate> {
        self.parsed("a rate, such as \"10/s\", \"600/m\" or \"5/10s\"", |text| {
            let (count, period) = text.split_once('/')?;
            let period =
                parse_duration(period.trim()).or_else(|| parse_duration(&format!("1{}", period.trim())));
            Some(Rate { count: count.trim().parse().ok()?, period: period? })
                .filter(|rate| rate.count > 0 && !rate.period.is_zero())
        })
    }

    pub(crate) fn address(&self) -> Result<SocketAddr> {
        self.parsed(AN_ADDRESS, parse_address)
    }

    pub(crate) fn header_name(&self) -> Result<HeaderName> {
        self.parsed("a header name", |text| text.parse().ok())
    }

    /// One of a few words, in any letter case.
    pub(crate) fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T> {
        let word = self.text()?;
        let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(word.trim()));
        let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
        found
            .map(|(_, choice)| *choice)
            .ok_or_else(|| self.error(format!("has an unknown value. {}", hint(&word, &names))))
    }

    /// A path, relative to the file's folder.
    pub(crate) fn path(&self) -> Result<PathBuf> {
        let path = Some(self.string()?)
            .filter(|path| !path.is_empty())
            .ok_or_else(|| self.error("is empty. Give a path"))?;
        Ok(self.document.input.folder.join(path).components().collect())
    }

    /// A secret, which commands will not inherit. The line break that `echo` and editors add is dropped.
    pub(crate) fn secret(&self) -> Result<SecretString> {
        self.checked_secret(self.string()?.trim_end_matches(['\r', '\n']))
    }

    /// The secrets in a file, one on each line.
    pub(crate) fn secrets_in_file(&self) -> Result<Vec<SecretString>> {
        let path = self.path()?;
        let text = std::fs::read_to_string(&path)
            .map_err(|cause| self.error(format!("cannot be read at {}: {cause}", path.display())))?;
        let lines = text.trim_start_matches('\u{feff}').lines().filter(|line| !line.trim().is_empty());
        let secrets = lines.map(|line| self.checked_secret(line)).collect::<Result<Vec<_>>>()?;
        Some(secrets)
            .filter(|secrets| !secrets.is_empty())
            .ok_or_else(|| self.error(format!("names an empty file. Put the secret in {}", path.display())))
    }

    fn checked_secret(&self, secret: &str) -> Result<SecretString> {
        let problem = if secret.trim().is_empty() {
            "is empty. Give it the secret"
        } else if secret.trim() != secret {
            "begins or ends with a space, which is most likely a slip in copying. Remove it"
        } else if secret.contains(|c: char| c.is_control() || c == '\u{feff}') {
            "holds a line break or another invisible character. Remove it"
        } else {
            self.keep_private(secret);
            return Ok(secret.into());
        };
        let written = self.toml.get_ref().as_str().unwrap_or_default();
        let variable = written
            .strip_prefix("${")
            .and_then(|rest| rest.strip_suffix('}'))
            .filter(|name| !name.contains([':', '}']));
        Err(self.error(format!(
            "{}{problem}",
            variable.map(|name| format!("(from {name}) ")).unwrap_or_default()
        )))
    }

    /// Keeps text from commands' environments and out of traces.
    pub(crate) fn keep_private(&self, secret: &str) {
        self.document.private.borrow_mut().secrets.push(secret.into());
    }
}

pub(crate) fn parse_duration(text: &str) -> Option<Duration> {
    crate::time::parse_duration(text).ok().filter(|duration| *duration <= LONGEST_DURATION)
}

pub(super) const AN_ADDRESS: &str =
    "an IP address and a port, such as \"127.0.0.1:8080\" or \"0.0.0.0:8080\"";

pub(super) fn parse_address(text: &str) -> Option<SocketAddr> {
    match text.strip_prefix("localhost:") {
        Some(port) => Some(([127, 0, 0, 1], port.parse().ok()?).into()),
        None => text.parse().ok(),
    }
}
