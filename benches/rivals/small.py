"""Few rows, where the cost of a call decides. Each interface meets its own host's function."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
from data import draw
from hosts import in_polars, in_sql, polars_rivals, sql_rivals
from timing import Case

import binfuse
import binfuse.polars as bf
from binfuse import array


def with_rows(rows: int) -> Iterator[Case]:
    x, edges = draw("uniform", rows), np.sort(draw("uniform", 8))
    frame, listed, mask = pl.DataFrame({"x": x}), edges.tolist(), x > 0.5
    rungs = " ".join(f"WHEN x <= {edge:.17e} THEN {at}" for at, edge in enumerate(listed))
    yield Case(
        f"`searchsorted`, {rows:,} rows",
        in_sql(frame, f"searchsorted({listed}, x)"),
        {"DataFusion": sql_rivals(frame, f"CASE {rungs} ELSE 8 END")["DataFusion"]},
    )
    ours = partial(bf.searchsorted, listed, "x")
    native = partial(pl.col("x").bin_intervals, listed, labels=False, right_closed=True)
    yield Case("The same", in_polars(frame, ours), polars_rivals(frame, native))
    built = [ours(), native()]
    yield Case(
        "The same, with the expression built",
        in_polars(frame, lambda: built[0]),
        polars_rivals(frame, lambda: built[1]),
    )
    for name, given in {
        "searchsorted": (edges, x),
        "where": (mask, x, -x),
        "hanning": (rows,),
    }.items():
        yield Case(
            f"`{name}`, {rows:,} elements",
            {"Arrays": partial(getattr(array, name), *given)},
            {"NumPy": partial(getattr(np, name), *given)},
            tolerance=1e-15,
        )


def cases() -> Iterator[Case]:
    yield from with_rows(100)
    yield from with_rows(10_000)
    edges = np.sort(draw("uniform", 1 << 24))
    yield Case(
        "One value in `Edges` of 2^24",
        {"Arrays": partial(array.searchsorted, binfuse.Edges(edges), [0.5])},
        {"NumPy": partial(np.searchsorted, edges, [0.5])},
    )
