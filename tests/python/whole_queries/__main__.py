"""Compares random queries with DuckDB, and prints each disagreement as a script."""

import argparse
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from itertools import chain

from .run import Tally, blocks, run_block


def main():
    parser = argparse.ArgumentParser(prog="python -m whole_queries", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="the number of the first query")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--shrink", type=float, default=10, help="seconds for each failure")
    options = parser.parse_args()

    tally, complaints = Tally(), []
    work = partial(run_block, options.seed, shrink_seconds=options.shrink)
    # Even one job has its own process, so that a crash can be reported.
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        results = pool.map(work, blocks(options.first, options.count))
        try:
            for number, kind, text in chain.from_iterable(results):
                if text and (kind[0] == "wrong" or kind not in tally.messages):
                    print(text, end="\n\n", flush=True)
                tally.add(number, kind)
        except BrokenProcessPool:
            complaints.append(f"a crash soon after query {options.first + tally.verdicts.total()}")
        finally:
            pool.shutdown(cancel_futures=True)

    for (verdict, message), numbers in sorted(tally.messages.items()):
        print(f"{len(numbers):6} {verdict} {message} {numbers[:5]}")
    counts = ", ".join(f"{count} {verdict}" for verdict, count in tally.verdicts.most_common())
    print(f"{tally.verdicts.total()} queries of seed {options.seed}: {counts}")
    if complaints := complaints + tally.complaints():
        sys.exit(f"Failed: {'; '.join(complaints)}")


if __name__ == "__main__":
    main()
