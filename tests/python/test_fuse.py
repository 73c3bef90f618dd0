"""`fuse` returns exactly what Polars would."""

import operator
from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import event, given
from hypothesis import strategies as st

import binfuse.polars as bf

ROWS = 130
RNG = np.random.default_rng(1)
NAN, INF = float("nan"), float("inf")


def column(dtype, ordinary, awkward):
    picks = [RNG.choice(np.array(awkward if RNG.random() < 0.3 else ordinary, object)) for _ in range(ROWS)]
    return pl.Series(picks, dtype=dtype)


SMALL, HALVES = list(range(9)), [value / 2 for value in range(-4, 16)]
FRAME = pl.DataFrame(
    {
        "i8": column(pl.Int8, SMALL, [None, -128, 127, -1]),
        "u8": column(pl.UInt8, SMALL, [None, 255]),
        "i32": column(pl.Int32, SMALL, [None, -(2**31), 2**24 + 1]),
        "u32": column(pl.UInt32, SMALL, [2**32 - 1]),
        "i64": column(pl.Int64, SMALL, [None, -(2**63), 2**63 - 1, 2**53 + 1]),
        "u64": column(pl.UInt64, SMALL, [None, 2**64 - 1]),
        "f32": column(pl.Float32, HALVES, [None, NAN, -NAN, INF, -INF, -0.0, 0.1]),
        "f64": column(pl.Float64, HALVES, [None, NAN, -NAN, INF, -0.0, 0.1, 2.0**53, 5e-324]),
        "flag": column(pl.Boolean, [True, False], [None]),
        "word": column(pl.String, list("abcd"), [None, ""]),
        "size": column(pl.Enum(list("dcba")), list("abcd"), [None]),
        "day": column(pl.Date, [date(2020, 1, day) for day in range(1, 9)], [None]),
    }
)

integers = st.integers(-2, 9) | st.sampled_from([300, 2**31, 2**53 + 1, -(2**40)])
floats = st.sampled_from([*HALVES, 0.1, -0.0, NAN, INF, -INF, 2.0**53])
constants = st.one_of(integers.map(pl.lit), floats.map(pl.lit), st.sampled_from([pl.lit(3, pl.Int16), pl.lit(0.1, pl.Float32)]))
columns = st.sampled_from(FRAME.columns[:8]).map(lambda name: pl.col(name))
orders = st.sampled_from([operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne])
arithmetic = st.sampled_from([operator.add, operator.sub, operator.mul] * 3 + [operator.truediv, operator.floordiv])
words, days = st.sampled_from("abcd").map(pl.lit), st.dates(date(2020, 1, 1), date(2020, 1, 9)).map(pl.lit)


def chain(branches, default):
    built = pl
    for condition, result in branches:
        built = built.when(condition).then(result)
    return built.otherwise(default)


def apply(function, *operands):
    return function(*operands)


@st.composite
def ladders(draw, subjects, results):
    others = [(pl.col("word"), words), (pl.col("size"), words), (pl.col("day"), days)]
    subject, limits = draw(st.tuples(subjects, st.sampled_from([st.integers(0, 9).map(pl.lit), floats.map(pl.lit), constants])) | st.sampled_from(others))
    tests = st.one_of(
        st.builds(apply, orders, st.just(subject), limits),
        st.builds(subject.is_between, limits, limits, st.sampled_from(["both", "left", "right", "none"])),
        st.builds(lambda low, high: (subject >= low) & (subject < high), limits, limits),
    )
    return chain(draw(st.lists(st.tuples(tests, results), min_size=3, max_size=6)), draw(results | st.none()))


def conditions(values):
    simple = st.one_of(st.builds(apply, orders, values, values), st.just(pl.col("flag")), values.map(pl.Expr.is_null), values.map(pl.Expr.is_not_null))
    both = st.builds(apply, st.sampled_from([operator.and_, operator.or_, pl.all_horizontal]), simple, simple)
    return simple | both | simple.map(operator.invert)


def larger(values):
    return st.one_of(
        st.builds(apply, arithmetic, values, values),
        st.builds(apply, arithmetic, values, values),
        st.builds(chain, st.lists(st.tuples(conditions(values), values), min_size=1, max_size=3), values | st.none()),
        ladders(columns, integers.map(pl.lit)),
        ladders(columns, floats.map(pl.lit)),
        ladders(values, values),
        st.builds(pl.Expr.cast, values, st.sampled_from([pl.Float64, pl.Float32, pl.Int64])),
        st.builds(apply, st.sampled_from([operator.neg, abs, pl.Expr.max, lambda x: x.alias("other")]), values),
        values.map(lambda x: bf.lookup(x, [0, 3], [0.5, 2.0])),
    )


numbers = st.recursive(columns | columns | constants, larger, max_leaves=8)


def bits(series):
    if not series.dtype.is_float():
        return series.to_list()
    return [repr(value) for value in series]


@given(larger(numbers) | ladders(numbers, words) | conditions(numbers))
def test_fuse_changes_nothing(expr):
    try:
        expected = FRAME.select(expr).to_series()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return
    fused = FRAME.lazy().select(bf.fuse(expr))
    event(f"fused: {':fused(' in fused.explain()}")
    found = fused.collect(engine="in-memory").to_series()
    assert (found.name, found.dtype, bits(found)) == (expected.name, expected.dtype, bits(expected))


x = pl.col("f64")


@pytest.mark.parametrize(
    ("expr", "left_to_polars"),
    [
        (chain([(x < limit, limit) for limit in range(256)], -1), []),
        (chain([(pl.col("word") <= word, pl.lit(word * 2)) for word in "abc"], None), []),
        (chain([(x.is_between(limit, limit + 1), x * limit + 1) for limit in (1, 3, 5)], 0), []),
        (pl.col("f32") * chain([(pl.col("i8") < limit, limit / 10) for limit in (1, 3, 5)], 0.9), []),
        (pl.when(x > 0, pl.col("flag")).then(bf.interp(-x, [0, 1], [0, 1]) * pl.col("i32")).otherwise(0), []),
        (bf.bucketize(x.sqrt(), [1]) * (x / 3) + 1, ["sqrt", " / "]),
    ],
)
def test_what_is_absorbed(expr, left_to_polars):
    query = FRAME.lazy().select(bf.fuse(expr))
    plan = query.explain()
    assert plan.count(":fused(") == 1
    assert [part for part in ["sqrt", " / ", " * ", " + ", "when("] if part in plan] == left_to_polars
    assert bits(query.collect().to_series()) == bits(FRAME.select(expr).to_series())
