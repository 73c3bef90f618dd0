//! A view reads the tables that have its names now.
//!
//! DataFusion's view keeps the tables that it was planned with, even after they are replaced or
//! dropped. So each view's statement is kept, to be planned again when one of them has changed.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use datafusion::catalog::TableProvider;
use datafusion::common::{ResolvedTableReference, Result, TableReference, plan_err};
use datafusion::execution::SessionState;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast;

use crate::Parameters;

type Name = ResolvedTableReference;
type Table = Arc<dyn TableProvider>;

/// A statement with its parameters in place.
#[derive(Clone)]
pub struct Bound {
    pub syntax: Statement,
    pub parameters: Parameters,
    /// The text of `CREATE VIEW`, before it was changed for planning.
    pub definition: Option<String>,
}

#[derive(Clone)]
struct View {
    statement: Bound,
    inputs: Vec<(Name, Table)>,
    /// What the statement put into the catalog.
    table: Table,
}

#[derive(Default)]
pub struct Views {
    created: Mutex<HashMap<Name, View>>,
    /// The latest statement that would create a view.
    planned: Mutex<Option<Bound>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Views {
    pub fn note_planned(&self, statement: Bound) {
        *lock(&self.planned) = Some(statement);
    }

    /// Follows the view that the statement planned last has just created.
    pub async fn note_created(&self, name: Name, state: &SessionState) -> Result<()> {
        lock(&self.created).remove(&name);
        let statement = lock(&self.planned).take();
        let (Some(mut statement), Some(table)) = (statement, find(&name, state).await?) else {
            return Ok(());
        };
        let names = names_read(&statement.syntax, state)?;
        // One that reads the view that it replaces can only keep that.
        if self.with_inputs(&names).contains(&name) {
            return Ok(());
        }
        let mut inputs = Vec::new();
        for name in names {
            inputs.extend(find(&name, state).await?.map(|table| (name, table)));
        }
        if let Statement::Statement(inner) = &mut statement.syntax
            && let ast::Statement::CreateView(view) = &mut **inner
        {
            view.or_replace = true;
        }
        let view = View {
            statement,
            inputs,
            table,
        };
        lock(&self.created).insert(name, view);
        Ok(())
    }

    /// The names that a statement reads, directly or through views, each after those that it reads.
    pub fn read_by(&self, statement: &Statement, state: &SessionState) -> Result<Vec<Name>> {
        if lock(&self.created).is_empty() {
            return Ok(Vec::new());
        }
        Ok(self.with_inputs(&names_read(statement, state)?))
    }

    fn with_inputs(&self, names: &[Name]) -> Vec<Name> {
        fn add(name: &Name, views: &HashMap<Name, View>, found: &mut Vec<Name>) {
            if !found.contains(name) {
                let inputs = views.get(name).into_iter().flat_map(|view| &view.inputs);
                inputs.for_each(|(input, _)| add(input, views, found));
                found.push(name.clone());
            }
        }
        let (views, mut found) = (lock(&self.created), Vec::new());
        names.iter().for_each(|name| add(name, &views, &mut found));
        found
    }

    /// The statement that makes a view again, if this is one whose inputs have changed.
    pub async fn if_stale(&self, name: &Name, state: &SessionState) -> Result<Option<Bound>> {
        let Some(view) = lock(&self.created).get(name).cloned() else {
            return Ok(None);
        };
        if !(find(name, state).await?).is_some_and(|now| Arc::ptr_eq(&now, &view.table)) {
            return Ok(None);
        }
        let mut is_stale = false;
        for (input, then) in &view.inputs {
            let Some(now) = find(input, state).await? else {
                let (view, input) = (&name.table, &input.table);
                return plan_err!("the view {view} reads {input}, which no longer exists");
            };
            is_stale |= !Arc::ptr_eq(&now, then);
        }
        Ok(is_stale.then_some(view.statement))
    }
}

/// A path is in no catalog, and its files are listed for each statement anyway.
async fn find(name: &Name, state: &SessionState) -> Result<Option<Table>> {
    let catalog = state.catalog_list().catalog(&name.catalog);
    match catalog.and_then(|catalog| catalog.schema(&name.schema)) {
        Some(schema) if schema.table_exist(&name.table) => schema.table(&name.table).await,
        _ => Ok(None),
    }
}

fn names_read(statement: &Statement, state: &SessionState) -> Result<Vec<Name>> {
    let query = |query: &ast::Query| {
        let query = ast::Statement::Query(query.clone().into());
        state.resolve_table_references(&Statement::Statement(query.into()))
    };
    let names = match statement {
        Statement::Statement(inner) => match &**inner {
            ast::Statement::CreateView(view) => query(&view.query)?,
            ast::Statement::CreateTable(table) => {
                table.query.as_deref().map_or(Ok(vec![]), query)?
            }
            ast::Statement::Drop { .. } => Vec::new(),
            _ => state.resolve_table_references(statement)?,
        },
        Statement::CreateExternalTable(_) => Vec::new(),
        _ => state.resolve_table_references(statement)?,
    };
    Ok(Vec::from_iter(
        names.into_iter().map(|name| resolve(name, state)),
    ))
}

pub fn resolve(name: TableReference, state: &SessionState) -> Name {
    let defaults = &state.config_options().catalog;
    name.resolve(&defaults.default_catalog, &defaults.default_schema)
}
