//! A table whose files are listed and checked whenever it is read.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Constraints, Result, TableReference, plan_err};
use datafusion::datasource::listing::{ListingOptions, ListingTable, ListingTableConfig};
use datafusion::datasource::physical_plan::FileScanConfig;
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::{TableType, source_as_provider};
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{
    CreateExternalTable, DdlStatement, Expr, LogicalPlan, TableProviderFilterPushDown,
};
use datafusion::physical_plan::ExecutionPlan;
use object_store::ObjectMeta;

use super::columns::Reader;
use super::location::{Kind, Location};

type Plan = Arc<dyn ExecutionPlan>;

/// The tables of files that a plan reads.
pub fn scanned(plan: &LogicalPlan) -> Result<Vec<(TableReference, ListingTable)>> {
    let mut tables = Vec::new();
    plan.apply_with_subqueries(|node| {
        match node {
            LogicalPlan::Ddl(DdlStatement::CreateView(_)) => return Ok(TreeNodeRecursion::Jump),
            LogicalPlan::TableScan(scan) => {
                if let Some(files) = source_as_provider(&scan.source)?.downcast_ref::<Files>() {
                    tables.push((scan.table_name.clone(), files.table.clone()));
                }
            }
            _ => {}
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(tables)
}

/// Where a table's files are.
#[derive(Debug)]
pub(crate) struct Source {
    name: String,
    /// At least one, and all in one store.
    pub locations: Vec<Location>,
    /// Without one, every file counts.
    pub kind: Option<Kind>,
}

impl Source {
    pub fn new(name: &str, locations: Vec<Location>, kind: Option<Kind>) -> Result<Self> {
        let mut stores = Vec::from_iter(locations.iter().map(|at| at.url.object_store()));
        stores.dedup();
        if stores.len() != 1 {
            return plan_err!("a table's files must all be on disk, or in one bucket");
        }
        Ok(Self {
            name: name.to_owned(),
            locations,
            kind,
        })
    }

    /// For each location, the files that hold rows.
    pub async fn files(&self, state: &dyn Session) -> Result<Vec<Vec<ObjectMeta>>> {
        let mut all = Vec::new();
        for location in &self.locations {
            let listed = location.list(state).await?;
            // A table in a new folder is empty until the first INSERT.
            let is_new = listed.is_empty()
                && location.glob.is_none()
                && (location.url.get_url().to_file_path()).is_ok_and(|path| path.is_dir());
            let has_empty_files = listed.iter().any(|file| file.size == 0);
            let files = location.data(listed, self.kind)?;
            if files.is_empty() && !is_new && !has_empty_files {
                return plan_err!("no such files");
            }
            all.push(files);
        }
        Ok(all)
    }
}

#[derive(Debug)]
pub(crate) struct Files {
    source: Source,
    /// Has the columns and options, and the place for `INSERT`.
    pub table: ListingTable,
    file_schema: SchemaRef,
    /// The files that gave the columns, in order, unless those were declared.
    inferred_from: Option<Vec<ObjectMeta>>,
}

impl Files {
    pub fn new(
        source: Source,
        options: ListingOptions,
        file_schema: SchemaRef,
        mut inferred_from: Option<Vec<ObjectMeta>>,
    ) -> Result<Self> {
        if let Some(files) = &mut inferred_from {
            files.sort_by(|a, b| a.location.cmp(&b.location));
        }
        let config = ListingTableConfig::new(source.locations[0].url.clone())
            // The source has chosen the files, whatever their endings.
            .with_listing_options(options.with_file_extension(""))
            .with_schema(file_schema.clone());
        Ok(Self {
            source,
            table: ListingTable::try_new(config)?,
            file_schema,
            inferred_from,
        })
    }

    pub fn with_clauses(mut self, command: &CreateExternalTable) -> Self {
        self.table = (self.table.with_definition(command.definition.clone()))
            .with_constraints(command.constraints.clone())
            .with_column_defaults(command.column_defaults.clone());
        self
    }

    /// DataFusion's table of the files that are there now.
    async fn current(&self, state: &dyn Session) -> Result<ListingTable> {
        let options = self.table.options();
        let keys = options.table_partition_cols.iter();
        let keys = Vec::from_iter(keys.map(|(key, _)| key.as_str()));
        let mut urls = Vec::new();
        for (location, files) in (self.source.locations.iter()).zip(self.source.files(state).await?)
        {
            urls.extend(location.urls(&files, &keys, state).await?);
        }
        let config = ListingTableConfig::new_with_multi_paths(urls)
            .with_listing_options(options.clone())
            .with_schema(self.file_schema.clone());
        let constraints = self.constraints().cloned().unwrap_or_default();
        Ok(ListingTable::try_new(config)?.with_constraints(constraints))
    }

    /// Checks only the files that are left after partitions have been pruned.
    async fn check(&self, plan: &Plan, state: &dyn Session) -> Result<()> {
        let scan = (plan.downcast_ref::<DataSourceExec>())
            .and_then(|scan| scan.data_source().downcast_ref::<FileScanConfig>());
        let groups = scan.into_iter().flat_map(|scan| &scan.file_groups);
        let files = groups.flat_map(|group| group.iter().map(|file| file.object_meta.clone()));
        let files = Vec::from_iter(files);
        let format = self.table.options().format.clone();
        let reader = Reader::new(format, &self.source.locations[0].url, state)?;
        let inferred_from = self.inferred_from.as_deref();
        (reader.check(&files, &self.file_schema, inferred_from, state)).await
    }
}

#[async_trait]
impl TableProvider for Files {
    fn schema(&self) -> SchemaRef {
        self.table.schema()
    }

    fn constraints(&self) -> Option<&Constraints> {
        self.table.constraints()
    }

    fn table_type(&self) -> TableType {
        self.table.table_type()
    }

    fn get_table_definition(&self) -> Option<&str> {
        self.table.get_table_definition()
    }

    fn get_column_default(&self, column: &str) -> Option<&Expr> {
        self.table.get_column_default(column)
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        self.table.supports_filters_pushdown(filters)
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Plan> {
        let plan = async {
            let table = self.current(state).await?;
            let plan = table.scan(state, projection, filters, limit).await?;
            self.check(&plan, state).await.map(|()| plan)
        };
        (plan.await).map_err(|error| error.context(format!("cannot read '{}'", self.source.name)))
    }

    async fn insert_into(&self, state: &dyn Session, rows: Plan, how: InsertOp) -> Result<Plan> {
        self.table.insert_into(state, rows, how).await
    }
}
