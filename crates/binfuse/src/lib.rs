//! Sorted search, binning, `where` and signal windows over Arrow arrays, fused into one loop.
//!
//! ```
//! use std::sync::Arc;
//!
//! use arrow::array::{Array, AsArray, Float64Array, ListArray};
//! use arrow::datatypes::{DataType, Int64Type};
//! use binfuse::{Closed, Evaluator, Expression, Function, Input, Placement};
//!
//! let x = Arc::new(Float64Array::from(vec![-3.0, 15.0, 15.5]));
//! let edges = [Some([0, 15, 60].map(Some))];
//! let edges = Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(edges));
//!
//! let bucketize = Function::Bucketize { closed: Closed::Right, index_type: DataType::Int64 };
//! let expression = Expression::call(bucketize, &[x.data_type(), edges.data_type()])?;
//! let inputs = [Input::Column(x), Input::Scalar(edges)];
//! let bins = Evaluator::default().evaluate(&expression, &inputs, 3, &Placement::default())?;
//! assert_eq!(bins[0].as_primitive::<Int64Type>().values(), &[0, 1, 2]);
//! # Ok::<(), binfuse::Error>(())
//! ```

#[cfg(feature = "cuda")]
pub mod card;
mod cpu;
mod device;
mod edges;
mod evaluator;
mod functions;
mod lower;
mod room;
pub mod threads;

pub use binfuse_plan::program::{NanOrder, Relation, Storage};
#[cfg(feature = "serde")]
pub use binfuse_plan::serial;
pub use binfuse_plan::{
    Choice, Closed, Error, Expression, Function, Outside, RangeEnd, Result, Side, Window,
    expression, lists, types,
};
pub use device::{Device, Placement, devices};
pub use edges::Edges;
pub use evaluator::{Evaluator, Input};
pub use room::Room;
