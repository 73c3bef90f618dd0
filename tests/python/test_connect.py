"""binfuse.connect: sessions, parameters, streamed tables and results."""

import datetime as dt
import threading
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import binfuse


def rows(result):
    return result.to_polars().rows()


def test_tables_views_and_settings_last_but_keyword_tables_do_not():
    db = binfuse.connect()
    db.register("T", pl.DataFrame({"x": [1]}))
    db.sql("CREATE VIEW v AS SELECT x + 1 AS y FROM t; SET binfuse.fuse = false")
    assert rows(db.sql("SELECT x, y FROM t, v", t=pl.DataFrame({"x": [7]}))) == [(7, 8)]
    assert rows(db.sql("SELECT x, y FROM t, v")) == [(1, 2)]
    assert rows(db.sql("SHOW binfuse.fuse")) == [("binfuse.fuse", "false")]
    db.sql("CREATE OR REPLACE TABLE u AS SELECT x * 2 AS x FROM u", u=pl.DataFrame({"x": [4]}))
    assert rows(db.sql("SELECT x FROM u")) == [(8,)]


def test_the_memory_limit():
    with pytest.raises(MemoryError, match="memory_limit in binfuse"):
        binfuse.connect(memory_limit="1m").sql("SELECT array_agg(value) FROM range(1000000)")
    with pytest.raises(ValueError, match="memory_limit: expected a size"):
        binfuse.connect(memory_limit="plenty")
    table = pa.table({"x": np.arange(2_000_000)[::-1]})
    ordered = binfuse.connect(memory_limit=8 << 20).sql("SELECT x FROM t ORDER BY x", t=table)
    assert np.array_equal(ordered.to_arrow()["x"], np.arange(2_000_000))


@pytest.mark.parametrize(
    "value",
    [
        None,
        True,
        -5,
        2**63,
        2**100,
        0.1,
        "it's; -- $p",
        b"\x00\xff",
        Decimal("123456789012345678.90"),
        dt.date(9999, 12, 31),
        dt.datetime(2024, 5, 1, 10, 30, 0, 7),
        dt.datetime(2024, 5, 1, tzinfo=dt.UTC),
        dt.timedelta(hours=2),
        dt.time(10, 30),
        [1, None, 3],
        ["a'", "b"],
    ],
)
def test_a_parameter_is_its_value(value):
    assert rows(binfuse.sql("SELECT $p, $q", {"p": value, "q": value})) == [(value, value)]


def test_parameters_in_every_place(tmp_path):
    edges = np.array([10.0, 20.0])
    script = """
        COPY (SELECT value, bucketize(value * 8, $edges) AS bin FROM range($n)) TO $file;
        SELECT sum(bin) OVER (ORDER BY value ROWS $one PRECEDING) FROM $file
        WHERE value = ANY($kept) ORDER BY value LIMIT $n"""
    params = {"edges": edges, "n": 4, "one": 1, "file": tmp_path / "it's.parquet", "kept": (2, 3)}
    assert rows(binfuse.sql(script, params)) == [(1,), (3,)]
    assert rows(binfuse.sql("SELECT $2 - $1", [1, 5])) == [(4,)]
    with pytest.raises(ValueError, match=r"\$n was given no value"):
        binfuse.sql("SELECT $n", {"m": 1})
    with pytest.raises(TypeError, match="parameters go second"):
        binfuse.sql("SELECT $n", params={"n": 1})


def reader(count, pulled=None):
    def batches():
        for number in range(count):
            if pulled is not None:
                pulled.append(threading.get_ident())
            yield pa.record_batch({"x": np.arange(100) + 100 * number})

    return pa.RecordBatchReader.from_batches(pa.schema({"x": pa.int64()}), batches())


@pytest.mark.parametrize("query", ["SELECT x FROM t", "SELECT x + 1 FROM t WHERE x > 150"])
def test_a_limit_reads_few_batches_and_on_the_callers_thread(query):
    pulled = []
    assert len(binfuse.sql(f"{query} LIMIT 1", t=reader(100_000, pulled))) == 1
    assert len(pulled) < 5 and set(pulled) == {threading.get_ident()}


def test_a_reader_serves_every_scan_of_a_call_and_no_later_one():
    query = "SELECT count(*) FROM t a JOIN t b USING (x)"
    assert rows(binfuse.sql(query, t=reader(5))) == [(500,)]
    assert rows(binfuse.sql("SELECT * FROM t; SELECT count(*) FROM t", t=reader(5))) == [(500,)]
    db = binfuse.connect()
    db.register("t", reader(5))
    db.sql("SELECT * FROM t LIMIT 1")
    with pytest.raises(ValueError, match="table t is a reader, which an earlier query has used"):
        db.sql("SELECT count(*) FROM t")


def test_a_failing_source_fails_the_query():
    def batches():
        yield pa.record_batch({"x": [1]})
        raise OSError("the disk is gone")

    source = pa.RecordBatchReader.from_batches(pa.schema({"x": pa.int64()}), batches())
    with pytest.raises(ValueError, match="the disk is gone"):
        binfuse.sql("SELECT count(*) FROM t", t=source)
    with pytest.raises(Exception, match="conversion"):
        binfuse.sql("SELECT x FROM t", t=pl.LazyFrame({"x": ["a"]}).cast(pl.Int8))


@pytest.mark.parametrize("make", [pl.DataFrame.lazy, lambda frame: ds.dataset(frame.to_arrow())])
def test_lazy_tables_are_read_for_each_query_in_order(make):
    frame = pl.DataFrame({"x": np.arange(200_000), "^s$": "text", "l": [[1]] * 200_000})
    db = binfuse.connect()
    db.register("t", make(frame))
    assert rows(db.sql("SELECT count(*) FROM t")) == [(200_000,)]
    assert db.sql("SELECT * FROM t WHERE x % 2 = 0").to_polars().equals(frame.gather_every(2))
    assert rows(db.sql('SELECT "^s$", x FROM t LIMIT 1')) == [("text", 0)]


def test_a_lazy_frame_computes_only_the_columns_that_are_read():
    lazy = pl.LazyFrame({"x": [1], "s": ["a"]}).with_columns(bad=pl.col("s").cast(pl.Int8))
    assert rows(binfuse.sql("SELECT x FROM t", t=lazy)) == [(1,)]


def test_results_print_and_convert():
    result = binfuse.sql("SELECT value, '<b>' AS tag FROM range(1000)")
    assert repr(result).splitlines()[-2:] == ["9      <b>", "The first 10 of 1,000 rows"]
    assert "<td>&lt;b&gt;</td>" in result._repr_html_()
    assert "FilterExec" in repr(binfuse.sql("EXPLAIN SELECT * FROM range(3) WHERE value > 1"))
    table = pa.table({"id": [2**53 + 1, None]})
    found = binfuse.sql(
        "SELECT a.id, b.id FROM t a LEFT JOIN t b ON a.id = b.id ORDER BY 1", t=table
    )
    assert found.to_polars().columns == ["id", "id_1"]
    assert found.to_pandas()["id_1"].tolist() == [2**53 + 1, pd.NA]
