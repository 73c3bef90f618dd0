"""Writes the types that the native search lacks as fields of plain numbers, in the same order."""

from __future__ import annotations

from typing import Any

import numpy as np

from binfuse.array._memory import HostArray

Fields = list[HostArray]


def is_plain(dtype: np.dtype[Any]) -> bool:
    """Whether the native search reads this type as it is."""
    return dtype.kind in "biuf" and dtype.itemsize <= 8


def keys(edges: HostArray, x: HostArray) -> tuple[Fields, Fields, bool]:
    """Return the fields of both, and whether `x` is left as times for the search to shift."""
    kinds = {edges.dtype.kind, x.dtype.kind}
    if kinds <= set("biufc"):
        is_long = any(array.real.dtype.itemsize > 8 for array in (edges, x))
        return _number(edges, "c" in kinds, is_long), _number(x, "c" in kinds, is_long), False
    if kinds not in ({"M"}, {"m"}):
        raise TypeError(f"cannot compare x of type {x.dtype} with edges of type {edges.dtype}")
    finer = np.promote_types(edges.dtype, x.dtype)
    coarser = [
        array.dtype
        for array in (edges, x)
        if np.datetime_data(array.dtype) != np.datetime_data(finer)
    ]
    if len(coarser) == 1 and np.datetime_data(coarser[0])[0] != "generic":
        # The finer unit may be unable to hold the coarser one's dates, so each is split instead.
        return _split_time(edges, coarser[0]), _split_time(x, coarser[0]), False
    # NaT is the least integer, so one less makes it the greatest.
    with np.errstate(over="ignore"):
        return [np.asarray(_counts(edges, finer) - 1)], [_counts(x, finer)], True


def _counts(times: HostArray, dtype: np.dtype[Any]) -> HostArray:
    return times.astype(dtype.newbyteorder("="), copy=False).view(np.int64)


def _split_time(times: HostArray, coarse: np.dtype[Any]) -> Fields:
    whole = times.astype(coarse)
    rest = np.asarray(times - whole).view(np.int64)
    return [np.asarray(np.isnat(times)), _counts(whole, coarse), rest]


def _number(values: HostArray, is_complex: bool, is_long: bool) -> Fields:
    parts = [values]
    fields: Fields = []
    if is_complex:
        parts = [values.real, values.imag]
        # NumPy's order: no NaN, then a NaN imaginary part, then a NaN real part, then both.
        fields = [np.asarray(np.uint8(2) * np.isnan(parts[0]) + np.isnan(parts[1]))]
    return fields + [
        field for part in parts for field in (_long_double(part) if is_long else [part])
    ]


def _long_double(values: HostArray) -> Fields:
    """A signed exponent, and the mantissa as a sum of doubles."""
    mantissa, exponent = np.frexp(values.astype(np.longdouble))
    is_finite = np.isfinite(mantissa)
    scale = np.where(is_finite, np.sign(mantissa) * (exponent + 2**15), mantissa)
    rest, fields = np.where(is_finite, mantissa, 0), [scale.astype(np.float64)]
    for _ in range(0, np.finfo(np.longdouble).nmant + 1, 52):
        fields.append(np.asarray(rest, np.float64))
        rest = np.asarray(rest - fields[-1])
    return fields
