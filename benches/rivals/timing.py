"""Runs one case: times every contender, checks that all agree, and prints a row."""

import math
import os
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import polars as pl
import torch

CORES = len(os.sched_getaffinity(0))
INTERFACES = ["SQL", "Lazy", "Eager", "Arrays"]
#: Contenders are run this often, or until they have had this many seconds.
RUNS, ENOUGH = 7, 0.4

Work = Callable[[], Any]


@dataclass
class Case:
    """One job, done through each of our interfaces and by each rival."""

    name: str
    ours: dict[str, Work]
    rivals: dict[str, Work]
    #: The bytes that any contender has to read and write.
    moved: int = 0
    #: For floats that contenders round in their own ways.
    tolerance: float = 0


@dataclass
class Row:
    """A case's times, in seconds."""

    name: str
    ours: dict[str, float]
    rival: str
    rival_time: float
    limit: float

    @property
    def ratios(self) -> list[float]:
        return [self.rival_time / seconds for seconds in self.ours.values()]


def timed(work: Work) -> tuple[float, Any]:
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def fastest(work: Work) -> float:
    """The least of several timings. Quick work is tried more often."""
    times = [timed(work)[0]]
    while sum(times) < ENOUGH and (len(times) < RUNS or sum(times) < ENOUGH / 10):
        times.append(timed(work)[0])
    return min(times)


@cache
def copy_speed() -> float:
    """Bytes read and written in a second, by a plain copy on every core."""
    source, target = np.ones((2, CORES, (1 << 25) // CORES))
    with ThreadPoolExecutor(CORES) as pool:
        return 2 * source.nbytes / fastest(lambda: list(pool.map(np.copyto, target, source)))


def as_series(result: Any) -> pl.Series:
    """Any contender's result, with its columns end to end."""
    if isinstance(result, list):
        return pl.concat(map(as_series, result))
    if isinstance(result, np.ndarray | torch.Tensor):
        return pl.Series(np.asarray(result).ravel())
    if hasattr(result, "type") or isinstance(result, pl.Series):
        return pl.Series(result)
    return pl.concat(pl.DataFrame(result).get_columns())


def check(case: Case, contender: str, found: pl.Series, expected: pl.Series) -> None:
    found = found.cast(expected.dtype)
    if case.tolerance:
        agrees = np.allclose(found, expected, case.tolerance, case.tolerance, equal_nan=True)
    else:
        agrees = found.equals(expected)
    if not agrees:
        raise SystemExit(f"{case.name}: {contender} gives another answer")


def measure(case: Case) -> Row:
    times, expected = {}, None
    for contender, work in (case.ours | case.rivals).items():
        times[contender], result = timed(work)
        expected = as_series(result) if expected is None else expected
        check(case, contender, as_series(result), expected)
        del result
    # A rival that far behind will not catch up on a second try.
    hopeless = 3 * min(times[rival] for rival in case.rivals) + 0.01
    for contender, work in (case.ours | case.rivals).items():
        if contender in case.ours or times[contender] < hopeless:
            times[contender] = min(times[contender], fastest(work))
    rival = min(case.rivals, key=times.__getitem__)
    ours = {interface: times[interface] for interface in case.ours}
    return Row(case.name, ours, rival, times[rival], case.moved / copy_speed())


def milliseconds(seconds: float | None) -> str:
    return "" if not seconds else f"{float(f'{seconds * 1e3:.3g}'):,g}"


def table(title: str, cases: Iterable[Case]) -> list[Row]:
    """Measure the cases, printing a Markdown table as they finish."""
    print(f"\n| {title} | {' | '.join(INTERFACES)} | Limit | Fastest rival | Times faster |")
    print("|---" + "|--:" * (len(INTERFACES) + 3) + "|")
    rows = []
    for row in map(measure, cases):
        span = dict.fromkeys(f"{float(f'{pick(row.ratios):.2g}'):g}" for pick in (min, max))
        cells = [
            row.name,
            *(milliseconds(row.ours.get(interface)) for interface in INTERFACES),
            milliseconds(row.limit),
            f"{row.rival} {milliseconds(row.rival_time)}",
            " to ".join(span),
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
        rows.append(row)
    means = [geometric_mean(rows, interface) for interface in INTERFACES]
    print(f"| Geometric mean, times faster | {' | '.join(means)} | | | |")
    return rows


def geometric_mean(rows: list[Row], interface: str) -> str:
    ratios = [row.rival_time / row.ours[interface] for row in rows if interface in row.ours]
    return f"{math.prod(ratios) ** (1 / len(ratios)):.1f}" if ratios else ""
