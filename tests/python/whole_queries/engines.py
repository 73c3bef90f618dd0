"""Runs a case in binfuse and in DuckDB, and judges the two answers."""

import re
import signal
import tempfile
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import duckdb
import pyarrow as pa

import binfuse

from .dialect import MACROS, NO_RANGE_JOINS, is_refusal
from .tables import KINDS

NAMES = "|".join(KINDS)
SECONDS = 60
FAILURES = ("wrong", "error")


@dataclass
class Outcome:
    # "same", "empty" (the same, and no rows), "refused", "memory", "unchecked", or a failure.
    verdict: str
    message: str = ""
    ours: list | None = None
    expected: list | None = None

    @property
    def kind(self):
        """The verdict, and the message without the names and numbers of one query."""
        text = re.sub(r"(?s)(Did you mean|Valid fields|\[).*", "", self.message)
        text = re.sub(rf"'[^']*'|\"[^\"]*\"|\w+\.\w+|c?\d+|\b(?:{NAMES})\b", "_", text)
        return self.verdict, " ".join(text.split())[:130]


def plain(item):
    """A value that can be hashed, and equals itself."""
    if isinstance(item, list):
        return tuple(map(plain, item))
    if isinstance(item, dict):
        return tuple((name, plain(part)) for name, part in item.items())
    return "NaN" if item != item else item


def in_microseconds(table):
    for position, field in enumerate(table.schema):
        if pa.types.is_timestamp(field.type):
            column = table[position].cast(pa.timestamp("us", field.type.tz))
            table = table.set_column(position, field.name, column)
    return table


def rows(table):
    if any(table[field.name].null_count and not field.nullable for field in table.schema):
        raise RuntimeError("a column that is not nullable holds nulls")
    columns = (map(plain, column.to_pylist()) for column in in_microseconds(table).columns)
    return list(zip(*columns, strict=True))


@contextmanager
def deadline():
    def expire(*_):
        raise TimeoutError(f"no answer in {SECONDS} seconds")

    before = signal.signal(signal.SIGALRM, expire)
    signal.alarm(SECONDS)
    try:
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, before)


class Engines:
    """A session of each engine, with the tables of one block."""

    def __init__(self, block):
        self.folder = tempfile.TemporaryDirectory(prefix="whole-queries-")
        block.write(self.folder.name)
        self.paths = block.paths(self.folder.name)
        self.limited = block.memory_limit is not None
        self.db = binfuse.connect(memory_limit=block.memory_limit)
        self.duck = duckdb.connect(
            config={"threads": 1, "memory_limit": "2GB", "temp_directory": ""}
        )
        self.duck.execute(MACROS + NO_RANGE_JOINS)
        for table in block.tables:
            self.duck.from_arrow(in_microseconds(table.data)).create(table.name)
            if table.access == "memory":
                self.db.register(table.name, table.batches())
        for statement in block.setup(self.folder.name):
            self.db.sql(statement)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.duck.close()
        self.folder.cleanup()

    def ours(self, case):
        script = case.script(self.paths)
        try:
            with deadline():
                for statement in script.statements[:-1]:
                    self.db.sql(statement)
                return rows(self.db.sql(script.statements[-1], script.parameters).to_arrow())
        finally:
            if case.passing == "prepared":
                with suppress(ValueError):
                    self.db.sql(f"DEALLOCATE q{case.number}")

    def expected(self, script, optimize=True):
        self.duck.execute(f"PRAGMA {'enable' if optimize else 'disable'}_optimizer")
        try:
            with deadline():
                found = self.duck.execute("; ".join(script.statements)).fetchall()
        finally:
            # A view that a shrunk case no longer makes must not be found.
            for statement in script.statements[:-1]:
                self.duck.execute(f"DROP VIEW IF EXISTS {statement.split()[4]}")
        return [tuple(map(plain, row)) for row in found]

    def judge(self, case):
        script = case.script(duckdb=True)
        arrange = list if script.ordered else Counter
        try:
            expected = self.expected(script)
        except (duckdb.Error, TimeoutError, RuntimeError) as error:
            return Outcome("unchecked", str(error))
        try:
            ours = self.ours(case)
        except KeyboardInterrupt:
            raise
        except MemoryError as error:
            return Outcome("memory" if self.limited else "error", str(error))
        except BaseException as error:  # A panic is not an Exception.
            verdict = "refused" if is_refusal(error) else "error"
            return Outcome(verdict, f"{type(error).__name__}: {error}", expected=expected)
        if arrange(ours) == arrange(expected):
            return Outcome("same" if ours else "empty")
        # DuckDB's optimizer has faults of its own.
        with suppress(duckdb.Error, TimeoutError, RuntimeError):
            if arrange(ours) == arrange(self.expected(script, optimize=False)):
                return Outcome("unchecked", "DuckDB agrees only without its optimizer")
        return Outcome("wrong", ours=ours, expected=expected)
