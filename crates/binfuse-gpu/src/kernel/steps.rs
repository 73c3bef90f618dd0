//! Unrolls a program into one kernel. Each thread takes a few rows through every step.

use std::array;

use binfuse_plan::program::{Lane, Op, Output, Program, Slot, Step, Storage};

use super::arithmetic::{Arithmetic, convert};
use super::code::{Code, WORD, Words};
use super::memory::{RowAccess, Run, gather};
use super::search::Search;
use super::{Rows, THREAD_ROWS, TILE_THREADS, number, order};
use crate::limits::Dialect;
use crate::rows::is_row_numbers;
use crate::tables::Use;

/// A program without its values. Its buffers are the columns, the outputs and then the tables.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Steps {
    /// Each with the storage of the memory that it reads, if it reads any.
    steps: Vec<(Step, Option<Storage>)>,
    pub outputs: Vec<Output>,
    pub tables: Vec<Use>,
    pub dialect: Dialect,
}

impl Steps {
    pub fn new(program: &Program, dialect: Dialect) -> Self {
        let storage = |step: &Step| match step.op {
            Op::Load(column) if !is_row_numbers(&program.columns[column]) => {
                Some(program.columns[column].storage)
            }
            Op::Search { table, .. } | Op::Gather { table, .. } => {
                Some(program.tables[table].column.storage)
            }
            _ => None,
        };
        let steps = program.steps.iter().map(|step| (*step, storage(step)));
        Self {
            steps: steps.collect(),
            outputs: program.outputs.clone(),
            tables: Use::all(&program.steps),
            dialect,
        }
    }

    /// Writes 64-bit outputs that are only widened counts in 32 bits, which halves their transfer.
    pub fn with_narrow_counts(mut self) -> Self {
        for output in &mut self.outputs {
            if let (Op::Convert(slot), Storage::I64 | Storage::U64) =
                (self.steps[output.slot.0].0.op, output.storage)
                && self.steps[slot.0].0.lane == Lane::U32
            {
                let storage = Storage::U32;
                *output = Output { slot, storage };
            }
        }
        self
    }

    /// The number and storage of each column that is read from memory, in the order of the steps.
    pub fn loaded(&self) -> impl Iterator<Item = (usize, Storage)> {
        self.steps.iter().filter_map(|step| match *step {
            (
                Step {
                    op: Op::Load(column),
                    ..
                },
                Some(storage),
            ) => Some((column, storage)),
            _ => None,
        })
    }

    /// How many buffers `runs` columns or outputs take.
    fn buffers_for(&self, runs: usize) -> usize {
        if self.dialect.has_addresses {
            runs
        } else {
            runs.min(1)
        }
    }

    pub fn buffer_count(&self) -> usize {
        let rows = self.buffers_for(self.loaded().count()) + self.buffers_for(self.outputs.len());
        rows + self.tables.len()
    }

    fn lane(&self, slot: Slot) -> Lane {
        self.steps[slot.0].0.lane
    }

    pub(super) fn write<'a>(&self, code: &'a Code) {
        let runs = |count: usize, declare: fn(&'a Code) -> Words<'a>| -> Vec<Run<'a>> {
            let buffers: Vec<_> = (0..self.buffers_for(count))
                .map(|_| declare(code))
                .collect();
            let run = |&buffer| Run {
                buffer,
                offset: match self.dialect.has_addresses {
                    true => code.literal(WORD, 0),
                    false => code.argument(),
                },
            };
            buffers.iter().cycle().take(count).map(run).collect()
        };
        let columns = runs(self.loaded().count(), Code::input);
        let outputs = runs(self.outputs.len(), Code::output);
        let loaded = self.loaded().map(|(_, storage)| storage);
        let storages: Vec<_> = loaded
            .chain(self.outputs.iter().map(|it| it.storage))
            .collect();
        let mut writer = Writer {
            kernel: self,
            code,
            access: RowAccess::new(code, &storages),
            tables: self.tables.iter().map(|_| code.input()).collect(),
            arithmetic: Arithmetic {
                zero_sign: code.argument(),
                nan_sign: code.argument(),
            },
            results: Vec::with_capacity(self.steps.len()),
        };
        // All loads come first, so that they are in flight together.
        let loads = columns.into_iter().zip(self.loaded());
        let loads = loads.map(|(run, (_, storage))| writer.access.load(run, storage));
        let mut loads = loads.collect::<Vec<_>>().into_iter();
        let mut is_uniform = Vec::with_capacity(self.steps.len());
        for &(step, storage) in &self.steps {
            let loaded = match (step.op, storage) {
                (Op::Load(_), Some(_)) => loads.next(),
                _ => None,
            };
            let storage = storage.unwrap_or(step.lane.into());
            let result = loaded.unwrap_or_else(|| writer.step(step, storage));
            // What comes from constants alone is the same in every row, so one row's code serves.
            let is_same = !matches!(step.op, Op::Load(_))
                && step.op.operands().all(|slot| is_uniform[slot.0]);
            is_uniform.push(is_same);
            writer.results.push(if is_same {
                [result[0]; THREAD_ROWS]
            } else {
                result
            });
        }
        writer.outputs(outputs);
    }
}

struct Writer<'k, 'a> {
    kernel: &'k Steps,
    code: &'a Code,
    access: RowAccess<'a>,
    tables: Vec<Words<'a>>,
    arithmetic: Arithmetic<'a>,
    results: Vec<Rows<'a>>,
}

impl<'a> Writer<'_, 'a> {
    fn table(&self, table: Use) -> Words<'a> {
        self.tables[self.kernel.tables.partition_point(|other| *other < table)]
    }

    /// Any step but a load from memory.
    fn step(&self, Step { op, lane }: Step, storage: Storage) -> Rows<'a> {
        let (code, arithmetic) = (self.code, self.arithmetic);
        let rows = |slot: Slot| self.results[slot.0];
        match op {
            Op::Load(_) => self.access.numbers(number(code, lane)),
            Op::Constant(_) if lane == Lane::Bool => [code.argument().differs(0); THREAD_ROWS],
            Op::Constant(_) => [number(code, lane); THREAD_ROWS],
            Op::Search { table, x, order } => {
                let lane = storage.lane();
                let search = Search::new(code, self.table(Use::Search(table)), lane);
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
            Op::Unary(op, x) => arithmetic.unary(op, lane, rows(x)),
            Op::Binary(op, left, right) => arithmetic.binary(op, lane, rows(left), rows(right)),
            Op::Polynomial { x, terms, .. } => {
                let coefficients: Vec<_> = (0..terms).map(|_| number(code, lane)).collect();
                arithmetic.polynomial(rows(x), &coefficients)
            }
            Op::Convert(x) => rows(x).map(|value| convert(value, self.kernel.lane(x), lane)),
            Op::Reinterpret(x) => rows(x),
        }
    }

    fn outputs(&self, runs: Vec<Run<'a>>) {
        let mut exchange = None;
        for (&Output { slot, storage }, run) in self.kernel.outputs.iter().zip(runs) {
            let rows = self.results[slot.0];
            if storage == Storage::Bool {
                let exchange = exchange.get_or_insert_with(|| self.code.shared(TILE_THREADS));
                self.access.store_bits(run, *exchange, rows);
            } else {
                self.access
                    .store(run, storage, self.kernel.lane(slot), rows);
            }
        }
    }
}
