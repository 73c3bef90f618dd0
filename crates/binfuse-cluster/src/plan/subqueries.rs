//! Runs scalar subqueries first, and puts their answers in the plan.
//!
//! DataFusion hands an answer over in memory, which the tasks of a later stage do not share.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::catalog::Session;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, ScalarValue, exec_err, internal_err};
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::{
    ColumnarValue, Expr, LogicalPlan, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF,
    ScalarUDFImpl, Signature, Subquery, Volatility, lit,
};
use datafusion::physical_plan::execute_stream;
use datafusion_proto::bytes::Serializeable;
use futures::TryStreamExt;

/// The plan is optimised, so its correlated subqueries have become joins.
pub async fn answer_all(
    plan: LogicalPlan,
    planner: &(dyn QueryPlanner + Sync),
    session: &dyn Session,
) -> Result<LogicalPlan> {
    let mut subqueries = Vec::new();
    plan.apply(|node| {
        node.apply_expressions(|expr| {
            expr.apply(|part| {
                if let Expr::ScalarSubquery(subquery) = part
                    && subquery.outer_ref_columns.is_empty()
                    && !subqueries.contains(subquery)
                {
                    subqueries.push(subquery.clone());
                }
                Ok(TreeNodeRecursion::Continue)
            })
        })
    })?;
    let mut answers = HashMap::new();
    for subquery in subqueries {
        let value = run(&subquery, planner, session).await?;
        let expr = Expr::ScalarSubquery(subquery);
        let answer = Answer::new(value, expr.schema_name().to_string());
        answers.insert(expr, ScalarUDF::from(answer).call(Vec::new()));
    }
    let answer = |part: Expr| {
        let is_subquery = matches!(part, Expr::ScalarSubquery(_));
        Ok(match is_subquery.then(|| answers.get(&part)).flatten() {
            Some(answer) => Transformed::yes(answer.clone()),
            None => Transformed::no(part),
        })
    };
    plan.transform_up(|node| node.map_expressions(|expr| expr.transform_up(answer)))
        .data()
}

async fn run(
    subquery: &Subquery,
    planner: &(dyn QueryPlanner + Sync),
    session: &dyn Session,
) -> Result<ScalarValue> {
    let plan = (planner.create_physical_plan(&subquery.subquery, session)).await?;
    let mut value = ScalarValue::try_from(plan.schema().field(0).data_type())?;
    let (mut batches, mut rows) = (execute_stream(plan, session.task_ctx())?, 0);
    while let Some(batch) = batches.try_next().await? {
        rows += batch.num_rows();
        if rows > 1 {
            return exec_err!("Scalar subquery returned more than one row");
        }
        if batch.num_rows() == 1 {
            value = ScalarValue::try_from_array(batch.column(0), 0)?;
        }
    }
    Ok(value)
}

/// A constant, as a function without arguments. A literal would be printed and hashed whole at
/// many steps of its way.
#[derive(Debug, PartialEq, Eq)]
pub struct Answer {
    value: ScalarValue,
    column_name: String,
    signature: Signature,
}

impl Answer {
    pub const NAME: &str = "subquery_answer";

    fn new(value: ScalarValue, column_name: String) -> Self {
        Self {
            value,
            column_name,
            signature: Signature::nullary(Volatility::Immutable),
        }
    }

    pub fn encode(&self, bytes: &mut Vec<u8>) -> Result<()> {
        bytes.extend_from_slice(&lit(self.value.clone()).to_bytes()?);
        Ok(())
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        match Expr::from_bytes(bytes)? {
            Expr::Literal(value, _) => Ok(Self::new(value, Self::NAME.to_owned())),
            _ => internal_err!("the answer of a subquery is not a constant"),
        }
    }
}

/// Physical expressions that share a hash are still compared.
impl Hash for Answer {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.column_name.hash(state);
    }
}

impl ScalarUDFImpl for Answer {
    fn name(&self) -> &str {
        Self::NAME
    }

    fn schema_name(&self, _: &[Expr]) -> Result<String> {
        Ok(self.column_name.clone())
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.value.data_type())
    }

    fn return_field_from_args(&self, _: ReturnFieldArgs) -> Result<FieldRef> {
        let field = Field::new(Self::NAME, self.value.data_type(), self.value.is_null());
        Ok(Arc::new(field))
    }

    fn invoke_with_args(&self, _: ScalarFunctionArgs) -> Result<ColumnarValue> {
        Ok(ColumnarValue::Scalar(self.value.clone()))
    }
}
