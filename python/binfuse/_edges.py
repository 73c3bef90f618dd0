"""Edges that are checked and indexed once, for many calls."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

from binfuse import _native

if TYPE_CHECKING:
    import numpy as np
    import polars as pl


class Edges:
    """A checked copy of some edges, which keeps the indexes that are built for them.

    It is accepted wherever edges are, in `binfuse.polars` and `binfuse.array`. `edges` is a
    sequence, a Series or a one-dimensional array.

    >>> import binfuse
    >>> edges = binfuse.Edges([60, 0, 15], sorter=[1, 2, 0])
    >>> int(binfuse.array.searchsorted(edges, 20))
    2
    """

    def __init__(self, edges: Any, sorter: Any = None, descending: bool = False) -> None:
        self._descending = bool(descending)
        self._are_bare_floats = False
        self._values: pl.Series | np.ndarray[Any, Any]
        # Each library is imported only if its form of the edges is needed.
        if _suits_numpy(edges):
            from binfuse.array._search import checked_copy

            self._values = checked_copy(edges, sorter, self._descending)
        else:
            from binfuse.polars._constants import are_bare_floats
            from binfuse.polars._constants import checked_copy as checked_series

            self._values = checked_series(edges, sorter, self._descending)
            self._are_bare_floats = are_bare_floats(edges, self._values)

    @cached_property
    def _are_plain_numbers(self) -> bool:
        """Whether the native search compares them with numbers as they are."""
        dtype: Any = self._values.dtype
        if hasattr(dtype, "kind"):
            return dtype.kind in "iuf" and bool(dtype.itemsize <= 8)
        return bool(dtype.is_numeric())

    @cached_property
    def _prepared(self) -> _native.Edges:
        values: Any = self._values
        if hasattr(values, "__dlpack__") and self._are_plain_numbers:
            values = [values]
        elif hasattr(values, "__dlpack__"):
            from binfuse.polars._constants import to_series

            values = to_series(values)
        return _native.Edges(_native.Column(values), None, self._descending)

    @cached_property
    def _array(self) -> np.ndarray[Any, Any]:
        from binfuse.array._memory import from_column

        return from_column(self._values)

    @cached_property
    def _keyed(self) -> dict[object, _native.Edges]:
        """Their forms for arrays of the types that the native search takes as fields."""
        return {}

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return f"<binfuse.Edges: {len(self)} of {self._values.dtype}>"

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: self.__dict__[name] for name in ("_values", "_descending", "_are_bare_floats")
        }


def _suits_numpy(edges: Any) -> bool:
    """Whether they are complex, or an array of numbers or times. Others are kept as a Series."""
    if isinstance(edges, list | tuple):
        return complex in map(type, edges)
    is_arrow = hasattr(edges, "__arrow_c_stream__") or hasattr(edges, "__arrow_c_array__")
    kind = getattr(getattr(edges, "dtype", None), "kind", "f")
    return hasattr(edges, "__dlpack__") and not is_arrow and kind in "biufcmM"
