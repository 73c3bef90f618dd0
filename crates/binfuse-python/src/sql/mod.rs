//! binfuse's SQL session, and the functions for the `datafusion` package.

mod foreign;
mod rows;
mod runtime;
mod session;
mod streamed;

pub use foreign::datafusion_functions;
pub use rows::Rows;
pub use session::{Session, remove_leftovers};
