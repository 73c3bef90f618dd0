"""binfuse.polars beside Polars' own ways."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from timing import RANDOM, X, Y, fastest, print_header, print_row

import binfuse.polars as bf

FRAME = pl.DataFrame({"x": X, "y": Y})
x = pl.col("x")


def in_polars(make: Callable[[], pl.Expr]) -> float:
    """The better of eager and lazy. Building the expression counts."""
    return min(
        fastest(lambda: FRAME.select(make())),
        fastest(lambda: FRAME.lazy().select(make()).collect()),
    )


def compare_in_polars(
    case: str, ours: Callable[[], pl.Expr], *natives: Callable[[], pl.Expr]
) -> None:
    sample = FRAME.head(1_000_000)
    found = sample.select(ours()).to_series().to_physical()
    for native in natives:
        assert found.equals(sample.lazy().select(native()).collect().to_series().to_physical()), (
            case
        )
    print_row(case, in_polars(ours), [min(map(in_polars, natives))])


def polars_searches(count: int) -> None:
    edges = pl.Series(np.unique(RANDOM.random(count)))
    labels, rates = (
        pl.Series([f"bin {at}" for at in range(len(edges) + 1)]),
        pl.Series(RANDOM.random(len(edges))),
    )
    compare_in_polars(
        f"`searchsorted`, {count:,} edges",
        lambda: bf.searchsorted(edges, x),
        lambda: x.bin_intervals(edges, labels=False, right_closed=True),
        lambda: pl.lit(edges).search_sorted(x, "left"),
    )
    if count >= 256:
        compare_in_polars(
            f"`cut` with labels, {count:,}",
            lambda: bf.cut(x, edges, labels),
            lambda: x.bin_intervals(edges, labels=labels, right_closed=True),
        )
        padded = pl.concat([pl.Series([None], dtype=pl.Float64), rates])
        compare_in_polars(
            f"`lookup`, {count:,}",
            lambda: bf.lookup(x, edges, rates),
            lambda: pl.lit(padded).gather(x.bin_intervals(edges, labels=False)),
        )


def main() -> None:
    print_header("Polars", ["Polars"])
    for count in [8, 256, 65_536, 1 << 20]:
        polars_searches(count)
    chain: Any = pl
    for rung, limit in enumerate(np.sort(RANDOM.random(256)).tolist()):
        chain = chain.when(x < limit).then(rung)
    ladder = chain.otherwise(-1)
    fused = bf.fuse(ladder)
    compare_in_polars("`when` ladder of 256, fused beforehand", lambda: fused, lambda: ladder)
    compare_in_polars("The same, with the call of `fuse`", lambda: bf.fuse(ladder), lambda: ladder)
    compare_in_polars(
        "`where`",
        lambda: bf.where(x > 0.5, x, "y"),
        lambda: pl.when(x > 0.5).then(x).otherwise("y"),
    )
