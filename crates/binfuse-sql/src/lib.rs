//! binfuse's own SQL session, which the command and the Python package both run.

pub mod failure;
mod memory;
mod read;
mod session;
mod stores;
mod write;

pub use binfuse_datafusion::sql::Statement;
pub use memory::parse_bytes;
pub use session::{Execution, Options, Session};
pub use stores::runtime;
pub use write::remove_leftovers;
