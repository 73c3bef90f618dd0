//! A program made ready for one device.

use std::ops::Range;
use std::sync::Arc;

use binfuse_plan::program::{Program, Storage};

use crate::Error;
use crate::device::{Device, Memory};
use crate::kernel::{self, Kernel, Launch, Steps, TILE_ROWS};
use crate::rows::{CHUNK_BYTES, Layout, byte_count, rows_within};
use crate::tables::DeviceTable;
use crate::threads::in_parallel;

/// A program that passed the device's check, with its tables in place.
pub struct Job<'a> {
    pub device: &'a dyn Device,
    pub program: &'a Program,
    pub kernel: Arc<Steps>,
    tables: Vec<DeviceTable>,
}

impl<'a> Job<'a> {
    /// Prepares for launches of up to `rows` rows.
    pub fn new(device: &'a dyn Device, program: &'a Program, rows: usize) -> Result<Self, Error> {
        let kernel = Steps::new(program, device.limits().dialect);
        Self::with_kernel(device, program, kernel, rows)
    }

    /// Prepares to [stream](Self::stream).
    pub fn for_host(device: &'a dyn Device, program: &'a Program) -> Result<Self, Error> {
        let kernel = Steps::new(program, device.limits().dialect).with_narrow_counts();
        Self::with_kernel(device, program, kernel, TILE_ROWS)
    }

    fn with_kernel(
        device: &'a dyn Device,
        program: &'a Program,
        kernel: Steps,
        rows: usize,
    ) -> Result<Self, Error> {
        device.limits().check(program, &kernel, rows)?;
        let tables = kernel.tables.iter().map(|table| table.on(device, program));
        Ok(Self {
            device,
            program,
            tables: tables.collect::<Result<_, _>>()?,
            kernel: Arc::new(kernel),
        })
    }

    /// A launch on some rows, whose columns and outputs start at these places and are padded to
    /// whole tiles. Without addresses, they share two buffers.
    pub fn launch(&self, rows: Range<usize>, columns: &[Memory], outputs: &[Memory]) -> Launch {
        let most = match self.kernel.dialect.has_addresses {
            true => usize::MAX,
            false => 1,
        };
        let buffers = columns.iter().take(most).chain(outputs.iter().take(most));
        let tables = self.tables.iter().map(|table| &table.buffer);
        let runs = [columns, outputs].concat();
        Launch {
            kernel: Kernel::Steps(self.kernel.clone()),
            buffers: buffers.chain(tables).cloned().collect(),
            arguments: kernel::arguments(
                self.program,
                &self.kernel,
                &self.tables,
                &runs,
                rows.start,
            ),
            tiles: rows.len().div_ceil(TILE_ROWS).max(1) as u32,
        }
    }

    /// A launch on the two buffers of a layout.
    pub fn launch_packed(
        &self,
        rows: Range<usize>,
        layout: &Layout,
        buffers: [&Memory; 2],
    ) -> Launch {
        let columns = layout.columns.places(buffers[0]);
        self.launch(rows, &columns, &layout.outputs.places(buffers[1]))
    }

    /// Runs on columns in host memory. Each thread takes one chunk at a time up, through the
    /// kernel and down, so with several threads the three overlap.
    pub fn stream(&self, rows: usize, outputs: Vec<&mut [u8]>) -> Result<(), Error> {
        let most_rows = self.device.limits().most_tiles.saturating_mul(TILE_ROWS);
        let chunk_rows = rows_within(&self.kernel, CHUNK_BYTES).min(most_rows);
        let mut tasks: Vec<_> = (0..rows)
            .step_by(chunk_rows)
            .map(|start| (start..rows.min(start + chunk_rows), Vec::new()))
            .collect();
        for (bytes, output) in outputs.into_iter().zip(&self.program.outputs) {
            let bytes = (bytes.get_mut(..byte_count(output.storage, rows)))
                .ok_or_else(|| Error::Failed(format!("an output has no room for {rows} rows")))?;
            let chunks = bytes.chunks_mut(byte_count(output.storage, chunk_rows));
            for ((_, places), chunk) in tasks.iter_mut().zip(chunks) {
                places.push(chunk);
            }
        }
        in_parallel(tasks, |(rows, mut outputs)| {
            let layout = Layout::of(&self.kernel, rows.len());
            self.device.round_trip(
                &layout,
                &layout.parts(self.program, &self.kernel, &rows)?,
                &|up, down| self.launch_packed(rows.clone(), &layout, [up, down]),
                &mut |bytes| self.unpack(&layout, bytes, rows.len(), &mut outputs),
            )
        })
    }

    /// Fills one slice per output from the bytes of a launch's buffer.
    pub fn unpack(&self, layout: &Layout, bytes: &[u8], rows: usize, outputs: &mut [&mut [u8]]) {
        for (number, output) in outputs.iter_mut().enumerate() {
            let storage = self.kernel.outputs[number].storage;
            let sent = &bytes[layout.outputs.offsets[number]..][..byte_count(storage, rows)];
            if sent.len() == output.len() {
                output.copy_from_slice(sent);
            } else {
                for (wide, count) in output.as_chunks_mut().0.iter_mut().zip(sent.as_chunks().0) {
                    *wide = u64::from(u32::from_le_bytes(*count)).to_le_bytes();
                }
            }
            // The spare bits of a bitmap were computed from padding.
            if let (Storage::Bool, used @ 1.., Some(last)) = (storage, rows % 8, output.last_mut())
            {
                *last &= (1 << used) - 1;
            }
        }
    }
}
