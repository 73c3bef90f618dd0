//! A table whose files are listed whenever it is read.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Constraints, DataFusionError, Result, plan_err};
use datafusion::datasource::listing::{
    ListingOptions, ListingTable, ListingTableConfig, ListingTableUrl,
};
use datafusion::datasource::{TableType, source_as_provider};
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{
    CreateExternalTable, DdlStatement, Expr, LogicalPlan, SortExpr, TableProviderFilterPushDown,
};
use datafusion::physical_plan::ExecutionPlan;

use super::scan::{Scan, is_on_keys};
use super::source::Source;
use super::text::{Basis, DecimalMark, Inferred, Survey};
use super::typed;

type Plan = Arc<dyn ExecutionPlan>;

/// The tables of files that a plan reads.
pub fn scanned(plan: &LogicalPlan) -> Result<Vec<Arc<Files>>> {
    Ok(providers(plan)?.into_iter().filter_map(Files::of).collect())
}

/// The tables of any kind that a plan reads.
pub fn providers(plan: &LogicalPlan) -> Result<Vec<Arc<dyn TableProvider>>> {
    let mut tables = Vec::new();
    plan.apply_with_subqueries(|node| {
        match node {
            LogicalPlan::Ddl(DdlStatement::CreateView(_)) => return Ok(TreeNodeRecursion::Jump),
            LogicalPlan::TableScan(scan) => tables.push(source_as_provider(&scan.source)?),
            _ => {}
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(tables)
}

/// The columns that are in a table's files, and where they come from.
pub enum Columns {
    Declared(SchemaRef),
    /// From Parquet or Arrow.
    Stored(SchemaRef),
    /// From CSV or JSON. Types from a sample give way, once, to those from all rows.
    Inferred(Box<Inferred>, OnceLock<Box<Inferred>>),
}

pub struct Files {
    pub source: Source,
    pub columns: Columns,
    /// The columns that come from the names of folders.
    pub keys: Vec<FieldRef>,
    pub order: Vec<Vec<SortExpr>>,
    pub constraints: Constraints,
    defaults: HashMap<String, Expr>,
    definition: Option<String>,
}

impl Files {
    pub fn of(table: Arc<dyn TableProvider>) -> Option<Arc<Self>> {
        (table as Arc<dyn std::any::Any + Send + Sync>)
            .downcast()
            .ok()
    }

    fn new(source: Source, columns: Columns, keys: Vec<FieldRef>) -> Self {
        Self {
            source,
            columns,
            keys,
            order: Vec::new(),
            constraints: Constraints::default(),
            defaults: HashMap::new(),
            definition: None,
        }
    }

    pub fn declared(source: Source, in_files: SchemaRef, keys: &[FieldRef]) -> Self {
        let keys = keys
            .iter()
            .map(|key| Field::clone(key).with_nullable(true).into());
        Self::new(source, Columns::Declared(in_files), keys.collect())
    }

    /// A table with the columns of its files, and those of `keys` or else of its folders.
    pub async fn infer(source: Source, keys: &[String], state: &dyn Session) -> Result<Self> {
        let files = source.files(&[], state).await?;
        if files.is_empty() {
            return plan_err!("it is empty, so its columns are unknown");
        }
        let columns = match source.opener(&[], state)? {
            Some(opener) => {
                let sample = Survey::new(opener, None)
                    .read(&files, Basis::Sample)
                    .await?;
                Columns::Inferred(sample.infer()?.into(), OnceLock::new())
            }
            None => Columns::Stored(typed::infer(&source, &files, state).await?),
        };
        let names = match keys {
            [] => source.keys_of(&files),
            _ => keys.to_vec(),
        };
        let mut table = Self::new(source, columns, Vec::new());
        for name in names {
            // Polars keeps the keys in the files as well, where they have their types.
            if table.schema().column_with_name(&name).is_none() {
                table
                    .keys
                    .push(Field::new(name, DataType::Utf8, true).into());
            }
        }
        Ok(table)
    }

    pub fn with_clauses(self, command: &CreateExternalTable) -> Self {
        Self {
            order: command.order_exprs.clone(),
            constraints: command.constraints.clone(),
            defaults: command.column_defaults.clone(),
            definition: command.definition.clone(),
            ..self
        }
    }

    pub fn inferred(&self) -> Option<&Inferred> {
        match &self.columns {
            Columns::Inferred(first, last) => Some(last.get().unwrap_or(first)),
            _ => None,
        }
    }

    pub fn file_schema(&self) -> &SchemaRef {
        match &self.columns {
            Columns::Declared(schema) | Columns::Stored(schema) => schema,
            Columns::Inferred(first, last) => &last.get().unwrap_or(first).schema,
        }
    }

    pub fn is_sampled(&self) -> bool {
        (self.inferred()).is_some_and(|it| it.reading.basis == Basis::Sample)
    }

    /// Takes the types from all rows, and tells whether the table is now read in another way.
    pub async fn settle(&self, state: &dyn Session) -> Result<bool> {
        let opener = self.source.opener(self.file_schema().fields(), state)?;
        let (Columns::Inferred(first, last), Some(opener), true) =
            (&self.columns, opener, self.is_sampled())
        else {
            return Ok(false);
        };
        let survey = async {
            let files = self.source.files(&[], state).await?;
            Survey::new(opener, None)
                .read(&files, Basis::AllRows)
                .await?
                .infer()
        };
        let mut all = (survey.await).map_err(|error| self.cannot_read(error))?;
        // A key that late files hold as well is a column already.
        let fields = all.schema.fields().iter().cloned();
        let fields = fields.filter(|it| self.keys.iter().all(|key| key.name() != it.name()));
        all.schema = Schema::new(Vec::from_iter(fields)).into();
        let all = last.get_or_init(|| all.into());
        Ok(all.schema != first.schema || all.reading.spellings != first.reading.spellings)
    }

    fn cannot_read(&self, error: DataFusionError) -> DataFusionError {
        error.context(format!("cannot read '{}'", self.source.name))
    }

    /// The folder that `INSERT` adds to.
    pub fn url(&self) -> &ListingTableUrl {
        &self.source.locations[0].url
    }

    /// DataFusion's table that writes this one's files into a folder.
    pub fn writer(&self, folder: ListingTableUrl) -> Result<ListingTable> {
        let text = self.source.text.as_deref();
        let mut spellings = self
            .inferred()
            .into_iter()
            .flat_map(|it| &it.reading.spellings);
        if text.is_some_and(|it| it.decimal == Some(DecimalMark::Comma))
            || spellings.any(|it| it.mark == Some(DecimalMark::Comma))
            || text
                .and_then(|it| it.csv.as_ref()?.skip_rows)
                .is_some_and(|lines| lines > 0)
        {
            return plan_err!("INSERT cannot write decimal commas, or lines above a header");
        }
        let keys = self
            .keys
            .iter()
            .map(|it| (it.name().clone(), it.data_type().clone()));
        let options = ListingOptions::new(self.source.format.clone())
            .with_table_partition_cols(keys.collect())
            .with_file_sort_order(self.order.clone());
        let config = ListingTableConfig::new(folder).with_listing_options(options);
        ListingTable::try_new(config.with_schema(self.file_schema().clone()))
    }
}

impl fmt::Debug for Files {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Files({:?})", self.source.name)
    }
}

#[async_trait]
impl TableProvider for Files {
    fn schema(&self) -> SchemaRef {
        let in_files = self.file_schema();
        let fields = Vec::from_iter(in_files.fields().iter().chain(&self.keys).cloned());
        Schema::new_with_metadata(fields, in_files.metadata().clone()).into()
    }

    fn constraints(&self) -> Option<&Constraints> {
        Some(&self.constraints)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn get_table_definition(&self) -> Option<&str> {
        self.definition.as_deref()
    }

    fn get_column_default(&self, column: &str) -> Option<&Expr> {
        self.defaults.get(column)
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        let support = filters.iter().map(|it| match is_on_keys(it, &self.keys) {
            true => TableProviderFilterPushDown::Exact,
            false => TableProviderFilterPushDown::Inexact,
        });
        Ok(support.collect())
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Plan> {
        let all = || Vec::from_iter(0..self.schema().fields().len());
        let scan = Scan {
            table: self,
            state,
            projection: projection.cloned().unwrap_or_else(all),
            limit: limit.filter(|_| filters.iter().all(|it| is_on_keys(it, &self.keys))),
        };
        (scan.plan(filters).await).map_err(|error| self.cannot_read(error))
    }

    async fn insert_into(&self, state: &dyn Session, rows: Plan, how: InsertOp) -> Result<Plan> {
        let writer = self.writer(self.url().clone())?;
        writer.insert_into(state, rows, how).await
    }
}
