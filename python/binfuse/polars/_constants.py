"""Constant lists, as Series."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import polars as pl

from binfuse import _native


def to_series(values: Any) -> pl.Series:
    """Return a sequence, array or Series as a Series, with no value changed."""
    if isinstance(values, str | bytes) or not (
        isinstance(values, Sequence)
        or hasattr(values, "__array__")
        or hasattr(values, "__arrow_c_stream__")
    ):
        raise TypeError(f"expected a sequence, array, Series or expression, not {values!r}")
    if hasattr(values, "__array_interface__"):
        # Polars would share the memory, which the caller may go on to change.
        values = values.astype(values.dtype.newbyteorder("="))
    try:
        series = pl.Series(values)
    except (TypeError, OverflowError):
        series = _mixed_numbers(values)
    if series.dtype == pl.Object:
        raise TypeError("values of type Object have no order, and cannot be gathered")
    if isinstance(values, Sequence):
        _check_unchanged(values, series)
    return series


def _check_unchanged(values: Sequence[Any], series: pl.Series) -> None:
    """Polars converts every value to the type of the first, even if that changes it."""
    if series.dtype == pl.Datetime:
        if len({value.tzinfo is None for value in values if isinstance(value, datetime)}) > 1:
            raise TypeError("a list mixes times that have a zone with times that have none")
    elif series.dtype.is_float() and len(set(map(type, values))) > 1:
        for value, held in zip(values, series.to_list(), strict=True):
            exact = value.item() if hasattr(value, "item") else value
            if exact != held and exact == exact:
                kind = "integer" if isinstance(exact, int) else "number"
                raise TypeError(f"a list has floats and the {kind} {value}, which no float equals")


def _mixed_numbers(values: Sequence[Any]) -> pl.Series:
    """Polars takes the type from the first value, and refuses the others if they do not fit."""
    present = [value for value in values if value is not None]
    if all(isinstance(value, int) for value in present):
        return pl.Series(values, dtype=pl.Int128 if min(present) < 0 else pl.UInt128)
    if not all(isinstance(value, int | float) for value in present):
        names = " and ".join(sorted({type(value).__name__ for value in present}))
        raise TypeError(f"a list mixes types, or has values that Polars cannot hold: {names}")
    return pl.Series([None if value is None else float(value) for value in values])


def are_bare_floats(values: Any, series: pl.Series) -> bool:
    """Whether they were typed in as Python floats, which have no width of their own."""
    return series.dtype == pl.Float64 and isinstance(values, Sequence)


def checked_copy(edges: Any, sorter: Any, descending: bool) -> pl.Series:
    """Return edges in their sorter's order, or raise what is wrong with them."""
    values = to_series(edges)
    order = None if sorter is None else to_series(sorter)
    _native.Edges(
        _native.Column(values), None if order is None else _native.Column(order), descending
    )
    # A Series may be a view of a NumPy array, so even edges in order are gathered into a copy.
    return values.gather(
        pl.int_range(len(values), eager=True) if order is None else order.cast(pl.Int64)
    )
