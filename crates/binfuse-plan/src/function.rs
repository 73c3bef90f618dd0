//! The public functions: their options and their types.

use arrow::datatypes::DataType;

use crate::types::{Family, comparable, decoded, element, in_shape_of, innermost};
use crate::{Error, Result, Window};

/// An option that users give as one of a few words.
pub trait Choice: Copy + PartialEq + 'static {
    /// The name of the argument.
    const PARAMETER: &str;
    /// Each word and its meaning.
    const WORDS: &[(&str, Self)];

    /// Reads a word in any letter case.
    fn parse(word: &str) -> Result<Self> {
        let found = Self::WORDS
            .iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(word));
        found.map(|(_, choice)| *choice).ok_or_else(|| {
            let words: Vec<_> = Self::WORDS
                .iter()
                .map(|(word, _)| format!("'{word}'"))
                .collect();
            let (parameter, words) = (Self::PARAMETER, words.join(" or "));
            Error::Invalid(format!("{parameter} must be {words}, not '{word}'"))
        })
    }

    /// The word for this choice.
    fn word(self) -> &'static str {
        let found = Self::WORDS.iter().find(|(_, choice)| *choice == self);
        found.map_or("", |(word, _)| word)
    }
}

macro_rules! choices {
    ($($(#[$doc:meta])* $name:ident as $parameter:literal {
        $($(#[$variant_doc:meta])* $variant:ident = $word:literal,)*
    })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
        pub enum $name {
            $($(#[$variant_doc])* $variant,)*
        }

        impl Choice for $name {
            const PARAMETER: &str = $parameter;
            const WORDS: &[(&str, Self)] = &[$(($word, Self::$variant)),*];
        }
    )*};
}

choices! {
    /// Where a value goes among edges that equal it.
    Side as "side" {
        /// Before them.
        Left = "left",
        /// After them.
        Right = "right",
    }
    /// Which end belongs to a bin.
    Closed as "closed" {
        /// `[a, b)`
        Left = "left",
        /// `(a, b]`
        Right = "right",
    }
    /// Whether a range of `lookup` includes its end.
    RangeEnd as "closed" {
        /// `[start, end]`
        Included = "both",
        /// `[start, end)`
        Excluded = "left",
    }
    /// What `interp` gives beyond its points.
    Outside as "outside" {
        /// The nearest point's value.
        Clamp = "clamp",
        /// Null.
        Null = "null",
        /// The nearest segment, continued.
        Extend = "extend",
    }
}

impl Side {
    /// The other side.
    #[must_use]
    pub fn opposite(self) -> Self {
        match self {
            Self::Left => Self::Right,
            Self::Right => Self::Left,
        }
    }
}

impl From<Closed> for Side {
    fn from(closed: Closed) -> Self {
        match closed {
            Closed::Left => Self::Right,
            Closed::Right => Self::Left,
        }
    }
}

/// A function with its options. [`Function::operands`] names the data that it takes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Function {
    SearchSorted {
        side: Side,
        descending: bool,
        #[cfg_attr(feature = "serde", serde(with = "crate::serial::data_type"))]
        index_type: DataType,
    },
    Bucketize {
        closed: Closed,
        #[cfg_attr(feature = "serde", serde(with = "crate::serial::data_type"))]
        index_type: DataType,
    },
    Cut(Closed),
    /// With a [`RangeEnd`] exactly when it is given ends.
    Lookup(Option<RangeEnd>),
    Interp(Outside),
    WindowAt(Window),
}

impl Function {
    /// The name that users write.
    pub fn name(&self) -> &'static str {
        match self {
            Self::SearchSorted { .. } => "searchsorted",
            Self::Bucketize { .. } => "bucketize",
            Self::Cut(_) => "cut",
            Self::Lookup(_) => "lookup",
            Self::Interp(_) => "interp",
            Self::WindowAt(_) => "window_at",
        }
    }

    /// The names of the operands. A search takes `x` and then lists; `sorter` may be left out.
    pub fn operands(&self) -> &'static [&'static str] {
        match self {
            Self::SearchSorted { .. } => &["x", "edges", "sorter"],
            Self::Bucketize { .. } => &["x", "edges"],
            Self::Cut(_) => &["x", "edges", "labels"],
            Self::Lookup(None) => &["x", "starts", "values"],
            Self::Lookup(Some(_)) => &["x", "starts", "values", "ends"],
            Self::Interp(_) => &["x", "xp", "fp"],
            Self::WindowAt(_) => &["i", "n"],
        }
    }

    /// Whether every operand after the first is a list.
    pub fn is_search(&self) -> bool {
        !matches!(self, Self::WindowAt(_))
    }

    /// The type of the result, or why the operands do not fit.
    pub fn result_type(&self, operands: &[&DataType]) -> Result<DataType> {
        let names = self.operands();
        let optional = usize::from(matches!(self, Self::SearchSorted { .. }));
        let result = if !(names.len() - optional..=names.len()).contains(&operands.len()) {
            Err(Error::Type(format!(
                "the operands are {}",
                names.join(", ")
            )))
        } else if self.is_search() {
            self.search_type(operands[0], &operands[1..])
        } else {
            (names.iter().zip(operands))
                .try_for_each(|(name, operand)| require_integer(name, operand))
                .map(|()| DataType::Float64)
        };
        result.map_err(|error| error.in_function(self.name()))
    }

    fn search_type(&self, x: &DataType, lists: &[&DataType]) -> Result<DataType> {
        let names = &self.operands()[1..];
        let (x_leaf, x_depth) = innermost(x);
        let depth = innermost(lists[0]).1.max(1);
        if x_depth > 0 && element(lists[0]).is_none() && !lists[0].is_null() {
            let call = match self {
                Self::SearchSorted { .. } => "searchsorted(edges, x)".to_owned(),
                _ => format!("{}({})", self.name(), self.operands().join(", ")),
            };
            return Err(Error::Type(format!(
                "{} is {} and x is {x}, so they seem to be swapped; write {call}",
                names[0], lists[0]
            )));
        }
        if depth > x_depth + 1 && !x.is_null() {
            return Err(Error::Type(format!(
                "{} is {}, whose outer lists must pair with lists in x, but x is {x}",
                names[0], lists[0]
            )));
        }
        let items = (names.iter().zip(lists)).map(|(name, list)| item_type(name, list, depth));
        let items = items.collect::<Result<Vec<_>>>()?;
        require_comparable(("x", x_leaf), (names[0], items[0]))?;
        let leaf = match self {
            Self::SearchSorted { index_type, .. } | Self::Bucketize { index_type, .. } => {
                require_integer("the index type", index_type)?;
                if let Some(sorter) = items.get(1) {
                    require_integer("each element of sorter", sorter)?;
                }
                index_type.clone()
            }
            Self::Interp(_) => {
                require_interpolable(x_leaf, items[0], items[1])?;
                DataType::Float64
            }
            _ => {
                if let Some(ends) = items.get(2) {
                    require_comparable(("x", x_leaf), ("ends", ends))?;
                    require_comparable(("starts", items[0]), ("ends", ends))?;
                }
                items[1].clone()
            }
        };
        Ok(in_shape_of(x, leaf))
    }
}

/// The type under `depth` levels of lists.
fn item_type<'a>(name: &str, list: &'a DataType, depth: usize) -> Result<&'a DataType> {
    (0..depth).try_fold(list, |level, _| match element(level) {
        Some(item) => Ok(item),
        None if level.is_null() => Ok(level),
        None => Err(Error::Type(format!(
            "{name} must be a list{}, not {list}",
            " of lists".repeat(depth - 1)
        ))),
    })
}

fn require_integer(name: &str, data_type: &DataType) -> Result<()> {
    if decoded(data_type).is_integer() || data_type.is_null() {
        return Ok(());
    }
    Err(Error::Type(format!(
        "{name} must be an integer, not {data_type}; cast it to one"
    )))
}

fn require_comparable(left: (&str, &DataType), right: (&str, &DataType)) -> Result<()> {
    if comparable(left.1, right.1) {
        return Ok(());
    }
    let advice = match (Family::of(left.1), Family::of(right.1), left.1, right.1) {
        (Some(Family::Instant), Some(Family::LocalTime), ..)
        | (Some(Family::LocalTime), Some(Family::Instant), ..) => {
            "give both a time zone, or neither"
        }
        (.., DataType::Struct(_), DataType::Struct(_)) => {
            "give both the same fields in the same order"
        }
        _ if left.1 == right.1 => "this type has no order",
        _ => "cast one to the type of the other",
    };
    Err(Error::Type(format!(
        "cannot compare {} of type {} with {} of type {}; {advice}",
        left.0, left.1, right.0, right.1
    )))
}

fn require_interpolable(x: &DataType, xp: &DataType, fp: &DataType) -> Result<()> {
    let is_number = |data_type| Family::of(data_type) == Some(Family::Number);
    for (name, axis) in [("x", x), ("xp", xp)] {
        if !(axis.is_null() || is_number(axis) || Family::of(axis).is_some_and(Family::is_temporal))
        {
            return Err(Error::Type(format!(
                "{name} must hold numbers or times, not {axis}"
            )));
        }
    }
    if fp.is_null() || is_number(fp) {
        return Ok(());
    }
    Err(Error::Type(format!(
        "fp must hold numbers, not {fp}; use lookup for other values"
    )))
}
