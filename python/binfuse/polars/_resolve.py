"""Turns a tree into plugin calls, once Polars knows the types of its leaves."""

from __future__ import annotations

from functools import lru_cache, partial
from typing import Any, NamedTuple

import polars as pl
from polars.plugins import register_plugin_function

from binfuse import _native
from binfuse._edges import Edges
from binfuse.polars import _tree
from binfuse.polars._steps import Step, flatten
from binfuse.polars._tree import Reader, Tree

Typed = list[tuple[pl.Expr, pl.DataType]]
#: The expression and type of each step that Polars computes.
Computed = dict[int, tuple[pl.Expr, pl.DataType]]


class _Fused(NamedTuple):
    """A plan, the input that keeps it alive, and the Enum whose codes it gives."""

    plan: _native.Plan
    token: pl.Expr
    enum: pl.Enum | None


def expression(tree: Tree) -> pl.Expr:
    """Return an expression for a tree."""
    # The marker lets an expression around this one absorb it.
    marker, named_by = _tree.new_marker(), _tree.name_of(tree.root)
    _tree.marked[str(marker)] = tree
    # The first input gives its name, so one is added if no leaf has that.
    if named_by.key is not None and named_by.alias is None:
        inputs = {named_by.key: named_by.detail} | tree.leaves
    else:
        inputs = {None: pl.lit(None).alias(named_by.alias or "literal")} | tree.leaves
    return pl.pipe_with_dtype(
        [*inputs.values(), marker], _Resolver(str(marker), tree, list(inputs))
    )


def _unpickle(
    marker: str,
    steps: list[Step],
    positions: list[int | None],
    alias: str | None,
    device: str | None,
) -> _Resolver:
    reader = Reader(device)
    tree = _tree.marked.setdefault(marker, reader.tree(reader.rebuild(steps, alias)))
    resolver = _Resolver(marker, tree, [])
    resolver.steps, resolver.positions = steps, positions
    return resolver


class _Resolver:
    """What Polars calls at plan time. It pickles without its plans, which are made again."""

    def __init__(self, marker: str, tree: Tree, keys: list[Any]) -> None:
        self.marker, self.tree, self.keys = marker, tree, keys
        self.steps: list[Step] = []
        #: The step that each input stands for.
        self.positions: list[int | None] = []
        self.plans: dict[object, _Fused | list[int] | None] = {}
        self.described: tuple[list[Any], _native.Column | None] | None = None

    def flatten(self) -> None:
        """Put off until now, since an expression that another absorbs is never planned."""
        if not self.steps:
            steps, leaves = flatten(self.tree.root)
            self.positions = [leaves.get(key) for key in self.keys]
            self.steps = steps

    def __reduce__(self) -> tuple[Any, ...]:
        self.flatten()
        alias = _tree.name_of(self.tree.root).alias
        return _unpickle, (self.marker, self.steps, self.positions, alias, self.tree.device)

    def __call__(self, typed: Typed) -> pl.Expr:
        self.flatten()
        inputs = zip(self.positions, typed[:-1], strict=True)
        computed = {position: leaf for position, leaf in inputs if position is not None}
        result = self.emit(len(self.steps) - 1, False, computed)
        name = typed[0][0].meta.output_name(raise_if_undetermined=False)
        return result if name is None else result.alias(name)

    def emit(self, position: int, has_parent: bool, computed: Computed) -> pl.Expr:
        """Return the expression for a step, given those that Polars computes."""
        step = self.steps[position]
        if position in computed:
            return computed[position][0]
        if step.name == "literal":
            literal: pl.Expr = step.detail
            return literal
        outcome = self.plan(position, has_parent, computed)
        if outcome is None:
            return _tree.apply(step, [self.emit(at, True, computed) for at in step.operands])
        if isinstance(outcome, list):
            needed = [self.emit(at, True, computed) for at in outcome]
            return pl.pipe_with_dtype(
                needed, partial(self.resume, position, has_parent, computed, outcome)
            )
        inputs = [(computed[at][0], is_whole) for at, is_whole in outcome.plan.inputs]
        if any(is_whole for _, is_whole in inputs):
            # As lists, all the groups of a frame reach the plugin in one call.
            lists = _call(outcome, [expr.implode() for expr, _ in inputs])
            is_scalar = all(is_whole or expr.meta.is_scalar() for expr, is_whole in inputs)
            call = lists.list.first() if is_scalar else lists.explode(empty_as_null=False)
        else:
            call = _call(outcome, _broadcast([computed[at] for at, _ in outcome.plan.inputs]))
        return call if outcome.enum is None else call.cat.to(outcome.enum)

    def resume(
        self, position: int, has_parent: bool, computed: Computed, needed: list[int], typed: Typed
    ) -> pl.Expr:
        return self.emit(position, has_parent, computed | dict(zip(needed, typed, strict=True)))

    def plan(
        self, position: int, has_parent: bool, computed: Computed
    ) -> _Fused | list[int] | None:
        """Columns of one type share a plan, and so its indexes, as do later queries."""
        device = self.tree.device or _native.device_name(None)
        key = (position, has_parent, device, *[(at, dtype) for at, (_, dtype) in computed.items()])
        if key not in self.plans:
            self.described = self.described or _describe(self.steps)
            tree = _native.Tree(*self.described, device)
            for at, (_, dtype) in computed.items():
                if isinstance(dtype, pl.Object):
                    if any(step.name == "call" for step in self.steps):
                        raise TypeError("binfuse cannot read a column of type Object")
                    return None
                tree.set_computed(at, _example(dtype))
            outcome = tree.plan(position, has_parent, pl.thread_pool_size())
            self.plans[key] = _fused(*outcome) if isinstance(outcome, tuple) else outcome
        return self.plans[key]


def _broadcast(inputs: Typed) -> list[pl.Expr]:
    """Repeat aggregates for every row, or Polars calls the plugin once for each group."""
    column = next((expr for expr, _ in inputs if expr.meta.is_column()), None)
    return [
        pl.repeat(expr, column.len())
        if column is not None and _is_aggregate(expr) and not dtype.is_nested()
        else expr
        for expr, dtype in inputs
    ]


def _is_aggregate(expr: pl.Expr) -> bool:
    return expr.meta.is_scalar() and bool(expr.meta.root_names())


def _call(fused: _Fused, inputs: list[pl.Expr]) -> pl.Expr:
    return register_plugin_function(
        plugin_path=_native.__file__,
        function_name="fused",
        args=[*inputs, fused.token],
        kwargs={"plan": fused.plan.key},
        is_elementwise=True,
        use_abs_path=True,
    )


@lru_cache(maxsize=32)
def _example(dtype: pl.DataType) -> _native.Column:
    return _native.Column(pl.Series(dtype=dtype))


def _fused(plan: _native.Plan, categories: list[str] | None) -> _Fused:
    token = pl.lit(pl.Series(plan)).implode()
    # Polars merges a predicate with the filters before it, unless some part of it can fail. It
    # does not know that of a plugin, but does of `get`.
    token = token.list.get(0) if plan.can_fail else token
    return _Fused(plan, token, None if categories is None else pl.Enum(categories))


def _describe(steps: list[Step]) -> tuple[list[Any], _native.Column | None]:
    """Return the steps as the native planner takes them, and a table of any literals."""
    literals = [
        step.detail.alias(str(at)) for at, step in enumerate(steps) if step.name == "literal"
    ]
    table = pl.select(literals) if literals else None
    dtypes = [] if table is None else table.dtypes
    if pl.Object in dtypes:
        raise TypeError("binfuse cannot read a literal of type Object")
    columns, nodes = enumerate(dtypes), []
    for name, operands, detail, _ in steps:
        match name:
            case "literal":
                column, dtype = next(columns)
                # Only its text tells a bare number from one with a type.
                detail = column, dtype.is_numeric() and str(detail).startswith("dyn")
            case "unknown":
                reads_columns = detail.meta.root_names() or detail.meta.has_multiple_outputs()
                detail = not reads_columns, _tree.may_vary(detail)
            case "list":
                values, are_bare_floats = detail
                detail = (
                    values._prepared if isinstance(values, Edges) else _native.Column(values),
                    are_bare_floats,
                )
            case "call":
                detail = _native.Function(*detail)
        nodes.append((name, operands, detail))
    return nodes, None if table is None else _native.Column(table)
