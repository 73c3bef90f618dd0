//! Runs a program on arrays that other libraries keep on a CUDA card.
//!
//! CubeCL cannot adopt their memory, so rows are copied on the card into its buffers and out again.

use std::sync::Arc;

use binfuse_plan::program::{Op, Program};

use crate::Gpu;
use crate::error::{Error, contain};
use crate::job::Job;

pub(crate) const MAX_AXES: usize = 32;

/// An array on a card. Its rows are its elements, with the last axis fastest.
#[derive(Clone, Debug)]
pub struct Strided {
    /// The first element. Zero makes a column of 64-bit row numbers.
    pub address: u64,
    /// The bytes of an element: 1, 2, 4 or 8.
    pub width: usize,
    /// Each axis' length, and its stride in bytes.
    pub axes: Vec<(usize, isize)>,
}

impl Strided {
    pub(crate) fn rows(&self) -> usize {
        self.axes.iter().map(|(len, _)| len).product()
    }

    pub(crate) fn is_packed(&self) -> bool {
        self.address != 0 && matches!(self.axes[..], [(_, stride)] if stride == self.width as isize)
    }
}

/// The memory of a card, by address.
pub(crate) trait Card {
    fn allocate(&self, size: usize) -> Result<u64, Error>;

    /// # Safety
    /// `address` came from `allocate`, and is not used again.
    unsafe fn free(&self, address: u64);

    /// # Safety
    /// `address` starts `out.len()` bytes of this card's memory.
    unsafe fn download(&self, address: u64, out: &mut [u8]) -> Result<(), Error>;

    /// Copies an array's elements to `packed` if `packs`, and otherwise from there.
    ///
    /// # Safety
    /// Both are in this card's memory, and `packed` has room for all the elements.
    unsafe fn copy(&self, packed: u64, array: &Strided, packs: bool) -> Result<(), Error>;
}

pub(crate) fn not_cuda() -> Error {
    Error::Unsupported("only CUDA shares memory with other libraries".into())
}

/// Memory on a card, outside CubeCL's pools, which other libraries may borrow.
pub struct CardMemory {
    gpu: Arc<Gpu>,
    address: u64,
}

impl CardMemory {
    /// Allocates without writing.
    pub fn new(gpu: Arc<Gpu>, size: usize) -> Result<Self, Error> {
        let address = gpu.device.card()?.allocate(size)?;
        Ok(Self { gpu, address })
    }

    /// Where it starts.
    pub fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for CardMemory {
    fn drop(&mut self) {
        if let Ok(card) = self.gpu.device.card() {
            // SAFETY: this is the one owner of the allocation.
            unsafe { card.free(self.address) };
        }
    }
}

impl Gpu {
    /// Runs a program whose columns are on the card, and writes its first output there. The
    /// program's own columns give only their storage.
    ///
    /// # Safety
    /// Every array is in this card's memory, has as many rows as `out`, and has the width of its
    /// column or output. Work that writes them is ordered before CUDA's legacy default stream.
    pub unsafe fn run_on_card(
        &self,
        program: &Program,
        columns: &[Strided],
        out: &Strided,
    ) -> Result<(), Error> {
        let (card, rows) = (self.device.card()?, out.rows());
        contain(|| {
            let job = Job::new(&*self.device, program, rows)?;
            let chunk = job.chunk(rows, |layout| {
                let buffer = self.device.allocate(layout.columns.size)?;
                let start = self.device.address_of(&buffer)?;
                let loaded = program.steps.iter().filter_map(|step| match step.op {
                    Op::Load(column) => Some(&columns[column]),
                    _ => None,
                });
                for (column, offset) in loaded.zip(&layout.columns.offsets) {
                    // SAFETY: the layout leaves room for the rows, and the caller vouches for the array.
                    unsafe { card.copy(start + *offset as u64, column, true) }?;
                }
                Ok(buffer)
            })?;
            job.launch(&chunk)?.wait()?;
            // SAFETY: the first output starts its buffer, which `chunk` keeps.
            unsafe { card.copy(self.device.address_of(&chunk.outputs)?, out, false) }
        })
    }

    /// Copies an array's elements to the host.
    ///
    /// # Safety
    /// As for [`Gpu::run_on_card`].
    pub unsafe fn read_from_card(
        self: &Arc<Self>,
        array: &Strided,
        out: &mut [u8],
    ) -> Result<(), Error> {
        let size = array.rows() * array.width;
        let (card, packed) = (self.device.card()?, CardMemory::new(self.clone(), size)?);
        // SAFETY: `packed` holds `size` bytes, and the caller vouches for the array.
        unsafe {
            card.copy(packed.address, array, true)?;
            card.download(packed.address, &mut out[..size])
        }
    }
}
