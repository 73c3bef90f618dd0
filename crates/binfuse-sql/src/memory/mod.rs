//! How much memory a session may use, and the settings that keep DataFusion within that.

mod pool;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::MaxRowGroupBytes;
use datafusion::datasource::file_format::arrow::ArrowFormat;
use datafusion::execution::memory_pool::MemoryLimit;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::SessionConfig;
use sysinfo::{MemoryRefreshKind, System};

use crate::read;
use pool::Pool;

/// Three quarters of the machine's or container's memory. Past that, sorts and aggregates spill to
/// disk or fail with a message, where the kernel would kill the process.
fn default_limit() -> usize {
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let total = match system.total_memory() {
        0 => return usize::MAX,
        machine => (system.cgroup_limits()).map_or(machine, |limits| limits.total_memory),
    };
    usize::try_from(total / 4 * 3).unwrap_or(usize::MAX)
}

/// DataFusion's writers are made for ample memory. Below this, they are told to use less.
const AMPLE: usize = 2 << 30;

/// Each partition holds some batches, and its own part of a sort.
const MIN_PARTITION_BYTES: usize = 32 << 20;

/// A merge of more spilled runs takes another pass. It holds a few batches of each.
const MAX_MERGED_RUNS: usize = 16;

/// Gives a session binfuse's pool and settings for the limit that its pool has, if that is another.
/// So it is after `SET datafusion.runtime.memory_limit`.
pub fn apply_limit(state: &mut SessionState) -> Result<()> {
    if state.runtime_env().memory_pool.is::<Pool>() {
        return Ok(());
    }
    let runtime = with_own_pool(state.runtime_env())?;
    fit_to_limit(state.config_mut(), limit_of(&runtime))?;
    let builder = SessionStateBuilder::new_from_existing(state.clone());
    *state = builder
        .with_session_id(state.session_id().to_owned())
        .with_runtime_env(runtime)
        .build();
    Ok(())
}

/// The same runtime, with binfuse's memory pool in place of the one that gives its limit.
pub fn with_own_pool(runtime: &RuntimeEnv) -> Result<Arc<RuntimeEnv>> {
    let limit = limit_of(runtime);
    let runtime = RuntimeEnvBuilder::from_runtime_env(runtime)
        .with_memory_pool(Arc::new(Pool::new(limit)))
        .build_arc()?;
    if limit < AMPLE {
        runtime
            .disk_manager
            .set_max_spill_merge_fan_in(MAX_MERGED_RUNS);
    }
    Ok(runtime)
}

fn limit_of(runtime: &RuntimeEnv) -> usize {
    match runtime.memory_pool.memory_limit() {
        MemoryLimit::Finite(limit) => limit,
        _ => default_limit(),
    }
}

/// Makes what streams past the memory pool small beside a limit, and what a writer holds fit it.
/// `DATAFUSION_*` variables and `SET` still have the last word.
fn fit_to_limit(config: &mut SessionConfig, limit: usize) -> Result<()> {
    if limit >= AMPLE {
        return Ok(());
    }
    let partitions = config
        .target_partitions()
        .min((limit / MIN_PARTITION_BYTES).max(2));
    let settings = [
        ("target_partitions", partitions.to_string()),
        ("batch_size", "8192".to_owned()),
        ("objectstore_writer_buffer_size", (1 << 20).to_string()),
        (
            "sort_spill_reservation_bytes",
            (limit / 64).min(10 << 20).to_string(),
        ),
        // The parallel writer knows no limit in bytes.
        ("parquet.allow_single_file_parallelism", "false".to_owned()),
        (
            "parquet.max_row_group_bytes",
            (limit / 16).max(1).to_string(),
        ),
    ];
    for (name, value) in settings {
        let key = format!("datafusion.execution.{name}");
        if std::env::var_os(key.to_uppercase().replace('.', "_")).is_none() {
            config.options_mut().set(&key, &value)?;
        }
    }
    Ok(())
}

/// A partitioned `COPY` keeps a writer open for each partition, so each gets this share of the limit.
const WRITERS: usize = 512;

/// Changes the settings for one statement, where they would make its memory grow with its data.
pub fn fit_to_plan(state: &mut SessionState, plan: &LogicalPlan) -> Result<()> {
    let limit = state.runtime_env().memory_pool.memory_limit();
    let options = state.config_mut().options_mut();
    // A part of an Arrow file is loaded at once, but a whole file is streamed.
    let reads_arrow = read::scanned(plan)?
        .iter()
        .any(|table| table.source.format.is::<ArrowFormat>());
    options.optimizer.repartition_file_scans &= !reads_arrow;

    if let (LogicalPlan::Copy(copy), MemoryLimit::Finite(limit)) = (plan, limit)
        && !copy.partition_by.is_empty()
    {
        let share = (limit / WRITERS).max(64 << 10);
        let (execution, buffer) = (&mut options.execution, share / 4);
        execution.objectstore_writer_buffer_size =
            buffer.min(execution.objectstore_writer_buffer_size);
        let parquet = &mut execution.parquet;
        let bytes = (parquet.max_row_group_bytes).map_or(share, |set| share.min(set.get()));
        parquet.max_row_group_bytes = Some(MaxRowGroupBytes::try_new(bytes)?);
        parquet.allow_single_file_parallelism = false;
    }
    Ok(())
}

/// Reads a size such as `512m` or `10g`.
pub fn parse_bytes(text: &str) -> Result<usize, String> {
    let lower = text.to_ascii_lowercase();
    let size = lower.strip_suffix('b').unwrap_or(&lower);
    let units = ['k', 'm', 'g', 't'].into_iter().zip(1..);
    let (number, power) = units
        .into_iter()
        .find_map(|(unit, power)| Some((size.strip_suffix(unit)?, power)))
        .unwrap_or((size, 0));
    match number.parse::<f64>() {
        Ok(number) if number > 0.0 => Ok((number * 1024_f64.powi(power)) as usize),
        _ => Err("expected a size such as 512m or 10g".to_owned()),
    }
}
