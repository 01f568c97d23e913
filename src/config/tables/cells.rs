//! Reads a table's cells so that one mistake does not hide the next.

use std::ops::RangeInclusive;

use tickshard_proto::limits::COORDINATE;
use tickshard_proto::moves::{Facing, Point, hundredths};

use crate::base::text::{Row, Table};
use crate::config::findings::Findings;

/// Columns with these names are for people, and are ignored.
const NOTES: [&str; 9] =
    ["", "note", "notes", "comment", "comments", "remark", "remarks", "description", "备注"];

/// Checks a table's header and shape. Returns false if a `required` column is missing, since no row
/// makes sense then.
pub fn check_columns(
    table: &Table,
    known: &[&str],
    required: &[&str],
    findings: &mut Findings,
) -> bool {
    findings.problems.extend(table.shape_errors(known, required));
    let is_notes = |name: &str| NOTES.contains(&name) || name.starts_with('#');
    for name in table.header.cells().filter(|name| !known.contains(name) && !is_notes(name)) {
        let first_use =
            table.rows.iter().find(|row| !table.is_csv() && !table.cell(row, name).is_empty());
        let report = |problem: &str| table.error(first_use.unwrap_or(&table.header), name, problem);
        let distance = |column: &&str| strsim::damerau_levenshtein(column, name);
        // A name is near a column if it is a typo of it, its beginning, or it with a unit added.
        let is_near = |column: &&str| {
            distance(column) <= 1 + usize::from(column.len() > 5)
                || name.len() > 3
                    && (column.starts_with(name) || name.starts_with(&format!("{column}_(")))
        };
        match known.iter().copied().filter(is_near).min_by_key(distance) {
            Some(meant) => findings.problems.push(report(&format!(
                "there is no such column; did you mean `{meant}`? Begin its name with # if it is a note"
            ))),
            None if table.is_csv() => findings.notices.push(report("this column is not used")),
            None => findings.problems.push(report(&format!("expected one of {}", known.join(", ")))),
        }
    }
    !table.is_csv() || required.iter().all(|name| table.column(name).is_some())
}

/// Whether a row's `kind` is one of `words`. A row with no kind needs a number in each of the
/// columns `instead`.
pub fn has_kind<T: Copy>(table: &Table, row: &Row, words: &[(&str, T)], instead: &[&str]) -> bool {
    match table.cell(row, "kind") {
        "" => instead.iter().all(|name| table.has_number(row, name)),
        kind => find_word(words, kind).is_some(),
    }
}

fn find_word<T: Copy>(words: &[(&str, T)], cell: &str) -> Option<T> {
    words.iter().find(|(word, _)| word.eq_ignore_ascii_case(cell)).map(|&(_, value)| value)
}

/// The cells of one row. Each getter returns `None` for an empty cell, and also for a wrong one,
/// which it reports.
pub struct Cells<'a> {
    pub table: &'a Table,
    pub row: &'a Row,
    pub findings: &'a mut Findings,
}

impl<'a> Cells<'a> {
    pub fn text(&self, name: &str) -> Option<&'a str> {
        Some(self.table.cell(self.row, name)).filter(|cell| !cell.is_empty())
    }

    pub fn problem(&mut self, name: &str, problem: &str) {
        self.findings.problems.push(self.table.error(self.row, name, problem));
    }

    /// Reports that the row `earlier` describes a `thing` with the same id.
    pub fn repeated_id(&mut self, thing: &str, earlier: usize) {
        let row = if self.table.is_csv() { "row".into() } else { format!("the {thing} at line") };
        self.problem("id", &format!("{row} {earlier} has this id too"));
    }

    pub fn require(&mut self, names: &[&str]) {
        for name in names {
            if self.text(name).is_none() {
                self.problem(name, "missing; it has no default");
            }
        }
    }

    pub fn number(&mut self, name: &str, range: RangeInclusive<f64>) -> Option<f64> {
        let expected = format!("expected a number from {} to {}", range.start(), range.end());
        self.checked(name, |value| range.contains(value), &expected)
    }

    pub fn whole(&mut self, name: &str, range: RangeInclusive<u32>) -> Option<u32> {
        let expected = format!("expected a whole number from {} to {}", range.start(), range.end());
        let within =
            |value: &f64| f64::from(*value as u32) == *value && range.contains(&(*value as u32));
        self.checked(name, within, &expected).map(|value| value as u32)
    }

    /// Returns hundredths of a unit.
    pub fn length(&mut self, name: &str, least: f64) -> Option<i32> {
        self.number(name, least..=COORDINATE.into()).map(|units| hundredths(units as f32))
    }

    pub fn coordinate(&mut self, name: &str) -> Option<i32> {
        self.length(name, (-COORDINATE).into())
    }

    /// Reads the columns `x`, `y` and `z` after a prefix. `y` is 0 unless it is given.
    pub fn point(&mut self, prefix: &str) -> Option<Point> {
        let names = ["x", "y", "z"].map(|axis| format!("{prefix}{axis}"));
        if names.iter().any(|name| self.text(name).is_some()) {
            self.require(&[&names[0], &names[2]]);
        }
        let [x, y, z] = names.map(|name| self.coordinate(&name));
        Some(Point { x: x?, y: y.unwrap_or(0), z: z? })
    }

    /// A negative number gives `Some(None)`, which keeps the player's own facing.
    pub fn facing(&mut self, name: &str) -> Option<Option<Facing>> {
        let degrees = self.number(name, -360.0..=360.0)?;
        Some(Facing::round(degrees as f32).filter(|_| degrees >= 0.0))
    }

    pub fn word<T: Copy>(&mut self, name: &str, words: &[(&str, T)]) -> Option<T> {
        let found = find_word(words, self.text(name)?);
        if found.is_none() {
            let words: Vec<&str> = words.iter().map(|(word, _)| *word).collect();
            self.problem(name, &format!("expected one of {}", words.join(", ")));
        }
        found
    }

    fn checked(&mut self, name: &str, right: impl Fn(&f64) -> bool, expected: &str) -> Option<f64> {
        self.text(name)?;
        match self.table.number(self.row, name) {
            Ok(value) if right(&value) => return Some(value),
            Ok(_) => self.problem(name, expected),
            Err(error) => self.findings.problems.push(error),
        }
        None
    }
}
