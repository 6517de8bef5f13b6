"""Postgres's types in DuckDB's spelling, which is the one that results and contracts use."""

from collections.abc import Mapping
from dataclasses import dataclass

from contract_court.engines.sources.postgres_types import declared_decimal, fitted_decimal, plain_type

# Postgres's own objects have lower numbers, which are the same in every database.
FIRST_USER_OID = 16384
_HEADER_BYTES = 4


@dataclass(frozen=True)
class PostgresType:
    """`element` is an array's, and `base` a domain's with its `modifier`. Either is 0 for other types.

    `definition` holds a domain's checks or a composite type's fields, whose types are `fields`.
    """

    schema: str
    name: str
    kind: str
    element: int
    base: int
    modifier: int
    labels: tuple[str, ...]
    definition: str
    fields: tuple[int, ...] = ()


@dataclass(frozen=True)
class SpelledType:
    """`base` is Postgres's name of the type under any domains, with `[]` for an array.

    `portable` is DuckDB's nearest type. `exact` also tells apart the types that share one, such as `text`
    and `citext`. `definition` changes whenever the type's values could read differently.
    """

    base: str
    portable: str
    exact: str
    definition: str = ""
    labels: tuple[str, ...] = ()


def spell(oid: int, modifier: int, types: Mapping[int, PostgresType]) -> SpelledType:
    type_ = types.get(oid)
    if type_ is None:
        return SpelledType("record", "JSON", "RECORD")
    if type_.base:
        return spell(type_.base, type_.modifier, types)
    if type_.element:
        each = spell(type_.element, modifier, types)
        portable = "VARCHAR" if each.base == "bytea" else each.portable
        return SpelledType(f"{each.base}[]", f"{portable}[]", f"{each.exact}[]", each.definition)
    name = type_.name
    if type_.kind in "ec":
        portable = plain_type("composite", list(type_.labels), 0)
        nested = [each for field in type_.fields if (each := spell(field, -1, types)).definition]
        fields = "; ".join([type_.definition, *(each.exact for each in nested)])
        exact = f"{type_.schema}.{name}" + (f"({fields})" if fields else "")
        definition = repr((type_.labels, fields, *(each.definition for each in nested)))
        return SpelledType(exact, portable, exact, definition, type_.labels)
    if name == "numeric":
        portable = declared_decimal(modifier) or fitted_decimal(0, 0)
        sized = f"({(modifier - _HEADER_BYTES) >> 16},{(modifier - _HEADER_BYTES) & 0xFFFF})"
        return SpelledType(name, portable, "DECIMAL" + (sized if modifier >= 0 else ""))
    portable = plain_type(name, [], 0)
    is_borrowed = name in ("jsonb", "money", "oid") or (
        portable == "VARCHAR" and name not in ("text", "varchar")
    )
    size = modifier - _HEADER_BYTES if name in ("varchar", "bpchar") else modifier
    exact = (name.upper() if is_borrowed else portable) + (f"({size})" if modifier >= 0 else "")
    return SpelledType(name, portable, exact)
