//! The functions for the DataFrame API.
//!
//! A list is any expression of list type: `make_array(...)`, a literal, a scalar subquery or a
//! column. The session needs [`register`](crate::register) only for fusion and settings.
//!
//! ```
//! use binfuse_datafusion::functions::{Closed, cut};
//! use datafusion::prelude::{col, lit, make_array};
//!
//! let edges = make_array(vec![lit(17), lit(64)]);
//! let labels = make_array(vec![lit("child"), lit("adult"), lit("senior")]);
//! let band = cut(col("age"), edges, labels, Closed::Right).alias("band");
//! ```

use binfuse::Choice;
pub use binfuse::{Closed, Outside, RangeEnd, Side};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, ScalarUDF, lit};

use crate::scalar::{Call, Kind, Select};

fn call(kind: Kind, arguments: impl IntoIterator<Item = Expr>) -> Expr {
    ScalarUDF::from(Call::new(kind)).call(arguments.into_iter().collect())
}

/// Where `x` would be inserted in ascending `edges`, counting from 0.
pub fn searchsorted(edges: Expr, x: Expr, side: Side) -> Expr {
    call(Kind::SearchSorted, [edges, x, lit(side.word())])
}

/// [`searchsorted`] in edges that a `sorter` puts in order, or whose order is `descending`.
pub fn searchsorted_by(
    edges: Expr,
    x: Expr,
    side: Side,
    sorter: Option<Expr>,
    descending: bool,
) -> Expr {
    let sorter = sorter.unwrap_or_else(|| lit(ScalarValue::Null));
    call(
        Kind::SearchSorted,
        [edges, x, lit(side.word()), sorter, lit(descending)],
    )
}

/// The number of `x`'s bin, counting from 0.
pub fn bucketize(x: Expr, edges: Expr, closed: Closed) -> Expr {
    call(Kind::Bucketize, [x, edges, lit(closed.word())])
}

/// The label of `x`'s bin. There is one label more than edges, or one fewer.
pub fn cut(x: Expr, edges: Expr, labels: Expr, closed: Closed) -> Expr {
    call(Kind::Cut, [x, edges, labels, lit(closed.word())])
}

/// The value of the last start at or below `x`. With `ends`, gaps between ranges give null.
pub fn lookup(x: Expr, starts: Expr, values: Expr, ends: Option<(Expr, RangeEnd)>) -> Expr {
    let ends = ends
        .into_iter()
        .flat_map(|(ends, closed)| [ends, lit(closed.word())]);
    call(Kind::Lookup, [x, starts, values].into_iter().chain(ends))
}

/// Linear interpolation through the points (`xp`, `fp`).
pub fn interp(x: Expr, xp: Expr, fp: Expr, outside: Outside) -> Expr {
    call(Kind::Interp, [x, xp, fp, lit(outside.word())])
}

/// SQL's `where`: `a` where `cond` is true, and `b` elsewhere.
pub fn if_else(cond: Expr, a: Expr, b: Expr) -> Expr {
    ScalarUDF::from(Select::new("if_else")).call(vec![cond, a, b])
}

/// Sample `i` of the signal window of length `n`.
pub fn window_at(kind: &str, i: Expr, n: Expr, param: Option<f64>) -> Expr {
    call(
        Kind::WindowAt,
        [lit(kind), i, n].into_iter().chain(param.map(lit)),
    )
}

/// A signal window over each whole partition. Give it its partitions and order with
/// [`ExprFunctionExt`](datafusion::logical_expr::ExprFunctionExt).
pub fn window_weight(kind: &str, param: Option<f64>) -> Expr {
    crate::window_weight::udwf().call([lit(kind)].into_iter().chain(param.map(lit)).collect())
}
