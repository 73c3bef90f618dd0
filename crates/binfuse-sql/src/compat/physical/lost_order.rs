//! DataFusion may leave out a sort on grounds that it later forgets, such as two equal columns in a
//! branch of a union. Its own check then refuses the plan.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::{ExecutionPlanProperties, replace_children_if_necessary};

use super::wrapper::Plan;

/// Sorts each input that is not known to have the order that its node needs.
pub fn sort_again(node: Plan) -> Result<Transformed<Plan>> {
    let mut inputs = Vec::from_iter(node.children().into_iter().cloned());
    let mut has_changed = false;
    for (input, needed) in inputs.iter_mut().zip(node.required_input_ordering()) {
        if let Some(needed) = needed.map(|needed| needed.into_single())
            && !(input.equivalence_properties()).ordering_satisfy_requirement(needed.clone())?
        {
            let sort = SortExec::new(needed.into(), input.clone());
            *input = Arc::new(sort.with_preserve_partitioning(true));
            has_changed = true;
        }
    }
    match has_changed {
        true => replace_children_if_necessary(node, inputs).map(Transformed::yes),
        false => Ok(Transformed::no(node)),
    }
}
