"""An application's tables: their columns, types and rows."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from random import Random

STATUSES = ("new", "paid", "shipped", "void")
REGIONS = ("north", "south", "west")
WORDS = ("Alpha", "beta ", "Gamma ray", "delta", " Épée", "O'Neil", "zulu", "", "ALPHA", "a longer remark")
FIRST_DAY = datetime.fromisoformat("2025-01-27")


@dataclass(frozen=True)
class Column:
    """`name` is spelled as in SQL, and `kind` says what the column holds, whatever its type.

    The kinds are key, parent, amount, count, ratio, label, text, email, code, flag, day, document, created,
    updated and derived. A `parent` column has the name of the table that it points at in `target`.
    """

    name: str
    kind: str
    type: str
    has_nulls: bool = False
    constraint: str = ""
    labels: tuple[str, ...] = ()
    target: str = ""

    def named(self, pattern: str) -> str:
        """A name made from this one, such as `{}_old`, and quoted if this one is."""
        name = pattern.format(self.name.strip('"'))
        return f'"{name}"' if self.name.startswith('"') else name


@dataclass(frozen=True)
class Table:
    """A table or a view. `rows` is how many it has when dbt first builds."""

    schema: str
    name: str
    columns: tuple[Column, ...]
    rows: int
    is_view: bool = False

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}"

    def of_kind(self, *kinds: str) -> list[Column]:
        return [column for column in self.columns if column.kind in kinds]

    @property
    def written(self) -> list[Column]:
        return [column for column in self.columns if column.kind != "derived"]


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def value(chance: Random, column: Column, row: int, parents: int = 1) -> str:
    """A literal for the row with this number. Later rows have later times."""
    if column.has_nulls and (row == 2 or chance.random() < 0.15):
        return "NULL"
    moment = FIRST_DAY + timedelta(days=3 * row, minutes=chance.randrange(1440), seconds=chance.randrange(60))
    zone = "+00" if column.type == "timestamptz" else ""
    cents = chance.randrange(100, 90_000)
    document = {"plan": chance.choice(("free", "pro")), "seats": chance.randrange(1, 9)}
    return {
        "key": str(row),
        # The last parent has no children.
        "parent": str(chance.randrange(1, max(parents, 2))),
        "amount": str(cents) if "int" in column.type else f"{cents / 100:.2f}",
        "count": str(chance.randrange(1, 12)),
        "ratio": f"{chance.random():.3f}",
        "label": literal(chance.choice(column.labels or ("",))),
        "text": literal(chance.choice(WORDS)),
        "email": literal(f"{chance.choice(('ann', 'Bo', 'cy'))}{row}@{chance.choice(('a.test', 'B.test'))}"),
        "code": literal(f"{chance.randrange(2000):05d}"),
        "flag": "true" if chance.random() < 0.25 else "false",
        "day": f"'{moment + timedelta(days=9):%Y-%m-%d}'",
        "document": literal(json.dumps(document | ({"ref": "ad"} if row % 3 == 0 else {}))),
        "created": f"'{moment}{zone}'",
        "updated": f"'{moment + timedelta(days=1)}{zone}'",
    }[column.kind]


def insert(chance: Random, table: Table, numbers: range, sizes: dict[str, int]) -> str:
    """An INSERT of these rows. `sizes` gives the number of rows in each table that they point at."""
    rows = (
        ", ".join(value(chance, column, row, sizes.get(column.target, 1)) for column in table.written)
        for row in numbers
    )
    names = ", ".join(column.name for column in table.written)
    return f"INSERT INTO {table} ({names}) VALUES " + ", ".join(f"({row})" for row in rows)
