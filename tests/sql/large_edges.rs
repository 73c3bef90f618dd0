//! Long lists of edges are not copied for each row. A copy would need 65 GB for one batch.

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use rstest::rstest;

use crate::session::{Mode, Session};

const EDGES: &str =
    "SELECT array_agg(2 * value ORDER BY value) AS edges, 0 AS key FROM range(1000000)";

#[rstest]
#[case::subquery(format!("SELECT searchsorted((SELECT edges FROM ({EDGES})), x) AS bin, x FROM xs"))]
#[case::cross_join(format!("SELECT searchsorted(edges, x) AS bin, x FROM ({EDGES}) CROSS JOIN xs"))]
#[case::hash_join(format!("SELECT searchsorted(edges, x) AS bin, x FROM ({EDGES}) JOIN xs ON key = x % 1"))]
#[tokio::test]
async fn a_million_edges(
    #[case] select: String,
    #[values(
        "SELECT count(*) FROM bins WHERE bin = (x + 1) / 2",
        "SELECT sum(1 + bin - (x + 1) / 2) FROM bins"
    )]
    outer: &str,
    #[values(Mode::Fused, Mode::Unfused)] mode: Mode,
) {
    let session = Session::new(mode);
    let query =
        format!("WITH xs AS (SELECT 7 * value AS x FROM range(40000)), bins AS ({select}) {outer}");
    let plan = session.plan(&query).await;
    let below_the_join = plan.split_once("JoinExec").map(|(_, below)| below);
    assert!(
        below_the_join.is_none_or(|below| below.contains("list_view(")),
        "{plan}"
    );
    assert_eq!(session.integer(&query).await, 40_000);
}

#[tokio::test]
async fn long_literals_get_short_names_that_differ() {
    let list = |last: usize| {
        (0..100_000)
            .chain([last])
            .map(|edge| edge.to_string())
            .collect::<Vec<_>>()
            .join(", ")
    };
    let calls = [100_001, 100_003].map(|last| format!("searchsorted([{}], column1)", list(last)));
    let found = Session::new(Mode::Fused)
        .query(&format!(
            "SELECT {} FROM (VALUES (100002))",
            calls.join(", ")
        ))
        .await;
    assert!(
        found
            .schema()
            .fields()
            .iter()
            .all(|field| field.name().len() < 100)
    );
    assert_eq!(
        [0, 1].map(|call| found.column(call).as_primitive::<Int64Type>().value(0)),
        [100_001, 100_000]
    );
}

/// A projection prints its expressions in every partition, to label its metrics.
#[rstest]
#[tokio::test]
async fn the_edges_of_a_subquery_are_never_printed(
    #[values(Mode::Fused, Mode::Unfused)] mode: Mode,
) {
    let query = "EXPLAIN ANALYZE SELECT searchsorted((SELECT array_agg(value * 1001) FROM range(1000)), value)
                 FROM range(10)";
    let found = Session::new(mode).query(query).await;
    let plan = found.column(1).as_string::<i32>().value(0);
    assert!(
        plan.contains("scalar_subquery(...)") && !plan.contains("777777"),
        "{plan}"
    );
}

#[tokio::test]
async fn equal_queries_make_equal_plans() {
    let session = Session::new(Mode::Fused);
    let plan = async |middle: i32| {
        let edges = format!("[1, 2, 3, 4, {middle}, 7, 8, 9, 10, 11]");
        let query = format!("SELECT bucketize(column1, {edges}) AS bin FROM (VALUES (6))");
        session
            .ctx
            .sql(&query)
            .await
            .unwrap()
            .into_optimized_plan()
            .unwrap()
    };
    assert_eq!(plan(5).await, plan(5).await);
    assert_ne!(plan(5).await, plan(6).await);
}
