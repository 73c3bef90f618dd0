//! Output that appears whole or not at all, on disk and in S3.

mod clauses;
mod output;
mod parquet_types;
mod replacement;
mod sink;
mod staging;
pub(crate) mod upload;

pub(crate) use clauses::amend;
pub(crate) use output::Output;
pub use staging::remove_leftovers;
