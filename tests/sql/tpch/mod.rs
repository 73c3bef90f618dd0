//! Neither registering binfuse nor its own session changes an answer of TPC-H.

mod data;

use crate::compat::text;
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

/// Its decimal literals are exact, so they are given to stock DataFusion as decimals.
#[tokio::test]
async fn binfuses_own_session_gives_the_same_rows() {
    let stock = Session::new(Mode::Stock);
    let own = binfuse_sql::Session::new(Default::default()).unwrap();
    stock
        .query("SET datafusion.sql_parser.parse_float_as_decimal = true")
        .await;
    data::register(0.01, &[&stock.ctx, own.context()]);
    for number in 1..=22 {
        // Division by a literal stays with floats.
        let query = data::query(number).replace("/ 7.0", "/ 7");
        let statement = &own.split(&query).unwrap()[0];
        let rows = own.execute(statement, &Default::default()).await.unwrap();
        let found = datafusion::physical_plan::common::collect(rows)
            .await
            .unwrap();
        assert_eq!(
            text(&found),
            text(&[stock.query(&query).await]),
            "query {number}"
        );
    }
}
