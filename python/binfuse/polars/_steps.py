"""A tree as a flat list, which the native planner takes and which pickles at any depth."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple


@dataclass(eq=False, slots=True)
class Node:
    """An operator and its operands. A leaf's detail is its expression."""

    name: str
    operands: tuple[Node, ...] = ()
    detail: Any = None
    alias: str | None = None
    #: Set on what Polars computes. Leaves with equal keys are computed once.
    key: Hashable = None


class Step(NamedTuple):
    """A node in a list, which its operands precede."""

    name: str
    operands: list[int]
    detail: Any


def flatten(root: Node) -> tuple[list[Step], dict[Hashable, int]]:
    """Return the steps of a tree, and the position of each leaf by its key."""
    steps: list[Step] = []
    leaves: dict[Hashable, int] = {}
    positions: dict[Node, int] = {}
    pending: list[tuple[Node, Sequence[Node] | None]] = [(root, None)]
    while pending:
        node, operands = pending.pop()
        if node in positions:
            continue
        if operands is None and node.operands:
            operands = _operands(node)
            pending += [(node, operands), *[(operand, None) for operand in reversed(operands)]]
            continue
        positions[node] = (
            len(steps) if node.key is None else leaves.setdefault(node.key, len(steps))
        )
        if positions[node] == len(steps):
            steps.append(Step(node.name, [positions[at] for at in operands or ()], node.detail))
    return steps, leaves


def _operands(node: Node) -> Sequence[Node]:
    """A choice whose default is another choice is one list of branches."""
    operands = list(node.operands)
    while node.name == operands[-1].name == "when":
        operands += operands.pop().operands
    return operands
