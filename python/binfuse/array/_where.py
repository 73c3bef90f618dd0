"""`where`."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from binfuse import _native
from binfuse.array import _memory
from binfuse.array._cuda import CudaArray
from binfuse.array._memory import COMPUTED, WEAK, Array, native, take

_BITS = {width: np.dtype(f"u{width}") for width in (8, 4, 2, 1)}
#: The Python numbers that leave each kind of type as it is. NumPy refuses integers that do not fit.
_TAKES = {"f": (bool, int, float), "i": (bool, int), "u": (bool, int)}
_FLOAT32_MAX = float(np.finfo(np.float32).max)


def where(
    cond: Any,
    x1: Any,
    x2: Any,
    /,
    *,
    order: Literal["K", "C", "F", "A"] = "K",
    out: Any = None,
    device: str | None = None,
) -> Any:
    """Return `x1` where `cond` is not zero and `x2` elsewhere, broadcast and promoted as in NumPy.

    `order` is the memory order of the result: C, Fortran, Fortran if all inputs are (`A`), or as
    close to the inputs' as can be (`K`). `out` may overlap an input.

    >>> from binfuse import array
    >>> array.where([[True], [False]], [1, 2], 0.5)
    array([[1. , 2. ],
           [0.5, 0.5]])
    """
    if out is None and order == "K" and (small := _small(cond, x1, x2, device)) is not None:
        return small

    arrays, target = [take(cond), take(x1), take(x2)], _memory.take_out(out)
    card = None
    if CudaArray in (*map(type, arrays), type(target)):
        card = _memory.card_of((cond, x1, x2, out), (*arrays, target), device)
    dtype = np.result_type(
        *[
            value if type(value) in WEAK else array.dtype
            for value, array in ((x1, arrays[1]), (x2, arrays[2]))
        ]
    )
    if dtype.hasobject:
        raise TypeError("where cannot choose between objects, or numbers that no one type holds")
    if dtype.kind not in "biufcmMSUV":
        raise TypeError(f"where cannot choose between values of type {dtype}")
    for at, value in ((1, x1), (2, x2)):
        if type(value) in WEAK:
            # NumPy refuses an integer that does not fit, but lets a float become infinite.
            try:
                with np.errstate(over="raise"):
                    arrays[at] = np.asarray(value, dtype)
            except FloatingPointError:
                raise OverflowError(f"{value} does not fit in {dtype}") from None
    shapes = {array.shape for array in arrays} - {()}
    shape = shapes.pop() if len(shapes) == 1 else _broadcast(shapes)

    if target is not None:
        _memory.check_out(target, shape, dtype)
    is_direct = (
        target is not None
        and target.dtype == dtype
        and not any(_memory.overlaps(target, array) for array in arrays)
    )
    axes = _axes(order, arrays, len(shape))
    result = target if target is not None and is_direct else _memory.empty(card, shape, dtype, axes)
    _select(arrays, result, device)
    if target is not None and not is_direct:
        _memory.copy(result, target)
    return result if out is None else out


def _small(cond: Any, x1: Any, x2: Any, device: str | None) -> Array | None:
    """The result for short arrays of one type, for which the full checks would take longest."""
    like = x1 if type(x1) is np.ndarray else x2
    if not (
        type(cond) is type(like) is np.ndarray
        and cond.shape == like.shape
        and cond.size < _memory.SMALL
        and (cond.ndim == 1 or (cond.flags.c_contiguous and like.flags.c_contiguous))
        and cond.dtype.char in COMPUTED
        and like.dtype.char in COMPUTED
        and like.dtype.isnative
    ):
        return None
    other = x2 if like is x1 else x1
    if type(other) in _TAKES.get(like.dtype.kind, ()) and not abs(other) > _FLOAT32_MAX:
        other = np.asarray(other, like.dtype)
    elif not (
        type(other) is np.ndarray and other.dtype is like.dtype and other.shape == like.shape
    ):
        return None
    small = np.empty(like.shape, like.dtype)
    _native.select((cond, like, other) if like is x1 else (cond, other, like), small, device)
    return small


def _broadcast(shapes: set[tuple[int, ...]]) -> tuple[int, ...]:
    """NumPy's own refuses a shape that is too large, which should be a MemoryError."""
    ndim = max(map(len, shapes), default=0)
    lengths = [
        {shape[axis] for shape in shapes if -axis <= len(shape)} - {1} for axis in range(-ndim, 0)
    ]
    if any(len(distinct) > 1 for distinct in lengths):
        raise ValueError(
            f"the shapes {' and '.join(map(str, sorted(shapes)))} cannot be broadcast together"
        )
    return tuple(max(distinct, default=1) for distinct in lengths)


def _axes(order: str, arrays: list[Array], ndim: int) -> list[int]:
    if order == "K":
        return _memory.axes_like(arrays, ndim)
    if order not in ("C", "F", "A"):
        raise ValueError(f"order must be 'K', 'C', 'F' or 'A', not {order!r}")
    is_fortran = order == "F" or (order == "A" and all(map(_is_fortran, arrays)))
    return list(range(ndim))[:: -1 if is_fortran else 1]


def _is_fortran(array: Array) -> bool:
    size = array.dtype.itemsize
    for length, stride in zip(array.shape, array.strides, strict=True):
        if length > 1 and stride != size:
            return False
        size *= length
    return True


def _converted(array: Array, dtype: np.dtype[Any]) -> Array:
    if isinstance(array, CudaArray) and array.dtype != dtype:
        raise TypeError(f"a card cannot convert {array.dtype} to {dtype}")
    if isinstance(array, CudaArray) or array.dtype == dtype:
        return array
    # An axis that is only broadcast is converted once.
    return array[(..., *(slice(0, None if stride else 1) for stride in array.strides))].astype(
        dtype
    )


def _select(arrays: list[Array], out: Array, device: str | None) -> None:
    cond, a, b = arrays
    if cond.dtype.char not in COMPUTED:
        cond = _converted(cond, np.dtype(bool))
    if {a.dtype.char, b.dtype.char, out.dtype.char} <= COMPUTED:
        if out.dtype.char == "b":
            # Booleans are read as unsigned bytes, which would not all fit.
            a, b = a.view(out.dtype), b.view(out.dtype)
        _native.select([native(cond), native(a), native(b)], native(out), device)
        return
    # Any other type is moved as its bits, a word at a time.
    size = out.dtype.itemsize
    word = next(dtype for width, dtype in _BITS.items() if size % width == 0)
    whole = [_converted(a, out.dtype), _converted(b, out.dtype), out]
    for start in range(0, size, word.itemsize):
        words = [
            array.view(word) if isinstance(array, CudaArray) else array.getfield(word, start)
            for array in whole
        ]
        _native.select([native(cond), native(words[0]), native(words[1])], native(words[2]), device)
