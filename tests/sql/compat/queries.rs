//! Joins, subqueries, set operations and prepared statements.

use rstest::rstest;

use super::{gives, is_mended, is_refused};

const TABLES: &str = "
    CREATE TABLE t(k INT, x INT) AS VALUES (1, 5), (1, 7), (2, 25), (3, NULL), (4, -1);
    CREATE TABLE u(k INT, y INT) AS VALUES (1, 5), (1, 6), (2, NULL), (2, 30);";

#[rstest]
#[case("SELECT k FROM t WHERE 3 NOT IN (SELECT y FROM u)", "")]
#[case("SELECT k FROM t WHERE x NOT IN (SELECT y FROM u) OR x < 0", "4")]
#[case(
    "SELECT k FROM t WHERE x NOT IN (SELECT y FROM u WHERE u.k = t.k) ORDER BY k",
    "1; 3; 4"
)]
#[case("SELECT count(*) FROM t WHERE (x IN (SELECT y FROM u)) IS NULL", "4")]
#[case(
    "SELECT x IN (SELECT y FROM u WHERE u.k = t.k) FROM t ORDER BY k, x",
    "true; false; NULL; false; false"
)]
#[case(
    "SELECT count(*) FROM t WHERE EXISTS (SELECT count(*) FROM u WHERE u.k = t.k)",
    "5"
)]
#[case(
    "SELECT k FROM t WHERE EXISTS (SELECT 1 FROM u WHERE u.k = t.k HAVING count(*) = 0) ORDER BY k",
    "3; 4"
)]
#[case(
    "SELECT k FROM t WHERE 0 IN (SELECT count(*) FROM u WHERE u.k = t.k) ORDER BY k",
    "3; 4"
)]
#[case("SELECT x FROM t WHERE x > ALL (SELECT x FROM t WHERE k = 1)", "25")]
#[case(
    "SELECT k FROM t WHERE EXISTS (SELECT 1 FROM u a, u b WHERE a.k <> b.k AND a.k = t.k AND b.k = t.k)",
    ""
)]
#[case(
    "SELECT count(*) FROM t WHERE (SELECT 1 FROM u WHERE y = 999) IS NULL",
    "5"
)]
#[case(
    "SELECT count(*) FROM t LEFT JOIN u ON t.k = u.k AND 3 NOT IN (SELECT y FROM u WHERE k = 2)",
    "5"
)]
#[tokio::test]
async fn subqueries_keep_their_meaning(#[case] query: &str, #[case] rows: &str) {
    is_mended(&format!("{TABLES}{query}"), rows).await;
}

#[rstest]
#[case("EXISTS (SELECT 1 FROM u WHERE u.k = t.k OFFSET 1)", "LIMIT")]
#[case(
    "EXISTS (SELECT 1 FROM u WHERE u.k = t.k GROUP BY ROLLUP(y))",
    "grouping sets"
)]
#[case(
    "EXISTS (SELECT 1 FROM u a LEFT JOIN (SELECT * FROM u WHERE u.k = t.k) b ON a.y = b.y)",
    "outer join"
)]
#[case(
    "1 = (SELECT count(*) FROM (SELECT max(y) FROM u WHERE u.k = t.k))",
    "inner aggregate"
)]
#[tokio::test]
async fn a_condition_is_not_pulled_where_it_cannot_go(#[case] test: &str, #[case] words: &str) {
    is_refused(&format!("{TABLES} SELECT k FROM t WHERE {test}"), words).await;
}

#[rstest]
#[case("EXCEPT ALL", "1; 1; 2; NULL")]
#[case("INTERSECT ALL", "1; NULL")]
#[tokio::test]
async fn set_operations_count_duplicates(#[case] operation: &str, #[case] rows: &str) {
    let sets =
        format!("(VALUES (1), (1), (1), (2), (NULL), (NULL)) {operation} (VALUES (1), (NULL))");
    is_mended(
        &format!("CREATE VIEW v AS {sets}; SELECT * FROM v ORDER BY 1"),
        rows,
    )
    .await;
}

#[rstest]
#[case::key_of_two_tables(
    "CREATE TABLE g(s INT, t INT) AS VALUES (1, 0), (1, 1), (1, 2);
     SELECT count(*) FROM g a CROSS JOIN range(3) w JOIN g b ON b.s = a.s AND b.t = a.t + w.value - 1",
    "7"
)]
#[case::nulls_equal_in_one_join(
    "CREATE TABLE a(k INT, j INT) AS VALUES (1, 1), (3, 2), (NULL, 3);
     SELECT count(*) FROM a l JOIN a m ON m.k IS NOT DISTINCT FROM l.k JOIN a o ON o.j = l.j",
    "3"
)]
#[case::dynamic_filter(
    "COPY (SELECT value AS id, value AS k FROM range(100)) TO '{dir}/a.parquet';
     COPY (SELECT value + 1000 AS id, value AS k FROM range(10)) TO '{dir}/b.parquet';
     COPY (SELECT 1003 AS cid) TO '{dir}/c.parquet';
     SELECT a.id aid, b.id bid FROM '{dir}/a.parquet' a JOIN '{dir}/b.parquet' b ON a.k = b.k
     JOIN '{dir}/c.parquet' c ON c.cid = b.id",
    "3, 1003"
)]
#[case::plain_filter(
    "COPY (SELECT * FROM (VALUES (1, 10), (1, 11)) z(k, v)) TO '{dir}/n.parquet';
     CREATE TABLE m(k BIGINT, v BIGINT) AS VALUES (1, 0);
     SELECT sum(n.v) FROM m RIGHT JOIN '{dir}/n.parquet' n ON n.k = m.k WHERE m.v < 5 OR n.v < 2",
    "21"
)]
#[case::field_below_a_projection(
    "COPY (SELECT 1 AS a, {b: 2} AS s) TO '{dir}/st.parquet';
     SELECT a, s['b'] FROM (SELECT -a AS a, s FROM '{dir}/st.parquet') WHERE a < 0",
    "-1, 2"
)]
#[case::grouped_extremes(
    "SELECT min(x), max(x) FROM (VALUES (1, 3.75), (1, 'NaN'::DOUBLE), (2, 'inf'::DOUBLE)) v(k, x) GROUP BY k ORDER BY k",
    "3.75, NaN; inf, inf"
)]
#[case::empty_first_branch(
    "CREATE TABLE t(j BIGINT) AS VALUES (4);
     SELECT j AS id FROM t l WHERE true IS NOT TRUE UNION ALL (SELECT DISTINCT j FROM t l)",
    "4"
)]
#[case::merge_join_with_a_condition(
    "CREATE TABLE a(d DATE, j INT); INSERT INTO a VALUES (DATE '2024-03-03', 3);
     CREATE TABLE b(k INT NOT NULL, s VARCHAR); INSERT INTO b VALUES (3, 'c');
     CREATE TABLE c(j INT, d DATE) AS VALUES (12, DATE '2024-02-29');
     SET datafusion.optimizer.prefer_hash_join = false;
     SELECT a.j FROM a RIGHT JOIN b ON b.k = a.j AND b.s < ''
     WHERE CASE WHEN b.k IN (SELECT j FROM c WHERE a.d = c.d) THEN 1 END
         > CASE WHEN b.k IN (SELECT j FROM c WHERE a.d = c.d) THEN 1 END",
    ""
)]
#[case::grouped_correlation_of_large_values(
    "SELECT round(corr(value + 1.7e9, value * 2.0), 6) FROM range(9) GROUP BY value % 2",
    "1.0; 1.0"
)]
#[case::union_of_equal_columns_in_order(
    "CREATE TABLE a(k INT, s VARCHAR) AS VALUES (3, ''); CREATE TABLE b(k BIGINT, s VARCHAR) AS VALUES (2, '');
     SET datafusion.execution.target_partitions = 1;
     SELECT k AS i, k AS j FROM a UNION ALL SELECT sum(k) AS j, sum(k) AS k FROM b GROUP BY s
     ORDER BY j NULLS LAST, i DESC NULLS LAST",
    "2, 2; 3, 3"
)]
#[case::repeated_rollup_key(
    "SELECT k, count(*) FROM (VALUES (1), (1)) t(k) GROUP BY ROLLUP (k, t.k) ORDER BY k",
    "1, 2; 1, 2; NULL, 2"
)]
#[case::repeated_cube_key(
    "SELECT k, grouping(k) FROM (VALUES (1)) t(k) GROUP BY CUBE (k, k) ORDER BY k",
    "1, 0; 1, 0; 1, 0; NULL, 1"
)]
#[case::outer_column_that_is_coerced(
    "SELECT count(*) FROM (SELECT CASE WHEN value > 5 THEN 1::INT ELSE 2.5 END AS c FROM range(1)) m
     WHERE EXISTS (SELECT 1 FROM range(5) q WHERE q.value = m.c)",
    "0"
)]
#[case::integer_past_64_bits(
    "SELECT 42540766411282592856903984951653826559, -9223372036854775809",
    "42540766411282592856903984951653826559, -9223372036854775809"
)]
#[case::constant_on_the_optional_side(
    "SELECT j FROM (SELECT value AS k, 0 AS j FROM range(2)) l
     FULL JOIN (VALUES (1), (5), (7)) r(k) ON l.k >= r.k ORDER BY j NULLS FIRST",
    "NULL; NULL; 0; 0"
)]
#[case::view_of_a_replaced_table(
    "CREATE TABLE t AS SELECT 1 AS a; CREATE VIEW v AS SELECT a FROM t; CREATE VIEW w AS SELECT a * 10 FROM v;
     CREATE OR REPLACE TABLE t AS SELECT a + 1 AS a FROM v; SELECT * FROM w",
    "20"
)]
#[case::date_with_a_quoted_default(
    "SELECT coalesce(d, '9999-12-31') FROM (VALUES (NULL::DATE)) t(d)",
    "9999-12-31"
)]
#[case::rate_before_the_decimal(
    "SELECT round(0.5 * q * p, 2) FROM (VALUES (1.15::DECIMAL(10,2), 1)) t(p, q)",
    "0.58"
)]
#[case::count_on_the_optional_side(
    "CREATE TABLE t(id BIGINT) AS VALUES (0), (-1); CREATE TABLE e(id BIGINT);
     SET datafusion.execution.target_partitions = 1;
     SELECT k FROM t LEFT JOIN (SELECT count(*) AS k FROM e) ON id BETWEEN k AND k + 2 ORDER BY k DESC",
    "NULL; 0"
)]
#[case::window_after_a_unique_key(
    "CREATE TABLE t(k INT, b BOOLEAN) AS VALUES (1, false); SET datafusion.execution.target_partitions = 1;
     SELECT first_value(k) OVER (PARTITION BY k, count(id) ORDER BY k NULLS FIRST ROWS 3 PRECEDING) AS a,
            count(count(c)) OVER (ORDER BY k DESC NULLS LAST) AS b
     FROM (SELECT min(k) AS id, count(k) AS c, count(*) AS k FROM t GROUP BY b) GROUP BY k",
    "1, 1"
)]
#[case::projection_over_a_filter_with_its_own(
    "CREATE TABLE a(id INT NOT NULL) AS VALUES (0); CREATE TABLE b(e INT, s INT, p INT, id INT) AS VALUES (1, 2, 3, 4);
     SET datafusion.execution.target_partitions = 1;
     SELECT m.id + n.s AS id, CASE WHEN m.p >= 1 THEN n.e ELSE 0 END AS f, m.id AS k
     FROM a l JOIN b m ON true RIGHT JOIN b n ON true WHERE l.id = l.id",
    "6, 1, 4"
)]
#[case::field_in_a_key_with_an_alias_of_its_name(
    "SELECT m.id AS k, m.id AS st FROM (SELECT 1 AS id, {s: 2} AS st, 3 AS k) m ORDER BY m.st['s'] + m.k",
    "1, 1"
)]
#[case::negative_zero_in_a_list_of_columns(
    "SELECT count(*) FROM (VALUES (0.0), (1.0)) t(x) WHERE -x IN (x, 0.75)",
    "1"
)]
#[case::distinct_beside_keys_of_one_name(
    "SELECT min(DISTINCT v) FROM (VALUES (1, 2)) t(k, v) GROUP BY k::DOUBLE, k",
    "2"
)]
#[case::coerced_key_of_a_cube(
    "SELECT NOT (s LIKE 'b%') AS c FROM (VALUES ('a')) t(s) GROUP BY CUBE ((NOT (s LIKE 'b%'))) ORDER BY c",
    "true; NULL"
)]
#[case::filter_on_a_list_in_the_scan(
    "COPY (SELECT NULL::VARCHAR AS s, NULL::BIGINT[] AS f) TO '{dir}/t.parquet';
     SET datafusion.execution.parquet.pushdown_filters = true;
     SELECT count(*) FROM '{dir}/t.parquet' WHERE array_length(CASE WHEN s IS NULL THEN f ELSE [1] END) <> 2",
    "0"
)]
#[case::order_by_a_sliding_count(
    "SET datafusion.execution.target_partitions = 1;
     SELECT count(*) OVER (PARTITION BY value / 2 ORDER BY value ROWS BETWEEN 2 PRECEDING AND 1 PRECEDING) AS j
     FROM range(4) ORDER BY j",
    "0; 0; 1; 1"
)]
#[case::reversed_window(
    "SELECT array_agg(value) OVER (ORDER BY value DESC) FROM range(2) ORDER BY value",
    "[1, 0]; [1]"
)]
#[tokio::test]
async fn plans_keep_their_meaning(#[case] script: &str, #[case] rows: &str) {
    is_mended(script, rows).await;
}

fn ranges_and_points() -> String {
    let file = |number: usize| {
        let first = number * 50_000;
        format!(
            "COPY (SELECT value * 10 AS lo, value * 10 + 5 AS hi FROM range({first}, {first} + 50000)) TO '{{dir}}/r/{number}.parquet';"
        )
    };
    let files: String = (0..20).map(file).collect();
    format!(
        "{files} CREATE TABLE points AS SELECT value * 500000 + 3 AS x FROM range(20);
         SET datafusion.runtime.memory_limit = '8M'; SET datafusion.optimizer.join_reordering = false;"
    )
}

#[tokio::test]
async fn a_nested_loop_that_spills_sees_every_row() {
    let query = "SELECT count(*) FROM '{dir}/r/' JOIN points ON x BETWEEN lo AND hi";
    is_mended(&(ranges_and_points() + query), "20").await;
}

#[rstest]
#[case(
    "PREPARE z(BIGINT) AS SELECT coalesce(x, $1) FROM t WHERE k = 3; EXECUTE z(9)",
    "9"
)]
#[case("PREPARE z AS SELECT $1 * $2, $1, $2; EXECUTE z(3, 3)", "9, 3, 3")]
#[case("PREPARE z AS SELECT 1.15::DECIMAL(3,2) * $1; EXECUTE z(0.5)", "0.575")]
#[case(
    "PREPARE z AS SELECT 1; DEALLOCATE z; PREPARE z AS SELECT 2; EXECUTE z",
    "2"
)]
#[tokio::test]
async fn a_prepared_statement_means_what_the_query_does(#[case] script: &str, #[case] rows: &str) {
    gives(&format!("{TABLES}{script}"), rows).await;
}

#[tokio::test]
async fn a_sample_is_not_the_whole_table() {
    is_refused(
        &format!("{TABLES} SELECT * FROM t TABLESAMPLE (10)"),
        "TABLESAMPLE",
    )
    .await;
}

#[tokio::test]
async fn a_view_of_a_dropped_table_is_refused() {
    let script = "CREATE TABLE t AS SELECT 1; CREATE VIEW v AS SELECT * FROM t; DROP TABLE t";
    super::is_refused(&format!("{script}; SELECT * FROM v"), "the view v reads t").await;
    let anew = "CREATE OR REPLACE VIEW v AS SELECT 2 AS a; CREATE OR REPLACE VIEW v AS SELECT a + 1 FROM v";
    super::gives(&format!("{script}; {anew}; SELECT * FROM v"), "3").await;
}

#[tokio::test]
async fn a_computed_sort_key_stands_beside_those_that_are_not_selected() {
    let query = "SELECT l.j AS id FROM (VALUES (3, 0, 'a')) l(j, id, g), (VALUES (4)) m(id)
                 ORDER BY upper(l.g), l.id, m.id";
    super::gives(query, "3").await;
}
