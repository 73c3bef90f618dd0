"""Turns lists into arrays, and times into other units, without changing a value."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any

import numpy as np

HostArray = np.ndarray[Any, Any]

INSTANTS = (date, np.datetime64)
DURATIONS = (timedelta, np.timedelta64)


def to_array(values: Sequence[Any]) -> HostArray:
    """Return NumPy's array for a sequence, or one of objects where NumPy would change a number."""
    types = set(map(type, values))
    if types == {float}:
        return np.array(values)
    if types == {int} or not any(issubclass(kind, INSTANTS + DURATIONS) for kind in types):
        return _numbers(values)
    for family in (INSTANTS, DURATIONS):
        if all(isinstance(value, family) and not has_zone(value) for value in values):
            times = [np.asarray(_time(value)) for value in values]
            finest = np.result_type(*{time.dtype for time in times})
            return np.array([in_unit(time, finest) for time in times])
    return np.array(values, object)


def _numbers(values: Sequence[Any]) -> HostArray:
    array = np.asarray(values)
    # NumPy picks floats for integers beside floats, and for those on both sides of 2^63.
    if array.dtype.kind not in "fc" or not (np.abs(array.real) >= np.float64(2**53)).any():
        return array
    given = [plain(value) for value in np.array(values, object).flat]
    objects = np.array(given, object).reshape(array.shape)
    if all(isinstance(value, int) for value in given):
        return objects.astype(np.uint64) if min(given) >= 0 else objects
    pairs = zip(given, array.real.flat, strict=True)
    is_rounded = any(isinstance(value, int) and value != int(held) for value, held in pairs)
    return objects if is_rounded else array


def plain(value: Any) -> Any:
    """Return a NumPy number as Python's own, which compare exactly, and anything else as it is."""
    return value.item() if isinstance(value, np.number | np.bool_) else value


def has_zone(value: Any) -> bool:
    """Whether a time, or a column of Polars or PyArrow, has a time zone, which NumPy would drop."""
    return bool(
        getattr(value, "tzinfo", None)
        or getattr(getattr(value, "dtype", None), "time_zone", None)
        or getattr(getattr(value, "type", None), "tz", None)
    )


def has_nanoseconds(value: Any) -> bool:
    """Whether it is a time of pandas that NumPy and Polars would cut to Python's microseconds."""
    return bool(getattr(value, "nanosecond", 0) or getattr(value, "nanoseconds", 0))


def _time(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value
    if has_nanoseconds(value):
        return value.to_numpy()
    if isinstance(value, timedelta):
        return np.timedelta64(value // timedelta(microseconds=1), "us")
    return np.datetime64(value)


def in_unit(times: HostArray, dtype: np.dtype[Any]) -> HostArray:
    """Return times in another unit, or raise if it cannot hold them."""
    try:
        converted = times.astype(dtype, casting="same_kind")
        if np.array_equal(converted.astype(times.dtype), times, equal_nan=True):
            return converted
    except OverflowError:
        pass
    raise ValueError(f"some times of type {times.dtype} do not fit {dtype}, which is needed here")
