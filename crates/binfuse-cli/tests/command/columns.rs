//! Every value of a text file reaches its column, or there is an error.

use rstest::rstest;

use crate::place::{Outcome, Place};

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

/// Lines that fill more than the sample, each with one early value.
fn early_rows(format: &str, y: &str) -> String {
    let filler = "a".repeat(1000);
    match format {
        "csv" => format!("x,filler,y\n{}", format!("1,{filler},{y}\n").repeat(1200)),
        _ => format!("{{\"x\":1,\"filler\":\"{filler}\"{y}}}\n").repeat(1200),
    }
}

#[rstest]
#[case("csv", "", "0,,17\n", "17,Int64")]
#[case("csv", "1", "0,,2.5\n", "2.5,Float64")]
#[case("csv", "1", "0,,007\n", "007,Utf8")]
#[case("csv", "1", "0,,#REF!\n", "#REF!,Utf8")]
#[case("csv", "1", "0,,\"2,5\"\n", "\"2,5\",Utf8")]
#[case(
    "csv",
    "0.5",
    "0,,9007199254740993\n",
    "9007199254740993.0,\"Decimal128(38, 1)\""
)]
#[case(
    "csv",
    "2024-01-01",
    "0,,2024-01-01 10:00:00.5\n",
    "2024-01-01T10:00:00.500,Timestamp(ms)"
)]
#[case(
    "csv",
    "2024-01-01 10:00:00",
    "0,,2024-01-01 10:00:00+01\n",
    "2024-01-01 10:00:00+01,Utf8"
)]
#[case("csv", "03/04/2024", "0,,04/13/2024\n", "2024-04-13,Date32")]
#[case("json", "", "{\"x\":0,\"y\":2}\n", "2,Int64")]
#[case("json", ",\"y\":null", "{\"x\":0,\"y\":2}\n", "2,Int64")]
#[case("json", ",\"y\":1", "{\"x\":0,\"y\":0.7}\n", "0.7,Float64")]
#[case("json", ",\"y\":1", "{\"x\":0,\"y\":\"01\"}\n", "01,Utf8")]
fn late_values_are_kept(
    #[case] format: &str,
    #[case] early: &str,
    #[case] late: &str,
    #[case] expected: &str,
    #[values("one", "two")] folder: &str,
) {
    let place = Place::new();
    let (early, header) = (
        early_rows(format, early),
        if format == "csv" { "x,filler,y\n" } else { "" },
    );
    place.write(&format!("one/a.{format}"), early.clone() + late);
    place.write(&format!("two/a.{format}"), early);
    place.write(&format!("two/b.{format}"), header.to_owned() + late);
    let select = |table: &str| format!("SELECT y, arrow_typeof(y) AS t FROM {table} WHERE x < 1;");
    let script = format!(
        "CREATE EXTERNAL TABLE t STORED AS {format} LOCATION '{folder}/';
         CREATE VIEW v AS SELECT * FROM '{folder}/'; {} {} {}",
        select("t"),
        select("v"),
        select(&format!("'{folder}/'"))
    );
    assert_eq!(
        place.run(&script).rows(),
        format!("y,t\n{expected}\n").repeat(3)
    );
}

#[test]
fn no_row_is_printed_or_written_in_a_type_that_is_too_narrow() {
    let place = Place::new();
    place.write("a.csv", early_rows("csv", "1") + "0,,2.5\n");
    // This is more than is held back.
    let printed = place
        .run("SELECT y / 2 AS y, repeat(filler, 20) AS f FROM 'a.csv'")
        .rows();
    let halves = Vec::from_iter(printed.lines().filter_map(|it| it.split(',').next()));
    assert_eq!(
        halves,
        [vec!["y"], vec!["0.5"; 1200], vec!["1.25"]].concat()
    );
    place
        .run("COPY (SELECT y / 2 AS y FROM 'a.csv') TO 'a.parquet'")
        .rows();
    assert_eq!(
        place.run("SELECT sum(y) AS y FROM 'a.parquet'").rows(),
        "y\n601.25\n"
    );
}

#[test]
fn a_limit_reads_only_the_start_of_a_file() {
    let place = Place::new();
    let rows = "1,,2024-05-01,".to_owned() + &"a".repeat(1000) + "\n";
    place.write(
        "a.csv",
        "x,empty,day,note\n".to_owned() + &rows.repeat(20_000) + "\"broken",
    );
    let mut command = place.command();
    let first = command.env("TOKIO_WORKER_THREADS", "2").args(["-q", "-c"]);
    let first = first
        .arg("SELECT x, empty, day FROM 'a.csv' LIMIT 1")
        .output();
    assert_eq!(
        Outcome::from(first.unwrap()).rows(),
        "x,empty,day\n1,,2024-05-01\n"
    );
    let all = place.run("SELECT count(*) FROM 'a.csv'");
    all.fails_with(&["line 20002 is not closed"]);
}

/// The chunks of a large file end within quotes, escapes, characters and line ends.
#[rstest]
#[case("a.csv", "id,note\r\n", "{id},\"é\r\n\"\"{pad}\"\",\n\"\r\n", "")]
#[case("a.csv", "id; note\n", "{id}; \"é\r\n\"\"{pad}\"\",\n\"\n", "")]
#[case(
    "a.json",
    "",
    "{\"id\": {id},\n\"note\": \"é\\r\\n\\\"{pad}\\\",\\n\"\n}\n",
    ""
)]
#[case(
    "a.json",
    "[",
    "{\"id\": {id}, \"note\": \"é\\r\\n\\\"{pad}\\\",\\n\"},",
    "]"
)]
fn a_large_file_keeps_its_rows_in_order(
    #[case] name: &str,
    #[case] start: &str,
    #[case] row: &str,
    #[case] end: &str,
) {
    let place = Place::new();
    let row = |id: usize| {
        row.replace("{id}", &id.to_string())
            .replace("{pad}", &"]},{".repeat(id % 97))
    };
    let rows: String = (0..20_000).map(row).collect();
    place.write(name, [start, rows.trim_end_matches(','), end].concat());
    let note = "'é' || chr(13) || chr(10) || '\"' || repeat(']},{', id % 97) || '\",' || chr(10)";
    let same = place.run(&format!(
        "SELECT count(*) AS n FROM '{name}' WHERE note = {note}"
    ));
    assert_eq!(same.rows(), "n\n20000\n");
    let ids: String = (0..20_000).map(|id| format!("{id}\n")).collect();
    assert!(place.run(&format!("SELECT id FROM '{name}'")).rows() == format!("id\n{ids}"));
}

#[rstest]
#[case::postcodes("01067\n\"10115\"", "Utf8", "01067 10115")]
#[case::telephones("+4722\n+4733", "Utf8", "+4722 +4733")]
#[case::codes("\"12E3\"\n\"1E3\"", "Utf8", "12E3 1E3")]
#[case::exponents("12E3\n0.5\n1e-2\n-inf", "Float64", "12000.0 0.5 0.01 -inf")]
#[case::quoted("\"0\"\n\"-12\"\n 7 ", "Int64", "0 -12 7")]
#[case::unsigned("9223372036854775809\n1", "UInt64", "9223372036854775809 1")]
#[case::signed(
    "9223372036854775809\n-1",
    "Decimal128(38, 0)",
    "9223372036854775809 -1"
)]
#[case::ipv6(
    "340282366920938463463374607431768211455\n0",
    "Decimal256(76, 0)",
    "340282366920938463463374607431768211455 0"
)]
#[case::money("99999999999999.99\n1", "Decimal128(38, 2)", "99999999999999.99 1.00")]
#[case::printed(
    "0.30000000000000004\n0.10000000000000000555",
    "Float64",
    "0.30000000000000004 0.1"
)]
#[case::too_large("1e400\n1", "Utf8", "1e400 1")]
#[case::thousands("\"1,234.5\"\n\"2,000\"", "Float64", "1234.5 2000.0")]
#[case::addresses(
    "192.168.100.200\n10.100.200.250",
    "Utf8",
    "192.168.100.200 10.100.200.250"
)]
#[case::booleans("TRUE\nfalse", "Boolean", "true false")]
#[case::day_first("31.01.2024\n03.04.2024", "Date32", "2024-01-31 2024-04-03")]
#[case::month_first("3/4/2024\n1/31/2024", "Date32", "2024-03-04 2024-01-31")]
#[case::names(
    "31 Jan 2024\n\"May 1, 2024\"\n2024/02/29",
    "Date32",
    "2024-01-31 2024-05-01 2024-02-29"
)]
#[case::no_such_day("2023-02-29\n2023-03-01", "Utf8", "2023-02-29 2023-03-01")]
#[case::clock(
    "1/31/2024 12:05 AM\n2/1/2024 7:30 PM",
    "Timestamp(s)",
    "2024-01-31T00:05:00 2024-02-01T19:30:00"
)]
#[case::instants(
    "2025-07-01 07:30:00-04:00\n2025-01-01T07:30:00Z\n2025-01-01 07:30+0530",
    "Timestamp(s, \"UTC\")",
    "2025-07-01T11:30:00Z 2025-01-01T07:30:00Z 2025-01-01T02:00:00Z"
)]
#[case::far("9999-12-31 23:59:59.999", "Timestamp(ms)", "9999-12-31T23:59:59.999")]
fn inference_changes_no_value(#[case] cells: &str, #[case] data_type: &str, #[case] values: &str) {
    let place = Place::new();
    place.write("a.csv", format!("x\n{cells}\n"));
    let script = format!("SELECT * FROM 'a.csv' WHERE arrow_typeof(x) = '{data_type}'");
    assert_eq!(
        place.run(&script).rows().replace('\n', " "),
        format!("x {values} ")
    );
}

#[test]
fn json_keeps_its_numbers_and_its_nesting() {
    let place = Place::new();
    let rows = r#"{"n": 9223372036854775809, "s": {"b": [1, null], "a": "\u00e9"}, "big": -9223372036854775809}
                  {"s": {"b": [2.5]}, "n": 1}"#;
    place.write("a.json", format!("\u{feff}{rows}"));
    assert_eq!(
        place
            .run_with(&["--format", "nd-json"], "SELECT * FROM 'a.json'")
            .rows(),
        r#"{"big":-9223372036854775809,"n":9223372036854775809,"s":{"a":"é","b":[1.0,null]}}
{"big":null,"n":1,"s":{"a":null,"b":[2.5]}}
"#
    );
}

#[test]
fn long_integers_keep_their_order() {
    let place = Place::new();
    place.write(
        "r.csv",
        "lo,name\n0,first\n42540766411282592856903984951653826560,second\n",
    );
    place.write("x.csv", "x\n524413980667603649783483181312245765\n");
    let script = "SELECT lookup(x, (SELECT array_agg(lo ORDER BY lo) FROM 'r.csv'),
                         (SELECT array_agg(name ORDER BY lo) FROM 'r.csv')) AS name FROM 'x.csv'";
    assert_eq!(place.run(script).rows(), "name\nfirst\n");
}

#[test]
fn an_instant_is_not_compared_with_a_time_without_a_zone() {
    let place = Place::new();
    place.write("x.csv", "at\n2025-07-01 07:30:00-04:00\n");
    let script = "SELECT lookup(at, [TIMESTAMP '2025-07-01 08:00:00'], [1]) FROM 'x.csv'";
    place.run(script).fails_with(&["lookup", "zone"]);
}

#[rstest]
#[case("CSV", "INT", "007", Ok("7"))]
#[case("CSV", "INT", "12.0", Ok("12"))]
#[case("CSV", "INT", "1.9", Err("'1.9'"))]
#[case("CSV", "INT", "1.000", Err("binfuse.decimal"))]
#[case("CSV", "TINYINT", "128", Err("'128'"))]
#[case("CSV", "DECIMAL(10,2)", "1.990", Ok("1.99"))]
#[case("CSV", "DECIMAL(10,2)", "1.999", Err("'1.999'"))]
#[case("CSV", "DECIMAL(3,2)", "10", Err("'10'"))]
#[case("CSV", "FLOAT", "1e39", Err("'1e39'"))]
#[case("CSV", "DOUBLE", "\"2,5\"", Ok("2.5"))]
#[case("CSV", "DATE", "31/01/2024", Ok("2024-01-31"))]
#[case("CSV", "DATE", "03/04/2024", Err("binfuse.date_order"))]
#[case("CSV", "DATE", "2024-01-31 10:00:00", Err("10:00:00'"))]
#[case("CSV", "TIME", "10:30:00", Ok("10:30:00"))]
#[case("CSV", "TIMESTAMP(0)", "2024-01-31 10:00:00.5", Err("00.5'"))]
#[case("CSV", "TIMESTAMP", "2024-01-31 10:00:00+01:00", Err("TIMESTAMPTZ"))]
#[case(
    "CSV",
    "TIMESTAMPTZ",
    "2024-01-31 10:00:00+01:00",
    Ok("2024-01-31T09:00:00Z")
)]
#[case("CSV", "INT NOT NULL", "", Err("NOT NULL"))]
#[case("JSON", "BIGINT", "1", Ok("1"))]
#[case("JSON", "BIGINT", "\"1\"", Ok("1"))]
#[case("JSON", "BIGINT", "1.9", Err("'1.9'"))]
#[case("JSON", "DECIMAL(10,2)", "1.999", Err("'1.999'"))]
#[case("JSON", "INT[]", "[1, 1.5]", Err("'1.5'"))]
#[case("JSON", "VARCHAR", "[1.50]", Ok("[1.50]"))]
fn a_value_fits_its_declared_type_or_is_an_error(
    #[case] format: &str,
    #[case] data_type: &str,
    #[case] cell: &str,
    #[case] expected: Result<&str, &str>,
) {
    let place = Place::new();
    place.write("a.CSV", format!("userId,k\n{cell},1\n"));
    place.write("a.JSON", format!("\n{{\"userId\": {cell}, \"k\": 1}}\n"));
    let outcome = place.run(&format!(
        "CREATE EXTERNAL TABLE t (userId {data_type}, k INT) STORED AS {format} LOCATION 'a.{format}';
         SELECT userId FROM t"
    ));
    match expected {
        Ok(value) => assert_eq!(outcome.rows(), format!("userid\n{value}\n")),
        Err(cause) => outcome.fails_with(&["line 2 of", &format!("a.{format}"), "userid", cause]),
    }
}

#[rstest]
#[case("1", "BIGINT", Ok("1"))]
#[case("2.0::DOUBLE", "BIGINT", Ok("2"))]
#[case("1.9::DOUBLE", "BIGINT", Err("1.9 in the column"))]
#[case("1.999::DECIMAL(10,3)", "DECIMAL(10,2)", Err("1.999 in the column"))]
#[case(
    "TIMESTAMP '2024-01-31 10:00:00'",
    "DATE",
    Err("10:00:00 in the column")
)]
fn parquet_fits_its_declared_columns_or_is_an_error(
    #[case] value: &str,
    #[case] data_type: &str,
    #[case] expected: Result<&str, &str>,
) {
    let place = Place::new();
    let copy = format!(
        "COPY (SELECT {value} AS \"userId\") TO 'in/k=1/a.parquet';
         COPY (SELECT NULL::{data_type} AS userid) TO 'in/k=2/a.parquet'"
    );
    place.run(&copy).rows();
    let outcome = place.run(&format!(
        "CREATE EXTERNAL TABLE t (userId {data_type}, k INT) STORED AS PARQUET PARTITIONED BY (k) LOCATION 'in/';
         SELECT * FROM t ORDER BY k"
    ));
    match expected {
        Ok(value) => assert_eq!(outcome.rows(), format!("userid,k\n{value},1\n,2\n")),
        Err(cause) => outcome.fails_with(&["userId", cause]),
    }
}

#[rstest]
#[case(
    "SELECT id, RATE FROM 'a.csv' a WHERE a.rate > 1 ORDER BY Id DESC",
    "id,RATE\n2,20\n1,10\n"
)]
#[case("SELECT * EXCLUDE (rate) FROM 'a.csv' WHERE id = 1", "ID\n1\n")]
#[case(
    "SELECT id FROM 'b.csv' WHERE id IN (SELECT id FROM 'a.csv')",
    "id\n2\n"
)]
#[case(
    "SELECT id, rate, kg FROM 'a.csv' JOIN 'b.csv' USING (id)",
    "id,rate,kg\n2,20,5\n"
)]
#[case(
    "WITH w AS (SELECT * FROM 'a.csv') SELECT sum(rate) AS rate FROM w",
    "rate\n30\n"
)]
#[case(
    "SELECT \"Rate\" / 100 AS rate, count(*) AS n FROM 'a.csv' GROUP BY rate",
    "rate,n\n0,2\n"
)]
#[case("SELECT -rate AS rate FROM 'a.csv' ORDER BY rate", "rate\n-20\n-10\n")]
#[case("SELECT value FROM 'c.csv', range(7, 8)", "value\n7\n")]
fn an_unquoted_name_finds_a_column_in_any_case(#[case] query: &str, #[case] expected: &str) {
    let place = Place::new();
    place.write("a.csv", "ID,Rate\n1,10\n2,20\n");
    place.write("b.csv", "id,kg\n2,5\n3,6\n");
    place.write("c.csv", "Value,Kg,KG\n1,2,3\n");
    assert_eq!(place.run(query).rows(), expected);
    place
        .run("SELECT kg FROM 'c.csv'")
        .fails_with(&["kg", "KG"]);
    place
        .run("SELECT \"rate\" FROM 'a.csv'")
        .fails_with(&["rate"]);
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
#[case("csv", "x,y\n1,2\n", "x,z\n1,2\n", r#"["x", "z"]"#)]
#[case("csv", "x,y\n1,2\n", "x,y,z\n1,2,3\n", r#"["x", "y", "z"]"#)]
#[case("csv", "x,y\n1,2\n", "x,y\n1,2\n3\n4,5\n", "line 3 of")]
#[case("json", r#"{"x":1}"#, "{\"x\":1}\n{\"x\":,}\n", "line 2 of")]
#[case("json", r#"{"x":1}"#, r#"[{"x":1},"#, "its array is not closed")]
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
#[case("json", r#"{"x":1}"#, r#"{"x":[1]}"#, "is a list in line 1")]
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
#[case("CSV", "euros,miles\n250,0\n", Ok(()))]
#[case("CSV", "miles,note,euros,\n0,a,250,\n", Ok(()))]
#[case("CSV", "miles,cents\n0,250\n", Err(r#"["miles", "cents"]"#))]
#[case("CSV", "0,250\n900,400\n", Err("'format.has_header' 'false'"))]
#[case("CSV OPTIONS ('format.has_header' 'false')", "0,250\n", Ok(()))]
#[case("JSON", "{\"euros\":250,\"miles\":0,\"other\":[1,{}]}\n", Ok(()))]
#[case(
    "JSON",
    "{\"euros\":250.5,\"miles\":0}\n",
    Err("'250.5' in the column \"euros\"")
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
