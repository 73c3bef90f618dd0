//! Arrow's CSV reader lets a quote that is never closed take in the rows after it.

use std::io::BufRead;

use datafusion::common::config::CsvOptions;
use datafusion::common::{Result, plan_err};

#[derive(Clone, Copy, PartialEq)]
enum Within {
    LineStart,
    FieldStart,
    Field,
    Comment,
    Quotes,
    Escape,
    /// After a quote that closes the field, unless another follows.
    QuotesEnd,
}

/// Fails if a quoted field runs to the end of the text, or over a line break to a quote that does
/// not end a field. That one opens a later field.
pub(super) fn check(mut text: impl BufRead, csv: &CsvOptions) -> Result<()> {
    use Within::*;
    let ends_line =
        |byte| (csv.terminator).map_or(matches!(byte, b'\n' | b'\r'), |end| byte == end);
    let (mut within, mut line, mut opened) = (LineStart, 1_usize, 1);
    let unclosed = |line| plan_err!("the quote that opens in line {line} is not closed");
    loop {
        let mut bytes = text.fill_buf()?;
        let length = bytes.len();
        if length == 0 {
            return match within {
                Quotes | Escape => unclosed(opened),
                _ => Ok(()),
            };
        }
        // Far from any quote, only the last byte decides what the next one means.
        let is_plain = matches!(within, LineStart | FieldStart | Field) && csv.comment.is_none();
        if is_plain && !bytes.contains(&csv.quote) {
            let (skipped, last) = bytes.split_at(length - 1);
            line += skipped.iter().filter(|&&byte| byte == b'\n').count();
            bytes = last;
        }
        for &byte in bytes {
            within = match within {
                Quotes if byte == csv.quote => QuotesEnd,
                Quotes if Some(byte) == csv.escape => Escape,
                Quotes | Escape => Quotes,
                QuotesEnd if byte == csv.quote => Quotes,
                _ if ends_line(byte) => LineStart,
                Comment => Comment,
                LineStart if Some(byte) == csv.comment => Comment,
                _ if byte == csv.delimiter => FieldStart,
                LineStart | FieldStart if byte == csv.quote => {
                    opened = line;
                    Quotes
                }
                QuotesEnd if line > opened => return unclosed(opened),
                _ => Field,
            };
            line += usize::from(byte == b'\n');
        }
        text.consume(length);
    }
}
