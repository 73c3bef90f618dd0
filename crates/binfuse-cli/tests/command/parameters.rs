//! `--param`.

use rstest::rstest;

use crate::place::Place;

#[rstest]
#[case::date("2024-05-01", "DATE '2024-05-01' = $p", "true")]
#[case::typed_date("2024-05-01", "DATE $p + 1", "2024-05-02")]
#[case::integer("-5", "$p * 2", "-10")]
#[case::decimal("0.50", "1.15::DECIMAL(3,2) * $p", "0.5750")]
#[case::list("[0, 15, 60]", "bucketize(20, $p)", "2")]
#[case::code("01067", "$p", "01067")]
#[case::beside_text("123", "'0123' = $p", "false")]
#[case::joined_to_text("1.50", "'v' || $p", "v1.50")]
#[case::cast("1.50", "$p::TEXT", "1.50")]
#[case::never_sql("'; SELECT 1; --", "$p", "'; SELECT 1; --")]
#[case::no_sql_in_a_list("[(SELECT 1)]", "$p", "[(SELECT 1)]")]
#[case::limit("2", "(SELECT count(*) FROM (SELECT * FROM range(9) LIMIT $p))", "2")]
fn a_value_takes_its_type_from_its_spelling_and_place(
    #[case] value: &str,
    #[case] expression: &str,
    #[case] expected: &str,
) {
    let outcome = Place::new().run_with(
        &["--param", &format!("p={value}")],
        &format!("SELECT {expression} AS v"),
    );
    assert_eq!(outcome.rows(), format!("v\n{expected}\n"));
}

#[test]
fn parameters_work_in_every_statement() {
    let place = Place::new();
    let script = "SET datafusion.execution.batch_size = $n;
        CREATE VIEW v AS SELECT value FROM range($n);
        COPY (SELECT value, $n AS n FROM v) TO $file OPTIONS ('format.delimiter' $comma);
        CREATE EXTERNAL TABLE t STORED AS CSV LOCATION $file;
        PREPARE p AS SELECT count(*) + $1 AS total FROM t, $file WHERE t.n = $n;
        EXECUTE p($n)";
    let options = [
        "--param",
        "n=3",
        "--param",
        "file=it's.csv",
        "--param",
        "comma=,",
    ];
    assert_eq!(
        place.run_with(&options, script).rows(),
        "count\n3\ntotal\n12\n"
    );
    assert_eq!(place.read("it's.csv"), "value,n\n0,3\n1,3\n2,3\n");
}
