//! The 22 TPC-H queries in stock DataFusion, with `register`, and in binfuse's own session. Neither
//! the planner nor the session's checks should slow them.

#[path = "../tests/sql/tpch/data.rs"]
mod data;

use std::time::Instant;

use binfuse_sql::{Options, Parameters, Session};
use datafusion::prelude::SessionContext;
use futures::TryStreamExt;

const SCALE: f64 = 0.3;
const ROUNDS: usize = 9;
const TABLES: &str = "nation region part supplier partsupp customer orders lineitem";

/// Integer arithmetic that fuses. Only binfuse's own session checks it for overflow.
const ARITHMETIC: [&str; 2] = [
    "SELECT sum(l_orderkey * 3 + l_partkey * 5 - l_suppkey * 7 + l_linenumber) FROM lineitem",
    "SELECT sum((l_orderkey + l_partkey) * (l_suppkey - l_linenumber) + l_partkey * l_linenumber) FROM lineitem",
];

enum Engine {
    DataFusion(SessionContext),
    Own(Session),
}

impl Engine {
    fn context(&self) -> &SessionContext {
        match self {
            Self::DataFusion(ctx) => ctx,
            Self::Own(session) => session.context(),
        }
    }

    /// In milliseconds.
    async fn time(&self, query: &str) -> f64 {
        let started = Instant::now();
        let rows = match self {
            Self::DataFusion(ctx) => ctx.sql(query).await.unwrap().execute_stream().await,
            Self::Own(session) => {
                let statement = &session.split(query).unwrap()[0];
                session.execute(statement, &Parameters::default()).await
            }
        };
        rows.unwrap().try_collect::<Vec<_>>().await.unwrap();
        started.elapsed().as_secs_f64() * 1e3
    }
}

/// The median time of each. They take turns, so that drift in the machine's speed falls on all alike.
async fn medians<const N: usize>(engines: &[Engine; N], query: &str) -> [f64; N] {
    let mut times = [[0.0; ROUNDS]; N];
    for (round, turn) in (0..ROUNDS * N).map(|step| (step / N, (step + step / N) % N)) {
        times[turn][round] = engines[turn].time(query).await;
    }
    times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    })
}

async fn compare(title: &str, engines: &[Engine; 3]) {
    println!(
        "\n| {title} | Stock ms | `register` ms | Own session ms | Own / `register` |\n|---|--:|--:|--:|--:|"
    );
    let mut logarithms = [0.0; 3];
    for number in 1..=22 {
        let times @ [stock, registered, own] = medians(engines, &data::query(number)).await;
        println!(
            "| {number} | {stock:.1} | {registered:.1} | {own:.1} | {:.3} |",
            own / registered
        );
        (0..3).for_each(|at| logarithms[at] += times[at].ln());
    }
    let [stock, registered, own] = logarithms.map(|sum| (sum / 22.0).exp());
    println!(
        "| Geometric mean | {stock:.1} | {registered:.1} | {own:.1} | {:.3} |",
        own / registered
    );
}

/// All three have the same size of batch.
fn engines() -> [Engine; 3] {
    let own = Session::new(Options::default()).unwrap();
    let config = datafusion::prelude::SessionConfig::new()
        .with_batch_size(own.context().copied_config().batch_size());
    let [stock, mut registered] = [(); 2].map(|()| SessionContext::new_with_config(config.clone()));
    binfuse_datafusion::register(&mut registered).unwrap();
    [
        Engine::DataFusion(stock),
        Engine::DataFusion(registered),
        Engine::Own(own),
    ]
}

#[tokio::main]
async fn main() {
    let in_memory = engines();
    data::register(SCALE, &in_memory.each_ref().map(Engine::context));
    compare("In memory", &in_memory).await;

    let (folder, from_files) = (tempfile::tempdir().unwrap(), engines());
    for table in TABLES.split(' ') {
        let path = format!("{}/{table}.parquet", folder.path().display());
        in_memory[0]
            .time(&format!(
                "COPY {table} TO '{path}' OPTIONS ('format.compression' 'snappy')"
            ))
            .await;
        for engine in &from_files {
            engine
                .time(&format!(
                    "CREATE EXTERNAL TABLE {table} STORED AS PARQUET LOCATION '{path}'"
                ))
                .await;
        }
    }
    compare("From Parquet", &from_files).await;

    println!(
        "\n| Arithmetic | Stock ms | `register` ms | Own session ms | The same, unfused |\n|---|--:|--:|--:|--:|"
    );
    for query in ARITHMETIC {
        let [stock, registered, own] = medians(&in_memory, query).await;
        in_memory[2].time("SET binfuse.fuse = false").await;
        let [_, _, unfused] = medians(&in_memory, query).await;
        in_memory[2].time("SET binfuse.fuse = true").await;
        println!("| `{query}` | {stock:.2} | {registered:.2} | {own:.2} | {unfused:.2} |");
    }
}
