//! `searchsorted`, and `bucketize`, which is the same search under other names.

use arrow::datatypes::DataType;
use binfuse_plan::program::{Lane, Storage};

use super::Search;
use crate::edges::{Lists, Rule, Ties};
use crate::lower::{Faults, Value};
use crate::{Result, Side};

pub(super) fn lower(
    search: &mut Search,
    edges: &Lists,
    sorter: Option<&Lists>,
    side: Side,
    descending: bool,
    index_type: &DataType,
) -> Result<Value> {
    search.require([Rule::NoNulls, Rule::IndexFits(index_type.clone())], edges)?;
    let edges = match sorter {
        Some(sorter) => {
            let equally_long = search.require_of_pair(Rule::SameLength, edges, sorter)?;
            let permutes = search.require_of_pair(Rule::Permutation, edges, sorter)?;
            let usable = equally_long.zip(permutes).map(|(a, b)| &a & &b);
            &edges.permuted(sorter, usable.as_ref())?
        }
        None => edges,
    };
    let position = if descending {
        search.require([Rule::Descending], edges)?;
        let after = search.position(&edges.reversed()?, Ties::All(side.opposite()))?;
        let length = search.lowering.length(edges);
        search.code().subtract(length, after)
    } else {
        search.require([Rule::Ascending], edges)?;
        search.position(edges, Ties::All(side))?
    };
    let code = search.code();
    let index = code.convert(
        position,
        Storage::of(index_type).map_or(Lane::I64, Storage::lane),
    );
    Ok(Value::new(index, code.constant(true), Faults::default()))
}
