//! An aggregate that is one of DataFusion's, but for the methods that a remedy gives.

use std::fmt::Debug;
use std::hash::Hash;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::{Result, ScalarValue};
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, Documentation, GroupsAccumulator, ReversedUDAF,
    Signature,
};

/// Each method does as the function does, unless it is given.
pub trait Remedy: Clone + Debug + Eq + Hash + Send + Sync + 'static {
    fn accumulator(
        &self,
        function: &Arc<AggregateUDF>,
        args: AccumulatorArgs,
    ) -> Result<Box<dyn Accumulator>> {
        function.accumulator(args)
    }

    fn sliding_accumulator(
        &self,
        function: &Arc<AggregateUDF>,
        args: AccumulatorArgs,
    ) -> Result<Box<dyn Accumulator>> {
        function.create_sliding_accumulator(args)
    }

    fn has_groups_accumulator(&self, function: &AggregateUDF, args: AccumulatorArgs) -> bool {
        function.groups_accumulator_supported(args)
    }

    fn groups_accumulator(
        &self,
        function: &AggregateUDF,
        args: AccumulatorArgs,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        function.create_groups_accumulator(args)
    }

    fn state_fields(
        &self,
        function: &AggregateUDF,
        args: StateFieldsArgs,
    ) -> Result<Vec<FieldRef>> {
        function.state_fields(args)
    }
}

/// The function with a remedy. It is never rewritten, read from statistics, or swapped for its
/// reverse, since each of those would bring the original back.
pub fn mended(function: Arc<AggregateUDF>, remedy: impl Remedy) -> Arc<AggregateUDF> {
    Arc::new(Mended { function, remedy }.into())
}

/// Puts the mended functions in place of those with these names.
pub fn replace(state: &mut SessionState, names: &[&str], remedy: &impl Remedy) -> Result<()> {
    for name in names {
        state.register_udaf(mended(state.udaf(name)?, remedy.clone()))?;
    }
    Ok(())
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Mended<R> {
    function: Arc<AggregateUDF>,
    remedy: R,
}

impl<R: Remedy> AggregateUDFImpl for Mended<R> {
    fn name(&self) -> &str {
        self.function.name()
    }

    fn aliases(&self) -> &[String] {
        self.function.aliases()
    }

    fn documentation(&self) -> Option<&Documentation> {
        self.function.documentation()
    }

    fn signature(&self) -> &Signature {
        self.function.signature()
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        self.function.coerce_types(types)
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.function.return_type(types)
    }

    fn return_field(&self, fields: &[FieldRef]) -> Result<FieldRef> {
        self.function.return_field(fields)
    }

    fn is_nullable(&self) -> bool {
        self.function.is_nullable()
    }

    fn default_value(&self, data_type: &DataType) -> Result<ScalarValue> {
        self.function.default_value(data_type)
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        match self.function.order_sensitivity() {
            AggregateOrderSensitivity::Insensitive => AggregateOrderSensitivity::Insensitive,
            _ => AggregateOrderSensitivity::HardRequirement,
        }
    }

    fn supports_null_handling_clause(&self) -> bool {
        self.function.supports_null_handling_clause()
    }

    fn reverse_expr(&self) -> ReversedUDAF {
        match self.function.reverse_udf() {
            ReversedUDAF::Identical => ReversedUDAF::Identical,
            _ => ReversedUDAF::NotSupported,
        }
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        self.remedy.state_fields(&self.function, args)
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.remedy.accumulator(&self.function, args)
    }

    fn create_sliding_accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.remedy.sliding_accumulator(&self.function, args)
    }

    fn groups_accumulator_supported(&self, args: AccumulatorArgs) -> bool {
        self.remedy.has_groups_accumulator(&self.function, args)
    }

    fn create_groups_accumulator(
        &self,
        args: AccumulatorArgs,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        self.remedy.groups_accumulator(&self.function, args)
    }
}
