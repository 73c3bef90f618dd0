"""What the parts of the generator pass to each other."""

from dataclasses import dataclass, field
from random import Random

from .tree import Parameter, Sql
from .values import TYPE_NAMES, literal, value


@dataclass
class Column:
    sql: object
    kind: str
    name: str | None = None


@dataclass
class Relation:
    sql: object
    columns: list
    # An estimate, which keeps joins small.
    rows: float
    # Columns that tell all rows apart, where some are known to.
    key: list | None = None


@dataclass
class Scope:
    columns: list
    # The columns that a subquery may refer to.
    outer: list = field(default_factory=list)
    # Aliases that a correlated subquery must not hide.
    aliases: frozenset = frozenset()
    # How deep subqueries may still nest, and how many rows they may have.
    depth: int = 0
    room: float = 100

    def of(self, *kinds):
        return [column for column in self.columns if column.kind in kinds]


class Maker(Random):
    """The random choices of one query, and what it has defined so far."""

    def __init__(self, seed, tables):
        super().__init__(seed)
        self.tables = tables
        self.parameter_share = 0
        self.parameters = []
        # Views and common table expressions, by name.
        self.named = {}
        self.used = set()
        # Queries that can run alone, which the shrinker tries in place of the whole.
        self.inner = []
        # Expressions are used again, so that the optimizer finds common ones.
        self.made = []

    def chance(self, share):
        return self.random() < share

    def weighted(self, weights):
        return self.choices(list(weights), list(weights.values()))[0]

    def some(self, items, least, most):
        return self.sample(items, min(len(items), self.randint(least, most)))

    def constant(self, kind):
        return self.given(value(self, kind), kind)

    def given(self, item, kind):
        """A literal, or a parameter with its value."""
        if not self.chance(self.parameter_share):
            return literal(item)
        earlier = [each for each in self.parameters if each.type_name == TYPE_NAMES[kind]]
        if earlier and self.chance(0.3):
            parameter = self.choice(earlier)
        else:
            parameter = Parameter(item, TYPE_NAMES[kind], literal(item))
            self.parameters.append(parameter)
        return Sql((parameter,), (parameter.literal,))

    def direction(self):
        return f"{self.choice(('ASC', 'DESC'))} NULLS {self.choice(('FIRST', 'LAST'))}"
