"""Stand-ins for the objects that dbt gives a template. Each refuses whatever it can't answer as dbt would."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from decimal import Decimal
from typing import Any, NoReturn

from contract_court.sql.dialects import traits
from contract_court.sql.relations import Column, Relation, quote

# What each family's adapter makes of a generic type's name.
_TYPE_LABELS = {
    **{family: {"STRING": "TEXT"} for family in ("duckdb", "postgres", "snowflake")},
    "bigquery": {"TEXT": "STRING", "FLOAT": "FLOAT64", "INTEGER": "INT64"},
    "databricks": {},
}
_DUCKDB_INTEGERS = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT")


class OnlyDbtKnows(Exception):
    """The template asked for something that has no stand-in."""


def refuse(*_: object, **__: object) -> NoReturn:
    raise OnlyDbtKnows


class Unknown:
    """A value that may be passed along, as to `config`, but not looked at."""

    __bool__ = __str__ = __repr__ = __format__ = __iter__ = __len__ = __contains__ = __getitem__ = refuse
    __eq__ = __hash__ = refuse

    def __call__(self, *_: object, **__: object) -> "Unknown":
        return self

    def __getattr__(self, name: str) -> "Unknown":
        if name.startswith("_") or name in ("unsafe_callable", "alters_data", "jinja_pass_arg"):
            raise AttributeError(name)
        return self


class StandIn:
    """An object with only these attributes. Jinja would take a missing one for an empty value."""

    def __init__(self, **attributes: object) -> None:
        self.__dict__.update(attributes)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in ("unsafe_callable", "alters_data", "jinja_pass_arg"):
            raise AttributeError(name)
        return Unknown()

    def __getitem__(self, name: str) -> Any:
        # Jinja's sandbox guards private attributes, but not items.
        return Unknown() if name.startswith("_") else getattr(self, name)

    __iter__ = __contains__ = __str__ = refuse


class Function(StandIn):
    """A function with attributes, as `var` and `config` are."""

    def __call__(self, *args: object, **kwargs: object) -> Any:
        return self.__dict__["call"](*args, **kwargs)


class DbtRelation(StandIn, Mapping[str, Any]):
    """It is a mapping because packages test for a relation that way."""

    def __init__(self, relation: Relation, written: str, is_cte: bool = False) -> None:
        name = written if is_cte else relation.name
        super().__init__(database=relation.database or None, schema=relation.schema, is_cte=is_cte)
        self.identifier = self.name = self.table = name
        self.metadata = {"type": "BaseRelation"}
        self._relation, self._written = relation, written

    def render(self) -> str:
        return self._written

    __str__ = __repr__ = render  # type: ignore[assignment]
    __len__ = refuse

    def __bool__(self) -> bool:
        return True

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DbtRelation) and other._relation == self._relation

    def __hash__(self) -> int:
        return hash(self._relation)


def relation_of(value: object) -> Relation:
    return value._relation if isinstance(value, DbtRelation) else refuse()


def dbt_column(column: Column, dialect: str) -> StandIn:
    """Only DuckDB's adapter spells types as the sandbox does, so elsewhere a column has just its name."""
    names = {
        "name": column.name,
        "column": column.name,
        "quoted": quote(column.name, traits(dialect).name_quote),
    }
    if dialect != "duckdb":
        return StandIn(**names)
    type_ = column.type
    if type_.startswith("STRUCT"):  # The adapter lists its fields as columns.
        refuse()
    is_string, is_float = type_ == "VARCHAR", type_ in ("FLOAT", "DOUBLE")
    is_integer = type_.removeprefix("U") in _DUCKDB_INTEGERS or type_ == "HUGEINT"
    return StandIn(
        **names,
        dtype=type_,
        data_type="character varying(256)" if is_string else type_,
        is_string=lambda: is_string,
        is_float=lambda: is_float,
        is_integer=lambda: is_integer,
        is_number=lambda: is_float or is_integer,
        # The adapter looks for a bare DECIMAL, which DuckDB never reports.
        is_numeric=lambda: False,
        string_size=lambda: 256 if is_string else refuse(),
    )


def column_class(dialect: str) -> StandIn:
    """`api.Column`, as far as dbt's macros for type names use it."""
    family = traits(dialect).family
    if family not in _TYPE_LABELS:
        return StandIn()

    def numeric_type(dtype: str, precision: int, scale: int) -> str:
        name = "decimal" if family == "databricks" else dtype
        return name if family == "bigquery" or None in (precision, scale) else f"{name}({precision},{scale})"

    return StandIn(
        translate_type=lambda dtype: _TYPE_LABELS[family].get(dtype.upper(), dtype), numeric_type=numeric_type
    )


class Named(StandIn):
    """A row, a column, or a table's list of them, whose items go by position or by name."""

    def __init__(self, items: Sequence[Any], names: Sequence[str] = (), **attributes: object) -> None:
        super().__init__(**dict(zip(names, items, strict=False)) | attributes)
        self._items, self._by_name = tuple(items), dict(zip(names, items, strict=False))
        self.values = lambda: self._items
        self.items = lambda: tuple(self._by_name.items())
        self.keys = lambda: tuple(self._by_name)

    def __getitem__(self, key: Any) -> Any:
        return self._by_name.get(key, Unknown()) if isinstance(key, str) else self._items[key]

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)


def result_table(names: Sequence[str], rows: Sequence[Sequence[object]]) -> Named:
    """A query's result, as the agate table that dbt makes of it."""
    cells = [[_cell(value) for value in row] for row in rows]
    listed = [Named(row, names) for row in cells]
    columns = [Named([row[place] for row in cells], name=name) for place, name in enumerate(names)]
    return Named(listed, rows=Named(listed), columns=Named(columns, names), column_names=tuple(names))


def _cell(value: object) -> object:
    if isinstance(value, float):
        return Decimal(repr(value))
    return value if value is None or isinstance(value, str | int | Decimal | date) else Unknown()
