//! Runs the examples in the manual: each `sql` block, whose last lines give its result as `-- ` comments.

use binfuse_sql::{Options, Parameters, Session};
use datafusion::physical_plan::common::collect;
use rstest::rstest;

use crate::specification::cell;

#[rstest]
#[case("README.md")]
#[case("docs/functions.md")]
#[case("docs/planner.md")]
#[case("docs/sql.md")]
#[tokio::test]
async fn examples_give_what_they_show(#[case] page: &str) {
    let text = std::fs::read_to_string(page).unwrap();
    let examples: Vec<_> = text
        .split("```sql\n")
        .skip(1)
        .map(|rest| rest.split_once("```").unwrap().0)
        .collect();
    assert!(!examples.is_empty());
    let session = Session::new(Options::default()).unwrap();
    for example in examples {
        let mut rows = Vec::new();
        for statement in session.split(example).unwrap() {
            let results = session
                .execute_in_order(&statement, &Parameters::default())
                .await;
            for batch in collect(results.unwrap()).await.unwrap() {
                let row = |row| {
                    batch
                        .columns()
                        .iter()
                        .map(|column| cell(column, row))
                        .collect::<Vec<_>>()
                        .join(" | ")
                };
                rows.extend((0..batch.num_rows()).map(row));
            }
        }
        let shown: Vec<_> = example
            .lines()
            .filter_map(|line| line.strip_prefix("-- "))
            .collect();
        match example.starts_with("EXPLAIN") {
            true => assert!(
                rows.concat().contains(shown[0]),
                "{example}\n{}",
                rows.concat()
            ),
            false => assert_eq!(rows, shown, "{example}"),
        }
    }
}
