"""Scalar expressions and conditions of a given kind."""

from itertools import combinations

from . import searches, subqueries
from .scope import Scope
from .tree import Either, Sql, commas, joined, optional, sql
from .values import NUMBERS, SCALARS, TYPE_NAMES, literal, value

COMPARISONS = ("=", "<>", "<>", "<", "<=", ">", ">=")
# `<kind>` stands for an expression of that kind, and `<#kind>` for a constant.
FORMS = {
    "int": (
        "(<int> + <int>)",
        "(<int> + <#int>)",
        "(<int> - <int>)",
        "(<int> * <#int>)",
        "(<int> * (<int> % 5))",
        "(<int> % 3)",
        "(- <int>)",
        "abs(<int>)",
        "CAST(<int> AS BIGINT)",
        "CAST(<bool> AS INT)",
        "length(<text>)",
        "CAST(extract(day FROM <date>) AS INT)",
        "CAST(extract(hour FROM <timestamp>) AS INT)",
    ),
    "double": (
        "(<double> + <double>)",
        "(<double> - <int>)",
        "(<double> * <#double>)",
        "(<double> / 2)",
        "(0 - <double>)",
        "abs(<double>)",
        "floor(<double>)",
        "CAST(<int> AS DOUBLE)",
    ),
    "decimal": (
        "(<decimal> + <decimal>)",
        "(<decimal> - <int>)",
        "(<decimal> * 3)",
        "(<decimal> + 0.1)",
        "round(<decimal> * 0.5, 2)",
        "round(<decimal>, 1)",
        "(- <decimal>)",
        "abs(<decimal>)",
        "CAST(<int> AS DECIMAL(18, 2))",
    ),
    "text": (
        "(<text> || <text>)",
        "concat(<text>, <text>)",
        "upper(<text>)",
        "substr(<text>, 1, 1)",
        "replace(<text>, 'a', 'b')",
        "CAST(<int> AS VARCHAR)",
    ),
    "date": ("CAST(<timestamp> AS DATE)", "CAST(<date> + INTERVAL '1 day' AS DATE)"),
    "timestamp": (
        "CAST(<date> AS TIMESTAMP)",
        "(<timestamp> + INTERVAL '12 hours')",
        "date_trunc('day', <timestamp>)",
    ),
    "bool": (
        "(<text> LIKE 'a%')",
        "(<text> NOT LIKE '%b')",
        "(<text> ILIKE 'b')",
        "(<bool> IS NOT TRUE)",
        "(<bool> IS NOT FALSE)",
        "(<timestamp> < DATE '9999-12-31')",
        "(<decimal> >= 1.15)",
    ),
}


def scalar_kind(make, scope):
    """Mostly a kind that some column has."""
    columns = scope.of(*SCALARS)
    return make.choice(columns).kind if columns and make.chance(0.9) else make.choice(SCALARS)


def leaf(make, scope, kind):
    structs = scope.of("struct")
    if structs and kind in ("int", "text") and make.chance(0.12):
        return sql("{}['{}']", make.choice(structs).sql, "k" if kind == "int" else "s")
    if columns := scope.of(kind):
        return make.choice(columns).sql
    if kind == "struct":
        return sql(
            "{k: CAST({} AS BIGINT), s: {}}", *(leaf(make, scope, k) for k in ("int", "text"))
        )
    return make.constant(kind)


def operand(make, scope, kind, depth):
    """An expression, or often a constant."""
    if make.chance(0.02):
        return f"CAST(NULL AS {TYPE_NAMES[kind]})"
    return make.constant(kind) if make.chance(0.5) else expression(make, scope, kind, depth)


def expression(make, scope, kind, depth):
    if kind == "list":
        return searches.edges(make, scope)
    plain = leaf(make, scope, kind)
    if depth <= 0 or kind == "struct" or make.chance(0.3):
        return plain
    earlier = [node for where, what, node in make.made if where is scope and what == kind]
    if earlier and make.chance(0.25):
        return make.choice(earlier)
    if kind == "bool":
        return condition(make, scope, depth - 1)
    shape = make.weighted(
        {
            form: 8,
            case: 2,
            choice: 2,
            searches.search: 4 if kind == "int" else 1,
            subqueries.scalar: 1.5 if scope.depth > 0 else 0,
        }
    )
    node = shape(make, scope, kind, depth - 1)
    node.simpler = (plain, *node.simpler)
    make.made.append((scope, kind, node))
    return node


def form(make, scope, kind, depth):
    parts, same = [], []
    rest = make.choice(FORMS[kind])
    for name in SCALARS:
        rest = rest.replace(f"<{name}>", f"|~{name}|~").replace(f"<#{name}>", f"|~#{name}|~")
    for position, piece in enumerate(rest.split("|~")):
        if position % 2 == 0:
            parts.append(piece)
        elif piece.startswith("#"):
            parts.append(make.constant(piece[1:]))
        else:
            parts.append(expression(make, scope, piece, depth))
            if piece == kind:
                same.append(parts[-1])
    return Sql(tuple(parts), tuple(same))


def case(make, scope, kind, depth):
    tested = scalar_kind(make, scope)
    subject = expression(make, scope, tested, depth + 1)
    steps = sorted(value(make, tested) for _ in range(make.randint(2, 5)))
    shape = make.choice(("ladder", "ladder", "simple", "free"))
    if shape == "ladder":
        # One subject against rising or falling constants is what the planner makes a search of.
        operator = make.choice(("<", "<=", ">", ">=", "="))
        if (operator[0] == ">") != make.chance(0.15):
            steps.reverse()
        tests = [sql("{} {} {}", subject, operator, make.given(step, tested)) for step in steps]
    elif shape == "simple":
        tests = [literal(step) for step in steps]
    else:
        tests = [condition(make, scope, depth) for _ in steps[:2]]
    constants = make.chance(0.5)
    results = [make.constant(kind) if constants else operand(make, scope, kind, 0) for _ in tests]
    arms = [optional(sql("WHEN {} THEN {}", *arm)) for arm in zip(tests, results, strict=True)]
    if make.chance(0.7):
        arms.append(optional(sql("ELSE {}", operand(make, scope, kind, 0))))
    head = ["CASE", subject] if shape == "simple" else ["CASE"]
    return sql("{}", joined(" ", [*head, *arms, "END"]), simpler=[subject] * (tested == kind))


def choice(make, scope, kind, depth):
    first, second = expression(make, scope, kind, depth), operand(make, scope, kind, depth)
    name = make.choice(("coalesce", "coalesce", "nullif", "greatest", "least", "where", "where"))
    if name != "where":
        return sql("{}({}, {})", name, first, second, simpler=(first, second))
    name = Either(make.choice(("where", "if_else")), "if")
    test = condition(make, scope, depth)
    return sql("{}({}, {}, {})", name, test, first, second, simpler=(first, second))


def comparable(make, kind):
    """Mostly `kind` itself, and else another that compares with it exactly in both engines."""
    if make.chance(0.85):
        return kind
    if kind in NUMBERS:
        return make.choice(NUMBERS) if kind == "int" else "int"
    return {"date": "timestamp", "timestamp": "date"}.get(kind, kind)


def condition(make, scope, depth):
    shape = make.weighted(
        {
            "compare": 6,
            "null": 1.5,
            "between": 1,
            "list": 2,
            "form": 1,
            "connect": 4 if depth > 0 else 0,
            "not": 1 if depth > 0 else 0,
            "subquery": 5 if scope.depth > 0 else 0,
        }
    )
    if shape == "connect":
        left, right = (condition(make, scope, depth - 1) for _ in range(2))
        return sql(
            "({} {} {})", left, make.choice(("AND", "OR", "OR")), right, simpler=(left, right)
        )
    if shape == "not":
        inner = condition(make, scope, depth - 1)
        return sql("(NOT {})", inner, simpler=[inner])
    if shape == "subquery":
        node = subqueries.condition(make, scope)
    elif shape == "form":
        node = form(make, scope, "bool", depth)
    else:
        node = test(make, scope, shape, depth)
    node.simpler = ("TRUE", *node.simpler)
    return node


def lenient(make, scope, depth):
    """A condition for a filter. Many random ones pass no row, and an empty result checks little."""
    pairs = combinations([each for each in scope.of(*SCALARS) if each.name], 2)
    namesakes = [(one, other) for one, other in pairs if one.name == other.name]
    if namesakes and make.chance(0.15):
        # Whatever finds columns by name confuses these.
        one, other = (Scope([column]) for column in make.choice(namesakes))
        one, other = test(make, one, "compare", 0), test(make, other, "compare", 0)
        return sql("({} OR {})", one, other, simpler=(one, other))
    node = condition(make, scope, depth)
    if make.chance(0.7):
        return node
    other = sql("{} {} 2", leaf(make, scope, "int"), make.choice(("<", ">=", "<>")))
    return sql("({} OR {})", node, other, simpler=(node, other))


def test(make, scope, shape, depth):
    kind = scalar_kind(make, scope)
    subject = expression(make, scope, kind, depth)
    negation = make.choice(("", "NOT "))
    if shape == "null":
        return sql("({} IS {}NULL)", subject, make.choice(("", "NOT ", "NOT ")))
    if shape == "between":
        low, high = sorted(value(make, kind) for _ in range(2))
        high = literal(high) if make.chance(0.7) else leaf(make, scope, kind)
        return sql("({} {}BETWEEN {} AND {})", subject, negation, make.given(low, kind), high)
    if shape == "list":
        node = in_list(make, scope, subject, kind)
        if make.chance(0.3):
            # The optimizer merges two lists on one subject.
            other = in_list(make, scope, subject, kind)
            return sql("({} {} {})", node, make.choice(("AND", "OR")), other, simpler=(node, other))
        return node
    operator = make.choice((*COMPARISONS, f"IS {negation}DISTINCT FROM"))
    return sql("({} {} {})", subject, operator, operand(make, scope, comparable(make, kind), depth))


def in_list(make, scope, subject, kind):
    items = [make.constant(kind) for _ in range(make.randint(1, 6))]
    if make.chance(0.25):
        items.append("NULL")
    if make.chance(0.15):
        items.append(leaf(make, scope, kind))
    make.shuffle(items)
    return sql("({} {}IN ({}))", subject, make.choice(("", "NOT ")), commas(map(optional, items)))
