"""Time binfuse beside its rivals on the same data, check that they agree, and print the ratios.

    pip install . --group bench && python benches/rivals [TABLE ...] [--chart FILE.svg]

Every call starts from plain edges, so checking and indexing them is counted. Times are in
milliseconds. BINFUSE_BENCH_SEED draws other data.
"""

import argparse
import os
from importlib.metadata import version

import binning
import chart
import choices
import many_lists
import queries
import searches
import small
import windows
from timing import CORES, copy_speed, table

TABLES = {
    "search": ("Fixed-width keys", searches.fixed_width),
    "sorted": ("Values in order", searches.in_order),
    "wide": ("Strings and wide keys", searches.wide),
    "binning": ("Other searches", binning.cases),
    "lists": ("Many lists", many_lists.cases),
    "where": ("where", choices.cases),
    "windows": ("Windows", windows.cases),
    "queries": ("Fused expressions", queries.cases),
    "small": ("Small inputs", small.cases),
}
RIVALS = ["numpy", "polars", "pyarrow", "scipy", "duckdb", "torch"]

parser = argparse.ArgumentParser(
    description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
)
parser.add_argument("tables", nargs="*", metavar="TABLE", choices=TABLES, help=", ".join(TABLES))
parser.add_argument("--chart", metavar="FILE.svg")
options = parser.parse_args()

os.environ["BINFUSE_DEVICE"] = "cpu"
print(", ".join(f"{name} {version(name)}" for name in RIVALS))
print(f"{CORES} core(s), on which a plain copy reads and writes {copy_speed() / 1e9:.0f} GB/s.")
chosen = [TABLES[name] for name in options.tables or TABLES]
results = {title: table(title, cases()) for title, cases in chosen}
if options.chart:
    chart.draw(results, options.chart)
