//! Keeps tables and their search indexes on a device.

use std::sync::{Mutex, PoisonError};

use binfuse_plan::program::{Op, Program, Step};
use cubecl::server::Handle;

use crate::Error;
use crate::device::{Device, Part};
use crate::index::{self, Header, Index};
use crate::rows::byte_count;

/// One of a program's tables in the form that a step reads. Each takes a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Use {
    Search(usize),
    Gather(usize),
}

/// A table on a device. One that is gathered from has no header.
#[derive(Clone)]
pub struct DeviceTable {
    pub buffer: Handle,
    pub header: Option<Header>,
}

/// What a table carries for one device. A failed upload leaves its place empty, to be tried again.
#[derive(Default)]
struct Copies {
    searched: Mutex<Option<DeviceTable>>,
    gathered: Mutex<Option<DeviceTable>>,
}

impl Use {
    pub fn of(op: Op) -> Option<Self> {
        match op {
            Op::Search { table, .. } => Some(Self::Search(table)),
            Op::Gather { table, .. } => Some(Self::Gather(table)),
            _ => None,
        }
    }

    /// The distinct uses, in the order of their buffers.
    pub fn all(steps: &[Step]) -> Vec<Self> {
        let mut uses: Vec<_> = steps.iter().filter_map(|step| Self::of(step.op)).collect();
        uses.sort_unstable();
        uses.dedup();
        uses
    }

    /// The size of the smallest buffer that serves.
    pub fn least_bytes(self, program: &Program) -> usize {
        match self {
            Self::Search(table) => index::least_bytes(&program.tables[table].column),
            Self::Gather(table) => {
                let column = &program.tables[table].column;
                byte_count(column.storage, column.len).next_multiple_of(size_of::<u32>())
            }
        }
    }

    /// The device's copy, made by the first caller while the others wait.
    pub fn on(self, device: &dyn Device, program: &Program) -> Result<DeviceTable, Error> {
        let (Self::Search(table) | Self::Gather(table)) = self;
        // Devices are never closed, so an address names one for good.
        let owner = std::ptr::from_ref(device).addr();
        let copies = program.tables[table].derived(owner, Copies::default);
        let place = match self {
            Self::Search(_) => &copies.searched,
            Self::Gather(_) => &copies.gathered,
        };
        let mut place = place.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(copy) = &*place {
            return Ok(copy.clone());
        }

        let column = &program.tables[table].column;
        if column.len == 0 {
            return Err(Error::Failed("a program reads an empty table".into()));
        }
        let upload = |size, bytes| device.upload(size, &[Part { offset: 0, bytes }]);
        let copy = match self {
            Self::Search(_) => {
                let index = Index::build(column, device.limits().most_buffer_bytes);
                let bytes = bytemuck::cast_slice(&index.words);
                DeviceTable {
                    buffer: upload(bytes.len(), bytes)?,
                    header: Some(index.header),
                }
            }
            Self::Gather(_) => {
                let bytes = &column.bytes[..byte_count(column.storage, column.len)];
                DeviceTable {
                    buffer: upload(self.least_bytes(program), bytes)?,
                    header: None,
                }
            }
        };
        Ok(place.insert(copy).clone())
    }
}
