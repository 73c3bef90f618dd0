"""Time binfuse beside its rivals on the same data, check that they agree, and print the ratios.

    cargo build --release && python benches/rivals.py target/release/binfuse

Needs numpy, polars, pyarrow and duckdb. Set --cores to give everything fewer.
"""

import argparse
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("binary")
parser.add_argument("--cores", type=int, default=len(os.sched_getaffinity(0)))
parser.add_argument("--rows", type=int, default=10_000_000)
parser.add_argument("--only", choices=["search", "sql"])
ARGUMENTS = parser.parse_args()
# The libraries size their thread pools as they are imported.
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: ARGUMENTS.cores])

import duckdb  # noqa: E402
import numpy as np  # noqa: E402
import polars as pl  # noqa: E402

RUNS = 7
RANDOM = np.random.default_rng(1)


def fastest(work: Callable[[], object]) -> float:
    """The least of several timings, in seconds. Slow work is tried less often."""
    times: list[float] = []
    while len(times) < RUNS and (len(times) < 2 or sum(times) < 3):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def binfuse(folder: Path, statement: str, check: str = "", fuse: bool = True) -> tuple[float, float]:
    """The least time that the command reports for a statement, and the last number it prints."""
    runs = RUNS if fuse else 3
    script = [f"CREATE TABLE {file.stem} AS SELECT * FROM '{file}'" for file in folder.iterdir()]
    script += [f"SET binfuse.fuse = {fuse}", *[statement] * runs, check or "SET binfuse.fuse = true"]
    done = subprocess.run(
        [ARGUMENTS.binary, "--device", "cpu", "--format", "csv"],
        input=";\n".join(script),
        capture_output=True,
        text=True,
        check=True,
    )
    times = [float(seconds) for seconds in re.findall(r"in ([\d.]+) s", done.stderr)]
    return min(times[-1 - runs : -1]), float(done.stdout.split()[-1])


def print_row(case: str, ours: float, rivals: list[float]) -> None:
    cells = [f"{seconds * 1e3:.1f}" for seconds in [ours, *rivals]]
    print(f"| {case} | {' | '.join(cells)} | {min(rivals) / ours:.1f} |", flush=True)


def search(folder: Path) -> None:
    """Every contender keeps its whole result in memory. binfuse also checks and indexes."""
    print("\n| Edges of f64 | binfuse ms | NumPy ms | Polars ms | Times faster |")
    print("|---|---|---|---|---|")
    shapes = {"uniform": RANDOM.random, "normal": RANDOM.standard_normal, "Cauchy": RANDOM.standard_cauchy}
    for shape, draw in shapes.items():
        x = draw(ARGUMENTS.rows)
        frame = pl.DataFrame({"x": x})
        frame.write_parquet(folder / "t.parquet")
        for count in [8, 256, 65_536, 1 << 20]:
            edges = np.unique(draw(count))
            pl.DataFrame({"edges": [edges]}).write_parquet(folder / "e.parquet")
            query = "CREATE OR REPLACE TABLE r AS SELECT searchsorted((SELECT edges FROM e), x) AS bin FROM t"
            ours, total = binfuse(folder, query, "SELECT sum(bin) FROM r")
            bins = pl.col("x").bin_intervals(pl.Series(edges), labels=False, right_closed=True)
            lazy = frame.lazy().select(bins)
            assert total == lazy.collect()["x"].cast(pl.Int64).sum() == np.searchsorted(edges, x).sum()
            polars = min(fastest(lazy.collect), fastest(partial(frame.select, bins)))
            print_row(f"{count:,} {shape}", ours, [fastest(partial(np.searchsorted, edges, x)), polars])
    (folder / "e.parquet").unlink()


def ladder(starts: list[float], results: list[float]) -> str:
    """One test after another, as people write it."""
    branches = (f"WHEN x < {start:e} THEN {result:e}" for start, result in zip(starts[1:], results, strict=False))
    return f"CASE {' '.join(branches)} ELSE {results[-1]:e} END"


def bisection(starts: list[float], results: list[float]) -> str:
    """The same as a balanced tree of tests."""
    if len(starts) == 1:
        return f"{results[0]:e}"
    half = len(starts) // 2
    low, high = bisection(starts[:half], results[:half]), bisection(starts[half:], results[half:])
    return f"CASE WHEN x < {starts[half]:e} THEN {low} ELSE {high} END"


def steps(count: int) -> tuple[list[float], list[float]]:
    starts = np.sort(RANDOM.choice(np.arange(1, 10**6), count - 1, replace=False)) / 1e6
    return [0.0, *starts.tolist()], RANDOM.random(count).round(6).tolist()


def sql(folder: Path) -> None:
    """Whole queries, planning included, that sum an expression over a table in memory."""
    print("\n| Query | binfuse ms | DataFusion ms | DuckDB ms | Times faster |")
    print("|---|---|---|---|---|")
    rows, n = ARGUMENTS.rows, 1_000_000
    table = {"x": RANDOM.random(rows), "y": RANDOM.random(rows), "i": RANDOM.integers(0, n, rows)}
    pl.DataFrame(table).write_parquet(folder / "t.parquet")
    duck = duckdb.connect(config={"threads": ARGUMENTS.cores})
    duck.execute("CREATE TABLE t AS FROM read_parquet(?)", [str(folder / "t.parquet")])

    starts, rates = steps(256)
    lists = ", ".join("[" + ", ".join(f"{value:e}" for value in values) + "]" for values in (starts, rates))
    angle = f"2 * pi() * i / {n - 1}"
    # Ours, and then the ways in which a rival can write it.
    cases = {
        "`CASE WHEN x > c THEN x ELSE y END`": ["CASE WHEN x > 5e-1 THEN x ELSE y END"],
        "Ladder of 8": [ladder(*steps(9))],
        "Ladder of 256": [ladder(*steps(257))],
        "`where(x > 0.3, lookup(...) * y, 0)`, 256 starts": [
            f"where(x > 0.3, lookup(x, {lists}) * y, 0)",
            *(f"CASE WHEN x > 3e-1 THEN {form(starts, rates)} * y ELSE 0 END" for form in (ladder, bisection)),
        ],
        "`x * window_at('blackman', i, n)`": [
            f"x * window_at('blackman', i, {n})",
            f"x * (42e-2 - 5e-1 * cos({angle}) + 8e-2 * cos(2 * {angle}))",
        ],
    }
    for case, expressions in cases.items():
        query, *rewrites = (f"SELECT sum({expression}) FROM t" for expression in expressions)
        ours, total = binfuse(folder, query)
        stock, duckdb_times = [], []
        for theirs in rewrites or [query]:
            seconds, stock_total = binfuse(folder, theirs, fuse=False)
            assert np.allclose([stock_total, duck.execute(theirs).fetchall()[0][0]], total, rtol=1e-9)
            stock.append(seconds)
            duckdb_times.append(fastest(partial(duck.execute, theirs)))
        print_row(case, ours, [min(stock), min(duckdb_times)])


print(f"{ARGUMENTS.rows:,} rows on {ARGUMENTS.cores} core(s).")
print(f"NumPy {np.__version__}, Polars {pl.__version__}, DuckDB {duckdb.__version__}.")
with tempfile.TemporaryDirectory() as scratch:
    for section in (search, sql):
        if ARGUMENTS.only in (None, section.__name__):
            section(Path(scratch))
