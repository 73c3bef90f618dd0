"""Random tables, and the files and statements that hold them."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from .values import value

# A name has one kind in every table, but not one type.
KINDS = {
    "id": "int",
    "k": "int",
    "j": "int",
    "x": "double",
    "p": "decimal",
    "s": "text",
    "g": "text",
    "d": "date",
    "ts": "timestamp",
    "b": "bool",
    "e": "list",
    "f": "list",
    "st": "struct",
}
TYPES = {
    "int": (pa.int32(), pa.int64()),
    "double": (pa.float64(),),
    "decimal": (pa.decimal128(10, 2), pa.decimal128(20, 3)),
    "text": (pa.string(), pa.string(), pa.large_string()),
    "date": (pa.date32(),),
    "timestamp": (pa.timestamp("us"), pa.timestamp("ms"), pa.timestamp("ns")),
    "bool": (pa.bool_(),),
    "list": (pa.list_(pa.int64()),),
    "struct": (pa.struct({"k": pa.int64(), "s": pa.string()}),),
}
LARGE = 20_000
SPELLINGS = {
    pa.int32(): "INT",
    pa.int64(): "BIGINT",
    pa.float64(): "DOUBLE",
    pa.date32(): "DATE",
    pa.bool_(): "BOOLEAN",
    pa.list_(pa.int64()): "BIGINT[]",
    pa.timestamp("ms"): "TIMESTAMP(3)",
    pa.timestamp("us"): "TIMESTAMP(6)",
    pa.timestamp("ns"): "TIMESTAMP",
}


def type_name(arrow_type):
    if pa.types.is_decimal(arrow_type):
        return f"DECIMAL({arrow_type.precision}, {arrow_type.scale})"
    if pa.types.is_struct(arrow_type):
        return "STRUCT<k BIGINT, s VARCHAR>"
    return SPELLINGS.get(arrow_type, "VARCHAR")


def definition(schema):
    return ", ".join(
        f"{field.name} {type_name(field.type)}{'' if field.nullable else ' NOT NULL'}"
        for field in schema
    )


@dataclass(frozen=True)
class Table:
    name: str
    # `id` is unique, never null and rising.
    data: pa.Table
    # "memory", or how Parquet files are reached: "path", "view", "external" or "sorted".
    access: str
    # The column that names the folders, if they are partitioned.
    key: str | None
    pieces: int
    group_rows: int

    def slices(self, data):
        size = max(1, -(-len(data) // self.pieces))
        return [data.slice(start, size) for start in range(0, max(1, len(data)), size)]

    def batches(self):
        batches = [batch for part in self.slices(self.data) for batch in part.to_batches()]
        return pa.Table.from_batches(batches, self.data.schema)

    def files(self):
        """Each file's path in the table's folder, and its rows."""
        folders = {"": self.data}
        if self.key:
            keys = self.data[self.key]
            folders = {
                f"{self.key}={key}/": self.data.filter(pc.equal(keys, key)).drop_columns(self.key)
                for key in keys.unique()
            }
        for folder, data in folders.items():
            for number, part in enumerate(self.slices(data)):
                yield f"{folder}{number}.parquet", part

    def write(self, folder):
        for name, part in self.files():
            path = Path(folder, self.name, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            pq.write_table(part, path, row_group_size=self.group_rows)

    def path(self, folder):
        return f"'{folder}/{self.name}/'"

    def declarations(self, folder):
        if self.access in ("memory", "path"):
            return []
        if self.access == "view":
            return [f"CREATE VIEW {self.name} AS SELECT * FROM {self.path(folder)}"]
        text = f"CREATE EXTERNAL TABLE {self.name} "
        if self.key == "k":
            text += f"({definition(self.data.schema)}) STORED AS PARQUET PARTITIONED BY (k)"
        else:
            text += "STORED AS PARQUET"
        if self.access == "sorted":
            text += " WITH ORDER (id)"
        return [f"{text} LOCATION {self.path(folder)}"]


def column(rng, name, rows, nulls, nans):
    kind = KINDS[name]
    if name == "id":
        start, step = rng.choice((0, 0, -2, 2)), rng.choice((1, 1, 1, 2))
        return list(range(start, start + rows * step, step))
    if name == "g":
        return rng.choices(("a", "b", "c"), k=rows)

    def one():
        if rng.random() < nulls:
            return None
        if kind == "double" and nans and rng.random() < 0.15:
            return float("nan")
        if kind == "list" and rng.random() < 0.1:
            return []
        return value(rng, kind)

    if rows == LARGE:
        if name == "j":
            # Many groups, so that aggregates spill.
            return [None if rng.random() < nulls else rng.randrange(rows) for _ in range(rows)]
        return rng.choices([one() for _ in range(100)], k=rows)
    items = [one() for _ in range(rows)]
    if kind in ("int", "text", "date", "timestamp") and rng.random() < 0.3:
        # Clustered values give row groups narrow statistics, so that some are pruned.
        items.sort(key=lambda item: (item is None, item))
    return items


def table(rng, name, rows, files_only):
    access = rng.choice(("path", "view", "external", "sorted"))
    if rng.random() < 0.4 and not files_only:
        access = "memory"
    key = None
    if access != "memory" and rows and rng.random() < 0.4:
        key = rng.choice("gk") if access == "external" else "g"
    names = [name for name in KINDS if name in ("id", "k", key) or rng.random() < 0.65]
    rng.shuffle(names)
    # A partition key comes last in both engines, for `SELECT *`.
    names.sort(key=lambda name: name == key)
    nans = rng.random() < 0.05
    fields, columns = [], []
    for column_name in names:
        nulls = 0 if column_name == key else rng.choice((0, 0, 0.15, 0.15, 0.4))
        items = column(rng, column_name, rows, nulls, nans)
        arrow_type = rng.choice(TYPES[KINDS[column_name]])
        fields.append(pa.field(column_name, arrow_type, None in items or rng.random() < 0.5))
        columns.append(pa.array(items, arrow_type))
    data = pa.table(columns, schema=pa.schema(fields))
    pieces = rng.choice((1, 4, 10) if rows == LARGE else (1, 2, 3))
    return Table(name, data, access, key, pieces, rng.choice((1, 2, 4, 100)) * (1 + rows // 40))


def tables(rng, large, files_only):
    sizes = [rng.choice((0, 1, 2)) if rng.random() < 0.04 else rng.randint(7, 16) for _ in range(4)]
    if large:
        sizes[:2] = LARGE, LARGE
    return [table(rng, f"t{number}", rows, files_only) for number, rows in enumerate(sizes)]
