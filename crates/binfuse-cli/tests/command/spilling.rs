//! Sorts and windows larger than the memory limit, and their files when the job is stopped.

use std::process::Stdio;

use rstest::rstest;

use crate::place::{Outcome, Place, wait_until};

/// 300,000 rows of a kilobyte, in no order.
const ROWS: &str = "SELECT value * 7919 % 300000 AS x, value % 3 AS k, repeat('a', 1000) || value AS text FROM range(300000)";

#[rstest]
#[case::sort("x AS y", "44999850000")]
#[case::running("row_number() OVER (PARTITION BY k ORDER BY x) AS y", "15000150000")]
#[case::whole_partitions("count(*) OVER (PARTITION BY k) AS y", "30000000000")]
#[case::one_partition("ntile(2) OVER (ORDER BY x) AS y", "450000")]
#[case::filtered(
    "count(*) FILTER (WHERE k = 1) OVER (PARTITION BY x % 1000) AS y",
    "30000000"
)]
fn a_copy_spills(#[case] column: &str, #[case] total: &str) {
    let script = format!(
        "COPY (SELECT *, {column} FROM ({ROWS}) ORDER BY x DESC) TO 'out.parquet' OPTIONS ('format.compression' 'snappy');
         SET datafusion.execution.target_partitions = 1;
         SELECT sum(y) AS total, bool_and(x = 300000 - n) AS sorted FROM (SELECT x, y, row_number() OVER () AS n FROM 'out.parquet')"
    );
    let rows = Place::new().run_with(&["-m", "128m"], &script).rows();
    assert_eq!(rows, format!("count\n300000\ntotal,sorted\n{total},true\n"));
}

#[test]
fn sigterm_removes_spill_files_and_says_so() {
    let place = Place::new();
    place.write("out.csv", "earlier");
    place.write("tmp/.keep", "");
    let script = "COPY (SELECT value * 7919 % 1000003 AS x FROM range(1000000000000) ORDER BY x) TO 'out.csv'";
    let mut command = place.command();
    let command = command
        .args(["-m", "16m", "-c", script])
        .env("TMPDIR", place.path("tmp"));
    let job = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    wait_until(|| place.files("tmp").len() > 1);
    let kill = format!("kill -TERM {}", job.id());
    assert!(
        place
            .program("sh")
            .args(["-c", &kill])
            .status()
            .unwrap()
            .success()
    );
    let outcome = Outcome::from(job.wait_with_output().unwrap());
    assert_eq!(outcome.code, Some(143));
    assert!(
        outcome.stderr.starts_with("Error: stopped by SIGTERM"),
        "{}",
        outcome.stderr
    );
    assert_eq!(place.path("tmp").read_dir().unwrap().count(), 1);
    assert!(place.files(".out.csv.binfuse-staging").is_empty());
    assert_eq!(place.read("out.csv"), "earlier");
}
