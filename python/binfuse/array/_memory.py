"""Where arrays live: taking inputs, and making and checking outputs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from binfuse import _native
from binfuse._exact import DURATIONS, INSTANTS, HostArray, to_array
from binfuse.array._cuda import CUDA, CudaArray

Array = HostArray | CudaArray

#: The types that the native loops can test and convert.
COMPUTED = frozenset("?bBhHiIlLqQfd")
#: Python's numbers, which have no width of their own.
WEAK = (bool, int, float, complex)
#: DLPack's ordinary and page-locked host memory.
_HOST = (1, 3)
#: At these sizes NumPy maps fresh pages for every array, which takes longer than filling them.
_POOLED = range(1 << 18, 1 << 30)
#: Fewer elements than this are never pooled.
SMALL = 1 << 15


def take(value: Any) -> Array:
    """Return an array for a sequence, a scalar or any DLPack array, without a copy if it is one."""
    if type(value) is np.ndarray or isinstance(value, CudaArray):
        return value
    if type(value) in WEAK:
        return np.asarray(value)
    if isinstance(value, list | tuple | range):
        return to_array(value)
    if isinstance(value, np.ma.MaskedArray):
        raise TypeError("masked arrays are not supported; fill the masked values first")
    if isinstance(value, INSTANTS + DURATIONS):
        return to_array([value]).reshape(())
    if hasattr(value, "null_count"):
        return from_column(value)
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack_device__"):
        return np.asarray(value)
    # DLPack cannot say that PyTorch has put off negating a tensor.
    if hasattr(value, "is_neg") and value.is_neg():
        raise ValueError("the tensor is a negated view; call its resolve_neg() first")
    device_type, number = value.__dlpack_device__()
    if device_type == CUDA:
        return CudaArray.borrow(value, number)
    if device_type not in _HOST:
        raise TypeError(f"arrays on DLPack device type {int(device_type)} are not supported")
    return np.from_dlpack(value)


def from_column(column: Any) -> HostArray:
    """Return an array for a column of Polars or PyArrow."""
    nulls = getattr(column, "null_count", 0)
    if np.any(nulls() if callable(nulls) else nulls):
        raise ValueError("arrays have no nulls; fill or drop them first")
    if str(getattr(column, "dtype", None)) in ("Int128", "UInt128"):
        return np.array(column.to_list(), object)
    return np.asarray(column)


def card_of(given: Sequence[Any], arrays: Sequence[Array | None], device: str | None) -> int | None:
    """Return the card on which the work must run, if any. Scalars and sequences go anywhere."""
    cards = {array.card for array in arrays if isinstance(array, CudaArray)}
    if not cards:
        return None
    names = {f"cuda:{card}" for card in cards}
    pairs = zip(given, arrays, strict=True)
    names |= {
        "cpu"
        for value, array in pairs
        if isinstance(array, np.ndarray) and hasattr(value, "__dlpack__")
    }
    if len(names) > 1:
        raise ValueError(f"the arrays are on different devices: {' and '.join(sorted(names))}")
    if device is not None and _native.device_name(device) not in {"auto", *names}:
        raise ValueError(f"the arrays are on {names.pop()}, so they cannot run on {device}")
    return cards.pop()


def native(array: Array) -> object:
    """Return an array as the native functions take it."""
    return array._described() if isinstance(array, CudaArray) else array


def axes_like(arrays: Sequence[Array], ndim: int) -> list[int]:
    """Return axes from slowest to fastest in memory, as far as the arrays agree on them."""
    axes = list(range(ndim))
    strides = [
        [0] * (ndim - array.ndim)
        + [
            abs(step) * (length > 1)
            for length, step in zip(array.shape, array.strides, strict=True)
        ]
        for array in arrays
        if array.ndim > 1
    ]
    # Each axis moves inwards past those that every array which strides along both has faster.
    for start in reversed(range(ndim - 1 if strides else 0)):
        axis, place = axes[start], start
        for other in range(start + 1, ndim):
            votes = [
                steps[axes[other]] > steps[axis]
                for steps in strides
                if steps[axis] and steps[axes[other]]
            ]
            if not all(votes):
                break
            place = other if votes else place
        axes.insert(place, axes.pop(start))
    return axes


def empty(card: int | None, shape: tuple[int, ...], dtype: np.dtype[Any], axes: list[int]) -> Array:
    """Return an unwritten array whose `axes` lie in memory from slowest to fastest."""
    if card is not None:
        return CudaArray.empty(card, shape, dtype, axes)
    size, lengths = math.prod(shape) * dtype.itemsize, [shape[axis] for axis in axes]
    if size >= 2**63:
        raise MemoryError(f"a result of shape {shape} is too large")
    stored = (
        np.ndarray(lengths, dtype, _native.HostMemory(size))
        if size in _POOLED
        else np.empty(lengths, dtype)
    )
    return (
        stored
        if len(axes) < 2
        else stored.transpose([axes.index(axis) for axis in range(len(axes))])
    )


def take_out(out: Any) -> Array | None:
    """Return the array that `out=` names, if it can be written."""
    if out is None:
        return None
    if not hasattr(out, "__dlpack__"):
        raise TypeError(f"out must be an array, not {type(out).__name__}")
    array = take(out)
    if not (array.is_writeable if isinstance(array, CudaArray) else array.flags.writeable):
        raise ValueError("out is read-only")
    if array.size and any(
        step == 0 and length > 1 for length, step in zip(array.shape, array.strides, strict=True)
    ):
        raise ValueError("out is a broadcast array, whose elements share memory")
    return array


def check_out(out: Array, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    """Raise unless `out` has this shape and type."""
    if out.shape != shape:
        raise ValueError(f"out has shape {out.shape}, but the result has {shape}")
    if out.dtype.newbyteorder("=") != dtype.newbyteorder("="):
        raise TypeError(f"out has type {out.dtype}, but the result has {dtype}")


def overlaps(out: Array, array: Array) -> bool:
    """Whether writing `out` might change elements of `array` that are still to be read."""
    if isinstance(out, CudaArray) and isinstance(array, CudaArray):
        (start, end), (other_start, other_end) = out._extent(), array._extent()
        return start < other_end and other_start < end
    return (
        isinstance(out, np.ndarray)
        and isinstance(array, np.ndarray)
        and np.may_share_memory(out, array)
    )


def copy(source: Array, out: Array) -> None:
    """Copy an array into another of its shape and type."""
    if isinstance(out, CudaArray):
        bits = [native(array.view(f"u{out.dtype.itemsize}")) for array in (source, out)]
        _native.select([np.True_, bits[0], bits[0]], bits[1], None)
    else:
        out[...] = source
