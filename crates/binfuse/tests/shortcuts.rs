//! The quick paths of the evaluator, on the data that each is for and at its borders.

#![allow(clippy::unwrap_used)]

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field, Int16Type, Int64Type};
use binfuse::expression::Builder;
use binfuse::{Evaluator, Expression, Function, Input, Placement, Result, Side, lists};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng, rngs::StdRng};

fn search(x: ArrayRef, edges: Input, side: Side) -> Result<Vec<usize>> {
    let function = Function::SearchSorted {
        side,
        descending: false,
        index_type: DataType::Int64,
    };
    let call = Expression::call(function, &[x.data_type(), edges.array().data_type()])?;
    let (rows, inputs) = (x.len(), [Input::Column(x), edges]);
    let found = Evaluator::default().evaluate(&call, &inputs, rows, &Placement::default())?;
    let found = found[0].as_primitive::<Int64Type>().values();
    Ok(found.iter().map(|count| *count as usize).collect())
}

fn shared(edges: impl Array + 'static) -> Input {
    Input::Scalar(lists::of(Arc::new(edges)).unwrap())
}

/// Half of the values are edges.
fn check_against_bisection<T: Ord + Clone>(
    mut draw: impl FnMut() -> T,
    as_array: impl Fn(Vec<T>) -> ArrayRef,
) {
    for len in [1, 30, 3000] {
        let mut edges: Vec<T> = (0..len).map(|_| draw()).collect();
        let x: Vec<T> = (0..1500)
            .flat_map(|at| [draw(), edges[at % len].clone()])
            .collect();
        edges.sort();
        for (side, is_before) in [
            (Side::Left, T::lt as fn(&T, &T) -> bool),
            (Side::Right, T::le),
        ] {
            let expected = x
                .iter()
                .map(|x| edges.partition_point(|edge| is_before(edge, x)));
            let found = search(as_array(x.clone()), shared(as_array(edges.clone())), side);
            assert_eq!(found.unwrap(), expected.collect::<Vec<_>>(), "{len} edges");
        }
    }
}

#[test]
fn text_that_shares_starts_at_many_depths() {
    let mut rng = StdRng::seed_from_u64(1);
    let parts = [
        "",
        "\0",
        "a",
        "ab",
        "é",
        "/products/",
        "/products/by-number/",
        "\u{10ffff}",
    ];
    for (start, depth) in [("", 3), ("x", 3), ("https://example.com", 5), ("", 30)] {
        let mut draw = || {
            let kinds = rng.random_range(1..=parts.len());
            let chosen =
                (0..depth).map(|_| *parts[parts.len() - kinds..].choose(&mut rng).unwrap());
            start.to_owned() + &chosen.collect::<String>()
        };
        check_against_bisection(&mut draw, |text| Arc::new(StringViewArray::from(text)));
        check_against_bisection(&mut draw, |text| {
            Arc::new(DictionaryArray::<Int16Type>::from_iter(
                text.iter().map(String::as_str),
            ))
        });
    }
}

#[test]
fn integers_of_128_bits_in_clusters_and_around_64() {
    let mut rng = StdRng::seed_from_u64(2);
    let (low, high) = (i128::from(i64::MIN), i128::from(i64::MAX));
    for centres in [
        &[0][..],
        &[low, 0, high],
        &[-1 << 120, 0, 1 << 70, 1 << 125],
    ] {
        check_against_bisection(
            || {
                centres.choose(&mut rng).unwrap()
                    + (rng.random_range(-3..=3) << (rng.random_range(0..3) * 20))
            },
            |values| Arc::new(Decimal128Array::from(values)),
        );
    }
    let x = Arc::new(Decimal128Array::from(vec![
        -1 << 64,
        low,
        5,
        high,
        (1 << 64) + 5,
    ]));
    let found = search(
        x,
        shared(Decimal128Array::from(vec![low + 2, 5, high - 1])),
        Side::Right,
    );
    assert_eq!(found.unwrap(), [0, 0, 2, 3, 3]);
}

#[test]
fn one_edge_out_of_order_is_found_wherever_it_is() {
    for at in [1, 65_535, 65_536, 65_537, 139_999] {
        let edges = (0..140_000).map(|edge| if edge == at { edge - 2 } else { edge });
        let (x, edges) = (
            Arc::new(Int32Array::from(vec![1])),
            Int32Array::from_iter_values(edges),
        );
        let error = search(x, shared(edges), Side::Left)
            .unwrap_err()
            .to_string();
        assert!(error.contains(&format!("position {at} ")), "{error}");
    }
}

#[test]
fn lists_per_row_are_refused_just_when_one_is_out_of_order() {
    let mut rng = StdRng::seed_from_u64(3);
    let item = Arc::new(Field::new_list_field(DataType::Int32, true));
    let mut outcomes = [0; 2];
    for round in 0..2000 {
        let lengths: Vec<usize> = (0..4).map(|_| rng.random_range(0..3)).collect();
        let items: Vec<i32> = (0..lengths.iter().sum())
            .map(|_| rng.random_range(0..3))
            .collect();
        let values = Arc::new(Int32Array::from(items.clone()));
        let offsets = OffsetBuffer::<i32>::from_lengths(lengths.clone());
        let mut starts = offsets[..4].to_vec();
        let edges: ArrayRef = if round % 2 == 0 {
            Arc::new(ListArray::new(item.clone(), offsets, values, None))
        } else {
            let moved = rng.random_range(0..4);
            starts[moved] = rng.random_range(0..=items.len() - lengths[moved]) as i32;
            let sizes = lengths.iter().map(|len| *len as i32).collect();
            Arc::new(ListViewArray::new(
                item.clone(),
                starts.clone().into(),
                sizes,
                values,
                None,
            ))
        };
        let lists = starts
            .iter()
            .zip(&lengths)
            .map(|(start, len)| &items[*start as usize..][..*len]);
        let count = |list: &[i32]| {
            list.is_sorted()
                .then(|| list.partition_point(|edge| *edge < 1))
        };
        let expected: Option<Vec<usize>> = lists.map(count).collect();
        outcomes[usize::from(expected.is_some())] += 1;
        let found = search(
            Arc::new(Int32Array::from(vec![1; 4])),
            Input::Column(edges),
            Side::Left,
        );
        assert_eq!(found.ok(), expected, "{items:?} at {starts:?}, {lengths:?}");
    }
    assert!(outcomes.iter().all(|count| *count > 300));
}

#[test]
fn a_choice_of_views_keeps_text_from_both_sides() {
    let text = |side: &str| -> Vec<_> {
        (0..100)
            .map(|row| (row % 7 > 0).then(|| side.repeat(row % 20)))
            .collect()
    };
    let (a, b, mask) = (
        text("a"),
        text("bc"),
        (0..100).map(|row| Some(row % 3 == 0)),
    );
    let arrays: [ArrayRef; 3] = [
        Arc::new(BooleanArray::from_iter(mask)),
        Arc::new(StringViewArray::from(a.clone())),
        Arc::new(StringViewArray::from(b.clone())),
    ];
    let mut builder = Builder::default();
    let nodes = [0, 1, 2].map(|at| builder.input(at, arrays[at].data_type().clone()));
    let choice = builder.case(&[(nodes[0], nodes[1])], nodes[2]).unwrap();
    let (expression, inputs) = (builder.finish(&[choice]).0, arrays.map(Input::Column));
    let found = Evaluator::default().evaluate(&expression, &inputs, 100, &Placement::default());
    let found = found.unwrap().swap_remove(0);
    found.to_data().validate_full().unwrap();
    let expected = (0..100).map(|row| if row % 3 == 0 { &a[row] } else { &b[row] }.as_deref());
    assert!(found.as_string_view().iter().eq(expected));
}
