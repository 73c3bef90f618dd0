//! A function travels as its name, or with the bytes that make it again.
//!
//! DataFusion sends any function by name alone, and an executor would call whichever it has of that
//! name. So one that differs from the executors' is refused.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::config::ConfigOptions;
use datafusion::common::{Result, exec_datafusion_err, plan_err};
use datafusion::execution::FunctionRegistry;
use datafusion::logical_expr::{AggregateUDF, ScalarUDF, WindowUDF};

use crate::plan::{Answer, Pinned};
use crate::registry;

const ZONE: &[u8] = b"time zone ";

pub fn encode_scalar(function: &ScalarUDF, bytes: &mut Vec<u8>) -> Result<()> {
    if let Some(zone) = time_zone(function) {
        bytes.extend([ZONE, zone.as_bytes()].concat());
        return Ok(());
    }
    if let Some(answer) = function.inner().downcast_ref::<Answer>() {
        return answer.encode(bytes);
    }
    binfuse_datafusion::codec::encode(function, bytes)?;
    if !bytes.is_empty() {
        return Ok(());
    }
    let known = registry::state()?.udf(function.name());
    require(
        known.is_ok_and(|known| *known == *function),
        function.name(),
    )
}

pub fn decode_scalar(name: &str, bytes: &[u8]) -> Result<ScalarUDF> {
    if let Some(zone) = bytes.strip_prefix(ZONE) {
        return in_time_zone(name, zone);
    }
    match name {
        Answer::NAME => Ok(Answer::decode(bytes)?.into()),
        _ => binfuse_datafusion::codec::decode(name, bytes),
    }
}

pub fn encode_aggregate(function: &AggregateUDF, bytes: &mut Vec<u8>) -> Result<()> {
    // Decoding plans an aggregate again, and would reverse the known one to share a sort.
    if decode_aggregate(function.name()).is_ok_and(|forwards| *forwards == *function) {
        bytes.extend(b"forwards");
        return Ok(());
    }
    let known = registry::state()?.udaf(function.name());
    require(
        known.is_ok_and(|known| computes_as(function, known)),
        function.name(),
    )
}

/// Only an aggregate that may not be reversed comes with bytes.
pub fn decode_aggregate(name: &str) -> Result<Arc<AggregateUDF>> {
    (registry::state()?.udaf(name)).map(binfuse_sql::without_reverse)
}

/// Whether a function is the known one, but for what only matters while planning.
fn computes_as(function: &AggregateUDF, known: Arc<AggregateUDF>) -> bool {
    if *known == *function {
        return true;
    }
    // Without the hint that its input is sorted, an aggregate sorts it.
    let hinted = AggregateUDF::clone(&known).with_beneficial_ordering(true);
    hinted.is_ok_and(|hinted| hinted.as_ref() == Some(function))
}

pub fn encode_window(mut function: &WindowUDF, bytes: &mut Vec<u8>) -> Result<()> {
    if let Some(pinned) = function.inner().downcast_ref::<Pinned>() {
        bytes.push(pinned.ignores_nulls.into());
        function = &pinned.function;
    } else {
        binfuse_datafusion::codec::encode_window(function, bytes)?;
        if !bytes.is_empty() {
            return Ok(());
        }
    }
    let known = registry::state()?.udwf(function.name());
    require(
        known.is_ok_and(|known| *known == *function),
        function.name(),
    )
}

pub fn decode_window(name: &str, bytes: &[u8]) -> Result<WindowUDF> {
    let [ignores_nulls] = bytes else {
        return binfuse_datafusion::codec::decode_window(name, bytes);
    };
    let pinned = Pinned {
        function: registry::state()?.udwf(name)?,
        ignores_nulls: *ignores_nulls == 1,
    };
    Ok(pinned.into())
}

fn require(is_known: bool, name: &str) -> Result<()> {
    match is_known {
        true => Ok(()),
        false => plan_err!("a cluster's executors do not have this session's function {name}"),
    }
}

/// `to_timestamp` and its kin hold the session's zone. It is empty if the session has none.
fn time_zone(function: &ScalarUDF) -> Option<String> {
    if !function.name().starts_with("to_timestamp") {
        return None;
    }
    match function.return_type(&[DataType::Null]) {
        Ok(DataType::Timestamp(_, zone)) => Some(zone.unwrap_or_default().to_string()),
        _ => None,
    }
}

fn in_time_zone(name: &str, zone: &[u8]) -> Result<ScalarUDF> {
    let mut options = ConfigOptions::default();
    options.execution.time_zone = (!zone.is_empty()).then(|| String::from_utf8_lossy(zone).into());
    let function = registry::state()?.udf(name)?;
    (function.inner().with_updated_config(&options))
        .ok_or_else(|| exec_datafusion_err!("{name} takes no time zone"))
}
