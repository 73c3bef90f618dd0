//! Plans the reading of a table's files.
//!
//! DataFusion's own table would list them again, and only under the one spelling of a key that it
//! expects, which `month=01` and `k=AT%26T` are not.

use std::sync::Arc;

use datafusion::arrow::datatypes::{FieldRef, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, Result};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::listing::helpers::{expr_applicable_for_cols, filter_partitioned_file};
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder, FileSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::logical_expr::Expr;
use datafusion::physical_expr::{LexOrdering, create_lex_ordering};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::empty::EmptyExec;

use super::table::Files;
use super::text::{Basis, Opener, Reading, Survey, TextOptions, TextSource};
use super::typed;

type Plan = Arc<dyn ExecutionPlan>;

/// Whether the names of a file's folders decide a filter.
pub fn is_on_keys(filter: &Expr, keys: &[FieldRef]) -> bool {
    let names = Vec::from_iter(keys.iter().map(|key| key.name().as_str()));
    let has_subquery = filter.exists(|it| {
        use Expr::{Exists, InSubquery, ScalarSubquery, SetComparison};
        Ok(matches!(
            it,
            Exists(_) | InSubquery(_) | ScalarSubquery(_) | SetComparison(_)
        ))
    });
    !keys.is_empty() && expr_applicable_for_cols(&names, filter) && !has_subquery.unwrap_or(true)
}

pub struct Scan<'a> {
    pub table: &'a Files,
    pub state: &'a dyn Session,
    pub projection: Vec<usize>,
    pub limit: Option<usize>,
}

impl Scan<'_> {
    pub async fn plan(&self, filters: &[Expr]) -> Result<Plan> {
        let table = self.table;
        let files = self.prune(table.source.files(&table.keys, self.state).await?, filters)?;
        if files.is_empty() {
            let schema = table.schema().project(&self.projection)?;
            return Ok(Arc::new(EmptyExec::new(schema.into())));
        }
        let Some(opener) = table
            .source
            .opener(table.file_schema().fields(), self.state)?
        else {
            return typed::plan(self, files).await;
        };
        let reading = match table.inferred() {
            Some(inferred) => inferred.reading.clone(),
            None => self.declared_reading(opener, &files).await?,
        };
        let source = TextSource::new(reading, self.with_keys(table.file_schema().clone()));
        let config = self.config(Arc::new(source), self.groups(files))?;
        let config = config.with_output_ordering(self.declared_order()?);
        Ok(DataSourceExec::from_data_source(config.build()))
    }

    fn prune(&self, files: Vec<PartitionedFile>, filters: &[Expr]) -> Result<Vec<PartitionedFile>> {
        let keys = &self.table.keys;
        let filters = Vec::from_iter(filters.iter().filter(|it| is_on_keys(it, keys)).cloned());
        let schema = DFSchema::from_unqualified_fields(keys.clone().into(), Default::default())?;
        let kept = (files.into_iter()).map(|file| filter_partitioned_file(file, &filters, &schema));
        kept.filter_map(Result::transpose).collect()
    }

    /// The types are known, but not how CSV spells their values.
    async fn declared_reading(&self, opener: Opener, files: &[PartitionedFile]) -> Result<Reading> {
        let options = TextOptions::clone(&opener.options);
        let mut spellings = Vec::new();
        if options.csv.is_some() {
            let survey = Survey::new(opener, Some(self.table.file_schema().clone()));
            spellings = survey.read(files, Basis::Declared).await?.spellings();
        }
        Ok(Reading {
            options,
            basis: Basis::Declared,
            spellings,
        })
    }

    pub fn with_keys(&self, in_files: SchemaRef) -> TableSchema {
        let schema = TableSchema::builder(in_files);
        (schema.with_table_partition_cols(self.table.keys.clone())).build()
    }

    pub fn groups(&self, files: Vec<PartitionedFile>) -> Vec<FileGroup> {
        FileGroup::new(files).split_files(self.state.config().target_partitions().max(1))
    }

    pub fn declared_order(&self) -> Result<Vec<LexOrdering>> {
        let properties = self.state.execution_props();
        create_lex_ordering(&self.table.schema(), &self.table.order, properties)
    }

    pub fn config(
        &self,
        source: Arc<dyn FileSource>,
        groups: Vec<FileGroup>,
    ) -> Result<FileScanConfigBuilder> {
        FileScanConfigBuilder::new(self.table.url().object_store(), source)
            .with_file_groups(groups)
            .with_constraints(self.table.constraints.clone())
            .with_limit(self.limit)
            .with_projection_indices(Some(self.projection.clone()))
    }
}
