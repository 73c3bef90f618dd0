"""binfuse.polars in each context, and with each type."""

import copy
import gc
import pickle
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import polars.selectors as cs
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal, assert_series_equal

import binfuse
import binfuse.polars as bf

x, g = pl.col("x"), pl.col("g")
FRAME = pl.DataFrame(
    {"g": [1, 1, 2, 2, 2], "x": [5.0, 20.0, -1.0, None, 15.0], "i": [0, 1, 2, 3, 9]}
)


@pytest.fixture(params=["eager", "in-memory", "streaming"])
def run(request):
    """Applies a query to a frame with one of the engines."""
    if request.param == "eager":
        return lambda frame, query: query(frame)
    return lambda frame, query: query(frame.lazy()).collect(engine=request.param)


def values(expr, **columns):
    return pl.DataFrame(columns).select(expr).to_series().to_list()


def plugin_calls(frame, expr):
    return frame.lazy().select(expr).explain().count(":fused(")


@pytest.mark.parametrize(
    ("expr", "dtype", "expected"),
    [
        (bf.searchsorted([0, 15], "x", side="right"), pl.UInt32, [1, 2, 0, None, 2]),
        (
            bf.searchsorted([0, 15, 9], x, sorter=[1, 2, 0], descending=True, dtype=pl.Int8),
            pl.Int8,
            [2, 0, 3, None, 0],
        ),
        (bf.bucketize(x, np.array([0, 15])), pl.UInt32, [1, 2, 0, None, 1]),
        (bf.cut(x, [0, 15], ["b", "a", "b"]), pl.Enum(["b", "a"]), ["a", "b", "b", None, "a"]),
        (
            bf.lookup(x, [0, 15], pl.Series([1, None], dtype=pl.Int16)),
            pl.Int16,
            [1, None, None, None, None],
        ),
        (
            bf.lookup(x, [0, 15], ["a", "b"], ends=[5, 20], closed="left"),
            pl.String,
            [None, None, None, None, "b"],
        ),
        (bf.interp(x, [0, 20], [0, 1], outside="null"), pl.Float64, [0.25, 1.0, None, None, 0.75]),
        (bf.where(x > 5, x, 0), pl.Float64, [0.0, 20.0, 0.0, 0.0, 15.0]),
        (
            bf.where(pl.col("i") < 5, x * bf.window_at("hann", "i", 5), -1),
            pl.Float64,
            [0.0, 10.0, -1.0, None, -1.0],
        ),
        (x * bf.window("bartlett", dtype=pl.Float32), pl.Float64, [0.0, 10.0, -1.0, None, 0.0]),
    ],
)
def test_functions(run, expr, dtype, expected):
    assert FRAME.lazy().select(expr).collect_schema() == {"x": dtype}
    assert_series_equal(run(FRAME, lambda f: f.select(expr))["x"], pl.Series("x", expected, dtype))
    assert run(FRAME.clear(), lambda f: f.select(expr)).schema == {"x": dtype}


def test_contexts(run):
    bins = bf.bucketize(x, [0, 15])
    assert run(FRAME, lambda f: f.filter(bins == 1))["x"].to_list() == [5.0, 15.0]
    assert run(FRAME, lambda f: f.group_by(g).agg(bins).sort(g))["x"].to_list() == [
        [1, 2],
        [0, None, 1],
    ]
    assert run(FRAME, lambda f: f.group_by(bins).len().sort(x))["len"].to_list() == [1, 1, 2, 1]
    assert run(FRAME, lambda f: f.select(bf.window("triang").over(g, order_by=-pl.col("i"))))[
        "window"
    ].to_list() == [0.5, 0.5, 0.5, 1, 0.5]
    inner = pl.concat_list(x, -x).list.eval(bf.bucketize(pl.element(), [0]))
    assert run(FRAME.head(1), lambda f: f.select(inner))["x"].to_list() == [[1, 0]]
    many = run(FRAME, lambda f: f.select(bf.bucketize(cs.numeric() * 2, [2]).name.suffix("_bin")))
    assert many.row(1, named=True) == {"g_bin": 0, "x_bin": 1, "i_bin": 0}


def test_edges_from_a_column_a_group_or_each_row(run):
    edges = pl.col("i").cast(pl.Float32) * 2
    assert run(FRAME, lambda f: f.select(bf.searchsorted(edges, x)))["x"].to_list() == [
        3,
        5,
        0,
        None,
        4,
    ]
    assert run(FRAME, lambda f: f.select(bf.searchsorted(edges, x).over(g)))["x"].to_list() == [
        2,
        2,
        0,
        None,
        2,
    ]
    assert run(FRAME, lambda f: f.group_by(g).agg(bf.searchsorted("i", 2)).sort(g))[
        "literal"
    ].to_list() == [2, 0]
    assert run(FRAME, lambda f: f.select(bf.searchsorted(x.drop_nulls().sort(), x)))[
        "x"
    ].to_list() == [1, 3, 0, None, 2]
    assert run(FRAME, lambda f: f.select(bf.searchsorted(pl.col("i").implode(), x)))[
        "x"
    ].to_list() == [4, 5, 0, None, 5]
    per_row = pl.concat_list("i", pl.col("i") + 10)
    for lists in (per_row, per_row.list.to_array(2)):
        assert run(FRAME, lambda f, lists=lists: f.select(bf.searchsorted(lists, x)))[
            "x"
        ].to_list() == [
            1,
            2,
            0,
            None,
            1,
        ]
    constant = FRAME.with_columns(e=pl.lit(7))
    assert run(constant, lambda f: f.select(bf.searchsorted("e", x)))["x"].to_list() == [
        0,
        5,
        0,
        None,
        5,
    ]


def test_a_scalar_keeps_its_nanoseconds():
    assert pl.select(bf.bucketize(pd.Timestamp(1), [pd.Timestamp(0)])).to_dicts() == [
        {"literal": 1}
    ]


def test_literals_broadcast(run):
    assert (
        run(FRAME, lambda f: f.with_columns(b=bf.bucketize(20, [0, 15])))["b"].to_list() == [2] * 5
    )
    assert (
        run(FRAME, lambda f: f.with_columns(c=pl.lit(3)).select(bf.bucketize("c", [0])))[
            "c"
        ].to_list()
        == [1] * 5
    )
    assert run(FRAME, lambda f: f.select(bf.bucketize(x.max(), [0, 15])))["x"].to_list() == [2]
    assert run(FRAME, lambda f: f.select(bf.window("hann", n=3)))["window"].to_list() == [0, 1, 0]


def test_slices_and_uneven_chunks(run):
    rows = 300_000
    rng = np.random.default_rng(1)
    a, b = (
        pl.Series(rng.integers(0, 99, rows + 9)).set(pl.Series(rng.random(rows + 9) < 0.1), None)
        for _ in range(2)
    )
    a = pl.concat([a[1:2], a[2:70], a[70 : rows + 1]], rechunk=False)
    b = pl.concat([b[7:1000], b[1000 : rows + 7]], rechunk=False)
    found = run(
        pl.DataFrame({"a": a, "b": b}),
        lambda f: f.select(bf.where(pl.col("a") > 9, bf.bucketize("b", range(99)), "a")),
    )
    assert_series_equal(found["b"], b.zip_with((a > 9).fill_null(False), a), check_names=False)


@pytest.mark.parametrize(
    ("dtype", "low", "middle", "high"),
    [
        (pl.Int8, -128, 0, 127),
        (pl.UInt64, 0, 2**63, 2**64 - 1),
        (pl.Int128, -(2**127), 2**100, 2**127 - 1),
        (pl.UInt128, 1, 2**127, 2**128 - 1),
        (pl.Float16, -1.5, 0.0, 2.5),
        (pl.Decimal(38, 0), Decimal(1), Decimal(10**30), Decimal(10**30 + 1)),
        (pl.String, "", "a long string, not inlined", "é"),
        (pl.Binary, b"\0", b"a", b"\xff"),
        (pl.Categorical, "a", "b", "c"),
        (pl.Enum(["z", "é;", "a"]), "z", "é;", "a"),
        (pl.Date, date(1, 1, 1), date(2020, 1, 1), date(9999, 1, 1)),
        (
            pl.Datetime("ms", "Asia/Tokyo"),
            *(datetime(2020, 1, day, tzinfo=UTC) for day in (1, 2, 3)),
        ),
        (pl.Time, time(1), time(2), time(3)),
        (pl.Duration("ns"), timedelta(-1), timedelta(0), timedelta(1)),
        (
            pl.Struct({"a": pl.UInt128, "b": pl.Enum(["z", "a"])}),
            {"a": 1, "b": "z"},
            {"a": 1, "b": "a"},
            {"a": 2, "b": "z"},
        ),
    ],
    ids=str,
)
def test_types_as_keys_and_as_values(dtype, low, middle, high):
    column = pl.Series("x", [low, high, None, middle, low], dtype)[1:]
    edges = pl.Series([low, middle], dtype=dtype)
    frame = column.to_frame()
    assert frame.select(bf.searchsorted(edges, x, side="right"))["x"].to_list() == [2, None, 2, 1]
    assert frame.select(bf.searchsorted(edges, x.implode()))["x"].to_list() == [[2, None, 1, 0]]
    expected = pl.Series("x", [middle, None, middle, low], dtype)
    assert_series_equal(frame.select(bf.lookup(x, edges, edges))["x"], expected)
    assert_series_equal(frame.select(bf.lookup(x.implode(), edges, edges))["x"], expected.implode())
    assert_series_equal(
        frame.select(bf.lookup(x, binfuse.Edges(edges), pl.lit(edges)))["x"], expected
    )


def test_nested_and_null_types():
    lists, arrays = pl.Series([[1], None]), pl.Series([[1, 2], [3, 4]], dtype=pl.Array(pl.Int8, 2))
    assert values(bf.cut(x, [0], lists), x=[0, 1]) == [[1], None]
    assert values(bf.cut(x, [0], arrays), x=[1]) == [[3, 4]]
    assert pl.select(x=arrays).select(bf.bucketize(x, [2])).schema == {"x": pl.Array(pl.UInt32, 2)}
    assert values(bf.bucketize(x, [2]), x=arrays[1:]) == [[1, 1]]
    assert values(bf.bucketize(x, [2]), x=[None]) == [None]
    assert values(bf.bucketize(x, [2]), x=[[None]]) == [[None]]
    assert values(bf.cut(x, [2], [None, None]), x=[1]) == [None]
    assert values(bf.cut(x, [0, 1], [1, None, 2.5]), x=[0, 1, 2]) == [1.0, None, 2.5]
    assert values(bf.bucketize(x, [False]), x=[True]) == [1]


def test_an_enum_meets_text_in_its_own_order():
    sizes = pl.Series(["small", "large"], dtype=pl.Enum(["small", "medium", "large"]))
    assert values(bf.searchsorted(["small", "medium"], x), x=sizes) == [0, 2]
    assert values(bf.searchsorted(sizes, x), x=["medium"]) == [1]
    with pytest.raises(ValueError, match="'huge' is no member"):
        values(bf.searchsorted(["huge"], x), x=sizes)
    with pytest.raises(pl.exceptions.ComputeError, match="'huge' is no member"):
        values(bf.searchsorted(sizes, x), x=["huge"])
    with pytest.raises(TypeError, match="edges is Int64"):
        values(bf.searchsorted([1], x), x=sizes)
    with pytest.raises(
        pl.exceptions.ComputeError, match=r"'small' at position 1 .* follows 'large'"
    ):
        values(bf.searchsorted(["large", "small"], x), x=sizes)
    with pytest.raises(
        pl.exceptions.ComputeError, match="ends at 'large' and the next starts at 'large';"
    ):
        values(bf.lookup(x, sizes, [1, 2], ends=["large", "large"], closed="both"), x=sizes)
    with pytest.raises(ValueError, match=r"'small' at position 1 .* follows 'large'"):
        binfuse.Edges(sizes.reverse())


@pytest.mark.parametrize("labels", [255, 256, 257, 70_000])
def test_many_labels(labels):
    names = [f"bin {at}" for at in range(labels)]
    found = pl.select(bf.cut(pl.lit(10**6), range(labels - 1), names)).to_series()
    assert (found.dtype, found[0]) == (pl.Enum(names), names[-1])


F32 = pl.Series([0.7], dtype=pl.Float32)
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("edges", "column", "right"),
    [
        ([2**63, 2**63 + 1], [2**63 - 1], 0),
        ([-1, 2**63], [2**63 - 1], 1),
        ([2.0**53 + 4], [2**53 + 3], 0),
        ([1, 2.5], [2], 1),
        ([-5, 100, 300], pl.Series([200], dtype=pl.UInt8), 2),
        (np.array([0.7]), F32, 0),
        ([0.7], F32, 1),
        (binfuse.Edges([0.7]), F32, 1),
        ([9.99], [Decimal("9.99")], 1),
        ([Decimal("1.004")], [Decimal("1.00")], 0),
        ([datetime(1970, 1, 1, 0, 0, 1, 500)], pl.Series([1000], dtype=pl.Datetime("ms")), 0),
        ([1, 2, float("nan")], [-float("nan")], 3),
        ([0.0, -0.0, 1.0], [0.0], 2),
        ([], [7], 0),
        ([0, 2**63 + 1], pl.Series([2**63], dtype=pl.UInt64), 1),
        ([0, 10**25], [1e24], 1),
        ([np.int64(0), 1.5], [1], 1),
        ([np.float32(0.5), 1.00000001], [1], 1),
        ([np.float64(0.7)], F32, 0),
        ([0, Decimal("1.5")], [1], 1),
        ([0.5, Decimal("1.00000000000000000001")], [1], 1),
        (np.array(["2020-01-01T00:00:01"], "M8[s]"), [datetime(2020, 1, 1, 0, 0, 1)], 1),
        (binfuse.Edges(np.array(["2020-01", "2020-02"], "M8[M]")), [date(2020, 1, 31)], 1),
        (np.array([1, 2], "m8[h]"), [timedelta(minutes=90)], 1),
        ([np.datetime64("2020"), np.datetime64("2020-01-01T06")], [date(2020, 1, 1)], 1),
        ([date(2020, 1, 1), datetime(2020, 1, 1, 6)], [datetime(2020, 1, 1, 3)], 1),
        ([pd.Timestamp.min, pd.Timestamp.max], [datetime(2020, 1, 1)], 1),
        ([pd.Timestamp(0, tz="Asia/Tokyo"), pd.Timestamp(1, tz="UTC")], [EPOCH], 1),
        ([pd.Timedelta(0), pd.Timedelta(1)], [timedelta(0)], 1),
        (binfuse.Edges(np.array(["a", "c"])), ["b"], 1),
        (binfuse.Edges(np.array(["a", "c"], object)), ["b"], 1),
        (binfuse.Edges(np.array(["a", "c"], "T")), ["b"], 1),
        (binfuse.Edges(np.array([b"a", b"c"])), [b"b"], 1),
        (binfuse.Edges(pa.array(["a", "c"])), ["b"], 1),
        (pl.Series([0, 10, 20])[1:], [15], 1),
        (pl.Series(["pear", "fig"], dtype=pl.Categorical).reverse(), ["kiwi"], 1),
    ],
)
def test_comparison_is_exact(edges, column, right):
    assert values(bf.searchsorted(edges, x, side="right"), x=column) == [right]


@pytest.mark.parametrize(
    ("dtype", "value", "xp", "expected"),
    [(pl.Float16, 1000, [0.0, 100000.0], 0.01), (pl.Float32, 0, [-1e39, 1e39], 0.5)],
)
def test_interp_keeps_its_points_in_float64(dtype, value, xp, expected):
    for points in (xp, binfuse.Edges(xp)):
        found = values(bf.interp(x, points, [0, 1]), x=pl.Series([value]).cast(dtype))
        assert found == [pytest.approx(expected, rel=1e-15)]


def test_where():
    assert values(bf.where("c", 1, 2), c=[float("nan"), -0.0, None]) == [1, 2, 2]
    assert values(bf.where("c", pl.lit(1, pl.UInt8), 300), c=[False]) == [300]
    assert values(bf.where("c", x, None), c=[True, False], x=[2**53 + 1, 1]) == [2**53 + 1, None]
    assert values(bf.where("c", x, pl.lit("none")), c=[True, False], x=["a", "b"]) == ["a", "none"]
    guarded = bf.where(x < 3, bf.window_at("hann", x, 3), x.abs() / 2)
    assert pl.DataFrame({"x": [1, 1, 8]}).select(guarded.over(pl.lit(1)))["x"].to_list() == [
        1,
        1,
        4,
    ]
    assert (
        values(
            bf.fuse(pl.when(x != "x").then(bf.bucketize(x.cast(pl.Int64), [5])).otherwise(0)),
            x=["7"] + ["x"] * 9,
        )
        == [1] + [0] * 9
    )


i, ok, hann = pl.col("i"), pl.col("ok"), bf.window_at("hann", "i", 3)
SIZES = pl.Series(["small", "large"], dtype=pl.Enum(["small", "large"]))
#: Only the second row is bad.
FLAWED = pl.DataFrame(
    {
        "ok": [True, None, True, True],
        "i": [1, 9, 0, 1],
        "size": ["large", "huge", "small", "small"],
        "edges": [[0, 2], [2, 0], [0, 2], [-1, 0]],
        "xs": [[1], [1], [], [5, -5]],
    }
)


@pytest.mark.parametrize(
    ("branch", "other", "expected"),
    [
        (hann / 2, 7, [0.5, 7, 0, 0.5]),
        (hann // 1 + hann, 7, [2, 7, 0, 2]),
        (hann, pl.lit(7, pl.Int128), [1, 7, 0, 1]),
        (bf.where(i == 0, 5, hann / 2), 7, [0.5, 7, 5, 0.5]),
        (bf.bucketize(hann / 2, [0.25]), 7, [1, 7, 0, 1]),
        (bf.bucketize(hann, pl.concat_list(i - 1)), 7, [1, 7, 1, 1]),
        (bf.bucketize("size", SIZES), 7, [1, 7, 0, 0]),
        (bf.bucketize(pl.concat_list("size"), SIZES), None, [[1], None, [0], [0]]),
        (bf.bucketize("xs", "edges"), None, [[1], None, [], [2, 0]]),
        (bf.cut("i", "edges", ["a", "b", "c"]), pl.lit("a"), ["b", "a", "a", "c"]),
        (bf.cut(1, "edges", ["a", "b", "c"]), pl.lit("a"), ["b", "a", "b", "c"]),
        (copy.deepcopy(bf.window_at("hann", "i", 3)), 7, [1, 7, 0, 1]),
        (pickle.loads(pickle.dumps(hann / 2)), 7, [0.5, 7, 0, 0.5]),
    ],
)
def test_where_fails_only_on_rows_that_it_chooses(run, branch, other, expected):
    for choice in (bf.where(ok, branch, other), bf.where(ok.is_null(), other, branch)):
        for expr in (choice, choice.over(i > 0)):
            found = run(FLAWED, lambda f, expr=expr: f.select(expr))
            assert found.to_series().to_list() == expected
    nowhere = run(FLAWED, lambda f: f.select(bf.where(i < 0, branch, other)))
    assert nowhere.to_series().to_list() == [expected[1]] * 4
    with pytest.raises(pl.exceptions.ComputeError):
        run(FLAWED, lambda f: f.select(bf.where(i > 0, branch, other)))


def test_a_call_in_two_branches_runs_on_the_rows_of_both():
    choice = bf.where(i == 0, hann / 2, bf.where(bf.bucketize(i, [1]) == 0, hann / 4, 7))
    assert FLAWED.select(choice)["i"].to_list() == [0.25, 7, 0, 0.25]


@pytest.mark.parametrize(
    "call", [hann, bf.bucketize("size", SIZES), bf.bucketize("i", "edges")], ids=range(3)
)
def test_a_filter_or_join_guards_the_filter_after_it(run, call):
    assert len(run(FLAWED, lambda f: f.filter(ok).filter(call >= 0))) == 3
    joined = FLAWED.lazy().join(pl.LazyFrame({"i": [0, 1]}), on="i")
    assert len(joined.filter(call >= 0).collect()) == 3


def test_random_values_are_drawn_as_often_as_in_polars(run):
    frame, drawn = pl.select(x=pl.int_range(1000)), x.shuffle()
    half = bf.bucketize(drawn, [499])

    def share(expr):
        return run(frame, lambda f: f.select(bf.fuse(expr))).to_series().mean()

    assert 0.4 < share(bf.bucketize(drawn - drawn, [0])) < 0.6
    assert 0.4 < share(half != half) < 0.6
    assert 0.4 < share(bf.bucketize(x.rank("random") // 1000, [-1]) * (half == half * 1)) < 0.6
    assert share(drawn.is_between(250, 749)) == 0.5
    assert share(bf.where(drawn < 500, bf.window_at("boxcar", x, 1000) / 1, 0).is_null()) == 0


@pytest.mark.parametrize(
    ("expr", "name"),
    [
        (bf.where(i > 1, x, 0), "x"),
        (bf.where(i > 1, 1, x), "literal"),
        (bf.where(i > 1, x.alias("y") + 1, 0), "y"),
        (bf.searchsorted("i", 2), "literal"),
        (bf.window("hann"), "window"),
        (bf.fuse(bf.window("hann") * x), "window"),
    ],
)
def test_names_are_known_before_the_frame_is(expr, name):
    assert [expr.meta.output_name(), *FRAME.select(expr).columns] == [name, name]


def test_nested_calls_are_one_plugin_call():
    fee = bf.where(
        x > 0,
        bf.lookup(x + 1, [0, 10], [0.1, 0.2]) * x,
        bf.interp(bf.bucketize("i", [2]), [0, 1], [0, 5]),
    )
    assert plugin_calls(FRAME, fee) == 1
    assert "when" not in FRAME.lazy().select(fee).explain()
    chain = pl.lit(-1)
    for threshold in range(5000, 0, -1):
        chain = bf.where(x < threshold, threshold, chain)
    assert plugin_calls(FRAME, chain) == 1
    assert FRAME.select(chain).to_series().to_list() == [6, 21, 1, -1, 16]


def test_streaming_keeps_predicate_pushdown(tmp_path):
    source, sink = tmp_path / "in.parquet", tmp_path / "out.parquet"
    pl.select(x=pl.int_range(500_000)).write_parquet(source)
    query = pl.scan_parquet(source).with_columns(b=bf.bucketize(x, [300_000])).filter(x >= 200_000)
    assert "SELECTION: " in query.explain() and "FILTER" not in query.explain()
    graph = query.show_graph(engine="streaming", plan_stage="physical", raw_output=True)
    assert "fused" in graph and "in-memory-map" not in graph and "columnar-function" not in graph
    query.sink_parquet(sink)
    assert pl.read_parquet(sink)["b"].sum() == 199_999


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: bf.bucketize(i, [0]), [0, 1, 1, 1, 1]),
        (lambda: bf.window_at("boxcar", i, 10), [1] * 5),
    ],
)
def test_a_plan_outlives_its_expression(make, expected):
    slow = i.map_batches(lambda column: (gc.collect(), column)[1], pl.Int64)
    running = FRAME.lazy().select(slow).select(make()).collect(background=True)
    assert running.fetch_blocking()["i"].to_list() == expected


def test_a_pickled_frame_runs_in_another_process(python):
    query = FRAME.lazy().select(
        bf.where(x > 0, bf.lookup(x / 2, binfuse.Edges([0, 10]), [1, 2]), 0).sum()
    )
    assert query.collect().item() == 4
    assert (
        python(
            "import pickle, sys; print(pickle.load(sys.stdin.buffer).collect().item())",
            pickle.dumps(query),
        )
        == "4"
    )


def test_edges_are_copied():
    source = np.array([0, 10])
    exprs = [
        bf.searchsorted(edges, x)
        for edges in (source, binfuse.Edges(source), binfuse.Edges(pl.Series(source)))
    ]
    source[:] = 99
    assert [values(expr, x=[5]) for expr in exprs] == [[1]] * 3


def test_a_column_of_edges_may_change_between_queries():
    source, expr = np.array([0, 10]), bf.searchsorted("edges", x, side="right")
    assert values(expr, edges=source, x=[5, 5]) == [1, 1]
    source[:] = 99
    assert values(expr, edges=source, x=[5, 5]) == [0, 0]


@pytest.mark.parametrize(
    ("make", "gpu_rows"),
    [
        (lambda gpu: bf.cut(x, [0], ["-", "+"], device=gpu), [5]),
        (lambda gpu: bf.where(x > 0, x, 0, device=gpu), [5]),
        (lambda gpu: bf.bucketize(bf.bucketize(x, [0], device=gpu), [0], device="cpu"), [5, 0]),
        (
            lambda gpu: bf.fuse(
                bf.bucketize(x, [0], device="cpu") + bf.bucketize(x, [9], device=gpu)
            ),
            [5, 0],
        ),
    ],
)
def test_a_named_gpu_runs_the_rows(monkeypatch, make, gpu_rows):
    from binfuse.polars import _resolve

    expected, plans, fused = FRAME.select(make("cpu")), [], _resolve._fused
    monkeypatch.setattr(_resolve, "_fused", lambda *given: plans.append(given[0]) or fused(*given))
    assert_frame_equal(FRAME.select(make("wgpu")), expected)
    assert [plan.gpu_rows for plan in plans] == gpu_rows
    with pytest.raises(pl.exceptions.ComputeError, match="cannot use the device cuda:99"):
        FRAME.select(make("cuda:99"))


def test_small_chunks_reach_a_named_gpu_as_one():
    chunked = pl.concat([FRAME] * 50, rechunk=False)
    # Without the second column, Polars itself would make a call for each chunk.
    found, expected = (
        chunked.select(bf.bucketize(x, [0, 15], device=device), g.cum_sum())["x"]
        for device in ("wgpu", "cpu")
    )
    assert_series_equal(found, expected)
    assert (found.n_chunks(), expected.n_chunks()) == (1, 50)


def test_a_missing_device_is_an_error_where_polars_does_the_work():
    with pytest.raises(RuntimeError, match="cannot use the device cuda:99"):
        FRAME.select(bf.where(x > 0, x, pl.lit("none"), device="cuda:99"))


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (
            lambda: bf.searchsorted(["a"], x),
            TypeError,
            "x of type Float64 with edges of type String",
        ),
        (lambda: bf.searchsorted([1], x, side="up"), ValueError, "side must be 'left' or 'right'"),
        (
            lambda: bf.searchsorted([1], x, dtype=pl.Float32),
            TypeError,
            "dtype must be an integer type",
        ),
        (lambda: bf.searchsorted([1, "a"], x), TypeError, "mixes types"),
        (lambda: bf.searchsorted([0.5, 2**53 + 1], x), TypeError, "no float equals"),
        (lambda: bf.searchsorted([2**53 + 1, 1e30], x), TypeError, "no float equals"),
        (
            lambda: bf.searchsorted([1], x.map_batches(lambda column: column, pl.Object)),
            TypeError,
            "Object",
        ),
        (lambda: bf.searchsorted([0.5, np.int64(2**53 + 1)], x), TypeError, "no float equals"),
        (lambda: bf.searchsorted([-1, 2**127], x), TypeError, "no 128-bit integer"),
        (lambda: bf.searchsorted([10**38, Decimal("0.1")], x), TypeError, "38 digits"),
        (lambda: bf.searchsorted([datetime(1, 1, 1), EPOCH], x), TypeError, "have a zone"),
        (lambda: bf.searchsorted([date(1, 1, 1), pd.Timestamp(1)], x), ValueError, "do not fit"),
        (lambda: bf.searchsorted(np.array([2**62], "M8[s]"), x), ValueError, "do not fit"),
        (lambda: bf.searchsorted(np.array([2**40], "M8[D]"), x), ValueError, "do not fit"),
        (lambda: bf.searchsorted(None, x), TypeError, "not None"),
        (lambda: bf.cut(x, [1], None), TypeError, "labels must be a sequence"),
        (lambda: bf.searchsorted(5, x), TypeError, "expected a sequence"),
        (lambda: bf.lookup(x, [1], [1], ends=[2]), ValueError, "closed must be given"),
        (
            lambda: bf.where(x.cast(pl.String), 1, 2),
            TypeError,
            "cond must be a boolean or a number",
        ),
        (lambda: bf.window("kaiser"), ValueError, "needs beta"),
        (lambda: bf.window("hann", n=-1), ValueError, "from 0 to 2"),
        (lambda: bf.window("hann", device="tpu"), ValueError, "unknown device"),
    ],
)
def test_errors_come_before_anything_runs(make, error, message):
    with pytest.raises(error, match=message):
        FRAME.lazy().select(make()).collect_schema()


@pytest.mark.parametrize(
    ("expr", "message"),
    [
        (bf.searchsorted([1, 3, 2], x), "2 at position 2 .* follows 3"),
        (bf.searchsorted([1, None], x), "null at position 1"),
        (bf.searchsorted(x.drop_nulls(), x), "must be sorted"),
        (bf.searchsorted(range(300), x, dtype=pl.UInt8), "too small"),
        (bf.window_at("hann", "i", 5), "below n = 5, not 9"),
    ],
)
def test_bad_values_are_errors(run, expr, message):
    with pytest.raises(pl.exceptions.ComputeError, match=message):
        run(FRAME, lambda f: f.select(expr))
