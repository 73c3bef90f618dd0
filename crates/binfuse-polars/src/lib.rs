//! Sorted search, binning, `where` and signal windows as expressions for Rust Polars.
//!
//! Edges, labels and values are a [`List`]: a `Series`, or an expression. An expression of list
//! type gives a list for each row, and any other is the whole column, or group. `BINFUSE_DEVICE`
//! chooses the device.
//!
//! ```
//! use binfuse_polars::{Closed, cut};
//! use polars::prelude::*;
//!
//! let edges = Series::new("edges".into(), [17, 64]);
//! let labels = Series::new("labels".into(), ["child", "adult", "senior"]);
//! let band = cut(col("age"), edges, labels, Closed::Right).cast(DataType::String);
//! let bands = df!("age" => [17, 18])?.lazy().select([band]).collect()?;
//! assert_eq!(bands, df!("age" => ["child", "adult"])?);
//! # Ok::<(), PolarsError>(())
//! ```

mod columns;
mod emit;
mod syntax;
mod unresolved;

use arrow::datatypes::DataType as ArrowType;
pub use binfuse::{Closed, Outside, RangeEnd, Side, Window};
use binfuse::{Device, Function};
use polars::prelude::*;

use syntax::{Part, Syntax};

/// Edges, labels or values.
#[derive(Clone, Debug)]
pub enum List {
    /// The same for every row.
    Constant(Series),
    /// A list for each row, or a whole column.
    Computed(Expr),
}

impl From<Series> for List {
    fn from(items: Series) -> Self {
        Self::Constant(items)
    }
}

impl From<Expr> for List {
    fn from(expr: Expr) -> Self {
        Self::Computed(expr)
    }
}

/// The options of [`searchsorted`].
#[derive(Clone, Debug)]
pub struct SearchOptions {
    /// Where `x` goes among edges that equal it. The default is left.
    pub side: Side,
    /// The positions that put the edges in order.
    pub sorter: Option<List>,
    /// Whether that order is from greatest to least.
    pub descending: bool,
    /// An integer type that fits the number of edges. The default is Polars' index type.
    pub dtype: DataType,
}

impl Default for SearchOptions {
    fn default() -> Self {
        Self {
            side: Side::Left,
            sorter: None,
            descending: false,
            dtype: IDX_DTYPE,
        }
    }
}

fn call(function: Function, first: Expr, others: impl IntoIterator<Item = List>) -> Expr {
    let mut syntax = Syntax::default();
    let mut operands = vec![syntax.read_around_calls(&first)];
    operands.extend(others.into_iter().map(|operand| match operand {
        List::Constant(items) => syntax.push(Part::List(items)),
        List::Computed(expr) => syntax.read_around_calls(&expr),
    }));
    syntax.push_node(binfuse_polars_core::Node::Call(function, operands));
    unresolved::expression(syntax)
}

/// Anything but an integer type is refused when the call is typed.
fn index_type(dtype: &DataType) -> ArrowType {
    columns::import_type(dtype).map_or(ArrowType::Null, |field| field.data_type().clone())
}

/// Where `x` would be inserted in sorted edges, counting from 0.
pub fn searchsorted(edges: impl Into<List>, x: Expr, options: SearchOptions) -> Expr {
    let SearchOptions {
        side,
        sorter,
        descending,
        dtype,
    } = options;
    let function = Function::SearchSorted {
        side,
        descending,
        index_type: index_type(&dtype),
    };
    call(function, x, [edges.into()].into_iter().chain(sorter))
}

/// The number of `x`'s bin, counting from 0.
pub fn bucketize(x: Expr, edges: impl Into<List>, closed: Closed) -> Expr {
    call(
        Function::Bucketize {
            closed,
            index_type: index_type(&IDX_DTYPE),
        },
        x,
        [edges.into()],
    )
}

/// The label of `x`'s bin. There is one label more than edges, or one fewer. Constant text labels
/// give an Enum.
pub fn cut(x: Expr, edges: impl Into<List>, labels: impl Into<List>, closed: Closed) -> Expr {
    call(Function::Cut(closed), x, [edges.into(), labels.into()])
}

/// The value of the last start at or below `x`. With `ends`, gaps between ranges give null.
pub fn lookup(
    x: Expr,
    starts: impl Into<List>,
    values: impl Into<List>,
    ends: Option<(List, RangeEnd)>,
) -> Expr {
    let (ends, closed) = ends.unzip();
    call(
        Function::Lookup(closed),
        x,
        [starts.into(), values.into()].into_iter().chain(ends),
    )
}

/// Linear interpolation through the points (`xp`, `fp`).
pub fn interp(x: Expr, xp: impl Into<List>, fp: impl Into<List>, outside: Outside) -> Expr {
    call(Function::Interp(outside), x, [xp.into(), fp.into()])
}

/// `where`: `a` where `cond` is true or a number other than zero, and `b` elsewhere. binfuse's
/// functions in a branch cannot fail on a row that does not take it.
pub fn if_else(cond: Expr, a: Expr, b: Expr) -> Expr {
    let choice = when(cond.strict_cast(DataType::Boolean))
        .then(a)
        .otherwise(b);
    let mut syntax = Syntax::default();
    let is_on_gpu = Device::from_environment().is_ok_and(Device::is_gpu);
    if is_on_gpu {
        syntax.read(&choice);
    } else {
        syntax.read_around_calls(&choice);
    }
    if is_on_gpu || syntax.has_calls() {
        unresolved::expression(syntax)
    } else {
        choice
    }
}

/// Sample `i` of the signal window of length `n`.
pub fn window_at(window: Window, i: Expr, n: Expr) -> Expr {
    call(Function::WindowAt(window), i, [n.into()])
}

/// A whole signal window, as long as the frame or group.
pub fn window(window: Window) -> Expr {
    let numbers = |lengths: Column| {
        let length = lengths.get(0)?.try_extract::<i64>()?;
        Ok(Int64Chunked::from_iter_values(lengths.name().clone(), 0..length).into_column())
    };
    let field = |_: &Schema, length: &Field| Ok(Field::new(length.name().clone(), DataType::Int64));
    window_at(window, len().apply(numbers, field), len()).alias("window")
}

/// An expression with the same result on frames of this schema, and as much of it as possible in
/// one loop. A `when` chain that tests one value against constants becomes a search.
pub fn fuse(expr: Expr, schema: &Schema) -> PolarsResult<Expr> {
    // A selector stands for several columns, of several types.
    if expr
        .into_iter()
        .any(|part| matches!(part, Expr::Selector(_)))
    {
        return Ok(expr);
    }
    let mut syntax = Syntax::default();
    syntax.read(&expr);
    let leaves: Vec<Expr> = syntax.leaves().cloned().collect();
    Ok(emit::resolve(&syntax, leaves, schema)?
        .into_expr()
        .alias(expr.to_field(schema)?.name))
}
