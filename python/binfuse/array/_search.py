"""`searchsorted` and `bucketize`."""

from __future__ import annotations

import re
from typing import Any, Literal

import numpy as np

from binfuse import _native
from binfuse._edges import Edges
from binfuse._exact import HostArray, has_zone
from binfuse.array import _memory
from binfuse.array._cuda import CudaArray, search_in_place
from binfuse.array._keys import is_plain, keys
from binfuse.array._memory import COMPUTED, Array, native, take

_INDEX = np.dtype(np.int64)


def searchsorted(
    x1: Any,
    x2: Any,
    /,
    *,
    side: Literal["left", "right"] = "left",
    sorter: Any = None,
    descending: bool = False,
    dtype: Any = None,
    out: Any = None,
    assume_sorted: bool = False,
    device: str | None = None,
) -> Any:
    """Return where each of `x2` would be inserted in the sorted edges `x1`, counting from 0.

    `x1` and `sorter` are one-dimensional, or match `x2` on all axes but the last. `dtype` is any
    integer type that fits the number of edges. `assume_sorted` skips the check of their order.

    >>> from binfuse import array
    >>> array.searchsorted([0, 15, 60], [[-3, 15], [16, 99]], side="right")
    array([[0, 2],
           [2, 3]])
    """
    prepared = x1 if isinstance(x1, Edges) else None
    edges, x = take(x1) if prepared is None else prepared._array, take(x2)
    if type(x2) is float and edges.dtype.char in "ef":
        x = _typed_in(x, edges.dtype)
    descending = bool(descending) or (prepared is not None and prepared._descending)
    is_prepared = prepared is not None and prepared._are_plain_numbers and is_plain(x.dtype)
    if (
        type(x) is np.ndarray
        and type(edges) is np.ndarray
        and sorter is dtype is out is None
        and (is_prepared or (edges.ndim == 1 and edges.dtype.char in COMPUTED))
        and (x.ndim < 2 or x.flags.c_contiguous)
        and x.dtype.char in COMPUTED
        and 0 < x.size < _memory.SMALL
    ):
        # The checks below would take longer than a small search does.
        small = np.empty(x.shape, _INDEX)
        given = x1._prepared if is_prepared else (edges,)
        _native.search((x,), given, None, small, side, descending, assume_sorted, False, device)
        return small if x.ndim else small[()]

    order, target = None if sorter is None else take(sorter), _memory.take_out(out)
    card = None
    if CudaArray in (type(edges), type(x), type(order), type(target)):
        card = _memory.card_of((x1, x2, sorter, out), (edges, x, order, target), device)
        if x.dtype == np.float16 or not (
            is_prepared or (is_plain(edges.dtype) and is_plain(x.dtype))
        ):
            raise TypeError(f"a card cannot search {x.dtype} in edges of {edges.dtype}")
        if x.size > 1 and not isinstance(x, CudaArray):
            raise ValueError("the values must be on the card too, or be one number")
    if edges.dtype.kind == x.dtype.kind == "M" and has_zone(x2) != has_zone(
        x1 if prepared is None else prepared._values
    ):
        raise TypeError("cannot compare times that have a zone with times that have none")
    if edges.ndim != 1 or order is not None:
        _check_shapes(edges, x, order)

    index_type = (
        np.dtype(dtype) if dtype is not None else _INDEX if target is None else target.dtype
    )
    if index_type.kind not in "iu":
        raise TypeError(f"the index type must be an integer, not {index_type}")
    if target is not None:
        _memory.check_out(target, x.shape, index_type)
    # A batch's bad edges are found only when its turn comes, and `out` must not be half written.
    is_direct = (
        target is not None
        and edges.ndim == 1
        and not any(
            _memory.overlaps(target, array) for array in (edges, x, order) if array is not None
        )
    )
    result = (
        target
        if target is not None and is_direct
        else _memory.empty(card, x.shape, index_type, _memory.axes_like([x], x.ndim))
    )

    filled: Array = result
    if not x.size:
        # Bad edges are an error even where there is nothing to search for, so zeros stand in.
        shape = (*edges.shape[:-1], 1)
        x, filled = np.zeros(shape, x.dtype), np.empty(shape, index_type)
    if prepared is not None and (
        is_prepared
        or (edges.size and card is None and order is None and descending == prepared._descending)
    ):
        fields, given, is_time = (
            ([native(x)], prepared._prepared, False) if is_prepared else _keyed(prepared, x)
        )
        _native.search(
            fields,
            given,
            _on_host(order),
            native(filled),
            side,
            descending,
            assume_sorted,
            is_time,
            device,
        )
    elif order is None and search_in_place(edges, x, filled, side, descending, assume_sorted):
        pass
    elif isinstance(filled, CudaArray) and edges.ndim > 1:
        assert isinstance(x, CudaArray)
        lists, orders = _on_host(edges), _on_host(order)
        for row in np.ndindex(x.shape[:-1]):
            row_order = None if orders is None else orders[row]
            _search(
                lists[row],
                x._row(row),
                row_order,
                filled._row(row),
                side,
                descending,
                assume_sorted,
                device,
            )
    else:
        _search(
            _on_host(edges), x, _on_host(order), filled, side, descending, assume_sorted, device
        )

    if target is None:
        return result[()] if isinstance(result, np.ndarray) and not result.shape else result
    if result is not target:
        _memory.copy(result, target)
    return out


def _keyed(prepared: Edges, x: Any) -> tuple[list[Any], _native.Edges, bool]:
    """Return the fields of `x`, and the edges in the same form, which is made only once."""
    edges = prepared._array
    # The outer edges need the most digits, so they settle the form.
    _, fields, is_time = keys(edges[[0, -1]], x)
    form = x.dtype, len(fields)
    if form not in prepared._keyed:
        column = _native.Column(keys(edges, x)[0])
        prepared._keyed[form] = _native.Edges(column, None, prepared._descending)
    return fields, prepared._keyed[form], is_time


def _on_host(array: Any) -> Any:
    """Edges that the card does not search in place are checked and converted on the host."""
    return array._downloaded() if isinstance(array, CudaArray) else array


def _typed_in(x: Any, dtype: np.dtype[Any]) -> HostArray:
    with np.errstate(over="ignore"):
        return np.asarray(x, dtype)


def _check_shapes(edges: Array, x: Array, order: Array | None) -> None:
    if edges.ndim == 0 or (
        edges.ndim > 1 and (edges.ndim != x.ndim or edges.shape[:-1] != x.shape[:-1])
    ):
        raise ValueError(
            f"edges of shape {edges.shape} must have one axis, "
            f"or match the values' shape {x.shape} on all but the last"
        )
    if order is not None and order.shape != edges.shape:
        raise ValueError(f"sorter has shape {order.shape}, but the edges have {edges.shape}")
    if order is not None and order.dtype.kind not in "iu" and order.size:
        raise TypeError(f"sorter must hold integers, not {order.dtype}")


def _search(
    edges: HostArray,
    x: Any,
    order: HostArray | None,
    out: Array,
    side: str,
    descending: bool,
    assume_sorted: bool,
    device: str | None,
) -> None:
    order = order.astype(np.int64) if order is not None and not order.size else order
    if is_plain(edges.dtype) and is_plain(x.dtype):
        _native.search(
            [native(x)], [edges], order, native(out), side, descending, assume_sorted, False, device
        )
        return
    edge_fields, x_fields, is_time = keys(edges if edges.size else edges.astype(x.dtype), x)
    try:
        _native.search(
            x_fields, edge_fields, order, out, side, descending, assume_sorted, is_time, device
        )
    except ValueError as error:
        # The message quotes the fields, which would mean nothing to the caller.
        found = re.match(r"(.* order, but ).* at position (\d+)", str(error))
        if found is None:
            raise
        at, rows = int(found[2]), edges if order is None else np.take_along_axis(edges, order, -1)
        late, early = (
            (rows[at], rows[at - 1])
            if rows.ndim == 1
            else ("an edge", "one that it should precede")
        )
        raise ValueError(f"{found[1]}{late} at position {at} (from 0) follows {early}") from None


def bucketize(
    x: Any,
    edges: Any,
    /,
    *,
    closed: Literal["left", "right"] = "right",
    sorter: Any = None,
    descending: bool = False,
    dtype: Any = None,
    out: Any = None,
    assume_sorted: bool = False,
    device: str | None = None,
) -> Any:
    """Return the number of each value's bin. Bins closed on the right are `(a, b]`.

    The other options are those of `searchsorted`.

    >>> from binfuse import array
    >>> array.bucketize([15, 16], [0, 15, 60], dtype="uint8")
    array([1, 2], dtype=uint8)
    """
    if closed not in ("left", "right"):
        raise ValueError(f"closed must be 'left' or 'right', not {closed!r}")
    side: Literal["left", "right"] = "left" if closed == "right" else "right"
    return searchsorted(
        edges,
        x,
        side=side,
        sorter=sorter,
        descending=descending,
        dtype=dtype,
        out=out,
        assume_sorted=assume_sorted,
        device=device,
    )


def checked_copy(edges: Any, sorter: Any, descending: bool) -> HostArray:
    """Return edges in their sorter's order, or raise what is wrong with them."""
    values = np.array(_on_host(take(edges)))
    order = None if sorter is None else _on_host(take(sorter))
    if values.ndim != 1:
        raise ValueError(f"Edges takes one axis, not the shape {values.shape}")
    searchsorted(
        values, np.zeros(1, values.dtype), sorter=order, descending=descending, device="cpu"
    )
    return values if order is None or not order.size else values[order]
