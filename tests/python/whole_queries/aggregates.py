"""Aggregates, GROUP BY and window functions."""

from dataclasses import replace

from . import expressions
from .scope import Column, Scope
from .tree import Either, commas, joined, optional, sql
from .values import NUMBERS, SCALARS


def aggregate(make, scope, kind, over=""):
    argument = expressions.expression(make, scope, kind, make.weighted({0: 3, 1: 1, 2: 0.5}))
    name = make.weighted(
        {
            "min": 1,
            "max": 1,
            "sum": 3 if kind in NUMBERS else 0,
            "count": 4 if kind == "int" else 0,
            "avg": 1 if kind == "double" else 0,
            "bool_and": kind == "bool",
            "bool_or": kind == "bool",
        }
    )
    if name == "count":
        argument = expressions.leaf(make, scope, expressions.scalar_kind(make, scope))
    if name == "count" and make.chance(0.5):
        argument = "*"
    elif make.chance(0.03 if over else 0.2):
        argument = sql("DISTINCT {}", argument, simpler=[argument])
    only = ""
    if make.chance(0.15):
        only = optional(sql(" FILTER (WHERE {})", expressions.condition(make, scope, 0)))
    call = sql("{}({}){}{}", name, argument, only, over)
    # A mean is not exact in binary until it is rounded.
    return sql("(floor({} * 4) / 4)", call) if name == "avg" else call


def ordered_aggregate(make, scope, key):
    """An aggregate that depends on order, under one that has no ties."""
    kind = expressions.scalar_kind(make, scope)
    argument = expressions.leaf(make, scope, kind)
    order = commas([optional(sort_key(make, scope)), *(directed(make, each.sql) for each in key)])
    if kind == "text" and make.chance(0.5):
        return Column(sql("string_agg({}, '-' ORDER BY {})", argument, order), kind)
    return Column(sql("(array_agg({} ORDER BY {}))[{}]", argument, order, make.choice("12")), kind)


def varying(make, scope):
    """An expression that is not a bare constant, which would be read as a column's number."""
    column = make.choice(scope.of(*SCALARS))
    if make.chance(0.7):
        return column
    return Column(expressions.expression(make, scope, column.kind, 2), column.kind)


def directed(make, node):
    return sql("{} {}", node, make.direction())


def sort_key(make, scope):
    return directed(make, varying(make, scope).sql)


def grouped(make, scope, key):
    """GROUP BY with HAVING, the scope after them, and the columns that tell groups apart."""
    rows = Scope(scope.columns)
    keys = [varying(make, rows) for _ in range(make.weighted({0: 1.5, 1: 5, 2: 3, 3: 1}))]
    keys = [each for position, each in enumerate(keys) if each not in keys[:position]]
    kinds = [expressions.scalar_kind(make, rows) for _ in range(make.randint(1, 3))]
    results = [Column(aggregate(make, rows, kind), kind) for kind in ["int", *kinds]]
    if key and make.chance(0.2):
        results.append(ordered_aggregate(make, rows, key))
    listed = commas(each.sql for each in keys)
    clause, unique = sql("GROUP BY {}", listed) if keys else "", keys
    if keys and make.chance(0.15):
        sets = make.choice(("ROLLUP ({})", "ROLLUP ({})", "CUBE ({})", "GROUPING SETS (({}), ())"))
        clause, unique = sql(f"GROUP BY {sets}", listed, simpler=[clause]), None
        results.append(Column(sql("grouping({})", make.choice(keys).sql), "int"))
    depth = scope.depth if make.chance(0.2) else 0
    after = Scope(keys + results, depth=depth, room=scope.room)
    if keys and make.chance(0.3):
        tested = after
        if any(each.sql == each.name for each in scope.columns):
            tested = replace(after, columns=[each for each in keys if each.name] + results)
        having = optional(sql("HAVING {}", expressions.lenient(make, tested, 1)))
        clause = joined(" ", [clause, having])
    return clause, after, unique or None


def frame(make, unit, distance):
    def bound(position):
        if position == 0:
            return "CURRENT ROW"
        amount = "UNBOUNDED" if abs(position) == 4 else distance(abs(position))
        return f"{amount} {'PRECEDING' if position < 0 else 'FOLLOWING'}"

    near = (-3, -2, -1, 0, 0, 1, 2) if distance else (0,)
    start, end = sorted((make.choice((-4, *near)), make.choice((*near, 4))))
    return f"{unit} BETWEEN {bound(start)} AND {bound(end)}"


def window(make, scope, key):
    """A window function. It tells tied rows apart only if `key` can order them."""
    partition = ""
    if make.chance(0.6):
        keys = [optional(varying(make, scope).sql) for _ in range(make.randint(1, 2))]
        partition = optional(sql("PARTITION BY {}", commas(keys)))

    def over(order, extent=""):
        order = order and sql("ORDER BY {}", commas(order))
        return sql(" OVER ({})", joined(" ", [partition, order or "", extent]))

    kind = expressions.scalar_kind(make, scope)
    shape = make.weighted({"whole": 1, "rank": 2, "range": 3, "groups": 2, "rows": 7 if key else 0})
    if shape == "whole":
        return Column(aggregate(make, scope, kind, over([])), kind)
    if shape == "rank":
        name = make.choice(("rank()", "dense_rank()"))
        return Column(sql("{}{}", name, over([sort_key(make, scope)])), "int")
    if shape == "groups":
        order = [sort_key(make, scope) for _ in range(make.randint(1, 2))]
        return Column(aggregate(make, scope, kind, over(order, frame(make, "GROUPS", str))), kind)
    if shape == "range":
        column = varying(make, scope)
        distance = str if column.kind in NUMBERS else None
        if column.kind in ("date", "timestamp"):
            distance = "INTERVAL '{} days'".format
        extent = optional(frame(make, "RANGE", distance)) if make.chance(0.8) else ""
        return Column(
            aggregate(make, scope, kind, over([directed(make, column.sql)], extent)), kind
        )
    order = [optional(sort_key(make, scope))] * make.chance(0.6)
    order += [directed(make, each.sql) for each in key]
    return by_position(make, scope, kind, over(order), over(order, frame(make, "ROWS", str)))


def by_position(make, scope, kind, ordered, framed):
    argument = expressions.leaf(make, scope, kind)
    shape = make.weighted({"number": 2, "shift": 2, "value": 2, "aggregate": 4})
    if shape == "number":
        name = make.choice(("row_number()", "row_number()", "ntile(3)"))
        return Column(sql("{}{}", name, ordered), "int")
    if shape == "aggregate":
        return Column(aggregate(make, scope, kind, framed), kind)
    if shape == "shift":
        call = make.choice(("lag({})", "lead({})", "lag({}, 2)", "lead({}, 2)"))
        return Column(sql("{}{}", skipping(make, call, argument), ordered), kind)
    call = make.choice(("first_value({})", "last_value({})", "nth_value({}, 2)"))
    return Column(sql("{}{}", skipping(make, call, argument), framed), kind)


def skipping(make, call, argument):
    """The call, sometimes with IGNORE NULLS."""
    plain = sql(call, argument)
    if make.chance(0.8):
        return plain
    inside = sql(f"{call[:-1]} IGNORE NULLS)", argument)
    return sql("{}", Either(sql("{} IGNORE NULLS", plain), inside), simpler=[plain])
