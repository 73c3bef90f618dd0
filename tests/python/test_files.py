"""Files make the round trip with DuckDB, Polars and PyArrow, and no value changes on the way."""

import csv
import json
import random
from datetime import UTC, date, datetime, time
from decimal import Decimal

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

import binfuse

AWKWARD = [
    *["AT&T", "10:30", "me@x.org", ">= 5", "a=b", "a/b", "a\\b", "50%", "%41", "a b", " a", "a+b"],
    *["it's", '"q"', "#1", "a?b", "*", "[0, 1)", "..", "é日本", "a\nb", "NULL", "007", None],
]
KEYS = {
    "text": pa.array(AWKWARD),
    "integer": pa.array([1, -20, 2**53 + 1, None]),
    "unsigned": pa.array([0, 255, None], pa.uint8()),
    "float": pa.array([0.5, -2.0, 1e-7, None]),
    "boolean": pa.array([True, False, None]),
    "date": pa.array([date(2024, 2, 29), date(1969, 12, 31), None]),
}
SQL_TYPES = {
    "text": "VARCHAR",
    "integer": "BIGINT",
    "unsigned": "TINYINT UNSIGNED",
    "float": "DOUBLE",
    "boolean": "BOOLEAN",
    "date": "DATE",
}
NOON = datetime(2024, 5, 1, 12, 0, 1)
VALUES = {
    "int8": pa.array([-128, None], pa.int8()),
    "uint64": pa.array([2**64 - 1, None], pa.uint64()),
    "float32": pa.array([0.5, None], pa.float32()),
    "float64": pa.array([0.1, None]),
    "decimal": pa.array([Decimal("12345678901234567890.12"), None], pa.decimal128(38, 2)),
    "boolean": pa.array([True, None]),
    "text": pa.array(["é", None]),
    "category": pa.array(["a", None]).dictionary_encode(),
    "binary": pa.array([b"\xff", None]),
    "date32": pa.array([NOON.date(), None]),
    "date64": pa.array([NOON.date(), None], pa.date64()),
    "time_s": pa.array([time(12, 0, 1), None], pa.time32("s")),
    "time_us": pa.array([time(12, 0, 1, 5), None], pa.time64("us")),
    **{unit: pa.array([NOON, None], pa.timestamp(unit)) for unit in ["s", "ms", "us", "ns"]},
    "instant": pa.array([NOON.replace(tzinfo=UTC), None], pa.timestamp("s", "UTC")),
    "list": pa.array([[NOON], None], pa.list_(pa.timestamp("s"))),
    "struct": pa.array([{"at": NOON}, None], pa.struct([("at", pa.timestamp("s"))])),
}


def rows(query, **parameters):
    return pa.table(binfuse.sql(query, parameters)).to_pylist()


def keyed(kind):
    return pa.table({"x": range(len(KEYS[kind])), "k": KEYS[kind]})


def hive(key_type):
    return ds.partitioning(pa.schema([("k", key_type)]), flavor="hive")


def write_binfuse(table, folder):
    binfuse.sql(f"COPY t TO '{folder}/' STORED AS PARQUET PARTITIONED BY (k)", t=table)


def write_duckdb(table, folder):
    duckdb.connect().from_arrow(table).write_parquet(str(folder), partition_by=["k"])


def write_polars(table, folder):
    pl.DataFrame(table).write_parquet(folder, partition_by="k")


def write_pyarrow(table, folder):
    ds.write_dataset(table, folder, format="parquet", partitioning=hive(table["k"].type))


def read_duckdb(folder, key_type, key):
    connection = duckdb.connect()
    sql_type = connection.from_arrow(pa.table({"k": pa.array([], key_type)})).types[0]
    files = f"read_parquet('{folder}/*/*.parquet', hive_types = {{'k': '{sql_type}'}})"
    query = f"SELECT * FROM {files} WHERE k IS NOT DISTINCT FROM ?"
    return connection.sql(query, params=[key]).to_arrow_table().to_pylist()


def read_polars(folder, key_type, key):
    schema = pl.DataFrame(pa.table({"k": pa.array([], key_type)})).schema
    frame = pl.scan_parquet(folder, hive_partitioning=True, hive_schema=schema)
    return frame.filter(pl.col("k").eq_missing(key)).collect().to_dicts()


def read_pyarrow(folder, key_type, key):
    k = ds.field("k")
    matches = k.is_null() if key is None else k == pa.scalar(key, key_type)
    return ds.dataset(folder, partitioning=hive(key_type)).to_table(filter=matches).to_pylist()


READERS = [read_duckdb, read_polars, read_pyarrow]


@pytest.mark.parametrize("kind", KEYS)
@pytest.mark.parametrize("read", READERS)
def test_other_engines_find_each_key(tmp_path, read, kind):
    write_binfuse(keyed(kind), tmp_path / "out")
    for row in keyed(kind).to_pylist():
        assert read(tmp_path / "out", KEYS[kind].type, row["k"]) == [row]


@pytest.mark.parametrize("kind", KEYS)
@pytest.mark.parametrize("write", [write_binfuse, write_duckdb, write_polars, write_pyarrow])
def test_each_key_of_other_engines_is_found(tmp_path, write, kind):
    folder = tmp_path / "in"
    write(keyed(kind), folder)
    declared = f"""CREATE EXTERNAL TABLE t (x BIGINT, k {SQL_TYPES[kind]})
                   STORED AS PARQUET PARTITIONED BY (k) LOCATION '{folder}/'"""
    for row in keyed(kind).to_pylist():
        matches = "k IS NULL" if row["k"] is None else "k = $k"
        assert rows(f"{declared}; SELECT * FROM t WHERE {matches}", k=row["k"]) == [row]
        if kind == "text":
            assert rows(f"SELECT * FROM '{folder}/' WHERE {matches}", k=row["k"]) == [row]


@pytest.mark.parametrize("read", READERS)
def test_other_engines_read_every_type(tmp_path, read):
    table = pa.table(VALUES | {"k": ["a", "a"]})
    write_binfuse(table, tmp_path / "out")
    assert read(tmp_path / "out", pa.string(), "a") == table.to_pylist()


@pytest.mark.parametrize("write", [write_binfuse, write_duckdb, write_polars, write_pyarrow])
def test_every_type_of_other_engines_is_read(tmp_path, write):
    # Polars reads Arrow's date64 as a time.
    table = pa.table(VALUES | {"k": ["a", "a"]}).drop_columns("date64")
    write(table, tmp_path / "in")
    assert rows(f"SELECT * FROM '{tmp_path}/in/' WHERE k = 'a'") == table.to_pylist()


def test_times_of_csv_are_times_in_parquet(tmp_path):
    (tmp_path / "a.csv").write_text("at\n2024-05-01 12:00:01\n")
    binfuse.sql(f"COPY (SELECT * FROM '{tmp_path}/a.csv') TO '{tmp_path}/a.parquet'")
    assert duckdb.sql(f"FROM '{tmp_path}/a.parquet'").fetchall() == [(NOON,)]
    assert pq.read_table(tmp_path / "a.parquet").to_pylist() == [{"at": NOON}]


def test_files_are_matched_by_name(tmp_path):
    (tmp_path / "a.csv").write_text("id,kg\n1,20\n")
    (tmp_path / "b.csv").write_text("kg,id\n40,3\n")
    found = rows(f"SELECT * FROM '{tmp_path}/' ORDER BY id")
    assert found == [{"id": 1, "kg": 20}, {"id": 3, "kg": 40}]


def test_a_late_value_widens_its_column(tmp_path):
    (tmp_path / "a.csv").write_text("x\n" + "1\n" * 1_000_000 + "0.5\n")
    assert rows(f"SELECT sum(x / 2) AS half FROM '{tmp_path}/a.csv'") == [{"half": 500_000.25}]


def test_a_backfill_keeps_the_other_days(tmp_path):
    write_binfuse(pa.table({"x": [1, 2], "k": ["mon", "tue"]}), tmp_path)
    day = pa.table({"x": [20], "k": ["tue"]})
    with pytest.raises(ValueError, match="does not write k=mon/"):
        write_binfuse(day, tmp_path)
    options = "OPTIONS ('binfuse.replace' 'partitions')"
    binfuse.sql(f"COPY t TO '{tmp_path}/' STORED AS PARQUET PARTITIONED BY (k) {options}", t=day)
    assert rows(f"SELECT x FROM '{tmp_path}/' ORDER BY x") == [{"x": 1}, {"x": 20}]


def random_rows(seed):
    draw = random.Random(seed)
    for _ in range(30_000):
        yield {
            "integer": draw.randrange(-(2**63), 2**63) >> draw.randrange(64),
            "long": draw.randrange(2**128),
            "printed": draw.uniform(-1, 1) * 10 ** draw.randrange(-30, 30),
            "rounded": round(draw.uniform(-1e6, 1e6), draw.randrange(9)),
            "text": "x" + "".join(draw.choices('a ,;"\n\r\\é{}\t|', k=draw.randrange(9))),
        }


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_what_python_writes_as_csv_is_read_unchanged(tmp_path, delimiter, quoting):
    written = list(random_rows(ord(delimiter) + quoting))
    with open(tmp_path / "a.csv", "w", newline="") as file:
        writer = csv.DictWriter(file, list(written[0]), delimiter=delimiter, quoting=quoting)
        writer.writeheader()
        writer.writerows(written)
    assert rows(f"SELECT * FROM '{tmp_path}/a.csv'") == written


@pytest.mark.parametrize("is_array", [False, True])
def test_what_python_writes_as_json_is_read_unchanged(tmp_path, is_array):
    written = list(random_rows(is_array))
    text = json.dumps(written, indent=1) if is_array else "\n".join(map(json.dumps, written))
    (tmp_path / "a.json").write_text(text)
    assert rows(f"SELECT * FROM '{tmp_path}/a.json'") == written


def test_a_row_group_without_bounds_is_not_skipped(tmp_path):
    table = pa.table({"s": ["m", "n", "a" * 5000, "z" * 5000]})
    pq.write_table(table, tmp_path / "t.parquet", row_group_size=2)
    found = binfuse.sql("SELECT s FROM $path WHERE s > 'x'", {"path": str(tmp_path / "t.parquet")})
    assert found.to_arrow()["s"].to_pylist() == ["z" * 5000]


def test_a_required_column_may_be_missing_in_another_file(tmp_path):
    schema = pa.schema([("a", pa.int64()), pa.field("b", pa.int64(), nullable=False)])
    pq.write_table(pa.table({"a": [1], "b": [2]}, schema), tmp_path / "1.parquet")
    pq.write_table(pa.table({"a": [3]}), tmp_path / "2.parquet")
    found = binfuse.sql("SELECT a, b FROM $path WHERE b IS NULL", {"path": f"{tmp_path}/"})
    assert found.to_arrow().to_pylist() == [{"a": 3, "b": None}]


def test_parquet_columns_of_one_name_are_refused(tmp_path):
    pq.write_table(pa.table([[1], [2]], names=["a", "a"]), tmp_path / "t.parquet")
    with pytest.raises(ValueError, match='two columns named "a"'):
        binfuse.sql("SELECT * FROM $path", {"path": str(tmp_path / "t.parquet")})


def test_commas_in_every_line_do_not_split_a_file_of_semicolons(tmp_path):
    (tmp_path / "t.csv").write_text("zone;price, net\nA;1,50\nB;2,75\n")
    found = binfuse.sql("SELECT * FROM $path", {"path": str(tmp_path / "t.csv")})
    assert found.to_arrow().to_pydict() == {"zone": ["A", "B"], "price, net": [1.5, 2.75]}


@pytest.mark.parametrize(
    "query",
    [
        "SELECT lookup('2024-03-15', (SELECT array_agg(lo) FROM $path), [1, 2, 3])",
        "SELECT max(lo) FROM $path",
        "SELECT lo AS day FROM $path ORDER BY day",
        "SELECT rank() OVER (ORDER BY lo) FROM $path",
    ],
)
def test_dates_with_two_meanings_have_no_order(tmp_path, query):
    (tmp_path / "t.csv").write_text("lo;rate\n01.01.2024;1\n01.07.2024;2\n01.01.2025;3\n")
    with pytest.raises(ValueError, match="can be read as two dates"):
        binfuse.sql(query, {"path": str(tmp_path / "t.csv")})


def test_a_zoned_literal_is_looked_up_in_a_files_instants(tmp_path):
    (tmp_path / "t.csv").write_text("lo\n2024-01-01T00:00:00+01:00\n2024-07-01T00:00:00+02:00\n")
    query = """SELECT lookup(TIMESTAMPTZ '2024-06-30T22:30:00Z',
        (SELECT array_agg(lo ORDER BY lo) FROM $path), [1, 2])"""
    assert binfuse.sql(query, {"path": str(tmp_path / "t.csv")}).to_polars().item() == 2
