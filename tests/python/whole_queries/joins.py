"""FROM clauses: tables, derived tables and the joins between them."""

from collections import Counter
from dataclasses import replace

from . import expressions, queries
from .scope import Column, Relation, Scope
from .tables import KINDS, LARGE
from .tree import Either, TableName, commas, joined, optional, sql
from .values import SCALARS, literal, value

ALIASES = tuple("lmnoqruvwy") + tuple(f"a{number}" for number in range(20))
JOINS = {"JOIN": 5, "LEFT JOIN": 4, "RIGHT JOIN": 2, "FULL JOIN": 2, "CROSS JOIN": 1.5}


def aliased(source, alias, columns, rows, key=None):
    columns = [Column(f"{alias}.{name}", kind, name) for name, kind in columns]
    key = key and [column for column in columns if column.name == key]
    return Relation(sql("{} {}", source, alias), columns, max(rows, 1), key)


def stored(table, alias):
    columns = [(name, KINDS[name]) for name in table.data.column_names]
    return aliased(TableName(table.name), alias, columns, len(table.data), "id")


def derived(make, query, alias):
    columns = [(each.name, each.kind) for each in query.columns]
    plain = sql("({})", query.sql)
    shape = make.weighted({"plain": 14, "star": 1, "renamed": 1, "counted": 0.6, "unnested": 2})
    lists = [name for name, kind in columns if kind == "list"]
    if shape == "star":
        plain = sql("(SELECT * FROM {} z)", plain, simpler=[plain])
    elif shape == "renamed":
        names = make.sample([name for name, _ in columns], len(columns))
        columns = [(name, kind) for name, (_, kind) in zip(names, columns, strict=True)]
        plain = sql("(SELECT * FROM {} z({}))", plain, ", ".join(names))
    elif shape == "counted":
        # LIMIT without an order leaves open which rows come, but not how many.
        limit = f"LIMIT {make.randint(0, 9)} OFFSET {make.choice((0, 0, 2, 7))}"
        text = sql("(SELECT count(*) AS k FROM (SELECT * FROM {} z {}) z)", plain, limit)
        return aliased(text, alias, [("k", "int")], 1)
    elif shape == "unnested" and lists:
        items = [f"unnest({name}) AS {name}" if name == lists[0] else name for name, _ in columns]
        columns = [(name, "int" if name == lists[0] else kind) for name, kind in columns]
        plain = sql("(SELECT {} FROM {} z)", ", ".join(items), plain)
    return aliased(plain, alias, columns, query.rows)


def source(make, alias, depth, room):
    """One relation of about `room` rows at most."""
    named = [name for name, query in make.named.items() if query.rows <= room]
    unused = [name for name in named if name not in make.used]
    if named and make.chance(0.85 if unused else 0.3):
        name = make.choice(unused or named)
        make.used.add(name)
        query = make.named[name]
        return aliased(name, alias, [(each.name, each.kind) for each in query.columns], query.rows)
    if depth > 0 and make.chance(0.3):
        query = queries.query(make, None, depth - 1, room)
        return derived(make, query, alias)
    fitting = [table for table in make.tables if len(table.data) <= room]
    if not fitting or make.chance(0.03):
        rows = [
            sql("({}, {})", literal(value(make, "int")), literal(value(make, "text")))
            for _ in range(make.randint(1, 3))
        ]
        rows += ["(NULL, NULL)"] * make.chance(0.3)
        values = sql("(SELECT * FROM (VALUES {}) z(k, s))", commas(map(optional, rows)))
        return aliased(values, alias, [("k", "int"), ("s", "text")], len(rows))
    large = [table for table in fitting if len(table.data) == LARGE]
    return stored(make.choice(large or fitting), alias)


def link(make, left, right, equal_share=0.75):
    """A condition between two scopes."""
    kinds = [each.kind for each in left.of(*SCALARS) if right.of(each.kind)] or ["int"]
    kind = "int" if "int" in kinds and make.chance(0.6) else make.choice(kinds)
    one, other = (
        expressions.expression(make, Scope(side.columns), kind, make.weighted({0: 4, 1: 1}))
        for side in (left, right)
    )
    if make.chance(equal_share):
        if kind == "int" and make.chance(0.12):
            # A key computed from several tables is what reordering joins can lose.
            extra = expressions.leaf(make, left, "int")
            one = sql("({} {} {})", one, make.choice("+-"), extra, simpler=[one])
        operator = "IS NOT DISTINCT FROM" if make.chance(0.08) else "="
        return sql(
            "({} {} {})", *((one, operator, other) if make.chance(0.5) else (other, operator, one))
        )
    shape = make.weighted({"compare": 3, "between": 2, "or": 1})
    if shape == "between":
        high = sql("{} + 2", other) if kind == "int" else expressions.leaf(make, right, kind)
        return sql("({} BETWEEN {} AND {})", one, other, high)
    if shape == "or":
        first, second = sql("({} = {})", one, other), link(make, left, right)
        return sql("({} OR {})", first, second, simpler=(first, second))
    return sql("({} {} {})", one, make.choice(expressions.COMPARISONS[1:]), other)


def links(make, left, right):
    left, right = Scope(left.columns), Scope(right.columns)
    tests = [link(make, left, right)]
    if make.chance(0.15):
        tests.append(link(make, left, right, 0.5))
    if make.chance(0.15):
        side = make.choice((left, right, Scope(left.columns + right.columns)))
        tests.append(expressions.lenient(make, side, 1))
    return tests


def on(tests):
    return sql("ON {}", joined(" AND ", map(optional, tests)), simpler=["ON TRUE"])


def both(text, left, right, rows):
    key = left.key and right.key and left.key + right.key
    return Relation(text, left.columns + right.columns, rows, key)


def sources(make, count, depth, room, hidden=frozenset()):
    """A join of `count` relations, its scope, and the conditions that it leaves to WHERE."""
    free = [alias for alias in ALIASES if alias not in hidden]
    left = source(make, free.pop(0), depth, room)
    # How many columns an unqualified name could mean.
    meanings = Counter(column.name for column in left.columns)
    merged, tests = {}, []
    commas_from = make.randint(1, count) if make.chance(0.25) else count
    for position in range(1, count):
        word = "," if position >= commas_from else make.weighted(JOINS)
        right, clause, rows = None, "", None
        if left.rows >= LARGE and left.key and word not in (",", "CROSS JOIN") and make.chance(0.5):
            # Two large tables meet only on a unique key.
            right = stored(make.choice(make.tables[:2]), free.pop(0))
            other = make.choice([each for each in left.columns if each.name in ("id", "j")])
            clause, rows = sql("ON {} = {}", other.sql, right.key[0].sql), left.rows
        else:
            right = source(make, free.pop(0), depth, 2 * room / left.rows)
            if make.chance(0.08) and right.rows < 100:
                right = nested(make, right, source(make, free.pop(0), 0, 20))
            rows = left.rows * max(1, right.rows / 2)
        shared = usable(left, right, meanings)
        meanings.update(column.name for column in right.columns)
        if clause:
            pass
        elif word in (",", "CROSS JOIN"):
            if make.chance(0.75 if word == "," else 0.3):
                tests += links(make, left, right)
        elif shared and make.chance(0.2):
            columns = make.some(shared, 1, make.weighted({1: 4, 2: 1}))
            clause = f"USING ({', '.join(column.name for column in columns)})"
            meanings.subtract(column.name for column in columns)
            merged |= {each.name: replace(each, sql=each.name) for each in columns}
        else:
            clause = on(links(make, left, right))
        step = optional(joined(" ", [word if word == "," else f" {word}", right.sql, clause]))
        left = both(sql("{}{}", left.sql, step, simpler=[right.sql]), left, right, rows)
    if commas_from == count and make.chance(0.04):
        left = filtered(make, left, source(make, free.pop(0), depth, 20))
    columns = left.columns
    if not hidden:
        columns = columns + 3 * [each for name, each in merged.items() if meanings[name] == 1]
    aliases = frozenset(ALIASES) - frozenset(free)
    inner_room = min(200, max(20, 20 * room / left.rows))
    return left, Scope(columns, left.columns, aliases, max(depth, 0), inner_room), tests


def usable(left, right, meanings):
    """The columns that USING can name."""
    kinds = {column.name: column.kind for column in left.columns}
    names = Counter(column.name for column in right.columns)
    return [
        column
        for column in right.columns
        if column.kind in SCALARS
        and meanings[column.name] == names[column.name] == 1
        and kinds[column.name] == column.kind
    ]


def filtered(make, left, right):
    word = make.choice(("SEMI JOIN", "ANTI JOIN"))
    step = sql(" {} {} {}", Either(f"LEFT {word}", word), right.sql, on(links(make, left, right)))
    return replace(left, sql=sql("{}{}", left.sql, optional(step)))


def nested(make, left, right):
    word = make.choice(("JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"))
    clause = on(links(make, left, right))
    text = sql("({} {} {} {})", left.sql, word, right.sql, clause, simpler=(left.sql, right.sql))
    return both(text, left, right, left.rows * max(1, right.rows / 3))
