//! A report for people to read.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use serde_json::value::RawValue;

use crate::cli::output::printable;
use crate::reconcile::job::Detail;
use crate::reconcile::{Counts, Mismatch, Report};

const SHOWN_PER_LIST: usize = 50;
const LONGEST_VALUE: usize = 200;

pub(super) struct Text<'a>(pub(super) &'a Report);

/// Long values are shown from just before the place where they part.
fn excerpts(theirs: &str, ours: &str) -> [String; 2] {
    let shared = theirs.bytes().zip(ours.bytes()).take_while(|(first, second)| first == second).count();
    [theirs, ours].map(|value| {
        let start = if shared < LONGEST_VALUE / 2 {
            0
        } else {
            value.floor_char_boundary(shared - LONGEST_VALUE / 4)
        };
        let end = value.floor_char_boundary(start + LONGEST_VALUE);
        let mark = |cut: bool| if cut { "…" } else { "" };
        format!("{}{}{}", mark(start > 0), printable(&value[start..end]), mark(end < value.len()))
    })
}

impl Display for Text<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let (report, counts) = (self.0, self.0.counts);
        fn plain(ids: &[String]) -> impl Iterator<Item = (&str, Option<&Mismatch>)> {
            ids.iter().map(|id| (id.as_str(), None))
        }
        self.list(out, "Missing from ours", counts.missing, plain(&report.missing))?;
        self.list(out, "Extra in ours", counts.extra, plain(&report.extra))?;
        self.list(
            out,
            "Mismatched",
            counts.mismatched,
            report.mismatched.iter().map(|each| (each.id.as_str(), Some(each))),
        )?;
        if let Some(run) = &report.run {
            self.list(out, "Set aside, not judged", run.set_aside_count, plain(&run.set_aside))?;
            run.notes.iter().try_for_each(|note| writeln!(out, "note: {}", printable(note)))?;
        }
        self.summary(out)
    }
}

impl Text<'_> {
    fn list<'a>(
        &self,
        out: &mut Formatter<'_>,
        title: &str,
        count: usize,
        rows: impl Iterator<Item = (&'a str, Option<&'a Mismatch>)>,
    ) -> fmt::Result {
        if count == 0 {
            return Ok(());
        }
        writeln!(out, "{title} ({count})")?;
        for (id, mismatch) in rows.take(SHOWN_PER_LIST) {
            writeln!(out, "  {}", printable(id))?;
            mismatch.map_or(Ok(()), |mismatch| write_values(out, mismatch))?;
            self.0
                .run
                .as_ref()
                .and_then(|run| run.details.get(id))
                .map_or(Ok(()), |detail| write_detail(out, detail))?;
        }
        if count > SHOWN_PER_LIST {
            writeln!(out, "  and {} more, which --json lists", count - SHOWN_PER_LIST)?;
        }
        writeln!(out)
    }

    fn summary(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let Counts { theirs, ours, missing, extra, mismatched } = self.0.counts;
        match self.0.correct {
            true => write!(out, "correct: no difference")?,
            false => write!(out, "{missing} missing, {extra} extra, {mismatched} mismatched")?,
        }
        let compared =
            if self.0.compared.is_empty() { "only the ids".to_owned() } else { self.0.compared.join(", ") };
        write!(out, " in {theirs} of theirs and {ours} of ours, comparing {compared}")?;
        let Some(run) = &self.0.run else { return Ok(()) };
        if let Some((since, until)) = run.since.as_ref().zip(run.until.as_ref()) {
            write!(out, ", from {since} to {until}")?;
        }
        let others = [(run.excluded, "excluded"), (run.set_aside_count, "set aside")];
        others
            .iter()
            .filter(|(count, _)| *count > 0)
            .try_for_each(|(count, what)| write!(out, "; {count} {what}"))?;
        run.repaired.map_or(Ok(()), |repaired| write!(out, "; repairs queued: {repaired}"))
    }
}

fn write_values(out: &mut Formatter<'_>, mismatch: &Mismatch) -> fmt::Result {
    let [theirs, ours] = [&mismatch.theirs, &mismatch.ours]
        .map(|object| serde_json::from_str::<BTreeMap<String, &RawValue>>(object.get()).unwrap_or_default());
    for field in &mismatch.fields {
        let [theirs, ours] =
            [&theirs, &ours].map(|values| values.get(field.as_ref()).map_or("", |value| value.get()));
        let [theirs, ours] = excerpts(theirs, ours);
        writeln!(out, "    {field}: theirs {theirs}, ours {ours}")?;
    }
    Ok(())
}

fn write_detail(out: &mut Formatter<'_>, detail: &Detail) -> fmt::Result {
    let values = detail.values.as_ref().map(|values| values.get()).filter(|values| *values != "{}");
    let lines = [
        values.map(|values| excerpts(values, "")[0].clone()),
        detail.story.clone(),
        detail.trace.as_ref().map(|id| format!("see: trailhook trace {}", shell_word(id))),
        detail.repair.map(|outcome| outcome.describe().to_owned()),
    ];
    lines.iter().flatten().try_for_each(|line| writeln!(out, "    {}", printable(line)))
}

/// An id that is safe to paste into a shell.
fn shell_word(id: &str) -> String {
    let is_plain = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.:/".contains(&byte));
    if is_plain { id.to_owned() } else { format!("'{}'", id.replace('\'', r"'\''")) }
}
