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
