"""binfuse's functions for the `datafusion` package."""

from __future__ import annotations

from typing import Any

import datafusion
import pyarrow.dataset  # type: ignore[import-untyped]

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
    ctx.register_udtf(datafusion.udtf(_window_series, "window_series"))


def _window_series(*arguments: Any) -> datafusion.Table:
    values = [argument.python_value().as_py() for argument in arguments]
    quoted = (
        "'" + value.replace("'", "''") + "'" if isinstance(value, str) else str(value)
        for value in values
    )
    samples = pyarrow.table(sql(f"SELECT * FROM window_series({', '.join(quoted)}) ORDER BY i"))
    return datafusion.Table(pyarrow.dataset.dataset(samples))
