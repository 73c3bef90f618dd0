//! Evaluates expressions on arrays that already live on a CUDA card.

mod search;

use std::sync::Arc;

use arrow::array::{ArrayData, Int64Array, make_array};
use arrow::datatypes::DataType;
pub use binfuse_gpu::{CardMemory, Strided};
use binfuse_gpu::{Gpu, Runtime, row_numbers};
use binfuse_plan::program::Program;
pub use search::CardEdges;

use crate::lower::Lowering;
use crate::{Device, Error, Evaluator, Expression, Input, Placement, Result};

/// An input to an expression on a card.
pub enum CardInput {
    /// Values without nulls, in the card's memory.
    Column(Strided, DataType),
    /// The number of each row, as `Int64`.
    RowNumbers,
    /// An array of one value, in host memory.
    Scalar(arrow::array::ArrayRef),
}

/// A CUDA card.
pub struct Card {
    gpu: Arc<Gpu>,
    device: Device,
}

impl Card {
    /// Starts the card with this number, or says why it cannot be used.
    pub fn open(number: usize) -> Result<Self> {
        let device = Device::Cuda(number);
        let gpu = Gpu::open(Runtime::Cuda(number)).map_err(|reason| device.failure(reason))?;
        Ok(Self { gpu, device })
    }

    /// Memory that other libraries may borrow.
    pub fn allocate(&self, size: usize) -> Result<CardMemory> {
        CardMemory::new(self.gpu.clone(), size).map_err(|reason| self.device.failure(reason))
    }

    /// Copies an array's elements to the host.
    ///
    /// # Safety
    /// The array is in this card's memory.
    pub unsafe fn read(&self, array: &Strided, out: &mut [u8]) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe { self.gpu.read_from_card(array, out) }.map_err(|reason| self.device.failure(reason))
    }

    /// Writes the one output of an expression that gives no nulls, and that fails on no row unless
    /// it fails on a row of zeros.
    ///
    /// # Safety
    /// Every array is in this card's memory, has as many rows as `out`, and has the width of its
    /// type. Work that writes them is ordered before CUDA's legacy default stream.
    pub unsafe fn evaluate(
        &self,
        evaluator: &Evaluator,
        expression: &Expression,
        inputs: &[CardInput],
        out: &Strided,
    ) -> Result<()> {
        let zeros = inputs.iter().map(|input| match input {
            CardInput::Column(_, data_type) => {
                let zero = ArrayData::new_null(data_type, 1)
                    .into_builder()
                    .nulls(None)
                    .build()?;
                Ok(Input::Column(make_array(zero)))
            }
            CardInput::RowNumbers => Ok(Input::Column(Arc::new(Int64Array::from(vec![0])))),
            CardInput::Scalar(value) => Ok(Input::Scalar(value.clone())),
        });
        let (zeros, on_cpu) = (
            zeros.collect::<Result<Vec<_>>>()?,
            Placement::from(Device::Cpu),
        );
        evaluator.evaluate(expression, &zeros, 1, &on_cpu)?;

        let mut lowering = Lowering::new(evaluator, expression, &zeros, 1, &on_cpu);
        let (lowered, mut columns) = lowering.finish();
        let lacks = || {
            Error::Type(format!(
                "{} cannot run this on arrays of these types",
                self.device
            ))
        };
        let reusable = lowering.into_reusable(lowered).ok_or_else(lacks)?;
        let mut arrays = Vec::new();
        for (column, number) in columns.iter_mut().zip(&reusable.loaded) {
            arrays.push(match &inputs[*number] {
                CardInput::Column(array, _) => Some(array),
                CardInput::RowNumbers => {
                    *column = row_numbers();
                    None
                }
                CardInput::Scalar(_) => return Err(lacks()),
            });
        }
        let program = Program {
            columns,
            // Any others mark the rows that fail.
            outputs: reusable.lowered.program.outputs[..1].to_vec(),
            ..reusable.lowered.program
        };
        // SAFETY: as the caller promises.
        unsafe { self.gpu.run_on_card(&program, &arrays, out) }
            .map_err(|reason| self.device.failure(reason))
    }
}
