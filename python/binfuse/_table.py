"""The result of a query."""

from __future__ import annotations

import html
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl

    from binfuse import _native

_SHOWN_ROWS = 10
_SHOWN_CHARACTERS = 40
_PLAN_COLUMNS = ["plan_type", "plan"]


class Table:
    """The rows that a query gave. Polars, pandas and PyArrow read them without a copy.

    >>> import binfuse
    >>> binfuse.sql("SELECT value AS n, value * 0.5 AS half FROM range(2)")
    n      half
    Int64  Float64
    -----  -------
    0      0.0
    1      0.5
    2 rows
    """

    def __init__(self, rows: _native.Rows) -> None:
        self._rows = rows

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._rows.__arrow_c_stream__(requested_schema)

    def __len__(self) -> int:
        return len(self._rows)

    def to_polars(self) -> pl.DataFrame:
        """Return a Polars DataFrame. A name that is repeated gets a number, as in `id_1`."""
        import polars as pl

        return pl.DataFrame(self._with_unique_names())

    def to_arrow(self) -> Any:
        """Return a `pyarrow.Table`."""
        import pyarrow as pa

        return pa.table(self._rows)

    def to_pandas(self) -> Any:
        """Return a pandas DataFrame, named as in `to_polars`. It needs PyArrow.

        Integers and booleans with nulls get pandas' nullable types, so that none becomes a float.
        """
        import pandas as pd
        import pyarrow as pa

        table = pa.table(self._with_unique_names())
        frame = table.to_pandas()
        for name, column in zip(table.column_names, table.columns, strict=True):
            if column.null_count and (
                pa.types.is_integer(column.type) or column.type == pa.bool_()
            ):
                kind = str(column.type).replace("uint", "UInt").replace("int", "Int")
                nullable = pd.api.types.pandas_dtype(kind.replace("bool", "boolean"))
                frame[name] = nullable.__from_arrow__(column)
        return frame

    def __repr__(self) -> str:
        if (plan := self._plan()) is not None:
            return plan
        names, types, *rows = self._cells()
        widths = [max(map(len, column)) for column in zip(names, types, *rows, strict=True)]
        lines = [names, types, ["-" * width for width in widths], *rows] if names else []
        padded = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
        return "\n".join([*padded, self._count()])

    def _repr_html_(self) -> str:
        if (plan := self._plan()) is not None:
            return f"<pre>{html.escape(plan)}</pre>"
        names, types, *rows = self._cells()
        head = _html_row("th", names) + _html_row("td", types)
        body = "".join(_html_row("td", row) for row in rows)
        return f"<table><thead>{head}</thead><tbody>{body}</tbody></table><p>{self._count()}</p>"

    def _names(self) -> list[str]:
        return [name for name, _ in self._rows.columns()]

    def _with_unique_names(self) -> _native.Rows:
        names = self._names()
        taken = set(names)
        if len(taken) == len(names):
            return self._rows
        for position, name in enumerate(names):
            if names.index(name) < position:
                numbered = (f"{name}_{number}" for number in range(1, len(names) + 1))
                names[position] = next(free for free in numbered if free not in taken)
                taken.add(names[position])
        return self._rows.renamed(names)

    def _plan(self) -> str | None:
        if self._names() != _PLAN_COLUMNS:
            return None
        return "\n\n".join(
            f"{stage}\n{plan.rstrip()}" for stage, plan in self._rows.head(len(self))
        )

    def _cells(self) -> list[list[str]]:
        """The names, the types and the first rows."""
        types = [kind for _, kind in self._rows.columns()]
        lines = [self._names(), types, *self._rows.head(_SHOWN_ROWS)]
        return [[_shortened(cell) for cell in line] for line in lines]

    def _count(self) -> str:
        if len(self) > _SHOWN_ROWS:
            return f"The first {_SHOWN_ROWS} of {len(self):,} rows"
        return "1 row" if len(self) == 1 else f"{len(self)} rows"


def _shortened(cell: str) -> str:
    cell = cell.replace("\n", "\\n")
    return cell if len(cell) <= _SHOWN_CHARACTERS else cell[: _SHOWN_CHARACTERS - 3] + "..."


def _html_row(tag: str, cells: list[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"
