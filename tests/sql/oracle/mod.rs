//! The search functions against exact arithmetic, over every pair of comparable types.
//!
//! The oracle counts edges one by one, and shares no code with the product.

mod interp;
mod values;

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::OffsetBuffer;
use arrow::compute::{cast, concat_batches, take};
use arrow::datatypes::{DataType, Field, Int64Type};
use binfuse_datafusion::functions::{self as f, Closed, RangeEnd, Side};
use datafusion::common::ScalarValue;
use datafusion::prelude::{Expr, col, lit};
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng, rngs::StdRng};
use rstest::rstest;

use crate::session::{Mode, Session};
use values::{Meaning, generate, with_nulls};

const ROWS: usize = 150;

const NUMBERS: &str = "Int8; Int16; Int32; Int64; UInt8; UInt16; UInt32; UInt64; Float16; Float32; Float64; \
    Decimal32(9, 2); Decimal64(18, 3); Decimal128(38, 2); Decimal128(20, -2); Decimal128(38, 0); Decimal256(76, 31); \
    Dictionary(Int16, Float32)";
const MACHINE_NUMBERS: &str = "Int8; Int32; UInt64; Int64; Float32; Float64";
const LOCAL_TIMES: &str =
    "Date32; Date64; Timestamp(s); Timestamp(ms); Timestamp(µs); Timestamp(ns)";
const INSTANTS: &str =
    r#"Timestamp(s, "UTC"); Timestamp(ms, "Asia/Tokyo"); Timestamp(ns, "-05:00")"#;
const TIMES_OF_DAY: &str = "Time32(s); Time32(ms); Time64(µs); Time64(ns)";
const DURATIONS: &str = "Duration(s); Duration(ms); Duration(µs); Duration(ns)";
const TEXT: &str = "Utf8; LargeUtf8; Utf8View; Dictionary(Int16, Utf8)";
const BYTES: &str = "Binary; LargeBinary; BinaryView; FixedSizeBinary(3)";
const STRUCTS: &str = r#"Struct("a": Int8, "b": Utf8, "c": Float32); Struct("a": Float16, "b": Utf8View, "c": Decimal128(38, 2));
    Struct("a": UInt8, "b": Dictionary(Int16, Utf8), "c": Int64)"#;

pub fn list_of(values: ArrayRef) -> ListArray {
    let item = Arc::new(Field::new_list_field(values.data_type().clone(), true));
    ListArray::new(
        item,
        OffsetBuffer::from_lengths([values.len()]),
        values,
        None,
    )
}

fn pick(values: &dyn Array, positions: impl IntoIterator<Item = usize>) -> ArrayRef {
    take(
        values,
        &UInt32Array::from_iter_values(positions.into_iter().map(|at| at as u32)),
        None,
    )
    .unwrap()
}

fn numbers(values: impl IntoIterator<Item = usize>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(
        values.into_iter().map(|value| value as i64),
    ))
}

/// One table and the calls on it, each with the answer that it should give for a value.
struct Trial<'r> {
    rng: &'r mut StdRng,
    columns: Vec<(String, ArrayRef)>,
    x: Vec<Option<Meaning>>,
    calls: Vec<(Expr, Vec<Option<i64>>)>,
}

impl Trial<'_> {
    /// A list as a literal or, in some layout, as a column.
    fn list(&mut self, values: ArrayRef) -> Expr {
        let (size, list) = (values.len() as i32, list_of(values));
        let item = list.iter().next().flatten().unwrap().data_type().clone();
        let item = Arc::new(Field::new_list_field(item, true));
        let layout = match self.rng.random_range(0..8) {
            0 => DataType::List(item),
            1 => DataType::LargeList(item),
            2 => DataType::ListView(item),
            3 if size > 0 => DataType::FixedSizeList(item, size),
            _ => return lit(ScalarValue::List(Arc::new(list))),
        };
        let repeated = match self.rng.random() {
            true => pick(&cast(&list, &layout).unwrap(), [0; ROWS]),
            false => cast(&pick(&list, [0; ROWS]), &layout).unwrap(),
        };
        self.columns
            .push((format!("list{}", self.columns.len()), repeated));
        col(&self.columns.last().unwrap().0)
    }

    fn expect(&mut self, call: Expr, answer: impl Fn(&Meaning) -> Option<usize>) {
        let answers = self
            .x
            .iter()
            .map(|x| answer(x.as_ref()?).map(|answer| answer as i64));
        self.calls.push((
            call.alias(format!("call{}", self.calls.len())),
            answers.collect(),
        ));
    }

    fn add_calls(&mut self, array: &ArrayRef, all: &[Meaning]) {
        let mut order: Vec<usize> = (0..all.len()).collect();
        order.sort_by(|a, b| all[*a].compare(&all[*b]));
        let count = |positions: &[usize], x: &Meaning, holds: fn(std::cmp::Ordering) -> bool| {
            positions
                .iter()
                .filter(|at| holds(all[**at].compare(x)))
                .count()
        };
        use std::cmp::Ordering as O;
        let x = || col("x");

        for (side, before, after) in [
            (
                Side::Left,
                O::is_lt as fn(O) -> bool,
                O::is_gt as fn(O) -> bool,
            ),
            (Side::Right, O::is_le, O::is_ge),
        ] {
            let edges = self.list(pick(array, order.clone()));
            self.expect(f::searchsorted(edges, x(), side), |x| {
                Some(count(&order, x, before))
            });
            let (edges, sorter) = (
                self.list(array.clone()),
                self.list(numbers(order.iter().copied().rev())),
            );
            self.expect(
                f::searchsorted_by(edges, x(), side, Some(sorter), true),
                |x| Some(count(&order, x, after)),
            );
        }

        order.retain(|at| !all[*at].has_nan());
        let (closed, before) = *[
            (Closed::Right, O::is_lt as fn(O) -> bool),
            (Closed::Left, O::is_le),
        ]
        .choose(self.rng)
        .unwrap();
        let edges = self.list(pick(array, order.clone()));
        self.expect(f::bucketize(x(), edges.clone(), closed), |x| {
            Some(count(&order, x, before))
        });
        let labels = self.list(numbers(0..=order.len()));
        self.expect(f::cut(x(), edges.clone(), labels, closed), |x| {
            (!x.has_nan()).then(|| count(&order, x, before))
        });
        if let [first, ref inner @ .., last] = order[..] {
            let labels = self.list(numbers(0..=inner.len()));
            let is_inside = |x: &Meaning| {
                !x.has_nan() && all[first].compare(x).is_le() && all[last].compare(x).is_ge()
            };
            self.expect(f::cut(x(), edges.clone(), labels, closed), |x| {
                is_inside(x).then(|| count(inner, x, before))
            });
        }
        let values = self.list(numbers(0..order.len()));
        self.expect(f::lookup(x(), edges, values, None), |x| {
            count(&order, x, O::is_le)
                .checked_sub(1)
                .filter(|_| !x.has_nan())
        });

        order.dedup_by(|a, b| all[*a].compare(&all[*b]).is_eq());
        let ranges: &[[usize; 2]] = order.as_chunks().0;
        let (end, reaches) = *[
            (RangeEnd::Included, O::is_ge as fn(O) -> bool),
            (RangeEnd::Excluded, O::is_gt),
        ]
        .choose(self.rng)
        .unwrap();
        let [starts, ends] =
            [0, 1].map(|side| self.list(pick(array, ranges.iter().map(|range| range[side]))));
        let values = self.list(numbers(0..ranges.len()));
        self.expect(f::lookup(x(), starts, values, Some((ends, end))), |x| {
            let holds = |[start, end]: &[usize; 2]| {
                all[*start].compare(x).is_le() && reaches(all[*end].compare(x))
            };
            ranges.iter().position(holds).filter(|_| !x.has_nan())
        });
    }
}

#[rstest]
#[case::numbers(NUMBERS, Mode::Fused)]
#[case::numbers_unfused(MACHINE_NUMBERS, Mode::Unfused)]
#[case::numbers_on_a_gpu("Int32; UInt64; Float16; Float32; Float64", Mode::Gpu)]
#[case::booleans("Boolean", Mode::Fused)]
#[case::local_times(LOCAL_TIMES, Mode::Fused)]
#[case::instants(INSTANTS, Mode::Fused)]
#[case::times_of_day(TIMES_OF_DAY, Mode::Fused)]
#[case::durations(DURATIONS, Mode::Fused)]
#[case::text(TEXT, Mode::Fused)]
#[case::bytes(BYTES, Mode::Fused)]
#[case::structs(STRUCTS, Mode::Fused)]
#[tokio::test]
async fn searches_are_exact(#[case] types: &str, #[case] mode: Mode) {
    let types: Vec<DataType> = types
        .split(';')
        .map(|name| name.trim().parse().unwrap())
        .collect();
    let session = Session::new(mode).single_threaded();
    let rng = &mut StdRng::seed_from_u64(crate::session::seed());
    for (x_type, edge_type) in types
        .iter()
        .flat_map(|x| types.iter().map(move |edge| (x, edge)))
    {
        let skipped = rng.random_range(0..9);
        let (x, meanings) = generate(x_type, skipped + ROWS, rng);
        let x = with_nulls(&x, rng).slice(skipped, ROWS);
        let meanings =
            (0..ROWS).map(|row| x.is_valid(row).then(|| meanings[skipped + row].clone()));
        let (edges, edge_meanings) = generate(
            edge_type,
            *[0, 1, 5, 20, 20, 70, 70].choose(rng).unwrap(),
            rng,
        );
        let mut trial = Trial {
            x: meanings.collect(),
            columns: vec![("x".to_owned(), x)],
            calls: Vec::new(),
            rng,
        };
        trial.add_calls(&edges, &edge_meanings);
        trial.calls.shuffle(trial.rng);
        // A software driver takes seconds to compile a kernel with all of them.
        if mode == Mode::Gpu && crate::session::gpu() == binfuse::Device::Wgpu {
            trial.calls.truncate(2);
        }

        let columns: Vec<_> = trial
            .columns
            .iter()
            .map(|(name, column)| (name.as_str(), column.clone()))
            .collect();
        session.set_table(&columns, &[0, trial.rng.random_range(1..ROWS)]);
        let calls: Vec<_> = trial.calls.iter().map(|(call, _)| call.clone()).collect();
        let batches = session
            .ctx
            .table("t")
            .await
            .unwrap()
            .select(calls)
            .unwrap()
            .collect()
            .await;
        let batches = batches.unwrap_or_else(|error| panic!("{x_type} in {edge_type}: {error}"));
        let found = concat_batches(&batches[0].schema(), &batches).unwrap();
        for (found, (call, expected)) in found.columns().iter().zip(&trial.calls) {
            for (row, found) in found.as_primitive::<Int64Type>().iter().enumerate() {
                assert_eq!(
                    found, expected[row],
                    "{x_type} in {edge_type}: {call} at {:?}",
                    trial.x[row]
                );
            }
        }
    }
    assert_eq!(session.gpu_rows() > 0, mode == Mode::Gpu);
}
