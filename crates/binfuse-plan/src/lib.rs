//! What binfuse computes, apart from where it runs.
//!
//! A host translates its own expression into an [`Expression`], which is typed and rewritten as
//! it is built. For each batch that is lowered to a [`program::Program`] of machine operations.

mod error;
pub mod exact;
pub mod expression;
mod function;
pub mod lists;
pub mod program;
#[cfg(feature = "serde")]
pub mod serial;
pub mod types;
mod window;

pub use error::{Error, Result};
pub use expression::Expression;
pub use function::{Choice, Closed, Function, Outside, RangeEnd, Side};
pub use window::Window;
