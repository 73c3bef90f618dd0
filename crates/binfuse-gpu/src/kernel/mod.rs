//! The CubeCL kernels: one for each program, and two that build search indexes.
//!
//! A number is held as unsigned bits, and becomes a float only for the instruction that rounds it.

mod arguments;
mod arithmetic;
mod code;
mod indexing;
mod memory;
mod order;
mod search;
mod steps;

use std::sync::Arc;

use binfuse_plan::program::{Lane, Storage};
use cubecl::ir::{StorageType, Type};
use cubecl::prelude::{
    CubeDim, CubeKernel, KernelDefinition, KernelId, KernelMetadata, KernelSettings,
};

use crate::device::Memory;
use crate::limits::Dialect;
pub use arguments::{argument_count, arguments};
pub use code::WORD;
use code::{Code, LONG, Value};
pub use indexing::Indexing;
pub use steps::Steps;

/// Four 32-bit rows are the widest single load.
const THREAD_ROWS: usize = 4;
pub const TILE_THREADS: usize = 256;

/// The rows of one block of threads.
pub const TILE_ROWS: usize = THREAD_ROWS * TILE_THREADS;

/// One step's result in a thread.
type Rows<'a> = [Value<'a>; THREAD_ROWS];

/// The bits that a lane takes in an argument or a key.
pub fn width(lane: Lane) -> u32 {
    Storage::from(lane).bits().max(32) as u32
}

fn bits_type(lane: Lane) -> Type {
    if width(lane) == 64 { LONG } else { WORD }
}

/// Takes the next arguments as the bits of one number.
fn number(code: &Code, lane: Lane) -> Value<'_> {
    let words: Vec<_> = (0..width(lane) / 32).map(|_| code.argument()).collect();
    memory::join(&words)
}

pub fn settings() -> KernelSettings {
    KernelSettings::default()
        .cube_dim(CubeDim::new_1d(TILE_THREADS as u32))
        .kernel_name("binfuse_program")
}

/// A kernel with all that it runs on.
///
/// It stays inside its buffers without checking. Columns and outputs are padded to whole tiles, a
/// gather clamps its position, and a search clamps its key to the index, whose entries point
/// inside it even if the edges are out of order. Its loops go down that tree or halve a range.
#[derive(Clone)]
pub struct Launch {
    pub kernel: Kernel,
    pub buffers: Vec<Memory>,
    pub arguments: Vec<u32>,
    pub tiles: u32,
}

/// What a kernel does, without its values. Each distinct one is compiled once.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kernel {
    Steps(Arc<Steps>),
    Indexing(Indexing, Lane, Dialect),
}

impl KernelMetadata for Kernel {
    fn id(&self) -> KernelId {
        KernelId::new::<Self>()
            .cube_dim(settings().cube_dim)
            .info(self.clone())
    }

    fn address_type(&self) -> StorageType {
        WORD.storage_type()
    }
}

impl CubeKernel for Kernel {
    fn define(&self) -> KernelDefinition {
        let dialect = match self {
            Self::Steps(steps) => steps.dialect,
            Self::Indexing(_, _, dialect) => *dialect,
        };
        let code = Code::new(dialect);
        match self {
            Self::Steps(steps) => steps.write(&code),
            Self::Indexing(stage, lane, _) => stage.write(&code, *lane),
        }
        code.finish(settings())
    }
}
