//! Output that appears whole or not at all, on disk and in S3.

mod clauses;
mod null_keys;
mod output;
mod staging;
pub(crate) mod upload;

pub(crate) use clauses::amend;
pub(crate) use output::Output;
pub use staging::remove_leftovers;
