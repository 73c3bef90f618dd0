//! Searches edges that are on the card too, without bringing them to the host.

use std::sync::Arc;

use arrow::datatypes::DataType;
use binfuse_gpu::{Strided, row_numbers};
use binfuse_plan::program::{
    Binary, Builder, Column, Lane, NanOrder, Output, Slot, Storage, Table,
};

use super::Card;
use crate::functions::bisection::{count_before, goes_before};
use crate::types::integer_range;
use crate::{Result, Side};

/// One list of edges, or one for each of as many equal runs of the values.
pub struct CardEdges {
    /// All lists, end to end. Those that descend are given back to front.
    pub items: Strided,
    /// The type of the edges, and of the values.
    pub data_type: DataType,
    /// The length of each list.
    pub len: usize,
    /// Whether positions count from the greatest edge.
    pub descending: bool,
    /// Whether their order goes unchecked.
    pub assumes_sorted: bool,
}

impl Card {
    /// Does what `searchsorted` does, and says whether it could. If not, nothing is written, and
    /// [`Card::evaluate`] gives the answer or names what is wrong with the edges.
    ///
    /// # Safety
    /// As for [`Card::evaluate`], but the edges have a number of rows of their own.
    pub unsafe fn search(
        &self,
        x: &Strided,
        edges: &CardEdges,
        side: Side,
        (out, index_type): (&Strided, &DataType),
    ) -> Result<bool> {
        let (items, rows) = (edges.items.rows(), out.rows());
        let fits = integer_range(index_type).is_some_and(|(_, most)| edges.len as i128 <= most)
            && (1..i32::MAX as usize - 16).contains(&items)
            && rows > 0;
        let (true, Some(storage), Some(index)) =
            (fits, Storage::of(&edges.data_type), Storage::of(index_type))
        else {
            return Ok(false);
        };
        let failure = |reason| self.device.failure(reason);
        // SAFETY: as the caller promises.
        let table = unsafe { self.gpu.table_on_card(&edges.items, storage) }.map_err(failure)?;
        let len = edges.len as u32;
        if !edges.assumes_sorted && !self.are_sorted(&table, len)? {
            return Ok(false);
        }

        let mut code = Builder::default();
        let values = code.load(Column {
            storage,
            bytes: Default::default(),
            len: 0,
        });
        let side = if edges.descending {
            side.opposite()
        } else {
            side
        };
        let mut count = match items / edges.len {
            1 => count_in_one(&mut code, &table, values, side),
            lists => count_in_each(&mut code, &table, values, side, len, (rows, rows / lists)),
        };
        if edges.descending {
            let len = code.constant(len);
            count = code.subtract(len, count);
        }
        let slot = code.convert(count, index.lane());
        let program = code.finish(&[Output {
            slot,
            storage: index,
        }]);
        // SAFETY: as the caller promises.
        unsafe { self.gpu.run_on_card(&program, &[Some(x), None], out) }.map_err(failure)?;
        Ok(true)
    }

    fn are_sorted(&self, table: &Arc<Table>, len: u32) -> Result<bool> {
        let mut code = Builder::default();
        let row = code.load(row_numbers());
        let at = code.convert(row, Lane::U32);
        let next = code.with(Binary::Add, at, 1_u32);
        let (edge, next_edge) = (code.gather(table, at), code.gather(table, next));
        let mut slot = goes_before(&mut code, next_edge, edge, Side::Left);
        if table.column.len > len as usize {
            let (within, zero) = (
                code.with(Binary::Remainder, next, len),
                code.constant(0_u32),
            );
            let starts_list = code.equal(within, zero);
            slot = code.and_not(slot, starts_list);
        }
        let program = code.finish(&[Output {
            slot,
            storage: Storage::Bool,
        }]);
        let flaws = self.gpu.run(&program, table.column.len - 1);
        let flaws = flaws.map_err(|reason| self.device.failure(reason))?;
        Ok(flaws[0].iter().fold(0, |any, byte| any | byte) == 0)
    }
}

/// An index counts the edges below a value. Those up to `x` are the ones below its successor.
fn count_in_one(code: &mut Builder, table: &Arc<Table>, x: Slot, side: Side) -> Slot {
    if side == Side::Left {
        return code.search(table, x, NanOrder::Greatest);
    }
    let lane = code.lane(x);
    let successor = match lane {
        Lane::F32 | Lane::F64 => {
            let integers = if lane == Lane::F32 {
                Lane::I32
            } else {
                Lane::I64
            };
            let [zero, one] = [0, 1].map(|bits| code.constant_from_bits(integers, bits));
            // Adding zero makes -0.0 positive. Infinity's successor is a NaN.
            let float_zero = code.constant_from_bits(lane, 0);
            let x = code.add(x, float_zero);
            let bits = code.reinterpret(x, integers);
            let (is_negative, down, up) = (
                code.less(bits, zero),
                code.subtract(bits, one),
                code.add(bits, one),
            );
            let next = code.select(is_negative, down, up);
            code.reinterpret(next, lane)
        }
        _ => {
            let one = code.constant_from_bits(lane, 1);
            code.add(x, one)
        }
    };
    // A NaN and the greatest integer have none, and no edge is above them.
    let has_successor = goes_before(code, x, successor, Side::Left);
    let below = code.search(table, successor, NanOrder::Greatest);
    let all = code.constant(table.column.len as u32);
    code.select(has_successor, below, all)
}

fn count_in_each(
    code: &mut Builder,
    table: &Arc<Table>,
    x: Slot,
    side: Side,
    len: u32,
    (rows, rows_per_list): (usize, usize),
) -> Slot {
    // A card divides 32-bit numbers much faster.
    let lane = if u32::try_from(rows).is_ok() {
        Lane::U32
    } else {
        Lane::U64
    };
    let row = code.load(row_numbers());
    let (row, run) = (
        code.convert(row, lane),
        code.constant_from_bits(lane, rows_per_list as u64),
    );
    let list = code.divide(row, run);
    let (list, length) = (code.convert(list, Lane::U32), code.constant(len));
    let start = code.multiply(list, length);
    count_before(code, (length, len), |code, position| {
        let at = code.add(start, position);
        let edge = code.gather(table, at);
        goes_before(code, edge, x, side)
    })
}
