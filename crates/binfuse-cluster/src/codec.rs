//! A stage's plan as bytes: DataFusion's encoding, with binfuse's nodes and functions added.

mod functions;
mod nesting;
mod properties;

use std::sync::Arc;

use binfuse_datafusion::codec::NodeParts;
use datafusion::arrow::datatypes::Schema;
use datafusion::common::{Result, exec_datafusion_err, exec_err, plan_err};
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{AggregateUDF, ScalarUDF, WindowUDF};
use datafusion::physical_expr::PhysicalExpr;
use datafusion_proto::physical_plan::from_proto::parse_physical_exprs;
use datafusion_proto::physical_plan::to_proto::serialize_physical_exprs;
use datafusion_proto::physical_plan::{
    PhysicalExtensionCodec, PhysicalPlanDecodeContext, PhysicalProtoConverterExtension,
};
use datafusion_proto::protobuf::PhysicalExprNode;
use prost::{Message, Oneof};

use crate::Plan;
use crate::plan::series;
use crate::shuffle::ShuffleReadExec;
use nesting::Nesting;
use properties::Properties;

pub fn encode(plan: &Plan) -> Result<Vec<u8>> {
    let message = Nesting::default().execution_plan_to_proto(plan, &Codec)?;
    Ok(message.encode_to_vec())
}

pub fn decode(bytes: &[u8], task: &TaskContext) -> Result<Plan> {
    let context = PhysicalPlanDecodeContext::new(task, &Codec);
    Nesting::default().proto_to_execution_plan(&parse(bytes)?, &context)
}

/// Puts back what DataFusion's encoding of a node has dropped, before its parent is made.
fn restore(node: Plan) -> Result<Plan> {
    series::restore_order(node)
}

/// Whether this is a node of binfuse's. Each must compute a partition from the same partition of
/// its inputs, and from the whole of those that it requires as a `SinglePartition`.
pub fn is_own_node(node: &Plan) -> Result<bool> {
    Ok(node.is::<ShuffleReadExec>() || binfuse_datafusion::codec::encode_node(node)?.is_some())
}

fn parse<M: Message + Default>(bytes: &[u8]) -> Result<M> {
    M::decode(bytes).map_err(|error| exec_datafusion_err!("cannot decode a plan: {error}"))
}

#[derive(Clone, PartialEq, Message)]
struct OwnNode {
    #[prost(oneof = "NodeKind", tags = "1, 2, 3")]
    kind: Option<NodeKind>,
}

#[derive(Clone, PartialEq, Oneof)]
enum NodeKind {
    #[prost(message, boxed, tag = 1)]
    ShuffleRead(Box<ShuffleRead>),
    #[prost(message, tag = 2)]
    Operator(Operator),
    #[prost(bytes, tag = 3)]
    TextScan(Vec<u8>),
}

#[derive(Clone, PartialEq, Message)]
struct ShuffleRead {
    #[prost(uint32, tag = 1)]
    stage: u32,
    #[prost(message, required, tag = 2)]
    properties: Properties,
}

/// The [`NodeParts`] of one of `binfuse_datafusion`'s nodes.
#[derive(Clone, PartialEq, Message)]
struct Operator {
    #[prost(bytes = "vec", tag = 1)]
    contents: Vec<u8>,
    #[prost(message, repeated, tag = 2)]
    expressions: Vec<Expressions>,
}

#[derive(Clone, PartialEq, Message)]
struct Expressions {
    #[prost(message, repeated, tag = 1)]
    items: Vec<PhysicalExprNode>,
}

impl Expressions {
    fn encode<'a>(list: impl IntoIterator<Item = &'a Arc<dyn PhysicalExpr>>) -> Result<Self> {
        let items = serialize_physical_exprs(list, &Codec, &Nesting::default())?;
        Ok(Self { items })
    }

    fn decode(
        &self,
        schema: &Schema,
        context: &PhysicalPlanDecodeContext,
    ) -> Result<Vec<Arc<dyn PhysicalExpr>>> {
        parse_physical_exprs(&self.items, context, schema, &Nesting::default())
    }
}

#[derive(Debug)]
struct Codec;

impl PhysicalExtensionCodec for Codec {
    fn try_encode(
        &self,
        node: Plan,
        bytes: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let kind = if let Some(read) = node.downcast_ref::<ShuffleReadExec>() {
            NodeKind::ShuffleRead(Box::new(ShuffleRead {
                stage: read.stage,
                properties: Properties::encode(node.properties())?,
            }))
        } else if let Some(parts) = binfuse_datafusion::codec::encode_node(&node)? {
            let expressions = parts.expressions.iter().map(Expressions::encode);
            NodeKind::Operator(Operator {
                contents: parts.contents,
                expressions: expressions.collect::<Result<_>>()?,
            })
        } else if let Some(scan) = binfuse_sql::codec::encode(&*node, self, converter)? {
            NodeKind::TextScan(scan)
        } else {
            return plan_err!("a cluster cannot run {}", node.name());
        };
        bytes.extend(OwnNode { kind: Some(kind) }.encode_to_vec());
        Ok(())
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Plan],
        task: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Plan> {
        let context = PhysicalPlanDecodeContext::new(task, self);
        match parse::<OwnNode>(bytes)?.kind {
            Some(NodeKind::ShuffleRead(read)) => {
                let properties = read.properties.decode(&context)?;
                Ok(Arc::new(ShuffleReadExec::new(read.stage, properties)))
            }
            Some(NodeKind::Operator(operator)) => {
                let expressions = (operator.expressions.iter().zip(inputs))
                    .map(|(list, input)| list.decode(&input.schema(), &context));
                let parts = NodeParts {
                    expressions: expressions.collect::<Result<_>>()?,
                    contents: operator.contents,
                };
                let options = task.session_config().options();
                binfuse_datafusion::codec::decode_node(parts, inputs, options)
            }
            Some(NodeKind::TextScan(scan)) => {
                binfuse_sql::codec::decode(&scan, task, self, converter)
            }
            None => exec_err!("unknown plan node: every process needs the same version of binfuse"),
        }
    }

    fn try_encode_udf(&self, function: &ScalarUDF, bytes: &mut Vec<u8>) -> Result<()> {
        functions::encode_scalar(function, bytes)
    }

    fn try_decode_udf(&self, name: &str, bytes: &[u8]) -> Result<Arc<ScalarUDF>> {
        functions::decode_scalar(name, bytes).map(Arc::new)
    }

    fn try_encode_udaf(&self, function: &AggregateUDF, bytes: &mut Vec<u8>) -> Result<()> {
        functions::encode_aggregate(function, bytes)
    }

    fn try_decode_udaf(&self, name: &str, _: &[u8]) -> Result<Arc<AggregateUDF>> {
        functions::decode_aggregate(name)
    }

    fn try_encode_udwf(&self, function: &WindowUDF, bytes: &mut Vec<u8>) -> Result<()> {
        functions::encode_window(function, bytes)
    }

    fn try_decode_udwf(&self, name: &str, bytes: &[u8]) -> Result<Arc<WindowUDF>> {
        functions::decode_window(name, bytes).map(Arc::new)
    }
}
