"""Constant lists, as Series."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, date, datetime
from decimal import Decimal
from types import NoneType
from typing import Any

import numpy as np
import polars as pl

from binfuse import _exact, _native
from binfuse._exact import DURATIONS, INSTANTS, HostArray

_NUMBERS = (int, float, Decimal, np.integer, np.floating, np.bool_)
_INTERFACES = ("__array__", "__arrow_c_stream__", "__arrow_c_array__")
#: The unit of Polars that takes each of NumPy's that it lacks.
_UNITS = dict.fromkeys(("ps", "fs", "as"), "ns") | dict.fromkeys((*"YMWDhms", "generic"), "ms")


def to_series(values: Any) -> pl.Series:
    """Return a sequence, array or Series as a Series, with no value changed."""
    if isinstance(values, np.ndarray):
        series = _from_array(values)
    elif isinstance(values, Sequence) and not isinstance(values, str | bytes):
        series = _from_sequence(values)
    elif any(hasattr(values, name) for name in _INTERFACES):
        series = pl.Series(values)
    else:
        raise TypeError(f"expected a sequence, array, Series or expression, not {values!r}")
    if series.dtype == pl.Object:
        raise TypeError("values of type Object have no order, and cannot be gathered")
    return series


def _from_array(values: HostArray) -> pl.Series:
    if isinstance(values, np.ma.MaskedArray):
        raise TypeError("masked arrays are not supported; fill the masked values first")
    if values.dtype.kind in "OT":
        return _from_sequence(values.tolist())
    if values.dtype.char in "gGFD":
        raise TypeError(f"Polars has no type for {values.dtype}")
    if values.dtype.kind in "mM":
        kind, unit = values.dtype.kind, np.datetime_data(values.dtype)[0]
        unit = "D" if kind == "M" and unit in ("Y", "M", "W", "D") else _UNITS.get(unit, unit)
        times = _exact.in_unit(values, np.dtype(f"{kind}8[{unit}]"))
        # Polars keeps days in 32 bits.
        if unit == "D" and (np.abs(times.view(np.int64)) >= 2**31).any():
            raise ValueError("some dates do not fit Polars' Date")
        return pl.Series(times)
    # Polars would share the memory, which the caller may go on to change.
    return pl.Series(values.astype(values.dtype.newbyteorder("=")))


def _from_sequence(values: Sequence[Any]) -> pl.Series:
    """Polars would convert every value to the type of the first, even if that changed it."""
    types = set(map(type, values)) - {NoneType}
    if len(types) <= 1 and types <= {float, str, bytes, bool, date}:
        return pl.Series(values)
    present = [value for value in values if value is not None]
    if all(issubclass(kind, INSTANTS) for kind in types):
        series = _instants(present, types)
    elif all(issubclass(kind, DURATIONS) for kind in types):
        series = _from_array(_exact.to_array(present))
    elif all(issubclass(kind, _NUMBERS) for kind in types):
        series = _decimals(present) if Decimal in types else _numbers(present)
    else:
        try:
            return pl.Series(values)
        except (TypeError, OverflowError):
            names = " and ".join(sorted(kind.__name__ for kind in types))
            raise TypeError(
                f"a list mixes types, or has values that Polars cannot hold: {names}"
            ) from None
    if len(present) == len(values):
        return series
    positions = iter(range(len(present)))
    return series.gather([None if value is None else next(positions) for value in values])  # type: ignore[misc]


def _instants(values: list[Any], types: set[type]) -> pl.Series:
    zoned = set(map(_exact.has_zone, values))
    if len(zoned) > 1:
        raise TypeError("a list mixes times that have a zone with times that have none")
    if types == {datetime}:
        return pl.Series(values)
    if zoned == {False}:
        return _from_array(_exact.to_array(values))
    in_utc = _exact.to_array([value.astimezone(UTC).replace(tzinfo=None) for value in values])
    zone = pl.Series(values[:1]).dtype.time_zone  # type: ignore[attr-defined]
    return _from_array(in_utc).dt.replace_time_zone("UTC").dt.convert_time_zone(zone)


def _numbers(values: list[Any]) -> pl.Series:
    array = _exact.to_array(values)
    if array.dtype.kind != "O":
        return _from_array(array)
    numbers = [_exact.plain(value) for value in values]
    if all(isinstance(number, int) for number in numbers):
        least, greatest = min(numbers), max(numbers)
        if least >= 0 and greatest < 2**128:
            return pl.Series(numbers, dtype=pl.UInt128)
        if least >= -(2**127) and greatest < 2**127:
            return pl.Series(numbers, dtype=pl.Int128)
        raise TypeError(f"a list runs from {least} to {greatest}, which no 128-bit integer does")
    for number in numbers:
        if isinstance(number, int) and (abs(number) >= 2**1023 or float(number) != number):
            raise TypeError(f"a list has floats and the integer {number}, which no float equals")
    return pl.Series([float(number) for number in numbers])


def _decimals(values: list[Any]) -> pl.Series:
    """A float beside a decimal stands for its shortest spelling."""
    exact = [
        Decimal(str(value))
        if isinstance(value, float | np.floating)
        else Decimal(_exact.plain(value))
        for value in values
    ]
    if all(value.is_finite() for value in exact):
        scale = max(0, *(-int(value.as_tuple().exponent) for value in exact))
        if scale + max(0, *(value.adjusted() + 1 for value in exact if value), 0) <= 38:
            return pl.Series(exact, dtype=pl.Decimal(38, scale))
    raise TypeError("a list of decimals must be finite, and fit 38 digits at one scale")


def are_bare_floats(values: Any, series: pl.Series) -> bool:
    """Whether they were typed in as Python floats, which have no width of their own."""
    return (
        isinstance(values, Sequence) and float in map(type, values) and series.dtype == pl.Float64
    )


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
