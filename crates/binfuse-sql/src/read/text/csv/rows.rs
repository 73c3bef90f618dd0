//! Sorts the fields of a chunk into columns.

use std::borrow::Cow;

use datafusion::common::{DataFusionError, Result};

use super::dialect::{Dialect, Rows, Unclosed};
use super::layout::Layout;
use crate::read::text::convert::trim;
use crate::read::text::options::CsvOptions;
use crate::read::text::place::{Malformed, Text};

/// Some columns of a chunk. Each cell is a part of the text, even if it is empty, so it has a place.
pub struct Cells<'a> {
    pub columns: Vec<Vec<&'a str>>,
    pub rows: usize,
    dialect: Dialect,
    null_value: Option<&'a str>,
}

impl<'a> Cells<'a> {
    /// The columns at `positions`. In a file of one column of text, a line of spaces is a value.
    pub fn split(
        text: &Text<'a>,
        layout: &Layout,
        options: &'a CsvOptions,
        positions: &[usize],
        is_text: bool,
    ) -> Result<Self> {
        let width = layout.names.len();
        let keeps_spaces = width == 1 && is_text;
        let mut cells = Self {
            columns: vec![Vec::new(); positions.len()],
            rows: 0,
            dialect: layout.dialect,
            null_value: options.null_value.as_deref(),
        };
        let (mut rows, mut fields) = (Rows::new(text.text, layout.dialect), Vec::new());
        while rows.next(&mut fields).map_err(|it| unclosed(it, text))? {
            if fields.len() == 1 && !keeps_spaces && trim(fields[0]).is_empty() {
                continue;
            }
            if fields.len() != width {
                let is_short = fields.len() < width && options.allows_short_rows;
                if !is_short && fields.iter().any(|field| !trim(field).is_empty()) {
                    let row = &text.text[text.offset(fields[0])..rows.at];
                    return Err(wrong_width(text, row, fields.len(), layout));
                }
                fields.resize(width, &fields[0][..0]);
            }
            for (column, &position) in cells.columns.iter_mut().zip(positions) {
                column.push(fields[position]);
            }
            cells.rows += 1;
            if cells.rows == 64 {
                let rows_left = (text.text.len() - rows.at) * 64 / rows.at;
                (cells.columns.iter_mut()).for_each(|it| it.reserve(rows_left + rows_left / 8));
            }
        }
        Ok(cells)
    }

    /// What a cell says, unless it is null.
    #[inline]
    pub fn value(&self, cell: &'a str) -> Option<Cow<'a, str>> {
        let value = self.dialect.unquote(cell);
        let is_null = value.is_empty() || self.null_value.is_some_and(|it| it == trim(&value));
        (!is_null).then_some(value)
    }
}

pub fn unclosed(quote: Unclosed<'_>, text: &Text<'_>) -> DataFusionError {
    let place = text.place(quote.0);
    let (file, line) = (place.file, place.line);
    Malformed(format!(
        "in {file}, the quote that opens in line {line} is not closed"
    ))
    .into()
}

fn wrong_width(text: &Text<'_>, row: &str, found: usize, layout: &Layout) -> DataFusionError {
    let (place, width) = (text.place(row), layout.names.len());
    let delimiter = char::from(layout.dialect.delimiter);
    let remedy = match found < width {
        true => "to fill up short rows with nulls, set 'format.truncated_rows' 'true'",
        false => "quote a field that holds that symbol, or skip a title with 'binfuse.skip_rows'",
    };
    let message = format!(
        "{place} has {found} field(s) between {delimiter:?}, and not {width}: {:?}; {remedy}",
        place.cell
    );
    Malformed(message).into()
}
