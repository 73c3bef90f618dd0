//! The scalar functions.

mod call;
mod catalog;
mod index_cast;
mod names;
mod options;
mod select;
mod time_literals;

use datafusion::logical_expr::ScalarUDF;

pub(crate) use call::Call;
pub(crate) use catalog::{Entry, KIND, Kind, PARAM};
pub(crate) use index_cast::IndexCast;
pub(crate) use options::{Arguments, window};
pub(crate) use select::Select;

pub(crate) fn all() -> impl Iterator<Item = ScalarUDF> {
    Kind::ALL
        .into_iter()
        .map(|kind| Call::new(kind).into())
        .chain(Select::all())
}
