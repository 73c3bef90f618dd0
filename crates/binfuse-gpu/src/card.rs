//! Runs a program on arrays that other libraries keep on a CUDA card.
//!
//! The kernel reads and writes a contiguous, aligned array where it lies. Any other, and the rows
//! after the last whole tile, go through a buffer on the card.

use std::ops::Range;
use std::sync::Arc;

use binfuse_plan::program::{Program, Storage, Table};

use crate::Gpu;
use crate::device::Memory;
use crate::error::{Error, contain};
use crate::job::Job;
use crate::kernel::TILE_ROWS;
use crate::tables;

/// The widest load or store.
const ALIGNMENT: u64 = 16;

/// The most rows in one launch, if all arrays are used where they lie, and otherwise.
const MOST_ROWS: usize = 1 << 30;
const MOST_COPIED_ROWS: usize = 1 << 24;

/// An array on a card. Its rows are its elements, with the last axis fastest.
#[derive(Clone, Debug)]
pub struct Strided {
    /// The first element.
    pub address: u64,
    /// The bytes of an element: 1, 2, 4 or 8.
    pub width: usize,
    /// Each axis' length, and its stride in bytes. There is at least one.
    pub axes: Vec<(usize, isize)>,
}

impl Strided {
    /// The number of elements.
    pub fn rows(&self) -> usize {
        self.axes.iter().map(|(len, _)| len).product()
    }

    pub(crate) fn is_packed(&self) -> bool {
        matches!(self.axes[..], [(_, stride)] if stride == self.width as isize)
    }

    fn suits_kernel(&self) -> bool {
        self.is_packed() && self.address.is_multiple_of(ALIGNMENT)
    }

    /// Where a row of a packed array is.
    pub(crate) fn address_of(&self, row: usize) -> u64 {
        self.address + (row * self.width) as u64
    }
}

/// The memory of a card, by address.
pub(crate) trait Card {
    fn allocate(&self, size: usize) -> Result<Memory, Error>;

    /// Waits for the work of every library and stream.
    fn wait_for_all(&self) -> Result<(), Error>;

    /// # Safety
    /// `address` starts `out.len()` bytes of this card's memory.
    unsafe fn read(&self, address: u64, out: &mut [u8]) -> Result<(), Error>;

    /// Copies some of an array's rows to `packed` if `packs`, and otherwise from there.
    ///
    /// # Safety
    /// Both are in this card's memory, and both have room for the rows.
    unsafe fn copy(
        &self,
        packed: &Memory,
        array: &Strided,
        rows: Range<usize>,
        packs: bool,
    ) -> Result<(), Error>;

    /// A packed copy of an array, with room to read its last word.
    ///
    /// # Safety
    /// The array is in this card's memory.
    unsafe fn pack(&self, array: &Strided) -> Result<Memory, Error> {
        let size = array.rows().saturating_mul(array.width);
        let packed = self.allocate(size.saturating_add(size_of::<u32>()))?;
        // SAFETY: as the caller promises, and `packed` has room.
        unsafe { self.copy(&packed, array, 0..array.rows(), true) }?;
        Ok(packed)
    }

    /// Copies an array's elements to the host.
    ///
    /// # Safety
    /// The array is in this card's memory, and has `out.len()` bytes of elements.
    unsafe fn read_array(&self, array: &Strided, out: &mut [u8]) -> Result<(), Error> {
        // SAFETY: as the caller promises.
        unsafe {
            let packed = match array.is_packed() {
                true => Memory::borrowed(array.address),
                false => self.pack(array)?,
            };
            self.read(packed.start, out)
        }
    }
}

pub(crate) fn not_cuda() -> Error {
    Error::Unsupported("only CUDA shares memory with other libraries".into())
}

/// Memory on a card, which other libraries may borrow.
pub struct CardMemory {
    gpu: Arc<Gpu>,
    memory: Memory,
}

impl CardMemory {
    /// Allocates without writing.
    pub fn new(gpu: Arc<Gpu>, size: usize) -> Result<Self, Error> {
        let memory = contain(|| gpu.device.card()?.allocate(size))?;
        Ok(Self { gpu, memory })
    }

    /// Where it starts.
    pub fn address(&self) -> u64 {
        self.memory.start
    }
}

impl Drop for CardMemory {
    fn drop(&mut self) {
        // Whoever borrowed it may still have work queued on it. An error means that the context
        // is lost, and its memory with it.
        let _ = contain(|| self.gpu.device.card()?.wait_for_all());
    }
}

impl Gpu {
    /// Runs a program with one output on columns that are on the card, and writes it there. The
    /// program's own columns give only their storage, and [row numbers](crate::row_numbers) need
    /// no array.
    ///
    /// # Safety
    /// Every array is in this card's memory, has as many rows as `out`, and has the width of its
    /// column or output. Work that writes them is ordered before CUDA's legacy default stream.
    pub unsafe fn run_on_card(
        &self,
        program: &Program,
        columns: &[Option<&Strided>],
        out: &Strided,
    ) -> Result<(), Error> {
        let (card, rows) = (self.device.card()?, out.rows());
        contain(|| {
            let job = Job::new(&*self.device, program, rows.min(MOST_ROWS))?;
            let loaded = job.kernel.loaded().map(|(column, _)| columns[column]);
            let arrays: Vec<_> = (loaded.chain([Some(out)]).collect::<Option<_>>())
                .filter(|_| program.outputs.len() == 1)
                .ok_or_else(|| Error::Failed("the arrays do not match the program".into()))?;
            let step = match arrays.iter().all(|array| array.suits_kernel()) {
                true => MOST_ROWS,
                false => MOST_COPIED_ROWS,
            };
            let whole = rows - rows % TILE_ROWS;
            let chunks = (0..whole).step_by(step);
            let chunks = chunks.map(|start| start..whole.min(start + step));
            for chunk in chunks.chain((whole < rows).then_some(whole..rows)) {
                let padded = chunk.len().next_multiple_of(TILE_ROWS);
                let is_copied = |array: &Strided| padded > chunk.len() || !array.suits_kernel();
                let places = arrays.iter().map(|array| match is_copied(array) {
                    true => card.allocate(padded * array.width),
                    false => Ok(Memory::borrowed(array.address_of(chunk.start))),
                });
                let places = places.collect::<Result<Vec<_>, _>>()?;
                let (columns, outputs) = places.split_at(places.len() - 1);
                for (place, array) in columns.iter().zip(&arrays) {
                    if is_copied(array) {
                        // SAFETY: the place has room, and the caller vouches for the array.
                        unsafe { card.copy(place, array, chunk.clone(), true) }?;
                    }
                }
                self.device
                    .run(&[job.launch(chunk.clone(), columns, outputs)])?;
                if is_copied(out) {
                    // SAFETY: as above.
                    unsafe { card.copy(&outputs[0], out, chunk, false) }?;
                }
            }
            Ok(())
        })
    }

    /// A table for programs on this card, from a copy of an array that never leaves it. It may
    /// hold NaNs, which a search takes to be greatest.
    ///
    /// # Safety
    /// As for [`Gpu::run_on_card`], and the array has the width of `storage`.
    pub unsafe fn table_on_card(
        &self,
        array: &Strided,
        storage: Storage,
    ) -> Result<Arc<Table>, Error> {
        // SAFETY: as the caller promises.
        let values = contain(|| unsafe { self.device.card()?.pack(array) })?;
        Ok(tables::resident(
            &*self.device,
            values,
            storage,
            array.rows(),
        ))
    }

    /// Copies an array's elements to the host.
    ///
    /// # Safety
    /// As for [`Gpu::run_on_card`].
    pub unsafe fn read_from_card(&self, array: &Strided, out: &mut [u8]) -> Result<(), Error> {
        let size = array.rows() * array.width;
        // SAFETY: as the caller promises.
        contain(|| unsafe { self.device.card()?.read_array(array, &mut out[..size]) })
    }
}
