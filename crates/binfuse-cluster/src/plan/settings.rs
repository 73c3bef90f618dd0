//! The session's settings, on their way to the executors.

use std::collections::HashMap;
use std::sync::LazyLock;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::prelude::SessionConfig;

use crate::registry;

/// Turns off what lets partitions share state in memory, whatever `SET` has said.
pub fn separate_partitions(options: &mut ConfigOptions) -> Result<()> {
    // Each task would take all the files from its own copy of the queue.
    options.execution.enable_file_stream_work_stealing = false;
    // A join would wait for the bounds of partitions that run elsewhere.
    options.set(
        "datafusion.optimizer.enable_dynamic_filter_pushdown",
        "false",
    )
}

/// Those that are not DataFusion's defaults.
pub fn encode(options: &ConfigOptions) -> HashMap<String, String> {
    static DEFAULTS: LazyLock<HashMap<String, String>> =
        LazyLock::new(|| values(&ConfigOptions::new()));
    let mut settings = values(options);
    settings.retain(|key, value| DEFAULTS.get(key) != Some(value));
    settings
}

pub fn decode(settings: &HashMap<String, String>) -> Result<SessionConfig> {
    let mut options = registry::default_options()?;
    for (key, value) in settings {
        options.set(key, value)?;
    }
    Ok(options.into())
}

fn values(options: &ConfigOptions) -> HashMap<String, String> {
    let entries = options.entries().into_iter();
    entries
        .filter_map(|entry| Some((entry.key, entry.value?)))
        .collect()
}
