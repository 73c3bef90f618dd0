"""Whole expressions under the planner, beside the best way to write them without it."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from data import RANDOM, ROWS, draw
from hosts import in_polars, in_sql, polars_rivals, sql_rivals
from timing import Case

import binfuse.polars as bf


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


def in_queries(frame: pl.DataFrame) -> Iterator[Case]:
    """Each sums an expression over a table in memory."""
    n = frame.select(pl.max("i") + 1).item()
    starts, rates = steps(256)
    angle = f"2 * pi() * i / {n - 1}"
    # Ours, and then the ways in which a rival can write it.
    cases = {
        "`CASE WHEN x > c THEN x ELSE y END`": ["CASE WHEN x > 5e-1 THEN x ELSE y END"],
        "`CASE` ladder of 8": [ladder(*steps(9))],
        "`CASE` ladder of 256": [ladder(*steps(257))],
        "`where(x > 0.3, lookup(...) * y, 0)`, 256 starts": [
            f"where(x > 0.3, lookup(x, {starts}, {rates}) * y, 0)",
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
    for name, (ours, *rewrites) in cases.items():
        rivals = {}
        for theirs, way in zip(rewrites or [ours], ["", ", bisecting"], strict=False):
            rivals |= sql_rivals(frame, f"sum({theirs})", way)
        yield Case(name, in_sql(frame, f"sum({ours})"), rivals, tolerance=1e-9)


def when_ladder(frame: pl.DataFrame) -> Iterator[Case]:
    chain: Any = pl
    for rung, limit in enumerate(np.sort(RANDOM.random(256)).tolist()):
        chain = chain.when(pl.col("x") < limit).then(rung)
    native = chain.otherwise(-1)
    rivals, fused = polars_rivals(frame, lambda: native), bf.fuse(native)
    yield Case("`when` ladder of 256", in_polars(frame, lambda: fused), rivals)
    yield Case(
        "The same, with the call of `fuse`", in_polars(frame, partial(bf.fuse, native)), rivals
    )


def cases() -> Iterator[Case]:
    x, y = draw("uniform", ROWS), draw("uniform", ROWS)
    frame = pl.DataFrame({"x": x, "y": y, "i": RANDOM.integers(0, 10**6, ROWS)})
    yield from in_queries(frame)
    yield from when_ladder(frame)
