//! Files as tables, on disk and in S3.

mod advice;
mod columns;
pub(crate) mod location;
mod paths;
mod quotes;
pub(crate) mod table;

pub(crate) use advice::advice;
pub(crate) use paths::read_paths_as_tables;
pub(crate) use table::scanned;
