//! Files as tables, on disk and in S3.
//!
//! `paths` makes a `table` of the files that a `location` lists. A `scan` leaves out the partitions
//! that its filters exclude, and reads the rest as `text` or, for Parquet and Arrow, as `typed`.
//! `statement` holds what lasts for one statement, and runs it again if its types were too narrow.

mod advice;
#[cfg(feature = "codec")]
pub mod codec;
pub(crate) mod keys;
mod letter_case;
pub(crate) mod location;
mod meaning;
mod paths;
mod pipes;
mod scan;
mod source;
mod statement;
pub(crate) mod table;
mod text;
mod typed;

pub(crate) use advice::advice;
pub(crate) use paths::{ZONED_COLUMNS, read_paths_as_tables};
pub(crate) use statement::{Delivery, check_plan, open_tables, run_statement};
pub(crate) use table::scanned;
pub(crate) use text::choice;
