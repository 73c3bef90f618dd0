//! Options, formats and devices.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use rstest::rstest;

use crate::place::{Outcome, Place, Running};

fn run_with(arguments: &[&str], input: &str, device: &str) -> Outcome {
    let place = Place::new();
    let mut child = place
        .command()
        .args(arguments)
        .env("BINFUSE_DEVICE", device)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(input.as_bytes())
        .unwrap();
    child.wait_with_output().unwrap().into()
}

fn run(arguments: &[&str]) -> Outcome {
    run_with(arguments, "", "")
}

#[test]
fn the_readme_shows_what_its_first_command_prints() {
    let outcome = run(&["-q", "--format", "table", "-f", "examples/delay_bands.sql"]);
    assert!(
        outcome.succeeded && outcome.stderr.is_empty(),
        "{}",
        outcome.stderr
    );
    assert!(outcome.stdout.contains("on time"));
    assert!(
        include_str!("../../../../README.md").contains(&outcome.stdout),
        "{}",
        outcome.stdout
    );
}

#[rstest]
#[case("automatic", "bin,list,none\n1,\"[1, 2]\",\n")]
#[case("tsv", "bin\tlist\tnone\n1\t[1, 2]\t\n")]
#[case("json", "[{\"bin\":1,\"list\":[1,2],\"none\":null}]\n")]
#[case("nd-json", "{\"bin\":1,\"list\":[1,2],\"none\":null}\n")]
fn formats(#[case] format: &str, #[case] expected: &str) {
    let query = "SET binfuse.fuse = true; SELECT bucketize(5, [1]) AS bin, [1, 2] AS list, where(true, NULL, 1) AS none";
    assert_eq!(run(&["--format", format, "-c", query]).stdout, expected);
}

#[test]
fn a_table_says_when_it_is_cut_short() {
    let outcome = run(&[
        "-q",
        "--format",
        "table",
        "--maxrows",
        "2",
        "-c",
        "SELECT * FROM range(9)",
    ]);
    assert!(
        outcome
            .stdout
            .ends_with("| 1     |\n+-------+\nThe first 2 of 9 rows. Use --maxrows for more.\n")
    );
}

#[test]
fn a_script_stops_at_its_first_error_and_names_the_line() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("job.sql");
    let script = "\u{feff}SELECT ';' AS a; -- fine; so far\r\n\r\nSELECT searchsorted([2, 1], value)\r\nFROM range(3);\r\nSELECT 2 AS b";
    std::fs::write(&path, script).unwrap();
    let outcome = run(&["-q", "-f", path.to_str().unwrap()]);
    assert_eq!(
        (outcome.succeeded, outcome.stdout.as_str()),
        (false, "a\n;\n")
    );
    assert!(
        outcome
            .stderr
            .contains("job.sql, line 3: Error during planning: searchsorted: edges must be sorted"),
        "{}",
        outcome.stderr
    );
    assert!(
        outcome
            .stderr
            .ends_with("in: SELECT searchsorted([2, 1], value) FROM range(3)\n")
    );
}

#[test]
fn piped_input_is_a_script() {
    assert_eq!(
        run_with(&["-q"], "SELECT 1 AS a, where(true, 2, 3) AS b;", "").stdout,
        "a,b\n1,2\n"
    );
}

#[rstest]
#[case(&["--device", "cuda:99", "-c", "SELECT 1"], "", "cannot use the device cuda:99")]
#[case(&["-c", "SELECT 1"], "cuda:99", "cannot use the device cuda:99")]
#[case(&["-c", "SELECT 1"], "tpu", "BINFUSE_DEVICE: unknown device 'tpu'")]
#[case(&["-f", "missing.sql"], "", "cannot read missing.sql")]
#[case(&["-m", "1k", "-c", "SELECT count(DISTINCT value) FROM range(100000)"], "", "Resources exhausted")]
fn failures_name_their_cause(
    #[case] arguments: &[&str],
    #[case] device: &str,
    #[case] cause: &str,
) {
    let outcome = run_with(arguments, "", device);
    assert!(!outcome.succeeded && outcome.stdout.is_empty());
    assert!(
        outcome.stderr.contains(cause) && !outcome.stderr.contains("panicked"),
        "{}",
        outcome.stderr
    );
}

#[cfg(feature = "wgpu")]
#[test]
fn a_named_gpu_runs_the_rows_and_says_so() {
    let query = "SELECT sum(searchsorted([0, 15, 60, 180], arr_delay)) AS total FROM 'examples/data/flights.parquet'";
    let outcome = run(&["--device", "wgpu", "-c", query]);
    assert_eq!(outcome.stdout, run(&["-c", query]).stdout);
    assert!(
        outcome
            .stderr
            .contains("Programs ran on 336776 rows on wgpu and 0 on cpu"),
        "{}",
        outcome.stderr
    );
}

#[test]
fn devices_are_listed() {
    let listed = run(&["devices"]).stdout;
    let names: Vec<_> = listed
        .lines()
        .filter_map(|line| line.split_whitespace().next())
        .collect();
    assert!(
        ["cpu", "cuda:0", "wgpu"]
            .iter()
            .all(|name| names.contains(name)),
        "{listed}"
    );
}

#[test]
fn a_terminal_sees_progress() {
    let place = Place::new();
    place.write("job.sql", "SELECT sum(value) FROM range(1000000000000000)");
    // `script` lends its command a terminal.
    let mut terminal = Running::start(
        place
            .program("script")
            .args([
                "-qc",
                "stty cols 120; exec \"$BINFUSE\" -f job.sql",
                "/dev/null",
            ])
            .env("TERM", "xterm")
            .stdin(Stdio::piped()),
    );
    let shown = BufReader::new(terminal.0.stdout.take().unwrap()).split(b'\r');
    let mut shown = shown.map(|line| String::from_utf8(line.unwrap()).unwrap());
    let progress = shown
        .by_ref()
        .take(300)
        .find(|line| line.contains(" rows read: SELECT sum(value)"));
    terminal
        .0
        .stdin
        .as_mut()
        .unwrap()
        .write_all(b"\x03")
        .unwrap();
    assert!(progress.is_some());
}

#[test]
fn the_shell_completes_names() {
    let place = Place::new();
    let mut shell = Running::start(
        (place.program("script").args([
            "-qc",
            "stty cols 120; exec \"$BINFUSE\" -q --format csv",
            "/dev/null",
        ]))
        .env("TERM", "xterm")
        .stdin(Stdio::piped()),
    );
    let (mut keys, screen) = (
        shell.0.stdin.take().unwrap(),
        shell.0.stdout.take().unwrap(),
    );
    let mut prompts = BufReader::new(screen).split(b'>');
    let mut type_in = |text: &str| {
        let shown = String::from_utf8(prompts.next().unwrap().unwrap()).unwrap();
        keys.write_all(text.as_bytes()).unwrap();
        shown
    };
    type_in("CREATE TABLE passengers AS SELECT 40 AS \"Years\";\n");
    type_in("SELECT bucketi\t(yea\t, [17]) + 6000 FROM passe\t;\n");
    // Each completion may draw the prompt again.
    let mut later = std::iter::repeat_with(|| type_in(""));
    let answer = later
        .find(|shown| shown.contains("6001") || shown.contains("Error"))
        .unwrap();
    assert!(answer.contains("6001"), "{answer}");
}

#[test]
fn quiet_keeps_the_count_of_a_copy_off_standard_output() {
    let script = "COPY (SELECT 7 AS a) TO 'out.csv'; SELECT * FROM 'out.csv'";
    assert_eq!(run(&["-q", "-c", script]).rows(), "a\n7\n");
    assert_eq!(run(&["-c", script]).stdout, "count\n1\na\n7\n");
}

#[test]
fn a_reader_that_leaves_does_not_end_the_job() {
    let place = Place::new();
    let job = "SELECT * FROM range(1000000000000); COPY (SELECT 7 AS a) TO 'out.csv'";
    let mut running = Running::start(place.command().args(["-q", "-c", job]));
    assert_eq!(running.first_line(), "value");
    assert!(running.0.wait().unwrap().success());
    assert_eq!(place.read("out.csv"), "a\n7\n");
}

#[test]
fn a_window_keeps_the_order_of_its_rows() {
    let query = "SELECT array_to_string(array_agg(value) OVER (ORDER BY value DESC), ' ') AS a,
                        string_agg(value::TEXT, ' ') OVER (ORDER BY value DESC) AS s
                 FROM range(3) ORDER BY value";
    let script = format!("{query}; CREATE TABLE t AS {query}; SELECT * FROM t ORDER BY a DESC");
    let rows = "a,s\n2 1 0,2 1 0\n2 1,2 1\n2,2\n";
    assert_eq!(Place::new().run(&script).rows(), rows.repeat(2));
}
