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
