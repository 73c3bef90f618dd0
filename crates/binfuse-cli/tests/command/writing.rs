//! Output is all or nothing.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use rstest::rstest;

use crate::place::{Place, Running, wait_until};

/// An output's name, and the rest of its `COPY`.
pub type Target = (&'static str, &'static str);

const PARQUET: Target = ("out/all.parquet", "");
const CSV: Target = ("out/all.csv", "");
const JSON: Target = ("out/all.json", "");
const ARROW: Target = ("out/all.arrow", "");
const FOLDER: Target = ("out/all/", "STORED AS CSV");
const PARTITIONS: Target = ("out/all/", REPLACE_ALL);

pub const BY_PART: &str = "STORED AS PARQUET PARTITIONED BY (part)";
pub const REPLACE_ALL: &str =
    "STORED AS PARQUET PARTITIONED BY (part) OPTIONS ('binfuse.replace' 'all')";
pub const REPLACE_PARTITIONS: &str =
    "STORED AS PARQUET PARTITIONED BY (part) OPTIONS ('binfuse.replace' 'partitions')";

/// Its last row divides by zero.
pub const FAILING: &str = "SELECT 7 / (99999 - value) AS x, value % 2 AS part FROM range(100000)";

pub fn rows(count: u64) -> String {
    format!("SELECT value AS x, value % 3 AS part FROM range({count})")
}

pub fn copy(query: &str, (name, rest): Target) -> String {
    format!("COPY ({query}) TO '{name}' {rest};")
}

pub fn total((name, _): Target) -> String {
    format!("SELECT count(*) AS n, sum(x) AS total FROM '{name}';")
}

#[rstest]
fn a_rerun_replaces_the_output(#[values(PARQUET, CSV, FOLDER, PARTITIONS)] target: Target) {
    let place = Place::new();
    let run = |count| copy(&rows(count), target) + &total(target);
    assert_eq!(place.run(&run(10)).rows(), "count\n10\nn,total\n10,45\n");
    // Twice in one session, the second time with a partition fewer.
    assert_eq!(
        place.run(&(run(10) + &run(2))).rows(),
        "count\n10\nn,total\n10,45\ncount\n2\nn,total\n2,1\n"
    );
    let own_input = format!("SELECT x + 1 AS x, part FROM '{}'", target.0);
    assert_eq!(
        place
            .run(&(copy(&own_input, target) + &total(target)))
            .rows(),
        "count\n2\nn,total\n2,3\n"
    );
    assert_eq!(fs::read_dir(place.path("out")).unwrap().count(), 1);
}

#[rstest]
fn a_failure_changes_nothing(
    #[values(PARQUET, CSV, JSON, ARROW, FOLDER, PARTITIONS)] target: Target,
) {
    let place = Place::new();
    place
        .run(&copy(FAILING, target))
        .fails_with(&["Divide by zero"]);
    assert!(!place.path(target.0).exists());
    place.run(&copy(&rows(10), target)).rows();
    let before = place.contents(target.0);
    place
        .run(&copy(FAILING, target))
        .fails_with(&["Divide by zero"]);
    place
        .run(&format!("EXPLAIN ANALYZE {}", copy(FAILING, target)))
        .fails_with(&["Divide by zero"]);
    assert_eq!(place.contents(target.0), before);
}

/// A limit on the size of files fails the same writes as a full disk, and needs no mount.
#[rstest]
fn a_full_disk_changes_nothing(
    #[values(PARQUET, CSV, JSON, ARROW, FOLDER, PARTITIONS)] target: Target,
) {
    let place = Place::new();
    place.run(&copy(&rows(10), target)).rows();
    let before = place.contents("out");
    let outcome = place.run_limited("trap '' XFSZ; ulimit -f 16", &copy(&rows(100_000), target));
    outcome.fails_with(&["too large"]);
    assert_eq!(place.contents("out"), before);
}

#[rstest]
fn a_kill_changes_nothing(#[values(CSV, PARTITIONS)] target: Target) {
    let place = Place::new();
    place.run(&copy(&rows(10), target)).rows();
    let before = place.contents(target.0);
    let endless = "SET datafusion.execution.objectstore_writer_buffer_size = 1000;
         SET datafusion.execution.parquet.max_row_group_size = 10000;"
        .to_owned()
        + &copy(&rows(1 << 50), target);
    let job = Running::start(place.command().args(["-q", "-c", &endless]));
    let is_begun =
        |file: &std::path::PathBuf| file.metadata().is_ok_and(|file| file.len() > 10_000);
    wait_until(|| place.files("out").iter().any(is_begun));
    place
        .run(&copy(&rows(2), target))
        .fails_with(&["another job is writing it"]);
    drop(job);
    assert_eq!(place.contents(target.0), before);
    let everything = "SELECT count(*) AS n FROM 'out/**/*'";
    assert_eq!(place.run(everything).rows(), "n\n10\n");

    let rerun = place.run(&(copy(&rows(2), target) + &total(target)));
    assert_eq!(rerun.rows(), "count\n2\nn,total\n2,1\n");
    assert_eq!(fs::read_dir(place.path("out")).unwrap().count(), 1);
}

/// Where folders cannot be exchanged, a kill can fall between two renames.
#[test]
fn output_that_was_set_aside_is_put_back() {
    let place = Place::new();
    place.run(&copy(&rows(10), FOLDER)).rows();
    let before = place.contents("out");
    fs::create_dir(place.path("out/.all.binfuse-staging")).unwrap();
    fs::rename(
        place.path("out/all"),
        place.path("out/.all.binfuse-staging/earlier"),
    )
    .unwrap();
    place
        .run(&copy(FAILING, FOLDER))
        .fails_with(&["Divide by zero"]);
    assert_eq!(place.contents(FOLDER.0), before);
}

#[rstest]
fn a_folder_with_other_files_is_not_replaced(
    #[values(
        "notes.txt",
        "part=1/mine.parquet",
        ".git/HEAD",
        "sub/part-binfuse-a.csv"
    )]
    file: &str,
) {
    let place = Place::new();
    place.write(&format!("out/all/{file}"), "mine");
    let before = place.contents("out");
    place
        .run(&copy(&rows(10), PARTITIONS))
        .fails_with(&[file, "choose another folder"]);
    assert_eq!(place.contents("out"), before);
}

#[rstest]
fn links_and_permissions_are_kept(#[values(CSV, FOLDER)] target: Target) {
    let place = Place::new();
    place.run(&copy(&rows(10), target)).rows();
    let (link, real) = (
        place.path(target.0.trim_end_matches('/')),
        place.path("real"),
    );
    fs::rename(&link, &real).unwrap();
    symlink(&real, &link).unwrap();
    fs::set_permissions(&real, Permissions::from_mode(0o700)).unwrap();
    let rerun = place.run(&(copy(&rows(2), target) + &total(target)));
    assert_eq!(rerun.rows(), "count\n2\nn,total\n2,1\n");
    assert!(link.is_symlink());
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn the_value_of_a_partition_stays_a_name() {
    let place = Place::new();
    let query = "SELECT 1 AS x, column1 AS part FROM (VALUES ('../../up'), ('a b%'), ('*'))";
    let read = "SELECT part FROM 'out/all/' ORDER BY part";
    let written = place.run(&(copy(query, PARTITIONS) + read));
    assert_eq!(written.rows(), "count\n3\npart\n*\n../../up\na b%\n");
    assert_eq!(place.files("out/all").len(), 3);
}

#[test]
fn an_insert_adds_all_or_nothing() {
    let place = Place::new();
    let insert = |query: &str| {
        format!(
            "CREATE EXTERNAL TABLE t (x BIGINT, part BIGINT) STORED AS CSV PARTITIONED BY (part) LOCATION 'out/';
             INSERT INTO t {query}; SELECT count(*) AS n FROM t"
        )
    };
    assert_eq!(place.run(&insert(&rows(10))).rows(), "count\n10\nn\n10\n");
    place.run(&insert(FAILING)).fails_with(&["Divide by zero"]);
    assert_eq!(place.run(&insert(&rows(2))).rows(), "count\n2\nn\n12\n");
}

#[rstest]
#[case("cut(x, [0, 10, 20], [0, 1])", "0", "1")]
#[case("CASE WHEN x < 99 THEN x > 9 END", "false", "true")]
#[case(
    "CASE WHEN x < 99 THEN make_date(2024, 1, x) END",
    "2024-01-01",
    "2024-01-15"
)]
#[case("CASE x WHEN 1 THEN 'a' WHEN 15 THEN 'b' END", "a", "b")]
#[case(
    "arrow_cast(nullif(x, 99)::TEXT, 'Dictionary(Int32, Utf8)')",
    "1",
    "15"
)]
fn a_null_key_has_its_own_partition(#[case] key: &str, #[case] first: &str, #[case] second: &str) {
    let place = Place::new();
    let script = format!(
        "COPY (SELECT x, {key} AS \"K\", nullif(x, 15) AS j FROM (VALUES (1), (15), (99)) t(x))
         TO 'out/' STORED AS PARQUET PARTITIONED BY (\"K\", j);
         SELECT *, \"K\" IS NULL AS n FROM 'out/' ORDER BY x"
    );
    let rows = format!("count\n3\nx,K,j,n\n1,{first},1,false\n15,{second},,false\n99,,99,true\n");
    assert_eq!(place.run(&script).rows(), rows);
    assert!(place.path("out/K=__HIVE_DEFAULT_PARTITION__/j=99").is_dir());
}

#[test]
fn a_null_key_is_inserted() {
    let insert = "INSERT INTO t VALUES (1, 0), (2, NULL);";
    let script = format!(
        "CREATE EXTERNAL TABLE t (x INT, k INT) STORED AS CSV PARTITIONED BY (k) LOCATION 'out/';
         {insert} {insert} SELECT k, sum(x) AS n FROM t GROUP BY k ORDER BY k"
    );
    let rows = "count\n2\ncount\n2\nk,n\n0,2\n,4\n";
    assert_eq!(Place::new().run(&script).rows(), rows);
}

#[rstest]
fn a_folder_without_rows_can_be_read(#[values(FOLDER, PARTITIONS)] target: Target) {
    let read = "SELECT count(x) AS n, count(part) AS parts FROM 'out/all/'";
    let script = copy(&rows(5), target) + &copy(&rows(0), target) + read;
    let found = Place::new().run(&script).rows();
    assert_eq!(found, "count\n5\ncount\n0\nn,parts\n0,0\n");
}

#[rstest]
#[case(("a.csv.gz", "STORED AS CSV"))]
#[case(("a.json.gz", ""))]
#[case(("~/a.csv.gz", "OPTIONS ('format.compression' 'gzip')"))]
fn a_name_gives_the_place_and_the_compression(#[case] target: Target) {
    let place = Place::new();
    let script = copy(&rows(10), target) + &total(target);
    assert_eq!(place.run(&script).rows(), "count\n10\nn,total\n10,45\n");
    let bytes = fs::read(place.path(target.0.trim_start_matches("~/"))).unwrap();
    assert_eq!(bytes[..2], [0x1f, 0x8b]);
}

#[rstest]
#[case(("out/a.csv", "STORED AS PARQUETT"), "unknown format PARQUETT")]
#[case(("out/", "STORED AS CSV OPTIONS ('binfuse.replace' 'partitions')"), "needs PARTITIONED BY")]
#[case(("out/", "STORED AS CSV OPTIONS ('binfuse.replace' 'some')"), "'partitions' or 'all'")]
#[case(("out/a.parquet.gz", ""), "only CSV and JSON")]
#[case(("out/a.csv.gz", "OPTIONS ('format.compression' 'zstd')"), "does not fit")]
#[case(("out/", "STORED AS CSV PARTITIONED BY (at)"), "Timestamp")]
#[case(
    ("out/", "STORED AS CSV PARTITIONED BY (k) OPTIONS ('execution.keep_partition_by_columns' 'true')"),
    "key k is null"
)]
fn what_cannot_be_written_as_asked_is_an_error(#[case] target: Target, #[case] cause: &str) {
    let place = Place::new();
    let script = copy("SELECT 1 AS x, NULL::INT AS k, now() AS at", target);
    place.run(&script).fails_with(&[cause]);
    assert!(place.files("out").is_empty());
}

#[test]
fn a_job_in_a_partition_does_not_disturb_its_parent() {
    let place = Place::new();
    place.run(&copy(&rows(10), PARTITIONS)).rows();
    let endless = copy(
        "SELECT * FROM range(1125899906842624) WHERE value < 0",
        ("out/all/part=1/", "STORED AS PARQUET"),
    );
    let job = Running::start(place.command().args(["-q", "-c", &endless]));
    // It is locked by the time that it holds the folder for the new output.
    let staging = place.path("out/all/.part%3D1.binfuse-staging");
    wait_until(|| fs::read_dir(&staging).is_ok_and(|entries| entries.count() == 2));
    assert_eq!(place.run(&total(PARTITIONS)).rows(), "n,total\n10,45\n");
    let replace = copy(&rows(2), PARTITIONS) + &total(PARTITIONS);
    place
        .run(&replace)
        .fails_with(&["another job is writing it"]);
    drop(job);
    assert_eq!(place.run(&replace).rows(), "count\n2\nn,total\n2,1\n");
}

#[test]
fn an_insert_names_its_compression() {
    let script = "CREATE EXTERNAL TABLE t (x INT) STORED AS CSV LOCATION 'out/' OPTIONS ('format.compression' 'gzip');
                  INSERT INTO t VALUES (7); SELECT * FROM 'out/'";
    assert_eq!(Place::new().run(script).rows(), "count\n1\nx\n7\n");
}

/// It is run on disk and in S3.
pub fn a_backfill_keeps_other_partitions_in(place: &Place, folder: &'static str) {
    let one = |x: u32| format!("SELECT {x} AS x, 1 AS part");
    let totals_after = |query: &str, options| {
        place.run(&copy(query, (folder, options))).rows();
        place
            .run(&total((folder, "")))
            .rows()
            .replace("n,total\n", "")
    };
    assert_eq!(totals_after(&rows(0), BY_PART), "0,\n");
    assert_eq!(totals_after(&rows(0), BY_PART), "0,\n");
    assert_eq!(totals_after(&rows(6), BY_PART), "6,15\n");
    assert_eq!(totals_after(&rows(3), BY_PART), "3,3\n");
    for query in [one(10), rows(0)] {
        let refused = place.run(&copy(&query, (folder, BY_PART)));
        refused.fails_with(&[
            "does not write part=",
            "'binfuse.replace' 'partitions'",
            "'all'",
        ]);
    }
    let by_x = "STORED AS PARQUET PARTITIONED BY (x) OPTIONS ('binfuse.replace' 'partitions')";
    (place.run(&copy(&one(10), (folder, by_x)))).fails_with(&["other keys"]);
    assert_eq!(totals_after(&rows(0), REPLACE_PARTITIONS), "3,3\n");
    assert_eq!(totals_after(&one(10), REPLACE_PARTITIONS), "3,12\n");
    assert_eq!(totals_after(&one(20), REPLACE_PARTITIONS), "3,22\n");
    assert_eq!(totals_after(&one(30), REPLACE_ALL), "1,30\n");
}

#[test]
fn a_backfill_keeps_other_partitions() {
    let place = Place::new();
    a_backfill_keeps_other_partitions_in(&place, "out/");
    place.write("out/part=9/notes.txt", "mine");
    place
        .run(&copy(&rows(3), ("out/", REPLACE_PARTITIONS)))
        .rows();
    assert_eq!(place.read("out/part=9/notes.txt"), "mine");
    let own_partition = copy("SELECT 1 AS x, 9 AS part", ("out/", REPLACE_PARTITIONS));
    place.run(&own_partition).fails_with(&["notes.txt"]);
}

#[rstest]
fn a_key_in_its_earlier_spelling_is_read_and_replaced(
    #[values("", "OPTIONS ('binfuse.replace' 'partitions')")] options: &str,
) {
    let place = Place::new();
    place.write("out/k=%3E= 5/part-binfuse-a.csv", "x\n1\n");
    let read = "SELECT * FROM 'out/' WHERE k = '>= 5'";
    assert_eq!(place.run(read).rows(), "x,k\n1,>= 5\n");
    let copy = format!(
        "COPY (SELECT 2 AS x, '>= 5' AS k) TO 'out/' STORED AS CSV PARTITIONED BY (k) {options}"
    );
    place.run(&copy).rows();
    assert_eq!(place.run(read).rows(), "x,k\n2,>= 5\n");
    assert!(place.path("out/k=%3E%3D 5").is_dir());
}
