//! Reading and writing files, on disk and in S3.

mod checks;
mod output;
mod paths;
mod staging;
mod stores;
mod upload;

pub use checks::{check_inputs, scanned};
pub use output::Output;
pub use paths::read_paths_as_tables;
pub use staging::remove_leftovers;
pub use stores::{forget_listings, runtime};
