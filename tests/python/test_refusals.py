from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pytest

import binfuse
import binfuse.polars as bf


@pytest.mark.parametrize("edges", [[0, 2**63 + 1], [0.5, 2**53 + 1]])
def test_a_list_that_numpy_would_round_is_refused(edges):
    with pytest.raises(ValueError, match="would round"):
        binfuse.array.searchsorted(edges, 5)


def test_missing_edges_are_refused():
    with pytest.raises(TypeError, match="not None"):
        bf.searchsorted(None, "x")


@pytest.mark.parametrize(
    "edges",
    [
        [0.5, np.int64(2**53 + 1)],
        [np.float32(0.5), 1.00000001],
        [0.5, Decimal("1.00000000000000000001")],
        [datetime(2020, 1, 1), datetime(2021, 1, 1, tzinfo=UTC)],
    ],
)
def test_a_list_that_polars_would_change_is_refused(edges):
    with pytest.raises(TypeError, match="a list"):
        bf.bucketize("x", edges)


def test_a_scalar_that_would_become_infinite_is_refused():
    with pytest.raises(OverflowError, match="float16"):
        binfuse.array.where([True, False], np.float16(1), 70000)
