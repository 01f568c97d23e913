//! Tables as spreadsheets really save them: any usual separator, a title above the header, any
//! letter case, empty rows, extra columns, and numbers with decimal commas.

use std::path::{Path, PathBuf};

use super::FileError;

/// A header is looked for in this many rows.
const TITLE_ROWS: usize = 20;

pub struct Table {
    path: PathBuf,
    /// The header's cells are in lower case, with underscores for spaces.
    pub header: Row,
    /// Those under the header that are not empty.
    pub rows: Vec<Row>,
    /// `None` for a table that was written as TOML.
    separator: Option<u8>,
    /// The decimal mark, once it is known.
    mark: Option<char>,
}

pub struct Row {
    /// As a spreadsheet counts it, or in TOML its line.
    pub number: usize,
    pub cells: Vec<String>,
}

impl Table {
    /// Reads CSV. Its header is the row that has the most of the `known` columns.
    pub fn from_csv(path: &Path, text: &str, known: &[&str]) -> Result<Self, FileError> {
        let headers = b",;\t|".iter().flat_map(|&separator| {
            let rows = rows(text, separator).take(TITLE_ROWS).enumerate();
            rows.map(move |(index, row)| {
                let hits =
                    row.cells.iter().filter(|cell| known.contains(&&*column_name(cell))).count();
                (std::cmp::Reverse(hits), index, separator)
            })
        });
        let Some((_, index, separator)) = headers.min().filter(|(hits, ..)| hits.0 >= 2) else {
            let some = known[..known.len().min(4)].join(", ");
            return Err(FileError::new(
                path,
                format!("found no header row with columns such as {some}"),
            ));
        };
        let mut rows = rows(text, separator).skip(index);
        let mut header = rows.next().expect("the header was found there");
        header.cells.iter_mut().for_each(|cell| *cell = column_name(cell));
        Ok(Self {
            path: path.into(),
            header,
            rows: rows.collect(),
            separator: Some(separator),
            mark: None,
        })
    }

    /// A table from TOML: each row's line, and its keys with their values as text.
    pub fn from_records(path: &Path, records: Vec<(usize, Vec<(String, String)>)>) -> Self {
        let (mut header, mut rows) = (Row { number: 0, cells: Vec::new() }, Vec::new());
        for (number, record) in records {
            let mut cells = Vec::new();
            for (key, value) in record {
                let column = header.cells.iter().position(|it| *it == key).unwrap_or_else(|| {
                    header.cells.push(key);
                    header.cells.len() - 1
                });
                cells.resize(cells.len().max(column + 1), String::new());
                cells[column] = value;
            }
            rows.push(Row { number, cells });
        }
        Self { path: path.into(), header, rows, separator: None, mark: Some('.') }
    }

    pub fn is_csv(&self) -> bool {
        self.separator.is_some()
    }

    /// What is wrong with its shape: a `required` column that it lacks, a `known` one that it has
    /// twice, or cells beyond its last column.
    pub fn misshapen(&self, known: &[&str], required: &[&str]) -> Vec<FileError> {
        let count = |name: &str| self.header.cells.iter().filter(|it| *it == name).count();
        let missing = required.iter().filter(|name| self.is_csv() && count(name) == 0);
        let missing =
            missing.map(|name| self.error(&self.header, name, "the header lacks this column"));
        let twice = known.iter().filter(|name| count(name) > 1);
        let twice =
            twice.map(|name| self.error(&self.header, name, "the header has this column twice"));
        let width = self.header.cells.len();
        let long =
            self.rows.iter().filter(|row| row.cells.iter().skip(width).any(|it| !it.is_empty()));
        let long = long.map(|row| {
            FileError::at_row(&self.path, row.number, "more cells than the header has columns")
        });
        missing.chain(twice).chain(long).collect()
    }

    /// Empty where the table has no such column.
    pub fn cell<'a>(&self, row: &'a Row, name: &str) -> &'a str {
        let column = self.header.cells.iter().position(|it| it == name);
        column.and_then(|column| row.cells.get(column)).map_or("", String::as_str)
    }

    /// An error in one cell, which it quotes.
    pub fn error(&self, row: &Row, name: &str, problem: &str) -> FileError {
        let problem = match self.cell(row, name) {
            cell if cell.is_empty() || std::ptr::eq(row, &self.header) => problem.into(),
            cell => format!("{:?}: {problem}", cell.chars().take(40).collect::<String>()),
        };
        let at = if self.is_csv() { FileError::at_row } else { FileError::at_line };
        at(&self.path, row.number, problem).under(name)
    }

    /// Settles the decimal mark as the one that any cell of these columns proves.
    pub fn learn_numbers(&mut self, names: &[&str]) {
        let proves = |&mark: &char| {
            let mut cells =
                self.rows.iter().flat_map(|row| names.iter().map(|name| self.cell(row, name)));
            cells.any(|cell| number(cell, mark).is_some() && number(cell, other(mark)).is_none())
        };
        // Programs that write decimal commas do not separate with commas, unless they quote.
        let usual = (self.separator == Some(b',')).then_some('.');
        self.mark = self.mark.or_else(|| ['.', ','].into_iter().find(proves)).or(usual);
    }

    pub fn number(&self, row: &Row, name: &str) -> Result<f64, FileError> {
        let cell = self.cell(row, name);
        let problem = match (self.mark, number(cell, '.'), number(cell, ',')) {
            (Some('.'), Some(value), _) | (Some(','), _, Some(value)) => return Ok(value),
            (None, Some(value), Some(same)) if value == same => return Ok(value),
            (None, Some(_), Some(_)) => {
                "the mark may be a decimal mark or may group thousands; write it with none, or with a fourth decimal"
            }
            (_, None, None) => "expected a number",
            _ => "the decimal mark is not the one that the file uses elsewhere",
        };
        Err(self.error(row, name, problem))
    }
}

/// The rows that are not empty.
fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true).trim(csv::Trim::All);
    let mut number = 0;
    // The text is UTF-8 and rows may have any length, so no record fails.
    let rows = builder.from_reader(text.as_bytes()).into_records().flatten().map(move |record| {
        // The reader skips blank lines, and a spreadsheet counts them.
        let (before, rest) =
            text.as_bytes().split_at(record.position().map_or(0, |it| it.byte() as usize));
        let breaks = rest.iter().take_while(|byte| b"\r\n".contains(byte));
        let blank = breaks.filter(|&&byte| byte == b'\n').count();
        number += 1 + blank.saturating_sub(usize::from(before.ends_with(b"\r")));
        Row { number, cells: record.iter().map(String::from).collect() }
    });
    rows.filter(|row| row.cells.iter().any(|cell| !cell.is_empty()))
}

fn column_name(cell: &str) -> String {
    cell.to_lowercase().replace('-', " ").split_whitespace().collect::<Vec<_>>().join("_")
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
