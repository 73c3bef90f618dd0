//! binfuse's SIMD loops, over plain slices.
//!
//! Every loop works on whole [`Block`]s of 64 rows, so none has a tail, and the booleans of a
//! block are one `u64`. Each is written once and compiled for every [`InstructionSet`].

mod block;
mod elementwise;
mod instruction_set;
mod masks;
mod number;
mod order;
mod prefetch;
mod search;
mod teamwork;

pub use block::{BLOCK, Block, Operand};
pub use elementwise::{gather, map, polynomial, zip};
pub use instruction_set::InstructionSet;
pub use masks::{Comparison, compare, has_nan, select};
pub use number::{Float, Integer, Number, i64_to_f64};
pub use order::count_disorder;
pub use prefetch::Upcoming;
use prefetch::prefetch;
pub use search::{Index, Lists, Strategy};
pub use teamwork::Teamwork;
