//! TPC-H tables and queries, from `tpchgen`.

use std::fmt::{Display, Write};
use std::sync::Arc;

use arrow::csv::ReaderBuilder;
use arrow::datatypes::{DataType, Field, Schema};
use datafusion::datasource::MemTable;
use datafusion::prelude::SessionContext;
use tpchgen::csv::*;
use tpchgen::generators::*;

/// The values that the TPC-H specification validates each query with.
const PARAMETERS: [&str; 22] = [
    "90",
    "15,BRASS,EUROPE",
    "BUILDING,1995-03-15",
    "1993-07-01",
    "ASIA,1994-01-01",
    "1994-01-01,0.06,24",
    "FRANCE,GERMANY",
    "BRAZIL,AMERICA,ECONOMY ANODIZED STEEL",
    "green",
    "1993-10-01",
    "GERMANY,0.0001",
    "MAIL,SHIP,1994-01-01",
    "special,requests",
    "1995-09-01",
    "1996-01-01",
    "Brand#45,MEDIUM POLISHED,49,14,23,45,19,3,36,9",
    "Brand#23,MED BOX",
    "300",
    "Brand#12,Brand#23,Brand#34,1,10,20",
    "forest,1994-01-01,CANADA",
    "SAUDI ARABIA",
    "13,31,23,29,30,18,17",
];

pub fn query(number: usize) -> String {
    let template = tpchgen::q_and_a::queries::query(number as i32).unwrap();
    let mut query = template
        .replace("day (3)", "day")
        .replace("revenue:s", "revenue");
    let values: Vec<_> = PARAMETERS[number - 1].split(',').collect();
    for (position, value) in values.iter().enumerate().rev() {
        query = query.replace(&format!(":{}", position + 1), value);
    }
    // Query 15 makes a view, reads it and drops it.
    match query.split(';').map(str::trim).collect::<Vec<_>>()[..] {
        [view, select, _, ..] => format!(
            "{}) {select}",
            view.replacen("create view", "with", 1)
                .replacen(") as", ") as (", 1)
        ),
        _ => query,
    }
}

fn column_type(name: &str) -> DataType {
    let ends_with_any = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    if ends_with_any(&["key", "size", "availqty", "shippriority", "linenumber"]) {
        DataType::Int64
    } else if ends_with_any(&["price", "acctbal", "cost", "quantity", "discount", "tax"]) {
        DataType::Decimal128(15, 2)
    } else if name.ends_with("date") {
        DataType::Date32
    } else {
        DataType::Utf8View
    }
}

fn table(header: &str, rows: impl Iterator<Item = impl Display>) -> Arc<MemTable> {
    let fields = header
        .split(',')
        .map(|name| Field::new(name, column_type(name), false));
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    let mut text = String::new();
    rows.for_each(|row| writeln!(text, "{row}").unwrap());
    let reader = ReaderBuilder::new(schema.clone())
        .with_batch_size(8192)
        .build(text.as_bytes());
    Arc::new(
        MemTable::try_new(schema, vec![reader.unwrap().map(Result::unwrap).collect()]).unwrap(),
    )
}

pub fn register(scale: f64, sessions: &[&SessionContext]) {
    macro_rules! tables {
        ($($name:literal: $generator:ident, $csv:ident;)*) => {
            [$(($name, table($csv::header(), $generator::new(scale, 1, 1).iter().map($csv::new)))),*]
        };
    }
    let tables = tables! {
        "nation": NationGenerator, NationCsv;
        "region": RegionGenerator, RegionCsv;
        "part": PartGenerator, PartCsv;
        "supplier": SupplierGenerator, SupplierCsv;
        "partsupp": PartSuppGenerator, PartSuppCsv;
        "customer": CustomerGenerator, CustomerCsv;
        "orders": OrderGenerator, OrderCsv;
        "lineitem": LineItemGenerator, LineItemCsv;
    };
    for (name, table) in tables {
        for session in sessions {
            session.register_table(name, table.clone()).unwrap();
        }
    }
}
