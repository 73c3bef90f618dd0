//! The `binfuse` command, run as a user would. This is one binary, because each takes long to link.

#![allow(clippy::unwrap_used, clippy::panic)]

#[cfg(feature = "cluster")]
mod cluster;
mod columns;
mod examples;
mod limits;
mod messages;
mod options;
mod parameters;
mod place;
mod proxy;
mod reading;
mod s3;
mod spilling;
mod spreadsheets;
mod writing;
