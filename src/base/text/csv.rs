//! Splits CSV into rows. It also finds stray quotes, which would make the CSV reader merge cells or
//! rows without any error.

use super::row::Row;

/// A row, and its text as the file has it.
pub struct CsvRecord<'a> {
    pub row: Row,
    /// The first column whose cell has a line break in it.
    pub multiline_column: Option<usize>,
    text: &'a str,
    separator: u8,
}

/// Returns the rows that are not empty.
pub fn records(text: &str, separator: u8) -> impl Iterator<Item = CsvRecord<'_>> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true);
    let mut reader = builder.from_reader(text.as_bytes());
    let (mut cells, mut number) = (csv::StringRecord::new(), 0);
    let records = std::iter::from_fn(move || {
        let start = reader.position().byte() as usize;
        let is_row = reader.read_record(&mut cells);
        if !is_row.expect("the text is UTF-8, and rows may have any length") {
            return None;
        }
        let span = &text[start..reader.position().byte() as usize];
        let own = span.trim_start_matches(['\r', '\n']);
        // The reader skips blank lines. They are counted here, so that a row has the number that
        // a spreadsheet shows.
        let blank = span[..span.len() - own.len()].matches('\n').count();
        number += 1 + blank.saturating_sub(usize::from(text[..start].ends_with('\r')));
        Some(CsvRecord {
            row: Row::new(number, cells.iter().map(str::trim)),
            multiline_column: cells.iter().position(|cell| cell.contains(['\r', '\n'])),
            text: own,
            separator,
        })
    });
    records.filter(|record| record.row.cells().any(|cell| !cell.is_empty()))
}

impl CsvRecord<'_> {
    /// Finds a quote that opens a cell and is not closed at the end of that cell. Returns its
    /// column, and what is wrong.
    pub fn stray_quote(&self) -> Option<(usize, &'static str)> {
        let ends_cell = [char::from(self.separator), '\r', '\n'];
        let mut rest = self.text;
        for column in 0.. {
            if let Some(opened) = rest.strip_prefix('"') {
                let Some((quoted, after)) = split_at_closing_quote(opened) else {
                    return Some((column, "the cell opens a quote that is never closed"));
                };
                let trailing = after.split(ends_cell).next().unwrap_or_default();
                // A cell such as `"Big" city` has taken nothing from its neighbours.
                if !trailing.trim().is_empty() && quoted.contains(ends_cell) {
                    return Some((column, "the cell opens a quote that only a later cell closes"));
                }
                rest = after;
            }
            rest = rest.split_once(ends_cell[0])?.1;
        }
        None
    }

    /// Returns the record's lines, each split into cells as if quotes were ordinary characters.
    pub fn lines(&self) -> impl Iterator<Item = Row> {
        let cells = |line: &str| {
            Row::new(self.row.number, line.split(char::from(self.separator)).map(str::trim))
        };
        self.text.split(['\r', '\n']).map(cells)
    }
}

/// Two quotes in a row stand for one, and close nothing.
fn split_at_closing_quote(opened: &str) -> Option<(&str, &str)> {
    let mut from = 0;
    loop {
        let quote = from + opened[from..].find('"')?;
        if !opened[quote + 1..].starts_with('"') {
            return Some((&opened[..quote], &opened[quote + 1..]));
        }
        from = quote + 2;
    }
}
