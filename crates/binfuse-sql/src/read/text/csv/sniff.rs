//! Finds a file's delimiter, and any title above its header.
//!
//! A file that is a table as it stands is read so. For any other, csv-nose proposes a delimiter and
//! a title. It sees a title in a file of one column too, so lines are skipped only above a row that
//! looks like a header.

use std::collections::HashSet;

use csv_nose::{Quote, SampleSize, Sniffer};

use super::dialect::{Dialect, Rows};
use crate::read::text::convert::trim;
use crate::read::text::options::CsvOptions;

const DELIMITERS: [u8; 4] = *b",;\t|";
const SAMPLE_ROWS: usize = 50;

/// One of a file's first rows.
pub struct Row {
    pub start: usize,
    pub end: usize,
    /// Without quotes, and without the spaces around them.
    pub cells: Vec<String>,
    pub is_padded: bool,
}

impl Row {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    /// A spreadsheet fills up the line of a title with delimiters.
    fn has_only_a_first_cell(&self) -> bool {
        self.cells[1..].iter().all(String::is_empty)
    }
}

/// The dialect, and how many rows are above the header.
pub fn choose(text: &str, options: &CsvOptions, expected: &[String]) -> (Dialect, usize) {
    let (mut dialect, mut proposed) = (options.dialect, 0);
    let mut rows = first_rows(text, dialect);
    let is_one_column = !options.has_header && expected.len() == 1;
    if (!is_table(&rows, options) || is_also_split_at_semicolons(text, options))
        && !is_one_column
        && let Some(sniffed) = sniff(text, options)
    {
        (dialect.delimiter, proposed) = sniffed;
        rows = first_rows(text, dialect);
    }
    let title = match options.has_header && options.skip_rows.is_none() {
        true => title_rows(&rows, proposed, expected),
        false => 0,
    };
    match rows.get(title).is_some_and(|header| header.cells.len() > 1) {
        true => (dialect, title),
        false => (options.dialect, 0),
    }
}

/// Without lines of only spaces, and up to any quote that is not closed.
pub fn first_rows(text: &str, dialect: Dialect) -> Vec<Row> {
    let (mut splitter, mut fields, mut rows) = (Rows::new(text, dialect), Vec::new(), Vec::new());
    let mut start = 0;
    while rows.len() < SAMPLE_ROWS && matches!(splitter.next(&mut fields), Ok(true)) {
        if fields.len() > 1 || !trim(fields[0]).is_empty() {
            let cells = fields
                .iter()
                .map(|it| trim(&dialect.unquote(it)).to_owned());
            let mut later = fields[1..].iter().filter(|it| !it.is_empty()).peekable();
            rows.push(Row {
                start,
                end: splitter.at,
                cells: cells.collect(),
                is_padded: later.peek().is_some() && later.all(|it| it.starts_with(' ')),
            });
        }
        start = splitter.at;
    }
    rows
}

fn is_table(rows: &[Row], options: &CsvOptions) -> bool {
    let width = rows.first().map_or(0, |first| first.cells.len());
    let fits = |row: &Row| {
        let is_short = row.cells.len() < width && options.allows_short_rows;
        row.cells.len() == width || is_short || row.filled() == 0
    };
    width > 1 && rows.iter().all(fits)
}

/// As are `Zone;Price, net` and `A;1,50`, which have as many commas too.
fn is_also_split_at_semicolons(text: &str, options: &CsvOptions) -> bool {
    let dialect = Dialect {
        delimiter: b';',
        ..options.dialect
    };
    !options.is_delimiter_declared && is_table(&first_rows(text, dialect), options)
}

/// The delimiter, and the rows above the table.
fn sniff(text: &str, options: &CsvOptions) -> Option<(u8, usize)> {
    let Dialect { comment, quote, .. } = options.dialect;
    let lines = text.split(options.dialect.line_ends().map(char::from));
    let lines = lines.filter(|it| !trim(it).is_empty() && it.bytes().next() != comment);
    // csv-nose sees a quote only straight after a delimiter.
    let (spaced, quote) = (
        format!(" {}", char::from(quote)),
        char::from(quote).to_string(),
    );
    let lines = lines
        .take(SAMPLE_ROWS)
        .map(|it| it.replace(&spaced, &quote) + "\n");
    let mut sample = lines.collect::<String>().into_bytes();
    let mut sniffer = Sniffer::new();
    sniffer.sample_size(SampleSize::All);
    if options.is_delimiter_declared {
        let quote = Quote::Some(options.dialect.quote);
        sniffer.delimiter(options.dialect.delimiter).quote(quote);
    } else if sample.iter().any(|byte| DELIMITERS.contains(byte)) {
        hide_false_delimiters(&mut sample);
    } else {
        return None;
    }
    let found = sniffer.sniff_bytes(&sample).ok()?.dialect;
    (options.is_delimiter_declared || DELIMITERS.contains(&found.delimiter))
        .then_some((found.delimiter, found.header.num_preamble_rows))
}

/// csv-nose cannot be told which delimiters to try, and would split at spaces, at the slashes of
/// dates and at decimal commas.
fn hide_false_delimiters(sample: &mut [u8]) {
    for at in 0..sample.len() {
        let is_comment = sample[at] == b'#' && (at == 0 || sample[at - 1] == b'\n');
        if (b" ^~#&/".contains(&sample[at]) || !sample[at].is_ascii()) && !is_comment {
            sample[at] = b'_';
        }
    }
    if sample.iter().any(|byte| DELIMITERS[1..].contains(byte)) {
        for at in 1..sample.len() {
            if let [b'0'..=b'9', comma @ b',', b'0'..=b'9', ..] = &mut sample[at - 1..] {
                *comma = b'.';
            }
        }
    }
}

/// How many rows to skip, where the sniffer has proposed some.
fn title_rows(rows: &[Row], proposed: usize, expected: &[String]) -> usize {
    let padded = rows.iter().take_while(|row| row.has_only_a_first_cell());
    let candidates = [padded.count(), proposed].into_iter();
    let mut candidates = candidates.filter(|&count| count > 0 && count < rows.len());
    let title = candidates.find(|&count| is_title(&rows[..count], &rows[count..], expected));
    title.unwrap_or(0)
}

/// Two of three signs will do: the rows are narrower than the table, they are set off from it, and
/// it starts with a header.
fn is_title(title: &[Row], table: &[Row], expected: &[String]) -> bool {
    let is_narrower = title.iter().all(|row| row.filled() < table[0].filled());
    let is_set_off = matches!(title, [_, .., last] if last.filled() == 0 && is_narrower)
        || (title.iter()).all(|row| row.cells[0].starts_with('#') || row.cells[0] == "sep=");
    let has_header = has_all(&table[0], expected) || heads_numbers(&table[0], &table[1..]);
    let signs = [is_narrower, is_set_off, has_header];
    // Several rows of several cells are a table of their own, which must not be lost.
    let is_wide = |row: &&Row| row.filled() > 1 && !row.cells[0].starts_with('#');
    signs.iter().filter(|&&sign| sign).count() >= 2
        && title.iter().filter(is_wide).count() < 2
        && !has_all(&title[0], expected)
}

/// Whether a row has the table's columns, if those are known.
fn has_all(row: &Row, names: &[String]) -> bool {
    let cells: HashSet<_> = row.cells.iter().map(|it| it.to_lowercase()).collect();
    !names.is_empty()
        && names
            .iter()
            .all(|name| cells.contains(&name.to_lowercase()))
}

pub fn starts_as_number(cell: &str) -> bool {
    let unsigned = cell.trim_start_matches(['-', '+', '.']);
    unsigned.starts_with(|first: char| first.is_ascii_digit())
}

/// Whether a word in this row stands above cells that are mostly numbers, dates or addresses.
fn heads_numbers(header: &Row, below: &[Row]) -> bool {
    header.cells.iter().enumerate().any(|(at, name)| {
        let cells = below.iter().filter_map(|row| row.cells.get(at));
        let cells = Vec::from_iter(cells.filter(|cell| !cell.is_empty()));
        let numbers = cells.iter().filter(|cell| starts_as_number(cell)).count();
        !name.is_empty() && !starts_as_number(name) && numbers * 2 > cells.len()
    })
}
