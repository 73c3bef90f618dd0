//! Unrolls a program into one CubeCL kernel.
//!
//! Each thread takes a few consecutive rows through every step. A number is held as unsigned
//! bits, and becomes a float only for the instruction that rounds it.

mod arguments;
mod arithmetic;
mod code;
mod memory;
mod order;
mod search;

use std::array;
use std::sync::Arc;

use binfuse_plan::program::{Lane, Op, Output, Program, Slot, Step, Storage};
use cubecl::ir::{StorageType, Type};
use cubecl::prelude::{
    CubeDim, CubeKernel, KernelDefinition, KernelId, KernelMetadata, KernelSettings,
};
use cubecl::server::Handle;

use crate::limits::Limits;
use crate::tables::Use;
pub use arguments::{argument_count, arguments};
use arithmetic::{Arithmetic, convert};
pub use code::WORD;
use code::{Code, LONG, Value, Words};
use memory::{RowAccess, gather, join};
use search::Search;

/// Four 32-bit rows are the widest single load.
const THREAD_ROWS: usize = 4;
const TILE_THREADS: usize = 256;

/// The rows of one block of threads.
pub const TILE_ROWS: usize = THREAD_ROWS * TILE_THREADS;

/// The buffers before those of the tables: the columns, and the outputs.
pub const ROW_BUFFERS: usize = 2;

/// One step's result in a thread.
type Rows<'a> = [Value<'a>; THREAD_ROWS];

/// The bits that a lane takes in an argument or a key.
pub fn width(lane: Lane) -> u32 {
    Storage::from(lane).bits().max(32) as u32
}

fn bits_type(lane: Lane) -> Type {
    if width(lane) == 64 { LONG } else { WORD }
}

pub fn settings() -> KernelSettings {
    KernelSettings::default()
        .cube_dim(CubeDim::new_1d(TILE_THREADS as u32))
        .kernel_name("binfuse_program")
}

/// A kernel with all that it runs on.
#[derive(Clone)]
pub struct Launch {
    pub kernel: Kernel,
    /// The columns, the outputs, and then the tables in the order of [`Use::all`].
    pub buffers: Vec<Handle>,
    pub arguments: Vec<u32>,
    pub tiles: u32,
}

/// A program without its values. CubeCL compiles each distinct one once.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Kernel {
    /// Each with the storage that it reads, or else its lane's.
    steps: Arc<[(Step, Storage)]>,
    outputs: Arc<[Output]>,
    tables: Arc<[Use]>,
    has_vector_access: bool,
}

impl Kernel {
    pub fn new(program: &Program, limits: &Limits) -> Self {
        let storage = |step: &Step| match step.op {
            Op::Load(column) => program.columns[column].storage,
            Op::Search { table, .. } | Op::Gather { table, .. } => {
                program.tables[table].column.storage
            }
            _ => step.lane.into(),
        };
        Self {
            steps: program
                .steps
                .iter()
                .map(|step| (*step, storage(step)))
                .collect(),
            outputs: program.outputs.as_slice().into(),
            tables: Use::all(&program.steps).into(),
            has_vector_access: limits.has_vector_access,
        }
    }

    fn lane(&self, slot: Slot) -> Lane {
        self.steps[slot.0].0.lane
    }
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
        let code = Code::new(self.has_vector_access);
        let mut writer = Writer {
            kernel: self,
            code: &code,
            access: RowAccess::new(&code),
            tables: self.tables.iter().map(|_| code.input()).collect(),
            arithmetic: Arithmetic {
                zero_sign: code.argument(),
                nan_sign: code.argument(),
            },
            results: Vec::with_capacity(self.steps.len()),
        };
        for &(step, storage) in self.steps.iter() {
            let result = writer.step(step, storage);
            writer.results.push(result);
        }
        writer.outputs();
        code.finish(settings())
    }
}

struct Writer<'a> {
    kernel: &'a Kernel,
    code: &'a Code,
    access: RowAccess<'a>,
    tables: Vec<Words<'a>>,
    arithmetic: Arithmetic<'a>,
    results: Vec<Rows<'a>>,
}

impl<'a> Writer<'a> {
    /// Takes the next arguments as the bits of one number.
    fn number(&self, lane: Lane) -> Value<'a> {
        let words: Vec<_> = (0..width(lane) / 32)
            .map(|_| self.code.argument())
            .collect();
        join(&words)
    }

    fn table(&self, table: Use) -> Words<'a> {
        self.tables[self.kernel.tables.partition_point(|other| *other < table)]
    }

    fn step(&self, Step { op, lane }: Step, storage: Storage) -> Rows<'a> {
        let (code, arithmetic) = (self.code, self.arithmetic);
        let rows = |slot: Slot| self.results[slot.0];
        match op {
            Op::Load(_) => self.access.load(code.argument(), storage),
            Op::Constant(_) if lane == Lane::Bool => [code.argument().differs(0); THREAD_ROWS],
            Op::Constant(_) => [self.number(lane); THREAD_ROWS],
            Op::Search { table, x, order } => {
                let lane = storage.lane();
                let search = Search {
                    index: self.table(Use::Search(table)),
                    lowest: self.number(lane),
                    highest: self.number(lane),
                    shift: code.argument(),
                    has_leaves: code.argument().differs(0),
                    first_key: code.argument(),
                };
                search.count_below(rows(x).map(|x| order::key(x, lane, order)))
            }
            Op::Gather { table, position } => {
                let (table, last) = (self.table(Use::Gather(table)), code.argument());
                rows(position).map(|position| gather(table, storage, position.min(last)))
            }
            Op::Select {
                condition,
                then,
                otherwise,
            } => array::from_fn(|row| {
                rows(condition)[row].select(rows(then)[row], rows(otherwise)[row])
            }),
            Op::Compare {
                relation,
                order,
                left,
                right,
            } => {
                let lane = self.kernel.lane(left);
                array::from_fn(|row| {
                    order::compare(relation, order, lane, rows(left)[row], rows(right)[row])
                })
            }
            Op::Unary(op, x) => rows(x).map(|x| arithmetic.unary(op, lane, x)),
            Op::Binary(op, left, right) => {
                array::from_fn(|row| arithmetic.binary(op, lane, rows(left)[row], rows(right)[row]))
            }
            Op::Polynomial { x, terms, .. } => {
                let coefficients: Vec<_> = (0..terms).map(|_| self.number(lane)).collect();
                rows(x).map(|x| arithmetic.polynomial(x, &coefficients))
            }
            Op::Convert(x) => rows(x).map(|value| convert(value, self.kernel.lane(x), lane)),
            Op::Reinterpret(x) => rows(x),
        }
    }

    fn outputs(&self) {
        let mut exchange = None;
        for &Output { slot, storage } in self.kernel.outputs.iter() {
            let (offset, rows) = (self.code.argument(), self.results[slot.0]);
            if storage == Storage::Bool {
                let exchange = exchange.get_or_insert_with(|| self.code.shared(TILE_THREADS));
                self.access.store_bits(offset, *exchange, rows);
            } else {
                self.access
                    .store(offset, storage, self.kernel.lane(slot), rows);
            }
        }
    }
}
