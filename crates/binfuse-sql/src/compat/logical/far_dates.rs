//! DataFusion compares times of different units as 64-bit nanoseconds, which end in 2262. So the
//! date 9999-12-31 is an error beside a timestamp. Here they compare as 128-bit nanoseconds.

use std::sync::Arc;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{
    DataType, Decimal128Type, Field, FieldRef, Int64Type, TimeUnit,
};
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, Result, ScalarValue, internal_datafusion_err};
use datafusion::logical_expr::interval_arithmetic::Interval;
use datafusion::logical_expr::preimage::PreimageResult;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ExprSchemable, LogicalPlan, ReturnFieldArgs, ScalarFunctionArgs,
    ScalarUDF, ScalarUDFImpl, Signature, Volatility, lit,
};

use super::operands::{compared, results};
use super::rewrite::rewrite_expressions;

const WIDE: DataType = DataType::Decimal128(38, 0);

pub fn function() -> ScalarUDF {
    Nanoseconds(Signature::any(1, Volatility::Immutable)).into()
}

pub fn compare_exactly(plan: LogicalPlan) -> Result<LogicalPlan> {
    rewrite_expressions(plan, super::operands::is_comparison, |mut expr, schema| {
        let mut operands = compared(&mut expr);
        if !operands
            .iter_mut()
            .any(|operand| may_overflow(operand, schema))
        {
            return Ok(Transformed::no(expr));
        }
        operands
            .into_iter()
            .for_each(|operand| widen(operand, schema));
        Ok(Transformed::yes(expr))
    })
}

fn may_overflow(expr: &mut Expr, schema: &DFSchema) -> bool {
    coarser(expr, schema).is_some()
        || results(expr)
            .into_iter()
            .any(|result| may_overflow(result, schema))
}

/// What an expression is in a coarser unit, if it is a cast to nanoseconds that may not fit them.
fn coarser(expr: &Expr, schema: &DFSchema) -> Option<Expr> {
    let Expr::Cast(widening) = expr else {
        return None;
    };
    let nanoseconds = widening.field.data_type();
    let DataType::Timestamp(TimeUnit::Nanosecond, zone) = nanoseconds else {
        return None;
    };
    let microseconds = DataType::Timestamp(TimeUnit::Microsecond, zone.clone());
    let source = coarser(&widening.expr, schema).unwrap_or_else(|| (*widening.expr).clone());
    if let Some(value) = constant(&source) {
        let far = value
            .cast_to(&microseconds)
            .ok()
            .filter(|_| value.cast_to(nanoseconds).is_err());
        return far.map(lit);
    }
    match source.get_type(schema).ok()? {
        DataType::Timestamp(TimeUnit::Nanosecond, _) => None,
        // Only a time without a zone is moved by a cast to one.
        DataType::Timestamp(_, own) if own.is_some() || zone.is_none() => Some(source),
        DataType::Date32 | DataType::Date64 if zone.is_none() => Some(source),
        DataType::Timestamp(..) | DataType::Date32 | DataType::Date64 => {
            Some(datafusion::logical_expr::cast(source, microseconds))
        }
        _ => None,
    }
}

/// The value of a literal, or of casts of one.
fn constant(expr: &Expr) -> Option<ScalarValue> {
    match expr {
        Expr::Cast(cast) => constant(&cast.expr)?.cast_to(cast.field.data_type()).ok(),
        _ => expr.as_literal().cloned(),
    }
}

fn widen(expr: &mut Expr, schema: &DFSchema) {
    let time = coarser(expr, schema);
    if time.is_none() && may_overflow(expr, schema) {
        return results(expr)
            .into_iter()
            .for_each(|result| widen(result, schema));
    }
    *expr = function().call(vec![time.unwrap_or_else(|| std::mem::take(expr))]);
}

/// How many nanoseconds a type counts as one.
fn tick(data_type: &DataType) -> Result<i128> {
    match data_type {
        DataType::Date32 => Ok(86_400_000_000_000),
        DataType::Timestamp(TimeUnit::Second, _) => Ok(1_000_000_000),
        DataType::Timestamp(TimeUnit::Millisecond, _) | DataType::Date64 => Ok(1_000_000),
        DataType::Timestamp(TimeUnit::Microsecond, _) => Ok(1_000),
        DataType::Timestamp(TimeUnit::Nanosecond, _) | DataType::Null => Ok(1),
        other => Err(internal_datafusion_err!("{other} is not a time")),
    }
}

/// A date or timestamp as nanoseconds since 1970.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Nanoseconds(Signature);

impl ScalarUDFImpl for Nanoseconds {
    fn name(&self) -> &str {
        "wide_nanoseconds"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(WIDE)
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        Ok(Arc::new(Field::new(
            self.name(),
            WIDE,
            args.arg_fields[0].is_nullable(),
        )))
    }

    fn evaluate_bounds(&self, _: &[&Interval]) -> Result<Interval> {
        Interval::make_unbounded(&WIDE)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let times = call.args[0].to_array(call.number_rows)?;
        let (tick, ticks) = (tick(times.data_type())?, cast(&times, &DataType::Int64)?);
        let wide = (ticks.as_primitive::<Int64Type>())
            .unary::<_, Decimal128Type>(|ticks| i128::from(ticks) * tick);
        Ok(ColumnarValue::Array(Arc::new(wide.with_data_type(WIDE))))
    }

    /// Against a constant, the column is compared in its own type, so that files are still pruned.
    fn preimage(
        &self,
        args: &[Expr],
        other: &Expr,
        info: &SimplifyContext,
    ) -> Result<PreimageResult> {
        let Some(&ScalarValue::Decimal128(Some(nanoseconds), ..)) = other.as_literal() else {
            return Ok(PreimageResult::None);
        };
        let data_type = info.get_data_type(&args[0])?;
        let tick = tick(&data_type)?;
        let own = |ticks: i128| {
            ScalarValue::from(i64::try_from(ticks).ok()?)
                .cast_to(&data_type)
                .ok()
        };
        let (first, end) = (
            (nanoseconds + tick - 1).div_euclid(tick),
            nanoseconds.div_euclid(tick) + 1,
        );
        Ok(match own(first).zip(own(end)) {
            Some((first, end)) => PreimageResult::Range {
                expr: args[0].clone(),
                interval: Box::new(Interval::try_new(first, end)?),
            },
            None => PreimageResult::None,
        })
    }
}
