//! Tells a call's options from its data, and reads them.

use binfuse::types::Family;
use binfuse::{Choice, Closed, Error, Function, Outside, RangeEnd, Result, Side, Window};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;

use super::Kind;

/// A call's arguments, with the values of those that are known to be constant.
pub(crate) struct Arguments<'a> {
    pub types: Vec<DataType>,
    pub constants: Vec<Option<&'a ScalarValue>>,
}

impl Kind {
    /// The positions of the options, which must be the same on every row.
    pub(crate) fn options(self) -> &'static [usize] {
        match self {
            Self::SearchSorted => &[2, 4],
            Self::Bucketize => &[2],
            Self::Cut | Self::Interp => &[3],
            Self::Lookup => &[4],
            Self::WindowAt => &[0, 3],
        }
    }

    /// The positions of the lists among so many arguments, the edges first.
    pub(crate) fn lists(self, arguments: usize) -> Vec<usize> {
        let all: &[usize] = match self {
            Self::SearchSorted => &[0, 3],
            Self::Bucketize => &[1],
            Self::Cut | Self::Interp => &[1, 2],
            Self::Lookup => &[1, 2, 3],
            Self::WindowAt => &[],
        };
        all.iter().copied().filter(|at| *at < arguments).collect()
    }

    /// The function, and the positions of its operands. An option whose value is not known yet
    /// is given one that serves to work out types.
    pub(super) fn read(
        self,
        arguments: &Arguments,
        index_type: &DataType,
    ) -> Result<(Function, Vec<usize>)> {
        let index_type = index_type.clone();
        let (function, operands): (_, &[usize]) = match self {
            Self::SearchSorted => {
                let side = arguments.choice(2)?.unwrap_or(Side::Left);
                let descending = match arguments.option(4) {
                    None => false,
                    Some(ScalarValue::Boolean(Some(flag))) => *flag,
                    Some(other) => {
                        return Err(Error::Type(format!(
                            "descending must be true or false, not {other}"
                        )));
                    }
                };
                let operands: &[usize] = if arguments.is_given(3) {
                    &[1, 0, 3]
                } else {
                    &[1, 0]
                };
                (
                    Function::SearchSorted {
                        side,
                        descending,
                        index_type,
                    },
                    operands,
                )
            }
            Self::Bucketize => {
                let closed = arguments.choice(2)?.unwrap_or(Closed::Right);
                (Function::Bucketize { closed, index_type }, &[0, 1])
            }
            Self::Cut => (
                Function::Cut(arguments.choice(3)?.unwrap_or(Closed::Right)),
                &[0, 1, 2],
            ),
            Self::Interp => (
                Function::Interp(arguments.choice(3)?.unwrap_or(Outside::Clamp)),
                &[0, 1, 2],
            ),
            Self::Lookup => match (arguments.is_given(3), arguments.choice(4)?) {
                (false, None) => (Function::Lookup(None), &[0, 1, 2]),
                (true, Some(end)) => (Function::Lookup(Some(end)), &[0, 1, 2, 3]),
                (true, None) if arguments.is_pending(4) => {
                    (Function::Lookup(Some(RangeEnd::Included)), &[0, 1, 2, 3])
                }
                (true, None) => {
                    let advice = "with ends, closed must be given: 'both' if a range includes its end, or 'left' if not";
                    return Err(Error::Invalid(advice.to_owned()));
                }
                (false, Some(_)) => {
                    return Err(Error::Invalid(
                        "closed needs ends; give them or leave it out".to_owned(),
                    ));
                }
            },
            Self::WindowAt => (Function::WindowAt(window(arguments, 0, 3)?), &[1, 2]),
        };
        Ok((function, operands.to_vec()))
    }
}

/// The window whose name and parameter are at these positions.
pub(crate) fn window(arguments: &Arguments, kind: usize, parameter: usize) -> Result<Window> {
    if arguments.is_pending(kind) || arguments.is_pending(parameter) {
        return Window::new("boxcar", None);
    }
    let number = |value: &ScalarValue| match value.cast_to(&DataType::Float64) {
        Ok(ScalarValue::Float64(Some(number)))
            if Family::of(&value.data_type()) == Some(Family::Number) =>
        {
            Ok(number)
        }
        _ => Err(Error::Type(format!(
            "param must be a number, not {}",
            value.data_type()
        ))),
    };
    let name = arguments.text(kind, "kind")?.unwrap_or("NULL");
    Window::new(name, arguments.option(parameter).map(number).transpose()?)
}

impl Arguments<'_> {
    /// A bare NULL counts as left out.
    fn is_given(&self, position: usize) -> bool {
        self.types
            .get(position)
            .is_some_and(|data_type| !data_type.is_null())
    }

    /// Whether an argument is there, but its value is not known.
    pub(crate) fn is_pending(&self, position: usize) -> bool {
        self.constants.get(position).is_some_and(Option::is_none)
    }

    fn option(&self, position: usize) -> Option<&ScalarValue> {
        (*self.constants.get(position)?).filter(|value| !value.is_null())
    }

    fn text(&self, position: usize, name: &str) -> Result<Option<&str>> {
        let read = self.option(position).map(|value| {
            let wrong_type =
                || Error::Type(format!("{name} must be text, not {}", value.data_type()));
            value.try_as_str().flatten().ok_or_else(wrong_type)
        });
        read.transpose()
    }

    fn choice<C: Choice>(&self, position: usize) -> Result<Option<C>> {
        self.text(position, C::PARAMETER)?.map(C::parse).transpose()
    }
}
