"""binfuse's functions as Polars expressions.

A string is a column name. Edges, labels and values are a sequence, NumPy array, Series,
`binfuse.Edges` or expression. An expression of list type gives a list for each row, and any other
is the whole column, or group. Each call absorbs what it can of its arguments into one loop.

`device` is `"auto"`, `"cpu"`, `"cuda"`, `"cuda:1"` or `"wgpu"`, and defaults to `BINFUSE_DEVICE`.
"""

from __future__ import annotations

import operator
from dataclasses import replace
from typing import Any, Literal

import polars as pl

from binfuse import _native
from binfuse._edges import Edges
from binfuse._exact import has_nanoseconds
from binfuse.polars._constants import are_bare_floats, to_series
from binfuse.polars._resolve import expression
from binfuse.polars._steps import Node
from binfuse.polars._tree import Reader

__all__ = [
    "bucketize",
    "cut",
    "fuse",
    "interp",
    "lookup",
    "searchsorted",
    "where",
    "window",
    "window_at",
]

Direction = Literal["left", "right"]
DataType = pl.DataType | type[pl.DataType]


def _value(reader: Reader, value: Any) -> Node:
    if isinstance(value, str):
        return reader.leaf("column", pl.col(value))
    if not isinstance(value, pl.Expr):
        value = (
            pl.lit(to_series([value])).first().alias("literal")
            if has_nanoseconds(value)
            else pl.lit(value)
        )
    return reader.read(value)


def _list(reader: Reader, name: str, values: Any, takes_float_type: bool) -> Node:
    if values is None:
        raise TypeError(f"{name} must be a sequence, array, Series or expression, not None")
    if isinstance(values, str | pl.Expr):
        return _value(reader, values)
    if isinstance(values, Edges):
        return Node("list", detail=(values, takes_float_type and values._are_bare_floats))
    series = to_series(values)
    return Node("list", detail=(series, takes_float_type and are_bare_floats(values, series)))


def _call(options: tuple[Any, ...], *operands: Node) -> Node:
    # This raises now for a bad option.
    _native.Function(*options)
    can_fail = options[0] == "window_at" or any(map(_can_fail, operands[1:]))
    return Node("call", operands, options, can_fail=can_fail)


def _can_fail(items: Node) -> bool:
    """Whether a list may suit only some rows: it is computed, or has members or lists to match."""
    if items.name != "list":
        return True
    values = items.detail[0]
    dtype = (values._values if isinstance(values, Edges) else values).dtype
    return isinstance(dtype, pl.Enum | pl.List | pl.Array)


def _search(options: tuple[Any, ...], device: str | None, x: Any, **lists: Any) -> pl.Expr:
    reader = Reader(device)
    first = _value(reader, x)
    # `interp` computes with its points, in Float64, where the others only compare.
    others = [_list(reader, name, values, name != "xp") for name, values in lists.items()]
    return expression(reader.tree(_call(options, first, *others)))


def _index_type(dtype: DataType | None) -> str:
    return str(pl.get_index_type() if dtype is None else dtype)


def searchsorted(
    edges: Any,
    x: Any,
    *,
    side: Direction = "left",
    sorter: Any = None,
    descending: bool = False,
    dtype: DataType | None = None,
    device: str | None = None,
) -> pl.Expr:
    """Return where `x` would be inserted in sorted edges, counting from 0.

    `side="left"` counts the edges before `x`, and `"right"` those equal to it too. `sorter` lists
    the positions that put the edges in order. `dtype` is any integer type that fits their number.

    >>> import binfuse.polars as bf, polars as pl
    >>> frame = pl.DataFrame({"delay": [-3, 15, None]})
    >>> frame.select(bf.searchsorted([0, 15, 60], "delay", side="right"))["delay"].to_list()
    [0, 2, None]
    """
    descending = descending or (isinstance(edges, Edges) and edges._descending)
    lists = {"edges": edges} if sorter is None else {"edges": edges, "sorter": sorter}
    return _search(("searchsorted", side, descending, _index_type(dtype)), device, x, **lists)


def bucketize(
    x: Any,
    edges: Any,
    *,
    closed: Direction = "right",
    dtype: DataType | None = None,
    device: str | None = None,
) -> pl.Expr:
    """Return the number of `x`'s bin. Bins closed on the right are `(a, b]`.

    >>> import binfuse.polars as bf, polars as pl
    >>> pl.DataFrame({"x": [15, 16]}).select(bf.bucketize("x", [0, 15, 60]))["x"].to_list()
    [1, 2]
    """
    return _search(("bucketize", closed, False, _index_type(dtype)), device, x, edges=edges)


def cut(
    x: Any, edges: Any, labels: Any, *, closed: Direction = "right", device: str | None = None
) -> pl.Expr:
    """Return the label of `x`'s bin. Constant text labels give an Enum.

    With one label more than edges, the outer bins are open-ended. With one fewer, both outer edges
    count as inside, and beyond them is null.

    >>> import binfuse.polars as bf, polars as pl
    >>> band = bf.cut("age", [17, 64], ["child", "adult", "senior"])
    >>> pl.DataFrame({"age": [17, 18]}).select(band)["age"].to_list()
    ['child', 'adult']
    """
    return _search(("cut", closed), device, x, edges=edges, labels=labels)


def lookup(
    x: Any,
    starts: Any,
    values: Any,
    *,
    ends: Any = None,
    closed: Literal["both", "left"] | None = None,
    device: str | None = None,
) -> pl.Expr:
    """Return the value of the last start at or below `x`, and null below the first.

    With `ends`, gaps give null, and `closed` must say whether a range includes its end.

    >>> import binfuse.polars as bf, polars as pl
    >>> country = bf.lookup("ip", [10, 30], ["NZ", "PE"], ends=[19, 39], closed="both")
    >>> pl.DataFrame({"ip": [19, 20]}).select(country)["ip"].to_list()
    ['NZ', None]
    """
    if ends is not None and closed is None:
        raise ValueError(
            "lookup: with ends, closed must be given: "
            "'both' if a range includes its end, or 'left' if not"
        )
    if ends is None and closed is not None:
        raise ValueError("lookup: closed needs ends; give them or leave it out")
    lists = {"starts": starts, "values": values} | ({} if ends is None else {"ends": ends})
    return _search(("lookup", closed), device, x, **lists)


def interp(
    x: Any,
    xp: Any,
    fp: Any,
    *,
    outside: Literal["clamp", "null", "extend"] = "clamp",
    device: str | None = None,
) -> pl.Expr:
    """Interpolate linearly through the points (`xp`, `fp`), giving Float64.

    >>> import binfuse.polars as bf, polars as pl
    >>> pl.DataFrame({"x": [15, 30]}).select(bf.interp("x", [10, 20], [0, 1]))["x"].to_list()
    [0.5, 1.0]
    """
    return _search(("interp", outside), device, x, xp=xp, fp=fp)


def where(cond: Any, a: Any, b: Any, *, device: str | None = None) -> pl.Expr:
    """Return `a` where `cond` is true or a number other than zero, and `b` elsewhere.

    binfuse's functions in a branch cannot fail on a row that does not take it.

    >>> import binfuse.polars as bf, polars as pl
    >>> i = pl.col("i")
    >>> weight = bf.where(i < 3, bf.window_at("hann", i, 3), 0)
    >>> pl.DataFrame({"i": [1, 9]}).select(weight)["i"].to_list()
    [1.0, 0.0]
    """
    reader = Reader(device)
    operands = Node("truth", (_value(reader, cond),)), _value(reader, a), _value(reader, b)
    return expression(reader.tree(Node("when", operands)))


def _samples(
    reader: Reader, kind: str, i: Any, n: Any, param: float | None, dtype: DataType
) -> Node:
    if dtype not in (pl.Float64, pl.Float32):
        raise TypeError(f"a window's dtype must be Float64 or Float32, not {dtype}")
    samples = _call(
        ("window_at", kind, False, "Int64", param), _value(reader, i), _value(reader, n)
    )
    return samples if dtype == pl.Float64 else Node("cast", (samples,), pl.Float32)


def window_at(
    kind: str,
    i: Any,
    n: Any,
    *,
    param: float | None = None,
    dtype: DataType = pl.Float64,
    device: str | None = None,
) -> pl.Expr:
    """Return sample `i` of the signal window of length `n`. `kind` is a SciPy name.

    >>> import binfuse.polars as bf, polars as pl
    >>> pl.DataFrame({"i": [0, 1, 2]}).select(bf.window_at("hann", "i", 5))["i"].to_list()
    [0.0, 0.5, 1.0]
    """
    reader = Reader(device)
    return expression(reader.tree(_samples(reader, kind, i, n, param, dtype)))


def window(
    kind: str,
    *,
    n: int | None = None,
    param: float | None = None,
    dtype: DataType = pl.Float64,
    device: str | None = None,
) -> pl.Expr:
    """Return a whole signal window, as long as the frame or group unless `n` is given.

    >>> import binfuse.polars as bf, polars as pl
    >>> frame = pl.DataFrame({"sensor": [1, 1, 1, 2], "x": [4.0, 4.0, 4.0, 4.0]})
    >>> frame.select((pl.col("x") * bf.window("hann")).over("sensor"))["x"].to_list()
    [0.0, 4.0, 0.0, 4.0]
    """
    if n is not None and not 0 <= operator.index(n) <= 2**53:
        raise ValueError(f"window: the length n must be from 0 to 2^53, not {n}")
    length = pl.len() if n is None else pl.lit(n, pl.Int64)
    # With a length on every row, Polars passes all groups in one call.
    lengths = pl.repeat(length, length) if n is None else length
    reader = Reader(device)
    samples = _samples(reader, kind, pl.int_range(length), lengths, param, dtype)
    return expression(reader.tree(replace(samples, alias="window")))


def fuse(expr: pl.Expr, *, device: str | None = None) -> pl.Expr:
    """Return an expression with the same result, and as much of it as possible in one loop.

    A `when` chain that tests one value against constants becomes a search.

    >>> import binfuse.polars as bf, polars as pl
    >>> x = pl.col("x")
    >>> rate = pl.when(x < 10).then(0.1).when(x < 20).then(0.2)
    >>> rate = rate.when(x < 30).then(0.3).otherwise(0.5)
    >>> pl.DataFrame({"x": [5, 40]}).select(bf.fuse(x * rate))["x"].to_list()
    [0.5, 20.0]
    """
    reader = Reader(device)
    root = _value(reader, expr)
    return expression(reader.tree(root)) if root.operands else expr
