"""The functions that follow a search with more work."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
from data import ROWS, draw, short
from hosts import in_polars, in_sql, polars_rivals
from timing import Case

import binfuse.polars as bf
from binfuse import array

x = pl.col("x")


def with_edges(frame: pl.DataFrame, count: int) -> Iterator[Case]:
    edges = pl.Series(draw("uniform", count)).unique().sort()
    labels = pl.Series([f"bin {at}" for at in range(len(edges) + 1)])
    rates = pl.Series(draw("uniform", len(edges)))
    arrays = [series.to_numpy() for series in (frame["x"], edges, rates)]
    size, moved = f"{short(count)} edges", 16 * ROWS + 16 * count
    yield Case(
        f"`bucketize`, closed left, {size}",
        in_sql(frame, "bucketize(x, {edges}, 'left')", edges=edges)
        | in_polars(frame, lambda: bf.bucketize(x, edges, closed="left"))
        | {"Arrays": partial(array.bucketize, *arrays[:2], closed="left")},
        polars_rivals(frame, lambda: x.bin_intervals(edges, labels=False))
        | {"NumPy": partial(np.searchsorted, arrays[1], arrays[0], "right")},
        moved,
    )
    yield Case(
        f"`cut` to text, {size}",
        in_sql(frame, "cut(x, {edges}, {labels})", edges=edges, labels=labels)
        | in_polars(frame, lambda: bf.cut(x, edges, labels)),
        polars_rivals(frame, lambda: x.bin_intervals(edges, labels=labels, right_closed=True)),
        moved + 8 * ROWS,
    )
    padded = pl.concat([pl.Series([None], dtype=pl.Float64), rates])
    yield Case(
        f"`lookup`, {size}",
        in_sql(frame, "lookup(x, {edges}, {rates})", edges=edges, rates=rates)
        | in_polars(frame, lambda: bf.lookup(x, edges, rates)),
        polars_rivals(frame, lambda: pl.lit(padded).gather(x.bin_intervals(edges, labels=False))),
        moved,
    )
    yield Case(
        f"`interp`, {size}",
        in_sql(frame, "interp(x, {edges}, {rates})", edges=edges, rates=rates)
        | in_polars(frame, lambda: bf.interp(x, edges, rates)),
        {"NumPy": partial(np.interp, *arrays)},
        moved,
        tolerance=1e-9,
    )


def cases() -> Iterator[Case]:
    frame = pl.DataFrame({"x": draw("uniform", ROWS)})
    for count in [256, 200_000]:
        yield from with_edges(frame, count)
