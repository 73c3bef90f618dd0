"""binfuse's functions for the `datafusion` package."""

from __future__ import annotations

from functools import partial
from typing import Any

import datafusion

from binfuse import _native, sql

# The layout of a function capsule changes between major versions, and a capsule does not say which.
_SUPPORTED = "55"


def register(ctx: datafusion.SessionContext) -> None:
    """Add the functions to a session of the `datafusion` package.

    They reach it through DataFusion's FFI, which has no fusion and no named arguments, and
    evaluates both branches of `if_else`. `binfuse.sql` has none of these limits.

    >>> import binfuse, datafusion
    >>> ctx = datafusion.SessionContext()
    >>> binfuse.datafusion.register(ctx)
    >>> ctx.sql("SELECT bucketize(20, [0, 15, 60]) AS bin").to_pydict()
    {'bin': [2]}
    """
    if datafusion.__version__.split(".")[0] != _SUPPORTED:
        raise ImportError(f"binfuse needs datafusion {_SUPPORTED}, not {datafusion.__version__}")
    scalars, window = _native.datafusion_functions()
    for capsule in scalars:
        ctx.register_udf(datafusion.udf(capsule))
    ctx.register_udwf(datafusion.udwf(window))
    # The host counts the rows, so that they stream. No query can be planned from within another.
    numbers = ctx.sql(f"SELECT value AS i FROM range({2**53})")
    series = partial(_window_series, numbers, ctx.udf("window_at"))
    ctx.register_udtf(datafusion.udtf(series, "window_series"))


def _window_series(
    numbers: datafusion.DataFrame, window_at: datafusion.ScalarUDF, *arguments: Any
) -> datafusion.Table:
    values = [argument.python_value().as_py() for argument in arguments]
    # The built-in engine says what is wrong with the arguments, if anything.
    places = ", ".join(f"${number + 1}" for number in range(len(values)))
    sql(f"SELECT * FROM window_series({places}) LIMIT 0", values)
    kind, n, *param = (datafusion.lit(value) for value in values)
    i = datafusion.col("i")
    weight = window_at(kind, i, n, *param).alias("weight")
    return datafusion.Table(numbers.limit(values[1]).select(i, weight))
