//! CSV tables as spreadsheets really save them: any usual separator, a title above the header, any
//! letter case, empty rows, extra columns, and numbers with decimal commas.

use std::path::{Path, PathBuf};

use crate::text::{self, FileError};

/// A header is looked for in this many rows.
const TITLE_ROWS: usize = 20;

/// The wanted columns of every row under the header that is not empty.
pub struct Table<const N: usize> {
    path: PathBuf,
    names: [&'static str; N],
    pub rows: Vec<Row<N>>,
    separator: u8,
}

pub struct Row<const N: usize> {
    pub line: usize,
    pub cells: [String; N],
}

impl<const N: usize> Table<N> {
    pub fn read(path: &Path, names: [&'static str; N]) -> Result<Self, FileError> {
        let text = text::read(path)?;
        for separator in *b",;\t|" {
            let mut builder = csv::ReaderBuilder::new();
            builder.delimiter(separator).has_headers(false).flexible(true).trim(csv::Trim::All);
            // The text is UTF-8 and rows may have any length, so no record fails.
            let mut records = builder.from_reader(text.as_bytes()).into_records().flatten();
            let header = records.by_ref().take(TITLE_ROWS).find_map(|record| {
                let find = |name| record.iter().position(|cell| cell.eq_ignore_ascii_case(name));
                let columns: Option<Vec<usize>> = names.into_iter().map(find).collect();
                Some((columns?, record.len()))
            });
            let Some((columns, width)) = header else { continue };

            let mut rows = Vec::new();
            for record in records.filter(|record| record.iter().any(|cell| !cell.is_empty())) {
                let line = record.position().map_or(0, |position| position.line() as usize);
                if record.iter().skip(width).any(|cell| !cell.is_empty()) {
                    return Err(FileError::at_line(
                        path,
                        line,
                        "more cells than the header has columns",
                    ));
                }
                let cells = std::array::from_fn(|it| record.get(columns[it]).unwrap_or("").into());
                rows.push(Row { line, cells });
            }
            return Ok(Self { path: path.into(), names, rows, separator });
        }
        Err(FileError::new(
            path,
            format!("found no header row with the columns {}", names.join(", ")),
        ))
    }

    /// An error about one cell.
    pub fn error(&self, row: &Row<N>, column: usize, problem: &str) -> FileError {
        let (name, cell) =
            (self.names[column], row.cells[column].chars().take(40).collect::<String>());
        FileError::at_line(&self.path, row.line, format_args!("column {name}, {cell:?}: {problem}"))
    }

    /// A reader of the numbers in `columns`. The decimal mark is the one that any of them proves.
    pub fn numbers(&self, columns: &[usize]) -> impl Fn(&Row<N>, usize) -> Result<f64, FileError> {
        let cells = || self.rows.iter().flat_map(|row| columns.iter().map(|&it| &row.cells[it]));
        let proves = |mark| {
            cells().any(|cell| number(cell, mark).is_some() && number(cell, other(mark)).is_none())
        };
        // Programs that write decimal commas do not separate with commas, unless they quote.
        let mark = ['.', ','].into_iter().find(|&mark| proves(mark));
        let mark = mark.or((self.separator == b',').then_some('.'));
        move |row, column| {
            let cell = &row.cells[column];
            match (mark, number(cell, '.'), number(cell, ',')) {
                (Some('.'), Some(value), _) | (Some(','), _, Some(value)) => Ok(value),
                (None, Some(value), Some(same)) if value == same => Ok(value),
                (None, Some(_), Some(_)) => Err(self.error(
                    row,
                    column,
                    "the mark may be a decimal mark or may group thousands; add a decimal place",
                )),
                (_, None, None) => Err(self.error(row, column, "expected a number")),
                _ => Err(self.error(row, column, "other rows use another decimal mark")),
            }
        }
    }
}

fn other(mark: char) -> char {
    if mark == '.' { ',' } else { '.' }
}

/// The value of `text` with this decimal mark. The other mark, or a space, may group thousands.
fn number(text: &str, mark: char) -> Option<f64> {
    let text = text.replace('\u{2212}', "-");
    let (whole, fraction) = text.split_once(mark).unwrap_or((&text, ""));
    let mut groups = whole.split([other(mark), ' ', '\u{a0}', '\u{202f}', '\'']);
    let first = groups.next()?;
    let rest: Vec<&str> = groups.collect();
    let lead = first.trim_start_matches(['-', '+']);
    let grouped = (1..=3).contains(&lead.len())
        && !lead.starts_with('0')
        && rest.iter().all(|it| it.len() == 3);
    let point = if fraction.is_empty() { "" } else { "." };
    let value: f64 = format!("{first}{}{point}{fraction}", rest.concat()).parse().ok()?;
    ((rest.is_empty() || grouped) && value.is_finite()).then_some(value)
}
