import os

from whole_queries import cases
from whole_queries.engines import Engines
from whole_queries.run import Tally, blocks, run_block
from whole_queries.tree import Either, optional, sql

import binfuse

SEED = int(os.environ.get("BINFUSE_TEST_SEED", "1"))


def test_random_queries_agree_with_duckdb():
    tally, reproducers = Tally(), []
    # The last few have large tables.
    for numbers in blocks(19 * cases.BLOCK - 200, 205):
        for number, kind, text in run_block(SEED, numbers):
            tally.add(number, kind)
            reproducers += [text] if text else []
    assert not tally.complaints(), "\n\n".join(reproducers)


def test_differences_are_noticed():
    order = optional("")

    def verdict(ours, duckdb, ordered=False):
        query = sql("SELECT * FROM (VALUES {}) z{}", Either(ours, duckdb), order)
        return engines.judge(cases.Case(0, [], query, order if ordered else None, None)).verdict

    with Engines(cases.Block([], {}, None)) as engines:
        assert verdict("(1), (2)", "(2), (1)") == "same"
        assert verdict("(1), (2)", "(2), (1)", ordered=True) == "wrong"
        assert verdict("(1), (1), (2)", "(1), (2), (2)") == "wrong"
        assert verdict("(0)", "(NULL)") == "wrong"
        assert verdict("(no_such_function())", "(1)") == "error"


def test_a_run_that_checks_little_fails():
    for verdict in ("refused", "memory", "unchecked", "empty"):
        tally = Tally()
        for number in range(100):
            tally.add(number, (verdict if number % 2 else "same", ""))
        assert tally.complaints()


def test_scripts_for_the_command_need_only_their_files(tmp_path):
    _, setup, scripts = cases.for_command(SEED, 0, tmp_path)
    assert all(script.parameters is None for script in scripts)
    db = binfuse.connect()
    for statement in setup:
        db.sql(statement)
    block = cases.block(SEED, 0, files_only=True)
    for table in block.tables:
        source = block.paths(tmp_path).get(table.name, table.name)
        assert len(db.sql(f"SELECT id FROM {source}").to_arrow()) == len(table.data)
