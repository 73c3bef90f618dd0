//! Syntax that is misread, and logical plans that are wrongly rewritten.

use rstest::rstest;

use super::{gives, is_mended, is_refused};

const TABLES: &str = "
    CREATE TABLE t(k INT, x INT) AS VALUES (1, 5), (1, 7), (2, 25), (3, NULL), (NULL, 4);
    CREATE TABLE n AS SELECT value i, (value * 7) % 10 a, value % 3 g FROM generate_series(1, 6);
    CREATE TABLE l(k INT, j INT) AS VALUES (1, 10), (3, 30);
    CREATE TABLE b(k INT, y INT) AS VALUES (1, 100), (2, 200);
    CREATE TABLE d(p DECIMAL(10, 2)) AS VALUES (1.25);";

const FILES: &str = "
    COPY (SELECT 1.25::DECIMAL(10, 2) p, '2' s, TIMESTAMP '2024-01-02 12:00:00' ts,
                 arrow_cast(TIMESTAMP '2024-01-01 00:00:00', 'Timestamp(ms)') ms) TO '{dir}/f.parquet';
    CREATE EXTERNAL TABLE f STORED AS PARQUET LOCATION '{dir}/f.parquet';";

#[rstest]
#[case(
    "SELECT sum(i) OVER (w ORDER BY i) FROM n WINDOW w AS (PARTITION BY g) ORDER BY i",
    "1; 2; 3; 5; 7; 9"
)]
#[case(
    "SELECT sum(i) OVER (v ROWS 1 PRECEDING) FROM n WINDOW w AS (PARTITION BY g), v AS (w ORDER BY i DESC) ORDER BY i",
    "5; 7; 9; 4; 5; 6"
)]
#[case(
    "SELECT i FROM n WINDOW w AS (PARTITION BY g) QUALIFY i = max(i) OVER w ORDER BY sum(a) OVER w, i",
    "6; 5; 4"
)]
#[tokio::test]
async fn windows_inherit_from_named_ones(#[case] query: &str, #[case] rows: &str) {
    is_mended(&format!("{TABLES} {query}"), rows).await;
}

#[rstest]
#[case("SELECT count(*) FROM f WHERE p::INT = 1", "1")]
#[case(
    "SELECT count(*) FROM (SELECT p::DECIMAL(10, 1) q FROM f) WHERE q IN (1.3::DECIMAL(10, 1))",
    "1"
)]
#[case(
    "SELECT count(*) FROM f WHERE (ts AT TIME ZONE 'America/New_York') >= '2024-01-02T12:00:00-05:00'",
    "1"
)]
#[case(
    "SELECT count(*) FROM f WHERE ms >= TIMESTAMP '2024-01-01 00:00:00.0005'",
    "0"
)]
#[case(
    "SELECT count(*) FROM f WHERE ms < arrow_cast('2024-01-01 00:00:00.0005', 'Timestamp(µs)')",
    "1"
)]
#[case(
    "SELECT count(*) FROM (SELECT ms::TIMESTAMP c FROM f) WHERE c < TIMESTAMP '2024-01-01 00:00:00.0005'",
    "1"
)]
#[case(
    "SELECT value FROM generate_series(120, 140, 10) WHERE TRY_CAST(value AS TINYINT) > 100",
    "120"
)]
#[case("SELECT count(*) FROM f WHERE s = '2' AND '2' = s", "1")]
#[case("SELECT count(*) FROM f WHERE s >= '2' AND '2' < s", "0")]
#[tokio::test]
async fn casts_that_change_values_stay_in_comparisons(#[case] query: &str, #[case] rows: &str) {
    is_mended(&format!("{FILES} {query}"), rows).await;
}

#[rstest]
#[case(
    "SELECT g, unnest([2, 1]) e FROM n WHERE g = 0 OR g > 5 GROUP BY g ORDER BY g, e",
    "0, 1; 0, 2"
)]
#[case(
    "SELECT count(*) FROM (SELECT DISTINCT g FROM (SELECT g, unnest([2, 1]) e FROM n GROUP BY g))",
    "3"
)]
#[case(
    "SELECT count(*) FROM (SELECT g, unnest([2, 1]) e FROM n GROUP BY g) GROUP BY g, e",
    "1; 1; 1; 1; 1; 1"
)]
#[case(
    "SELECT sum(e) OVER (ORDER BY g) s FROM (SELECT g, unnest([2, 1]) e FROM n GROUP BY g) ORDER BY s",
    "3; 3; 6; 6; 9; 9"
)]
#[case(
    "SELECT count(*) FROM n LEFT JOIN (SELECT g, unnest([2, 1]) e FROM n GROUP BY g) q ON n.g = q.g",
    "12"
)]
#[case(
    "SELECT count(*) FROM (SELECT v, sum(-v) s FROM (VALUES (1.1), (1.2)) q(v) GROUP BY v) q GROUP BY v::INT, s",
    "1; 1"
)]
#[case(
    "CREATE TABLE q(a INT UNIQUE, b INT) AS VALUES (NULL, 2), (NULL, 1); SELECT DISTINCT a FROM q",
    "NULL"
)]
#[case(
    "CREATE TABLE q(a INT PRIMARY KEY, b INT) AS VALUES (1, 2), (1, 1); SELECT b FROM q ORDER BY a, b",
    "1; 2"
)]
#[tokio::test]
async fn keys_are_not_taken_to_be_unique(#[case] query: &str, #[case] rows: &str) {
    is_mended(&format!("{TABLES} {query}"), rows).await;
}

#[rstest]
#[case(
    "SELECT x * 2 x FROM (SELECT x * 2 x FROM (SELECT value x FROM generate_series(1, 2)))",
    "4; 8"
)]
#[case(
    "SELECT x * x x FROM (SELECT x * x x FROM (SELECT x * x x FROM (SELECT value x FROM generate_series(1, 2))))",
    "1; 256"
)]
#[case("SELECT i FROM n WHERE i IN (a, g) AND i IN (5, 10)", "5")]
#[case("SELECT k FROM t WHERE k IN (1, 2) AND k NOT IN (2, NULL)", "")]
#[case(
    "SELECT count(*) FROM t WHERE x NOT IN (1, 2, 3, 5) OR x NOT IN (6, 7, 8, 9)",
    "4"
)]
#[case("SELECT k IN (1, 5) AND k IN (2, 8) FROM t WHERE x = 4", "NULL")]
#[case(
    "SELECT count(*) FROM t WHERE NOT ((k = 1 OR k = 2) AND (k = 3 OR k = 4))",
    "4"
)]
#[case(
    "SELECT count(*) FROM n a JOIN n b ON 5 = a.i AND a.i = 5 AND a.g = b.g",
    "2"
)]
#[case("SELECT coalesce(p, 0) % 1 = 0 FROM d", "false")]
#[case("SELECT -(i & 3), i & -i FROM n WHERE i = 2", "-2, 2")]
#[case("SELECT x ^ x FROM t WHERE k = 3", "NULL")]
#[case("SELECT x::TEXT ~ '.*' FROM t WHERE k > 1 ORDER BY k", "true; NULL")]
#[case("SELECT power(2.0, log(2.0, -i::DOUBLE)) FROM n WHERE i = 1", "NaN")]
#[case(
    "SELECT v IN (0.0, 1.0, 2.0, 3.0) FROM (SELECT -(i - 1)::DOUBLE v FROM n WHERE i = 1)",
    "true"
)]
#[case(
    "SELECT CASE WHEN g <> 0 THEN i / g > 3 ELSE false END FROM n WHERE i IN (3, 4) ORDER BY i",
    "false; true"
)]
#[tokio::test]
async fn simplifying_keeps_the_answer(#[case] query: &str, #[case] rows: &str) {
    is_mended(&format!("{TABLES} {query}"), rows).await;
}

#[rstest]
#[case(
    "SELECT nvl('12345678901234567.89'::DECIMAL(20, 2), 0)",
    "12345678901234567.89"
)]
#[case(
    "SELECT arrow_typeof(ifnull(DATE '2024-01-01', DATE '2024-01-02'))",
    "Date32"
)]
#[case("SELECT nvl2('a', 1, 2), arrow_typeof(nvl2('a', 1, 2))", "1, Int64")]
#[case(
    "SELECT row_number() OVER (ORDER BY j) - rank() OVER (ORDER BY j DESC) FROM l ORDER BY j",
    "-1; 1"
)]
#[case(
    "SELECT (TIMESTAMP '2024-01-01 12:00:00' AT TIME ZONE 'America/New_York') - TIMESTAMP '2024-01-01 12:00:00'",
    "P0D"
)]
#[tokio::test]
async fn types_are_kept(#[case] query: &str, #[case] rows: &str) {
    is_mended(&format!("{TABLES} {query}"), rows).await;
}

#[rstest]
#[case(
    "SELECT avg(i ORDER BY a), avg(i), min(i ORDER BY a) FROM n GROUP BY g ORDER BY g",
    "4.5, 4.5, 3; 2.5, 2.5, 1; 3.5, 3.5, 2"
)]
#[case(
    "SELECT first_value(i ORDER BY a, a, i) FROM n GROUP BY g ORDER BY g",
    "3; 1; 2"
)]
#[case(
    "SELECT sum(10 / g) FILTER (WHERE g <> 0) FROM n GROUP BY g ORDER BY g",
    "NULL; 20; 10"
)]
#[case("SELECT k FROM l GROUP BY k, CAST(k AS DOUBLE) ORDER BY k", "1; 3")]
#[case(
    "SELECT max(DISTINCT p) FROM d GROUP BY p > 0 HAVING sum(p) < 2.15::DECIMAL(10, 2)",
    "1.25"
)]
#[case("SELECT a.k AS j FROM l a ORDER BY a.j DESC", "3; 1")]
#[case(
    "SELECT max(a.k) AS j FROM l a GROUP BY a.j ORDER BY -a.j LIMIT 1",
    "3"
)]
#[tokio::test]
async fn aggregates_run(#[case] query: &str, #[case] rows: &str) {
    is_mended(&format!("{TABLES} {query}"), rows).await;
}

#[rstest]
#[case("SELECT k FROM l FULL JOIN b USING (k) ORDER BY k", "1; 2; 3")]
#[case(
    "SELECT * FROM l LEFT JOIN b USING (k) ORDER BY j",
    "1, 10, 100; 3, 30, NULL"
)]
#[case(
    "SELECT * FROM l NATURAL RIGHT JOIN b ORDER BY y",
    "1, 10, 100; 2, NULL, 200"
)]
#[case(
    "SELECT * EXCLUDE (j) REPLACE (k + y AS y) FROM l FULL JOIN b USING (k) ORDER BY l.k, k",
    "1, 101; 3, NULL; 2, 202"
)]
#[case("SELECT j FROM l JOIN b USING (k) WHERE k = 1", "10")]
#[case(
    "SELECT k, count(x) FROM l FULL JOIN b USING (k) JOIN t USING (k) GROUP BY k ORDER BY k",
    "1, 2; 2, 1; 3, 0"
)]
#[case(
    "SELECT x FROM l FULL JOIN b USING (k) JOIN (SELECT k o, x FROM t) q ON k = o AND x > 7",
    "25"
)]
#[case("SELECT min(k) AS k FROM l JOIN b USING (k) HAVING min(k) > 0", "1")]
#[case(
    "SELECT t.x AS k FROM l JOIN t USING (k) GROUP BY t.x, k HAVING k = 3",
    "NULL"
)]
#[case(
    "WITH c AS (SELECT * FROM b) SELECT k FROM l RIGHT JOIN c USING (k) UNION ALL SELECT 0 ORDER BY k",
    "0; 1; 2"
)]
#[case("SELECT c.k FROM (l FULL JOIN b USING (k)) c ORDER BY 1", "1; 2; 3")]
#[case(
    "CREATE VIEW v AS SELECT * FROM l FULL JOIN b USING (k); SELECT sum(k) FROM v",
    "6"
)]
#[tokio::test]
async fn shared_keys_are_one_column(#[case] query: &str, #[case] rows: &str) {
    is_mended(&format!("{TABLES} {query}"), rows).await;
}

#[rstest]
#[case(
    "SELECT count(*) BETWEEN 1600 AND 2400 FROM generate_series(1, 20000) WHERE floor(random() * 10) = 4",
    "true"
)]
#[case(
    "SELECT max(r) < 50 FROM (SELECT floor(random() * 100) r FROM generate_series(1, 2000) GROUP BY r) WHERE r < 50",
    "true"
)]
#[tokio::test]
async fn random_values_are_drawn_once(#[case] query: &str, #[case] rows: &str) {
    is_mended(&format!("{TABLES} {query}"), rows).await;
}

#[rstest]
#[case("DELETE FROM l WHERE false; SELECT count(*) FROM l", "2")]
#[case("DELETE FROM l WHERE k = 1 AND k = 3; SELECT sum(j) FROM l", "40")]
#[tokio::test]
async fn changes_that_match_nothing_change_nothing(#[case] query: &str, #[case] rows: &str) {
    is_mended(&format!("{TABLES} {query}"), rows).await;
}

#[rstest]
#[case("SELECT 'abc' SIMILAR TO 'a%'", "use LIKE")]
#[case("SELECT corr(DISTINCT g, a % 2) FROM n", "SELECT DISTINCT")]
#[case(
    "SELECT approx_percentile_cont(i, 0.25 ORDER BY a) FROM n",
    "WITHIN GROUP"
)]
#[case(
    "SELECT sum(i) OVER (w ORDER BY a) FROM n WINDOW w AS (ORDER BY i)",
    "cannot replace"
)]
#[case(
    "SELECT sum(i) OVER (w) FROM n WINDOW w AS (v), v AS (w)",
    "not defined"
)]
#[case("DELETE FROM t WHERE k IN (SELECT k FROM l)", "no subquery")]
#[case("DELETE FROM t LIMIT 1", "LIMIT")]
#[case("EXPLAIN DELETE FROM t", "would carry out")]
#[case("SELECT i FROM n WHERE random() BETWEEN 0.4 AND 0.5", "drawn twice")]
#[case("SELECT coalesce(nullif(random(), 2), NULL) FROM n", "drawn twice")]
#[case("SELECT random() r FROM n GROUP BY i HAVING r < 0.5", "drawn twice")]
#[case(
    "WITH RECURSIVE r(v) AS (SELECT 1 UNION ALL SELECT v + 1.5 FROM r WHERE v < 4) SELECT * FROM r",
    "starts as Int64"
)]
#[tokio::test]
async fn what_would_be_wrong_is_refused(#[case] query: &str, #[case] words: &str) {
    is_refused(&format!("{TABLES} {query}"), words).await;
}

#[rstest]
#[case(
    "DELETE FROM l WHERE k = 1; UPDATE l SET j = j + 1 WHERE k = 3; SELECT * FROM l",
    "3, 31"
)]
#[case("SELECT quantile_cont(i, 0.2 ORDER BY i DESC) FROM n", "5.0")]
#[case(
    "SELECT count(DISTINCT i) FROM (SELECT i, row_number() OVER (ORDER BY random()) r FROM n QUALIFY r < 3)",
    "2"
)]
#[case(
    "WITH RECURSIVE r(v) AS (SELECT 1 UNION ALL SELECT (v * 2.5)::BIGINT FROM r WHERE v < 4) SELECT * FROM r",
    "1; 2; 5"
)]
#[case(
    "WITH RECURSIVE r(k) AS (SELECT 1 UNION ALL SELECT k + 1 FROM r JOIN b USING (k)) SELECT * FROM r",
    "1; 2; 3"
)]
#[case(
    "SELECT count(*) FROM (SELECT g, unnest([2, 1]) e FROM n GROUP BY g) GROUP BY g",
    "2; 2; 2"
)]
#[case(
    "SELECT l.k, b.k, b.* EXCLUDE (k) FROM l FULL JOIN b USING (k) ORDER BY j",
    "1, 1, 100; 3, NULL, NULL; NULL, 2, 200"
)]
#[case(
    "SELECT i FROM n WHERE EXISTS (SELECT 1 FROM l JOIN b USING (k) WHERE l.k = n.i)",
    "1"
)]
#[case(
    "SELECT (SELECT max(y) FROM l JOIN b USING (k) WHERE l.k = n.i) FROM n WHERE i < 3 ORDER BY i",
    "100; NULL"
)]
#[case(
    "SELECT 1, 2 UNION ALL SELECT 0, 0 FROM l JOIN b USING (k) ORDER BY 1",
    "0, 0; 1, 2"
)]
#[case("SELECT count(*) FROM l HAVING NOT EXISTS (SELECT 1 FROM b)", "")]
#[case("SELECT * FROM l LEFT ANTI JOIN b USING (k)", "3, 30")]
#[case("SELECT DISTINCT k FROM l JOIN t USING (k) ORDER BY k DESC", "3; 1")]
#[case(
    "SELECT count(*) FILTER (WHERE g > 0), array_agg(i + 1 ORDER BY i) FILTER (WHERE g = 0) FROM n",
    "4, [4, 7]"
)]
#[tokio::test]
async fn their_neighbours_still_work(#[case] query: &str, #[case] rows: &str) {
    gives(&format!("{TABLES} {query}"), rows).await;
}

#[rstest]
#[case("SELECT count(*) FROM l HAVING (SELECT count(*) FROM b) = 0")]
#[case("SELECT k FROM l GROUP BY ROLLUP(k) HAVING (SELECT count(*) FROM b) = 0")]
#[case("SELECT * FROM (SELECT sum(j) FROM l) WHERE (SELECT max(y) FROM b) < 0")]
#[tokio::test]
async fn a_condition_without_columns_removes_a_total(#[case] query: &str) {
    is_mended(&format!("{TABLES} {query}"), "").await;
}
