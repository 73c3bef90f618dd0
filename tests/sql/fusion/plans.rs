//! What the planner fuses, and what it leaves alone.

use rand::{SeedableRng, rngs::StdRng};
use rstest::rstest;

use super::generator;
use crate::session::{Mode, Session};

const FLIGHTS: &str = "'examples/data/flights.parquet'";

fn session(mode: Mode) -> Session {
    let session = Session::new(mode).single_threaded();
    session.set_batch(generator::table(&mut StdRng::seed_from_u64(1)), &[0]);
    session
}

#[rstest]
#[case::a_lone_call(
    "SELECT bucketize(f64, [1, 2]) FROM t",
    "fused(bucketize(f64, [1, 2], closed => 'right'), f64@0)"
)]
#[case::case(
    "SELECT CASE WHEN f64 > 0.5 THEN f64 ELSE plain END FROM t",
    "fused(where(f64 > 0.5, f64, plain), f64@0, plain@1)"
)]
#[case::arithmetic_around_a_call(
    "SELECT where(f64 > 0, f64 * window_at('hann', i32, 5000), 0) FROM t",
    "fused(where(f64 > 0.0, f64 * window_at('hann', i32, 5000), 0.0),"
)]
#[case::logic_null_tests_and_casts(
    "SELECT where(i32 BETWEEN 1 AND 5 OR f64 IS NULL, i32 + i64, 0) FROM t",
    "fused(where(((i32 >= 1) AND (i32 <= 5)) OR (f64 IS NULL), i32::Int64 + i64, 0),"
)]
#[case::long_arithmetic(
    "SELECT f64 * plain + f64 / 3 - 1 FROM t",
    "fused(((f64 * plain) + (f64 / 3.0)) - 1.0,"
)]
#[case::a_constant_list(
    "SELECT ['a', 'b'][searchsorted([0], i64) + 1] FROM t",
    "fused(['a', 'b'][searchsorted([0], i64) + 1], i64@0)"
)]
#[case::an_unknown_function_as_input(
    "SELECT bucketize(sqrt(f64), [1]) * 2 FROM t",
    "fused(bucketize($1, [1], closed => 'right') * 2, sqrt(f64@0))"
)]
#[case::within_an_unknown_function(
    "SELECT sqrt(interp(f64, [0, 1], [0, 9]) + 1) FROM t",
    "sqrt(fused(interp("
)]
#[case::a_long_list(
    "SELECT searchsorted(range(1000), i64) FROM t",
    "searchsorted([0, 1, 2, ..., 999; 1000 values], i64)"
)]
#[case::a_filter(
    "SELECT i8 FROM t WHERE i8 > 1 AND bucketize(f64, [1]) = 1",
    "FilterExec: i8@0 > 1 AND fused("
)]
#[case::a_grouping_key("SELECT count(*) FROM t GROUP BY bucketize(f64, [1])", "gby=[fused(")]
#[case::an_aggregate_argument("SELECT sum(where(flag, i64, 0)) FROM t", "aggr=[sum(fused(")]
#[case::a_sort_key(
    "SELECT i8 FROM t ORDER BY where(flag, i64, 0)",
    "SortExec: expr=[fused("
)]
#[case::a_ladder(
    "SELECT CASE WHEN f64 < 1 THEN 'a' WHEN 2 >= f64 THEN 'b' WHEN f64 > 9 THEN 'c' END FROM t",
    "fused(gather(['a', 'b', NULL, 'c', NULL], search(f64, [>= 1.0, > 2.0, > 9.0])),"
)]
#[case::a_ladder_with_gaps_and_overlaps(
    "SELECT CASE WHEN i64 BETWEEN 0 AND 5 THEN 1 WHEN i64 >= 3 AND i64 < 7 THEN 2 WHEN i64 = 9 THEN 3 ELSE 0 END FROM t",
    "fused(gather([0, 1, 1, 2, 0, 3, 0, 0], search(i64, [>= 0, >= 3, > 5, >= 7, >= 9, > 9])),"
)]
#[case::a_ladder_of_wheres(
    "SELECT where(word < 'b', 1, where(word < 'c', 2, where(word < 'd', 3, 4))) FROM t",
    "fused(gather([1, 2, 3, 4, 4], search(word, [>= 'b', >= 'c', >= 'd'])),"
)]
#[case::a_ladder_of_formulas(
    "SELECT CASE WHEN f64 < 1 THEN f64 * 0.1 WHEN f64 < 2 THEN f64 * 0.2 WHEN f64 < 3 THEN f64 * 0.3 ELSE f64 * 0.4 END FROM t",
    "fused(f64 * gather([0.1, 0.2, 0.3, 0.4, 0.4], search(f64, [>= 1.0, >= 2.0, >= 3.0])),"
)]
#[case::a_choice_between_views(
    "SELECT CASE WHEN flag THEN word ELSE 'none' END FROM t",
    "fused(where(flag, word, 'none'),"
)]
#[tokio::test]
async fn fuses(#[case] query: &str, #[case] expected: &str) {
    let plan = session(Mode::Fused).plan(query).await;
    assert!(plan.contains(expected), "{plan}");
    assert_eq!(plan.matches("fused(").count(), 1, "{plan}");
    let unfused = session(Mode::Unfused).plan(query).await;
    assert!(!unfused.contains("fused("), "{unfused}");
}

#[rstest]
#[case::a_lone_operator("SELECT f64 * 2 + 1 FROM t WHERE i8 > 0")]
#[case::a_branch_that_can_fail(
    "SELECT CASE WHEN word <> 'x' THEN CAST(word AS INT) ELSE 0 END FROM t"
)]
#[case::a_choice_between_literal_strings(
    "SELECT CASE WHEN flag THEN 'some' ELSE 'none' END FROM t"
)]
#[case::decimal_arithmetic("SELECT CASE WHEN flag THEN price * price ELSE 0 END FROM t")]
#[case::a_known_order(
    "SELECT i8 FROM (SELECT * FROM t ORDER BY i64 LIMIT 99) ORDER BY i64 + 1 + i64 + 2 + i64"
)]
#[tokio::test]
async fn leaves_alone(#[case] query: &str) {
    assert_eq!(
        session(Mode::Fused).plan(query).await,
        session(Mode::Stock).plan(query).await
    );
}

#[rstest]
#[case::in_memory("t", "f64", "[0, 10]")]
#[case::in_parquet(FLIGHTS, "arr_delay", "[0, 10]")]
#[case::from_a_subquery("t", "f64", "(SELECT array_agg(value ORDER BY value) FROM range(2))")]
#[tokio::test]
async fn outputs_share_one_search(#[case] table: &str, #[case] x: &str, #[case] starts: &str) {
    let lookups = ["[1, 2]", "['a', 'b']", "[0.5, 1.5]"]
        .map(|values| format!("lookup({x}, {starts}, {values})"));
    let query = format!(
        "SELECT {} AS a, upper({}) AS b, {} * 2 AS c FROM {table}",
        lookups[0], lookups[1], lookups[2]
    );
    let (fused, unfused) = (session(Mode::Fused), session(Mode::Unfused));
    let plan = fused.plan(&query).await;
    assert_eq!(plan.matches("fused(").count(), 1, "{plan}");
    assert_eq!(fused.query(&query).await, unfused.query(&query).await);
}

#[rstest]
#[case::a_tree_inside_its_own_groups_input(
    "SELECT where(flag, i64, 0) AS a, where(flag, i64, 0) + bucketize(abs(where(flag, small, 0)) + abs(where(flag, i64, 0) % 9), [1]) AS b FROM t"
)]
#[case::a_tree_that_is_also_guarded(
    "SELECT where(flag, small, 1) AS a, CASE WHEN small <> 0 THEN greatest(where(flag, small, 1), 8 / where(flag, small, 1)) END AS b FROM t"
)]
#[tokio::test]
async fn repeated_trees_keep_their_answers(#[case] query: &str) {
    assert_eq!(
        session(Mode::Fused).query(query).await,
        session(Mode::Unfused).query(query).await
    );
}

#[tokio::test]
async fn an_unused_output_is_not_computed() {
    let inner = "SELECT where(flag, i64 + 1, 0) AS a, where(flag, (i64 + 1) / 0, 0) AS b FROM t";
    let found = session(Mode::Fused)
        .query(&format!("SELECT a FROM ({inner})"))
        .await;
    assert_eq!(found.num_rows(), generator::ROWS);
}

#[tokio::test]
async fn parquet_is_still_pruned_projected_and_limited() {
    let session = session(Mode::Fused);
    let band =
        "CASE WHEN arr_delay < 0 THEN 0 WHEN arr_delay < 15 THEN 1 WHEN arr_delay < 60 THEN 2 END";
    let filter = "(distance > 4000 AND band = 1) OR (distance < 100 AND band = 2)";
    let plan = session
        .plan(&format!(
            "SELECT band FROM (SELECT *, {band} AS band FROM {FLIGHTS}) WHERE {filter}"
        ))
        .await;
    for part in [
        "fused(gather(",
        "distance_max@0 > 4000",
        "distance_min@3 < 100",
        "projection=[arr_delay, distance]",
    ] {
        assert!(plan.contains(part), "{part} is not in {plan}");
    }
    let plan = session
        .plan(&format!("SELECT {band} FROM {FLIGHTS} LIMIT 3"))
        .await;
    assert!(
        plan.contains("fused(gather(") && plan.contains("limit=3"),
        "{plan}"
    );
}

#[tokio::test]
async fn a_known_order_passes_through() {
    let query =
        "SELECT i, where(weight > 0.5, weight, 0) FROM window_series('hann', 100) ORDER BY i";
    let plan = session(Mode::Fused).plan(query).await;
    assert!(
        plan.contains("fused(where(weight") && !plan.contains("SortExec"),
        "{plan}"
    );
}

#[rstest]
#[case::in_one_tree("bucketize(random(), [0.5]) <> bucketize(random(), [0.5])")]
#[case::in_two_outputs("a <> b")]
#[case::in_a_ladder(
    "CASE WHEN random() < 0.25 THEN 1 WHEN random() < 0.25 THEN 2 WHEN random() < 0.1 THEN 3 ELSE 0 END > 0"
)]
#[tokio::test]
async fn random_values_are_drawn_afresh(#[case] test: &str) {
    let drawn = "bucketize(random(), [0.5]) + 2 * value";
    let query = format!(
        "SELECT count(*) FILTER (WHERE {test}) FROM (SELECT {drawn} AS a, {drawn} AS b FROM range(1000))"
    );
    let differing = session(Mode::Fused).integer(&query).await;
    assert!((380..620).contains(&differing), "{differing}");
}

#[tokio::test]
async fn a_ladder_of_20_000_branches_is_one_search() {
    let branches: String = (0..20_000)
        .map(|rung| format!("WHEN value < {} THEN {rung} ", 3 * rung))
        .collect();
    let query = format!("SELECT sum(CASE {branches} END - value / 3) AS total FROM range(50000)");
    let session = session(Mode::Fused);
    assert_eq!(session.integer(&query).await, 50_000);
    assert_eq!(session.program_rows(), 50_000);
}

#[tokio::test]
async fn registering_twice_adds_the_rules_once() {
    let mut session = session(Mode::Fused);
    let names = |session: &Session| {
        session
            .ctx
            .state()
            .optimizers()
            .iter()
            .map(|rule| rule.name().to_owned())
            .collect::<Vec<_>>()
    };
    let once = names(&session);
    binfuse_datafusion::register(&mut session.ctx).unwrap();
    assert_eq!(names(&session), once);
    assert_eq!(once.len(), names(&Session::new(Mode::Stock)).len() + 2);
}
