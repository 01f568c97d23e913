//! One row of a table, whether that was written as CSV or as TOML.

pub struct Row {
    /// The row's number as a spreadsheet shows it, or its line in a TOML file.
    pub number: usize,
    /// The cells, one after another. A string for each would take several times the memory.
    text: Box<str>,
    /// Where each cell ends in `text`.
    ends: Box<[usize]>,
}

impl Row {
    pub(super) fn new(number: usize, cells: impl Iterator<Item = impl AsRef<str>>) -> Self {
        let (mut text, mut ends) = (String::new(), Vec::new());
        for cell in cells {
            text.push_str(cell.as_ref());
            ends.push(text.len());
        }
        Self { number, text: text.into(), ends: ends.into() }
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> {
        (0..self.ends.len()).map(|column| self.cell(column))
    }

    /// A cell beyond the row's end is empty.
    pub(super) fn cell(&self, column: usize) -> &str {
        let Some(&end) = self.ends.get(column) else { return "" };
        &self.text[column.checked_sub(1).map_or(0, |before| self.ends[before])..end]
    }
}
