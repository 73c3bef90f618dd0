//! Finds where a row of JSON ends.

use datafusion::common::Result;
use memchr::memrchr2;

use crate::read::text::place::Malformed;

pub enum Boundaries {
    /// Objects follow each other, each from a new line.
    Lines,
    /// The objects are in an array, whose brackets and commas are turned into spaces.
    Array { is_open: bool },
}

impl Boundaries {
    pub fn of(head: &[u8]) -> Self {
        match head.trim_ascii_start().first() {
            Some(b'[') => Self::Array { is_open: false },
            _ => Self::Lines,
        }
    }

    /// The end of the last whole row, in bytes that start with a row.
    pub fn last(&mut self, bytes: &mut [u8]) -> Option<usize> {
        match self {
            Self::Lines => last_between_objects(bytes),
            Self::Array { is_open } => last_in_array(bytes, is_open),
        }
    }

    /// Takes the last bytes of the file.
    pub fn finish(&mut self, bytes: &mut [u8], file: &str) -> Result<()> {
        self.last(bytes);
        match self {
            Self::Array { is_open: true } => {
                Err(Malformed(format!("{file} is truncated: its array is not closed")).into())
            }
            _ => Ok(()),
        }
    }
}

/// A line break is never within a string, and `}` is followed by `{` only between rows.
fn last_between_objects(bytes: &[u8]) -> Option<usize> {
    let mut end = bytes.len();
    loop {
        let line_end = memrchr2(b'\n', b'\r', &bytes[..end])?;
        let before = bytes[..line_end].trim_ascii_end();
        if before.ends_with(b"}") && bytes[line_end..].trim_ascii_start().starts_with(b"{") {
            return Some(line_end + 1);
        }
        end = before.len();
    }
}

fn last_in_array(bytes: &mut [u8], is_open: &mut bool) -> Option<usize> {
    let (mut depth, mut is_in_string, mut end) = (0_usize, false, None);
    let mut bytes = bytes.iter_mut().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match *byte {
            b'\\' if is_in_string => drop(bytes.next()),
            b'"' => is_in_string = !is_in_string,
            _ if is_in_string => {}
            b'[' | b',' | b']' if depth == 0 && *is_open != (*byte == b'[') => {
                *is_open = *byte != b']';
                *byte = b' ';
                end = Some(at + 1);
            }
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    end
}
