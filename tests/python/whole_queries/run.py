"""Runs a range of queries, and counts how they came out."""

from collections import Counter
from dataclasses import dataclass, field

from . import cases
from .engines import FAILURES, Engines
from .report import reproducer
from .shrink import shrink

# A run in which more queries than this end so has checked too little.
MOST = {"refused": 0.08, "memory": 0.05, "unchecked": 0.03, "empty": 0.45}

# Shrinking is slow, so a process shows each kind of error once.
shown = set()


@dataclass
class Tally:
    verdicts: Counter = field(default_factory=Counter)
    # The numbers of the queries that gave each kind of message.
    messages: dict = field(default_factory=dict)

    def add(self, number, kind):
        self.verdicts[kind[0]] += 1
        if kind[0] not in ("same", "empty"):
            self.messages.setdefault(kind, []).append(number)

    def complaints(self):
        total = self.verdicts.total()
        found = [f"{self.verdicts[name]} {name}" for name in FAILURES if self.verdicts[name]]
        # Shares of a few queries mean nothing.
        return found + [
            f"{self.verdicts[name]} of {total} {name}, which is over {share:.0%}"
            for name, share in MOST.items()
            if self.verdicts[name] > share * max(total, 100)
        ]


def blocks(first, count):
    """The numbers from `first`, split where the tables change."""
    end = first + count
    starts = range(first - first % cases.BLOCK, end, cases.BLOCK)
    return [range(max(start, first), min(start + cases.BLOCK, end)) for start in starts]


def run_block(seed, numbers, shrink_seconds=0):
    """Gives each query's number, its kind of outcome, and a reproducer if it failed."""
    block = cases.block(seed, numbers[0] // cases.BLOCK)
    results = []
    with Engines(block) as engines:
        for number in numbers:
            case = cases.case(seed, number, block)
            outcome = engines.judge(case)
            text = None
            if outcome.verdict in FAILURES and outcome.kind not in shown:
                text = reproducer(seed, *shrink(block, case, outcome, shrink_seconds))
            if outcome.verdict == "error":
                shown.add(outcome.kind)
            results.append((number, outcome.kind, text))
    return results
