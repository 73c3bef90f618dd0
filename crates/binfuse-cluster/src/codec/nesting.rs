//! prost refuses to decode messages that nest more than 100 deep, as a sum of 50 calls does. So
//! every few levels, the rest of a plan or an expression becomes bytes that are decoded apart.

use std::cell::Cell;
use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use datafusion::common::Result;
use datafusion::physical_expr::PhysicalExpr;
use datafusion_proto::physical_plan::to_proto::serialize_physical_expr_with_converter;
use datafusion_proto::physical_plan::{
    PhysicalExtensionCodec, PhysicalPlanDecodeContext, PhysicalPlanNodeExt,
    PhysicalProtoConverterExtension,
};
use datafusion_proto::protobuf::physical_expr_node::ExprType;
use datafusion_proto::protobuf::physical_plan_node::PhysicalPlanType;
use datafusion_proto::protobuf::{
    PhysicalExprNode, PhysicalExtensionExprNode, PhysicalExtensionNode, PhysicalPlanNode,
};
use prost::Message;

use super::{parse, restore};
use crate::Plan;

/// Each takes up to five messages, and the types at the bottom need some more.
const MAX_LEVELS: usize = 12;

/// No protobuf message starts with a zero, so this differs from every other extension.
const NESTED: &[u8] = b"\0nested";

#[derive(Default)]
pub struct Nesting {
    depth: Cell<usize>,
}

impl Nesting {
    /// Encodes one level further down, and packs the result into `wrap` if that is deep enough.
    fn descend<M: Message>(
        &self,
        encode: impl FnOnce() -> Result<M>,
        wrap: fn(Vec<u8>) -> M,
    ) -> Result<M> {
        let depth = self.depth.get() + 1;
        self.depth.set(depth);
        let message = encode();
        self.depth.set(depth - 1);
        match depth.is_multiple_of(MAX_LEVELS) {
            true => Ok(wrap([NESTED, &message?.encode_to_vec()].concat())),
            false => message,
        }
    }
}

fn nested_plan(node: Vec<u8>) -> PhysicalPlanNode {
    let inputs = Vec::new();
    PhysicalPlanNode {
        physical_plan_type: Some(PhysicalPlanType::Extension(PhysicalExtensionNode {
            node,
            inputs,
        })),
    }
}

fn nested_expression(expr: Vec<u8>) -> PhysicalExprNode {
    let inputs = Vec::new();
    PhysicalExprNode {
        expr_id: None,
        expr_type: Some(ExprType::Extension(PhysicalExtensionExprNode {
            expr,
            inputs,
        })),
    }
}

impl PhysicalProtoConverterExtension for Nesting {
    fn execution_plan_to_proto(
        &self,
        plan: &Plan,
        codec: &dyn PhysicalExtensionCodec,
    ) -> Result<PhysicalPlanNode> {
        self.descend(
            || PhysicalPlanNode::try_from_physical_plan_with_converter(plan.clone(), codec, self),
            nested_plan,
        )
    }

    fn proto_to_execution_plan(
        &self,
        message: &PhysicalPlanNode,
        context: &PhysicalPlanDecodeContext<'_>,
    ) -> Result<Plan> {
        if let Some(PhysicalPlanType::Extension(extension)) = &message.physical_plan_type
            && let Some(bytes) = extension.node.strip_prefix(NESTED)
        {
            return self.proto_to_execution_plan(&parse(bytes)?, context);
        }
        restore(self.default_proto_to_execution_plan(message, context)?)
    }

    fn physical_expr_to_proto(
        &self,
        expr: &Arc<dyn PhysicalExpr>,
        codec: &dyn PhysicalExtensionCodec,
    ) -> Result<PhysicalExprNode> {
        self.descend(
            || serialize_physical_expr_with_converter(expr, codec, self),
            nested_expression,
        )
    }

    fn proto_to_physical_expr(
        &self,
        message: &PhysicalExprNode,
        schema: &Schema,
        context: &PhysicalPlanDecodeContext<'_>,
    ) -> Result<Arc<dyn PhysicalExpr>> {
        if let Some(ExprType::Extension(extension)) = &message.expr_type
            && let Some(bytes) = extension.expr.strip_prefix(NESTED)
        {
            return self.default_proto_to_physical_expr(&parse(bytes)?, schema, context);
        }
        self.default_proto_to_physical_expr(message, schema, context)
    }
}
