//! The files between stages, in Ballista's formats. Each holds what one partition of a stage gave.

mod compact;
mod fetch;
mod read_exec;
mod write;

pub use fetch::fetch;
pub use read_exec::{Inputs, ShuffleReadExec};
pub use write::ShuffleWriter;

/// Part of a file's path. Every job has one stage.
const STAGE_ID: usize = 1;

/// Tells the files of a stage apart, even if a partition is computed twice.
pub fn file_id(task: usize, partition: usize, partitions: usize) -> usize {
    task * partitions + partition
}

pub fn partition_of(file_id: u64, partitions: usize) -> usize {
    (file_id % partitions as u64) as usize
}
