//! Sessions to test in.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::compute::concat_batches;
use arrow::datatypes::Int64Type;
use binfuse_datafusion::{Device, Placement, Settings, sql};
use datafusion::datasource::MemTable;
use datafusion::error::Result;
use datafusion::prelude::{SessionConfig, SessionContext};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    /// DataFusion without binfuse.
    Stock,
    Unfused,
    Fused,
    /// Fused on wgpu, or on the device named by `BINFUSE_TEST_GPU`.
    Gpu,
}

pub fn gpu() -> Device {
    std::env::var("BINFUSE_TEST_GPU").map_or(Device::Wgpu, |name| name.parse().unwrap())
}

pub struct Session {
    pub ctx: SessionContext,
}

impl Session {
    pub fn new(mode: Mode) -> Self {
        let mut settings = Settings::new(if mode == Mode::Gpu {
            gpu()
        } else {
            Device::Cpu
        });
        settings.fuse = mode != Mode::Unfused;
        let config = SessionConfig::new()
            .with_information_schema(true)
            .with_target_partitions(2)
            .with_option_extension(settings);
        let mut ctx = SessionContext::new_with_config(config).enable_url_table();
        if mode != Mode::Stock {
            binfuse_datafusion::register(&mut ctx).unwrap();
        }
        Self { ctx }
    }

    /// Makes `t` a table of these columns, in batches that start at the given rows.
    pub fn set_table(&self, columns: &[(&str, ArrayRef)], starts: &[usize]) {
        let all = columns
            .iter()
            .map(|(name, column)| (*name, column.clone(), true));
        self.set_batch(
            RecordBatch::try_from_iter_with_nullable(all).unwrap(),
            starts,
        );
    }

    pub fn set_batch(&self, all: RecordBatch, starts: &[usize]) {
        let ends = starts.iter().copied().skip(1).chain([all.num_rows()]);
        let batches = starts
            .iter()
            .zip(ends)
            .map(|(start, end)| all.slice(*start, end - start));
        let table = MemTable::try_new(all.schema(), vec![batches.collect()]).unwrap();
        self.ctx.deregister_table("t").unwrap();
        self.ctx.register_table("t", Arc::new(table)).unwrap();
    }

    /// Rows keep their order from now on.
    pub fn single_threaded(self) -> Self {
        self.ctx
            .state_ref()
            .write()
            .config_mut()
            .options_mut()
            .execution
            .target_partitions = 1;
        self
    }

    pub async fn try_query(&self, query: &str) -> Result<RecordBatch> {
        let stream = sql::run(&self.ctx, query).await?.execute_stream().await?;
        let schema = stream.schema();
        let batches = datafusion::physical_plan::common::collect(stream).await?;
        Ok(concat_batches(&schema, &batches)?)
    }

    pub async fn query(&self, query: &str) -> RecordBatch {
        self.try_query(query)
            .await
            .unwrap_or_else(|error| panic!("{query}: {error}"))
    }

    /// The first value that a query gives.
    pub async fn integer(&self, query: &str) -> i64 {
        self.query(query)
            .await
            .column(0)
            .as_primitive::<Int64Type>()
            .value(0)
    }

    /// The physical plan, as EXPLAIN prints it.
    pub async fn plan(&self, query: &str) -> String {
        let plan = sql::run(&self.ctx, query)
            .await
            .unwrap()
            .create_physical_plan()
            .await
            .unwrap();
        datafusion::physical_plan::displayable(&*plan)
            .indent(false)
            .to_string()
    }

    fn placement(&self) -> Placement {
        Settings::of(self.ctx.state().config_options())
            .unwrap()
            .placement
            .clone()
    }

    pub fn gpu_rows(&self) -> u64 {
        self.placement().gpu_rows()
    }

    /// The rows that binfuse has computed, wherever it did.
    pub fn program_rows(&self) -> u64 {
        self.placement().cpu_rows() + self.gpu_rows()
    }
}

/// Random tests are the same on every run, unless `BINFUSE_TEST_SEED` asks for others.
pub fn seed() -> u64 {
    std::env::var("BINFUSE_TEST_SEED").map_or(1, |seed| seed.parse().unwrap())
}
