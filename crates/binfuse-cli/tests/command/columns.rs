//! Every value of a text file reaches its column, or there is an error.

use rstest::rstest;

use crate::place::Place;

#[rstest]
#[case("value AS id, 'first line' || chr(10) || '7,second' AS note")]
#[case("'Main St 1' || chr(10) || 'Oslo \\' AS note, value AS id")]
#[case("'\"a\"' || chr(10) || '\"' AS note, value AS id")]
fn a_quoted_field_may_hold_line_breaks(#[case] columns: &str) {
    let rows = format!("SELECT {columns} FROM range(20000)");
    let same = |table| {
        format!(
            "SELECT count(*) AS n, count(r.id) AS same FROM {table} LEFT JOIN ({rows}) r USING (id, note);"
        )
    };
    let script = format!(
        "SET datafusion.optimizer.repartition_file_min_size = 1; SET datafusion.execution.target_partitions = 7;
         COPY ({rows}) TO 'a.csv'; CREATE EXTERNAL TABLE t STORED AS CSV LOCATION 'a.csv'; {} {}",
        same("'a.csv'"),
        same("t")
    );
    let expected = "count\n20000\n".to_owned() + &"n,same\n20000,20000\n".repeat(2);
    assert_eq!(Place::new().run(&script).rows(), expected);
}

#[rstest]
#[case("csv", "x,y\n", "1,\n", "0,17\n", "x,y\n0,17\n")]
#[case(
    "csv",
    "x,y\n",
    "1,2024-01-01\n",
    "0,2024-01-01 10:00:00.5\n",
    "x,y\n0,2024-01-01T10:00:00.500\n"
)]
#[case("json", "", "{\"x\":1}\n", "{\"x\":0.7,\"y\":2}\n", "x,y\n0.7,2\n")]
#[case(
    "json",
    "",
    "{\"x\":1,\"y\":null}\n",
    "{\"x\":0,\"y\":2}\n",
    "x,y\n0,2\n"
)]
fn late_values_are_kept(
    #[case] format: &str,
    #[case] header: &str,
    #[case] early: &str,
    #[case] late: &str,
    #[case] expected: &str,
    #[values("one", "two")] folder: &str,
) {
    let place = Place::new();
    let early = header.to_owned() + &early.repeat(1200);
    place.write(&format!("one/a.{format}"), early.clone() + late);
    place.write(&format!("two/a.{format}"), early);
    place.write(&format!("two/b.{format}"), header.to_owned() + late);
    let script = format!(
        "CREATE EXTERNAL TABLE t STORED AS {format} LOCATION '{folder}/';
         SELECT * FROM t WHERE x < 1; SELECT * FROM '{folder}/' WHERE x < 1"
    );
    assert_eq!(place.run(&script).rows(), expected.repeat(2));
}

#[rstest]
#[case("csv", "x\n1\n", "x\n2.5\n", "x")]
#[case("json", r#"{"s":{"x":[1]}}"#, r#"{"s":{"y":1,"x":[2.5]}}"#, "s.x[1]")]
fn types_hold_the_values_of_all_files(
    #[case] format: &str,
    #[case] one: &str,
    #[case] other: &str,
    #[case] x: &str,
) {
    let place = Place::new();
    place.write(&format!("in/a.{format}"), one);
    place.write(&format!("in/b.{format}"), other);
    let total = place.run(&format!("SELECT sum({x}) AS n FROM 'in/'"));
    assert_eq!(total.rows(), "n\n3.5\n");
}

#[rstest]
#[case("csv", "x,y\n1,2\n", "X,Y\n1,2\n", r#"["X", "Y"]"#)]
#[case("csv", "x,y\n1,2\n", "x,x\n1,2\n", "two columns called \"x\"")]
#[case(
    "csv",
    "x,y\n1,2\n",
    "x,y\n1,\"abc\n2,def\n3,ghi\n",
    "opens in line 2 is not closed"
)]
#[case(
    "csv",
    "x,y\n1,2\n",
    "x,y\n0,a\n1,\"abc\n2,\"def\"\n",
    "opens in line 3 is not closed"
)]
#[case("json", r#"{"x":1}"#, r#"{"x":[1]}"#, "in an earlier file")]
fn the_file_at_fault_is_named(
    #[case] format: &str,
    #[case] one: &str,
    #[case] other: &str,
    #[case] cause: &str,
) {
    let place = Place::new();
    place.write(&format!("in/a.{format}"), one);
    place.write(&format!("in/b.{format}"), other);
    let count = place.run("SELECT count(*) FROM 'in/'");
    count.fails_with(&[&format!("in/b.{format}"), cause]);
}

#[test]
fn a_quote_is_checked_wherever_it_stands() {
    let place = Place::new();
    let rows = "x,y\n".to_owned() + &"1,a\n".repeat(50_000);
    place.write("a.csv", rows.clone() + "2,5\" pipe\n3,b\n");
    let count = "SELECT count(*) AS n FROM 'a.csv'";
    assert_eq!(place.run(count).rows(), "n\n50002\n");
    place.write("a.csv", rows + "2,\"pipe\n3,b\n");
    place.run(count).fails_with(&["line 50002 is not closed"]);
}

#[rstest]
#[case("SELECT * FROM 'in/'")]
#[case(
    "CREATE EXTERNAL TABLE t (x BIGINT, y BIGINT) STORED AS ARROW LOCATION 'in/'; SELECT * FROM t"
)]
fn arrow_files_must_agree_on_their_columns(#[case] read: &str) {
    let write = "COPY (SELECT 1 x, 2 y) TO 'in/a.arrow'; COPY (SELECT 3 y, 4 x) TO 'in/b.arrow';";
    let outcome = Place::new().run(&(write.to_owned() + read));
    outcome.fails_with(&["b.arrow", r#"["y", "x"]"#]);
}

#[rstest]
#[case("CSV", "Miles,EUROS\n0,250\n", Ok(()))]
#[case("CSV", "euros,miles\n250,0\n", Err(r#"["euros", "miles"]"#))]
#[case("CSV", "0,250\n900,400\n", Err("'format.has_header' 'false'"))]
#[case("CSV OPTIONS ('format.has_header' 'false')", "0,250\n", Ok(()))]
#[case("JSON", "{\"euros\":250,\"miles\":0,\"other\":[1,{}]}\n", Ok(()))]
#[case(
    "JSON",
    "{\"euros\":250.5,\"miles\":0}\n",
    Err("\"euros\" holds Float64")
)]
fn declared_columns_must_fit_the_file(
    #[case] format: &str,
    #[case] text: &str,
    #[case] expected: Result<(), &str>,
) {
    let place = Place::new();
    place.write("tariff.txt", text);
    let outcome = place.run(&format!(
        "CREATE EXTERNAL TABLE t (miles INT, euros INT) STORED AS {format} LOCATION 'tariff.txt'; SELECT * FROM t"
    ));
    match expected {
        Ok(()) => assert_eq!(outcome.rows(), "miles,euros\n0,250\n"),
        Err(cause) => outcome.fails_with(&["tariff.txt", cause]),
    }
}
