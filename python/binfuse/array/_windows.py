"""Signal windows."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from binfuse import _native
from binfuse.array import _memory
from binfuse.array._cuda import CudaArray

#: From this length, copying half a window is quicker than computing it.
_WORTH_MIRRORING = 4096


def window(
    kind: str,
    n: int,
    *,
    param: float | None = None,
    dtype: Any = None,
    device: str | None = None,
    out: Any = None,
) -> Any:
    """Return the symmetric window of length `n`. `kind` is a SciPy name, or one with `_periodic`.

    `dtype` is float64 or float32. The result is on a card only if `device` or `out` names one.

    >>> from binfuse import array
    >>> array.window("hann_periodic", 4)
    array([0. , 0.5, 1. , 0.5])
    """
    function, length = _native.Function("window", kind, param=param), operator.index(n)
    if not 0 <= length <= 2**53:
        raise ValueError(f"window: the length n must be from 0 to 2^53, not {length}")
    target = _memory.take_out(out)
    float_type = np.dtype(
        dtype if dtype is not None else np.float64 if target is None else target.dtype
    )
    if float_type.char not in "df":
        raise TypeError(f"a window's type must be float64 or float32, not {float_type}")
    name = "" if device is None else _native.device_name(device)
    card = int(name.removeprefix("cuda:")) if name.startswith("cuda") else None
    if target is None:
        target = _memory.empty(card, (length,), float_type, [0])
    elif _memory.card_of([out], [target], device) is None and card is not None:
        raise ValueError(f"out is on the host, but a window from {name} is on that card")
    _memory.check_out(target, (length,), float_type)

    if isinstance(target, CudaArray) or length < _WORTH_MIRRORING:
        _native.fill_window(function, length, 0, _memory.native(target), None, device)
    else:
        # A periodic window mirrors about its centre too, without its first sample.
        first = int(kind.lower().endswith("_periodic"))
        _native.fill_window(function, length, 0, target[:first], None, device)
        half = (length - first + 1) // 2
        _native.fill_window(
            function, length, first, target[first : first + half], target[: -half - 1 : -1], device
        )
    return target if out is None else out


def hanning(M: int, *, dtype: Any = None, device: str | None = None, out: Any = None) -> Any:
    """Return the Hann window, as `numpy.hanning` does.

    >>> from binfuse import array
    >>> array.hanning(5)
    array([0. , 0.5, 1. , 0.5, 0. ])
    """
    return window("hann", M, dtype=dtype, device=device, out=out)


def hamming(M: int, *, dtype: Any = None, device: str | None = None, out: Any = None) -> Any:
    """Return the Hamming window, as `numpy.hamming` does.

    >>> from binfuse import array
    >>> array.hamming(3)
    array([0.08, 1.  , 0.08])
    """
    return window("hamming", M, dtype=dtype, device=device, out=out)


def blackman(M: int, *, dtype: Any = None, device: str | None = None, out: Any = None) -> Any:
    """Return the Blackman window, as `numpy.blackman` does.

    >>> from binfuse import array
    >>> array.blackman(5)
    array([0.  , 0.34, 1.  , 0.34, 0.  ])
    """
    return window("blackman", M, dtype=dtype, device=device, out=out)


def bartlett(M: int, *, dtype: Any = None, device: str | None = None, out: Any = None) -> Any:
    """Return the Bartlett window, as `numpy.bartlett` does.

    >>> from binfuse import array
    >>> array.bartlett(5, dtype="float32")
    array([0. , 0.5, 1. , 0.5, 0. ], dtype=float32)
    """
    return window("bartlett", M, dtype=dtype, device=device, out=out)


def kaiser(
    M: int, beta: float, *, dtype: Any = None, device: str | None = None, out: Any = None
) -> Any:
    """Return the Kaiser window, as `numpy.kaiser` does. It is finite for any `beta`.

    >>> from binfuse import array
    >>> array.kaiser(3, 5).round(4)
    array([0.0367, 1.    , 0.0367])
    """
    return window("kaiser", M, param=beta, dtype=dtype, device=device, out=out)
