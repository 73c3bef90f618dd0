"""Arrays on a CUDA card, borrowed and lent through DLPack."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from binfuse import _native

CUDA = 2
#: CUDA's legacy default stream, on which binfuse reads and writes other libraries' memory.
_STREAM = 1
_KINDS = {0: "i", 1: "u", 2: "f", 6: "b"}
#: A list of up to this many edges is checked sooner on the host than by a kernel.
_FEW_EDGES = 4096


@dataclass(frozen=True, eq=False)
class CudaArray:
    """A result on a CUDA card. PyTorch, CuPy and JAX take it with their `from_dlpack`."""

    card: int
    address: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    #: In bytes.
    strides: tuple[int, ...]
    _owner: _native.Borrowed | _native.CardMemory

    @classmethod
    def borrow(cls, array: Any, card: int) -> CudaArray:
        """Return a view of another library's array, whose pending work is ordered before ours."""
        try:
            capsule = array.__dlpack__(stream=_STREAM, max_version=(1, 0))
        except TypeError:
            capsule = array.__dlpack__(stream=_STREAM)
        tensor = _native.borrow(capsule)
        code, bits, lanes = tensor.number_type
        if code not in _KINDS or lanes != 1 or bits not in (8, 16, 32, 64):
            name = getattr(array, "dtype", tensor.number_type)
            raise TypeError(
                f"CUDA arrays of type {name} are not supported; use booleans, integers or floats"
            )
        dtype = np.dtype(f"{_KINDS[code]}{bits // 8}")
        steps = tensor.strides or [
            math.prod(tensor.shape[axis + 1 :]) for axis in range(len(tensor.shape))
        ]
        # CuPy divides negative strides as if they were unsigned, and this undoes it.
        strides = tuple((step * dtype.itemsize + 2**63) % 2**64 - 2**63 for step in steps)
        return cls(card, tensor.address, dtype, tuple(tensor.shape), strides, tensor)

    @classmethod
    def empty(
        cls, card: int, shape: tuple[int, ...], dtype: np.dtype[Any], axes: list[int]
    ) -> CudaArray:
        """Return an unwritten array whose `axes` lie in memory from slowest to fastest."""
        strides, size = [0] * len(shape), dtype.itemsize
        for axis in reversed(axes):
            strides[axis], size = size, size * max(shape[axis], 1)
        if size >= 2**63:
            raise MemoryError(f"a result of shape {shape} is too large")
        memory = _native.CardMemory(card, size)
        return cls(card, memory.address, dtype, shape, tuple(strides), memory)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def is_writeable(self) -> bool:
        """Whether its producer allows it to be written."""
        return not getattr(self._owner, "is_read_only", False)

    def view(self, dtype: Any) -> CudaArray:
        """Return the same bits as another type of the same width."""
        return replace(self, dtype=np.dtype(dtype))

    def _row(self, index: tuple[int, ...]) -> CudaArray:
        offset = sum(at * stride for at, stride in zip(index, self.strides, strict=False))
        return replace(
            self, address=self.address + offset, shape=self.shape[-1:], strides=self.strides[-1:]
        )

    def _reversed(self) -> CudaArray:
        last = self.address + (self.shape[-1] - 1) * self.strides[-1]
        return replace(self, address=last, strides=(*self.strides[:-1], -self.strides[-1]))

    def _extent(self) -> tuple[int, int]:
        reaches = [
            (length - 1) * stride for length, stride in zip(self.shape, self.strides, strict=True)
        ]
        low, high = sum(min(reach, 0) for reach in reaches), sum(max(reach, 0) for reach in reaches)
        return self.address + low, self.address + high + self.dtype.itemsize

    def _described(self) -> tuple[Any, ...]:
        return self.card, self.address, self.dtype, self.shape, self.strides

    def _downloaded(self) -> np.ndarray[Any, Any]:
        copy = np.empty(self.shape, self.dtype)
        if self.size:
            _native.download(self._described(), copy)
        return copy

    def __repr__(self) -> str:
        return f"<binfuse CudaArray {self.shape} of {self.dtype} on cuda:{self.card}>"

    def __dlpack_device__(self) -> tuple[int, int]:
        return CUDA, self.card

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        # It was finished before it was returned, so no stream has to wait for it.
        if (
            copy
            or dl_device not in (None, (CUDA, self.card))
            or not isinstance(self._owner, _native.CardMemory)
        ):
            raise BufferError("this array can only be shared as it is, on its own card")
        code = next(code for code, kind in _KINDS.items() if kind == self.dtype.kind)
        steps = [stride // self.dtype.itemsize for stride in self.strides]
        return self._owner.lend(
            (code, 8 * self.dtype.itemsize), self.shape, steps, (max_version or (0, 0)) >= (1, 0)
        )


def search_in_place(
    edges: Any, x: Any, out: Any, side: str, descending: bool, assume_sorted: bool
) -> bool:
    """Search sound edges of the values' type where they lie on a card, or else return False."""
    if not (
        type(edges) is type(x) is type(out) is CudaArray
        and edges.dtype == x.dtype
        and edges.size > (_FEW_EDGES if edges.ndim == 1 else 0)
    ):
        return False
    arrays = (x, edges._reversed() if descending else edges, out)
    x, edges, out = (array._described() for array in arrays)
    return _native.search_on_card(x, edges, out, side, descending, bool(assume_sorted))
