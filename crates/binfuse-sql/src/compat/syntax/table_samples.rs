//! DataFusion parses `TABLESAMPLE`, and then gives all the rows.

use std::ops::ControlFlow;

use datafusion::common::{Result, not_impl_err};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{TableFactor, VisitorMut};

pub fn refuse(statement: &mut Statement) -> Result<()> {
    match binfuse_datafusion::sql::visit(statement, &mut Samples) {
        ControlFlow::Continue(()) => Ok(()),
        ControlFlow::Break(()) => not_impl_err!("TABLESAMPLE; write WHERE random() < 0.1"),
    }
}

struct Samples;

impl VisitorMut for Samples {
    type Break = ();

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<()> {
        match table {
            TableFactor::Table {
                sample: Some(_), ..
            }
            | TableFactor::Derived {
                sample: Some(_), ..
            } => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        }
    }
}
