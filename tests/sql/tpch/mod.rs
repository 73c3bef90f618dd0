//! Registering binfuse changes no answer of TPC-H.

mod data;

use crate::session::{Mode, Session};

#[tokio::test]
async fn all_22_queries_give_the_same_answers() {
    let [stock, fused] =
        [Mode::Stock, Mode::Fused].map(|mode| Session::new(mode).single_threaded());
    data::register(0.01, &[&stock.ctx, &fused.ctx]);
    for number in 1..=22 {
        let query = data::query(number);
        let expected = stock.query(&query).await;
        assert!(expected.num_rows() > 0, "query {number} tests nothing");
        assert_eq!(fused.query(&query).await, expected, "query {number}");
    }
    assert!(fused.plan(&data::query(12)).await.contains("fused("));
}
