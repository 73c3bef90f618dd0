//! The 22 TPC-H queries with and without binfuse. Registering it should slow none of them.

#[path = "../tests/sql/tpch/data.rs"]
mod data;

use std::time::{Duration, Instant};

use datafusion::prelude::SessionContext;

const SCALE: f64 = 0.3;
const ROUNDS: usize = 21;

/// The sessions take turns, so that drift in the machine's speed falls on both alike.
#[tokio::main]
async fn main() {
    let (stock, mut fused) = (SessionContext::new(), SessionContext::new());
    binfuse_datafusion::register(&mut fused).unwrap();
    data::register(SCALE, &[&stock, &fused]);
    println!("| Query | Stock ms | binfuse ms | Median ratio | Plan |\n|---|---|---|---|---|");
    for number in 1..=22 {
        let query = data::query(number);
        let mut rounds = Vec::new();
        for round in 0..ROUNDS {
            let mut times = [Duration::ZERO; 2];
            for turn in [round % 2, 1 - round % 2] {
                let started = Instant::now();
                [&stock, &fused][turn]
                    .sql(&query)
                    .await
                    .unwrap()
                    .collect()
                    .await
                    .unwrap();
                times[turn] = started.elapsed();
            }
            rounds.push(times.map(|time| time.as_secs_f64() * 1e3));
        }
        let median = |measure: fn(&[f64; 2]) -> f64| {
            let mut all: Vec<f64> = rounds.iter().map(measure).collect();
            all.sort_by(f64::total_cmp);
            all[ROUNDS / 2]
        };
        let plan = fused
            .sql(&query)
            .await
            .unwrap()
            .into_optimized_plan()
            .unwrap();
        println!(
            "| {number} | {:.1} | {:.1} | {:.3} | {} |",
            median(|times| times[0]),
            median(|times| times[1]),
            median(|times| times[1] / times[0]),
            if plan.to_string().contains("fused(") {
                "fused"
            } else {
                "not fused"
            },
        );
    }
}
