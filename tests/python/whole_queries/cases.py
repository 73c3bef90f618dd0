"""The tables, settings and statements of query `number` of a seed. Nothing here runs them."""

from dataclasses import dataclass, field, replace
from random import Random

from . import queries
from .scope import Maker
from .tables import LARGE, tables
from .tree import Sql, Writer, commas, optional, sql

# This many queries in a row share their tables and their session.
BLOCK = 25


@dataclass(frozen=True)
class Block:
    tables: list
    settings: dict
    memory_limit: str | None

    @property
    def large(self):
        return any(len(table.data) > LARGE / 10 for table in self.tables)

    def write(self, folder):
        for table in self.tables:
            if table.access != "memory":
                table.write(folder)

    def setup(self, folder):
        statements = [f"SET datafusion.{name} = {to}" for name, to in self.settings.items()]
        return statements + [text for table in self.tables for text in table.declarations(folder)]

    def paths(self, folder):
        return {table.name: table.path(folder) for table in self.tables if table.access == "path"}


def block(seed, index, files_only=False):
    rng = Random(f"tables {seed} {index}")
    large = index % 20 == 19
    settings = {
        "execution.target_partitions": rng.choice((1, 2, 3, 4, 7)),
        "execution.batch_size": rng.choice((128, 512) if large else (2, 3, 8, 64, 8192)),
    }
    # These bring on the plans that larger tables get, and those that users often choose.
    for share, names, to in (
        (
            0.4,
            ("hash_join_single_partition_threshold", "hash_join_single_partition_threshold_rows"),
            0,
        ),
        (0.2, ("repartition_file_min_size",), 0),
        (0.15, ("prefer_hash_join",), "false"),
    ):
        if rng.random() < share:
            settings |= {f"optimizer.{name}": to for name in names}
    if rng.random() < 0.3:
        settings["execution.parquet.pushdown_filters"] = "true"
    limit = None
    if rng.random() < (0.85 if large else 0.2):
        limit = rng.choice(("512k", "1m", "2m", "4m") if large else ("256k", "1m", "8m"))
        settings["execution.sort_spill_reservation_bytes"] = 32768 if large else 4096
    return Block(tables(rng, large, files_only), settings, limit)


@dataclass
class Script:
    """The last statement gives the rows."""

    statements: list
    parameters: dict | list | None
    ordered: bool
    writer: Writer


@dataclass(frozen=True)
class Case:
    number: int
    views: list
    query: Sql
    order: Sql | None
    # How parameters are passed: "named", "numbered", "prepared" or None.
    passing: str | None
    choices: dict = field(default_factory=dict)

    def script(self, paths=None, duckdb=False):
        passing = None if duckdb else self.passing
        placeholders = "numbered" if passing == "prepared" else passing
        writer = Writer(duckdb, placeholders, paths or {}, self.choices)
        *statements, text = filter(None, map(writer.write, [*self.views, self.query]))
        used, parameters = writer.parameters, None
        if used and passing == "prepared":
            types = ", ".join(each.type_name for each in used)
            statements.append(f"PREPARE q{self.number}({types}) AS {text}")
            text = f"EXECUTE q{self.number}({writer.write(commas(each.literal for each in used))})"
        elif used and passing == "named":
            parameters = {f"p{number}": each.value for number, each in enumerate(used, 1)}
        elif used:
            parameters = [each.value for each in used]
        ordered = self.order is not None and self.order.key in writer.shrinkable
        return Script([*statements, text], parameters, ordered, writer)


def case(seed, number, block):
    make = Maker(f"query {seed} {number}", block.tables)
    room = 3 * LARGE if block.large else 2000
    depth = make.weighted({0: 2, 1: 6, 2: 1.5})
    views, common = [], []
    if make.chance(0.12):
        view = queries.query(make, None, 0, room)
        name = f"v{number}"
        views.append(optional(sql("CREATE OR REPLACE VIEW {} AS {}", name, view.sql)))
        make.named[name] = view
    passing = make.weighted({None: 8, "named": 0.7, "numbered": 0.5, "prepared": 1})
    make.parameter_share = 0.4 if passing else 0
    for position in range(make.weighted({0: 10, 1: 1.5, 2: 0.5})):
        query = queries.query(make, None, 0, room)
        common.append(optional(sql("{} AS ({})", f"w{position}", query.sql)))
        make.named[f"w{position}"] = query
    query = queries.query(make, None, depth, room, top=True)
    body = sql("{}", query.sql, simpler=make.inner[:-1])
    prefix = optional(sql("WITH {} ", commas(common))) if common else ""
    return Case(number, views, sql("{}{}", prefix, body), query.order, passing)


def for_command(seed, index, folder):
    """Writes block `index` as files in `folder`, for the `binfuse` command.

    Gives the memory limit or None, the setup statements, and a `Script` for each query. Parameters
    are written as literals, except in prepared statements, so no script needs `--param`.
    """
    made = block(seed, index, files_only=True)
    made.write(folder)
    scripts = []
    for number in range(index * BLOCK, (index + 1) * BLOCK):
        one = case(seed, number, made)
        if one.passing != "prepared":
            one = replace(one, passing=None)
        scripts.append(one.script(made.paths(folder)))
    return made.memory_limit, made.setup(folder), scripts
