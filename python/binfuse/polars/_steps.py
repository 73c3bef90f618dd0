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
    #: Whether it is a call that may fail on some rows and not on others.
    can_fail: bool = False


class Step(NamedTuple):
    """A node in a list, which its operands precede."""

    name: str
    operands: list[int]
    detail: Any
    can_fail: bool


def flatten(root: Node) -> tuple[list[Step], dict[Hashable, int]]:
    """Return the steps of a tree, and the position of each leaf by its key.

    What can fail gets a step for each use, since each may be on other rows.
    """
    steps: list[Step] = []
    leaves: dict[Hashable, int] = {}
    shared: dict[Node, int] = {}
    done: list[int] = []
    pending: list[tuple[Node, int | None]] = [(root, None)]
    while pending:
        node, count = pending.pop()
        if node in shared:
            done.append(shared[node])
        elif node.key in leaves:
            done.append(leaves[node.key])
        elif count is None and node.operands:
            inner = _operands(node)
            pending += [(node, len(inner)), *[(operand, None) for operand in reversed(inner)]]
        else:
            first = len(done) - (count or 0)
            operands, done[first:] = done[first:], [len(steps)]
            can_fail = node.can_fail or any(steps[at].can_fail for at in operands)
            if node.key is not None:
                leaves[node.key] = len(steps)
            elif not can_fail:
                shared[node] = len(steps)
            steps.append(Step(node.name, operands, node.detail, can_fail))
    return steps, leaves


def _operands(node: Node) -> Sequence[Node]:
    """A choice whose default is another choice is one list of branches."""
    operands = list(node.operands)
    while node.name == operands[-1].name == "when":
        operands += operands.pop().operands
    return operands
