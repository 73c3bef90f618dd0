//! Numbers as people and programs spell them.

use datafusion::arrow::datatypes::i256;
use serde::{Deserialize, Serialize};

/// Every decimal of this many digits survives a round trip through a 64-bit float.
const FLOAT_DIGITS: usize = 15;
/// Programs print a float with up to this many.
const PRINTED_FLOAT_DIGITS: usize = 17;
/// Every integer of this many digits fits 64 bits.
const INTEGER_DIGITS: usize = 18;
pub const DECIMAL128_DIGITS: usize = 38;
pub const DECIMAL256_DIGITS: usize = 76;

/// What stands before a number's fraction. The other of the two may stand between its thousands.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum DecimalMark {
    Point,
    Comma,
}

impl DecimalMark {
    fn symbol(self) -> char {
        match self {
            Self::Point => '.',
            Self::Comma => ',',
        }
    }

    fn thousands(self) -> char {
        match self {
            Self::Point => ',',
            Self::Comma => '.',
        }
    }
}

/// The parts of a number, such as `-1,234.5e3`.
#[derive(Clone, Copy, Debug)]
pub struct Number<'a> {
    text: &'a str,
    mark: DecimalMark,
    /// With any marks between its thousands.
    whole: &'a str,
    pub fraction: Option<&'a str>,
    /// With any sign.
    pub exponent: Option<&'a str>,
    /// A point or a comma stands between thousands. No-break spaces there have only one meaning.
    pub is_grouped: bool,
}

impl<'a> Number<'a> {
    pub fn parse(text: &'a str, mark: DecimalMark) -> Option<Self> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (first_group, mut rest) = split_digits(unsigned);
        let mut is_grouped = false;
        while (1..=3).contains(&first_group.len())
            && !first_group.starts_with('0')
            && let Some(after) = rest.strip_prefix([mark.thousands(), '\u{a0}', '\u{202f}'])
            && split_digits(after).0.len() == 3
        {
            is_grouped |= rest.starts_with(mark.thousands());
            rest = &after[3..];
        }
        let whole = &unsigned[..unsigned.len() - rest.len()];
        let mut fraction = None;
        if let Some(after) = rest.strip_prefix(mark.symbol()) {
            let (digits, after) = split_digits(after);
            (fraction, rest) = (Some(digits), after);
        }
        let is_complete = match (mark, fraction) {
            (DecimalMark::Point, Some(fraction)) => !whole.is_empty() || !fraction.is_empty(),
            _ => !whole.is_empty() && fraction != Some(""),
        };
        let exponent = rest.strip_prefix(['e', 'E']).filter(|it| is_integer(it));
        (is_complete && (rest.is_empty() || exponent.is_some())).then_some(Self {
            text,
            mark,
            whole,
            fraction,
            exponent,
            is_grouped,
        })
    }

    pub fn is_negative(&self) -> bool {
        self.text.starts_with('-')
    }

    /// Postcodes and telephone numbers have leading zeros or a plus, which a number would lose.
    pub fn is_code(&self) -> bool {
        self.text.starts_with('+') || self.whole.len() > 1 && self.whole.starts_with('0')
    }

    /// Whether a float and, without a fraction, an integer are sure to hold it.
    pub fn is_short(&self) -> bool {
        self.whole.len() + self.scale() <= FLOAT_DIGITS && self.exponent.is_none()
    }

    pub fn whole_digits(&self) -> usize {
        self.whole.bytes().filter(u8::is_ascii_digit).count()
    }

    pub fn scale(&self) -> usize {
        self.fraction.map_or(0, str::len)
    }

    fn digits(&self) -> impl Iterator<Item = u8> + Clone {
        let whole = self.whole.bytes().filter(u8::is_ascii_digit);
        whole.chain(self.fraction.unwrap_or_default().bytes())
    }

    /// The number times `10^scale`, if that is an integer of at most 76 digits.
    pub fn scaled(&self, scale: i8) -> Option<i256> {
        let digits = self.digits().skip_while(|&digit| digit == b'0');
        let count = digits.clone().count();
        if count == 0 {
            return Some(i256::ZERO);
        }
        let exponent: i32 = self.exponent.map_or(Ok(0), str::parse).ok()?;
        let shift = i64::from(exponent) + i64::from(scale) - self.scale() as i64;
        let length = usize::try_from(count as i64 + shift).ok()?;
        if length > DECIMAL256_DIGITS || digits.clone().skip(length).any(|digit| digit != b'0') {
            return None;
        }
        let digits = digits.chain(std::iter::repeat(b'0')).take(length);
        let digits = digits.map(|digit| i128::from(digit - b'0'));
        let value = match length <= DECIMAL128_DIGITS {
            true => i256::from_i128(digits.fold(0, |value, digit| value * 10 + digit)),
            false => digits.fold(i256::ZERO, |value, digit| {
                value * i256::from_i128(10) + i256::from_i128(digit)
            }),
        };
        Some(if self.is_negative() { -value } else { value })
    }

    /// The nearest float, unless the number is too large or too small for any.
    pub fn to_float<F: std::str::FromStr + Into<f64> + Copy>(self) -> Option<F> {
        let is_plain = self.mark == DecimalMark::Point && !self.is_grouped && self.whole.is_ascii();
        let value: F = match is_plain {
            true => self.text.parse().ok()?,
            false => self.plain().parse().ok()?,
        };
        let has_vanished = value.into() == 0.0 && self.digits().any(|digit| digit != b'0');
        (value.into().is_finite() && !has_vanished).then_some(value)
    }

    /// The float that keeps the number's digits, as none does for a long account number.
    pub fn to_exact_float(self) -> Option<f64> {
        let value: f64 = self.to_float()?;
        let leading_zeros = self.digits().take_while(|&digit| digit == b'0').count();
        let digits = self.whole_digits() + self.scale() - leading_zeros;
        // Amounts of money have fewer places than a float that a program has printed in full.
        let is_printed_float =
            self.exponent.is_some() || digits <= PRINTED_FLOAT_DIGITS && self.scale() >= 6;
        (digits <= FLOAT_DIGITS || is_printed_float || self.is_printed_from(value)).then_some(value)
    }

    fn is_printed_from(&self, value: f64) -> bool {
        let plain = self.plain();
        let without_zeros = match self.fraction {
            Some(_) => plain.trim_end_matches('0').trim_end_matches('.'),
            None => &plain,
        };
        without_zeros == value.to_string() || plain == format!("{value:.*}", self.scale())
    }

    /// As Rust spells it.
    fn plain(&self) -> String {
        let spelled = self.text.chars().filter(char::is_ascii);
        let spelled = spelled.filter(|&symbol| symbol != self.mark.thousands());
        spelled.collect::<String>().replace(',', ".")
    }
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

fn is_integer(text: &str) -> bool {
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    !digits.is_empty() && digits.bytes().all(|digit| digit.is_ascii_digit())
}

/// The floats that have names.
pub fn named_float(text: &str) -> Option<f64> {
    match text {
        "NaN" | "nan" => Some(f64::NAN),
        "inf" | "Inf" | "Infinity" => Some(f64::INFINITY),
        "-inf" | "-Inf" | "-Infinity" => Some(f64::NEG_INFINITY),
        _ => None,
    }
}

/// The sign and the rest, if that starts with a digit which is no leading zero.
#[inline]
fn split_sign(text: &str) -> Option<(bool, &[u8])> {
    let (is_negative, rest) = match text.as_bytes() {
        [b'-', rest @ ..] => (true, rest),
        rest => (false, rest),
    };
    match rest {
        [b'0', b'0'..=b'9', ..] => None,
        [b'0'..=b'9', ..] => Some((is_negative, rest)),
        _ => None,
    }
}

/// Reads the usual integer, such as `-120`, in one pass. [`Number`] reads the others.
#[inline]
pub fn short_integer(text: &str) -> Option<i64> {
    let (is_negative, digits) = split_sign(text).filter(|(_, it)| it.len() <= INTEGER_DIGITS)?;
    let mut value = 0;
    for digit in digits {
        let digit = digit.wrapping_sub(b'0');
        if digit > 9 {
            return None;
        }
        value = value * 10 + i64::from(digit);
    }
    Some(if is_negative { -value } else { value })
}

/// Reads the usual float, such as `-12.25`, in one pass. Its digits and the power of ten are both
/// exact as floats, so their quotient is the nearest float.
#[inline]
pub fn short_float(text: &str, mark: DecimalMark) -> Option<f64> {
    const POWERS: [f64; FLOAT_DIGITS] = [
        1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14,
    ];
    let (is_negative, symbols) = split_sign(text).filter(|(_, it)| it.len() <= FLOAT_DIGITS)?;
    let (mut digits, mut scale) = (0, 0);
    for (at, &symbol) in symbols.iter().enumerate() {
        let after = symbols.len() - at - 1;
        if symbol.is_ascii_digit() {
            digits = digits * 10 + i64::from(symbol - b'0');
        } else if char::from(symbol) == mark.symbol() && scale == 0 && after > 0 {
            scale = after;
        } else {
            return None;
        }
    }
    let value = digits as f64 / POWERS[scale];
    Some(if is_negative { -value } else { value })
}
