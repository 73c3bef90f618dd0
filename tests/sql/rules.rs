//! binfuse's own rules keep a query's meaning in anyone's session.

use rstest::rstest;

use crate::compat::text;
use crate::session::{Mode, Session};

const TABLES: &str = "
    CREATE TABLE t(k INT, x INT) AS VALUES (1, 5), (2, 25);
    CREATE TABLE r AS SELECT * FROM (VALUES (1, [0, 10], [7]), (2, [1], [30, 40])) v(k, e, f);
    CREATE TABLE u AS SELECT value * 7919 % 100000 AS lo, value * 7919 % 100000 AS v FROM range(100000)";

async fn run(script: &str) -> Result<String, String> {
    let session = Session::new(Mode::Fused);
    let mut last = String::new();
    for statement in format!("{TABLES}; {script}").split(';') {
        last = text(&[session
            .try_query(statement)
            .await
            .map_err(|error| error.to_string())?]);
    }
    Ok(last)
}

#[rstest]
#[case::renamed(
    "(SELECT k, array_prepend(-1, e) AS e FROM r WHERE k > 0)",
    "2, [-1, 0, 10]; 2, [-1, 1]"
)]
#[case::union(
    "(SELECT k, e FROM r UNION ALL SELECT 2, [6, 7])",
    "1, [0, 10]; 1, [1]; 2, [6, 7]"
)]
#[case::swapped("(SELECT k, f AS e, e AS f FROM r)", "0, [7]; 0, [30, 40]")]
#[case::two_joins(
    "(SELECT b.k, a.f AS e FROM r a JOIN r b ON a.k = 3 - b.k)",
    "0, [30, 40]; 1, [7]"
)]
#[tokio::test]
async fn a_list_through_a_join_is_the_one_named(#[case] lists: &str, #[case] rows: &str) {
    let query = format!(
        "SELECT searchsorted(e, x), e FROM t JOIN {lists} s USING (k) WHERE bucketize(x, e) >= 0 ORDER BY x, 1"
    );
    assert_eq!(run(&query).await.as_deref(), Ok(rows));
}

#[rstest]
#[case::subqueries("SELECT lookup(5, (SELECT array_agg(lo) FROM u), (SELECT array_agg(v) FROM u))")]
#[case::one_ordered(
    "SELECT lookup(5, (SELECT array_agg(lo ORDER BY lo) FROM u), (SELECT array_agg(v) FROM u))"
)]
#[case::one_select(
    "SELECT lookup(5, array_agg(lo), array_agg(v), array_agg(lo + 1), 'left') FROM u"
)]
#[case::shared(
    "WITH l AS (SELECT array_agg(lo) s, array_agg(v) v FROM u) SELECT interp(5, (SELECT s FROM l), (SELECT v FROM l))::INT"
)]
#[case::by_group(
    "SELECT lookup(x, s, v) FROM t JOIN (SELECT lo % 2 AS k, array_agg(lo) s, array_agg(v) v FROM u GROUP BY 1) l USING (k)"
)]
#[case::indexed(
    "SELECT (SELECT array_agg(v) FROM u)[searchsorted((SELECT array_agg(lo) FROM u), 5) + 1]"
)]
#[case::prepared(
    "PREPARE p(INT) AS SELECT lookup($1, (SELECT array_agg(lo) FROM u), (SELECT array_agg(v) FROM u)); EXECUTE p(5)"
)]
#[tokio::test]
async fn gathered_lists_stay_paired(#[case] query: &str) {
    assert_eq!(run(query).await.as_deref(), Ok("5"));
}

#[rstest]
#[case::literal_starts("[0, 10]", "(SELECT array_agg(x) FROM t)")]
#[case::other_rows("(SELECT array_agg(k) FROM t)", "(SELECT array_agg(k) FROM r)")]
#[case::other_order(
    "(SELECT array_agg(k ORDER BY k) FROM t)",
    "(SELECT array_agg(x ORDER BY x DESC) FROM t)"
)]
#[case::sorted_apart(
    "array_sort((SELECT array_agg(k) FROM t))",
    "(SELECT array_agg(x) FROM t)"
)]
#[case::computed(
    "(SELECT array_agg(k) FROM t)",
    "array_reverse((SELECT array_agg(x) FROM t))"
)]
#[tokio::test]
async fn lists_that_may_not_be_paired_are_refused(#[case] starts: &str, #[case] values: &str) {
    let error = run(&format!("SELECT lookup(5, {starts}, {values})"))
        .await
        .unwrap_err();
    assert!(
        error.contains("cannot tell which items belong together"),
        "{error}"
    );
}

#[rstest]
#[case::prepared(
    "CREATE TABLE p(j INT, k INT) AS VALUES (10, 10);
     PREPARE z(BIGINT, BIGINT) AS SELECT j + $1, $1 * $2,
         CASE WHEN j + k < 5 THEN 2 WHEN j + k < 25 THEN 5 WHEN j + k < 250 THEN 7 ELSE 8 END FROM p;
     EXECUTE z(3, 4)",
    "13, 12, 5"
)]
#[case::ordered_by_ladders(
    "SELECT count(l) FROM (SELECT array_agg(lo ORDER BY CASE WHEN
         CASE WHEN lo < 5 THEN 'a' WHEN lo < 50 THEN 'b' WHEN lo < 70 THEN 'c' ELSE 'd' END > 'a' THEN 1
         WHEN lo > 7 THEN 2 ELSE 3 END) l FROM u GROUP BY lo % 10)",
    "10"
)]
#[case::skipped_arguments(
    "SELECT searchsorted([60, 15, 0], 20, descending => true), searchsorted(sorter => [1, 0], x => 5, edges => [9, 1])",
    "1, 1"
)]
#[case::overflow_is_the_hosts(
    "SELECT CASE WHEN k > 0 THEN 2147483647::INT + k ELSE k END FROM t WHERE k = 1",
    "-2147483648"
)]
#[tokio::test]
async fn fusion_keeps_the_answer(#[case] script: &str, #[case] rows: &str) {
    assert_eq!(run(script).await.as_deref(), Ok(rows));
}

#[rstest]
#[case(
    "CASE WHEN k + x = 1 THEN 1 WHEN k + x = 2 THEN x WHEN k + x = 3 THEN 8 ELSE 6 END",
    true
)]
#[case(
    "CASE WHEN x = 1 THEN 1 WHEN x = 2 THEN x WHEN x = 3 THEN 8 ELSE 6 END",
    false
)]
#[tokio::test]
async fn fusion_keeps_nullability(#[case] expression: &str, #[case] is_nullable: bool) {
    for mode in [Mode::Stock, Mode::Fused] {
        let session = Session::new(mode);
        session
            .query("CREATE TABLE t(k BIGINT, x BIGINT) AS VALUES (1, NULL)")
            .await;
        let found = session.query(&format!("SELECT {expression} FROM t")).await;
        assert_eq!(
            found.schema().field(0).is_nullable(),
            is_nullable,
            "{mode:?}"
        );
        assert_eq!(session.program_rows() > 0, mode == Mode::Fused);
    }
}
