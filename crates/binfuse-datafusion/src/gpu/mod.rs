//! Gives a GPU large batches. A function sees 8,192 rows at a time, which is too few, so this
//! physical rule moves binfuse's calls into a plan node that merges them.

mod merging;
mod node;

use std::sync::Arc;

use binfuse::expression::{Constant, Node};
use binfuse::{Device, Placement, lists};
use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{
    BinaryExpr, CaseExpr, CastExpr, Column, InListExpr, IsNotNullExpr, IsNullExpr, Literal,
    NegativeExpr, NotExpr,
};
use datafusion::physical_expr::scalar_subquery::ScalarSubqueryExpr;
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr, conjunction, split_conjunction};
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::projection_pushdown::ProjectionPushdown;
use datafusion::physical_optimizer::sanity_checker::SanityCheckPlan;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateInputMode, PhysicalGroupBy};
use datafusion::physical_plan::filter::{FilterExec, FilterExecBuilder};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::statistics::{StatisticsArgs, StatisticsContext};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};

use crate::Settings;
use crate::planner::fused::Fused;
use crate::scalar::Call;
pub(crate) use node::GpuExec;

type Expression = Arc<dyn PhysicalExpr>;
type Plan = Arc<dyn ExecutionPlan>;

/// Calls deeper in an expression than this stay where they are.
const MOST_DEPTH: usize = 64;

/// Adds the rule before projections move into scans, where it could not reach them.
pub(crate) fn add_rule(rules: &mut Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>>) {
    let pushdown = ProjectionPushdown::new();
    let position = rules.iter().position(|rule| rule.name() == pushdown.name());
    rules.insert(position.unwrap_or(rules.len()), Arc::new(MergeBatches));
}

#[derive(Debug)]
struct MergeBatches;

impl PhysicalOptimizerRule for MergeBatches {
    fn name(&self) -> &str {
        "binfuse_gpu"
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(&self, plan: Plan, config: &ConfigOptions) -> Result<Plan> {
        let placement = &Settings::of(config)?.placement;
        // Ballista's own client cannot send the node to its executors.
        let is_for_ballista = config.extensions.iter().any(|(name, _)| name == "ballista");
        if placement.device == Device::Cpu || is_for_ballista {
            return Ok(plan);
        }
        let rewritten = plan.clone().transform_up(|node| {
            let moved = move_calls(&node, placement)?.filter(|new| new.schema() == node.schema());
            Ok(moved.map_or(Transformed::no(node), Transformed::yes))
        })?;
        // An order that was known through a call, as in `WHERE call = 1 ORDER BY call`, may be lost.
        Ok(match rewritten.transformed {
            true => (SanityCheckPlan::new().optimize(rewritten.data, config)).unwrap_or(plan),
            false => plan,
        })
    }
}

/// The same node over a [`GpuExec`] that computes its calls, if it has any worth moving.
fn move_calls(node: &Plan, placement: &Placement) -> Result<Option<Plan>> {
    let [input] = node.children()[..] else {
        return Ok(None);
    };
    // Waiting for more rows of an endless input could hold back the ones that have come.
    if input.boundedness().is_unbounded() {
        return Ok(None);
    }
    let mut calls = Calls {
        input: input.clone(),
        placement,
        moved: Vec::new(),
    };
    if let Some(projection) = node.downcast_ref::<ProjectionExec>() {
        let mut columns = projection.expr().to_vec();
        for column in &mut columns {
            column.expr = calls.take_from(&column.expr, 0)?;
        }
        return calls.under(|input| {
            ProjectionExec::try_new_with_schema_metadata(columns, input, &node.schema())
        });
    }
    if let Some(filter) = node.downcast_ref::<FilterExec>() {
        // The conditions before the first with a call become a filter of their own, below it.
        let (mut earlier, mut later) = (Vec::new(), Vec::new());
        for condition in split_conjunction(filter.predicate()) {
            if !calls.moved.is_empty() {
                later.push(condition.clone());
                continue;
            }
            let condition = calls.take_from(condition, 0)?;
            match calls.moved.is_empty() {
                true => earlier.push(condition),
                false => later.push(condition),
            }
        }
        if !earlier.is_empty() && !later.is_empty() {
            calls.input = Arc::new(FilterExec::try_new(conjunction(earlier), input.clone())?);
        }
        let predicate = conjunction(later);
        return calls.under(|wider| {
            let kept = (0..node.schema().fields().len()).collect();
            let builder = FilterExecBuilder::from(filter).with_input(wider);
            (builder
                .with_predicate(predicate)
                .apply_projection(Some(kept))?)
            .build()
        });
    }
    let aggregate = node.downcast_ref::<AggregateExec>();
    let Some(aggregate) = aggregate.filter(|it| it.mode().input_mode() == AggregateInputMode::Raw)
    else {
        return Ok(None);
    };
    let (groups, mut functions) = (aggregate.group_expr(), aggregate.aggr_expr().to_vec());
    let mut keys = groups.expr().to_vec();
    for (key, _) in &mut keys {
        *key = calls.take_from(key, 0)?;
    }
    for (function, filter) in functions.iter_mut().zip(aggregate.filter_expr()) {
        if filter.is_none() && function.order_bys().is_empty() && !function.is_reversed() {
            let given = function.expressions();
            let arguments = given.iter().map(|argument| calls.take_from(argument, 0));
            let arguments = arguments.collect::<Result<Vec<_>>>()?;
            if !calls.moved.is_empty()
                && let Some(new) = function.with_new_expressions(arguments, Vec::new())
            {
                *function = Arc::new(new);
            }
        }
    }
    calls.under(|input| {
        let (nulls, sets) = (groups.null_expr().to_vec(), groups.groups().to_vec());
        let groups = PhysicalGroupBy::new(keys, nulls, sets, groups.has_grouping_set());
        let (mode, filters) = (*aggregate.mode(), aggregate.filter_expr().to_vec());
        let schema = input.schema();
        let new = AggregateExec::try_new(mode, groups, functions, filters, input, schema)?;
        Ok(new.with_limit_options(aggregate.limit_options()))
    })
}

/// The calls that are taken from one node.
struct Calls<'a> {
    input: Plan,
    placement: &'a Placement,
    moved: Vec<Expression>,
}

impl Calls<'_> {
    /// The expression with a column in place of each call that every row reaches.
    fn take_from(&mut self, expr: &Expression, depth: usize) -> Result<Expression> {
        if as_call(expr).is_some() && self.is_worth_moving(expr)? {
            let is_same = |other: &Expression| other.eq(expr) && !is_volatile(expr);
            let number = self.moved.iter().position(is_same).unwrap_or_else(|| {
                self.moved.push(expr.clone());
                self.moved.len() - 1
            });
            let position = self.input.schema().fields().len() + number;
            return Ok(Arc::new(Column::new(&node::column_name(number), position)));
        }
        let eager = if depth < MOST_DEPTH {
            eager_children(expr)
        } else {
            0
        };
        if eager == 0 {
            return Ok(expr.clone());
        }
        let (mut children, mut has_changed) = (Vec::new(), false);
        for (number, child) in expr.children().into_iter().enumerate() {
            let new = match number < eager {
                true => self.take_from(child, depth + 1)?,
                false => child.clone(),
            };
            has_changed |= !Arc::ptr_eq(child, &new);
            children.push(new);
        }
        match has_changed {
            true => expr.clone().with_new_children(children),
            false => Ok(expr.clone()),
        }
    }

    /// Under `auto`, only a long search of many rows could ever leave the CPU.
    fn is_worth_moving(&self, call: &Expression) -> Result<bool> {
        if self.placement.device.is_gpu() {
            return Ok(true);
        }
        self.placement.may_use_gpu(longest_list(call)?, || {
            let statistics = StatisticsContext::new().compute(&*self.input, &StatisticsArgs::new());
            Ok(statistics?.num_rows.get_value().copied().unwrap_or(0))
        })
    }

    fn under<P: ExecutionPlan>(
        self,
        build: impl FnOnce(Plan) -> Result<P>,
    ) -> Result<Option<Plan>> {
        if self.moved.is_empty() {
            return Ok(None);
        }
        let node = GpuExec::new(self.input, self.moved, self.placement.clone())?;
        Ok(Some(Arc::new(build(Arc::new(node))?)))
    }
}

/// A call that runs a program.
pub(crate) fn as_call(expr: &Expression) -> Option<&ScalarFunctionExpr> {
    let call = expr.downcast_ref::<ScalarFunctionExpr>()?;
    let function = call.fun().inner();
    (function.is::<Fused>() || function.is::<Call>()).then_some(call)
}

/// How many of an expression's first children are evaluated on all its rows. Moving a call out of
/// a later one could raise an error on a row that never reaches it.
fn eager_children(expr: &Expression) -> usize {
    let operator = expr.downcast_ref::<BinaryExpr>().map(BinaryExpr::op);
    let is_lazy = matches!(operator, Some(Operator::And | Operator::Or))
        || expr.is::<CaseExpr>()
        || expr.is::<InListExpr>();
    let is_eager = operator.is_some()
        || expr.is::<ScalarFunctionExpr>()
        || expr.is::<CastExpr>()
        || expr.is::<NotExpr>()
        || expr.is::<NegativeExpr>()
        || expr.is::<IsNullExpr>()
        || expr.is::<IsNotNullExpr>();
    match (is_lazy, is_eager) {
        (true, _) => 1,
        (false, true) => usize::MAX,
        (false, false) => 0,
    }
}

/// The most items that a constant list in a call may have.
fn longest_list(call: &Expression) -> Result<usize> {
    let mut longest = 0;
    call.apply(|part| {
        let mut constants = Vec::new();
        if let Some(literal) = part.downcast_ref::<Literal>() {
            constants.push(literal.value().to_array()?);
        } else if let Some(fused) =
            as_call(part).and_then(|it| it.fun().inner().downcast_ref::<Fused>())
        {
            constants.extend(fused.program.nodes().filter_map(|(_, node)| match node {
                Node::Literal(Constant(value)) => Some(value.clone()),
                _ => None,
            }));
        } else if part.is::<ScalarSubqueryExpr>() {
            longest = usize::MAX;
        }
        let items = constants.iter().filter_map(|list| lists::row(list, 0));
        longest = items.fold(longest, |longest, items| longest.max(items.len()));
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(longest)
}
