//! Runs the sqllogictest files in `sql/`, fused, unfused and on a GPU.

use std::sync::Arc;

use arrow::array::{Array, AsArray};
use arrow::datatypes::{DataType, Float64Type};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::error::DataFusionError;
use rstest::rstest;
use sqllogictest::{AsyncDB, DBOutput, DefaultColumnType, Runner};

use crate::session::{Mode, Session};

struct Database(Arc<Session>);

/// Floats get twelve digits, which is within the rounding of any GPU.
pub fn cell(column: &dyn Array, row: usize) -> String {
    if *column.data_type() == DataType::Float64 && column.is_valid(row) {
        let value = column.as_primitive::<Float64Type>().value(row);
        return format!("{value:.11e}").parse::<f64>().unwrap().to_string();
    }
    let options = FormatOptions::default().with_null("NULL");
    ArrayFormatter::try_new(column, &options)
        .unwrap()
        .value(row)
        .to_string()
}

#[async_trait::async_trait]
impl AsyncDB for Database {
    type Error = DataFusionError;
    type ColumnType = DefaultColumnType;

    async fn run(&mut self, query: &str) -> Result<DBOutput<DefaultColumnType>, DataFusionError> {
        let result = self.0.try_query(query).await?;
        if result.num_columns() == 0 {
            return Ok(DBOutput::StatementComplete(0));
        }
        let row = |row| {
            result
                .columns()
                .iter()
                .map(|column| cell(column, row))
                .collect()
        };
        Ok(DBOutput::Rows {
            types: vec![DefaultColumnType::Any; result.num_columns()],
            rows: (0..result.num_rows()).map(row).collect(),
        })
    }

    async fn shutdown(&mut self) {}
}

#[rstest]
#[tokio::test]
async fn file(
    #[files("sql/*.slt")] path: std::path::PathBuf,
    #[values(Mode::Fused, Mode::Unfused, Mode::Gpu)] mode: Mode,
) {
    let session = Arc::new(Session::new(mode));
    let mut runner = Runner::new(|| async { Ok(Database(session.clone())) });
    let mut failures = Vec::new();
    for record in sqllogictest::parse_file(&path).unwrap() {
        if let Err(error) = runner.run_async(record).await {
            failures.push(error.display(false).to_string());
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert_eq!(session.gpu_rows() > 0, mode == Mode::Gpu);
}
