//! Keeps a join from copying a list of edges for every row that it meets.
//!
//! The rows of a list view can share their items. So a list column that is searched above a join
//! gets a view of itself below the join, under a name of its own:
//!
//! ```text
//! Projection: searchsorted(r.e, t.x)      Projection: searchsorted(__list_view_1, t.x)
//!   Join: t.k = r.k                         Join: t.k = r.k
//!     TableScan: t                    ->      TableScan: t
//!     TableScan: r                            Projection: r.k, r.e, list_view(r.e) AS __list_view_1
//!                                               TableScan: r
//! ```

use std::sync::Arc;

use binfuse::types::element;
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::alias::AliasGenerator;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, Result, internal_datafusion_err};
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ExprSchemable, LogicalPlan, Projection, ScalarFunctionArgs, ScalarUDF,
    ScalarUDFImpl, Signature, Volatility,
};

use crate::scalar::Call;

pub(super) const PREFIX: &str = "__list_view";

pub(super) fn share_lists_across_joins(
    mut node: LogicalPlan,
    names: &AliasGenerator,
) -> Result<Transformed<LogicalPlan>> {
    let (schema, mut has_changed) = (node.schema().clone(), false);
    for list in searched_lists(&node)? {
        let name = names.next(PREFIX);
        let is_join = matches!(node, LogicalPlan::Join(_));
        let Some(wider) = with_view_in_input(&node, &list, &name, is_join)? else {
            continue;
        };
        let inputs = merge_schema(&wider.inputs());
        let view = Column::from(inputs.qualified_field_with_unqualified_name(&name)?);
        let search_view = |mut expr: Expr| {
            let positions = list_positions(&expr);
            if let Expr::ScalarFunction(call) = &mut expr {
                for at in positions {
                    if call.args[at].try_as_col() == Some(&list) {
                        call.args[at] = view.clone().into();
                    }
                }
            }
            Ok(Transformed::yes(expr))
        };
        node = super::rewrite_keeping_names(wider, |expr| expr.transform_up(search_view))?.data;
        (node, has_changed) = (node.recompute_schema()?, true);
    }
    if node.schema().fields().len() != schema.fields().len() {
        node = LogicalPlan::Projection(Projection::new_from_schema(Arc::new(node), schema));
    }
    Ok(Transformed::new_transformed(node, has_changed))
}

fn list_positions(expr: &Expr) -> Vec<usize> {
    Call::of(expr).map_or(Vec::new(), |(call, args)| call.kind.lists(args.len()))
}

/// The list columns that a node's calls search, and that a join would copy.
fn searched_lists(node: &LogicalPlan) -> Result<Vec<Column>> {
    use LogicalPlan::*;
    let mut lists = Vec::new();
    if !matches!(
        node,
        Projection(_) | Filter(_) | Aggregate(_) | Sort(_) | Window(_) | Join(_)
    ) || !super::has_calls(node)?
    {
        return Ok(lists);
    }
    let schema = merge_schema(&node.inputs());
    let is_copied = |list: &Expr| {
        use DataType::*;
        matches!(
            list.get_type(&schema),
            Ok(List(_) | LargeList(_) | FixedSizeList(..))
        )
    };
    node.apply_expressions(|expr| {
        expr.apply(|part| {
            if let Some((_, args)) = Call::of(part) {
                let copied = list_positions(part).into_iter().map(|at| &args[at]);
                lists.extend(
                    copied
                        .filter(|list| is_copied(list))
                        .filter_map(Expr::try_as_col)
                        .cloned(),
                );
            }
            Ok(TreeNodeRecursion::Continue)
        })
    })?;
    lists.sort();
    lists.dedup();
    Ok(lists)
}

/// The node, with a view of `list` as one more column of the input that holds it. `None` if the
/// list comes through no join, unless `is_needed`.
fn with_view_in_input(
    node: &LogicalPlan,
    list: &Column,
    name: &str,
    is_needed: bool,
) -> Result<Option<LogicalPlan>> {
    let mut has_view = false;
    let widened = node.clone().map_children(|input| {
        if has_view || !input.schema().has_column(list) {
            return Ok(Transformed::no(input));
        }
        let wider = match with_view(&input, list, name)? {
            None if is_needed => {
                let view = ScalarUDF::from(ListView::new()).call(vec![list.clone().into()]);
                let columns = input.schema().columns().into_iter().map(Expr::from);
                let columns = columns.chain([view.alias(name)]).collect();
                LogicalPlan::Projection(Projection::try_new(columns, Arc::new(input))?)
            }
            None => return Ok(Transformed::no(input)),
            Some(wider) => wider,
        };
        has_view = true;
        Ok(Transformed::yes(wider))
    })?;
    Ok(has_view.then_some(widened.data))
}

/// The plan with a view of its column `list`, made below the lowest join that passes the list on
/// unchanged. `None` if there is no such join.
fn with_view(plan: &LogicalPlan, list: &Column, name: &str) -> Result<Option<LogicalPlan>> {
    let position = plan.schema().index_of_column(list)?;
    let source = match plan {
        LogicalPlan::Join(_) | LogicalPlan::Filter(_) => list.clone(),
        LogicalPlan::SubqueryAlias(alias) => alias.input.schema().qualified_field(position).into(),
        LogicalPlan::Projection(projection) => match projection.expr[position].clone().unalias() {
            Expr::Column(source) => source,
            _ => return Ok(None),
        },
        _ => return Ok(None),
    };
    let is_join = matches!(plan, LogicalPlan::Join(_));
    let Some(mut wider) = with_view_in_input(plan, &source, name, is_join)? else {
        return Ok(None);
    };
    if let LogicalPlan::Projection(projection) = &mut wider {
        let mut columns = projection.input.schema().columns().into_iter();
        let view = columns.find(|column| column.name == name);
        let view = view.ok_or_else(|| internal_datafusion_err!("{name} was not passed on"))?;
        projection.expr.push(view.into());
    }
    wider.recompute_schema().map(Some)
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct ListView(Signature);

impl ListView {
    pub(crate) fn new() -> Self {
        Self(Signature::any(1, Volatility::Immutable))
    }
}

impl ScalarUDFImpl for ListView {
    fn name(&self) -> &str {
        "list_view"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        let item = element(&types[0]).unwrap_or(&DataType::Null);
        Ok(DataType::LargeListView(Arc::new(Field::new_list_field(
            item.clone(),
            true,
        ))))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        call.args[0].cast_to(call.return_type(), None)
    }
}
