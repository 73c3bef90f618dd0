//! binfuse's own SQL session, which the command and the Python package both run.
//!
//! ```
//! use binfuse_sql::{Options, Parameter, Parameters, Session};
//! use futures::TryStreamExt;
//!
//! # tokio::runtime::Runtime::new()?.block_on(async {
//! let session = Session::new(Options::default())?;
//! let age = Parameters::from_iter([("age".to_owned(), Parameter::Typed(40_i64.into()))]);
//! for statement in session.split("SELECT bucketize($age, [17, 64])")? {
//!     let batches: Vec<_> = session.execute(&statement, &age).await?.try_collect().await?;
//!     assert_eq!(batches[0].num_rows(), 1);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(()) })?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod compat;
pub mod failure;
mod memory;
mod parameters;
mod prepared;
mod read;
mod session;
mod slow_links;
mod stores;
pub mod streams;
mod views;
mod wording;
mod write;

pub use binfuse_datafusion::sql::Statement;
pub use compat::functions::window_order::without_reverse;
pub use compat::physical::wrapping_rules;
pub use memory::{parse_bytes, with_own_pool};
pub use parameters::{Parameter, Parameters};
#[cfg(feature = "codec")]
pub use read::codec;
pub use session::{Execution, Options, STACK_BYTES, Session};
pub use stores::runtime;
pub use write::remove_leftovers;
