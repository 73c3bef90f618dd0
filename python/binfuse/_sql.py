"""SQL sessions."""

from __future__ import annotations

import atexit
import os
import sys
import threading
from collections.abc import Mapping, Sequence, Sized
from functools import partial
from typing import TYPE_CHECKING, Any

from binfuse import _native
from binfuse._table import Table

if TYPE_CHECKING:
    import polars as pl

if hasattr(_native, "remove_leftovers"):
    atexit.register(_native.remove_leftovers)

Parameters = Mapping[str, object] | Sequence[object]


class Connection:
    """A session, in which tables, views and settings last. `binfuse.connect` makes one.

    Threads may share it, and their statements then run one at a time.
    """

    def __init__(self, device: str | None = None, memory_limit: int | str | None = None) -> None:
        self._session = _native.Session(device, None if memory_limit is None else str(memory_limit))
        self._lock = threading.RLock()

    def register(self, name: str, table: object) -> None:
        """Make a frame, LazyFrame, PyArrow dataset or reader the table of this name."""
        with self._lock:
            self._session.register(_names(name, ()), _source(name, table))

    def sql(self, query: str, params: Parameters | None = None, /, **tables: object) -> Table:
        """Run statements, and return the result of the last.

        `params` maps names to values for `$name`, or lists them for `$1`, `$2` and so on. `tables`
        are there for this call only.
        """
        values = _parameters(params)
        sources = [(_names(name, tables), _source(name, table)) for name, table in tables.items()]
        with self._lock:
            return Table(self._session.run(query, values, sources))


def connect(device: str | None = None, memory_limit: int | str | None = None) -> Connection:
    """Start a session, the same as the `binfuse` command's.

    `memory_limit` is in bytes, or text such as `"512m"`.

    >>> import binfuse, polars as pl
    >>> db = binfuse.connect()
    >>> db.register("people", pl.LazyFrame({"age": [9, 40, 71]}))
    >>> db.sql("SELECT count(*) FROM people WHERE age > $age", {"age": 17}).to_polars().item()
    2
    """
    return Connection(device, memory_limit)


def sql(query: str, params: Parameters | None = None, /, **tables: object) -> Table:
    """Run statements in a fresh session, and return the result of the last.

    Tables are frames of Polars, pandas or PyArrow, whose Arrow memory is not copied, or
    LazyFrames, datasets and readers, which are streamed.

    >>> import binfuse, polars as pl
    >>> frame = pl.DataFrame({"x": [0, 5]})
    >>> result = binfuse.sql("SELECT searchsorted($1, x) AS bin FROM t", [[1, 2]], t=frame)
    >>> result.to_polars()["bin"].to_list()
    [0, 2]
    """
    return Connection().sql(query, params, **tables)


def _names(name: str, others: Mapping[str, object] | tuple[()]) -> list[str]:
    """SQL folds a name without quotes to lower case."""
    folded = name.lower()
    rivals = [other for other in others if other.lower() == folded]
    is_first = folded != name and folded not in rivals and rivals[:1] in ([], [name])
    return [name, folded] if is_first else [name]


def _is_instance(value: object, module: str, name: str) -> bool:
    """Whether a value is of a library's class, without importing the library."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def _source(name: str, table: Any) -> dict[str, object]:
    if _is_instance(table, "polars", "LazyFrame"):
        empty = table.collect_schema().to_frame()
        return {"empty": empty, "open": partial(_scan_lazy_frame, table)}
    if _is_instance(table, "pyarrow.dataset", "Dataset"):
        return {"empty": table.schema.empty_table(), "open": partial(_scan_dataset, table)}
    if not hasattr(table, "__arrow_c_stream__"):
        advice = "; parameters go second, without a keyword" if name == "params" else ""
        raise TypeError(
            f"table {name} is a {type(table).__name__}, which has no __arrow_c_stream__{advice}"
        )
    return {"frame": table} if isinstance(table, Sized) else {"reader": table}


def _scan_lazy_frame(frame: pl.LazyFrame, columns: list[int], limit: int | None) -> object:
    import polars as pl

    frame = frame.select(pl.nth(columns))
    return (frame if limit is None else frame.head(limit)).collect_batches()


def _scan_dataset(dataset: Any, columns: list[int], limit: int | None) -> object:
    names = [dataset.schema.names[position] for position in columns]
    return dataset.scanner(columns=names).to_reader()


def _parameters(params: Parameters | None) -> dict[str, object]:
    if params is None:
        return {}
    if isinstance(params, Mapping):
        return {str(name).lstrip("$"): _frame_of(value) for name, value in params.items()}
    if isinstance(params, str | bytes) or not isinstance(params, Sequence):
        raise TypeError(f"parameters are a dict or a list, not a {type(params).__name__}")
    return {str(number): _frame_of(value) for number, value in enumerate(params, 1)}


def _frame_of(value: Any) -> pl.DataFrame:
    """Return a frame with this one value, which no conversion has changed."""
    import polars as pl

    from binfuse.polars._constants import to_series

    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    elif hasattr(value, "as_py"):
        value = value.as_py()
    is_list = isinstance(value, Sized) and not isinstance(value, str | bytes | Mapping)
    values = to_series(value if is_list else [value])
    if values.dtype in (pl.Int128, pl.UInt128):
        values = values.cast(pl.Decimal(38, 0))
    return (values.implode() if is_list else values).to_frame()
