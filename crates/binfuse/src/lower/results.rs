//! Runs the program and makes arrays of what it wrote.

use arrow::array::{Array, ArrayData, ArrayRef, UInt32Array, make_array, new_null_array};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer, ScalarBuffer};
use arrow::compute::{interleave, take};
use arrow::datatypes::DataType;
use binfuse_plan::program::{Output, Slot, Storage};

use super::{Data, Faults, Lowering};
use crate::{Input, Result};

impl Lowering<'_> {
    pub(crate) fn evaluate(mut self) -> Result<Vec<ArrayRef>> {
        self.lower_all();
        let mut outputs = Vec::new();
        let mut write = |slot: Slot, storage: Storage| {
            outputs.push(Output { slot, storage });
            outputs.len() - 1
        };
        let mut faults = Faults::default();
        let mut written = Vec::new();
        for &id in self.expression.outputs() {
            let (value, data_type) = (self.value(id), self.expression.data_type(id));
            faults.add(&mut self.code, &value.faults);
            let (data, source) = match value.data {
                Data::Lane(slot) => (write(slot, Storage::of(data_type).unwrap_or(Storage::U64)), None),
                Data::Wide { source, position } => {
                    let source = match self.code.constant_bits(source) {
                        Some(number) => Sources::One(number as usize),
                        None => Sources::Written(write(source, Storage::U32)),
                    };
                    (write(position, Storage::U32), Some(source))
                }
            };
            let has_nulls = self.code.known(value.valid) != Some(true);
            written.push((data_type, data, source, has_nulls.then(|| write(value.valid, Storage::Bool))));
        }
        let faults: Vec<_> = faults.0.iter().map(|&(cause, rows)| (cause, write(rows, Storage::Bool))).collect();

        let (program, rows) = (self.code.finish(&outputs), self.rows);
        // Once the CPU has done the searching, too little is left to send elsewhere.
        let buffers = match self.positions.is_empty() {
            true => self.placement.run(&program, rows)?,
            false => self.placement.run_on_cpu(&program, rows),
        };
        let bits = |output: usize| BooleanBuffer::new(buffers[output].clone(), 0, rows);
        for (cause, output) in faults {
            if let Some(row) = bits(output).set_indices().next() {
                return Err(self.error(cause, row));
            }
        }
        let arrays = written.into_iter().map(|(data_type, data, sources, valid)| {
            let nulls = valid.map(bits).map(NullBuffer::new).filter(|nulls| nulls.null_count() > 0);
            let data = buffers[data].clone();
            match sources {
                Some(sources) => self.fetch_wide(data_type, sources, data, nulls, &buffers),
                None => {
                    let array = ArrayData::builder(data_type.clone()).len(rows).add_buffer(data).nulls(nulls);
                    Ok(make_array(array.build()?))
                }
            }
        });
        arrays.collect()
    }

    fn fetch_wide(
        &self,
        data_type: &DataType,
        sources: Sources,
        positions: Buffer,
        nulls: Option<NullBuffer>,
        buffers: &[Buffer],
    ) -> Result<ArrayRef> {
        let positions = UInt32Array::new(ScalarBuffer::new(positions, 0, self.rows), nulls);
        let source_of = |row: usize| match sources {
            Sources::One(number) => number,
            Sources::Written(output) => buffers[output].typed_data::<u32>()[row] as usize,
        };
        if let Sources::One(number) = sources {
            match &self.wide_sources[number] {
                Input::Scalar(values) => return Ok(take(values, &positions, None)?),
                Input::Column(values) if values.logical_null_count() == positions.null_count() => {
                    return Ok(values.clone());
                }
                Input::Column(_) => {}
            }
        }
        // The sources of other results may be of other types, so a null stands in for them.
        let null = new_null_array(data_type, 1);
        let arrays = self.wide_sources.iter().map(Input::array);
        let arrays = arrays.map(|array| if array.data_type() == data_type { array } else { &null });
        let arrays: Vec<&dyn Array> = arrays.chain([&null]).map(AsRef::as_ref).collect();
        let pick = |(row, position): (usize, Option<u32>)| match (position, source_of(row)) {
            (None, _) => (self.wide_sources.len(), 0),
            (_, source) if matches!(self.wide_sources[source], Input::Column(_)) => (source, row),
            (Some(position), source) => (source, position as usize),
        };
        Ok(interleave(&arrays, &positions.iter().enumerate().map(pick).collect::<Vec<_>>())?)
    }
}

/// Which wide sources a result comes from.
#[derive(Clone, Copy)]
enum Sources {
    One(usize),
    /// The output that holds each row's.
    Written(usize),
}
