//! binfuse's functions and plan nodes as bytes, for another process of the same version of binfuse.
//!
//! Call these from the methods of a datafusion-proto codec.

use std::sync::Arc;

use binfuse::{Device, Expression, serial};
use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::config::ConfigOptions;
use datafusion::common::{Result, exec_datafusion_err, exec_err};
use datafusion::logical_expr::{ScalarUDF, WindowUDF};
use datafusion::physical_plan::{ExecutionPlan, PhysicalExpr};
use serde::{Deserialize, Serialize};

use crate::Settings;
use crate::gpu::GpuExec;
use crate::planner::fused::{Fused, Output};
use crate::planner::list_views::ListView;
use crate::scalar::{Call, Kind};
use crate::window_weight::WindowWeight;

/// Starts every encoding.
const VERSION: &str = concat!("binfuse ", env!("CARGO_PKG_VERSION"), ";");

/// What a function holds besides its name.
#[derive(Serialize, Deserialize)]
enum Contents {
    Fused(Expression, #[serde(with = "serial::field")] FieldRef),
    Output(usize, #[serde(with = "serial::field")] FieldRef),
    ListView,
    Call {
        index_type: Type,
        result_type: Option<Type>,
    },
}

#[derive(Serialize, Deserialize)]
struct Type(#[serde(with = "serial::data_type")] DataType);

/// Appends what [`decode`] needs. It writes nothing for a function that can be found by its name,
/// or that is not binfuse's.
pub fn encode(function: &ScalarUDF, bytes: &mut Vec<u8>) -> Result<()> {
    let function = function.inner();
    let contents = if let Some(fused) = function.downcast_ref::<Fused>() {
        Contents::Fused(fused.program.clone(), fused.field.clone())
    } else if let Some(output) = function.downcast_ref::<Output>() {
        Contents::Output(output.number, output.field.clone())
    } else if let Some(call) = function.downcast_ref::<Call>() {
        Contents::Call {
            index_type: Type(call.index_type.clone()),
            result_type: call.result_type.clone().map(Type),
        }
    } else if function.is::<ListView>() {
        Contents::ListView
    } else {
        return Ok(());
    };
    write(function.name(), &contents, bytes)
}

/// The function that was encoded. It shares no prepared edges with other queries.
pub fn decode(name: &str, bytes: &[u8]) -> Result<ScalarUDF> {
    Ok(match read(name, bytes)? {
        Contents::Fused(program, field) => Fused::new(program, field).into(),
        Contents::Output(number, field) => Output::new(number, field).into(),
        Contents::ListView => ListView::new().into(),
        Contents::Call {
            index_type,
            result_type,
        } => {
            let kind = Kind::ALL.into_iter().find(|kind| kind.entry().name == name);
            let mut call = Call::new(kind.ok_or_else(|| exec_datafusion_err!("unknown {name}"))?);
            call.index_type = index_type.0;
            call.result_type = result_type.map(|known| known.0);
            call.into()
        }
    })
}

/// As [`encode`], for a window function.
pub fn encode_window(function: &WindowUDF, bytes: &mut Vec<u8>) -> Result<()> {
    let weight = function.inner().downcast_ref::<WindowWeight>();
    match weight.and_then(|weight| weight.placement.0.as_ref()) {
        Some(placement) => write(function.name(), &placement.device.to_string(), bytes),
        None => Ok(()),
    }
}

/// The window function that was encoded.
pub fn decode_window(name: &str, bytes: &[u8]) -> Result<WindowUDF> {
    let device: Device = (read::<&str>(name, bytes)?.parse())
        .map_err(|error| exec_datafusion_err!("cannot decode {name}: {error}"))?;
    Ok(WindowWeight::new(Some(device.into())).into())
}

/// What a plan node holds besides its inputs and expressions.
#[derive(Serialize, Deserialize)]
enum NodeContents {
    Gpu,
}

/// A plan node without its inputs.
pub struct NodeParts {
    /// Which node it is, and its options.
    pub contents: Vec<u8>,
    /// For each input, the expressions over its columns. The caller encodes them.
    pub expressions: Vec<Vec<Arc<dyn PhysicalExpr>>>,
}

/// What [`decode_node`] needs, or nothing if the node is not binfuse's.
pub fn encode_node(node: &Arc<dyn ExecutionPlan>) -> Result<Option<NodeParts>> {
    let Some(gpu) = node.downcast_ref::<GpuExec>() else {
        return Ok(None);
    };
    let mut contents = Vec::new();
    write(node.name(), &NodeContents::Gpu, &mut contents)?;
    Ok(Some(NodeParts {
        contents,
        expressions: vec![gpu.calls.clone()],
    }))
}

/// The node that was encoded, on the device that these options name.
pub fn decode_node(
    parts: NodeParts,
    inputs: &[Arc<dyn ExecutionPlan>],
    options: &ConfigOptions,
) -> Result<Arc<dyn ExecutionPlan>> {
    let contents = read("a plan node", &parts.contents)?;
    match (contents, inputs, parts.expressions.as_slice()) {
        (NodeContents::Gpu, [input], [calls]) => {
            let placement = Settings::of(options)?.placement.clone();
            Ok(Arc::new(GpuExec::new(
                input.clone(),
                calls.clone(),
                placement,
            )?))
        }
        _ => exec_err!("a plan node has the wrong number of inputs"),
    }
}

fn write(name: &str, contents: &impl Serialize, bytes: &mut Vec<u8>) -> Result<()> {
    bytes.extend(VERSION.as_bytes());
    rmp_serde::encode::write(bytes, contents)
        .map_err(|error| exec_datafusion_err!("cannot encode {name}: {error}"))
}

fn read<'a, T: Deserialize<'a>>(name: &str, bytes: &'a [u8]) -> Result<T> {
    let Some(bytes) = bytes.strip_prefix(VERSION.as_bytes()) else {
        return exec_err!("{name} is unknown to {VERSION} every process needs the same version");
    };
    rmp_serde::from_slice(bytes)
        .map_err(|error| exec_datafusion_err!("cannot decode {name}: {error}"))
}
