//! Other libraries' arrays on a card, and results for them.
//!
//! All of it moves on CUDA's legacy default stream, which is therefore the stream that a producer
//! must order its work before.

use std::ffi::c_void;
use std::ops::Range;

use cudarc::driver::result::{self, stream::null};

use super::Cuda;
use crate::Error;
use crate::card::{Card, Strided};
use crate::device::Memory;
use crate::kernel::TILE_THREADS;

const MAX_AXES: usize = 32;

/// Moves one element for each thread between packed rows and a strided array.
const SOURCE: &str = r#"
typedef unsigned long long u64;
struct Move { char* packed; char* strided; u64 first, rows, width, packs, axes, len[32]; long long stride[32]; };
template <typename T> __device__ void move(char* to, const char* from) { *(T*)to = *(const T*)from; }
extern "C" __global__ void move_rows(Move job) {
    u64 width = job.width;
    for (u64 row = (u64)blockIdx.x * blockDim.x + threadIdx.x; row < job.rows; row += (u64)gridDim.x * blockDim.x) {
        char* element = job.strided;
        u64 rest = job.first + row;
        for (u64 axis = job.axes; --axis > 0; rest /= job.len[axis]) {
            element += (long long)(rest % job.len[axis]) * job.stride[axis];
        }
        element += (long long)rest * job.stride[0];
        char* to = job.packs ? job.packed + row * width : element;
        const char* from = job.packs ? element : job.packed + row * width;
        if ((u64)element & (width - 1)) { for (u64 byte = 0; byte < width; byte++) to[byte] = from[byte]; }
        else if (width == 8) move<u64>(to, from);
        else if (width == 4) move<unsigned>(to, from);
        else if (width == 2) move<unsigned short>(to, from);
        else move<char>(to, from);
    }
}"#;

/// The kernel's parameter.
#[repr(C)]
struct Move {
    packed: u64,
    strided: u64,
    first: u64,
    rows: u64,
    width: u64,
    packs: u64,
    axes: u64,
    len: [u64; MAX_AXES],
    stride: [i64; MAX_AXES],
}

impl Card for Cuda {
    fn allocate(&self, size: usize) -> Result<Memory, Error> {
        self.blocks.take(size)
    }

    fn wait_for_all(&self) -> Result<(), Error> {
        self.context.enter(|| Ok(result::ctx::synchronize()?))
    }

    unsafe fn read(&self, address: u64, out: &mut [u8]) -> Result<(), Error> {
        // SAFETY: as the caller promises.
        (self.context).enter(|| Ok(unsafe { result::memcpy_dtoh_sync(out, address) }?))
    }

    unsafe fn copy(
        &self,
        packed: &Memory,
        array: &Strided,
        rows: Range<usize>,
        packs: bool,
    ) -> Result<(), Error> {
        if !(1..=MAX_AXES).contains(&array.axes.len()) {
            return Err(Error::Unsupported(format!(
                "an array has over {MAX_AXES} axes"
            )));
        }
        let start = || {
            if array.is_packed() {
                let ends = [packed.start, array.address_of(rows.start)];
                let [to, from] = if packs { ends } else { [ends[1], ends[0]] };
                let size = rows.len() * array.width;
                // SAFETY: as the caller promises.
                return Ok(unsafe { result::memcpy_dtod_async(to, from, size, null()) }?);
            }
            let axis = |axis: usize| array.axes.get(axis).copied().unwrap_or_default();
            let mut job = Move {
                packed: packed.start,
                strided: array.address,
                first: rows.start as u64,
                rows: rows.len() as u64,
                width: array.width as u64,
                packs: packs.into(),
                axes: array.axes.len() as u64,
                len: std::array::from_fn(|at| axis(at).0 as u64),
                stride: std::array::from_fn(|at| axis(at).1 as i64),
            };
            let compile = || self.compiler.load(SOURCE, "move_rows");
            let mover = self.mover.get_or_init(compile).clone()?;
            let tiles = rows.len().div_ceil(TILE_THREADS).clamp(1, 1 << 16) as u32;
            // SAFETY: this is the kernel's parameter, and it touches only the rows promised.
            unsafe { mover.start(tiles, &mut [(&raw mut job).cast::<c_void>()], null()) }
        };
        self.context
            .enter(|| start().and_then(|()| self.run_on(null(), &[])))
    }
}
