"""binfuse.sql, and the functions in the datafusion package."""

import struct

import datafusion
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import binfuse


@pytest.mark.parametrize("make", [pl.DataFrame, pd.DataFrame, pa.table])
def test_tables_from_each_library(make):
    result = binfuse.sql(
        "SET binfuse.fuse = true; SELECT x, where(x > 0, cut(x, [2], ['a', 'b']), s) AS y FROM T;",
        T=make({"x": [0, 5], "s": ["no", "no"]}),
    )
    assert pl.DataFrame(result).rows() == [(0, "no"), (5, "b")]
    assert pa.table(result).num_rows == len(result) == 2


def test_rows_keep_their_order_and_their_memory():
    table = pa.table({"x": np.arange(100_000)})
    found = pa.table(binfuse.sql("SELECT x, bucketize(x, [50000]) AS bin FROM t", t=table))
    assert found["x"].equals(table["x"])
    assert found["x"].chunk(0).buffers()[1].address == table["x"].chunk(0).buffers()[1].address


def test_polars_types():
    frame = pl.DataFrame(
        {"none": [None], "size": pl.Series(["b"], dtype=pl.Enum(["b", "a"])), "list": [[1, 3]]}
    )
    assert pl.DataFrame(
        binfuse.sql("SELECT none, size = 'b', searchsorted(list, 2) FROM t", t=frame)
    ).row(0) == (None, True, 1)


@pytest.mark.parametrize(
    ("query", "table", "error", "message"),
    [
        (
            "SELECT searchsorted([2, 1], x) FROM t",
            pl.DataFrame({"x": [1]}),
            ValueError,
            "must be sorted",
        ),
        ("SELECT 1 / x FROM t", pl.DataFrame({"x": [0]}), ZeroDivisionError, "Divide by zero"),
        ("SELEC 1", pl.DataFrame({"x": [0]}), ValueError, "SELEC"),
        ("SELECT 1", [1], TypeError, "table t is a list"),
        ("SELECT 1", pl.DataFrame({"x": pl.Series([1], dtype=pl.Int128)}), TypeError, "128-bit"),
    ],
)
def test_errors(query, table, error, message):
    with pytest.raises(error, match=message):
        binfuse.sql(query, t=table)


def test_ctrl_c_stops_a_query_and_other_threads_run_meanwhile(python):
    script = """
import binfuse, os, signal, threading
threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    binfuse.sql("SELECT sum(weight) FROM window_series('hann', 1000000000000000)")
except KeyboardInterrupt:
    print(len(binfuse.sql("SELECT 1")))
"""
    assert python(script) == "1"


def test_a_forked_process_can_query(python):
    script = """
import binfuse, os
binfuse.sql("SELECT 1")
if os.fork():
    os.wait()
else:
    print(len(binfuse.sql("SELECT 1")))
"""
    assert python(script) == "1"


def test_importing_loads_no_other_library(python):
    assert (
        python("import binfuse, sys; print({'numpy', 'polars', 'datafusion'} & set(sys.modules))")
        == "set()"
    )


@pytest.fixture
def ctx():
    session = datafusion.SessionContext()
    binfuse.datafusion.register(session)
    session.from_pydict(
        {"x": [0, 15, 99], "lists": [[1], [1], [1, 2]], "side": ["left", "right", "left"]}, "t"
    )
    return session


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("searchsorted([0, 15], x, 'right')", [1, 2, 2]),
        ("searchsorted([15, 0], x, 'left', NULL, true)", [1, 0, 0]),
        ("searchsorted(lists, x)", [0, 1, 2]),
        (
            "searchsorted((SELECT array_agg(value ORDER BY value) FROM range(1000000)), x)",
            [0, 15, 99],
        ),
        ("cut(x, [0, 15], ['a', 'b', 'c'], 'left')", ["b", "c", "c"]),
        ("lookup(x, [0, 15], [1, 2], [5, 20], 'both')", [1, 2, None]),
        ("interp(x, [0, 30], [0, 1])", [0, 0.5, 1]),
        ("bucketize(DATE '2020-01-01' + CAST(x AS INT), ['2020-01-10'])", [0, 1, 1]),
        ("if_else(x, window_at('tukey', 1, 5, 1), -1)", [-1, 0.5, 0.5]),
        ("window_weight('hann') OVER (ORDER BY x)", [0, 1, 0]),
    ],
)
def test_the_datafusion_package(ctx, expression, expected):
    assert ctx.sql(f"SELECT {expression} AS y FROM t ORDER BY x").to_pydict() == {"y": expected}


def test_window_series_in_the_datafusion_package(ctx):
    assert ctx.sql("SELECT * FROM window_series('hann', 3)").to_pydict() == {
        "i": [0, 1, 2],
        "weight": [0, 1, 0],
    }
    longest = ctx.sql(f"SELECT i FROM window_series('kaiser', {2**53}, 2.5) LIMIT 2")
    assert longest.to_pydict() == {"i": [0, 1]}
    with pytest.raises(ValueError, match=r"from 0 to 2\^53"):
        ctx.sql(f"SELECT * FROM window_series('hann', {2**53 + 1})")


def test_errors_in_the_datafusion_package(ctx, monkeypatch):
    with pytest.raises(Exception, match="side must be a constant"):
        ctx.sql("SELECT searchsorted([1], x, side) FROM t").collect()
    monkeypatch.setattr(datafusion, "__version__", "56.0.0")
    with pytest.raises(ImportError, match="needs datafusion 55"):
        binfuse.datafusion.register(ctx)


def test_slices_of_nested_structs():
    structs = pa.array([{"s": {"a": at}} if at != 2 else None for at in range(6)])
    lists = [pa.FixedSizeListArray.from_arrays(structs, 2), pa.array([[{"p": {"q": 1}}], [], None])]
    for column in (structs, *lists):
        table = pa.table({"c": column[1:]})
        assert pa.table(binfuse.sql("SELECT * FROM t", t=table)).to_pylist() == table.to_pylist()


def test_a_view_under_a_null_may_point_anywhere():
    views = struct.pack("<i12s", 4, b"key1") + struct.pack("<i4sii", 100, b"keyx", 0, 2**30)
    buffers = [pa.py_buffer(part) for part in (b"\x01", views, b"z" * 20)]
    table = pa.table({"x": pa.Array.from_buffers(pa.string_view(), 2, buffers)})
    found = binfuse.sql("SELECT searchsorted(['key0', 'key2'], x) AS bin FROM t", t=table)
    assert pa.table(found)["bin"].to_pylist() == [1, None]


def test_a_descending_window_keeps_its_order():
    found = binfuse.sql(
        "SELECT array_agg(value) OVER (ORDER BY value DESC) AS seen FROM range(3) ORDER BY value"
    )
    assert pa.table(found)["seen"].to_pylist() == [[2, 1, 0], [2, 1], [2]]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("late.csv", "i,x\n" + "0,\n" * 1200 + "0,17\n", 17),
        ("late.json", '{"x":0}\n' * 1200 + '{"x":1.75}\n', 1.75),
    ],
    ids=["csv", "json"],
)
def test_late_values_in_text_files_are_kept(tmp_path, name, text, expected):
    (tmp_path / name).write_text(text)
    found = binfuse.sql(f"SELECT sum(x) AS total FROM '{tmp_path / name}'")
    assert pa.table(found)["total"].to_pylist() == [expected]


def test_files_are_written_as_the_command_writes_them(tmp_path):
    table = pa.table({"x": [1, 2], "k": ["a", None]})
    copy = "COPY t TO $out STORED AS PARQUET PARTITIONED BY (k); SELECT x, k FROM $out ORDER BY x"
    for _ in range(2):
        found = binfuse.sql(copy, {"out": f"{tmp_path}/out/"}, t=table)
        assert found.to_polars().rows() == [(1, "a"), (2, None)]
