"""Sorted search, binning, `where` and signal windows, fused into one loop.

`binfuse.polars` has them as Polars expressions, `binfuse.array` for N-dimensional arrays, and
`binfuse.sql` in SQL. The submodules are imported when first used.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from binfuse import _native
from binfuse._edges import Edges
from binfuse._native import Table

if TYPE_CHECKING:
    from types import ModuleType

    from binfuse import array as array
    from binfuse import datafusion as datafusion
    from binfuse import polars as polars

__all__ = ["Edges", "Table", "devices", "sql"]
__version__: str = _native.VERSION


def sql(query: str, /, **tables: object) -> Table:
    """Run SQL statements on the built-in DataFusion, and return the result of the last.

    Tables are Polars, pandas or PyArrow frames, or anything else with `__arrow_c_stream__`, which
    the result has too. Arrow memory is not copied.

    >>> import binfuse, polars as pl
    >>> frame = pl.DataFrame({"x": [0, 5]})
    >>> result = binfuse.sql("SELECT searchsorted([1, 2], x) AS bin FROM t", t=frame)
    >>> pl.DataFrame(result)["bin"].to_list()
    [0, 2]
    """
    return _native.sql(query, tables)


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
