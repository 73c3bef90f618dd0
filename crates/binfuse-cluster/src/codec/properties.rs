//! What the planner knew of a stage's rows. The nodes that read them choose their algorithms from
//! it again when they are decoded.

use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use datafusion::common::{Result, internal_err};
use datafusion::physical_expr::equivalence::{EquivalenceClass, EquivalenceGroup};
use datafusion::physical_expr::{AcrossPartitions, ConstExpr, EquivalenceProperties};
use datafusion::physical_plan::PlanProperties;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion_proto::physical_plan::PhysicalPlanDecodeContext;
use datafusion_proto::physical_plan::from_proto::{
    parse_physical_sort_exprs, parse_protobuf_partitioning,
};
use datafusion_proto::physical_plan::to_proto::{
    serialize_partitioning, serialize_physical_sort_exprs,
};
use datafusion_proto::protobuf::{Partitioning, PhysicalSortExprNodeCollection};
use datafusion_proto_common::protobuf_common as common;
use prost::Message;

use super::{Codec, Expressions, Nesting};

#[derive(Clone, PartialEq, Message)]
pub struct Properties {
    #[prost(message, required, tag = 1)]
    schema: common::Schema,
    #[prost(message, required, tag = 2)]
    partitioning: Partitioning,
    #[prost(message, required, tag = 3)]
    constraints: common::Constraints,
    #[prost(message, repeated, tag = 4)]
    orderings: Vec<PhysicalSortExprNodeCollection>,
    #[prost(message, repeated, tag = 5)]
    classes: Vec<Class>,
}

/// Expressions that are equal in every row.
#[derive(Clone, PartialEq, Message)]
struct Class {
    #[prost(message, required, tag = 1)]
    members: Expressions,
    #[prost(bool, tag = 2)]
    is_constant: bool,
    /// Whether the constant is the same in every partition.
    #[prost(bool, tag = 3)]
    is_uniform: bool,
    #[prost(message, optional, tag = 4)]
    value: Option<common::ScalarValue>,
}

impl Properties {
    pub fn encode(properties: &PlanProperties) -> Result<Self> {
        let known = &properties.eq_properties;
        let nesting = Nesting::default();
        let mut orderings = Vec::new();
        for ordering in known.oeq_class().iter() {
            let keys = serialize_physical_sort_exprs(ordering.iter().cloned(), &Codec, &nesting)?;
            orderings.push(PhysicalSortExprNodeCollection {
                physical_sort_expr_nodes: keys,
            });
        }
        let group = known.eq_group();
        let classes = group.iter().map(|class| Class::encode(class, group));
        Ok(Self {
            schema: known.schema().as_ref().try_into()?,
            partitioning: serialize_partitioning(&properties.partitioning, &Codec, &nesting)?,
            constraints: known.constraints().clone().into(),
            orderings,
            classes: classes.collect::<Result<_>>()?,
        })
    }

    pub fn decode(&self, context: &PhysicalPlanDecodeContext) -> Result<PlanProperties> {
        let schema = Arc::new(Schema::try_from(&self.schema)?);
        let nesting = Nesting::default();
        let mut known = EquivalenceProperties::new(schema.clone())
            .with_constraints(self.constraints.clone().into());
        for class in &self.classes {
            class.add_to(&mut known, context)?;
        }
        for ordering in &self.orderings {
            let keys = &ordering.physical_sort_expr_nodes;
            known.add_ordering(parse_physical_sort_exprs(keys, context, &schema, &nesting)?);
        }
        let partitioning = Some(&self.partitioning);
        match parse_protobuf_partitioning(partitioning, context, &schema, &nesting)? {
            Some(partitioning) => Ok(PlanProperties::new(
                known,
                partitioning,
                EmissionType::Incremental,
                Boundedness::Bounded,
            )),
            None => internal_err!("a stage's output has no partitioning"),
        }
    }
}

impl Class {
    fn encode(class: &EquivalenceClass, group: &EquivalenceGroup) -> Result<Self> {
        let constant = (class.canonical_expr()).and_then(|member| group.is_expr_constant(member));
        Ok(Self {
            members: Expressions::encode(class.iter())?,
            is_constant: constant.is_some(),
            is_uniform: matches!(constant, Some(AcrossPartitions::Uniform(_))),
            value: match &constant {
                Some(AcrossPartitions::Uniform(Some(value))) => Some(value.try_into()?),
                _ => None,
            },
        })
    }

    fn add_to(
        &self,
        known: &mut EquivalenceProperties,
        context: &PhysicalPlanDecodeContext,
    ) -> Result<()> {
        let members = self.members.decode(known.schema(), context)?;
        let Some((first, others)) = members.split_first() else {
            return Ok(());
        };
        for other in others {
            known.add_equal_conditions(first.clone(), other.clone())?;
        }
        if !self.is_constant {
            return Ok(());
        }
        let value = self.value.as_ref().map(TryInto::try_into).transpose()?;
        let across = match self.is_uniform {
            true => AcrossPartitions::Uniform(value),
            false => AcrossPartitions::Heterogeneous,
        };
        known.add_constants([ConstExpr::new(first.clone(), across)])
    }
}
