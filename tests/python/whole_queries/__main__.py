"""Compares random queries with DuckDB, and prints each disagreement as a script."""

import argparse
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from .run import Tally, blocks, run_block


def main():
    parser = argparse.ArgumentParser(prog="python -m whole_queries", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="the number of the first query")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--shrink", type=float, default=10, help="seconds for each failure")
    options = parser.parse_args()

    tally, shown = Tally(), set()
    work = partial(run_block, options.seed, shrink_seconds=options.shrink, shown=shown)
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        for results in pool.map(work, blocks(options.first, options.count)):
            for number, kind, text in results:
                if text and (kind[0] == "wrong" or kind not in tally.messages):
                    print(text, end="\n\n", flush=True)
                if kind[0] == "error":
                    shown.add(kind)
                tally.add(number, kind)

    for (verdict, message), numbers in sorted(tally.messages.items()):
        print(f"{len(numbers):6} {verdict} {message} {numbers[:5]}")
    counts = ", ".join(f"{count} {verdict}" for verdict, count in tally.verdicts.most_common())
    print(f"{options.count} queries of seed {options.seed}: {counts}")
    if complaints := tally.complaints():
        sys.exit(f"Failed: {'; '.join(complaints)}")


if __name__ == "__main__":
    main()
