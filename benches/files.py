"""Time the command on CSV and JSON files beside DuckDB and Polars, and check that they agree.

    cargo build --release && python benches/files.py target/release/binfuse [ROWS]

The command's times include starting its process, and flushing its output to the disk. The rivals
run in this process, and do neither. All write Parquet with zstd at level 3.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import duckdb
import polars as pl

RUNS = 5
CORES = len(os.sched_getaffinity(0))

Work = Callable[[], object]

PARCELS = """
    SELECT i AS id,
           TIMESTAMP '2024-01-01' + INTERVAL (hash(i) % 31536000) SECOND AS sent,
           ['Oslo', 'Lisbon', 'Kyoto', 'Lima', 'Accra'][1 + (hash(i + 1) % 5)::INT] AS depot,
           (hash(i + 2) % 30000) / 100 AS kg,
           (hash(i + 3) % 5000)::INT AS km,
           'customer ' || hash(i + 4) % 100000 AS customer
    FROM range({rows}) AS rows(i)
"""
WITH_NOTES = "SELECT * REPLACE (customer || e',\\n\"' || depot || '\"' AS customer) FROM ({})"


def sql(statement: str) -> list[tuple]:
    return duckdb.connect(config={"threads": CORES}).execute(statement).fetchall()


def ours(command: str, statement: str) -> Work:
    return lambda: subprocess.run([command, "-q", "-c", statement], check=True, capture_output=True)


def scan(path: Path) -> pl.LazyFrame:
    """All engines read the times of CSV as times."""
    return (
        pl.scan_csv(path, try_parse_dates=True) if path.suffix == ".csv" else pl.scan_ndjson(path)
    )


def first_row(command: str, path: Path) -> dict[str, Work]:
    query = f"SELECT * FROM '{path}' LIMIT 1"
    return {
        "binfuse": ours(command, query),
        "DuckDB": lambda: sql(query),
        "Polars": lambda: scan(path).head(1).collect(),
    }


def conversion(command: str, path: Path, output: Path) -> dict[str, Work]:
    copy = f"COPY (SELECT * FROM '{path}') TO '{output}'"
    in_duckdb = f"{copy} (COMPRESSION zstd, COMPRESSION_LEVEL 3)"
    return {
        "binfuse": ours(command, copy),
        "DuckDB": lambda: sql(in_duckdb),
        "DuckDB unordered": lambda: sql(f"SET preserve_insertion_order = false; {in_duckdb}"),
        "Polars": lambda: scan(path).sink_parquet(output, compression_level=3),
        "Polars eager": lambda: scan(path).collect().write_parquet(output, compression_level=3),
    }


def check(contenders: dict[str, Work], output: Path) -> None:
    digest = "sum(hash(id, sent::TIMESTAMP, depot, kg, km, customer))"
    digests = set()
    for work in contenders.values():
        work()
        digests.update(sql(f"SELECT count(*), {digest} FROM '{output}'"))
    if len(digests) > 1:
        raise SystemExit("the engines wrote different rows")


def report(name: str, contenders: dict[str, Work]) -> None:
    """Print each engine's least time in any of its forms. The contenders take turns."""
    times: dict[str, list[float]] = {}
    for _ in range(RUNS):
        for contender, work in contenders.items():
            started = time.perf_counter()
            work()
            times.setdefault(contender.split()[0], []).append(time.perf_counter() - started)
    cells = " | ".join(f"{min(seconds) * 1e3:,.0f}" for seconds in times.values())
    print(f"| {name} | {cells} |", flush=True)


def main(command: str, rows: int, folder: Path) -> None:
    parcels = PARCELS.format(rows=rows)
    files = {
        "small.csv": ("CSV", PARCELS.format(rows=rows // 10)),
        "plain.csv": ("CSV", parcels),
        "quoted.csv": ("CSV with line breaks in quotes", WITH_NOTES.format(parcels)),
        "lines.json": ("JSON", PARCELS.format(rows=rows // 2)),
    }
    print(f"DuckDB {duckdb.__version__}, Polars {pl.__version__}, {CORES} core(s)\n")
    print("| Milliseconds | binfuse | DuckDB | Polars |\n|---|--:|--:|--:|")
    for name, (title, query) in files.items():
        path, output = folder / name, folder / "output.parquet"
        sql(f"COPY ({query}) TO '{path}'")
        size = f"{path.stat().st_size / 1e6:.0f} MB"
        if title == "CSV":
            report(f"`LIMIT 1` on {size} of CSV", first_row(command, path))
        if name != "small.csv":
            check(conversion(command, path, output), output)
            report(f"{size} of {title} to Parquet", conversion(command, path, output))
        path.unlink()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 3_000_000, Path(temporary))
