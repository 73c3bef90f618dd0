//! Keeps tables and their search indexes on a device.

use std::sync::{Arc, Mutex, PoisonError};

use arrow::buffer::Buffer;
use binfuse_plan::program::{Column, Op, Program, Step, Storage, Table};

use crate::Error;
use crate::device::{Device, Memory, Part};
use crate::index::{self, Header};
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
    pub buffer: Memory,
    pub header: Option<Header>,
}

/// What a table carries for one device. A failed upload leaves its place empty, to be tried again.
#[derive(Default)]
struct Copies {
    searched: Mutex<Option<DeviceTable>>,
    gathered: Mutex<Option<DeviceTable>>,
    /// The values of a table that has none on the host.
    resident: Option<Memory>,
}

/// Devices are never closed, so an address names one for good.
fn identity(device: &dyn Device) -> usize {
    std::ptr::from_ref(device).addr()
}

/// A table whose values are on this device only.
pub fn resident(device: &dyn Device, values: Memory, storage: Storage, len: usize) -> Arc<Table> {
    let table = Table::new(Column {
        storage,
        bytes: Buffer::default(),
        len,
    });
    table.derived(identity(device), || Copies {
        resident: Some(values),
        ..Copies::default()
    });
    table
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
        let copies = program.tables[table].derived(identity(device), Copies::default);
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
        let (buffer, header) = match (self, &copies.resident) {
            (Self::Search(_), resident) => {
                let (index, header) = index::build(device, column, resident.as_ref())?;
                (index, Some(header))
            }
            (Self::Gather(_), Some(values)) => (values.clone(), None),
            (Self::Gather(_), None) => {
                let bytes = &column.bytes[..byte_count(column.storage, column.len)];
                let values = [Part { offset: 0, bytes }];
                (device.upload(self.least_bytes(program), &values)?, None)
            }
        };
        let copy = DeviceTable { buffer, header };
        Ok(place.insert(copy).clone())
    }
}
