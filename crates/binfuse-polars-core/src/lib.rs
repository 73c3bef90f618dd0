//! What the Python and Rust front ends for Polars share. It does not depend on Polars.
//!
//! A front end translates its expression into a [`Tree`]. [`plan`] decides, by Polars' typing
//! rules, how much of it becomes one program, and [`Plan::run`] takes columns that have crossed
//! Arrow's C interface.

mod absorb;
pub mod ffi;
mod groups;
mod guard;
mod imported;
mod layout;
mod plan;
mod tree;
mod typing;

pub use absorb::{Outcome, plan};
pub use layout::{Column, message, with_names};
pub use plan::Plan;
pub use tree::{Node, Operator, Tree, may_vary};
