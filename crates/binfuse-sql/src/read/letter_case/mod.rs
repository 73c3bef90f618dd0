//! Lets an unquoted name find a column in any letter case, if only one fits.
//!
//! DataFusion puts such a name into lower case and then looks for exactly that. So the names in a
//! statement are respelled first, each within the tables that it can see:
//!
//! ```sql
//! SELECT rate FROM 'card.csv' WHERE KG > 2               -- with the header Kg,Rate
//! SELECT "Rate" AS "rate" FROM 'card.csv' WHERE "Kg" > 2
//! ```
//!
//! Mending only the names that DataFusion fails to find would not do: in a subquery, `id` would
//! quietly find the outer query's column, and not the inner `ID`.

mod expressions;
mod queries;

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::arrow::datatypes::Fields;
use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use datafusion::execution::SessionState;
use datafusion::sql::parser::{CopyToSource, Statement};
use datafusion::sql::sqlparser::ast::{
    self, Ident, ObjectName, ObjectNamePart, TableFactor, TableObject, Visit, Visitor,
};

use super::keys::find_name;

/// A table in a `FROM` clause.
#[derive(Clone, Default)]
struct Relation {
    name: Option<String>,
    columns: Vec<String>,
}

struct Resolver {
    /// Unquoted names are put into lower case.
    normalizes: bool,
    tables: HashMap<TableReference, Vec<String>>,
    /// The columns of each call in a `FROM` clause, by its text.
    calls: HashMap<String, Vec<String>>,
    /// Those of the enclosing `WITH` clauses, the innermost last.
    common_tables: Vec<Relation>,
    /// The relations of each enclosing query, the innermost last.
    scopes: Vec<Vec<Relation>>,
    /// How many names have been respelled.
    changes: usize,
}

pub async fn match_names(
    statement: &mut Statement,
    tables: &HashMap<TableReference, Arc<dyn TableProvider>>,
    state: &SessionState,
) {
    let tables = tables
        .iter()
        .map(|(name, it)| (name.clone(), names(it.schema().fields())));
    let tables = HashMap::from_iter(tables);
    if !(tables.values().flatten()).any(|name: &String| name.contains(char::is_uppercase)) {
        return;
    }
    let mut calls = HashMap::new();
    for call in Calls::within(statement) {
        if let Ok(plan) = state
            .create_logical_plan(&format!("SELECT * FROM {call}"))
            .await
        {
            calls.insert(call, names(plan.schema().fields()));
        }
    }
    let mut resolver = Resolver {
        normalizes: state.config_options().sql_parser.enable_ident_normalization,
        tables,
        calls,
        common_tables: Vec::new(),
        scopes: Vec::new(),
        changes: 0,
    };
    resolver.statement(statement);
}

fn names(fields: &Fields) -> Vec<String> {
    fields.iter().map(|field| field.name().clone()).collect()
}

impl Resolver {
    fn statement(&mut self, statement: &mut Statement) {
        match statement {
            Statement::Explain(explain) => self.statement(&mut explain.statement),
            Statement::CopyTo(copy) => {
                let columns = match &mut copy.source {
                    CopyToSource::Query(query) => self.query(query),
                    CopyToSource::Relation(name) => self.table(name).columns,
                };
                for key in &mut copy.partitioned_by {
                    if let Some(name) = find_name(columns.iter().map(String::as_str), key) {
                        *key = name.to_owned();
                    }
                }
            }
            Statement::Statement(statement) => {
                if let ast::Statement::Insert(insert) = &mut **statement
                    && let TableObject::TableName(name) = &insert.table
                {
                    let table = [self.table(name)];
                    for name in insert.columns.iter_mut().filter_map(last_part) {
                        self.respell(name, &table);
                    }
                }
                self.expressions(statement);
            }
            _ => {}
        }
    }

    /// The name that DataFusion takes it for.
    fn normal(&self, name: &Ident) -> String {
        match name.quote_style.is_none() && self.normalizes {
            true => name.value.to_ascii_lowercase(),
            false => name.value.clone(),
        }
    }

    /// Gives a name the spelling of its column, and tells whether any of these relations has one.
    fn respell(&mut self, name: &mut Ident, relations: &[Relation]) -> bool {
        let normal = self.normal(name);
        let mut columns = relations
            .iter()
            .flat_map(|it| &it.columns)
            .map(String::as_str);
        if name.quote_style.is_some() {
            return columns.any(|column| column == normal);
        }
        match find_name(columns.clone(), &normal) {
            Some(column) if column != normal => {
                *name = Ident::with_quote_and_span('"', name.span, column);
                self.changes += 1;
                true
            }
            Some(_) => true,
            None => columns.any(|column| column.to_lowercase() == normal.to_lowercase()),
        }
    }

    /// A table, a view, or a query of a `WITH` clause.
    fn table(&self, name: &ObjectName) -> Relation {
        let parts = name.0.iter().filter_map(ObjectNamePart::as_ident);
        let parts = Vec::from_iter(parts.map(|part| self.normal(part)));
        let reference = match &parts[..] {
            [table] => TableReference::bare(&**table),
            [schema, table] => TableReference::partial(&**schema, &**table),
            [catalog, schema, table] => TableReference::full(&**catalog, &**schema, &**table),
            _ => return Relation::default(),
        };
        let name = parts.last().cloned();
        let common = self
            .common_tables
            .iter()
            .rfind(|it| parts.len() == 1 && it.name == name);
        let columns = common.map(|it| &it.columns).or(self.tables.get(&reference));
        let columns = columns.cloned().unwrap_or_default();
        Relation { name, columns }
    }
}

fn last_part(name: &mut ObjectName) -> Option<&mut Ident> {
    match name.0.last_mut()? {
        ObjectNamePart::Identifier(name) => Some(name),
        ObjectNamePart::Function(_) => None,
    }
}

/// Gathers the calls in `FROM` clauses, such as `range(3)`.
#[derive(Default)]
struct Calls(Vec<String>);

impl Calls {
    fn within(statement: &Statement) -> Vec<String> {
        let mut calls = Self::default();
        let _ = match statement {
            Statement::Explain(explain) => return Self::within(&explain.statement),
            Statement::Statement(statement) => statement.visit(&mut calls),
            Statement::CopyTo(copy) => match &copy.source {
                CopyToSource::Query(query) => query.visit(&mut calls),
                CopyToSource::Relation(_) => ControlFlow::Continue(()),
            },
            _ => ControlFlow::Continue(()),
        };
        calls.0
    }
}

impl Visitor for Calls {
    type Break = ();

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<()> {
        if let TableFactor::Table { args: Some(_), .. } = factor {
            self.0.push(factor.to_string());
        }
        ControlFlow::Continue(())
    }
}
