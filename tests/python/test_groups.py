"""Edges that come from the rows of each group."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import binfuse.polars as bf

x, edge, g = pl.col("x"), pl.col("edge"), pl.col("g")
GRADES = pl.Enum(["low", "mid", "high"])


def frame(groups, rows):
    random = np.random.default_rng(groups)
    return pl.DataFrame(
        {
            "g": random.integers(0, groups, rows),
            "x": pl.Series(random.integers(-5, 50, rows)).scatter([0], None),
            "edge": random.integers(0, 40, rows) / 2,
            "grade": pl.Series(random.choice(["low", "mid", "high"], rows), dtype=GRADES),
        }
    )


CALLS = {
    "column": bf.searchsorted(edge.sort(), x),
    "some groups without edges": bf.bucketize(x, edge.filter(edge > 17).sort(), closed="left"),
    "fewer values": bf.searchsorted(edge.sort(), x.filter(x > 40)),
    "one value": bf.searchsorted(edge.sort(), 7),
    "aggregate": bf.searchsorted(edge.sort(), x.max()),
    "centred": bf.searchsorted([-3, 0, 3], x - x.mean()),
    "window": bf.fuse(x * bf.window("triang")),
    "sorter": bf.searchsorted(edge, x, sorter=edge.arg_sort()),
    "text": bf.lookup(x, edge.sort(), pl.col("grade").cast(pl.String)),
    "Enum": bf.lookup("grade", pl.col("grade").sort().cast(pl.String), "grade"),
    "same values": bf.searchsorted(edge.sort(), pl.lit(pl.Series([3, 9]))),
    "same edges": bf.searchsorted(pl.lit(pl.Series([3, 9])), x),
    "list": bf.searchsorted(edge.sort(), pl.concat_list(x, x + 1)),
    "fused": bf.where(x > x.mean(), bf.interp(x, edge.unique().sort(), edge.unique().sort()), 0),
}


@pytest.mark.parametrize(("groups", "rows"), [(1, 5), (3, 900), (30, 100)])
@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_each_group_gets_what_it_would_alone(call, engine, groups, rows):
    data, call = frame(groups, rows), call.alias("found")
    found = data.lazy().group_by(g).agg(call).sort(g).collect(engine=engine)["found"]
    for own, part in zip(found, data.sort(g, maintain_order=True).partition_by("g"), strict=True):
        own = own.to_list() if isinstance(own, pl.Series) else [own]
        assert own == part.select(call)["found"].to_list()


def test_over_agrees_with_polars_and_checks_each_group():
    data = frame(40, 300).drop_nulls().cast({"x": pl.Float64})
    assert_frame_equal(
        data.select(found=bf.searchsorted(edge.sort(), x, dtype=pl.UInt32).over(g)),
        data.select(found=edge.sort().search_sorted(x, "left").over(g)),
    )
    assert data.clear().select(bf.searchsorted(edge, x).over(g)).shape == (0, 1)
    with pytest.raises(pl.exceptions.ComputeError, match="must be sorted"):
        data.select(bf.searchsorted(edge, x).over(g))


def test_a_large_group_among_small_ones_is_not_copied_for_each_row():
    """Copies would pass the limit of 2^31 - 1 values."""
    values = np.random.default_rng(1).permutation(51_000)
    data = pl.DataFrame({"g": np.maximum(np.arange(51_000) - 50_000, 0), "x": values})
    ranks = data.select(
        found=bf.searchsorted(x, x, sorter=x.arg_sort()).over(g), expected=x.rank("min").over(g) - 1
    )
    assert ranks["found"].equals(ranks["expected"])
