"""Subqueries in expressions: IN, EXISTS and scalar, correlated or not."""

from . import aggregates, expressions, joins, queries
from .scope import Scope
from .tree import joined, optional, sql


def body(make, scope, correlated, equal_share=0.75):
    """`FROM ... WHERE ...`, and the scope of its own columns."""
    hidden = scope.aliases if correlated else frozenset()
    count = make.weighted({1: 5, 2: 1})
    source, inner, tests = joins.sources(make, count, scope.depth - 1, scope.room, hidden)
    if correlated and scope.outer:
        for _ in range(make.weighted({1: 4, 2: 1})):
            tests.append(joins.link(make, inner, Scope(scope.outer), equal_share))
        if make.chance(0.08):
            tests.append(expressions.condition(make, Scope(scope.outer), 0))
    if make.chance(0.4):
        tests.append(expressions.condition(make, inner, 1))
    return joined(" ", [sql("FROM {}", source.sql), queries.where(tests)]), inner


def scalar(make, scope, kind, depth):
    if make.chance(0.15):
        query = queries.query(make, [kind], scope.depth - 1, scope.room)
        return sql("(SELECT * FROM ({}) z ORDER BY 1 {} LIMIT 1)", query.sql, make.direction())
    rest, inner = body(make, scope, make.chance(0.55), equal_share=0.97)
    result = aggregates.aggregate(make, Scope(inner.columns), kind)
    if make.chance(0.25):
        # Over no rows this is not null, which a join that stands for the subquery has to restore.
        result = sql("coalesce({}, {})", result, make.constant(kind), simpler=[result])
    having = optional(" HAVING count(*) <> 1") if make.chance(0.1) else ""
    return sql("(SELECT {} {}{})", result, rest, having)


def condition(make, scope):
    shape = make.weighted({"in": 5, "exists": 4, "scalar": 2, "quantified": 0.5})
    negation = make.choice(("", "NOT "))
    if shape == "exists":
        rest, inner = body(make, scope, make.chance(0.85))
        key = expressions.leaf(make, inner, "int")
        template = make.weighted(
            {
                "SELECT 1 {rest}": 12,
                "SELECT count(*) {rest}": 1,
                "SELECT count(*) {rest} HAVING count(*) > 1": 1,
                "SELECT DISTINCT {key} {rest}": 1,
                "SELECT 1 {rest} LIMIT 1": 1,
                "SELECT 1 {rest} LIMIT 1 OFFSET 1": 0.3,
            }
        )
        parts = [key, rest] if "{key}" in template else [rest]
        query = sql(template.format(key="{}", rest="{}"), *parts)
        return sql("({}EXISTS ({}))", negation, query)
    kind = expressions.scalar_kind(make, scope)
    subject = expressions.expression(make, scope, kind, make.weighted({0: 3, 1: 1}))
    if make.chance(0.07):
        subject = make.constant(kind)
    operator = make.choice(expressions.COMPARISONS)
    if shape == "scalar":
        return sql("({} {} {})", subject, operator, scalar(make, scope, kind, 0))
    query = column(make, scope, kind)
    if shape == "quantified":
        return sql("({} {} {} ({}))", subject, operator, make.choice(("ANY", "ALL")), query)
    return sql("({} {}IN ({}))", subject, negation, query)


def column(make, scope, kind):
    """A query of one column and any number of rows."""
    if make.chance(0.3):
        return queries.query(make, [kind], scope.depth - 1, scope.room).sql
    rest, inner = body(make, scope, make.chance(0.4))
    inner = Scope(inner.columns)
    if make.chance(0.85):
        return sql(
            "SELECT {} {}", expressions.expression(make, inner, kind, make.randint(0, 1)), rest
        )
    groups = ""
    if make.chance(0.6) and inner.of("int", "text"):
        groups = optional(sql(" GROUP BY {}", make.choice(inner.of("int", "text")).sql))
    return sql("SELECT {} {}{}", aggregates.aggregate(make, inner, kind), rest, groups)
