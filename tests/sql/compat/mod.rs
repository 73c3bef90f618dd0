//! Each fault of DataFusion that binfuse's own session mends. When a case fails because stock
//! DataFusion has become right, its remedy can go.

mod numbers;
mod planning;
mod queries;
mod running;

use arrow::array::RecordBatch;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use binfuse_datafusion::sql;
use binfuse_sql::{Options, Parameters, Session, failure};
use datafusion::error::Result;
use datafusion::prelude::{SessionConfig, SessionContext};
use futures::TryStreamExt;

/// Runs a script in a fresh folder, which it names as `{dir}`, on two partitions.
async fn run(script: &str, is_stock: bool) -> Result<String> {
    let folder = tempfile::tempdir()?;
    let script = script.replace("{dir}", folder.path().to_str().unwrap());
    let script = format!("SET datafusion.execution.target_partitions = 2; {script}");
    let session = Session::new(Options::default())?;
    let config = SessionConfig::new().with_information_schema(true);
    let stock = SessionContext::new_with_config(config).enable_url_table();
    let mut last = Vec::new();
    for statement in sql::split(&stock, &script)? {
        last = failure::catch_panic(async {
            match is_stock {
                true => statement.run(&stock).await?.collect().await,
                false => {
                    (session.execute(&statement, &Parameters::default()).await?)
                        .try_collect()
                        .await
                }
            }
        })
        .await?;
    }
    Ok(text(&last))
}

/// As in `1, a; 2, NULL`.
pub fn text(batches: &[RecordBatch]) -> String {
    let options = FormatOptions::default().with_null("NULL");
    let mut rows = Vec::new();
    for batch in batches {
        let columns = batch.columns().iter();
        let columns = Vec::from_iter(
            columns.map(|column| ArrayFormatter::try_new(column, &options).unwrap()),
        );
        for row in 0..batch.num_rows() {
            let cells = columns.iter().map(|column| column.value(row).to_string());
            rows.push(Vec::from_iter(cells).join(", "));
        }
    }
    rows.join("; ")
}

/// The last statement gives these rows.
pub async fn gives(script: &str, rows: &str) {
    let found = run(script, false).await.map_err(|error| error.to_string());
    assert_eq!(found.as_deref(), Ok(rows), "{script}");
}

/// It gives these rows, and in stock DataFusion it does not.
pub async fn is_mended(script: &str, rows: &str) {
    gives(script, rows).await;
    assert_ne!(
        run(script, true).await.ok().as_deref(),
        Some(rows),
        "stock is right: {script}"
    );
}

/// It fails with these words, where stock DataFusion gives an answer.
pub async fn is_refused(script: &str, words: &str) {
    let error = failure::cause(&run(script, false).await.expect_err(script));
    assert!(error.contains(words), "{error}");
    run(script, true).await.expect(script);
}
