"""Reads a Polars expression into nodes, as far as its operators are known.

Polars has no public view of a node's operator. So each candidate is applied to the node's
operands, and the result compared with the node.
"""

from __future__ import annotations

import operator
import os
import weakref
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import polars as pl

from binfuse import _native
from binfuse.polars._steps import Node, Step, flatten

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

_MARK = "binfuse#"


@dataclass(eq=False)
class Tree:
    """One of our own expressions."""

    root: Node
    #: What Polars computes for it, by key.
    leaves: dict[Hashable, pl.Expr]
    #: The keys of the leaves that may give other values each time.
    varying: set[Hashable]
    device: str | None


#: Each tree in use, by the text of the literal that marks its expression.
marked: weakref.WeakValueDictionary[str, Tree] = weakref.WeakValueDictionary()


def new_marker() -> pl.Expr:
    """Return a literal that no other expression has, in any process."""
    return pl.lit(_MARK + os.urandom(11).hex())


def may_vary(expr: pl.Expr) -> bool:
    """Whether an expression may give other values each time that it is computed."""
    text = str(expr)
    # Others' callbacks may hide anything, but all that ours read is printed.
    return _native.may_vary(text) or text.count("pipe_with_dtype(") > text.count(_MARK)


def apply(node: Step, operands: list[pl.Expr]) -> pl.Expr:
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


class Reader:
    """Reads the arguments of one call, and gathers their leaves."""

    def __init__(self, device: str | None) -> None:
        self.device = None if device is None else _native.device_name(device)
        self.leaves: dict[Hashable, pl.Expr] = {}
        self.varying: set[Hashable] = set()

    def tree(self, root: Node) -> Tree:
        """Return all that has been read, under its root."""
        return Tree(root, self.leaves, self.varying, self.device)

    def leaf(self, name: str, expr: pl.Expr) -> Node:
        """Return a node for a column, or for an unknown expression."""
        key: Hashable = expr.meta
        if name == "unknown" and may_vary(expr):
            key = object()
            self.varying.add(key)
        self.leaves[key] = expr
        return Node(name, detail=expr, key=key)

    def rebuild(self, steps: list[Step], alias: str | None) -> Node:
        """Return new nodes for some steps, which share no varying leaf with any others."""
        nodes: list[Node] = []
        for name, operands, detail, can_fail in steps:
            nodes.append(
                self.leaf(name, detail)
                if name in ("column", "unknown")
                else Node(name, tuple(nodes[at] for at in operands), detail, can_fail=can_fail)
            )
        return replace(nodes[-1], alias=alias)

    def read(self, expr: pl.Expr, depth: int = 0) -> Node:
        """Return the tree of an expression."""
        meta = expr.meta
        operands = meta.pop()[::-1]
        if not operands:
            if not meta.is_literal():
                return self.leaf("column", expr)
            return Node("literal", detail=expr) if meta.is_scalar() else self.leaf("unknown", expr)
        if operands[-1].meta.is_literal() and (own := marked.get(str(operands[-1]))):
            known = self._absorb(own)
        else:
            known = self._operator(expr, operands, depth + 1) if depth < _MAX_DEPTH else None
        return known or self.leaf("unknown", expr)

    def _absorb(self, own: Tree) -> Node | None:
        self.device = self.device or own.device
        if own.device not in (None, self.device):
            return None
        if not self.varying.isdisjoint(own.varying):
            return self.rebuild(flatten(own.root)[0], name_of(own.root).alias)
        self.leaves.update(own.leaves)
        self.varying |= own.varying
        return own.root

    def _operator(self, expr: pl.Expr, operands: list[pl.Expr], depth: int) -> Node | None:
        is_same = expr.meta.eq

        def node(name: str, *parts: pl.Expr, detail: Any = None) -> Node:
            return Node(name, tuple([self.read(part, depth) for part in parts]), detail)

        match operands:
            case [x]:
                for name, function in _UNARY.items():
                    if is_same(function(x)):
                        return node(name, x)
                if is_same(x.is_not_null()):
                    return Node("invert", (node("is_null", x),))
                alias = expr.meta.output_name(raise_if_undetermined=False)
                if alias and is_same(x.alias(alias)):
                    return replace(self.read(x, depth), alias=alias)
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
                        # The two comparisons would each compute `x`.
                        if may_vary(x):
                            return None
                        return Node("and_", (node(above, x, low), node(below, x, high)))
        if (
            len(operands) > 1
            and is_same(pl.all_horizontal(operands))
            and not expr.meta.has_multiple_outputs()
        ):
            tests = (node("truth", operand) for operand in operands)
            return reduce(lambda left, right: Node("and_", (left, right)), tests)
        return None


def name_of(node: Node) -> Node:
    """Return the leaf or alias that names a result, through first operands and first results."""
    while node.operands and node.alias is None:
        node = node.operands[node.name == "when"]
    return node


def _branches(expr: pl.Expr) -> Iterator[pl.Expr]:
    """Yield each condition and result of a `when` chain, and then its default."""
    while len(parts := expr.meta.pop()) == 3:
        condition, otherwise, result = parts
        if not expr.meta.eq(pl.when(condition).then(result).otherwise(otherwise)):
            break
        yield from (condition, result)
        expr = otherwise
    yield expr
