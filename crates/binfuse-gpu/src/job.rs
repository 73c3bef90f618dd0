//! A program made ready for one device.

use std::ops::Range;

use binfuse_plan::program::Program;
use cubecl::server::Handle;

use crate::Error;
use crate::device::{Device, Pending};
use crate::kernel::{self, Kernel, Launch, TILE_ROWS};
use crate::rows::{Layout, column_bytes};
use crate::tables::{DeviceTable, Use};

/// A program that passed the device's check, with its tables in place.
pub struct Job<'a> {
    device: &'a dyn Device,
    pub program: &'a Program,
    kernel: Kernel,
    tables: Vec<(Use, DeviceTable)>,
}

/// Some of a job's rows on the device, with room for their outputs.
pub struct Chunk {
    layout: Layout,
    pub outputs: Handle,
    launch: Launch,
}

impl<'a> Job<'a> {
    /// Prepares for chunks of up to `rows` rows.
    pub fn new(device: &'a dyn Device, program: &'a Program, rows: usize) -> Result<Self, Error> {
        device.limits().check(program, rows)?;
        let tables = Use::all(&program.steps).into_iter();
        let tables = tables.map(|table| Ok((table, table.on(device, program)?)));
        Ok(Self {
            device,
            program,
            kernel: Kernel::new(program, device.limits()),
            tables: tables.collect::<Result<_, Error>>()?,
        })
    }

    /// Sends a range of rows that starts on a tile.
    pub fn upload(&self, rows: Range<usize>) -> Result<Chunk, Error> {
        self.chunk(rows.len(), |layout| {
            let parts = layout.columns.parts(column_bytes(self.program, &rows)?);
            self.device.upload(layout.columns.size, &parts)
        })
    }

    /// A chunk whose buffer of columns comes from `fill`.
    pub fn chunk(
        &self,
        rows: usize,
        fill: impl FnOnce(&Layout) -> Result<Handle, Error>,
    ) -> Result<Chunk, Error> {
        // A launch takes at least one tile.
        let padded_rows = rows.max(1);
        let layout = Layout::of(self.program, padded_rows);
        let columns = fill(&layout)?;
        let outputs = self.device.allocate(layout.outputs.size)?;
        let tables = self.tables.iter().map(|(_, table)| table.buffer.clone());
        let launch = Launch {
            kernel: self.kernel.clone(),
            buffers: [columns, outputs.clone()]
                .into_iter()
                .chain(tables)
                .collect(),
            arguments: kernel::arguments(self.program, &layout, &self.tables),
            tiles: padded_rows.div_ceil(TILE_ROWS) as u32,
        };
        Ok(Chunk {
            layout,
            outputs,
            launch,
        })
    }

    pub fn launch(&self, chunk: &Chunk) -> Result<Pending, Error> {
        self.device.launch(chunk.launch.clone())
    }

    /// Fills one slice per output from a chunk whose launch has ended.
    pub fn download<'o>(
        &self,
        chunk: &Chunk,
        outputs: impl IntoIterator<Item = &'o mut [u8]>,
    ) -> Result<(), Error> {
        let mut parts = chunk.layout.outputs.parts(outputs);
        self.device.download(&chunk.outputs, &mut parts)
    }
}
