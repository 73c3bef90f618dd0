"""What the comparisons with rivals share."""

import time
from collections.abc import Callable

import numpy as np

ROWS = 10_000_000
RUNS = 7
RANDOM = np.random.default_rng(1)
X, Y = RANDOM.random(ROWS), RANDOM.random(ROWS)


def fastest(work: Callable[[], object]) -> float:
    """The least of several timings, in seconds. Slow work is tried less often."""
    times: list[float] = []
    while len(times) < RUNS and (len(times) < 2 or sum(times) < 1.5):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def print_header(title: str, rivals: list[str]) -> None:
    columns = " | ".join(f"{name} ms" for name in ["binfuse", *rivals])
    print(f"\n| {title} | {columns} | Times faster |")
    print("|---" + "|--:" * (len(rivals) + 2) + "|")


def print_row(case: str, ours: float, rivals: list[float]) -> None:
    cells = [f"{seconds * 1e3:.1f}" for seconds in [ours, *rivals]]
    print(f"| {case} | {' | '.join(cells)} | {min(rivals) / ours:.1f} |", flush=True)
