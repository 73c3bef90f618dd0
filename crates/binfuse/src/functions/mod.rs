//! The public functions, each written once in terms of search, gather and arithmetic.

pub(crate) mod bisection;
mod cut;
mod interp;
mod lookup;
mod nested;
mod position;
mod search;
mod searchsorted;
mod window_at;

use binfuse_plan::expression::NodeId;

pub(crate) use position::position;

use crate::edges::without_blank_entries;
use crate::lower::{Lowering, Value};
use crate::types::element;
use crate::{Function, Result};
use search::Search;

pub(crate) fn lower(
    lowering: &mut Lowering,
    id: NodeId,
    function: &Function,
    operands: &[NodeId],
) -> Result<Value> {
    if let Function::WindowAt(window) = function {
        return window_at::lower(lowering, window, operands[0], operands[1]);
    }
    if element(lowering.expression.data_type(operands[0])).is_some() {
        return nested::lower(lowering, id, function, operands);
    }
    let Some((mut search, lists)) = Search::begin(lowering, function, operands)? else {
        let faults = lowering.value(operands[0]).faults;
        return Ok(Value {
            faults,
            ..lowering.null(id)
        });
    };
    let lists = match function {
        Function::Lookup(_) | Function::Interp(_) => without_blank_entries(lists)?,
        _ => lists,
    };
    let result = match function {
        Function::SearchSorted {
            side,
            descending,
            index_type,
        } => searchsorted::lower(
            &mut search,
            &lists[0],
            lists.get(1),
            *side,
            *descending,
            index_type,
        ),
        Function::Bucketize { closed, index_type } => searchsorted::lower(
            &mut search,
            &lists[0],
            None,
            (*closed).into(),
            false,
            index_type,
        ),
        Function::Cut(closed) => cut::lower(&mut search, &lists[0], &lists[1], *closed),
        Function::Lookup(end) => {
            lookup::lower(&mut search, &lists[0], &lists[1], lists.get(2).zip(*end))
        }
        Function::Interp(outside) => interp::lower(&mut search, &lists[0], &lists[1], *outside),
        Function::WindowAt(_) => unreachable!("lowered above"),
    }?;
    Ok(search.finish(result))
}
