//! Random SQL expressions over a table of awkward values.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use arrow::compute::cast;
use rand::seq::IndexedRandom;
use rand::{Rng, rngs::StdRng};

/// More than a tile, and no multiple of a block.
pub const ROWS: usize = 1100;

const INTEGERS: [&str; 9] = [
    "i8", "u8", "i16", "i32", "u32", "i64", "u64", "small", "positive",
];
const FLOATS: [&str; 3] = ["f32", "f64", "plain"];

/// Each column is a slice at an offset of its own. `positive` and `plain` have no nulls.
pub fn table(rng: &mut StdRng) -> RecordBatch {
    let mut columns: Vec<(&str, ArrayRef, bool)> = Vec::new();
    let mut add = |name, data_type: &str, values: ArrayRef| {
        let values = cast(&values, &data_type.parse().unwrap())
            .unwrap()
            .slice(columns.len() % 8, ROWS);
        let is_nullable = values.null_count() > 0;
        columns.push((name, values, is_nullable));
    };
    let mut integers = |extremes: &[i64], valid: f64, least: i64| -> ArrayRef {
        let mut draw = || {
            let value = extremes
                .choose(rng)
                .filter(|_| rng.random_bool(0.1))
                .copied();
            Some(value.unwrap_or_else(|| rng.random_range(least..12)))
                .filter(|_| rng.random_bool(valid))
        };
        Arc::new((0..ROWS + 8).map(|_| draw()).collect::<Int64Array>())
    };
    add("i8", "Int8", integers(&[-128, 127], 0.9, -4));
    add("u8", "UInt8", integers(&[255, 128], 0.9, 0));
    add("i16", "Int16", integers(&[-32768, 32767], 0.9, -4));
    add(
        "i32",
        "Int32",
        integers(&[i32::MIN.into(), i32::MAX.into(), 16_777_217], 0.9, -4),
    );
    add("u32", "UInt32", integers(&[u32::MAX.into()], 0.9, 0));
    add(
        "i64",
        "Int64",
        integers(&[i64::MIN, i64::MAX, (1 << 53) + 1], 0.9, -4),
    );
    add("u64", "UInt64", integers(&[i64::MAX], 0.9, 0));
    add("small", "Int64", integers(&[], 0.5, -4));
    add("positive", "Int64", integers(&[], 1.0, 1));
    add("flag", "Boolean", integers(&[0], 0.8, 0));
    add("day", "Date32", integers(&[], 0.9, -4));
    add("price", "Decimal128(12, 2)", integers(&[], 0.9, -4));
    let awkward = [
        f64::NAN,
        -f64::NAN,
        f64::INFINITY,
        f64::NEG_INFINITY,
        -0.0,
        5e-324,
        1e-40,
        f64::MAX,
        0.1,
    ];
    let mut floats = |extremes: &[f64], valid: f64| -> ArrayRef {
        let mut draw = || {
            let value = extremes
                .choose(rng)
                .filter(|_| rng.random_bool(0.2))
                .copied();
            Some(value.unwrap_or_else(|| f64::from(rng.random_range(-8..24)) / 2.0))
                .filter(|_| rng.random_bool(valid))
        };
        Arc::new((0..ROWS + 8).map(|_| draw()).collect::<Float64Array>())
    };
    add("f32", "Float32", floats(&awkward, 0.9));
    add("f64", "Float64", floats(&awkward, 0.9));
    add("plain", "Float64", floats(&[], 1.0));
    let words = [
        Some("a"),
        Some("c"),
        Some("7"),
        Some(""),
        Some("f, a word too long to inline"),
        None,
    ];
    for (name, data_type) in [("word", "Utf8View"), ("code", "Dictionary(Int32, Utf8)")] {
        add(
            name,
            data_type,
            Arc::new(
                (0..ROWS + 8)
                    .map(|_| *words.choose(rng).unwrap())
                    .collect::<StringArray>(),
            ),
        );
    }
    RecordBatch::try_from_iter_with_nullable(columns).unwrap()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Integer,
    Float,
    Boolean,
    Text,
}

pub struct Generator<'r> {
    pub rng: &'r mut StdRng,
    /// Whether to call binfuse's functions, which stock DataFusion lacks.
    pub with_calls: bool,
}

impl Generator<'_> {
    fn one_of(&mut self, choices: &[&str]) -> String {
        (*choices.choose(self.rng).unwrap()).to_owned()
    }

    pub fn any(&mut self, depth: usize) -> String {
        let kind = *[Kind::Integer, Kind::Float, Kind::Boolean, Kind::Text]
            .choose(self.rng)
            .unwrap();
        self.of(kind, depth)
    }

    fn number(&mut self, depth: usize) -> String {
        let kind = if self.rng.random() {
            Kind::Integer
        } else {
            Kind::Float
        };
        self.of(kind, depth)
    }

    fn literal(&mut self, kind: Kind) -> String {
        match kind {
            _ if self.rng.random_bool(0.04) => format!("nullif({0}, {0})", self.literal(kind)),
            Kind::Integer => format!("({})", self.rng.random_range(-2..12)),
            Kind::Float if self.rng.random_bool(0.1) => self.one_of(&[
                "'NaN'::DOUBLE",
                "'inf'::DOUBLE",
                "'-inf'::DOUBLE",
                "(-0.0)",
                "0.1::REAL",
            ]),
            Kind::Float => format!("({:.1})", f64::from(self.rng.random_range(-4..24)) / 2.0),
            Kind::Boolean => self.one_of(&["true", "false"]),
            Kind::Text => self.one_of(&["'a'", "'b'", "'c'", "'f'", "''", "'7'"]),
        }
    }

    fn column(&mut self, kind: Kind) -> String {
        match kind {
            Kind::Integer => self.one_of(&INTEGERS),
            Kind::Float => self.one_of(&FLOATS),
            Kind::Boolean => "flag".to_owned(),
            Kind::Text => "word".to_owned(),
        }
    }

    pub fn of(&mut self, kind: Kind, depth: usize) -> String {
        let Some(depth) = depth.checked_sub(1) else {
            return if self.rng.random_bool(0.7) {
                self.column(kind)
            } else {
                self.literal(kind)
            };
        };
        let part = |this: &mut Self, kind| {
            let depth = this.rng.random_range(0..=depth);
            this.of(kind, depth)
        };
        match (self.rng.random_range(0..12), kind) {
            (0 | 1, _) => {
                let count = self.rng.random_range(1..4);
                let branches = (0..count)
                    .map(|_| (part(self, Kind::Boolean), part(self, kind)))
                    .collect();
                self.case(branches, kind, depth)
            }
            (2 | 3, _) => self.ladder(kind, depth),
            (4, _) if self.with_calls => self.call(kind, depth),
            (5, Kind::Integer | Kind::Float | Kind::Text) => {
                let items: Vec<_> = (0..3).map(|_| self.literal(kind)).collect();
                format!(
                    "[{}][{}]",
                    items.join(", "),
                    self.one_of(&["small", "i8 + 1", "i16", "-positive"])
                )
            }
            (6, Kind::Integer | Kind::Float) => {
                let (x, to) = (
                    part(self, kind),
                    if kind == Kind::Float {
                        "DOUBLE"
                    } else {
                        "BIGINT"
                    },
                );
                self.one_of(&[
                    &format!("CAST({x} AS {to})"),
                    &format!("abs({x})"),
                    &format!("(-CAST({x} AS {to}))"),
                    &format!("coalesce({x}, 1)"),
                ])
            }
            (7, Kind::Integer) => {
                let (narrow, op) = (self.one_of(&INTEGERS), self.one_of(&["+", "-", "*", "/"]));
                format!("({narrow} {op} CASE WHEN {narrow} > 0 THEN {narrow} END)")
            }
            (_, Kind::Integer | Kind::Float) => {
                let op = self.one_of(&["+", "+", "-", "-", "*", "*", "/", "%"]);
                // The sign of NaN + NaN depends on which the compiler puts first, even within Arrow.
                let right = match op.as_str() {
                    "+" | "*" if kind == Kind::Float => {
                        self.one_of(&["plain", "i32", "2.5", "0.0", "0.1::REAL"])
                    }
                    _ => part(self, kind),
                };
                format!("({} {op} {right})", part(self, kind))
            }
            (5 | 6, Kind::Boolean) => {
                let op = self.one_of(&["AND", "OR", "AND NOT", "=", "<", "IS DISTINCT FROM"]);
                format!("({} {op} {})", part(self, kind), part(self, kind))
            }
            (7, Kind::Boolean) => match self.rng.random() {
                true => format!(
                    "({} {})",
                    self.any(depth),
                    self.one_of(&["IS NULL", "IS NOT NULL"])
                ),
                false => format!(
                    "({} {})",
                    part(self, kind),
                    self.one_of(&["IS TRUE", "IS NOT TRUE", "IS FALSE", "IS NOT FALSE"])
                ),
            },
            (_, Kind::Boolean) if self.rng.random_bool(0.3) => {
                let (subject, threshold) = self.subject(0);
                self.test(&subject, threshold)
            }
            (_, Kind::Boolean) => {
                let op = self.one_of(&["<", "<=", ">", ">=", "=", "<>", "IS NOT DISTINCT FROM"]);
                format!("({} {op} {})", self.number(depth), self.number(0))
            }
            (_, Kind::Text) => self.of(kind, 0),
        }
    }

    fn case(&mut self, branches: Vec<(String, String)>, kind: Kind, depth: usize) -> String {
        let otherwise = if self.rng.random_bool(0.7) {
            self.of(kind, depth.min(1))
        } else {
            "NULL".to_owned()
        };
        if self.with_calls && self.rng.random() {
            return (branches.iter().rev()).fold(otherwise, |rest, (when, then)| {
                format!("if_else({when}, {then}, {rest})")
            });
        }
        let whens: String = branches
            .iter()
            .map(|(when, then)| format!("WHEN {when} THEN {then} "))
            .collect();
        let otherwise = if otherwise == "NULL" {
            String::new()
        } else {
            format!("ELSE {otherwise} ")
        };
        format!("(CASE {whens}{otherwise}END)")
    }

    /// A value to test, and how to make a constant to test it against.
    fn subject(&mut self, depth: usize) -> (String, fn(&mut Self) -> String) {
        match self.rng.random_range(0..10) {
            0 => (self.one_of(&["word", "code"]), |this| {
                this.literal(Kind::Text)
            }),
            1 => ("day".to_owned(), |this| {
                format!("DATE '1970-01-0{}'", this.rng.random_range(1..9))
            }),
            2 => ("price".to_owned(), |this| this.literal(Kind::Integer)),
            3..6 => (self.of(Kind::Integer, depth), |this| {
                this.literal(Kind::Integer)
            }),
            _ => (self.of(Kind::Float, depth), |this| {
                this.literal(Kind::Float)
            }),
        }
    }

    fn test(&mut self, x: &str, threshold: fn(&mut Self) -> String) -> String {
        let (a, b, op) = (
            threshold(self),
            threshold(self),
            self.one_of(&["<", "<=", ">", ">=", "="]),
        );
        match self.rng.random_range(0..12) {
            0 => format!("({x} BETWEEN {a} AND {b})"),
            1 => format!("({x} NOT BETWEEN {a} AND {b})"),
            2 | 3 => format!("({x} >= {a} AND {x} < {b})"),
            4 => format!("({a} {op} {x})"),
            5 => format!("({x} IS NULL OR {x} IN ({a}, {b}))"),
            _ => format!("({x} {op} {a})"),
        }
    }

    fn ladder(&mut self, kind: Kind, depth: usize) -> String {
        let depth = self.rng.random_range(0..=depth.min(1));
        let (x, threshold) = self.subject(depth);
        let style = self.rng.random_range(0..4);
        let branch = |_| {
            let test = if self.rng.random_bool(0.1) {
                self.of(Kind::Boolean, 1)
            } else {
                self.test(&x, threshold)
            };
            let result = match (style, kind) {
                (0, _) => self.of(kind, depth),
                (1, Kind::Integer) => {
                    format!("small / {} + {}", self.literal(kind), self.literal(kind))
                }
                (1, Kind::Float) => {
                    format!("plain * {} - {}", self.literal(kind), self.literal(kind))
                }
                _ => self.literal(kind),
            };
            (test, result)
        };
        let branches = (0..3 + style * 2).map(branch).collect();
        self.case(branches, kind, depth)
    }

    fn call(&mut self, kind: Kind, depth: usize) -> String {
        let x = self.number(depth);
        match (kind, self.rng.random_range(0..3)) {
            (Kind::Integer, 0) => format!("searchsorted([-1, 0, 2.5, 7], {x}, 'right')"),
            (Kind::Integer, 1) => format!("bucketize({}, ['a', 'd'])", self.of(Kind::Text, depth)),
            (Kind::Integer, _) => {
                format!("lookup({x}, [0, 3, 9], [1, NULL, 0], [2, 8, 11], 'both')")
            }
            (Kind::Float, 0) => format!("interp({x}, [0, 2.5, 9], [1, -3, 0.1], 'extend')"),
            (Kind::Float, 1) => format!(
                "window_at('kaiser', {}, 12, 25)",
                self.one_of(&["positive", "small"])
            ),
            (Kind::Float, _) => "window_at('blackman', positive - 1, positive + 3)".to_owned(),
            (Kind::Boolean, _) => format!("cut({x}, [0, 5], [true, NULL, false])"),
            (Kind::Text, _) => format!("cut({x}, [0, 5, 9], ['low', 'high'], 'left')"),
        }
    }
}
