//! The signal windows: their names and parameters.

mod bell;
mod shapes;

use std::fmt;

use crate::program::{Builder, Slot};
use crate::{Error, Result};
use shapes::Place;

/// SciPy's one parameter of a window.
#[derive(Clone, Copy)]
struct Parameter {
    name: &'static str,
    allowed: &'static str,
    is_allowed: fn(f64) -> bool,
}

const ALPHA: Option<Parameter> = Some(Parameter {
    name: "alpha",
    allowed: "a number from 0 to 1",
    is_allowed: |alpha| (0.0..=1.0).contains(&alpha),
});
const BETA: Option<Parameter> = Some(Parameter {
    name: "beta",
    allowed: "a finite number",
    is_allowed: f64::is_finite,
});
const DEVIATION: Option<Parameter> = Some(Parameter {
    name: "the standard deviation in samples",
    allowed: "a finite number above 0",
    is_allowed: |deviation| deviation > 0.0 && deviation.is_finite(),
});

#[derive(Clone, Copy)]
enum Shape {
    /// `a0 - a1 cos(2πt) + a2 cos(4πt) - …`, in billionths, so that sums of them are exact.
    Cosines(&'static [i64]),
    Formula(fn(&mut Builder, &Place, f64) -> Slot),
}

use Shape::{Cosines, Formula};

#[rustfmt::skip]
const KINDS: [(&str, Option<Parameter>, Shape); 18] = [
    ("hann", None, Cosines(&[500_000_000, 500_000_000])),
    ("hamming", None, Cosines(&[540_000_000, 460_000_000])),
    ("blackman", None, Cosines(&[420_000_000, 500_000_000, 80_000_000])),
    ("bartlett", None, Formula(shapes::bartlett)),
    ("kaiser", BETA, Formula(bell::kaiser)),
    ("blackmanharris", None, Cosines(&[358_750_000, 488_290_000, 141_280_000, 11_680_000])),
    ("nuttall", None, Cosines(&[363_581_900, 489_177_500, 136_599_500, 10_641_100])),
    ("flattop", None, Cosines(&[215_578_950, 416_631_580, 277_263_158, 83_578_947, 6_947_368])),
    ("boxcar", None, Cosines(&[1_000_000_000])),
    ("triang", None, Formula(shapes::triang)),
    ("cosine", None, Formula(shapes::cosine)),
    ("bohman", None, Formula(shapes::bohman)),
    ("parzen", None, Formula(shapes::parzen)),
    ("barthann", None, Formula(shapes::barthann)),
    ("lanczos", None, Formula(shapes::lanczos)),
    ("tukey", ALPHA, Formula(shapes::tukey)),
    ("gaussian", DEVIATION, Formula(bell::gaussian)),
    ("general_hamming", ALPHA, Formula(shapes::general_hamming)),
];

/// A window of any length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Window {
    kind: usize,
    periodic: bool,
    parameter_bits: Option<u64>,
}

impl Window {
    /// Up to here every sample's number is exact as a float.
    pub const MAX_LENGTH: u64 = 1 << 53;

    /// Looks up a SciPy name, which may end in `_periodic` or `_symmetric`.
    pub fn new(name: &str, parameter: Option<f64>) -> Result<Self> {
        let lower = name.to_ascii_lowercase();
        let periodic = lower.strip_suffix("_periodic");
        let bare = periodic
            .or(lower.strip_suffix("_symmetric"))
            .unwrap_or(&lower);
        let bare = if bare == "hanning" { "hann" } else { bare };
        let Some(kind) = KINDS.iter().position(|(known, ..)| *known == bare) else {
            return Err(Error::Invalid(format!(
                "unknown window '{name}'; the windows are {}, each also with the suffix _periodic",
                KINDS.map(|(known, ..)| known).join(", ")
            )));
        };
        let problem = match (KINDS[kind].1, parameter) {
            (None, None) => None,
            (None, Some(_)) => Some("takes no param; leave it out".to_owned()),
            (Some(wanted), Some(value)) if (wanted.is_allowed)(value) => None,
            (Some(Parameter { name, allowed, .. }), given) => Some(format!(
                "needs {name} as its param, {allowed}{}",
                given
                    .map(|value| format!(", not {value}"))
                    .unwrap_or_default()
            )),
        };
        match problem {
            Some(problem) => Err(Error::Invalid(format!("the {bare} window {problem}"))),
            None => Ok(Self {
                kind,
                periodic: periodic.is_some(),
                parameter_bits: parameter.map(f64::to_bits),
            }),
        }
    }

    /// The length, if a window can have it.
    pub fn checked_length(n: i128) -> Result<u64> {
        (u64::try_from(n).ok().filter(|n| *n <= Self::MAX_LENGTH))
            .ok_or_else(|| Error::Invalid(format!("the length n must be from 0 to 2^53, not {n}")))
    }

    /// The parameter, where the window has one.
    pub fn parameter(&self) -> Option<f64> {
        self.parameter_bits.map(f64::from_bits)
    }

    /// Writes the steps for sample `i` of `n`, both `I64`, giving `F64`. The result means nothing
    /// unless `0 <= i < n <= MAX_LENGTH`.
    pub fn sample(&self, code: &mut Builder, i: Slot, n: Slot) -> Slot {
        let place = Place::new(code, i, n, self.periodic);
        let weight = match KINDS[self.kind].2 {
            Cosines(billionths) => shapes::cosines(code, &place, billionths),
            Formula(formula) => formula(code, &place, self.parameter().unwrap_or(0.0)),
        };
        if code.constant_bits(n).is_some_and(|n| n != 1) {
            return weight;
        }
        let (single, one) = (code.constant(1_i64), code.constant(1.0));
        let is_single = code.equal(n, single);
        code.select(is_single, one, weight)
    }
}

/// The name that [`Window::new`] reads.
impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = if self.periodic { "_periodic" } else { "" };
        write!(f, "{}{suffix}", KINDS[self.kind].0)
    }
}
