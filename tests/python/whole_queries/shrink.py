"""Makes a failing case smaller while it fails in the same way."""

import re
import time
from dataclasses import replace

from .engines import Engines


def shrink(block, case, outcome, seconds):
    end = time.monotonic() + seconds

    def fails(engines, candidate):
        nonlocal outcome
        found = engines.judge(candidate)
        if found.kind != outcome.kind:
            return False
        outcome = found
        return True

    def smaller_query():
        nonlocal case
        tried = set()
        with Engines(block) as engines:
            while time.monotonic() < end:
                # The largest parts come first, since they are met first.
                nodes = case.script().writer.shrinkable
                key = next((key for key in nodes if key not in tried), None)
                if key is None:
                    return
                tried.add(key)
                for position in range(len(nodes[key].simpler)):
                    candidate = replace(case, choices=case.choices | {key: position})
                    if fails(engines, candidate):
                        case = candidate
                        break

    def smaller_block(candidates):
        nonlocal block
        position = 0
        while time.monotonic() < end and position < len(options := list(candidates(block))):
            with Engines(options[position]) as engines:
                if fails(engines, case):
                    block = options[position]
                else:
                    position += 1

    before = None
    while before != case.choices and time.monotonic() < end:
        before = case.choices
        smaller_query()
    # This is tried even when time is up, since it shortens the script most.
    end = max(end, time.monotonic() + min(seconds, 0.1))
    smaller_block(lambda block: fewer_columns(block, case))
    smaller_block(plainer)
    smaller_block(fewer_rows)
    return block, case, outcome


def changed(block, table, **changes):
    tables = [replace(each, **changes) if each is table else each for each in block.tables]
    return replace(block, tables=tables)


def fewer_columns(block, case):
    script = case.script()
    words = set(re.findall(r"\w+", " ".join(script.statements)))
    tables = []
    for table in block.tables:
        kept = words | {table.key}
        if table.access == "sorted" or not (words - {table.key}) & set(table.data.column_names):
            kept.add("id")
        if table.name in script.writer.tables:
            names = [name for name in table.data.column_names if name in kept]
            tables.append(replace(table, data=table.data.select(names)))
    if [each.data.shape for each in tables] != [each.data.shape for each in block.tables]:
        yield replace(block, tables=tables)


def plainer(block):
    if block.memory_limit:
        yield replace(block, memory_limit=None)
    for name in block.settings:
        # The default number of partitions depends on the machine.
        if name != "execution.target_partitions":
            yield replace(block, settings={n: to for n, to in block.settings.items() if n != name})
        elif block.settings[name] != 1:
            yield replace(block, settings=block.settings | {name: 1})
    for table in block.tables:
        if table.access != "memory":
            yield changed(block, table, access="memory", key=None)
        if table.pieces > 1:
            yield changed(block, table, pieces=1)


def fewer_rows(block):
    for table in block.tables:
        count = len(table.data)
        if count > 1:
            yield changed(block, table, data=table.data.slice(0, count // 2))
            yield changed(block, table, data=table.data.slice(count // 2))
        if 2 < count <= 16:
            for row in range(count):
                others = [each for each in range(count) if each != row]
                yield changed(block, table, data=table.data.take(others))
