//! The functions in a plan as bytes, for another process of the same version of binfuse.
//!
//! Call these from the `try_encode_udf` and `try_decode_udf` of a datafusion-proto codec.

use binfuse::{Expression, serial};
use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::{Result, exec_datafusion_err, exec_err};
use datafusion::logical_expr::ScalarUDF;
use serde::{Deserialize, Serialize};

use crate::planner::fused::{Fused, Output};
use crate::planner::list_views::ListView;
use crate::scalar::{Call, Kind};

/// Starts every encoding.
const VERSION: &str = concat!("binfuse ", env!("CARGO_PKG_VERSION"), ";");

/// What a function holds besides its name.
#[derive(Serialize, Deserialize)]
enum Contents {
    Fused(Expression, #[serde(with = "serial::field")] FieldRef),
    Output(usize, #[serde(with = "serial::field")] FieldRef),
    ListView,
    Call(#[serde(with = "serial::data_type")] DataType),
}

/// Appends what [`decode`] needs. It writes nothing for a function that can be found by its name,
/// or that is not binfuse's.
pub fn encode(function: &ScalarUDF, bytes: &mut Vec<u8>) -> Result<()> {
    let function = function.inner();
    let contents = if let Some(fused) = function.downcast_ref::<Fused>() {
        Contents::Fused(fused.program.clone(), fused.field.clone())
    } else if let Some(output) = function.downcast_ref::<Output>() {
        Contents::Output(output.number, output.field.clone())
    } else if let Some(call) = function.downcast_ref::<Call>() {
        Contents::Call(call.index_type.clone())
    } else if function.is::<ListView>() {
        Contents::ListView
    } else {
        return Ok(());
    };
    bytes.extend(VERSION.as_bytes());
    rmp_serde::encode::write(bytes, &contents)
        .map_err(|error| exec_datafusion_err!("cannot encode {}: {error}", function.name()))
}

/// The function that was encoded. It shares no prepared edges with other queries.
pub fn decode(name: &str, bytes: &[u8]) -> Result<ScalarUDF> {
    let Some(bytes) = bytes.strip_prefix(VERSION.as_bytes()) else {
        return exec_err!("{name} is unknown to {VERSION} every process needs the same version");
    };
    let contents = rmp_serde::from_slice(bytes)
        .map_err(|error| exec_datafusion_err!("cannot decode {name}: {error}"))?;
    Ok(match contents {
        Contents::Fused(program, field) => Fused::new(program, field).into(),
        Contents::Output(number, field) => Output::new(number, field).into(),
        Contents::ListView => ListView::new().into(),
        Contents::Call(index_type) => {
            let kind = Kind::ALL.into_iter().find(|kind| kind.entry().name == name);
            let mut call = Call::new(kind.ok_or_else(|| exec_datafusion_err!("unknown {name}"))?);
            call.index_type = index_type;
            call.into()
        }
    })
}
