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
    let cases = [
        (format!("in/a2.{format}"), "10,10"),
        ("in/".to_owned(), "30,30"),
        ("in".to_owned(), "30,30"),
        ("in/*".to_owned(), "30,30"),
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
fn csv_files_must_agree_on_their_columns(#[case] script: &str) {
    let place = Place::new();
    place.write("in/a.csv", "lo,hi\n1,2\n");
    place.write("in/b.csv", "hi,lo\n4,3\n");
    place
        .run(script)
        .fails_with(&["a.csv", "b.csv", r#"["hi", "lo"]"#]);
}
