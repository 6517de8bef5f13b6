"""A Databricks table's columns, from its Arrow schema, DESCRIBE and SHOW CREATE TABLE.

Each tells a part: DESCRIBE cuts a long struct short, and Arrow calls a VARIANT or an interval text.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import pyarrow
from sqlglot import Dialect
from sqlglot.tokenizer_core import Token, TokenType

from contract_court.engines.sources.warehouse import StoredColumn
from contract_court.sql.relations import quote

_TYPES = {
    "binary": "BLOB",
    "bool": "BOOLEAN",
    "date32[day]": "DATE",
    "double": "DOUBLE",
    "float": "FLOAT",
    "int8": "TINYINT",
    "int16": "SMALLINT",
    "int32": "INTEGER",
    "int64": "BIGINT",
    "large_binary": "BLOB",
    "null": "INTEGER",
}
_MONTHS = ("interval year", "interval month")
_QUOTED = (TokenType.STRING, TokenType.IDENTIFIER)


def stored_columns(schema: pyarrow.Schema, declared: Mapping[str, str], create: str) -> list[StoredColumn]:
    """`declared` has DESCRIBE's type for each name. `create` is the table's CREATE statement, or empty."""
    definitions = {tokens[0].text: tokens[1:] for tokens in _definitions(create) if tokens}
    columns = (_column(field, declared.get(field.name, "")) for field in schema)
    return [_with_rules(column, definitions.get(column.name, []), create) for column in columns]


def sent(column: StoredColumn) -> str:
    """The expression that is selected. An interval travels as a number of months or seconds."""
    name = quote(column.name, "`")
    if column.declared.startswith(_MONTHS):
        return f"CAST(CAST({name} AS INTERVAL MONTH) AS INT) AS {name}"
    if column.type == "INTERVAL":
        return f"CAST(CAST({name} AS INTERVAL SECOND) AS DECIMAL(38, 6)) AS {name}"
    return name


def _column(field: pyarrow.Field, declared: str) -> StoredColumn:
    if declared.startswith(_MONTHS):
        return StoredColumn(field.name, "INTERVAL", declared, received="to_months(value)")
    if declared.startswith("interval "):
        rest = "to_microseconds(CAST(value % 86400 * 1000000 AS BIGINT))"
        received = f"to_days(CAST((value - value % 86400) / 86400 AS INTEGER)) + {rest}"
        return StoredColumn(field.name, "INTERVAL", declared, received=received)
    length = re.match(r"(?:var)?char\((\d+)\)", declared)
    collation = re.fullmatch(r"[\w()]+ collate (?!UTF8_BINARY$)(\w+)", declared)
    return StoredColumn(
        field.name,
        "JSON" if declared == "variant" else _duck_type(field.type),
        declared,
        length=int(length[1]) if length else 0,
        collation=collation[1] if collation else "",
    )


def _duck_type(type_: pyarrow.DataType) -> str:
    types = pyarrow.types
    if types.is_decimal(type_):
        return f"DECIMAL({type_.precision},{type_.scale})"
    if types.is_timestamp(type_):
        return "TIMESTAMP WITH TIME ZONE" if type_.tz else "TIMESTAMP"
    if types.is_time(type_):
        return "TIME"
    if types.is_map(type_):
        return f"MAP({_duck_type(type_.key_type)}, {_duck_type(type_.item_type)})"
    if types.is_list(type_) or types.is_large_list(type_):
        return f"{_duck_type(type_.value_type)}[]"
    if types.is_struct(type_):
        return f"STRUCT({', '.join(f'{quote(member.name)} {_duck_type(member.type)}' for member in type_)})"
    return _TYPES.get(str(type_), "VARCHAR")


def _definitions(create: str) -> Iterator[list[Token]]:
    """Each column's definition, without what stands inside brackets, such as a struct's members."""
    tokens: list[Token] = []
    depth = angles = 0
    for token in Dialect.get_or_raise("databricks").tokenize(create):
        kind = token.token_type
        if depth == 1 and not angles and kind in (TokenType.COMMA, TokenType.R_PAREN):
            yield tokens
            if kind == TokenType.R_PAREN:
                return
            tokens = []
            continue
        depth -= kind == TokenType.R_PAREN
        if depth == 1 and token.text == "<" and kind not in _QUOTED and (angles or len(tokens) == 2):
            angles += 1
        elif depth == 1 and angles:
            angles -= kind == TokenType.GT
        elif depth == 1:
            tokens.append(token)
        depth += kind == TokenType.L_PAREN


def _with_rules(column: StoredColumn, tokens: Sequence[Token], create: str) -> StoredColumn:
    words = ["" if token.token_type in _QUOTED else token.text.upper() for token in tokens]
    is_computed = "GENERATED" in words
    opening = "AS" if is_computed else "DEFAULT"
    default = ""
    if opening in words and "IDENTITY" not in words:
        start = words.index(opening) + 1
        ends = (place for place in range(start + 1, len(words)) if words[place] in ("COMMENT", "MASK", "NOT"))
        default = create[tokens[start].start : tokens[next(ends, len(words)) - 1].end + 1]
    is_required = ("NOT", "NULL") in pairwise(words)
    return replace(column, nullable=not is_required, default=default, is_computed=is_computed)
