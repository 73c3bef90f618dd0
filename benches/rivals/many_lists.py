"""Searches with many lists of edges: for each row, group or column."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
import torch
from data import RANDOM, ROWS, draw
from hosts import in_polars, in_sql, polars_rivals, sql_rivals
from timing import Case

import binfuse.polars as bf
from binfuse import array

x, edges = pl.col("x"), pl.col("edges")


def per_row(count: int) -> Case:
    rows = 4 * ROWS // count
    lists, values = np.sort(RANDOM.random((rows, count))), RANDOM.random((rows, 1))
    frame = pl.DataFrame({"x": values[:, 0], "edges": lists}).cast({"edges": pl.List(pl.Float64)})
    return Case(
        f"{rows:,} rows with {count:,} edges each",
        in_sql(frame, "searchsorted(edges, x)")
        | in_polars(frame, lambda: bf.searchsorted(edges, x))
        | {"Arrays": partial(array.searchsorted, lists, values)},
        polars_rivals(frame, lambda: ((edges - x).list.eval(pl.element() < 0)).list.sum())
        | {
            "DuckDB": sql_rivals(frame, "len(list_filter(edges, lambda e: e < x))")["DuckDB"],
            "NumPy": lambda: (lists < values).sum(axis=1),
            "PyTorch": partial(torch.searchsorted, *map(torch.from_numpy, (lists, values))),
        },
        lists.nbytes + 16 * rows,
    )


def per_group(groups: int) -> Case:
    """Each group's values among its own edges."""
    shape = (groups, ROWS // 5 // groups)
    lists, values = np.sort(RANDOM.random(shape)), RANDOM.random(shape)
    group = np.arange(groups).repeat(shape[1])
    frame = pl.DataFrame({"group": group, "x": values.ravel(), "edges": lists.ravel()})
    return Case(
        f"{groups:,} groups of {shape[1]} rows and edges",
        in_polars(frame, lambda: bf.searchsorted(edges, x).over("group")),
        polars_rivals(frame, lambda: edges.search_sorted(x, "left").over("group")),
        32 * len(frame),
    )


def within_groups(groups: int) -> Iterator[Case]:
    """Calls that read each group's mean or length."""
    rows, limits, n = ROWS // 5, np.linspace(-0.4, 0.4, 9).tolist(), pl.len()
    frame = pl.DataFrame({"group": np.arange(rows) * groups // rows, "x": draw("uniform", rows)})
    bins = (x - x.mean()).bin_intervals(limits, labels=False, right_closed=True)
    yield Case(
        "The same groups, searching `x - x.mean()`",
        in_polars(frame, lambda: bf.searchsorted(limits, x - x.mean()).over("group")),
        polars_rivals(frame, lambda: bins.over("group")),
    )
    hann = 0.5 - 0.5 * (2 * np.pi * pl.int_range(n) / (n - 1)).cos()
    yield Case(
        "The same groups, each with a Hann window",
        in_polars(frame, lambda: bf.window("hann").over("group")),
        polars_rivals(frame, lambda: hann.over("group")),
        tolerance=1e-12,
    )


def batched(batches: int, count: int) -> Case:
    lists, values = (
        np.sort(RANDOM.random((batches, count))),
        RANDOM.random((batches, ROWS // batches)),
    )
    return Case(
        f"{batches:,} batches with {count:,} edges each",
        {"Arrays": partial(array.searchsorted, lists, values)},
        {"PyTorch": partial(torch.searchsorted, *map(torch.from_numpy, (lists, values)))},
        lists.nbytes + 16 * ROWS,
    )


def per_column(columns: int) -> Case:
    frame = pl.DataFrame({f"x{at}": draw("uniform", ROWS // columns) for at in range(columns)})
    lists = {name: pl.Series(draw("uniform", 255)).sort() for name in frame.columns}
    calls = ", ".join(f"searchsorted({own.to_list()}, {name})" for name, own in lists.items())
    arrays = [(own.to_numpy(), frame[name].to_numpy()) for name, own in lists.items()]

    def bins(name: str) -> pl.Expr:
        return pl.col(name).bin_intervals(lists[name], labels=False, right_closed=True)

    return Case(
        f"{columns} columns with 255 edges each",
        in_sql(frame, calls)
        | in_polars(frame, lambda: [bf.searchsorted(own, name) for name, own in lists.items()])
        | {"Arrays": lambda: [array.searchsorted(*pair) for pair in arrays]},
        polars_rivals(frame, lambda: list(map(bins, lists)))
        | {"NumPy": lambda: [np.searchsorted(*pair) for pair in arrays]},
        16 * ROWS,
    )


def cases() -> Iterator[Case]:
    yield from map(per_row, [4, 50, 1000])
    yield per_group(100_000)
    yield from within_groups(100_000)
    yield batched(100_000, 20)
    yield batched(500, 3000)
    yield per_column(100)
