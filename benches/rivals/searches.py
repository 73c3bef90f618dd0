"""`searchsorted` in edges that all rows share."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
import pyarrow.compute as pc
import torch
from data import RANDOM, ROWS, as_type, draw, short
from hosts import in_polars, in_sql, polars_rivals, sql_rivals
from timing import Case

import binfuse.polars as bf
from binfuse import array


def search(name: str, x: pl.Series, edges: pl.Series) -> Case:
    """Every contender that takes the type."""
    frame, column = x.to_frame("x"), pl.col("x")
    ours = in_polars(frame, lambda: bf.searchsorted(edges, column))
    plain = x.cast(edges.dtype)
    rivals = {}
    if edges.n_unique() == len(edges):
        bins = partial(column.cast(edges.dtype).bin_intervals, labels=False, right_closed=True)
        rivals |= polars_rivals(frame, lambda: bins(edges), "`bin_intervals` ")
    if x.dtype != pl.Int128:
        ours |= in_sql(frame, "searchsorted({edges}, x)", edges=edges)
    if x.dtype not in (pl.Int128, pl.Decimal):
        rivals["PyArrow"] = partial(pc.search_sorted, edges.to_arrow(), plain.to_arrow())
    if not x.has_nulls():
        rivals["Polars `search_sorted`"] = lambda: edges.search_sorted(x.cast(edges.dtype), "left")
    if not x.has_nulls() and x.dtype in (pl.Float32, pl.Float64, pl.Int64, pl.Datetime):
        arrays = [series.to_numpy(writable=True) for series in (edges, x)]
        tensors = [series.to_physical().to_torch() for series in (edges, x)]
        ours["Arrays"] = partial(array.searchsorted, *arrays)
        rivals["NumPy"] = partial(np.searchsorted, *arrays)
        rivals["PyTorch"] = partial(torch.searchsorted, *tensors)
    if x.dtype == pl.Float64 and len(edges) <= 8:
        rungs = (f"WHEN x <= {edge:.17e} THEN {at}" for at, edge in enumerate(edges))
        rivals |= sql_rivals(frame, f"CASE {' '.join(rungs)} ELSE {len(edges)} END")
    moved = int(x.estimated_size() + edges.estimated_size()) + 8 * len(x)
    return Case(f"{name}, {short(len(edges))} edges", ours, rivals, moved)


def typed(kind: str, count: int, shape: str = "uniform") -> Case:
    x, edges = (as_type(draw(shape, size), kind) for size in (ROWS, count))
    edges = edges.cast(pl.String) if edges.dtype == pl.Categorical else edges
    name = kind if shape == "uniform" else f"{kind} {shape}"
    return search(name, x, (edges if shape == "mostly tied" else edges.unique()).sort())


def fixed_width() -> Iterator[Case]:
    for count in [8, 30, 256, 5000, 65_536, 1 << 20, 1 << 24]:
        yield typed("f64", count)
    for kind in ["f32", "i64", "timestamp", "decimal"]:
        for count in [100, 300_000]:
            yield typed(kind, count)
    for shape in ["heavy-tailed", "clustered", "mostly tied"]:
        for count in [1000, 700_000]:
            yield typed("f64", count, shape)
    x = pl.Series(draw("uniform", ROWS)).scatter(RANDOM.integers(0, ROWS, ROWS // 10), None)
    yield search("f64 with nulls", x, pl.Series(draw("uniform", 2000)).sort())


def in_order() -> Iterator[Case]:
    x = np.sort(draw("uniform", ROWS))
    for name, values in [("Sorted", x), ("Nearly sorted", x + draw("uniform", ROWS) * 1e-5)]:
        for count in [256, 65_536, 1 << 24]:
            yield search(name, pl.Series(values), pl.Series(draw("uniform", count)).unique().sort())


def wide() -> Iterator[Case]:
    for kind in ["short string", "URL", "128-bit"]:
        for count in [200, 100_000]:
            yield typed(kind, count)
    yield typed("dictionary", 200)
