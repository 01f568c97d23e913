//! Reads tables as spreadsheets really save them: with any usual separator, a title above the
//! header, any letter case, empty rows, extra columns, and numbers with decimal commas.

use std::path::{Path, PathBuf};

use super::FileError;
use super::csv::{CsvRecord, records};
use super::row::Row;

/// A header is looked for in this many rows.
const TITLE_ROWS: usize = 20;
const QUOTE_ADVICE: &str =
    "remove the quote, or put the cell in quotes and write each quote in it twice";

/// What is known of one kind of table before it is read.
pub struct Layout {
    /// The names of the known columns. Every row of data has a number in the first of them.
    pub columns: &'static [&'static str],
    /// Tells a row of data from a title or a line of a note that happens to have a number there
    /// too.
    pub looks_like_row: fn(&Table, &Row) -> bool,
}

pub struct Table {
    path: PathBuf,
    /// The header's cells are in lower case, with underscores for spaces.
    pub header: Row,
    /// The rows under the header that are not empty.
    pub rows: Vec<Row>,
    /// This is `None` for a table that was written as TOML.
    separator: Option<u8>,
    /// The decimal mark, once it is known.
    mark: Option<char>,
}

impl Table {
    /// Reads CSV. Its header is the row that has the most of the layout's columns.
    pub fn from_csv(path: &Path, text: &str, layout: &Layout) -> Result<Self, FileError> {
        let (index, separator) = find_header(path, text, layout.columns)?;
        let mut records = records(text, separator);
        let titles: Vec<CsvRecord<'_>> = records.by_ref().take(index).collect();
        let header = records.next().expect("the header was found there");
        let table = Self {
            path: path.into(),
            header: Row::new(header.row.number, header.row.cells().map(column_name)),
            rows: Vec::new(),
            separator: Some(separator),
            mark: None,
        };
        let key = layout.columns[0];
        let is_data =
            |row: &Row| table.has_number(row, key) && (layout.looks_like_row)(&table, row);
        let holds_data = |record: &CsvRecord<'_>| {
            is_data(&record.row) || record.lines().any(|line| is_data(&line))
        };
        // A record's own line has the record's key, and does not count as another row.
        let holds_other_data = |record: &CsvRecord<'_>| {
            let is_other = |line: &Row| table.cell(line, key) != table.cell(&record.row, key);
            let mut lines = record.lines().filter(is_data);
            lines.next().is_some_and(|first| is_other(&first) || lines.next().is_some())
        };

        // Sorting a sheet together with its header leaves rows of data above the header. They must
        // not be skipped as a title.
        if let Some(title) = titles.iter().find(|title| holds_data(title)) {
            let problem = format!(
                "this looks like a row of the table, and is above the header in row {}",
                table.header.number
            );
            return Err(FileError::at_row(path, title.row.number, problem));
        }
        table.check_quotes(&header, || holds_data(&header))?;
        let mut rows = Vec::new();
        for record in records {
            table.check_quotes(&record, || holds_other_data(&record))?;
            rows.push(record.row);
        }
        Ok(Self { rows, ..table })
    }

    /// Refuses a record with a stray quote. Two stray quotes, such as ditto marks, can make valid
    /// CSV. The only sign of those is that the text between them looks like other rows.
    fn check_quotes(
        &self,
        record: &CsvRecord<'_>,
        holds_other_rows: impl FnOnce() -> bool,
    ) -> Result<(), FileError> {
        let swallowed = || {
            let column = record.multiline_column?;
            let problem = "the cell opens a quote that takes in the rows after it";
            holds_other_rows().then_some((column, problem))
        };
        let Some((column, problem)) = record.stray_quote().or_else(swallowed) else {
            return Ok(());
        };
        let error =
            FileError::at_row(&self.path, record.row.number, format!("{problem}; {QUOTE_ADVICE}"));
        let name = self.header.cell(column);
        let is_named = !name.is_empty() && record.row.number != self.header.number;
        Err(if is_named { error.under(name) } else { error })
    }

    /// Makes a table from TOML. Each record is a row's line, and its keys with their values as
    /// text.
    pub fn from_records(
        path: &Path,
        records: impl Iterator<Item = (usize, Vec<(String, String)>)>,
    ) -> Self {
        let (mut names, mut rows) = (Vec::new(), Vec::new());
        for (number, record) in records {
            let mut cells = Vec::new();
            for (key, value) in record {
                let column = names.iter().position(|name| *name == key).unwrap_or_else(|| {
                    names.push(key);
                    names.len() - 1
                });
                cells.resize(cells.len().max(column + 1), String::new());
                cells[column] = value;
            }
            rows.push(Row::new(number, cells.iter()));
        }
        let header = Row::new(0, names.iter());
        Self { path: path.into(), header, rows, separator: None, mark: Some('.') }
    }

    /// Returns the index of the column with this name.
    pub fn column(&self, name: &str) -> Option<usize> {
        self.header.cells().position(|cell| cell == name)
    }

    pub fn is_csv(&self) -> bool {
        self.separator.is_some()
    }

    /// Returns what is wrong with the table's shape: a `required` column that it lacks, a `known`
    /// one that it has twice, or cells beyond its last column.
    pub fn shape_errors(&self, known: &[&str], required: &[&str]) -> Vec<FileError> {
        let count = |name: &str| self.header.cells().filter(|cell| *cell == name).count();
        let missing = required.iter().filter(|name| self.is_csv() && count(name) == 0);
        let missing =
            missing.map(|name| self.error(&self.header, name, "the header lacks this column"));
        let twice = known.iter().filter(|name| count(name) > 1);
        let twice =
            twice.map(|name| self.error(&self.header, name, "the header has this column twice"));
        let width = self.header.cells().count();
        let long =
            self.rows.iter().filter(|row| row.cells().skip(width).any(|cell| !cell.is_empty()));
        let long = long.map(|row| {
            FileError::at_row(&self.path, row.number, "more cells than the header has columns")
        });
        missing.chain(twice).chain(long).collect()
    }

    /// The cell is empty if the table has no such column.
    pub fn cell<'a>(&self, row: &'a Row, name: &str) -> &'a str {
        self.column(name).map_or("", |column| row.cell(column))
    }

    /// Whether the cell is a number with either decimal mark.
    pub fn has_number(&self, row: &Row, name: &str) -> bool {
        ['.', ','].iter().any(|&mark| number(self.cell(row, name), mark).is_some())
    }

    /// Makes an error about one cell, which quotes the start of that cell.
    pub fn error(&self, row: &Row, name: &str, problem: &str) -> FileError {
        let problem = match self.cell(row, name) {
            cell if cell.is_empty() || std::ptr::eq(row, &self.header) => problem.into(),
            cell => format!("{:?}: {problem}", cell.chars().take(40).collect::<String>()),
        };
        let at = if self.is_csv() { FileError::at_row } else { FileError::at_line };
        at(&self.path, row.number, problem).under(name)
    }

    /// Finds out the decimal mark from these columns. A cell such as `1,5` proves it, since that is
    /// a number with only one of the two marks. `1,500` proves nothing.
    pub fn learn_numbers(&mut self, names: &[&str]) {
        let columns: Vec<usize> = names.iter().filter_map(|name| self.column(name)).collect();
        let proves = |&mark: &char| {
            let cells = self.rows.iter().flat_map(|row| columns.iter().map(|&at| row.cell(at)));
            let mut cells = cells.filter(|cell| cell.contains(['.', ',']));
            cells.any(|cell| {
                number(cell, mark).is_some() && number(cell, other_mark(mark)).is_none()
            })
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

/// Returns the header's index among the rows that are not empty, and the separator.
fn find_header(path: &Path, text: &str, known: &[&str]) -> Result<(usize, u8), FileError> {
    let candidates = || {
        b",;\t|".iter().flat_map(|&separator| {
            let first = records(text, separator).take(TITLE_ROWS).enumerate();
            first.map(move |(index, record)| (index, separator, record))
        })
    };
    let scores = candidates().map(|(index, separator, record)| {
        let hits = record.row.cells().filter(|cell| known.contains(&&*column_name(cell))).count();
        (std::cmp::Reverse(hits), index, separator)
    });
    if let Some((_, index, separator)) = scores.min().filter(|(hits, ..)| hits.0 >= 2) {
        return Ok((index, separator));
    }
    let some = known[..known.len().min(4)].join(", ");
    let missing = format!("found no header row with columns such as {some}");
    let stray = candidates().find_map(|(.., record)| Some((record.stray_quote()?.1, record.row)));
    Err(match stray {
        Some((problem, row)) => {
            FileError::at_row(path, row.number, format!("{missing}, and here {problem}"))
        }
        None => FileError::new(path, missing),
    })
}

fn column_name(cell: &str) -> String {
    cell.to_lowercase().replace('-', " ").split_whitespace().collect::<Vec<_>>().join("_")
}

fn other_mark(mark: char) -> char {
    if mark == '.' { ',' } else { '.' }
}

/// Parses `text` with this decimal mark. The other mark, or a space, may group thousands.
fn number(text: &str, mark: char) -> Option<f64> {
    let text = text.replace('\u{2212}', "-");
    let (whole, fraction) = text.split_once(mark).unwrap_or((&text, ""));
    let mut groups = whole.split([other_mark(mark), ' ', '\u{a0}', '\u{202f}', '\'']);
    let first = groups.next()?;
    let rest: Vec<&str> = groups.collect();
    let lead = first.trim_start_matches(['-', '+']);
    let grouped = (1..=3).contains(&lead.len())
        && !lead.starts_with('0')
        && rest.iter().all(|group| group.len() == 3);
    let point = if fraction.is_empty() { "" } else { "." };
    let value: f64 = format!("{first}{}{point}{fraction}", rest.concat()).parse().ok()?;
    ((rest.is_empty() || grouped) && value.is_finite()).then_some(value)
}
