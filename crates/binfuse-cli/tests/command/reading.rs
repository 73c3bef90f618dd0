//! Files, folders and globs, whole and damaged.

use rstest::rstest;

use crate::place::Place;

const TOTAL: &str = "SELECT count(*) AS n, sum(bucketize(x, [9, 19])) AS bins FROM";

#[rstest]
fn every_format_is_read_from_files_folders_and_globs(
    #[values("parquet", "csv", "json", "arrow")] format: &str,
) {
    let place = Place::new();
    let copy = |from: u32, to: &str| {
        format!("COPY (SELECT value AS x FROM range({from}, {from} + 10)) TO 'in/{to}.{format}';")
    };
    place
        .run(&(copy(0, "a1") + &copy(10, "a2") + &copy(20, "b 100%") + &copy(30, "old/a3")))
        .rows();
    place.write("in/_SUCCESS", "");
    place.write("in/README.txt", "notes");
    place.write(&format!("in/.hidden.{format}"), "x\n1\n");
    let cases = [
        (format!("in/a2.{format}"), "10,10"),
        ("in/".to_owned(), "30,30"),
        ("in".to_owned(), "30,30"),
        (format!("in/*.{format}"), "30,30"),
        (format!("in/a?.{format}"), "20,10"),
        (format!("in/*/*.{format}"), "10,20"),
        (format!("in/**/a*.{format}"), "30,30"),
    ];
    let script = cases.iter().map(|(path, _)| format!("{TOTAL} '{path}';"));
    let expected = cases.iter().map(|(_, total)| format!("n,bins\n{total}\n"));
    assert_eq!(
        place.run(&script.collect::<String>()).rows(),
        expected.collect::<String>()
    );
}

#[test]
fn compressed_text_is_read() {
    let script = format!(
        "COPY (SELECT value AS x FROM range(30)) TO 'out/' STORED AS CSV OPTIONS ('format.compression' 'gzip');
         {TOTAL} 'out/'"
    );
    assert_eq!(
        Place::new().run(&script).rows(),
        "count\n30\nn,bins\n30,30\n"
    );
}

#[rstest]
#[case("SELECT * FROM 'none.parquet'", &["'none.parquet'", "no such files"])]
#[case("SELECT * FROM 'in/*.parquet'", &["'in/*.parquet'", "no such files"])]
#[case("SELECT * FROM 'in/'", &["both .csv and .json"])]
#[case("SELECT * FROM 'in/[ac]*'", &["also matches", "c.txt"])]
#[case("SELECT * FROM \"in\"", &["both .csv and .json"])]
#[case("SELECT * FROM 'in/c.txt'", &["STORED AS"])]
#[case("SELECT * FROM misspelt", &["misspelt' not found"])]
#[case(
    "CREATE EXTERNAL TABLE t (x INT) STORED AS CSV LOCATION 'none.csv'; SELECT count(*) FROM t",
    &["none.csv'", "no such files"]
)]
#[case(
    "CREATE EXTERNAL TABLE t (x INT) STORED AS CSV LOCATION 'none/'; SELECT count(*) FROM t",
    &["none/'", "no such files"]
)]
fn missing_input_is_an_error(#[case] script: &str, #[case] causes: &[&str]) {
    let place = Place::new();
    place.write("in/a.csv", "x\n1\n");
    place.write("in/b.json", "{\"x\": 1}\n");
    place.write("in/c.txt", "x\n1\n");
    place.run(script).fails_with(causes);
}

const ONE: &str = "{\"x\": 1}\n";

#[rstest]
#[case::notes(&["in/a.json", "in/_metadata.json", "in/.b.json"], "in/", 1)]
#[case::notes_in_partitions(&["in/k=1/a.json", "in/k=1/.a.json", "in/_metadata.json"], "in/", 1)]
#[case::endings_in_a_glob(&["in/a.json", "in/b.jsonl", "in/c.NDJSON"], "in/*", 3)]
#[case::notes_in_a_glob(&["in/a.json", "in/_metadata.json", "in/_temporary/a.json"], "in/**/*", 1)]
#[case::notes_that_are_asked_for(&["in/a.json", "in/_a.json", "in/_b.json"], "in/_*", 2)]
#[case::any_depth(&["in/a.json", "in/b/a.json", "in/b/c/a.json"], "in/**/*.json", 3)]
#[case::a_name_with_brackets(&["data[1].json", "data1.json"], "data[1].json", 1)]
#[case::a_folder_with_brackets(&["d[1]/a.json", "d[1]/b.json", "d1/a.json"], "d[1]/*.json", 2)]
#[case::a_name_like_a_partition(&["in/a=1.json", "in/b.json", "in/_c.json"], "in/", 2)]
#[case::home(&["in/a.json"], "~/in/", 1)]
fn a_path_stands_for_just_its_files(#[case] files: &[&str], #[case] path: &str, #[case] n: u32) {
    let place = Place::new();
    files.iter().for_each(|name| place.write(name, ONE));
    if place.path("data1.json").exists() {
        place.write("data1.json", "{\"x\": 9}\n");
    }
    let script = format!(
        "CREATE EXTERNAL TABLE inferred STORED AS JSON LOCATION '{path}';
         CREATE EXTERNAL TABLE declared (x INT) STORED AS JSON LOCATION '{path}';
         SELECT sum(x) AS n FROM '{path}'; SELECT sum(x) AS n FROM inferred; SELECT sum(x) AS n FROM declared"
    );
    assert_eq!(place.run(&script).rows(), format!("n\n{n}\n").repeat(3));
}

#[test]
fn a_file_outside_the_partitions_is_an_error() {
    let place = Place::new();
    (0..20).for_each(|k| place.write(&format!("in/k={k}/a.json"), ONE));
    place.write("in/stray.json", ONE);
    place
        .run("SELECT count(*) FROM 'in/'")
        .fails_with(&["stray.json"]);
}

#[rstest]
fn a_view_reads_the_files_of_today(#[values("in/", "in/*.csv")] path: &str) {
    let copy = |rows| format!("COPY ({rows}) TO 'in/' STORED AS CSV;");
    let view =
        copy("SELECT 1 AS x, NULL AS y") + &format!("CREATE VIEW v AS SELECT * FROM '{path}';");
    let after = |rows| Place::new().run(&(view.clone() + &copy(rows) + "SELECT * FROM v"));
    assert_eq!(
        after("SELECT 7 AS x, NULL AS y").rows(),
        "count\n1\ncount\n1\nx,y\n7,\n"
    );
    after("SELECT 7 AS x, 8 AS y").fails_with(&["'8' in the column \"y\""]);
    after("SELECT NULL AS z, 7 AS x").fails_with(&[r#"["z", "x"]"#]);
}

#[rstest]
fn keys_may_be_in_the_files_too(#[values("parquet", "csv")] format: &str) {
    let script = format!(
        "COPY (SELECT 5 AS x, 1 AS k) TO 'in/day=a/k=1/0.{format}';
         SELECT *, k + 1 AS next FROM 'in/' WHERE k = 1"
    );
    assert_eq!(
        Place::new().run(&script).rows(),
        "count\n1\nx,k,day,next\n5,1,a,2\n"
    );
}

#[derive(Clone, Copy)]
enum Damage {
    Truncated,
    Emptied,
    Overwritten,
}

#[rstest]
#[case("parquet", Damage::Truncated)]
#[case("parquet", Damage::Emptied)]
#[case("parquet", Damage::Overwritten)]
#[case("arrow", Damage::Truncated)]
#[case("arrow", Damage::Emptied)]
#[case("arrow", Damage::Overwritten)]
#[case("csv", Damage::Truncated)]
#[case("csv", Damage::Overwritten)]
#[case("json", Damage::Truncated)]
#[case("json", Damage::Overwritten)]
fn a_damaged_file_is_an_error(#[case] format: &str, #[case] damage: Damage) {
    let place = Place::new();
    let rows = "SELECT value AS x, 'row ' || value AS name FROM range(1000, 4000)";
    let copy = |name| format!("COPY ({rows}) TO 'in/{name}.{format}';");
    place.run(&(copy("a") + &copy("b"))).rows();
    let name = format!("in/b.{format}");
    let mut bytes = std::fs::read(place.path(&name)).unwrap();
    let len = bytes.len();
    match damage {
        // Within the first field of a line of text.
        Damage::Truncated => bytes.truncate(len - 11),
        Damage::Emptied => bytes.clear(),
        Damage::Overwritten => bytes[len / 4..len * 3 / 4].fill(0xff),
    }
    place.write(&name, bytes);
    place
        .run("COPY (SELECT * FROM 'in/') TO 'out/all.csv'")
        .fails_with(&["in/"]);
    assert!(place.files("out").is_empty());
}

#[rstest]
#[case("SELECT * FROM 'in/'")]
#[case("CREATE EXTERNAL TABLE t (lo INT, hi INT) STORED AS CSV LOCATION 'in/'; SELECT * FROM t")]
fn csv_files_are_matched_by_name(#[case] script: &str) {
    let place = Place::new();
    place.write("in/a.csv", "lo,hi\n1,2\n");
    place.write("in/b.csv", "Hi;Lo\n4;3\n");
    let rows = place.run(&format!("{script} ORDER BY lo")).rows();
    assert_eq!(rows, "lo,hi\n1,2\n3,4\n");
}

#[rstest]
#[case("k=AT%26T", "VARCHAR", "'AT&T'")]
#[case("k=AT&T", "VARCHAR", "'AT&T'")]
#[case("k=10%3A30", "VARCHAR", "'10:30'")]
#[case("k=%3E= 5", "VARCHAR", "'>= 5'")]
#[case("k=01", "INT", "1")]
#[case("K=1.50", "DOUBLE", "1.5")]
fn a_filter_finds_a_key_in_any_spelling(
    #[case] folder: &str,
    #[case] kind: &str,
    #[case] key: &str,
) {
    let place = Place::new();
    place.write(&format!("in/{folder}/a.json"), ONE);
    place.write("in/k=7/a.json", "this partition is never opened");
    let script = format!(
        "CREATE EXTERNAL TABLE t (x INT, k {kind}) STORED AS JSON PARTITIONED BY (k) LOCATION 'in/';
         SELECT x FROM t WHERE k = {key}"
    );
    assert_eq!(place.run(&script).rows(), "x\n1\n");
}

#[rstest]
#[case::csv(r"printf 'x\n1\n2\n' |", "'/dev/stdin'")]
#[case::json(r#"printf '{"x":1}\n{"x":2}' |"#, "'/dev/stdin'")]
#[case::parquet("cat a.parquet |", "'/dev/stdin'")]
#[case::a_file("< a.parquet", "'/dev/stdin'")]
#[case::declared(r"printf 'x\n1\n2\n' |", "t")]
fn standard_input_is_read(#[case] before: &str, #[case] table: &str) {
    let place = Place::new();
    place
        .run("COPY (SELECT value AS x FROM range(1, 3)) TO 'a.parquet'")
        .rows();
    let query = format!("SELECT sum(x * (SELECT max(x) FROM {table})) AS n FROM {table};");
    let create = "CREATE EXTERNAL TABLE t (x INT) STORED AS CSV LOCATION '/dev/stdin';";
    place.write("job.sql", create.to_owned() + &query + &query);
    let outcome = place.run_shell(&format!(
        "mkdir tmp; {before} TMPDIR=tmp \"$BINFUSE\" -q -f job.sql"
    ));
    assert_eq!(outcome.rows(), "n\n6\nn\n6\n");
    assert!(place.files("tmp").is_empty());
}

#[test]
fn a_named_pipe_is_read_and_named_in_errors() {
    let place = Place::new();
    let through_pipe = |text: &str| {
        place.run_shell(&format!(
            "rm -f in.csv; mkfifo in.csv; printf '{text}' > in.csv &
             \"$BINFUSE\" -q -c \"SELECT sum(x) AS n FROM 'in.csv'\""
        ))
    };
    assert_eq!(through_pipe(r"x\n1\n2\n").rows(), "n\n3\n");
    through_pipe(r"x\n1\n2\nn/a\n").fails_with(&["line 4 of in.csv", "'n/a'"]);
}
