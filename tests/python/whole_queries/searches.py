"""Calls of binfuse's own functions. `dialect` gives DuckDB macros of the same names."""

from . import expressions
from .tables import KINDS
from .tree import Either, TableName, sql
from .values import SCALARS, literal, value


def edges(make, scope):
    """A sorted list of integers without nulls, which may itself be null."""
    plain = expressions.leaf(make, scope, "list")
    shape = make.weighted({"plain": 6, "prepend": 2, "append": 1, "case": 1})
    if shape == "prepend":
        return sql("array_prepend(-100, {})", plain, simpler=[plain])
    if shape == "append":
        return sql("array_append({}, 100)", plain, simpler=[plain])
    if shape == "case":
        test, other = expressions.condition(make, scope, 0), make.constant("list")
        return sql("CASE WHEN {} THEN {} ELSE {} END", test, plain, other, simpler=[plain])
    return plain


def search(make, scope, kind, depth):
    if scope.depth > 0 and make.chance(0.15):
        return gathered(make, scope, kind, depth)
    if kind == "int" and scope.of("list") and make.chance(0.7):
        return in_column(make, scope, depth)
    searched = make.choice([each.kind for each in scope.of(*SCALARS)] or ["int"])
    x = expressions.expression(make, scope, searched, depth)
    points = sorted(value(make, searched) for _ in range(make.randint(2, 5)))
    bounds = make.given(points, "list") if searched == "int" else literal(points)
    if kind == "int" and make.chance(0.6):
        return index(make, x, bounds)
    if make.chance(0.4):
        values = literal([value(make, kind) for _ in points])
        return sql("lookup({}, {}, {})", x, literal(points), values)
    labels = literal([value(make, kind) for _ in range(len(points) + make.choice((1, 1, -1)))])
    return sql("cut({}, {}, {}, {})", x, literal(points), labels, side(make))


def side(make):
    return make.choice(("'left'", "'right'"))


def index(make, x, bounds):
    if make.chance(0.5):
        return sql("searchsorted({}, {}, {})", bounds, x, side(make))
    return sql("bucketize({}, {}, {})", x, bounds, side(make))


def in_column(make, scope, depth):
    x = expressions.expression(make, scope, make.choice(("int", "int", "double")), depth)
    bounds = edges(make, scope)
    if make.chance(0.7):
        return index(make, x, bounds)
    if make.chance(0.5):
        return sql("lookup({}, {}, array_reverse({}))", x, bounds, bounds)
    return sql("cut({}, {}, array_append({}, 99), {})", x, bounds, bounds, side(make))


def gathered(make, scope, kind, depth):
    """A lookup in lists that `array_agg` makes of a table."""
    table = make.choice([each for each in make.tables if len(each.data) < 100])
    names = [name for name in table.data.column_names if KINDS[name] == kind]
    x = expressions.expression(make, scope, "int", depth)
    if not names:
        return expressions.form(make, scope, kind, depth)
    # Without ORDER BY, binfuse keeps the lists paired and puts them in the order of the edges.
    order = " ORDER BY z.id" if make.chance(0.7) else Either("", " ORDER BY z.id")
    lists = (
        sql("(SELECT array_agg(z.{}{}) FROM {} z)", name, order, TableName(table.name))
        for name in ("id", make.choice(names))
    )
    return sql("lookup({}, {}, {})", x, *lists)
