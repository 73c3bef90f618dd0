//! The plan node that merges batches for a GPU.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, StringArray};
use arrow::datatypes::Int64Type;
use binfuse_datafusion::Settings;
use datafusion::execution::memory_pool::{GreedyMemoryPool, MemoryPool};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::prelude::{SessionConfig, SessionContext};
use futures::StreamExt;
use rstest::rstest;

use crate::session::{Mode, Session, gpu};

const BATCH: usize = 1000;
const ROWS: usize = 64 * BATCH;

/// `id` counts the rows, and `x` jumps about and has nulls.
fn fill(session: Session) -> Session {
    let numbers = || 0..ROWS as i64;
    let x = numbers().map(|id| (id % 11 > 0).then_some(id * 7919 % 1000));
    let text = numbers().map(|id| (id % 7).to_string());
    let columns: [(_, ArrayRef); 3] = [
        ("id", Arc::new(Int64Array::from_iter_values(numbers()))),
        ("x", Arc::new(Int64Array::from_iter(x))),
        ("s", Arc::new(StringArray::from_iter_values(text))),
    ];
    session.set_table(&columns, &(0..ROWS).step_by(BATCH).collect::<Vec<_>>());
    session
}

fn session(mode: Mode) -> Session {
    fill(Session::new(mode).single_threaded())
}

/// A metric of the node, as `EXPLAIN ANALYZE` prints it.
async fn metric(session: &Session, query: &str, name: &str) -> String {
    let plan = session.query(&format!("EXPLAIN ANALYZE {query}")).await;
    let plan = plan.column(1).as_string::<i32>().value(0);
    let line = plan.lines().find(|line| line.contains("GpuExec")).unwrap();
    let value = line.split_once(&format!(" {name}=")).unwrap().1;
    value.split([',', ']']).next().unwrap().to_owned()
}

#[rstest]
#[case::projection("SELECT s, bucketize(x, [10, 500]), id FROM t")]
#[case::several_outputs("SELECT bucketize(x, [10, 500]), cut(x, [7], ['a', 'b']), s FROM t")]
#[case::filter("SELECT s, id FROM t WHERE bucketize(x, [10, 500]) = 1 AND s <> '3'")]
#[case::groups("SELECT bucketize(x, [10, 500]) AS b, count(*) FROM t GROUP BY b ORDER BY b")]
#[case::sums("SELECT s, sum(bucketize(x, [10, 500])), max(id) FROM t GROUP BY s ORDER BY s")]
#[case::top("SELECT id, bucketize(x, [10, 500]) AS b FROM t ORDER BY b DESC, id LIMIT 70")]
#[case::subquery("SELECT bucketize(x, (SELECT array_agg(id ORDER BY id) FROM t)) FROM t")]
#[case::list_per_row("SELECT searchsorted([id % 5, 300, id + 300], x) FROM t")]
#[tokio::test]
async fn merged_batches_give_the_same_rows_in_order(#[case] query: &str) {
    let (cpu, gpu) = (session(Mode::Fused), session(Mode::Gpu));
    assert!(gpu.query(query).await == cpu.query(query).await);
    assert!(gpu.gpu_rows() > ROWS as u64 / 2);
    assert_eq!(gpu.gpu_rows(), gpu.program_rows());
    assert!(gpu.plan(query).await.contains("GpuExec"));
    assert!(!cpu.plan(query).await.contains("GpuExec"));
}

#[tokio::test]
async fn partitions_and_orders_known_through_a_call_survive() {
    let [cpu, gpu] = [Mode::Fused, Mode::Gpu].map(|mode| fill(Session::new(mode)));
    for query in [
        "SELECT bucketize(x, [5]) AS b, id FROM t WHERE bucketize(x, [5]) = 0 ORDER BY b, id",
        "SELECT bucketize(x, [5, 9]) AS b, sum(id) FROM t GROUP BY ROLLUP (b) ORDER BY b, 2",
        "SELECT DISTINCT bucketize(x, [5, 9]) AS b FROM t ORDER BY b LIMIT 2",
        "SELECT b.id, bucketize(a.x, [9]) FROM t a JOIN t b ON a.id = b.x ORDER BY 1",
    ] {
        assert!(gpu.query(query).await == cpu.query(query).await, "{query}");
    }
    assert!(gpu.gpu_rows() > 0);
}

#[tokio::test]
async fn rows_and_time_are_reported_for_each_device() {
    let session = session(Mode::Gpu);
    let numbers = "SELECT bucketize(x, [10, 500]) FROM t";
    assert_eq!(metric(&session, numbers, "gpu_rows").await, "64.00 K");
    assert_eq!(metric(&session, numbers, "cpu_rows").await, "0");
    assert_ne!(metric(&session, numbers, "gpu_time").await, "0ns");
    // Groups of 1, 1, 2, 4, 8, 16 and 32 batches.
    assert_eq!(metric(&session, numbers, "merged_batches").await, "7");
    let text = "SELECT bucketize(s, ['3']) FROM t";
    assert_eq!(metric(&session, text, "cpu_rows").await, "64.00 K");
    assert_eq!(metric(&session, text, "gpu_rows").await, "0");
}

#[tokio::test]
async fn a_limit_ends_the_work_early() {
    let session = session(Mode::Gpu);
    let query = "SELECT id FROM t WHERE bucketize(x, [10, 500]) = 1 LIMIT 10";
    assert_eq!(session.query(query).await.num_rows(), 10);
    assert_eq!(session.gpu_rows(), BATCH as u64);
}

#[tokio::test]
async fn an_error_comes_after_the_batches_before_it_and_not_from_a_branch_not_taken() {
    let session = session(Mode::Gpu);
    let failing = "SELECT bucketize(1000 / (id - 7500), [0]) FROM t";
    let frame = session.ctx.sql(failing).await.unwrap();
    let batches: Vec<_> = frame.execute_stream().await.unwrap().collect().await;
    assert_eq!(batches.iter().position(Result::is_err), Some(7));

    let guarded = "SELECT count(*) FROM t WHERE CASE WHEN s LIKE '9%' THEN \
                   upper(cut(1000 / (id - 7500), [0], ['a', 'b'])) ELSE 'A' END = 'A'";
    let count = session.query(guarded).await;
    assert_eq!(
        count.column(0).as_primitive::<Int64Type>().value(0),
        ROWS as i64
    );
}

#[rstest]
#[tokio::test]
async fn the_memory_pool_is_kept_to_and_repaid(#[values(1, 200_000, 1 << 30)] limit: usize) {
    let pool = Arc::new(GreedyMemoryPool::new(limit));
    let runtime = RuntimeEnvBuilder::new().with_memory_pool(pool.clone());
    let config = SessionConfig::new().with_option_extension(Settings::new(gpu()));
    let mut ctx = SessionContext::new_with_config_rt(config, runtime.build_arc().unwrap());
    binfuse_datafusion::register(&mut ctx).unwrap();
    let session = fill(Session { ctx }.single_threaded());
    let query = "SELECT bucketize(x, [10, 500]), id FROM t";
    assert_eq!(session.query(query).await.num_rows(), ROWS);

    // The query is cancelled halfway, by dropping its stream.
    let frame = session.ctx.sql(query).await.unwrap();
    let mut stream = frame.execute_stream().await.unwrap();
    for _ in 0..20 {
        stream.next().await.unwrap().unwrap();
    }
    assert_eq!(pool.reserved() > 0, limit > 1);
    drop(stream);
    assert_eq!(pool.reserved(), 0);
    assert!(session.gpu_rows() <= (ROWS + 32 * BATCH) as u64);
}

#[tokio::test]
async fn window_weight_runs_on_the_named_device() {
    let session = session(Mode::Gpu);
    let query = "SELECT window_weight('boxcar') OVER (PARTITION BY s ORDER BY id) FROM t";
    assert_eq!(session.query(query).await.num_rows(), ROWS);
    assert_eq!(session.gpu_rows(), ROWS as u64);
}

#[test]
fn queries_from_many_threads_share_the_device() {
    std::thread::scope(|scope| {
        for edge in 0..8 {
            scope.spawn(move || {
                let query = format!("SELECT bucketize(x, [{edge}, 500]) FROM t");
                let (cpu, gpu) = (session(Mode::Fused), session(Mode::Gpu));
                let runtime = tokio::runtime::Builder::new_current_thread().build();
                let is_same = async { gpu.query(&query).await == cpu.query(&query).await };
                assert!(runtime.unwrap().block_on(is_same));
                assert_eq!(gpu.gpu_rows(), ROWS as u64);
            });
        }
    });
}
