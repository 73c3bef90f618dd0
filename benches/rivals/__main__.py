"""Time binfuse beside its rivals on the same data, check that they agree, and print the ratios.

    pip install . duckdb pyarrow torch && python benches/rivals [sql] [polars] [arrays]

Every call starts from plain edges, so checking and indexing them is counted.
"""

import importlib
import os
import sys
from importlib.metadata import version

from timing import ROWS

print(f"{ROWS:,} rows on {len(os.sched_getaffinity(0))} core(s).")
print(", ".join(f"{name} {version(name)}" for name in ("numpy", "polars", "duckdb", "torch")))
for interface in sys.argv[1:] or ["sql", "polars", "arrays"]:
    importlib.import_module(f"in_{interface}").main()
