//! The syntax of JSON: objects one after another, or in one array.
//!
//! serde_json checks the text and gives each value as it is written, so no number is rounded on the
//! way to its column.

mod boundaries;
mod columns;
mod values;

pub use boundaries::Boundaries;
pub use columns::Reader;
pub use values::{Kind, Members, items, kind_of, rows};
