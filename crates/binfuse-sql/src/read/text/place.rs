//! A part of a text file, and the places in it that errors name.

use std::fmt;
use std::sync::Arc;

use datafusion::common::{DataFusionError, Result};
use memchr::memchr_iter;

/// A fault of a file that no choice of types would mend.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(pub String);

impl From<Malformed> for DataFusionError {
    fn from(error: Malformed) -> Self {
        Self::External(Box::new(error))
    }
}

/// A cell, and where it is.
#[derive(Clone, Debug)]
pub struct Place {
    pub file: Arc<str>,
    pub line: usize,
    /// Cut short if it is long, and without its quotes.
    pub cell: String,
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "line {} of {}", self.line, self.file)
    }
}

/// Whole lines of a file, which are UTF-8.
pub struct Text<'a> {
    pub text: &'a str,
    pub file: &'a Arc<str>,
    first_line: usize,
}

impl<'a> Text<'a> {
    pub fn new(bytes: &'a [u8], file: &'a Arc<str>, first_line: usize) -> Result<Self> {
        match simdutf8::compat::from_utf8(bytes) {
            Ok(text) => Ok(Self {
                text,
                file,
                first_line,
            }),
            Err(error) => {
                let line = first_line + count_lines(&bytes[..error.valid_up_to()]);
                Err(not_utf8(line, file))
            }
        }
    }

    /// Where a part of the text starts.
    pub fn offset(&self, part: &str) -> usize {
        let offset = part.as_ptr().addr().wrapping_sub(self.text.as_ptr().addr());
        offset.min(self.text.len())
    }

    /// The place of a part of the text.
    pub fn place(&self, part: &str) -> Place {
        const MAX_SHOWN: usize = 60;
        let within = part.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
        let cell = within.unwrap_or(part);
        let more = if cell.len() > MAX_SHOWN { "..." } else { "" };
        Place {
            file: self.file.clone(),
            line: self.first_line + count_lines(&self.text.as_bytes()[..self.offset(part)]),
            cell: format!("{}{more}", &cell[..cell.floor_char_boundary(MAX_SHOWN)]),
        }
    }
}

pub fn not_utf8(line: usize, file: &str) -> DataFusionError {
    Malformed(format!(
        "line {line} of {file} is not UTF-8 text; save the file as UTF-8"
    ))
    .into()
}

pub fn count_lines(bytes: &[u8]) -> usize {
    match memchr_iter(b'\n', bytes).count() {
        0 => memchr_iter(b'\r', bytes).count(),
        lines => lines,
    }
}
