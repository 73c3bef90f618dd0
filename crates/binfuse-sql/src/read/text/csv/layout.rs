//! A file's header, and the table's columns in it.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::Result;

use super::dialect::{Dialect, Rows};
use super::rows::unclosed;
use super::sniff::{Row, choose, first_rows, starts_as_number};
use crate::read::text::convert::trim;
use crate::read::text::options::CsvOptions;
use crate::read::text::place::{Malformed, Text, not_utf8};

#[derive(Debug)]
pub struct Layout {
    file: Arc<str>,
    pub dialect: Dialect,
    /// A column without a name, such as the third, is `column_3`. An empty file has none.
    pub names: Vec<String>,
    has_header: bool,
    /// The position of the first row of values.
    pub rows_start: usize,
}

impl Layout {
    /// `head` is the start of the file, and `expected` has the table's columns if they are known.
    pub fn find(head: &Text<'_>, options: &CsvOptions, expected: &[String]) -> Result<Self> {
        let lines = head
            .text
            .split_inclusive(char::from(options.dialect.line_ends()[0]));
        let start = lines
            .take(options.skip_rows.unwrap_or(0))
            .map(str::len)
            .sum();
        let text = &head.text[start..];
        if text.len() < head.text.len() && text.is_empty() {
            let file = head.file;
            return Err(Malformed(format!("binfuse.skip_rows skips all of {file}")).into());
        }
        let (mut dialect, title) = choose(text, options, expected);
        let rows = first_rows(text, dialect);
        let Some(first) = rows.get(title) else {
            (Rows::new(text, dialect).next(&mut Vec::new())).map_err(|it| unclosed(it, head))?;
            return Ok(Self::new(head, dialect, Vec::new(), options, start));
        };
        if !options.has_header {
            let width = match expected.len() {
                0 => first.cells.len(),
                known => known,
            };
            let names = (0..width).map(unnamed).collect();
            return Ok(Self::new(head, dialect, names, options, start));
        }
        dialect.is_padded = first.is_padded;
        let header = first_rows(&text[first.start..first.end], dialect);
        let names = header_names(header.first().unwrap_or(first), head)?;
        Ok(Self::new(head, dialect, names, options, start + first.end))
    }

    fn new(
        head: &Text<'_>,
        dialect: Dialect,
        names: Vec<String>,
        options: &CsvOptions,
        rows_start: usize,
    ) -> Self {
        Self {
            file: head.file.clone(),
            dialect,
            names,
            has_header: options.has_header,
            rows_start,
        }
    }

    /// Where each of a table's columns is in this file. They are matched by name in any letter case,
    /// and one without a name by its position. Only a declared table may leave some out.
    pub fn positions(&self, columns: &[String], is_declared: bool) -> Result<Vec<usize>> {
        if self.names == columns || self.names.is_empty() {
            return Ok((0..columns.len()).collect());
        }
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for (at, name) in self.names.iter().enumerate() {
            by_name.entry(name.to_lowercase()).or_default().push(at);
        }
        let mut is_taken = vec![false; self.names.len()];
        let mut positions = Vec::new();
        for (at, column) in columns.iter().enumerate() {
            let position = match by_name.get(&trim(column).to_lowercase()).map(Vec::as_slice) {
                Some(&[only]) => Some(only),
                Some(several) => several
                    .iter()
                    .copied()
                    .find(|&it| self.names[it] == *column),
                None => (self.names.get(at) == Some(&unnamed(at))).then_some(at),
            };
            positions.extend(position.filter(|&it| !std::mem::replace(&mut is_taken[it], true)));
        }
        if positions.len() == columns.len() && (is_declared || columns.len() == self.names.len()) {
            return Ok(positions);
        }
        let (file, names) = (&self.file, &self.names);
        let advice = match self.has_header && names.iter().any(|name| starts_as_number(name)) {
            true => ". If it has no header, set 'format.has_header' 'false'",
            false => "",
        };
        let message =
            format!("{file} has the columns {names:?}, but the table {columns:?}{advice}");
        Err(Malformed(message).into())
    }
}

pub fn unnamed(at: usize) -> String {
    format!("column_{}", at + 1)
}

fn header_names(header: &Row, head: &Text<'_>) -> Result<Vec<String>> {
    let mut names = indexmap::IndexSet::new();
    for (at, cell) in header.cells.iter().enumerate() {
        // UTF-16 without a byte-order mark passes for UTF-8.
        if cell.contains('\0') {
            return Err(not_utf8(1, head.file));
        }
        if !names.insert(if cell.is_empty() {
            unnamed(at)
        } else {
            cell.clone()
        }) {
            let file = head.file;
            let message = format!("the header of {file} has two columns called {cell:?}");
            return Err(Malformed(message).into());
        }
    }
    Ok(names.into_iter().collect())
}
