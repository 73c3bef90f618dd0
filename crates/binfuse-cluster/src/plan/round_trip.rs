//! DataFusion's encoding drops some things in silence, such as whether a cast or a sum may fail.
//! So the client decodes each stage as an executor will, and refuses one that has changed.

use std::any::Any;
use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, plan_err};
use datafusion::execution::TaskContext;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{
    BinaryExpr, CastExpr, Column, DynamicFilterPhysicalExpr, Literal, lit,
};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::sanity_checker::SanityCheckPlan;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::union::{InterleaveExec, UnionExec};

use super::partitions;
use crate::{Plan, codec};

type Expression = Arc<dyn PhysicalExpr>;

pub fn encode_checked(plan: &Plan, executor: &TaskContext) -> Result<Vec<u8>> {
    round_trip(plan, executor).map_err(|error| error.context("a cluster cannot run this query"))
}

fn round_trip(plan: &Plan, executor: &TaskContext) -> Result<Vec<u8>> {
    let bytes = codec::encode(plan)?;
    let decoded = codec::decode(&bytes, executor)?;
    compare_plans(plan, &decoded)?;
    // Each node still gets the order and the distribution that it needs.
    SanityCheckPlan::new().optimize(decoded, executor.session_config().options())?;
    Ok(bytes)
}

fn compare_plans(sent: &Plan, decoded: &Plan) -> Result<()> {
    if let Some(difference) = difference(sent, decoded)? {
        return plan_err!("its encoding changes {difference} of {}", sent.name());
    }
    let is_union = sent.is::<UnionExec>() || sent.is::<InterleaveExec>();
    for (sent, decoded) in sent.children().into_iter().zip(decoded.children()) {
        match (compare_plans(sent, decoded), decoded.downcast_ref()) {
            // A decoded union projects its inputs again, to make their columns alike in nullability.
            (Err(_), Some(added)) if is_union => compare_plans(sent, ProjectionExec::input(added))?,
            (outcome, _) => outcome?,
        }
    }
    Ok(())
}

fn difference(sent: &Plan, decoded: &Plan) -> Result<Option<&'static str>> {
    Ok(if sent.children().len() != decoded.children().len() {
        Some("the inputs")
    } else if types(sent) != types(decoded) {
        Some("the columns")
    } else if partitions(sent) != partitions(decoded) {
        Some("the partitions")
    } else if sent.fetch() != decoded.fetch() {
        Some("the limit")
    } else if !are_same(&expressions(sent)?, &expressions(decoded)?) {
        Some("an expression")
    } else {
        None
    })
}

fn types(plan: &Plan) -> Vec<DataType> {
    let schema = plan.schema();
    Vec::from_iter(
        schema
            .fields()
            .iter()
            .map(|field| field.data_type().clone()),
    )
}

/// Every part of a node's expressions, each before its operands.
fn expressions(node: &Plan) -> Result<Vec<Expression>> {
    let mut parts = Vec::new();
    node.apply_expressions(&mut |root| {
        root.apply(|part| {
            // A top-k sort makes its own, which only saves work.
            if part.is::<DynamicFilterPhysicalExpr>() {
                return Ok(TreeNodeRecursion::Jump);
            }
            parts.push(part.clone());
            Ok(TreeNodeRecursion::Continue)
        })?;
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(parts)
}

fn are_same(sent: &[Expression], decoded: &[Expression]) -> bool {
    sent.len() == decoded.len() && sent.iter().zip(decoded).all(|(a, b)| is_same_part(a, b))
}

/// Leaves out the operands. The codec vouches for functions.
fn is_same_part(sent: &Expression, decoded: &Expression) -> bool {
    if let (Some(sent), Some(decoded)) = (
        sent.downcast_ref::<CastExpr>(),
        decoded.downcast_ref::<CastExpr>(),
    ) {
        return sent.cast_type() == decoded.cast_type()
            && sent.cast_options().safe == decoded.cast_options().safe;
    }
    if sent.is::<BinaryExpr>() && decoded.is::<BinaryExpr>() {
        return without_operands(sent) == without_operands(decoded);
    }
    if sent.is::<Literal>() || sent.is::<Column>() {
        return sent == decoded;
    }
    (&**sent as &dyn Any).type_id() == (&**decoded as &dyn Any).type_id()
}

fn without_operands(binary: &Expression) -> Option<Expression> {
    binary.clone().with_new_children(vec![lit(0), lit(0)]).ok()
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::datatypes::Schema;
    use datafusion::functions::math::abs;
    use datafusion::functions_aggregate::min_max::max_udaf;
    use datafusion::logical_expr::Operator;
    use datafusion::physical_plan::placeholder_row::PlaceholderRowExec;

    use super::*;
    use crate::registry;

    fn refusal(plan: &Plan) -> Option<String> {
        let executor = registry::state().unwrap().task_ctx();
        let error = encode_checked(plan, &executor).err()?;
        Some(error.to_string())
    }

    #[test]
    fn an_option_that_the_encoding_drops_is_noticed() {
        for is_checked in [false, true] {
            let sum = BinaryExpr::new(lit(1), Operator::Plus, lit(2));
            let sum: Expression = Arc::new(sum.with_fail_on_overflow(is_checked));
            let row = Arc::new(PlaceholderRowExec::new(Arc::new(Schema::empty())));
            let plan = ProjectionExec::try_new([(sum, "sum".to_owned())], row).unwrap();
            let refusal = refusal(&(Arc::new(plan) as Plan));
            assert_eq!(
                refusal.is_some_and(|text| text.contains("changes an expression")),
                is_checked
            );
        }
    }

    #[tokio::test]
    async fn a_function_that_differs_from_the_executors_is_refused() {
        let session = binfuse_sql::Session::new(Default::default()).unwrap();
        let ctx = session.context();
        ctx.register_udf(abs().as_ref().clone().with_aliases(["other_abs"]));
        ctx.register_udaf(max_udaf().as_ref().clone().with_aliases(["other_max"]));
        for (call, is_refused) in [
            ("other_abs(value)", true),
            ("other_max(value)", true),
            ("sum(value)", false),
        ] {
            let query = format!("SELECT {call} FROM range(3)");
            let frame = ctx.sql(&query).await.unwrap();
            let refusal = refusal(&frame.create_physical_plan().await.unwrap());
            assert_eq!(refusal.is_some(), is_refused, "{call}: {refusal:?}");
        }
    }
}
