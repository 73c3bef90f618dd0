//! Reading and writing files, on disk and in S3.

mod clauses;
mod columns;
mod location;
mod null_keys;
mod output;
mod paths;
mod quotes;
mod staging;
mod stores;
mod table;
mod upload;

pub use clauses::amend;
pub use output::Output;
pub use paths::read_paths_as_tables;
pub use staging::remove_leftovers;
pub use stores::{forget_listings, runtime};
pub use table::scanned;
