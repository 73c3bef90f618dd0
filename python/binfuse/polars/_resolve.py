"""Turns a tree into plugin calls, once Polars knows the types of its leaves."""

from __future__ import annotations

import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl
from polars.plugins import register_plugin_function

from binfuse import _native
from binfuse._edges import Edges
from binfuse.polars import _tree
from binfuse.polars._tree import Node

Typed = list[tuple[pl.Expr, pl.DataType]]
#: The expression and type of each step that Polars computes.
Computed = dict[int, tuple[pl.Expr, pl.DataType]]


@dataclass(frozen=True)
class _Step:
    """A node in a list, which its operands precede."""

    node: Node
    operands: list[int]


@dataclass(frozen=True)
class _Fused:
    """A plan, and the Enum whose codes it gives."""

    plan: _native.Plan
    enum: pl.Enum | None


def expression(root: Node, device: str | None) -> pl.Expr:
    """Return an expression for a tree."""
    steps, leaves = _flatten(root)
    named = (step.node.detail[1] for step in steps if step.node.name == "call")
    device = device or next(filter(None, named), None)
    resolver = _Resolver(steps, list(leaves), device and _native.device_name(device))
    # The marker lets an expression around this one absorb it.
    marker = pl.lit(uuid.uuid4().hex)
    _tree.marked[str(marker)] = root
    return pl.pipe_with_dtype([*leaves.values(), marker], resolver)


def _walk(root: Node) -> Iterator[Node]:
    """Yield each node once, after its operands."""
    pending, seen = [(root, False)], set()
    while pending:
        node, is_ready = pending.pop()
        if is_ready:
            yield node
        elif node not in seen:
            seen.add(node)
            pending += [(node, True), *((operand, False) for operand in reversed(node.operands))]


def _flatten(root: Node) -> tuple[list[_Step], dict[int, pl.Expr]]:
    """Return the steps of a tree, and the expressions of those that Polars computes."""
    steps: list[_Step] = []
    leaves: dict[int, pl.Expr] = {}
    positions: dict[Node, int] = {}
    known: dict[object, list[int]] = {}
    for node in _walk(root):
        operands = [positions[operand] for operand in node.operands]
        is_leaf = node.name in ("column", "unknown")
        alike = known.setdefault((hash(node.detail.meta), node.alias), []) if is_leaf else []
        position = next((at for at in alike if leaves[at].meta.eq(node.detail)), len(steps))
        if position == len(steps):
            steps.append(_Step(node, operands))
            if is_leaf:
                leaves[position] = node.detail
                alike.append(position)
        positions[node] = position
    return steps, leaves


class _Resolver:
    """What Polars calls at plan time. It pickles without its plans, which are made again."""

    def __init__(self, steps: list[_Step], leaves: list[int], device: str | None) -> None:
        self.steps, self.leaves, self.device = steps, leaves, device
        self.plans: dict[object, _Fused | list[int] | None] = {}
        self.described: tuple[list[Any], _native.Column] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Resolver, (self.steps, self.leaves, self.device)

    def __call__(self, typed: Typed) -> pl.Expr:
        computed = dict(zip(self.leaves, typed[:-1], strict=True))
        # Polars names a result after its first operand, or the first result of a `when`.
        position = len(self.steps) - 1
        while (step := self.steps[position]).operands and step.node.alias is None:
            position = step.operands[step.node.name == "when"]
        leaf = computed[position][0] if position in computed else pl.lit(None)
        name = step.node.alias or leaf.meta.output_name(raise_if_undetermined=False)
        result = self.emit(len(self.steps) - 1, False, computed)
        return result if name is None else result.alias(name)

    def emit(self, position: int, has_parent: bool, computed: Computed) -> pl.Expr:
        """Return the expression for a step, given those that Polars computes."""
        step = self.steps[position]
        if position in computed:
            return computed[position][0]
        if step.node.name == "literal":
            literal: pl.Expr = step.node.detail
            return literal
        outcome = self.plan(position, has_parent, computed)
        if outcome is None:
            return _tree.apply(step.node, [self.emit(at, True, computed) for at in step.operands])
        if isinstance(outcome, list):
            needed = [self.emit(at, True, computed) for at in outcome]
            return pl.pipe_with_dtype(
                needed, partial(self.resume, position, has_parent, computed, outcome)
            )
        by_row = [computed[at][0] for at, is_whole in outcome.plan.inputs if not is_whole]
        is_elementwise = len(by_row) == len(outcome.plan.inputs)
        is_scalar = not is_elementwise and all(expr.meta.is_scalar() for expr in by_row)
        call = register_plugin_function(
            plugin_path=_native.__file__,
            function_name="fused",
            args=[
                *(computed[at][0] for at, _ in outcome.plan.inputs),
                pl.lit(pl.Series(outcome.plan)).implode(),
            ],
            kwargs={"plan": outcome.plan.key},
            is_elementwise=is_elementwise,
            changes_length=not is_elementwise,
            returns_scalar=is_scalar,
            use_abs_path=True,
        )
        return call if outcome.enum is None else call.cat.to(outcome.enum)

    def resume(
        self, position: int, has_parent: bool, computed: Computed, needed: list[int], typed: Typed
    ) -> pl.Expr:
        return self.emit(position, has_parent, computed | dict(zip(needed, typed, strict=True)))

    def plan(
        self, position: int, has_parent: bool, computed: Computed
    ) -> _Fused | list[int] | None:
        """Columns of one type share a plan, and so its indexes, as do later queries."""
        device = _native.device_name(self.device)
        key = (position, has_parent, device, *((at, dtype) for at, (_, dtype) in computed.items()))
        if key not in self.plans:
            self.described = self.described or _describe(self.steps)
            tree = _native.Tree(*self.described)
            for at, (_, dtype) in computed.items():
                if dtype == pl.Object:
                    if any(step.node.name == "call" for step in self.steps):
                        raise TypeError("binfuse cannot read a column of type Object")
                    return None
                tree.set_computed(at, _native.Column(pl.Series(dtype=dtype)))
            outcome = tree.plan(position, has_parent, device, pl.thread_pool_size())
            if isinstance(outcome, tuple):
                plan, categories = outcome
                self.plans[key] = _Fused(plan, None if categories is None else pl.Enum(categories))
            else:
                self.plans[key] = outcome
        return self.plans[key]


def _describe(steps: list[_Step]) -> tuple[list[Any], _native.Column]:
    """Return the steps as the native planner takes them, and a table of their literals."""
    literals = {
        at: step.node.detail for at, step in enumerate(steps) if step.node.name == "literal"
    }
    table = pl.select(*(literal.alias(str(at)) for at, literal in literals.items()), pl.lit(True))
    if pl.Object in table.dtypes:
        raise TypeError("binfuse cannot read a literal of type Object")
    columns = dict(zip(literals, enumerate(table.dtypes), strict=False))
    nodes = []
    for at, step in enumerate(steps):
        detail = step.node.detail
        match step.node.name:
            case "literal":
                column, dtype = columns[at]
                # Only its text tells a bare number from one with a type.
                detail = column, dtype.is_numeric() and str(detail).startswith("dyn")
            case "unknown":
                detail = not detail.meta.root_names() and not detail.meta.has_multiple_outputs()
            case "list":
                values, are_bare_floats = detail
                detail = (
                    values._prepared if isinstance(values, Edges) else _native.Column(values),
                    are_bare_floats,
                )
            case "call":
                detail = _native.Function(*detail[0])
        nodes.append((step.node.name, step.operands, detail))
    return nodes, _native.Column(table)
