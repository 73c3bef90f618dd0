"""Reads a Polars expression into nodes, as far as its operators are known.

Polars has no public view of a node's operator. So each candidate is applied to the node's
operands, and the result compared with the node.
"""

from __future__ import annotations

import operator
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import polars as pl


@dataclass(frozen=True, eq=False)
class Node:
    """An operator and its operands. A leaf's detail is its expression."""

    name: str
    operands: tuple[Node, ...] = ()
    detail: Any = None
    alias: str | None = None


#: The operators on two expressions, the likeliest first.
_BINARY = (
    "lt",
    "le",
    "gt",
    "ge",
    "and_",
    "mul",
    "add",
    "sub",
    "eq",
    "ne",
    "or_",
    "truediv",
    "floordiv",
    "mod",
    "xor",
)
_CASTS = (pl.Float64, pl.Int64, pl.Float32, pl.Int32, pl.UInt64, pl.UInt32, pl.Int16, pl.UInt16)
_UNARY: dict[str, Callable[[pl.Expr], pl.Expr]] = {
    "invert": operator.invert,
    "neg": operator.neg,
    "is_null": pl.Expr.is_null,
}
_BOUNDS: dict[Any, tuple[str, str]] = {
    "both": ("ge", "le"),
    "left": ("ge", "lt"),
    "right": ("gt", "le"),
    "none": ("gt", "lt"),
}
#: Deeper parts are left to Polars. This bounds the recursion; ladders are not deep.
_MAX_DEPTH = 100

#: The trees of our own expressions, by the text of the literal that marks each one.
marked: weakref.WeakValueDictionary[str, Node] = weakref.WeakValueDictionary()


def apply(node: Node, operands: list[pl.Expr]) -> pl.Expr:
    """Return Polars' own form of a node."""
    if node.name == "when":
        *pairs, otherwise = operands
        chain: Any = pl
        for condition, result in zip(pairs[::2], pairs[1::2], strict=True):
            chain = chain.when(condition).then(result)
        whole: pl.Expr = chain.otherwise(otherwise)
        return whole
    if node.name in ("cast", "truth"):
        return operands[0].cast(node.detail or pl.Boolean)
    function: Callable[..., pl.Expr] = _UNARY.get(node.name) or getattr(operator, node.name)
    return function(*operands)


def when(condition: Node, result: Node, otherwise: Node) -> Node:
    """Return a choice, as one list of branches with any that follow."""
    rest = otherwise.operands if otherwise.name == "when" else (otherwise,)
    return Node("when", (condition, result, *rest))


def read(expr: pl.Expr, depth: int = 0) -> Node:
    """Return the tree of an expression."""
    operands = expr.meta.pop()[::-1]
    if not operands:
        if expr.meta.is_literal():
            return Node("literal" if expr.meta.is_scalar() else "unknown", detail=expr)
        return Node("column", detail=expr)
    if operands[-1].meta.is_literal() and (own := marked.get(str(operands[-1]))):
        return own
    known = _read_operator(expr, operands, depth + 1) if depth < _MAX_DEPTH else None
    return known or Node("unknown", detail=expr)


def _read_operator(expr: pl.Expr, operands: list[pl.Expr], depth: int) -> Node | None:
    is_same = expr.meta.eq

    def node(name: str, *parts: pl.Expr, detail: Any = None) -> Node:
        return Node(name, tuple(read(part, depth) for part in parts), detail)

    match operands:
        case [x]:
            for name, function in _UNARY.items():
                if is_same(function(x)):
                    return node(name, x)
            if is_same(x.is_not_null()):
                return Node("invert", (node("is_null", x),))
            alias = expr.meta.output_name(raise_if_undetermined=False)
            if alias and is_same(x.alias(alias)):
                return replace(read(x, depth), alias=alias)
            for dtype in _CASTS:
                if is_same(x.cast(dtype)):
                    return node("cast", x, detail=dtype)
        case [left, right]:
            for name in _BINARY:
                if is_same(getattr(operator, name)(left, right)):
                    return node(name, left, right)
        case [x, low, high]:
            if len(parts := list(_branches(expr))) > 1:
                return node("when", *parts)
            has_literal_bounds = (
                low.meta.is_literal() and high.meta.is_literal() and bool(x.meta.root_names())
            )
            for closed, (above, below) in _BOUNDS.items():
                if has_literal_bounds and is_same(x.is_between(low, high, closed)):
                    return Node("and_", (node(above, x, low), node(below, x, high)))
    if (
        len(operands) > 1
        and is_same(pl.all_horizontal(operands))
        and not expr.meta.has_multiple_outputs()
    ):
        tests = (Node("truth", (read(operand, depth),)) for operand in operands)
        return reduce(lambda left, right: Node("and_", (left, right)), tests)
    return None


def _branches(expr: pl.Expr) -> Iterator[pl.Expr]:
    """Yield each condition and result of a `when` chain, and then its default."""
    while len(parts := expr.meta.pop()) == 3:
        condition, otherwise, result = parts
        if not expr.meta.eq(pl.when(condition).then(result).otherwise(otherwise)):
            break
        yield from (condition, result)
        expr = otherwise
    yield expr
