"""Writes the types that the native search lacks as fields of plain numbers, in the same order."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any

import numpy as np

from binfuse._exact import HostArray, in_unit, plain

Fields = list[HostArray]

#: Added to exponents, so that none is negative.
_BIAS = 2**15
#: Past this many bits, the last ones of a mantissa are too small for a double.
_MOST_BITS = 1024
_LONG_DOUBLE_BITS = np.finfo(np.longdouble).nmant + 1

_MONTHS = {"Y": 12, "M": 1}
_SECONDS = {"W": 604_800, "D": 86_400, "h": 3600, "m": 60, "s": 1}
_ATTOSECONDS = {unit: seconds * 10**18 for unit, seconds in _SECONDS.items()} | {
    unit: 1000**power for power, unit in enumerate(("as", "fs", "ps", "ns", "us", "ms"))
}


def is_plain(dtype: np.dtype[Any]) -> bool:
    """Whether the native search reads this type as it is."""
    return dtype.kind in "biuf" and dtype.itemsize <= 8


def keys(edges: HostArray, x: HostArray) -> tuple[Fields, Fields, bool]:
    """Return the fields of both, and whether `x` is left as times for the search to shift."""
    kinds = {edges.dtype.kind, x.dtype.kind}
    if kinds in ({"M"}, {"m"}):
        return _time_keys(edges, x)
    if not (_holds_numbers(edges) and _holds_numbers(x)):
        raise TypeError(f"cannot compare x of type {x.dtype} with edges of type {edges.dtype}")
    bits = max(_bits(edges), _bits(x))
    if bits > _MOST_BITS:
        raise OverflowError(f"an integer has {bits} bits, and the limit is {_MOST_BITS}")
    return _number(edges, "c" in kinds, bits), _number(x, "c" in kinds, bits), False


def _holds_numbers(array: HostArray) -> bool:
    if array.dtype.kind == "O":
        return all(isinstance(plain(value), int | float) for value in array.flat)
    return array.dtype.kind in "biufc"


def _bits(array: HostArray) -> int:
    """The length of the longest mantissa, or 0 if the native search has a type for them."""
    if array.dtype.kind == "O":
        return max([64, *(value.bit_length() for value in array.flat if isinstance(value, int))])
    return _LONG_DOUBLE_BITS if array.real.dtype.itemsize > 8 else 0


def _time_keys(edges: HostArray, x: HostArray) -> tuple[Fields, Fields, bool]:
    units = [np.datetime_data(array.dtype)[0] for array in (edges, x)]
    is_calendar = [unit in _MONTHS for unit in units]
    if "generic" in units or np.datetime_data(edges.dtype) == np.datetime_data(x.dtype):
        # NaT is the least integer, so one less makes it the greatest.
        with np.errstate(over="ignore"):
            return [np.asarray(_counts(edges) - 1)], [_counts(x)], True
    if any(is_calendar) and not all(is_calendar):
        if x.dtype.kind == "m":
            raise TypeError(f"cannot compare x of type {x.dtype} with edges of type {edges.dtype}")
        days = np.dtype("M8[D]")
        return keys(in_unit(edges, days), x) if is_calendar[0] else keys(edges, in_unit(x, days))
    # The finer unit may be unable to hold the coarser one's dates, so each is split instead.
    finer, coarser = sorted([_tick(edges), _tick(x)])
    if coarser % finer or coarser // finer >= 2**63:
        bits = 64 + coarser.bit_length()
        return _long(_exact_time(edges), bits), _long(_exact_time(x), bits), False
    return _split_time(edges, coarser), _split_time(x, coarser), False


def _tick(times: HostArray) -> int:
    unit, count = np.datetime_data(times.dtype)
    return (_MONTHS | _ATTOSECONDS)[unit] * count


def _counts(times: HostArray) -> HostArray:
    return times.astype(times.dtype.newbyteorder("="), copy=False).view(np.int64)


def _split_time(times: HostArray, tick: int) -> Fields:
    is_missing = np.isnat(times)
    whole, rest = np.divmod(np.where(is_missing, 0, _counts(times)), tick // _tick(times))
    return [np.asarray(field) for field in (is_missing, whole, rest)]


def _exact_time(times: HostArray) -> HostArray:
    ticks = np.asarray(_counts(times).astype(object) * _tick(times), object)
    return np.where(np.isnat(times), math.nan, ticks)


def _number(values: HostArray, is_complex: bool, bits: int) -> Fields:
    parts = [values]
    fields: Fields = []
    if is_complex:
        parts = [values.real, values.imag]
        # NumPy's order: no NaN, then a NaN imaginary part, then a NaN real part, then both.
        is_nan = [np.not_equal(part, part) for part in parts]
        fields = [np.asarray(np.uint8(2) * is_nan[0] + is_nan[1], np.uint8)]
    return fields + [field for part in parts for field in (_long(part, bits) if bits else [part])]


def _long(values: HostArray, bits: int) -> Fields:
    """A signed exponent, and the mantissa as a sum of doubles."""
    if values.dtype.kind == "O" or (values.dtype.kind in "iu" and _LONG_DOUBLE_BITS < 64):
        scale, rest = np.vectorize(_scale_and_mantissa, "dO")(values.astype(object))
        exact: Any = np.frompyfunc(Fraction, 1, 1)
    else:
        mantissa, exponent = np.frexp(values.astype(np.longdouble))
        is_finite = np.isfinite(mantissa)
        scale = np.where(is_finite, np.sign(mantissa) * (exponent + _BIAS), mantissa)
        rest, exact = np.where(is_finite, mantissa, 0), np.asarray
    fields = [np.asarray(scale, np.float64)]
    for _ in range(0, bits, 52):
        fields.append(np.asarray(rest, np.float64))
        rest = np.asarray(rest - exact(fields[-1]))
    return fields


def _scale_and_mantissa(value: Any) -> tuple[float, Fraction]:
    number = plain(value)
    if isinstance(number, float) and not math.isfinite(number):
        return number, Fraction()
    exponent = number.bit_length() if isinstance(number, int) else math.frexp(number)[1]
    sign = (number > 0) - (number < 0)
    return sign * (exponent + _BIAS), Fraction(number) / Fraction(2) ** exponent
