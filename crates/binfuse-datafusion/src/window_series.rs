//! `FROM window_series(kind, n, param)`: a signal window as a table of `i` and `weight`.

use std::ops::Range;
use std::sync::Arc;

use binfuse::Window;
use datafusion::arrow::array::{Int64Array, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::streaming::StreamingTable;
use datafusion::catalog::view::ViewTable;
use datafusion::catalog::{TableFunctionArgs, TableFunctionImpl, TableProvider};
use datafusion::common::{DFSchema, Result, ScalarValue, plan_err};
use datafusion::datasource::provider_as_source;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::planner::{
    RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::logical_expr::{LogicalPlanBuilder, col, lit};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use datafusion::sql::sqlparser::ast::{Expr as SqlExpr, FunctionArg, TableFactor};

use crate::bridge::plan_error;
use crate::functions::window_at;
use crate::scalar::{Arguments, window};

/// A shorter share is not worth a thread, and a window of one share comes out in order.
const SMALLEST_SHARE: u64 = 1 << 20;

#[derive(Debug)]
pub(crate) struct WindowSeries;

impl TableFunctionImpl for WindowSeries {
    /// A view of `window_at` over the sample numbers, so that it fuses with what reads it.
    fn call_with_args(&self, call: TableFunctionArgs) -> Result<Arc<dyn TableProvider>> {
        let arguments = Arguments::of(call.exprs(), &DFSchema::empty())?;
        let n = match arguments.constants[..] {
            [Some(_), Some(n)] | [Some(_), Some(n), Some(_)] if n.data_type().is_integer() => {
                n.cast_to(&DataType::Decimal128(38, 0))?
            }
            _ => ScalarValue::Null,
        };
        let ScalarValue::Decimal128(Some(n), ..) = n else {
            return plan_err!(
                "write window_series(kind, n[, param]) with constants, and an integer for n"
            );
        };
        let (window, n) = window(&arguments, 0, 2)
            .and_then(|window| Ok((window, Window::checked_length(n)?)))
            .map_err(|error| plan_error(error.in_function("window_series")))?;

        let schema = Arc::new(Schema::new(vec![Field::new("i", DataType::Int64, false)]));
        let shares =
            (n / SMALLEST_SHARE).clamp(1, call.session().config().target_partitions() as u64);
        let bound = |share: u64| (n.div_ceil(shares) * share).min(n) as i64;
        let partitions = (0..shares).map(|share| {
            let (schema, numbers) = (schema.clone(), bound(share)..bound(share + 1));
            Arc::new(SampleNumbers { schema, numbers }) as Arc<dyn PartitionStream>
        });
        let numbers = StreamingTable::try_new(schema.clone(), partitions.collect())?
            .with_sort_order(vec![col("i").sort(true, false)]);
        let weight = window_at(&window.to_string(), col("i"), lit(n), window.parameter());
        let plan =
            LogicalPlanBuilder::scan("samples", provider_as_source(Arc::new(numbers)), None)?
                .project([col("i"), weight.alias("weight")])?;
        Ok(Arc::new(ViewTable::new(plan.build()?, None)))
    }
}

/// Puts the named arguments of `window_series` in their places, which DataFusion does only for
/// functions in expressions.
#[derive(Debug)]
pub(crate) struct NamedArguments;

impl RelationPlanner for NamedArguments {
    fn plan_relation(
        &self,
        mut relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        if let TableFactor::Table {
            name,
            args: Some(call),
            ..
        } = &mut relation
            && name.to_string() == "window_series"
        {
            let mut places = [("kind", None), ("n", None), ("param", None)];
            for (position, argument) in call.args.drain(..).enumerate() {
                let (name, value) = match argument {
                    FunctionArg::Unnamed(value) => {
                        (places.get(position).map(|place| place.0.to_owned()), value)
                    }
                    FunctionArg::Named { name, arg, .. }
                    | FunctionArg::ExprNamed {
                        name: SqlExpr::Identifier(name),
                        arg,
                        ..
                    } => (Some(context.normalize_ident(name)), arg),
                    FunctionArg::ExprNamed { arg, .. } => (None, arg),
                };
                match places
                    .iter_mut()
                    .find(|place| Some(place.0) == name.as_deref())
                {
                    Some((_, place @ None)) => *place = Some(FunctionArg::Unnamed(value)),
                    _ => return plan_err!("window_series takes kind, n and param, each once"),
                }
            }
            call.args = places.into_iter().map_while(|(_, value)| value).collect();
        }
        Ok(RelationPlanning::Original(Box::new(relation)))
    }
}

#[derive(Debug)]
struct SampleNumbers {
    schema: SchemaRef,
    numbers: Range<i64>,
}

impl PartitionStream for SampleNumbers {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, task: Arc<TaskContext>) -> SendableRecordBatchStream {
        let (schema, end, size) = (
            self.schema.clone(),
            self.numbers.end,
            task.session_config().batch_size(),
        );
        let batches = self.numbers.clone().step_by(size).map(move |start| {
            let numbers = Int64Array::from_iter_values(
                start..end.min(start.saturating_add_unsigned(size as u64)),
            );
            Ok(RecordBatch::try_new(
                schema.clone(),
                vec![Arc::new(numbers)],
            )?)
        });
        Box::pin(RecordBatchStreamAdapter::new(
            self.schema.clone(),
            futures::stream::iter(batches),
        ))
    }
}
