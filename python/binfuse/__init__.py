"""Sorted search, binning, `where` and signal windows, fused into one loop.

`binfuse.polars` has them as Polars expressions, `binfuse.array` for N-dimensional arrays, and
`binfuse.sql` in SQL. The submodules are imported when first used.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from binfuse import _native
from binfuse._edges import Edges
from binfuse._sql import Connection, connect, sql
from binfuse._table import Table

if TYPE_CHECKING:
    from types import ModuleType

    from binfuse import array as array
    from binfuse import datafusion as datafusion
    from binfuse import polars as polars

__all__ = ["Connection", "Edges", "Table", "connect", "devices", "sql"]
__version__: str = _native.VERSION


def devices() -> list[str]:
    """Return the names of the devices that can be used, for `device=` and `BINFUSE_DEVICE`.

    >>> import binfuse
    >>> binfuse.devices()[0]
    'cpu'
    """
    return _native.devices()


def __getattr__(name: str) -> ModuleType:
    if name in ("array", "datafusion", "polars"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
