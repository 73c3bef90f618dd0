"""SQL as a tree, which is written out for either engine and knows its own simpler forms."""

from dataclasses import dataclass, field


@dataclass(eq=False)
class Sql:
    parts: tuple
    # What the shrinker may put in this node's place. None makes an answer depend on row order.
    simpler: tuple = ()
    separator: str = ""
    # Nodes that share a key shrink together, as a column does with its place in ORDER BY.
    key: object = field(default_factory=object)


@dataclass(eq=False)
class Either:
    ours: object
    duckdb: object


@dataclass(eq=False)
class Parameter:
    value: object
    type_name: str
    literal: object


@dataclass(eq=False)
class TableName:
    name: str


def sql(template, *arguments, simpler=()):
    first, *rest = template.split("{}")
    parts = [first]
    for argument, text in zip(arguments, rest, strict=True):
        parts += [argument, text]
    return Sql(tuple(parts), tuple(simpler))


def optional(node, key=None):
    return Sql((node,), ("",), key=key or object())


def joined(separator, nodes):
    return Sql(tuple(nodes), separator=separator)


def commas(nodes):
    return joined(", ", nodes)


@dataclass
class Writer:
    """Writes trees out, and notes the parameters, tables and shrinkable nodes that it meets."""

    duckdb: bool = False
    # "named", "numbered", or None for literals.
    placeholders: str | None = None
    paths: dict = field(default_factory=dict)
    # From a node's key to the position of the simpler form that stands for it.
    choices: dict = field(default_factory=dict)
    parameters: list = field(default_factory=list)
    tables: set = field(default_factory=set)
    shrinkable: dict = field(default_factory=dict)

    def write(self, node):
        match node:
            case str():
                return node
            case Sql():
                if node.key in self.choices:
                    return self.write(node.simpler[self.choices[node.key]])
                if node.simpler:
                    self.shrinkable[node.key] = node
                return node.separator.join(filter(None, map(self.write, node.parts)))
            case Either():
                return self.write(node.duckdb if self.duckdb else node.ours)
            case TableName():
                self.tables.add(node.name)
                return self.paths.get(node.name, node.name)
            case Parameter() if self.placeholders:
                if node not in self.parameters:
                    self.parameters.append(node)
                prefix = "$p" if self.placeholders == "named" else "$"
                return f"{prefix}{self.parameters.index(node) + 1}"
            case Parameter():
                return self.write(node.literal)
        raise TypeError(node)
