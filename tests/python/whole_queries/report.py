"""A failing case as a script for the `binfuse` command."""

from collections import Counter

from .tables import definition
from .values import spell

MOST_ROWS = 50


def create(name, schema, parts):
    yield f"CREATE OR REPLACE TABLE {name} ({definition(schema)})"
    for part in filter(len, parts):
        rows = (f"({', '.join(map(spell, row.values()))})" for row in part.to_pylist())
        yield f"INSERT INTO {name} VALUES {', '.join(rows)}"


def table_statements(table):
    if len(table.data) > MOST_ROWS:
        yield f"-- {table.name} ({table.access}) has {len(table.data)} rows, too many to show"
    elif table.access == "memory":
        yield from create(table.name, table.data.schema, table.slices(table.data))
    else:
        for path, part in table.files():
            yield from create("piece", part.schema, [part])
            options = f"OPTIONS ('format.max_row_group_size' '{table.group_rows}')"
            yield f"COPY piece TO './{table.name}/{path}' {options}"


def reproducer(seed, block, case, outcome):
    script = case.script(block.paths("."))
    again = f"python -m whole_queries --seed {seed} --first {case.number} --count 1"
    lines = [f"-- {outcome.verdict}: {again}"]
    if block.memory_limit:
        lines.append(f"-- With a memory limit of {block.memory_limit}")
    if script.parameters:
        lines.append(f"-- With the parameters {script.parameters!r}")
    statements = [text for table in block.tables for text in table_statements(table)]
    lines += [f"{text};" for text in statements + block.setup(".") + script.statements]
    if outcome.verdict != "wrong":
        return "\n".join(lines + [f"-- {line}" for line in outcome.message[:600].splitlines()])
    ours, expected = outcome.ours, outcome.expected
    if max(len(ours), len(expected)) > 8 and Counter(ours) != Counter(expected):
        lines.append(f"-- {len(ours)} rows, and {len(expected)} from DuckDB. Those that differ:")
        ours, expected = (
            list((Counter(one) - Counter(other)).elements())
            for one, other in ((ours, expected), (expected, ours))
        )
    return "\n".join([*lines, f"-- binfuse: {ours[:8]}", f"-- DuckDB:  {expected[:8]}"])
