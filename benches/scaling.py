"""How the time and memory of a search grow with cores and with rows. For Linux.

    python benches/scaling.py [ROWS]

Each figure comes from a process of its own, held to some of the cores.
"""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable

RUNS = 4


def prepare(interface: str, rows: int, count: int) -> Callable[[], object]:
    """Return a search of random floats, which checks and indexes its edges every time."""
    # Libraries count the cores as they load.
    import numpy as np

    import binfuse

    if interface == "SQL":
        tables = {
            "t": binfuse.sql(f"SELECT random() AS x FROM range({rows})"),
            "e": binfuse.sql(
                f"SELECT array_agg(edge ORDER BY edge) AS edges "
                f"FROM (SELECT (value + random()) / {count} AS edge FROM range({count}))"
            ),
        }
        query = "SELECT searchsorted((SELECT edges FROM e), x) FROM t"
        return lambda: binfuse.sql(query, **tables)
    random = np.random.default_rng(1)
    x, edges = random.random(rows), random.random(count)
    edges.sort()
    return lambda: binfuse.array.searchsorted(edges, x)


def measure(interface: str, rows: int, count: int, cores: int) -> None:
    """Print the least time in milliseconds, and the growth of peak memory beyond the output."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    work, times, peaks = prepare(interface, rows, count), [], []
    for _ in range(RUNS):
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024)
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
        del result
    print(min(times) * 1e3, (peaks[1] - peaks[0] - 8 * rows) / 2**20)


def in_process(*case: object) -> list[float]:
    command = [sys.executable, __file__, "--one", *map(str, case)]
    printed = subprocess.check_output(command, env=os.environ | {"BINFUSE_DEVICE": "cpu"})
    return list(map(float, printed.split()))


def main(rows: int = 10**8) -> None:
    cores = len(os.sched_getaffinity(0))
    print(f"| {rows:,} rows | 1 core, ms | {cores} cores, ms | Times faster |", end="")
    print(
        " Times longer than a tenth of the rows | MiB beyond the output |\n|---" + "|--:" * 5 + "|"
    )
    for interface in ["Arrays", "SQL"]:
        for count in [256, 1 << 20, 1 << 24]:
            one, _ = in_process(interface, rows, count, 1)
            many, memory = in_process(interface, rows, count, cores)
            tenth, _ = in_process(interface, rows // 10, count, cores)
            # Making a table in SQL leaves freed memory behind, which hides the search's.
            extra = f"{memory:.0f}" if interface == "Arrays" else ""
            cells = f"{one:.0f} | {many:.1f} | {one / many:.1f} | {many / tenth:.1f} | {extra}"
            print(f"| {interface}, {count:,} edges | {cells} |", flush=True)


if sys.argv[1:2] == ["--one"]:
    measure(sys.argv[2], *map(int, sys.argv[3:]))
else:
    main(*map(int, sys.argv[1:]))
