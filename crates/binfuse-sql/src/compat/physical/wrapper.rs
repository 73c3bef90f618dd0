//! A plan node that has the properties of its input, and changes only how that is run.

use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, internal_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};

pub type Plan = Arc<dyn ExecutionPlan>;

/// A way to run a plan.
pub trait Run: fmt::Debug + Send + Sync + 'static {
    const NAME: &str;

    /// The same, for a plan that has not been run.
    fn fresh(&self) -> Self;

    fn execute(
        &self,
        input: &Plan,
        partition: usize,
        task: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream>;
}

#[derive(Debug)]
pub struct Wrapper<R> {
    input: Plan,
    run: R,
}

impl<R: Run> Wrapper<R> {
    pub fn around(input: Plan, run: R) -> Plan {
        Arc::new(Self { input, run })
    }
}

impl<R: Run> DisplayAs for Wrapper<R> {
    fn fmt_as(&self, format: DisplayFormatType, formatter: &mut fmt::Formatter) -> fmt::Result {
        match format {
            DisplayFormatType::TreeRender => Ok(()),
            _ => formatter.write_str(R::NAME),
        }
    }
}

impl<R: Run> ExecutionPlan for Wrapper<R> {
    fn name(&self) -> &str {
        R::NAME
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn maintains_input_order(&self) -> Vec<bool> {
        vec![true]
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Plan>) -> Result<Plan> {
        match <[Plan; 1]>::try_from(children) {
            Ok([input]) => Ok(Self::around(input, self.run.fresh())),
            Err(_) => internal_err!("{} has one input", R::NAME),
        }
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(
        &self,
        partition: usize,
        task: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        self.run.execute(&self.input, partition, task)
    }
}
