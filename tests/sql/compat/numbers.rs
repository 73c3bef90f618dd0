//! Overflow, decimals, far dates and sliding frames.

use rstest::rstest;

use super::{gives, is_mended, is_refused};

const T: &str = "CREATE TABLE t(k INT, i INT, b BIGINT, p DECIMAL(10,2), f DOUBLE) AS VALUES
    (1, 100000, 9223372036854775807, 1.15, 1.15), (1, -2147483648, 1, 1234567.89, 1234567.89), (1, NULL, -5, NULL, NULL);";

#[rstest]
#[case(
    "SELECT 100000::INT * 100000::INT",
    "100000 * 100000 does not fit Int32"
)]
#[case("SELECT i * i FROM t", "100000 * 100000 does not fit Int32")]
#[case("SELECT -i FROM t", "0 - -2147483648 does not fit Int32")]
#[case(
    "SELECT k FROM t WHERE b + 1 > 0",
    "9223372036854775807 + 1 does not fit Int64"
)]
#[case(
    "SELECT CASE WHEN k > 0 THEN b + k ELSE 0 END FROM t",
    "9223372036854775807 + 1 does not fit"
)]
#[case(
    "SELECT arrow_cast(k, 'UInt8') - arrow_cast(2, 'UInt8') FROM t",
    "1 - 2 does not fit UInt8"
)]
#[case(
    "SELECT repeat('9', 38)::DECIMAL(38,0) + k FROM t",
    "does not fit Decimal128(38, 0)"
)]
#[case("SELECT sum(b) FROM t WHERE b > 0", "a sum does not fit Int64")]
#[case(
    "SELECT sum(DISTINCT b), count(*) FROM t WHERE b > 0",
    "a sum does not fit Int64"
)]
#[case(
    "SELECT k, sum(b) FROM t WHERE b > 0 GROUP BY k",
    "a sum does not fit Int64"
)]
#[case(
    "SELECT sum(b) OVER (ORDER BY b ROWS 1 PRECEDING) FROM t",
    "a sum does not fit Int64"
)]
#[case(
    "SELECT sum(arrow_cast(b, 'Duration(s)')) FROM t WHERE b > 0",
    "a sum does not fit Duration"
)]
#[case(
    "SELECT sum(repeat('6', 38)::DECIMAL(38,0)) FROM t WHERE b > 0",
    "a sum does not fit Decimal128"
)]
#[case(
    "SELECT sum(repeat('6', 38)::DECIMAL(38,0)) FROM t GROUP BY k",
    "a sum does not fit Decimal128"
)]
#[tokio::test]
async fn overflow_is_an_error(#[case] query: &str, #[case] words: &str) {
    is_refused(&format!("{T}{query}"), words).await;
}

#[rstest]
#[case::only_the_total_counts("SELECT sum(b) FROM t GROUP BY k", "9223372036854775803")]
#[case::under_a_null("SELECT sum(nullif(b, 9223372036854775807) + 1) FROM t", "-2")]
#[case::not_chosen("SELECT sum(CASE WHEN b < 9 THEN b * 2 ELSE 0 END) FROM t", "-8")]
#[case::widened("SELECT max(i * 100000) FROM t", "10000000000")]
#[case::floats_stay(
    "SELECT arrow_typeof(0.5 * k), arrow_typeof(p * 25e-2), arrow_typeof(1.0 / p) FROM t LIMIT 1",
    "Float64, Float64, Float64"
)]
#[tokio::test]
async fn what_fits_is_kept(#[case] query: &str, #[case] rows: &str) {
    gives(&format!("{T}{query}"), rows).await;
}

#[rstest]
#[case("SELECT round(1.15::DECIMAL(10,2) * 0.5, 2)", "0.58")]
#[case("SELECT 123456789012345.67::DECIMAL(18,2)", "123456789012345.67")]
#[case(
    "SELECT -99999999999999999999999::DECIMAL(38,0)",
    "-99999999999999999999999"
)]
#[case(
    "SELECT 0.12345678901234567891::DECIMAL(20,20) - 0.12345678901234567892::DECIMAL(20,20)",
    "-0.00000000000000000001"
)]
#[case(
    "SELECT p * (1 - 0.10), p * CASE WHEN k = 1 THEN 0.5 ELSE 2 END FROM t WHERE p < 2",
    "1.0350, 0.575"
)]
#[case("SELECT coalesce(p, 0.5) FROM t ORDER BY 1", "0.50; 1.15; 1234567.89")]
#[case(
    "SELECT count(*) FROM t WHERE p = 1234567.89 AND p IN (1234567.89, 7.1) AND p = f",
    "1"
)]
#[case(
    "SELECT count(DISTINCT p) FROM (SELECT p FROM t UNION ALL SELECT 1234567.89)",
    "2"
)]
#[case("SELECT count(*) FROM t WHERE p IN (SELECT f FROM t)", "2")]
#[case("SELECT p <> round(p * p, 2) FROM t WHERE p < 2", "true")]
#[case(
    "SELECT sum(i * 10000) a, sum(i::BIGINT * 10000) b FROM t WHERE i > 0",
    "1000000000, 1000000000"
)]
#[case("SELECT sum((k + 1) * 2), sum(k + 1 * 2) FROM t", "12, 9")]
#[case(
    "SELECT arrow_cast(avg(arrow_cast(9000000000000000000, 'Duration(ns)')), 'Int64') FROM t",
    "9000000000000000000"
)]
#[tokio::test]
async fn numbers_are_exact(#[case] query: &str, #[case] rows: &str) {
    is_mended(&format!("{T}{query}"), rows).await;
}

#[rstest]
#[case("ns < DATE '9999-12-31'", "2")]
#[case("ns BETWEEN DATE '0001-01-01' AND '9999-12-31'", "2")]
#[case("ns < TIMESTAMP '9999-12-31 23:59:59'", "2")]
#[case("ns < day", "1")]
#[case("ns > day", "1")]
#[case("us = day AND us > ns AND us > now()", "1")]
#[case(
    "ns < coalesce(NULL::TIMESTAMP, nullif(us, us), DATE '9999-12-31')",
    "2"
)]
#[case("day >= TIMESTAMP '2024-05-01 00:00:00.000000001'", "1")]
#[tokio::test]
async fn times_compare_with_the_last_day(#[case] condition: &str, #[case] count: &str) {
    let table =
        "CREATE TABLE r AS SELECT ns, day, arrow_cast(day, 'Timestamp(µs)') AS us FROM (VALUES
        (TIMESTAMP '2024-05-01 10:00:00', DATE '9999-12-31'),
        (TIMESTAMP '2024-05-01 00:00:00.000000001', DATE '2024-05-01')) v(ns, day);";
    is_mended(
        &format!("{table} SELECT count(*) FROM r WHERE {condition}"),
        count,
    )
    .await;
}

#[rstest]
#[case("sum(x)", "0.0; 2.0; 6.0")]
#[case("avg(x)", "0.0; 1.0; 3.0")]
#[case("var_pop(x)", "0.0; 1.0; 1.0")]
#[case("covar_pop(x, i)", "0.0; 0.5; 0.5")]
#[tokio::test]
async fn a_frame_forgets_the_rows_that_have_left(#[case] call: &str, #[case] rows: &str) {
    for first in ["'NaN'", "1e300"] {
        let query = format!(
            "SELECT total FROM (SELECT i, {call} OVER (ORDER BY i ROWS 1 PRECEDING) AS total
             FROM (VALUES (1, {first}::DOUBLE), (2, 0), (3, 0), (4, 2), (5, 4)) v(i, x)) WHERE i > 2 ORDER BY i"
        );
        match (call, first) {
            (_, "'NaN'") => is_mended(&query, rows).await,
            _ => gives(&query, rows).await,
        }
    }
}

#[tokio::test]
async fn rain_is_never_negative() {
    let query = "SELECT count(*) FROM (SELECT sum(precip) OVER (PARTITION BY origin ORDER BY observed ROWS 2 PRECEDING) AS rain
                 FROM 'examples/data/weather.parquet') WHERE rain < 0";
    is_mended(query, "0").await;
}
