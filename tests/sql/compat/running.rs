//! Faults of physical plans, statistics and functions.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, RecordBatch, StructArray};
use arrow::datatypes::Field;
use rstest::rstest;

use super::{gives, is_mended, is_refused, run};

const TABLES: &str = "
    CREATE TABLE t(k INT, x INT) AS VALUES (1,5), (1,7), (2,25), (3,NULL), (NULL,4), (4,1);
    CREATE TABLE u(k INT, y INT) AS VALUES (1,5), (1,6), (2,NULL), (2,30), (5,2), (NULL,9);
    CREATE TABLE n AS SELECT value i, value * 7 % 10 a, value % 3 g FROM generate_series(1, 20);";

/// A statement that writes rows to a Parquet file.
fn file(name: &str, columns: &str, rows: &str) -> String {
    format!("COPY (SELECT * FROM (VALUES {rows}) v({columns})) TO '{{dir}}/{name}.parquet';")
}

#[rstest]
#[case(
    "SELECT * FROM (SELECT i FROM n ORDER BY i OFFSET 17) ORDER BY i DESC",
    "20; 19; 18"
)]
#[case(
    "SELECT * FROM (SELECT i, a FROM n ORDER BY i LIMIT 2 OFFSET 3) ORDER BY i, a",
    "4, 8; 5, 5"
)]
#[case(
    "SELECT * FROM (SELECT k, x FROM t UNION ALL SELECT k, y FROM u ORDER BY k LIMIT 4) ORDER BY k, x",
    "1, 5; 1, 5; 1, 6; 1, 7"
)]
#[case(
    "WITH s(x) AS (VALUES (0), (1), (2) ORDER BY 1 LIMIT 3),
          w AS (SELECT * FROM s UNION ALL SELECT * FROM s UNION ALL SELECT * FROM s)
     SELECT DISTINCT x FROM w ORDER BY x LIMIT 3",
    "0; 1; 2"
)]
#[case(
    "SELECT k FROM t WHERE k = 1 GROUP BY ROLLUP(k) ORDER BY k NULLS LAST",
    "1; NULL"
)]
#[case(
    "SELECT round(l) FROM (SELECT log(0.5, v) l FROM (SELECT i::DOUBLE v FROM n ORDER BY v LIMIT 2) ORDER BY l LIMIT 1)",
    "-1.0"
)]
#[case(
    "SELECT ts::TIME v FROM (SELECT * FROM (VALUES (TIMESTAMP '2024-01-01 23:00:00'),
        (TIMESTAMP '2024-01-02 01:00:00')) q(ts) ORDER BY ts LIMIT 5) ORDER BY v",
    "01:00:00; 23:00:00"
)]
#[case(
    "SET datafusion.execution.target_partitions = 1;
     SELECT i FROM (SELECT value i, [nullif(value, 40000)] l FROM generate_series(1, 40001)) ORDER BY l DESC LIMIT 1",
    "40000"
)]
#[case(
    "SELECT DISTINCT v FROM (VALUES ('NaN'::DOUBLE), ('NaN'::DOUBLE), (1.0), (2.0)) q(v) ORDER BY v DESC LIMIT 3",
    "NaN; 2.0; 1.0"
)]
#[case(
    "SELECT array_agg(DISTINCT g ORDER BY g DESC), array_agg(DISTINCT g ORDER BY g) FROM n",
    "[2, 1, 0], [0, 1, 2]"
)]
#[case("SELECT sum(i) FROM (SELECT i FROM n ORDER BY a, i OFFSET 18)", "24")]
#[tokio::test]
async fn rows_come_in_order(#[case] query: &str, #[case] rows: &str) {
    is_mended(&format!("{TABLES} {query}"), rows).await;
}

/// In stock DataFusion the branches race, so the plan is what shows the remedy.
#[tokio::test]
async fn a_label_stays_a_sort_key() {
    let query =
        "SELECT 'a' c, value + 1000 i FROM generate_series(1, 200000) WHERE value % 1000 = 0
        UNION ALL SELECT 'b', value FROM generate_series(1, 20) ORDER BY c, i LIMIT 2";
    gives(query, "a, 2000; a, 3000").await;
    let explain = format!("SET datafusion.explain.format = 'indent'; EXPLAIN {query}");
    for is_stock in [false, true] {
        let plan = run(&explain, is_stock).await.unwrap();
        assert_eq!(
            plan.contains("TopK(fetch=2), expr=[i@1"),
            is_stock,
            "{plan}"
        );
    }
}

#[rstest]
#[case(
    "SELECT dense_rank() OVER (PARTITION BY abs(k * 6) ORDER BY x) r FROM t ORDER BY r DESC LIMIT 2",
    "2; 1"
)]
#[case(
    "SELECT k FROM u GROUP BY k, y ORDER BY abs(y * -6), k LIMIT 3",
    "5; 1; 1"
)]
#[case("SELECT nth_value(x, 2 ORDER BY abs(x * -6)) FROM t", "4")]
#[tokio::test]
async fn keys_may_be_computed(#[case] query: &str, #[case] rows: &str) {
    is_mended(&format!("{TABLES} {query}"), rows).await;
}

#[rstest]
#[case(
    "SELECT min(c) FROM (SELECT count(*) OVER (ORDER BY v RANGE BETWEEN 2 PRECEDING AND 1 PRECEDING) c
     FROM (SELECT CASE WHEN value < 0 THEN value END v FROM generate_series(1, 40000)))",
    "40000"
)]
#[case(
    "SELECT bit_xor(x) OVER (ORDER BY k, x ROWS CURRENT ROW) FROM t WHERE k > 1 ORDER BY k",
    "25; NULL; 1"
)]
#[case(
    "SELECT DISTINCT g, count(*) OVER (PARTITION BY g) c FROM n WHERE g + 0 = 1 LIMIT 30",
    "1, 7"
)]
#[tokio::test]
async fn windows_see_their_frames(#[case] query: &str, #[case] rows: &str) {
    is_mended(&format!("{TABLES} {query}"), rows).await;
}

#[rstest]
#[case(
    "SELECT nullif({a: x}, {a: 5::INT})['a'] FROM t WHERE k = 1",
    "NULL; 7"
)]
#[case(
    "SELECT get_field(nullif({a: x}, {a: 5::INT}), 'a') FROM t WHERE k = 1",
    "NULL; 7"
)]
#[case(
    "SELECT array_append(nullif([x], [5::INT]), 1) FROM t WHERE k = 1",
    "[1]; [7, 1]"
)]
#[case(
    "SELECT array_has_any(l, []), array_has_all(l, []), l @> [] o FROM (VALUES ([1]), (NULL)) v(l)",
    "false, true, true; NULL, NULL, NULL"
)]
#[case(
    "SELECT to_char(DATE '2024-03-05', f) FROM (VALUES ('%Y'), ('%m')) v(f)",
    "2024; 03"
)]
#[case(
    "SELECT date_trunc('millisecond', TIMESTAMP '1969-12-31 23:59:59.0005')",
    "1969-12-31T23:59:59"
)]
#[case(
    "SELECT count(*) FROM (VALUES (TIMESTAMP '2024-01-01')) v(d) WHERE extract(year FROM d) < 9999",
    "1"
)]
#[case(
    "SELECT count(*) FROM (VALUES (TIMESTAMP '2024-01-01')) v(d) WHERE date_part('year', d) > 1000",
    "1"
)]
#[tokio::test]
async fn functions_are_right(#[case] query: &str, #[case] rows: &str) {
    is_mended(&format!("{TABLES} {query}"), rows).await;
}

/// Arrow, as other programs write it, may hold anything under a null.
#[tokio::test]
async fn a_null_struct_from_outside_has_null_fields() {
    fn within(name: &str, child: ArrayRef, is_valid: [bool; 3]) -> ArrayRef {
        let fields = vec![Field::new(name, child.data_type().clone(), true)];
        Arc::new(StructArray::new(
            fields.into(),
            vec![child],
            Some(is_valid.to_vec().into()),
        ))
    }
    let inner = within(
        "b",
        Arc::new(Int32Array::from(vec![1, 2, 3])),
        [true, false, true],
    );
    let batch =
        RecordBatch::try_from_iter([("s", within("a", inner, [true, true, false]))]).unwrap();
    let file = tempfile::Builder::new()
        .suffix(".arrow")
        .tempfile()
        .unwrap();
    let mut writer =
        arrow::ipc::writer::FileWriter::try_new(file.as_file(), &batch.schema()).unwrap();
    writer.write(&batch).unwrap();
    writer.finish().unwrap();
    let table = format!(
        "CREATE EXTERNAL TABLE t STORED AS ARROW LOCATION '{}';",
        file.path().display()
    );
    for field in ["s['a']['b']", "t.s.a.b", "get_field(s, 'a', 'b')"] {
        is_mended(&format!("{table} SELECT {field} FROM t"), "1; NULL; NULL").await;
    }
    let unnested = "SELECT a['b'] FROM (SELECT unnest(s) FROM t) v(a)";
    is_mended(&format!("{table} {unnested}"), "1; NULL; NULL").await;
}

#[tokio::test]
async fn a_group_of_a_later_match_is_refused() {
    is_refused(
        "SELECT regexp_instr('ab ab', '(a)(b)', 1, 2, 'i', 1)",
        "first match only",
    )
    .await;
    gives("SELECT regexp_instr('ab ab', '(a)(b)', 3, 1, 'i', 2), regexp_instr('ab ab', 'b', 1, 2, 'i', 0)", "5, 5").await;
}

const NAN: &str = "(1.0::DOUBLE), ('NaN'::DOUBLE), (2.0::DOUBLE)";
const TIMES: &str = "(TIMESTAMP '2024-01-01 23:00:00'), (TIMESTAMP '2024-01-02 12:00:00'),
    (TIMESTAMP '2024-01-03 01:00:00')";

#[rstest]
#[case("(1.0::DOUBLE), ('NaN'::DOUBLE)", "SELECT c FROM f", "1.0; NaN")]
#[case(NAN, "SELECT max(c) FROM f", "NaN")]
#[case(NAN, "SELECT c FROM f WHERE c > 5", "NaN")]
#[case(
    NAN,
    "SET datafusion.execution.parquet.pushdown_filters = true; SELECT c FROM f WHERE c > 5",
    "NaN"
)]
#[case(
    NAN,
    "SELECT f.c FROM (VALUES ('NaN'::DOUBLE)) v(c) JOIN f ON f.c = v.c",
    "NaN"
)]
#[case(
    TIMES,
    "SELECT count(*) FROM f WHERE c::TIME BETWEEN '09:00:00' AND '17:00:00'",
    "1"
)]
#[case(
    TIMES,
    "SELECT count(*) FROM f WHERE TRY_CAST(c AS TIME) = TIME '12:00:00'",
    "1"
)]
#[case(
    "(-1), (0), (1)",
    "SELECT c FROM f WHERE c::BOOLEAN IS NOT DISTINCT FROM false",
    "0"
)]
#[case(
    "('10'), ('2'), ('9')",
    "SELECT min(c::INT), max(c::INT) FROM f",
    "2, 10"
)]
#[case(
    "(1), (2)",
    "SELECT count(DISTINCT e), count(*) FROM (SELECT NULL::INT e FROM f)",
    "0, 2"
)]
#[tokio::test]
async fn statistics_do_not_change_answers(
    #[case] values: &str,
    #[case] query: &str,
    #[case] rows: &str,
) {
    let table = "CREATE EXTERNAL TABLE f STORED AS PARQUET LOCATION '{dir}/f.parquet';";
    is_mended(&format!("{} {table} {query}", file("f", "c", values)), rows).await;
}

#[tokio::test]
async fn statistics_still_prune_and_count() {
    let file = file("f", "i, f", "(1, 1.5::DOUBLE), (3, 2.5::DOUBLE)");
    let explain = format!("{file} SET datafusion.explain.format = 'indent'; EXPLAIN");
    let plan = run(
        &format!("{explain} SELECT * FROM '{{dir}}/f.parquet' WHERE i > 5 AND f > 1"),
        false,
    )
    .await
    .unwrap();
    assert!(
        plan.contains("i_max@") && !plan.contains("f_max@"),
        "{plan}"
    );
    let plan = run(
        &format!("{explain} SELECT count(*) FROM '{{dir}}/f.parquet'"),
        false,
    )
    .await
    .unwrap();
    assert!(plan.contains("PlaceholderRowExec"), "{plan}");
}

#[tokio::test]
async fn one_aggregate_skips_no_files_for_another() {
    let files =
        String::from_iter((0..8).map(|n| file(&format!("f/{n}"), "a, b", &format!("({n}, {n})"))));
    let query = "SELECT min(a), max(b + 1) FROM '{dir}/f/*.parquet'";
    is_mended(&format!("{files} {query}"), "0, 8").await;
}

#[tokio::test]
async fn nulls_of_sorted_files_come_last() {
    let files = [
        file("f/0", "a", "(1), (2), (NULL)"),
        file("f/1", "a", "(3), (4)"),
    ]
    .concat();
    let query = "SET datafusion.execution.target_partitions = 1;
        CREATE EXTERNAL TABLE f(a BIGINT) STORED AS PARQUET WITH ORDER (a) LOCATION '{dir}/f/';
        SELECT a FROM f ORDER BY a";
    is_mended(&format!("{files} {query}"), "1; 2; 3; 4; NULL").await;
}

#[tokio::test]
async fn a_join_key_may_be_a_dictionary() {
    let files = [
        file("f/g=a/0", "v", "(1)"),
        file("f/g=bb/0", "v", "(2)"),
        file("k", "k", "(2::INT), (3), (4)"),
    ]
    .concat();
    let query = "CREATE EXTERNAL TABLE f STORED AS PARQUET LOCATION '{dir}/f/';
        SELECT v FROM f JOIN (SELECT k::INT k FROM '{dir}/k.parquet') ON length(g) = k";
    is_mended(&format!("{files} {query}"), "2").await;
}

#[tokio::test]
async fn a_computed_key_may_stand_in_a_correlated_subquery() {
    let query = "SELECT (SELECT first_value(m.i ORDER BY -m.i) FROM n m WHERE m.g = n.g) FROM n ORDER BY i LIMIT 3";
    gives(&format!("{TABLES} {query}"), "19; 20; 18").await;
}
