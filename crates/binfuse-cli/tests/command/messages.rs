//! Errors are worded for the person who wrote the statement.

use rstest::rstest;

use crate::place::Place;

#[rstest]
#[case::missing_file("SELECT * FROM 'absent.parquet'", "cannot read 'absent.parquet'")]
#[case::missing_table("SELECT * FROM absent", "table 'absent' not found")]
#[case::syntax("SELECT 1,\n  2 3 4", "Line: 2, Column: 5\n    2 3 4\n      ^")]
#[case::early_end("SELECT 1 +", "SELECT 1 +\n            ^")]
#[case::open_quote("SELECT 'a", "SELECT 'a\n         ^")]
#[case::expression("SELECT 'a' COLLATE de", "the expression Collate\n")]
#[case::clause(
    "SELECT * FROM range(1) PIVOT (sum(value) FOR value IN (0))",
    "the clause Pivot\n"
)]
#[case::misplaced_window(
    "SELECT 1 FROM range(1) WHERE rank() OVER () > 1",
    "to filter on one, use QUALIFY\n"
)]
#[case::types(
    "SELECT sum('a')",
    "planning: No function matches the given name and argument types 'sum(Utf8)'"
)]
#[case::memory(
    "SET datafusion.runtime.memory_limit = '1M'; SELECT array_agg(value) FROM range(1000000)",
    "raise --memory-limit"
)]
#[case::parameter("SELECT $day", "the parameter $day was given no value")]
fn an_error_names_its_cause_and_nothing_else(#[case] script: &str, #[case] cause: &str) {
    let outcome = Place::new().run(script);
    for noise in ["bug", "Internal", " { ", "Span(", "ParserError", "CSV"] {
        assert!(!outcome.stderr.contains(noise), "{}", outcome.stderr);
    }
    outcome.fails_with(&[cause]);
}

#[test]
fn show_functions_lists_ours() {
    let listed = Place::new().run("SHOW FUNCTIONS").rows();
    let names = "searchsorted bucketize cut lookup interp where if_else window_at window_weight window_series abs";
    for name in names.split(' ') {
        assert!(listed.contains(&format!("\n{name},")), "{name}");
    }
    let one = Place::new().run("SHOW FUNCTIONS LIKE 'cut'").rows();
    assert!(
        one.lines().count() == 2 && one.contains("cut(x, edges, labels[, closed])"),
        "{one}"
    );
}
