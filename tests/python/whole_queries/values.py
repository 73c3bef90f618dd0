"""The kinds of value, and their literals. Each has few values, so that keys meet and rows tie."""

from datetime import date, datetime, timedelta
from decimal import Decimal

from .tree import Either

SCALARS = ("int", "double", "decimal", "text", "date", "timestamp", "bool")
NUMBERS = ("int", "double", "decimal")
TYPE_NAMES = {
    "int": "BIGINT",
    "double": "DOUBLE",
    "decimal": "DECIMAL(10, 2)",
    "text": "VARCHAR",
    "date": "DATE",
    "timestamp": "TIMESTAMP",
    "bool": "BOOLEAN",
    "list": "BIGINT[]",
}
# A string view holds up to 12 bytes in line, so two are longer and differ only at the end.
WORDS = ("", "a", "ab", "b", "B", "c", "é", "a long string, no. 1", "a long string, no. 2")


def value(rng, kind):
    match kind:
        case "int":
            return rng.randint(0, 4) if rng.random() < 0.7 else rng.randint(-3, 12)
        case "double":
            return rng.randint(-4, 16) / 4
        case "decimal":
            return Decimal(rng.choice((-115, 0, 10, 50, 100, 115, 200, 235, 300, 999))).scaleb(-2)
        case "text":
            return rng.choice(WORDS)
        case "date":
            return date(2024, 2, 27) + timedelta(days=rng.randint(0, 5))
        case "timestamp":
            return datetime(2024, 2, 27) + timedelta(hours=12 * rng.randint(0, 9))
        case "bool":
            return rng.random() < 0.6
        case "list":
            return sorted(value(rng, "int") for _ in range(rng.randint(1, 4)))
        case "struct":
            return {
                "k": value(rng, "int") if rng.random() < 0.8 else None,
                "s": value(rng, "text") if rng.random() < 0.8 else None,
            }
    raise ValueError(kind)


def spell(item):
    """A value as binfuse's SQL has it."""
    match item:
        case None:
            return "NULL"
        case bool():
            return str(item).upper()
        case float() if item != item:
            return "'NaN'::DOUBLE"
        case int() | float():
            return f"({item})" if item < 0 else str(item)
        case Decimal():
            return f"CAST({item} AS DECIMAL(10, 2))"
        case str():
            return f"'{item}'"
        case datetime():
            return f"TIMESTAMP '{item}'"
        case date():
            return f"DATE '{item}'"
        case list():
            return f"[{', '.join(map(spell, item))}]"
        case dict():
            return "{" + ", ".join(f"{name}: {spell(part)}" for name, part in item.items()) + "}"
    raise TypeError(item)


def literal(item):
    text = spell(item)
    if isinstance(item, float):
        return Either(text, f"{text}::DOUBLE")
    if isinstance(item, list) and isinstance(item[0], float):
        return Either(text, f"{text}::DOUBLE[]")
    return text
