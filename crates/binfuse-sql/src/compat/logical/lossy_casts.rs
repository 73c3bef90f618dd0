//! DataFusion turns `CAST(x AS t) = constant` into a test of `x` itself, even if the cast rounds
//! `x` or moves it to another zone. It does so again as it prunes Parquet files.

use binfuse::types::decoded;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::{Cast, Expr, ExprSchemable, LogicalPlan, TryCast};

use super::operands::compared;
use super::rewrite::rewrite_expressions;
use crate::compat::functions::opaque::Opaque;

/// Keeps each cast that changes values, wherever it is, since filters and joins bring comparisons
/// to it later.
pub fn keep(plan: LogicalPlan) -> Result<LogicalPlan> {
    let is_candidate = |expr: &Expr| {
        as_cast(expr).is_some_and(|(operand, target)| {
            operand.as_literal().is_none() && places(target).is_some()
        })
    };
    rewrite_expressions(plan, is_candidate, |mut expr, schema| {
        let is_lossy = changes_values(&expr, schema)?;
        if is_lossy {
            Opaque::Unbounded.wrap(&mut expr);
        }
        Ok(Transformed::new_transformed(expr, is_lossy))
    })
}

fn as_cast(expr: &Expr) -> Option<(&Expr, &DataType)> {
    match expr {
        Expr::Cast(Cast { expr, field }) | Expr::TryCast(TryCast { expr, field }) => {
            Some((expr, field.data_type()))
        }
        _ => None,
    }
}

/// The decimal places of a type, if it is one between which casts are taken off.
fn places(data_type: &DataType) -> Option<i8> {
    use DataType::*;
    match decoded(data_type) {
        Decimal32(_, places) | Decimal64(_, places) | Decimal128(_, places) => Some(*places),
        Date32 | Date64 | Timestamp(..) => Some(0),
        other => other.is_integer().then_some(0),
    }
}

fn changes_values(expr: &Expr, schema: &DFSchema) -> Result<bool> {
    let Some((operand, target)) = as_cast(expr) else {
        return Ok(false);
    };
    let source = operand.get_type(schema)?;
    Ok(match (decoded(&source), target) {
        (DataType::Timestamp(_, None), DataType::Timestamp(_, Some(zone)))
            if !matches!(&**zone, "UTC" | "+00:00") =>
        {
            true
        }
        // TRY_CAST makes nulls of the values that do not fit.
        (source, _) => places(source)
            .is_some_and(|own| matches!(expr, Expr::TryCast(_)) || Some(own) > places(target)),
    })
}

pub fn is_cast_to_timestamp(expr: &Expr) -> bool {
    matches!(as_cast(expr), Some((_, DataType::Timestamp(..))))
}

/// A cast to a finer unit loses nothing, but as it is taken off, the constant is cut to the
/// coarser unit. So it comes off only when the constants are known to be whole there.
pub fn guard_units(comparison: &mut Expr, schema: &DFSchema) {
    let mut operands = compared(comparison);
    let Some(at) = operands
        .iter()
        .position(|operand| coarser_type(operand, schema).is_some())
    else {
        return;
    };
    let cast = operands.swap_remove(at);
    let Some(coarser) = coarser_type(cast, schema) else {
        return;
    };
    let mut constants = operands.iter().filter_map(|operand| operand.as_literal());
    if constants.any(|constant| !is_whole(constant, &coarser)) {
        Opaque::Unbounded.wrap(cast);
    } else if operands
        .iter()
        .any(|operand| operand.as_literal().is_none())
    {
        // These may be folded into constants, which the next pass then sees.
        Opaque::Hidden.wrap(cast);
    }
}

/// The type of a timestamp that is cast to a finer unit.
fn coarser_type(expr: &Expr, schema: &DFSchema) -> Option<DataType> {
    let (operand, DataType::Timestamp(finer, _)) = as_cast(expr)? else {
        return None;
    };
    let source = operand.get_type(schema).ok()?;
    matches!(&source, DataType::Timestamp(unit, _) if unit < finer).then_some(source)
}

fn is_whole(time: &ScalarValue, coarser: &DataType) -> bool {
    let round_trip = time
        .cast_to(coarser)
        .and_then(|cut| cut.cast_to(&time.data_type()));
    round_trip.is_ok_and(|back| back == *time)
}
