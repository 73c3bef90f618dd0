//! Straight-line code over machine types: all that a back end ever sees.

mod builder;
mod column;
mod op;

use std::sync::Arc;

pub use builder::{Builder, Scalar};
pub use column::{Column, Storage, Table};
pub use op::{Binary, Lane, NanOrder, Op, Relation, Slot, Step, Unary};

/// A value that a program writes for every row. Narrow storage keeps the low bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Output {
    pub slot: Slot,
    pub storage: Storage,
}

/// The steps for one batch of rows, with the data that they read.
///
/// Every step reads only earlier ones and leads to an output. `steps` and `outputs` hold no
/// values, so they can identify a compiled kernel.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// The operations, in order.
    pub steps: Vec<Step>,
    /// The results.
    pub outputs: Vec<Output>,
    /// The bits of each constant, zero-extended. `Bool` is 0 or 1.
    pub constants: Vec<u64>,
    /// The inputs, each with a value for every row. Some may be unused.
    pub columns: Vec<Column>,
    /// What `Search` and `Gather` read. Some may be unused.
    pub tables: Vec<Arc<Table>>,
}
