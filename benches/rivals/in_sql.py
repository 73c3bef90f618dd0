"""binfuse.sql beside NumPy, Polars, stock DataFusion and DuckDB. Planning counts."""

import os
from functools import partial

import duckdb
import numpy as np
import polars as pl
from timing import RANDOM, ROWS, X, Y, fastest, print_header, print_row

import binfuse


def searches() -> None:
    """Every contender keeps its whole result in memory."""
    print_header("SQL `searchsorted`", ["NumPy", "Polars"])
    for shape, draw, counts in [
        ("uniform", RANDOM.random, [256, 65_536, 1 << 20]),
        ("normal", RANDOM.standard_normal, [3000]),
        ("Cauchy", RANDOM.standard_cauchy, [256]),
    ]:
        frame = pl.DataFrame({"x": draw(ROWS)})
        for count in counts:
            edges = np.unique(draw(count))
            query = "SELECT searchsorted((SELECT edges FROM e), x) AS x FROM t"
            ours = partial(binfuse.sql, query, t=frame, e=pl.DataFrame({"edges": [edges]}))
            bins = pl.col("x").bin_intervals(pl.Series(edges), labels=False, right_closed=True)
            lazy = frame.lazy().select(bins)
            assert pl.DataFrame(ours()).equals(lazy.collect())
            polars = min(fastest(lazy.collect), fastest(partial(frame.select, bins)))
            numpy = fastest(partial(np.searchsorted, edges, frame["x"].to_numpy()))
            print_row(f"{count:,} {shape} edges", fastest(ours), [numpy, polars])


def ladder(starts: list[float], results: list[float]) -> str:
    """One test after another, as people write it."""
    branches = (
        f"WHEN x < {start:e} THEN {result:e}"
        for start, result in zip(starts[1:], results, strict=False)
    )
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


def queries() -> None:
    """Each sums an expression over a table in memory."""
    print_header("SQL query", ["DataFusion", "DuckDB"])
    n = 1_000_000
    frame = pl.DataFrame({"x": X, "y": Y, "i": RANDOM.integers(0, n, ROWS)})
    duck = duckdb.connect(config={"threads": len(os.sched_getaffinity(0))})
    duck.register("frame", frame)
    duck.execute("CREATE TABLE t AS FROM frame")

    starts, rates = steps(256)
    lists = ", ".join(
        "[" + ", ".join(f"{value:e}" for value in values) + "]" for values in (starts, rates)
    )
    angle = f"2 * pi() * i / {n - 1}"
    # Ours, and then the ways in which a rival can write it.
    cases = {
        "`CASE WHEN x > c THEN x ELSE y END`": ["CASE WHEN x > 5e-1 THEN x ELSE y END"],
        "Ladder of 8": [ladder(*steps(9))],
        "Ladder of 256": [ladder(*steps(257))],
        "`where(x > 0.3, lookup(...) * y, 0)`, 256 starts": [
            f"where(x > 0.3, lookup(x, {lists}) * y, 0)",
            *(
                f"CASE WHEN x > 3e-1 THEN {form(starts, rates)} * y ELSE 0 END"
                for form in (ladder, bisection)
            ),
        ],
        "`x * window_at('blackman', i, n)`": [
            f"x * window_at('blackman', i, {n})",
            f"x * (42e-2 - 5e-1 * cos({angle}) + 8e-2 * cos(2 * {angle}))",
        ],
    }
    for case, expressions in cases.items():
        query, *rewrites = (f"SELECT sum({expression}) FROM t" for expression in expressions)
        ours = partial(binfuse.sql, query, t=frame)
        total, stock_times, duck_times = pl.DataFrame(ours()).item(), [], []
        for theirs in rewrites or [query]:
            stock = partial(binfuse.sql, f"SET binfuse.fuse = false; {theirs}", t=frame)
            totals = [pl.DataFrame(stock()).item(), duck.execute(theirs).fetchall()[0][0]]
            assert np.allclose(totals, total, rtol=1e-9), case
            stock_times.append(fastest(stock))
            duck_times.append(fastest(partial(duck.execute, theirs)))
        print_row(case, fastest(ours), [min(stock_times), min(duck_times)])


def main() -> None:
    searches()
    queries()
