//! Shows on a terminal that a long statement is alive, and how far it has read.

use std::io::{self, IsTerminal};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use datafusion::common::runtime::SpawnedTask;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::statistics::{StatisticsArgs, StatisticsContext};
use indicatif::{HumanCount, ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::Result;

/// A quicker statement shows nothing.
const PATIENCE: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(200);

/// One line on standard error, which is gone when this is dropped.
pub struct Progress {
    line: ProgressBar,
    plan: Arc<OnceLock<Arc<dyn ExecutionPlan>>>,
    _ticker: Option<SpawnedTask<()>>,
}

impl Progress {
    pub fn start(statement: String, is_wanted: bool) -> Result<Self> {
        let style = ProgressStyle::with_template("{spinner} {elapsed_precise} {wide_msg}")?;
        let line = ProgressBar::hidden().with_style(style);
        let plan = Arc::new(OnceLock::new());
        let ticker = (is_wanted && io::stderr().is_terminal()).then(|| {
            let (line, plan) = (line.clone(), plan.clone());
            SpawnedTask::spawn(async move {
                tokio::time::sleep(PATIENCE).await;
                line.set_draw_target(ProgressDrawTarget::stderr());
                loop {
                    let rows = plan.get().and_then(rows_read);
                    line.set_message(rows.unwrap_or_default() + &statement);
                    line.tick();
                    tokio::time::sleep(TICK).await;
                }
            })
        });
        Ok(Self {
            line,
            plan,
            _ticker: ticker,
        })
    }

    /// Counts the rows that this plan reads.
    pub fn watch(&self, plan: &Arc<dyn ExecutionPlan>) {
        self.plan.get_or_init(|| plan.clone());
    }

    /// Takes the line away while something else is printed.
    pub fn aside<T>(&self, print: impl FnOnce() -> T) -> T {
        self.line.suspend(print)
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.line.finish_and_clear();
    }
}

fn rows_read(plan: &Arc<dyn ExecutionPlan>) -> Option<String> {
    let (mut read, mut total) = (0, Some(0));
    plan.apply(|node| {
        if node.children().is_empty() {
            read += (node.metrics().and_then(|metrics| metrics.output_rows())).unwrap_or(0);
            let statistics = StatisticsContext::new().compute(&**node, &StatisticsArgs::new())?;
            total = (total.zip(statistics.num_rows.get_value())).map(|(sum, rows)| sum + rows);
        }
        Ok(TreeNodeRecursion::Continue)
    })
    .ok()?;
    let count = |rows: usize| HumanCount(rows as u64);
    (read > 0).then(|| match total.filter(|total| *total >= read) {
        Some(total) => format!("{} of {} rows read: ", count(read), count(total)),
        None => format!("{} rows read: ", count(read)),
    })
}
