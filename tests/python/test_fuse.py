"""`fuse` returns exactly what Polars would."""

import contextlib
import itertools
import operator
from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import event, given, note
from hypothesis import strategies as st

import binfuse.polars as bf

ROWS = 130
RNG = np.random.default_rng(1)
NAN, INF = float("nan"), float("inf")


def column(dtype, ordinary, awkward):
    picks = [
        RNG.choice(np.array(awkward if RNG.random() < 0.3 else ordinary, object))
        for _ in range(ROWS)
    ]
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


def chain(branches, default):
    built = pl
    for condition, result in branches:
        built = built.when(condition).then(result)
    return built.otherwise(default)


class Generator:
    """Random expressions. Nested strategies would take Hypothesis minutes just to describe."""

    def __init__(self, random):
        self.pick = random.choice

    def any_of(self, *makers):
        return self.pick(makers)()

    def integer(self):
        return pl.lit(self.pick([*range(-2, 10)] * 3 + [300, 2**31, 2**53 + 1, -(2**40)]))

    def floating(self):
        return pl.lit(self.pick([*HALVES, 0.1, -0.0, NAN, INF, -INF, 2.0**53]))

    def constant(self):
        typed = [pl.lit(3, pl.Int16), pl.lit(0.1, pl.Float32), pl.lit(2.0, pl.Float64)]
        return self.any_of(self.integer, self.floating, lambda: self.pick(typed))

    def word(self):
        return pl.lit(self.pick("abcd"))

    def compare(self, left, right):
        return getattr(operator, self.pick(["lt", "le", "gt", "ge", "eq", "ne"]))(left, right)

    def ladder(self, depth, result):
        x, limit = self.pick(
            [(self.number(depth), limit) for limit in (self.integer, self.floating, self.constant)]
            * 2
            + [(pl.col("word"), self.word), (pl.col("size"), self.word)]
            + [(pl.col("day"), lambda: pl.lit(date(2020, 1, self.pick(range(1, 9)))))]
        )
        tests = [
            lambda: self.compare(x, limit()),
            lambda: x.is_between(limit(), limit(), self.pick(["both", "left", "right", "none"])),
            lambda: (x >= limit()) & (x < limit()),
        ]
        branches = [(self.any_of(*tests), result()) for _ in range(self.pick([3, 4, 6]))]
        return chain(branches, self.pick([result(), None]))

    def condition(self, depth):
        def simple():
            return self.any_of(
                lambda: self.compare(self.number(depth), self.number(0)),
                lambda: self.pick(
                    [pl.col("flag"), self.number(0).is_null(), self.number(0).is_not_null()]
                ),
            )

        join = self.pick([operator.and_, operator.or_, pl.all_horizontal])
        return self.any_of(simple, lambda: ~simple(), lambda: join(simple(), simple()))

    def number(self, depth):
        if depth == 0:
            return self.any_of(*[lambda: pl.col(self.pick(FRAME.columns[:8]))] * 2, self.constant)

        def part():
            return self.number(self.pick(range(depth)))

        arithmetic = getattr(
            operator, self.pick(["add", "sub", "mul"] * 3 + ["truediv", "floordiv"])
        )
        return self.any_of(
            *[lambda: arithmetic(part(), part())] * 4,
            lambda: chain(
                [(self.condition(depth - 1), part()) for _ in range(self.pick([1, 2]))], part()
            ),
            lambda: self.ladder(min(depth - 1, 1), self.pick([self.integer, self.floating, part])),
            lambda: part().cast(self.pick([pl.Float64, pl.Float32, pl.Int64])),
            lambda: self.pick([operator.neg, abs, pl.Expr.max, lambda x: x.alias("other")])(part()),
            lambda: bf.lookup(part(), [0, 3], [0.5, 2.0]),
        )

    def expression(self):
        return self.any_of(
            *[lambda: self.number(self.pick([2, 3, 4]))] * 4,
            lambda: self.ladder(1, self.word),
            lambda: self.condition(2),
        )


def bits(series):
    if not series.dtype.is_float():
        return series.to_list()
    return [repr(value) for value in series]


@given(st.randoms(use_true_random=True))
def test_fuse_changes_nothing(random):
    expr = Generator(random).expression()
    note(str(expr))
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
        (
            pl.col("f32") * chain([(pl.col("i8") < limit, limit / 10) for limit in (1, 3, 5)], 0.9),
            [],
        ),
        (
            pl.when(x > 0, pl.col("flag"))
            .then(bf.interp(-x, [0, 1], [0, 1]) * pl.col("i32"))
            .otherwise(0),
            [],
        ),
        (bf.bucketize(x.sqrt(), [1]) * (x / 3) + 1, ["sqrt", " / "]),
    ],
)
def test_what_is_absorbed(expr, left_to_polars):
    query = FRAME.lazy().select(bf.fuse(expr))
    plan = query.explain()
    assert plan.count(":fused(") == 1
    assert [
        part for part in ["sqrt", " / ", " * ", " + ", "when("] if part in plan
    ] == left_to_polars
    assert bits(query.collect().to_series()) == bits(FRAME.select(expr).to_series())


class OutsideWindow(Exception):
    pass


def guarded_tree(random, depth, made):
    """An expression with windows that fail on some rows, and the same as a function of a row."""
    name, limit = random.choice("ij"), random.choice([2, 3, 4])
    kinds = ["column", "window", "again"] + ["half", "sum", "search", "where", "where"] * depth
    kind = random.choice(kinds)
    if kind == "again" and made:
        return random.choice(made)
    if kind in ("column", "again"):
        return pl.col(name) * 1.0, operator.itemgetter(name)

    def sample(row):
        if row[name] > limit:
            raise OutsideWindow
        return 1

    if kind == "window":
        made.append((bf.window_at("boxcar", name, limit + 1), sample))
        return made[-1]
    (a, of_a), (b, of_b), (c, of_c) = (guarded_tree(random, depth - 1, made) for _ in range(3))
    made.append(
        {
            "half": (a / 2, lambda row: of_a(row) / 2),
            "sum": (a + b, lambda row: of_a(row) + of_b(row)),
            "search": (bf.interp(a, [0, 1024], [0, 1024]), of_a),
            "where": (bf.where(c < 2, a, b), lambda row: of_a(row) if of_c(row) < 2 else of_b(row)),
        }[kind]
    )
    return made[-1]


@given(st.randoms(use_true_random=True))
def test_only_chosen_rows_fail(random):
    expr, of_row = guarded_tree(random, 3, [])
    rows = []
    for i, j in itertools.product(range(6), repeat=2):
        with contextlib.suppress(OutsideWindow):
            rows.append((i, j, of_row({"i": i, "j": j})))
    frame = pl.DataFrame(rows, {"i": pl.Int64, "j": pl.Int64, "y": pl.Float64}, orient="row")
    assert frame.select(bf.fuse(expr)).to_series().to_list() == frame["y"].to_list()
