//! The functions and settings that every executor has: those of a new session.

use std::sync::{Arc, LazyLock};

use binfuse::Device;
use binfuse_sql::{Options, Session};
use datafusion::common::config::ConfigOptions;
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::execution::{SessionState, TaskContext};
use datafusion::prelude::SessionConfig;

pub fn state() -> Result<&'static SessionState> {
    static STATE: LazyLock<Result<SessionState, Arc<DataFusionError>>> = LazyLock::new(|| {
        let options = Options {
            device: Some(Device::Auto),
            ..Options::default()
        };
        Ok(Session::new(options)?.context().state())
    });
    STATE.as_ref().map_err(DataFusionError::from)
}

/// DataFusion's defaults, whatever this process's variables say, and binfuse's own settings.
pub fn default_options() -> Result<ConfigOptions> {
    let extensions = state()?.config_options().extensions.clone();
    Ok(ConfigOptions::new().with_extensions(extensions))
}

/// What a stage is decoded and run with.
pub fn task_context(config: SessionConfig, runtime: Arc<RuntimeEnv>) -> Result<TaskContext> {
    Ok(TaskContext::from(state()?)
        .with_session_config(config)
        .with_runtime(runtime))
}
