"""Work for each engine. Building the expression and planning the query count."""

from collections.abc import Callable
from functools import partial

import duckdb
import polars as pl
from timing import CORES, Work

import binfuse

MakeExpr = Callable[[], pl.Expr]


def in_polars(frame: pl.DataFrame, make: MakeExpr) -> dict[str, Work]:
    return {
        "Lazy": lambda: frame.lazy().select(make()).collect(),
        "Eager": lambda: frame.select(make()),
    }


def polars_rivals(frame: pl.DataFrame, make: MakeExpr, way: str = "") -> dict[str, Work]:
    return {f"Polars {way}{mode.lower()}": work for mode, work in in_polars(frame, make).items()}


def in_sql(frame: pl.DataFrame, expression: str, **lists: pl.Series) -> dict[str, Work]:
    """Each `{name}` in the expression is a subquery that gives that list."""
    tables = {name: values.implode().to_frame("items") for name, values in lists.items()}
    columns = expression.format_map({name: f"(SELECT items FROM {name})" for name in lists})
    return {"SQL": partial(binfuse.sql, f"SELECT {columns} FROM t", t=frame, **tables)}


def sql_rivals(frame: pl.DataFrame, expression: str, way: str = "") -> dict[str, Work]:
    """DuckDB gets a table of its own beforehand."""
    query = f"SELECT {expression} FROM t"
    duck = duckdb.connect(config={"threads": CORES})
    duck.register("frame", frame)
    duck.execute("CREATE TABLE t AS FROM frame")
    return {
        f"DataFusion{way}": partial(binfuse.sql, f"SET binfuse.fuse = false; {query}", t=frame),
        f"DuckDB{way}": lambda: duck.sql(query).to_arrow_table(),
    }
