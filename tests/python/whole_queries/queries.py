"""Whole queries: SELECT, set operations, and ORDER BY with LIMIT."""

from collections import Counter
from dataclasses import dataclass, replace

from . import aggregates, expressions, joins
from .scope import Column, Scope
from .tables import KINDS
from .tree import Sql, commas, joined, optional, sql
from .values import SCALARS

SET_OPERATIONS = {
    "UNION ALL": 5,
    "UNION": 3,
    "EXCEPT": 2,
    "EXCEPT ALL": 2,
    "INTERSECT": 1,
    "INTERSECT ALL": 1,
}


@dataclass
class Query:
    sql: Sql
    columns: list
    rows: float
    # The ORDER BY that gives its rows one order, if it has one.
    order: Sql | None = None


def where(tests):
    return optional(sql("WHERE {}", joined(" AND ", map(optional, tests)))) if tests else ""


def query(make, kinds, depth, room, top=False, keys=None):
    """A query with columns of these kinds, or of any. `keys` tie them to other queries' columns."""
    if depth >= 0 and make.chance(0.15):
        result, tiebreak = set_operation(make, kinds, depth, room, keys)
    else:
        result, tiebreak = select(make, kinds, depth, room, top, keys)
    if tiebreak and make.chance(0.35 if top else 0.15):
        limit = ""
        if make.chance(0.6 if top else 0.9):
            offset = optional(f" OFFSET {make.randint(1, 3)}") if make.chance(0.3) else ""
            count = make.choice((1, 2, 3, 5, 8, 20))
            limit = optional(sql(" LIMIT {}{}", str(count), offset))
        result.order = optional(sql(" ORDER BY {}{}", commas(tiebreak), limit))
        result.sql = sql("{}{}", result.sql, result.order)
    make.inner.append(result.sql)
    return result


def by_all(make, columns, keys):
    """Sort keys under which only equal rows tie."""
    if any(column.kind not in SCALARS for column in columns):
        return None
    order = [
        optional(aggregates.directed(make, column.name), key)
        for column, key in zip(columns, keys, strict=True)
    ]
    make.shuffle(order)
    return order


def set_operation(make, kinds, depth, room, keys):
    word = make.weighted(SET_OPERATIONS)
    if kinds is None:
        pool = ("int",) * 5 + SCALARS + ("list", "list") * (word == "UNION ALL")
        kinds = ["int", *make.choices(pool, k=make.randint(0, 2 if "UNION" in word else 1))]
    if "list" in kinds:
        word = "UNION ALL"
    keys = keys or [object() for _ in kinds]
    left, right = (query(make, kinds, depth - 1, room, keys=keys) for _ in range(2))
    text = sql("({}) {} ({})", left.sql, word, right.sql)
    rows = left.rows + right.rows * ("UNION" in word)
    return Query(text, left.columns, rows), by_all(make, left.columns, keys)


def unqualified(scope):
    """The same scope, with names bare where they have one meaning."""
    meanings = Counter(column.name for column in scope.columns)
    columns = [
        replace(column, sql=column.name) if meanings[column.name] == 1 else column
        for column in scope.columns
    ]
    return replace(scope, columns=columns)


def select(make, kinds, depth, room, top, keys):
    counts = {1: 3, 2: 3, 3: 3, 4: 1.5} if top else {1: 6, 2: 2, 3: 0.5}
    source, scope, tests = joins.sources(make, make.weighted(counts), depth, room)
    shape = make.weighted({"plain": 6, "grouped": 2.5, "window": 1.5, "both": 0.3})
    if make.chance(0.4):
        scope = unqualified(scope)
    for _ in range(make.weighted({0: 5, 1: 5, 2: 0.5} if top else {0: 7, 1: 3})):
        tests.append(expressions.lenient(make, scope, make.randint(0, 2)))
    key, groups, wanted = source.key, "", []
    if shape in ("grouped", "both"):
        groups, scope, key = aggregates.grouped(make, scope, key)
        # An aggregate stays in the list, so that a query without keys is still of one row.
        wanted = scope.columns[::-1]
    elif make.chance(0.7):
        scope = replace(scope, depth=0)
    if shape in ("window", "both"):
        rows = Scope(scope.columns)
        wanted = [aggregates.window(make, rows, key) for _ in range(make.randint(1, 3))]
        scope = replace(scope, columns=scope.columns + wanted)
        if make.chance(0.25):
            # A bound on a rank is how people ask for the first rows of each group.
            bounded = make.choice(wanted)
            test = sql("{} <= {}", bounded.sql, make.constant(bounded.kind))
            groups = joined(" ", [groups, optional(sql("QUALIFY {}", test))])
    items = outputs(make, scope, kinds, wanted, top)
    keys = keys or [object() for _ in items]
    columns = named(make, items)
    listed = commas(
        optional(sql("{} AS {}", column.sql, column.name), key)
        for column, key in zip(columns, keys, strict=True)
    )
    order = by_all(make, columns, keys)
    distinct = optional("DISTINCT") if order and make.chance(0.12) else ""
    if key and shape == "plain" and not distinct and make.chance(0.3):
        # Sort keys need not be in the result.
        first = aggregates.sort_key(make, Scope(source.columns))
        order = [optional(first), *(aggregates.directed(make, each.sql) for each in key)]
    clauses = ["SELECT", distinct, listed, "FROM", source.sql, where(tests), groups]
    return Query(joined(" ", clauses), columns, source.rows), order


def outputs(make, scope, kinds, wanted, top):
    def item(kind):
        fitting = [column for column in wanted if column.kind == kind]
        if fitting and make.chance(0.7):
            return make.choice(fitting)
        if scope.of(kind) and make.chance(0.5):
            return make.choice(scope.of(kind))
        if kind != "struct" and make.chance(0.05):
            return Column(make.constant(kind), kind)
        return Column(expressions.expression(make, scope, kind, make.randint(1, 2)), kind)

    if kinds:
        return [item(kind) for kind in kinds]
    items = make.some(wanted, 1, 4)
    # An integer is always there, for joins and windows to use.
    items += [item("int") for _ in range(1 if top else make.randint(1, 2))]
    items += [item(make.choice(scope.columns).kind) for _ in range(make.randint(0, 3))]
    make.shuffle(items)
    return items


def named(make, items):
    """Names that mostly repeat those of the tables, so that they shadow or swap them."""
    columns = []
    for item in items:
        taken = {column.name for column in columns}
        names = [name for name, kind in KINDS.items() if kind == item.kind and name not in taken]
        if item.name and item.name not in taken and make.chance(0.6):
            name = item.name
        elif names and make.chance(0.8):
            name = make.choice(names)
        else:
            name = next(f"c{n}" for n in range(len(items)) if f"c{n}" not in taken)
        columns.append(replace(item, name=name))
    return columns
