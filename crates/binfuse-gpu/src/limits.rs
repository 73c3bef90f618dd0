//! What a device can do, and the one check of a program against it.

use binfuse_plan::program::{Binary, Lane, Op, Program, Step, Unary};

use crate::Error;
use crate::index::MOST_EDGES;
use crate::kernel::{self, Steps, TILE_ROWS, width};
use crate::rows::{CHUNK_BYTES, Layout};
use crate::tables::Use;

/// Every step is written out for each of a thread's rows, and compile time grows faster than
/// the code does.
const MOST_STEPS: usize = 1024;

/// CUDA passes 4 KiB to a kernel.
pub const MOST_ARGUMENT_BYTES: usize = 4096;

/// For each buffer, CubeCL passes a pointer and two lengths.
const ARGUMENT_BYTES_PER_BUFFER: usize = 16;

/// The kernel counts 32-bit words in 32 bits.
const MOST_ADDRESSABLE_BYTES: u64 = 4 << 32;

/// A thread's number, times the two loads that 64-bit rows take, fits 32 bits.
const MOST_TILES: usize = 1 << 23;

/// What a kernel may rely on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dialect {
    /// Whether a buffer of words can also be read and written several words at a time.
    pub has_vector_access: bool,
    /// Whether any address can be a buffer. If not, all columns share one and all outputs another.
    pub has_addresses: bool,
    /// Whether floats follow IEEE 754, with its NaNs and denormals.
    pub has_exact_floats: bool,
}

/// A device's abilities.
#[derive(Clone, Debug)]
pub struct Limits {
    pub dialect: Dialect,
    has_64_bit_integers: bool,
    has_64_bit_floats: bool,
    most_buffers: usize,
    pub most_tiles: usize,
    pub most_buffer_bytes: usize,
}

impl Limits {
    #[cfg(feature = "cuda")]
    pub fn cuda() -> Self {
        Self {
            dialect: Dialect {
                has_vector_access: true,
                has_addresses: true,
                has_exact_floats: true,
            },
            has_64_bit_integers: true,
            has_64_bit_floats: true,
            most_buffers: usize::MAX,
            most_tiles: MOST_TILES,
            most_buffer_bytes: usize::try_from(MOST_ADDRESSABLE_BYTES).unwrap_or(usize::MAX),
        }
    }

    #[cfg(feature = "wgpu")]
    pub fn of(properties: &cubecl::ir::DeviceProperties) -> Self {
        use cubecl::ir::{ElemType, FloatKind, UIntKind};

        let memory = &properties.memory;
        let page = memory.max_page_size.min(MOST_ADDRESSABLE_BYTES);
        Self {
            dialect: Dialect {
                has_vector_access: properties.features.memory_reinterpret,
                has_addresses: false,
                has_exact_floats: false,
            },
            has_64_bit_integers: properties.supports_type(ElemType::UInt(UIntKind::U64)),
            has_64_bit_floats: properties.supports_type(ElemType::Float(FloatKind::F64)),
            most_buffers: properties.hardware.max_bindings as usize,
            most_tiles: (properties.hardware.max_cube_count.0 as usize).min(MOST_TILES),
            most_buffer_bytes: usize::try_from(page - page % memory.alignment)
                .unwrap_or(usize::MAX),
        }
    }

    /// Refuses a program that the device cannot run on `rows` rows in one launch.
    pub fn check(&self, program: &Program, kernel: &Steps, rows: usize) -> Result<(), Error> {
        let within = |what: &str, needed: usize, most: usize| {
            if needed <= most {
                return Ok(());
            }
            let reason = format!("the program needs {needed} {what}, and the GPU allows {most}");
            Err(Error::Unsupported(reason))
        };
        let lacks = |what: &str| Err(Error::Unsupported(format!("the GPU has no {what}")));

        let steps = &program.steps;
        within("steps", steps.len(), MOST_STEPS)?;
        let is_wide = steps.iter().any(|step| width(step.lane) == 64)
            || program
                .outputs
                .iter()
                .any(|output| output.storage.bits() == 64);
        if is_wide && !self.has_64_bit_integers {
            return lacks("64-bit types");
        }
        if !self.has_64_bit_floats && steps.iter().any(|step| computes_in_f64(step, steps)) {
            return lacks("64-bit float arithmetic");
        }

        let buffers = kernel.buffer_count();
        within("buffers", buffers, self.most_buffers)?;
        let words = kernel::argument_count(program, kernel).next_multiple_of(2);
        let arguments = words * size_of::<u32>() + buffers * ARGUMENT_BYTES_PER_BUFFER;
        within("bytes of arguments", arguments, MOST_ARGUMENT_BYTES)?;
        for &table in &kernel.tables {
            if let Use::Search(edges) = table {
                within("edges", program.tables[edges].column.len, MOST_EDGES)?;
            }
            within(
                "bytes for one table",
                table.least_bytes(program),
                self.most_buffer_bytes,
            )?;
        }

        let row_bytes = |rows| Layout::of(kernel, rows).largest_buffer();
        within(
            "bytes for a tile of rows",
            row_bytes(TILE_ROWS),
            CHUNK_BYTES,
        )?;
        within("tiles of rows", rows.div_ceil(TILE_ROWS), self.most_tiles)?;
        within(
            "bytes for its rows",
            row_bytes(rows),
            self.most_buffer_bytes,
        )
    }
}

/// Whether a step needs the device's `f64`. The rest treat floats as bits.
fn computes_in_f64(step: &Step, steps: &[Step]) -> bool {
    match step.op {
        Op::Convert(x) => step.lane == Lane::F64 || steps[x.0].lane == Lane::F64,
        Op::Binary(Binary::Minimum | Binary::Maximum, ..) => false,
        Op::Binary(..) | Op::Unary(Unary::SquareRoot, _) | Op::Polynomial { .. } => {
            step.lane == Lane::F64
        }
        _ => false,
    }
}
