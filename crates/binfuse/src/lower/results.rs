//! A lowered expression: runs its program and makes arrays of what that wrote.

use arrow::array::{ArrayData, ArrayRef, UInt32Array, make_array};
use arrow::buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow::datatypes::DataType;
use binfuse_plan::program::{Column, Output, Program, Slot, Storage};

use super::{Data, Faults, Lowering, wide};
use crate::device::Route;
use crate::{Input, Placement, Result, Room, cpu};

/// Where the parts of one result are among the program's outputs.
struct Written {
    data_type: DataType,
    data: usize,
    /// For a wide result, whose data is positions.
    sources: Option<Sources>,
    validity: Option<usize>,
}

/// Which wide sources a result comes from.
#[derive(Clone, Copy)]
enum Sources {
    One(usize),
    /// The output that holds each row's.
    PerRow(usize),
}

/// The first row on which a cause struck.
pub(crate) struct Fault {
    pub cause: usize,
    pub row: usize,
}

/// A program without its columns, and what its outputs mean.
pub(crate) struct Lowered {
    pub program: Program,
    cpu: cpu::Machine,
    route: Route,
    results: Vec<Written>,
    /// Each cause, and the output with its rows.
    faults: Vec<(usize, usize)>,
    wide_sources: Vec<Input>,
}

impl Lowering<'_> {
    /// The lowered expression, and the columns of this batch.
    pub(crate) fn finish(&mut self) -> (Lowered, Vec<Column>) {
        self.lower_all();
        let mut outputs = Vec::new();
        let mut write = |slot: Slot, storage: Storage| {
            outputs.push(Output { slot, storage });
            outputs.len() - 1
        };
        let (mut faults, mut results) = (Faults::default(), Vec::new());
        for &id in self.expression.outputs() {
            let (value, data_type) = (self.value(id), self.expression.data_type(id).clone());
            faults.add(&mut self.code, &value.faults);
            let (data, sources) = match value.data {
                Data::Lane(slot) => (
                    write(slot, Storage::of(&data_type).unwrap_or(Storage::U64)),
                    None,
                ),
                Data::Wide { source, position } => {
                    let sources = match self.code.constant_bits(source) {
                        Some(number) => Sources::One(number as usize),
                        None => Sources::PerRow(write(source, Storage::U32)),
                    };
                    (write(position, Storage::U32), Some(sources))
                }
            };
            let has_nulls = self.code.known(value.valid) != Some(true);
            let validity = has_nulls.then(|| write(value.valid, Storage::Bool));
            results.push(Written {
                data_type,
                data,
                sources,
                validity,
            });
        }
        let faults = faults
            .0
            .iter()
            .map(|&(cause, rows)| (cause, write(rows, Storage::Bool)))
            .collect();
        let mut program = self.code.finish(&outputs);
        let route = Route::new(&program, !self.positions.is_empty());
        let columns = std::mem::take(&mut program.columns);
        let lowered = Lowered {
            cpu: cpu::Machine::new(&program),
            program,
            route,
            results,
            faults,
            wide_sources: self.wide_sources.clone(),
        };
        (lowered, columns)
    }
}

impl Lowered {
    pub(crate) fn run(
        &self,
        columns: Vec<Column>,
        rows: usize,
        placement: &Placement,
        room: Option<Room>,
    ) -> Result<Result<Vec<ArrayRef>, Fault>> {
        // The first output of a wide result is no part of it.
        let size = self
            .program
            .outputs
            .first()
            .map(|first| first.storage.bytes(rows));
        let room = room.filter(|room| self.wide_sources.is_empty() && Some(room.0.len()) == size);
        let on_cpu = |room| self.cpu.run(&self.program, &columns, rows, room);
        let buffers = placement.run(&self.route, (&self.program, &columns, rows), room, on_cpu)?;
        let bits = |output: usize| BooleanBuffer::new(buffers[output].clone(), 0, rows);
        for &(cause, output) in &self.faults {
            if let Some(row) = bits(output).set_indices().next() {
                return Ok(Err(Fault { cause, row }));
            }
        }
        let arrays = self.results.iter().map(|result| {
            let nulls = result
                .validity
                .map(bits)
                .map(NullBuffer::new)
                .filter(|nulls| nulls.null_count() > 0);
            let data = buffers[result.data].clone();
            let Some(sources) = result.sources else {
                let array = ArrayData::builder(result.data_type.clone())
                    .len(rows)
                    .add_buffer(data)
                    .nulls(nulls);
                return Ok(make_array(array.build()?));
            };
            let positions = UInt32Array::new(ScalarBuffer::new(data, 0, rows), nulls);
            let chosen = match sources {
                Sources::PerRow(output) => ScalarBuffer::new(buffers[output].clone(), 0, rows),
                Sources::One(number) => {
                    match wide::from_one(&self.wide_sources[number], &positions)? {
                        Some(values) => return Ok(values),
                        None => vec![number as u32; rows].into(),
                    }
                }
            };
            wide::from_several(&result.data_type, &self.wide_sources, &chosen, &positions)
        });
        arrays.collect::<Result<_>>().map(Ok)
    }
}
