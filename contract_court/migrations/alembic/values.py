"""The values that the reader gives a revision's variables and expressions, besides plain constants."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from contract_court.errors import MigrationError


@dataclass(frozen=True)
class Imported:
    """Something reached through an import, such as `sqlalchemy.Integer`."""

    path: str

    @property
    def name(self) -> str:
        return self.path.rpartition(".")[2]


@dataclass(frozen=True)
class Construct:
    """A call into SQLAlchemy, such as `Column("a", Integer())`. It is only described, never made."""

    name: str
    arguments: tuple[object, ...] = ()
    options: Mapping[str, object] = field(default_factory=dict)

    def option(self, name: str, position: int | None = None) -> object:
        if position is not None and position < len(self.arguments):
            return self.arguments[position]
        return self.options.get(name)


@dataclass(frozen=True)
class Batch:
    """The object that `with op.batch_alter_table(...)` gives."""

    table: object
    schema: object = None


@dataclass(frozen=True)
class Unknown:
    """A value that only running the file would give. Using it is an error."""

    description: str


def uncertain(what: str) -> MigrationError:
    return MigrationError(
        f"{what} can't be read without running the file",
        remedy="Use plain op calls and SQL strings, or pass the output of: alembic upgrade --sql",
    )


def text_of(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise uncertain(what)
    return value


def items_of(value: object, what: str) -> list[object]:
    if not isinstance(value, list | dict):
        raise uncertain(what)
    return list(value)
