"""binfuse.array against NumPy and PyTorch."""

import bisect
import threading
import tracemalloc
from datetime import UTC, date, datetime
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_allclose, assert_array_equal

import binfuse
from binfuse import array

REALS = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "g"]
NUMBERS = [*REALS, "F", "D", "G"]
shapes = arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=4)
sides = st.sampled_from(["left", "right"])


def filled(dtype, shape):
    """Hypothesis cannot draw long doubles, so they get a little more than a double holds."""
    if dtype in "gG":
        return arrays.arrays("d" if dtype == "g" else "D", shape).map(
            lambda values: np.asarray(values * (1 + np.finfo("g").eps))
        )
    return arrays.arrays(dtype, shape)


@st.composite
def laid_out(draw, values):
    """The same values with other strides, alignment and byte order."""
    dtype = (
        values.dtype.newbyteorder()
        if draw(st.booleans()) and values.dtype.char not in "gG"
        else values.dtype
    )
    axes = draw(st.permutations(range(values.ndim)))
    steps = [draw(st.sampled_from([1, 1, -1, 2, -3])) for _ in axes]
    shape = [values.shape[axis] * abs(steps[axis]) for axis in axes]
    skipped = draw(st.sampled_from([0, 0, 1]))
    memory = np.zeros(int(np.prod(shape)) * dtype.itemsize + skipped, "u1")[skipped:]
    moved = (
        memory.view(dtype)
        .reshape(shape)
        .transpose(np.argsort(axes))[(*(slice(None, None, step) for step in steps), ...)]
    )
    moved[...] = values
    return moved


pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@given(st.data(), st.sampled_from([*NUMBERS, "M8[s]", "M8[D]", "m8[ns]"]), shapes, sides)
def test_searchsorted_is_numpys(data, dtype, shape, side):
    unsorted = data.draw(filled(dtype, st.integers(0, 40)))
    x = data.draw(filled(dtype, shape))
    if unsorted.size and x.size:
        x.flat[::2] = unsorted[: (x.size + 1) // 2]
    edges, x = np.sort(unsorted), data.draw(laid_out(x))
    expected = np.searchsorted(edges, x, side)
    assert_array_equal(
        array.searchsorted(data.draw(laid_out(edges)), x, side=side), expected, strict=True
    )
    sorter = data.draw(laid_out(np.argsort(unsorted).astype("u2")))
    assert_array_equal(
        array.searchsorted(unsorted, x, side=side, sorter=sorter, dtype="i1"), expected
    )
    assert_array_equal(
        array.bucketize(
            x, binfuse.Edges(unsorted, sorter), closed="left" if side == "right" else "right"
        ),
        expected,
    )
    other_side = "left" if side == "right" else "right"
    assert_array_equal(
        array.searchsorted(edges[::-1], x, side=other_side, descending=True), edges.size - expected
    )


def exact(value):
    if isinstance(value, np.floating):
        return (
            np.isnan(value),
            Fraction(*value.as_integer_ratio())
            if np.isfinite(value)
            else 0
            if np.isnan(value)
            else float(value),
        )
    return False, int(value)


@given(st.data(), st.sampled_from(REALS), st.sampled_from(REALS), sides)
def test_mixed_types_compare_exactly(data, edge_type, x_type, side):
    edges = np.sort(data.draw(filled(edge_type, st.integers(0, 9))))
    x = np.concatenate([data.draw(filled(x_type, 4)), edges.astype(x_type)])
    search = bisect.bisect_left if side == "left" else bisect.bisect_right
    assert array.searchsorted(edges, x, side=side).tolist() == [
        search(edges, exact(value), key=exact) for value in x
    ]


@given(
    st.data(),
    arrays.array_shapes(max_dims=2, min_side=0, max_side=3),
    st.integers(1, 80),
    st.sampled_from([0, 1, 5, 300]),
    sides,
)
def test_batches_are_pytorchs(data, outer, edge_count, value_count, side):
    rng = np.random.default_rng(data.draw(st.integers(0, 99)))
    edges, x = (
        rng.integers(0, 50, (*outer, count)).astype("f4") for count in (edge_count, value_count)
    )
    sorter = np.argsort(edges)
    expected = torch.searchsorted(
        *map(torch.tensor, (edges, x)), side=side, sorter=torch.tensor(sorter)
    ).numpy()
    assert_array_equal(
        array.searchsorted(
            data.draw(laid_out(edges)), data.draw(laid_out(x)), side=side, sorter=sorter
        ),
        expected,
    )
    assert_array_equal(
        array.searchsorted(torch.tensor(np.sort(edges)), torch.tensor(x), side=side), expected
    )


def test_times_in_different_units():
    days = np.array(["1000-01-01", "2020-01-01", "9999-01-01", "NaT"], "M8[D]")
    instants = np.array(["2019-12-31T23:59:59.999999999", "2020-01-01", "NaT"], "M8[ns]")
    assert array.searchsorted(days, instants, side="right").tolist() == [1, 2, 4]
    assert array.searchsorted(instants, days).tolist() == [0, 1, 2, 2]
    with pytest.raises(ValueError, match=r"9999-01-01 at position 1 .* follows NaT"):
        array.searchsorted(days[::-1], days)


UNITS = {"W": 604_800 * 10**18, "D": 86_400 * 10**18, "3s": 3 * 10**18, "2s": 2 * 10**18}
UNITS |= {"us": 10**12, "ns": 10**9, "as": 1}
counts = st.lists(st.integers(-9, 9) | st.integers(1 - 2**63, 2**63 - 1), max_size=5).map(sorted)


@given(counts, counts, st.sampled_from(list(UNITS)), st.sampled_from(list(UNITS)), sides)
def test_any_two_units_compare_exactly(edges, x, edge_unit, x_unit, side):
    search = bisect.bisect_left if side == "left" else bisect.bisect_right
    ticks = [edge * UNITS[edge_unit] for edge in edges]
    found = array.searchsorted(
        np.array([*edges, -(2**63)]).view(f"M8[{edge_unit}]"),
        np.array([*x, -(2**63)]).view(f"M8[{x_unit}]"),
        side=side,
    )
    of_nat = len(edges) + (side == "right")
    assert found.tolist() == [*(search(ticks, value * UNITS[x_unit]) for value in x), of_nat]


@pytest.mark.parametrize(
    ("edges", "x", "right"),
    [
        ([pd.Timestamp.min, pd.Timestamp.max], np.datetime64("2020", "us"), 1),
        (np.array([pd.Timestamp.min.asm8, pd.Timestamp.max.asm8]), np.datetime64("9999"), 2),
        ([pd.Timestamp(1), pd.Timestamp(2)], pd.Timestamp(1), 1),
        ([date(2020, 1, 1), datetime(2020, 1, 1, 6)], datetime(2020, 1, 1, 3), 1),
        (np.array(["2020-01"], "M8[M]"), np.datetime64("2019-12-26", "W"), 0),
        ([0, 2**63 + 1], 2**63, 1),
        ([-1, 2**63], np.uint64(2**63 - 1), 1),
        ([1, 10**25, 10**25 + 1], 10**25, 2),
        ([1.0, 1e25], 10**25, 1),
        ([0, 1j, 2], 1, 2),
        (pl.Series([-(2**100), 2**100], dtype=pl.Int128), 1j, 1),
    ],
)
def test_python_and_pandas_values_keep_every_digit(edges, x, right):
    assert array.searchsorted(edges, x, side="right") == right
    assert array.searchsorted(binfuse.Edges(edges), x, side="right") == right


python_numbers = st.lists(
    st.floats(allow_nan=False)
    | st.builds(lambda a, b, c: a * 2**b + c, *map(st.integers, (-1, 0, -2), (1, 200, 2))),
    max_size=6,
)


@given(python_numbers.map(sorted), python_numbers, st.sampled_from(["i8", "u8", "f8", "g"]))
def test_lists_of_python_numbers_compare_exactly(edges, x, dtype):
    x = x + edges
    assert array.searchsorted(edges, x).tolist() == [bisect.bisect_left(edges, at) for at in x]
    typed = np.array([0, 1, 2**53 + 1, 2**63 - 1]).astype(dtype)
    assert array.searchsorted(edges, typed).tolist() == [
        bisect.bisect_left(edges, int(at)) for at in typed
    ]


def test_edges_of_types_that_numpy_lacks():
    assert array.searchsorted(binfuse.Edges([Decimal("9.99")]), [9.99, 10]).tolist() == [0, 1]
    zoned = pl.Series([datetime(2020, 1, 1, tzinfo=UTC)])
    assert array.searchsorted(binfuse.Edges(zoned), zoned, side="right").tolist() == [1]
    for edges in (binfuse.Edges(zoned.to_list()), zoned, zoned.to_arrow()):
        with pytest.raises(TypeError, match="have a zone"):
            array.searchsorted(edges, np.datetime64("2021"))


def test_scalars():
    single = np.array([0.7], "f4")
    assert [
        array.searchsorted(single, value, side="right") for value in (0.7, np.float64(0.6999999), 1)
    ] == [1, 0, 1]
    assert array.searchsorted(single, 0.7) == 0 and array.searchsorted(single, np.float64(0.7)) == 1
    assert type(array.searchsorted([], 7)) is np.int64
    assert array.searchsorted([2**63 - 1], 2**63) == 1


def test_results_keep_the_memory_order():
    x = np.zeros((2, 3, 4)).transpose(1, 2, 0)
    assert array.searchsorted([1], x).strides == x.strides
    fortran = np.zeros((2, 3), order="F")
    assert [array.where(True, fortran, 0, order=order).flags.f_contiguous for order in "KCFA"] == [
        True,
        False,
        True,
        True,
    ]
    assert array.where(np.zeros((2, 3)), fortran, 0, order="A").flags.c_contiguous


@given(
    st.data(),
    arrays.mutually_broadcastable_shapes(num_shapes=3, min_side=0, max_side=4, max_dims=3),
)
def test_where_is_numpys(data, broadcast):
    dtypes = data.draw(
        st.tuples(*[st.sampled_from(NUMBERS)] * 3)
        | st.sampled_from([("?", "M8[s]", "M8[s]"), ("?", "U3", "U1")])
    )
    given = [
        data.draw(laid_out(data.draw(filled(dtype, shape))))
        for dtype, shape in zip(dtypes, broadcast.input_shapes, strict=True)
    ]
    if dtypes[1] in NUMBERS and data.draw(st.booleans()):
        given[2] = data.draw(st.sampled_from([True, 1, 0.1, 1j]))
    expected = np.where(*given)
    assert_array_equal(array.where(*given), expected, strict=True)
    out = data.draw(laid_out(np.zeros_like(expected)))
    assert array.where(*given, out=out) is out
    assert_array_equal(out, expected)


def test_large_arrays_and_overlapping_outputs():
    rng = np.random.default_rng(1)
    x = rng.integers(0, 1000, 700_001)
    edges = np.sort(x[:300])
    expected = np.searchsorted(edges, x[:-1])
    assert_array_equal(array.searchsorted(edges, x[:-1]), expected)
    assert_array_equal(array.searchsorted(edges, x[:-1], out=x[1:]), expected)
    expected = np.where(x % 2, x[::-1], 7)
    assert_array_equal(array.where(x % 2, x[::-1], 7, out=x), expected)


def test_inputs_are_neither_copied_nor_expanded():
    x, out = np.zeros((1000, 1000), "f4"), np.zeros((1000, 1000))
    tracemalloc.start()
    array.searchsorted([1], x, out=out.view("i8"))
    array.where(x[0], x.T, np.broadcast_to(np.float16(1), x.shape), out=out.view("f4")[:, ::2])
    assert tracemalloc.get_traced_memory()[1] < 100_000
    tracemalloc.stop()


@pytest.mark.parametrize(
    ("dtype", "x"),
    [
        ("f8", 7),
        ("f8", 7 + 0j),
        ("i8", np.longdouble(7)),
        ("D", 7),
        ("M8[s]", np.datetime64(7, "s")),
        ("M8[s]", np.datetime64(7000, "ms")),
    ],
)
def test_prepared_edges_are_converted_only_once(dtype, x):
    edges = binfuse.Edges(np.arange(100_000).astype(dtype))
    array.searchsorted(edges, x)
    tracemalloc.start()
    assert array.searchsorted(edges, x) == 7
    assert tracemalloc.get_traced_memory()[1] < 50_000
    tracemalloc.stop()


def test_other_threads_run_during_a_large_call():
    out = np.full(4_000_000, -1.0)
    worker = threading.Thread(
        target=array.where, args=(np.ones(out.size), 1.0, 0.0), kwargs={"out": out}
    )
    worker.start()
    seen = set()
    while worker.is_alive():
        seen.add((out[0], out[-1]))
    assert (1, -1) in seen


@given(arrays.arrays("f8", st.integers(0, 3000)))
def test_assuming_sorted_stays_in_range(edges):
    found = array.searchsorted(edges, np.linspace(-9, 9, 2000), side="right", assume_sorted=True)
    assert 0 <= found.min() <= found.max() <= edges.size


@pytest.mark.parametrize("n", [0, 1, 2, 5, 4096, 4097])
def test_windows_are_numpys(n):
    for name in ("hanning", "hamming", "blackman", "bartlett"):
        assert_allclose(getattr(array, name)(n), getattr(np, name)(n), rtol=0, atol=4e-15)
    assert_allclose(array.kaiser(n, 8.6), np.kaiser(n, 8.6), rtol=0, atol=4e-15)
    periodic = array.window("Hann_Periodic", n, out=np.full(2 * n, np.nan, ">f4")[::-2])
    assert_allclose(periodic, torch.hann_window(n, dtype=torch.float64), rtol=0, atol=2e-7)


def test_tiny_samples():
    assert_allclose(array.hanning(65_537, dtype="f4")[1], 2.298e-9, rtol=1e-3)
    assert_allclose(array.kaiser(5, 800)[1:3], [3.0458e-47, 1], rtol=1e-4)


def test_host_arrays_on_a_named_gpu():
    x = np.arange(50_000, dtype="f4")
    assert_array_equal(
        array.searchsorted(x[::7], x, device="wgpu"), np.searchsorted(x[::7], x), strict=True
    )
    with pytest.raises(RuntimeError, match="cannot use the device cuda:99"):
        array.searchsorted(x[::7], x, device="cuda:99")


def test_large_and_batched_host_arrays_on_a_named_gpu():
    random = np.random.default_rng(3)
    edges, x = np.sort(random.random((4, 5000))), random.random((4, 300_001))
    expected = np.searchsorted(edges[0], x)
    for dtype in ["i8", "u2", ">i4"]:
        out = np.empty(x.shape, dtype)
        assert_array_equal(array.searchsorted(edges[0], x, out=out, device="wgpu"), expected)
    found = array.searchsorted(edges, x[:, :99], device="wgpu")
    assert_array_equal(found, array.searchsorted(edges, x[:, :99], device="cpu"))


HUGE = np.broadcast_to(1.0, (2**25, 2**25))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (
            lambda out: array.searchsorted([1, 3, 2], [1, 2], out=out),
            ValueError,
            "2 at position 2 .* follows 3",
        ),
        (
            lambda out: array.searchsorted([[1, 2], [2, 1]], [[1], [2]], out=out[:, None]),
            ValueError,
            "must be sorted",
        ),
        (
            lambda out: array.searchsorted([10, 20, 30], [5, 5], sorter=[0, 1, 99], out=out),
            ValueError,
            "99 at position 2",
        ),
        (lambda out: array.searchsorted([[1], [2]], [[1, 2]]), ValueError, "on all but the last"),
        (lambda out: array.searchsorted([2, 10], "3"), TypeError, "cannot compare"),
        (lambda out: array.searchsorted(range(300), 1, dtype="u1"), ValueError, "too small"),
        (
            lambda out: array.searchsorted([1], [1, 2], side="up", out=out),
            ValueError,
            "side must be",
        ),
        (lambda out: array.searchsorted([1], [1], out=out), ValueError, "out has shape"),
        (
            lambda out: array.searchsorted([1], [1, 2], dtype="i4", out=out),
            TypeError,
            "out has type",
        ),
        (
            lambda out: array.searchsorted([1], [1, 2], out=np.broadcast_to(out, 2)),
            ValueError,
            "read-only",
        ),
        (lambda out: array.searchsorted([1], np.ma.array([1])), TypeError, "masked"),
        (lambda out: array.where(False, np.uint8(1), 300), OverflowError, "300"),
        (lambda out: array.searchsorted([1], pa.array([1, None])), ValueError, "no nulls"),
        (lambda out: array.searchsorted([1], 2**1024), OverflowError, "limit is 1024"),
        (lambda out: array.searchsorted([1], [None]), TypeError, "cannot compare"),
        (lambda out: array.searchsorted([2**70, 1], 1), ValueError, f"1 at .* follows {2**70}"),
        (lambda out: array.searchsorted(np.array([2, 1]), out[:0]), ValueError, "must be sorted"),
        (lambda out: array.searchsorted([[2, 1]], [[]]), ValueError, "must be sorted"),
        (lambda out: array.searchsorted(range(300), [], dtype="u1"), ValueError, "too small"),
        (lambda out: array.where([True, False], np.float16(1), 70000), OverflowError, "float16"),
        (lambda out: array.where(out, out.astype("f4"), 1e39), OverflowError, "float32"),
        (lambda out: array.where(out, out.astype("u1"), -1), OverflowError, "uint8"),
        (lambda out: array.where(1, torch.tensor([1j]).conj().imag, 0), ValueError, "resolve_neg"),
        (lambda out: array.where(out, out, 2**63), OverflowError, ""),
        (lambda out: array.where(out, [0.5, 2**53 + 1], 0), TypeError, "no one type holds"),
        (lambda out: array.where([1, 0], [1, 2, 3], 0), ValueError, "broadcast"),
        (lambda out: array.where([1, 0], 1.5, 0, out=out), TypeError, "out has type"),
        (lambda out: array.where(True, None, 0), TypeError, "object"),
        (lambda out: array.hanning(-1), ValueError, "from 0 to"),
        (lambda out: array.hanning(2, out=out), TypeError, "float64 or float32"),
        (lambda out: array.hanning(2**50), MemoryError, ""),
        (lambda out: array.searchsorted([1], HUGE), MemoryError, ""),
        (lambda out: array.where(HUGE, HUGE[:, :1, None, None], 0), MemoryError, ""),
        (lambda out: binfuse.Edges(np.array([2, 1])), ValueError, "must be sorted"),
    ],
)
def test_errors_leave_out_untouched(call, error, message):
    out = np.array([-1, -1])
    with pytest.raises(error, match=message or None):
        call(out)
    assert out.tolist() == [-1, -1]
