//! Finds the ends of fields and rows.
//!
//! A quote has a meaning only at the start of a field. Within quotes, two stand for one.

use std::borrow::Cow;

use memchr::{memchr, memrchr2};
use serde::{Deserialize, Serialize};

/// Every symbol is ASCII.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Dialect {
    pub delimiter: u8,
    pub quote: u8,
    pub escape: Option<u8>,
    pub comment: Option<u8>,
    /// Ends a row, in place of a line break.
    pub terminator: Option<u8>,
    /// Spaces after a delimiter belong to it.
    pub is_padded: bool,
}

impl Dialect {
    pub fn line_ends(&self) -> [u8; 2] {
        self.terminator.map_or([b'\n', b'\r'], |end| [end; 2])
    }

    /// The end of the last whole row in bytes that start with a row. It goes from quote to quote,
    /// so it costs next to nothing where there are none.
    pub fn last_row_end(&self, bytes: &[u8]) -> Option<usize> {
        let ([one, other], quotes) = (self.line_ends(), self.quote_finder());
        let (mut at, mut row_end) = (0, None);
        loop {
            let quote = memchr(self.quote, &bytes[at..]).map(|found| at + found);
            if let Some(end) = memrchr2(one, other, &bytes[at..quote.unwrap_or(bytes.len())]) {
                row_end = Some(at + end + 1);
            }
            let Some(quote) = quote else { return row_end };
            at = quote + 1;
            if self.is_at_field_start(&bytes[row_end.unwrap_or(0)..quote]) {
                match self.end_of_quotes(bytes, quote, &quotes) {
                    Some(end) => at = end,
                    None => return row_end,
                }
            }
        }
    }

    /// Whether a field starts after this beginning of a row.
    fn is_at_field_start(&self, before: &[u8]) -> bool {
        let is_comment = self.comment.is_some() && before.first().copied() == self.comment;
        let last = before.iter().rfind(|&&it| it != b' ' || !self.is_padded);
        !is_comment && last.is_none_or(|&last| last == self.delimiter)
    }

    fn quote_finder(&self) -> Finder {
        Finder([self.quote, self.quote, self.escape.unwrap_or(self.quote)])
    }

    /// The position after the quote that closes the one at `open`.
    #[inline]
    fn end_of_quotes(&self, bytes: &[u8], open: usize, quotes: &Finder) -> Option<usize> {
        let mut at = open + 1;
        loop {
            at = quotes.find(bytes, at);
            if *bytes.get(at)? == self.quote && bytes.get(at + 1) != Some(&self.quote) {
                return Some(at + 1);
            }
            at += 2;
        }
    }

    /// What a field says, without its quotes and escapes.
    #[inline]
    pub fn unquote<'a>(&self, field: &'a str) -> Cow<'a, str> {
        match field.as_bytes().first() == Some(&self.quote) {
            true => self.within_quotes(&field[1..]),
            false => Cow::Borrowed(field),
        }
    }

    fn within_quotes<'a>(&self, rest: &'a str) -> Cow<'a, str> {
        let first = self.quote_finder().find(rest.as_bytes(), 0);
        if first + 1 == rest.len() {
            return Cow::Borrowed(&rest[..first]);
        }
        let (quote, escape) = (char::from(self.quote), self.escape.map(char::from));
        let mut value = String::with_capacity(rest.len());
        let mut symbols = rest.chars().peekable();
        while let Some(symbol) = symbols.next() {
            if Some(symbol) == escape || symbol == quote && symbols.peek() == Some(&quote) {
                value.extend(symbols.next());
            } else if symbol == quote {
                value.extend(&mut symbols);
            } else {
                value.push(symbol);
            }
        }
        Cow::Owned(value)
    }
}

/// The text from a quote that is never closed.
pub struct Unclosed<'a>(pub &'a str);

/// Splits text into rows of fields, which keep their quotes.
pub struct Rows<'a> {
    text: &'a str,
    /// Where the next row starts.
    pub at: usize,
    dialect: Dialect,
    field_ends: Finder,
    quotes: Finder,
}

impl<'a> Rows<'a> {
    pub fn new(text: &'a str, dialect: Dialect) -> Self {
        let [one, other] = dialect.line_ends();
        Self {
            text,
            at: 0,
            dialect,
            field_ends: Finder([dialect.delimiter, one, other]),
            quotes: dialect.quote_finder(),
        }
    }

    /// Puts the next row into `fields`, and tells whether there was one.
    #[inline]
    pub fn next(&mut self, fields: &mut Vec<&'a str>) -> Result<bool, Unclosed<'a>> {
        let bytes = self.text.as_bytes();
        fields.clear();
        self.skip_empty_lines();
        let mut at = self.at;
        if at == bytes.len() {
            return Ok(false);
        }
        loop {
            while self.dialect.is_padded && bytes.get(at) == Some(&b' ') {
                at += 1;
            }
            let end = match bytes.get(at) == Some(&self.dialect.quote) {
                true => self
                    .end_of_quoted(at)
                    .ok_or_else(|| Unclosed(&self.text[at..]))?,
                false => self.field_ends.find(bytes, at),
            };
            fields.push(&self.text[at..end]);
            if bytes.get(end) != Some(&self.dialect.delimiter) {
                self.at = end;
                return Ok(true);
            }
            at = end + 1;
        }
    }

    #[inline]
    fn skip_empty_lines(&mut self) {
        let (bytes, [one, other]) = (self.text.as_bytes(), self.dialect.line_ends());
        while let Some(&first) = bytes.get(self.at) {
            if first == one || first == other {
                self.at += 1;
            } else if Some(first) == self.dialect.comment {
                self.at = Finder([one, one, other]).find(bytes, self.at);
            } else {
                break;
            }
        }
    }

    fn end_of_quoted(&self, open: usize) -> Option<usize> {
        let bytes = self.text.as_bytes();
        let close = self.dialect.end_of_quotes(bytes, open, &self.quotes)?;
        let end = self.field_ends.find(bytes, close);
        // A quote on a later line that does not end the field is one that opens another.
        let is_runaway = !bytes[close..end].trim_ascii().is_empty()
            && bytes[open..close].contains(&self.dialect.line_ends()[0]);
        (!is_runaway).then_some(end)
    }
}

/// Looks for any of three bytes, eight at a time. Fields are too short to repay a call of `memchr`.
struct Finder([u8; 3]);

impl Finder {
    /// The position of the first from `at` on, or the length.
    #[inline]
    fn find(&self, bytes: &[u8], mut at: usize) -> usize {
        const ONES: u64 = u64::from_le_bytes([1; 8]);
        while let Some(word) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
            let word = u64::from_le_bytes(*word);
            // A byte that is wanted becomes zero, and the lowest zero borrows into its top bit.
            let others = self.0.map(|wanted| word ^ (ONES * u64::from(wanted)));
            let [a, b, c] = others.map(|other| other.wrapping_sub(ONES) & !other);
            let hits = (a | b | c) & (ONES << 7);
            if hits != 0 {
                return at + hits.trailing_zeros() as usize / 8;
            }
            at += 8;
        }
        let found = (at..bytes.len()).find(|&at| self.0.contains(&bytes[at]));
        found.unwrap_or(bytes.len())
    }
}
