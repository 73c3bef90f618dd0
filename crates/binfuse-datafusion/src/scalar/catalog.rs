//! Each function's SQL signature and documentation.

use datafusion::logical_expr::{DocSection, Documentation, Signature, Volatility};

/// The functions that are a [`binfuse::Function`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    SearchSorted,
    Bucketize,
    Cut,
    Lookup,
    Interp,
    WindowAt,
}

pub(crate) struct Entry {
    pub name: &'static str,
    pub summary: &'static str,
    /// Names and descriptions, the required ones first.
    pub parameters: &'static [(&'static str, &'static str)],
    pub required: usize,
    pub example: &'static str,
}

const X: (&str, &str) = ("x", "The value to place, or a list of them.");
const EDGES: (&str, &str) = ("edges", "A sorted list without nulls.");
const CLOSED: (&str, &str) = (
    "closed",
    "'right' (the default) for bins (a, b], or 'left' for [a, b).",
);
pub(crate) const KIND: (&str, &str) = (
    "kind",
    "A SciPy window name such as 'hann', or 'hann_periodic'.",
);
pub(crate) const PARAM: (&str, &str) = (
    "param",
    "For kaiser, tukey, gaussian and general_hamming: SciPy's parameter.",
);

impl Kind {
    pub(crate) const ALL: [Self; 6] = [
        Self::SearchSorted,
        Self::Bucketize,
        Self::Cut,
        Self::Lookup,
        Self::Interp,
        Self::WindowAt,
    ];

    pub(crate) const fn entry(self) -> Entry {
        match self {
            Self::SearchSorted => Entry {
                name: "searchsorted",
                summary: "Where x would be inserted in sorted edges, counting from 0.",
                parameters: &[
                    EDGES,
                    X,
                    (
                        "side",
                        "'left' (the default) counts the edges before x; 'right' also those equal to it.",
                    ),
                    (
                        "sorter",
                        "The positions, from 0, that put the edges in order, or NULL.",
                    ),
                    (
                        "descending",
                        "True if the edges run from greatest to least.",
                    ),
                ],
                required: 2,
                example: "searchsorted([0, 15, 60], 20)",
            },
            Self::Bucketize => Entry {
                name: "bucketize",
                summary: "The number of x's bin, counting from 0.",
                parameters: &[X, EDGES, CLOSED],
                required: 2,
                example: "bucketize(15, [0, 15, 60])",
            },
            Self::Cut => Entry {
                name: "cut",
                summary: "The label of x's bin.",
                parameters: &[
                    X,
                    EDGES,
                    (
                        "labels",
                        "One more than the edges, or one fewer to give null beyond the outer edges.",
                    ),
                    CLOSED,
                ],
                required: 3,
                example: "cut(40, [17, 64], ['child', 'adult', 'senior'])",
            },
            Self::Lookup => Entry {
                name: "lookup",
                summary: "The value of the range that holds x, or null if none does.",
                parameters: &[
                    X,
                    ("starts", "Where each range starts, in order."),
                    ("values", "A value for each range."),
                    (
                        "ends",
                        "Where each range ends. Without them, each runs to the next start.",
                    ),
                    (
                        "closed",
                        "Needed with ends: 'both' if they are included, or 'left' if not.",
                    ),
                ],
                required: 3,
                example: "lookup(120, [0, 100, 500], [4.5, 3.9, 2.0])",
            },
            Self::Interp => Entry {
                name: "interp",
                summary: "Linear interpolation through the points (xp, fp).",
                parameters: &[
                    X,
                    ("xp", "Sorted numbers or times."),
                    ("fp", "A number for each of xp."),
                    (
                        "outside",
                        "Beyond the points: 'clamp' (the default), 'null' or 'extend'.",
                    ),
                ],
                required: 3,
                example: "interp(15, [10, 20], [0.0, 1.0])",
            },
            Self::WindowAt => Entry {
                name: "window_at",
                summary: "Sample i of the signal window of length n.",
                parameters: &[
                    KIND,
                    ("i", "From 0 to n - 1."),
                    ("n", "The window's length."),
                    PARAM,
                ],
                required: 3,
                example: "window_at('hann', 1, 5)",
            },
        }
    }
}

impl Entry {
    /// As in `cut(x, edges, labels[, closed])`.
    pub(crate) fn syntax(&self) -> String {
        let names: Vec<_> = self.parameters.iter().map(|(name, _)| *name).collect();
        let (required, optional) = names.split_at(self.required);
        let opened: String = optional.iter().map(|name| format!("[, {name}")).collect();
        format!(
            "{}({}{opened}{})",
            self.name,
            required.join(", "),
            "]".repeat(optional.len())
        )
    }

    /// Takes its arguments as they are: a cast by the host could change an answer.
    pub(crate) fn signature(&self) -> Signature {
        let mut signature = Signature::user_defined(Volatility::Immutable);
        signature.parameter_names = Some(
            self.parameters
                .iter()
                .map(|(name, _)| (*name).to_owned())
                .collect(),
        );
        signature
    }

    pub(crate) fn check_count(&self, given: usize) -> datafusion::error::Result<()> {
        if (self.required..=self.parameters.len()).contains(&given) {
            return Ok(());
        }
        datafusion::common::plan_err!(
            "{} was given {given} arguments; write {}",
            self.name,
            self.syntax()
        )
    }

    pub(crate) fn documentation(&self) -> Documentation {
        let section = DocSection {
            include: true,
            label: "binfuse",
            description: None,
        };
        let builder = Documentation::builder(section, self.summary, self.syntax())
            .with_sql_example(format!("SELECT {};", self.example));
        let parameters = self.parameters.iter();
        parameters
            .fold(builder, |builder, (name, text)| {
                builder.with_argument(*name, *text)
            })
            .build()
    }
}
