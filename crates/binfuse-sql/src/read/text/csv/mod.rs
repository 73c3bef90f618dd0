//! The syntax of CSV: where its rows and fields end, and where its table starts.

mod dialect;
mod layout;
mod rows;
mod sniff;

pub use dialect::Dialect;
pub use layout::{Layout, unnamed};
pub use rows::Cells;
