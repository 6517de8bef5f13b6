"""How a BigQuery column travels to DuckDB: natively where Arrow is exact, and otherwise as text."""

from google.cloud.bigquery import SchemaField

from contract_court.engines.sources.warehouse import StoredColumn
from contract_court.sql.relations import literal, quote

_NATIVE = {
    "BOOL": "BOOLEAN",
    "BYTES": "BLOB",
    "DATE": "DATE",
    "DATETIME": "TIMESTAMP",
    "FLOAT64": "DOUBLE",
    "INT64": "BIGINT",
    "TIME": "TIME",
    "TIMESTAMP": "TIMESTAMP WITH TIME ZONE",
}
# The API may give the names of legacy SQL.
_SQL_NAMES = {"BOOLEAN": "BOOL", "FLOAT": "FLOAT64", "INTEGER": "INT64", "RECORD": "STRUCT"}
_DIGITS = 38
# DuckDB has half of a BIGNUMERIC's digits. The translator makes the same choice for a cast.
_BARE_SCALES = {"NUMERIC": 9, "BIGNUMERIC": 18}
# An interval's text is `[-]years-months [-]days [-]hours:minutes:seconds`.
_INTERVAL = (
    r"regexp_replace(value, '^(-?)(\d+)-(\d+) (-?\d+) (-?)(\d+):(\d+):(.+)$', "
    r"'\1\2 years \1\3 months \4 days \5\6 hours \5\7 minutes \5\8 seconds')"
)


def stored_column(field: SchemaField) -> StoredColumn:
    resource = field.to_api_repr()
    declared = _kind(field)
    generated = resource.get("generatedColumn", {})
    formula = generated.get("generatedExpressionInfo", {}).get("generationExpression")
    if field.mode == "REPEATED":
        declared = f"ARRAY<{declared}>"
    type_, received = _duck_type(field), "value"
    if declared == "INTERVAL":
        type_, received = "INTERVAL", _INTERVAL
    if declared == "BIGNUMERIC":
        too_wide = literal(f"A BIGNUMERIC is too large for {type_}, and Contract Court has no wider decimal")
        received = f"if(value IS NULL, NULL, coalesce(TRY_CAST(value AS {type_}), error({too_wide})))"
    return StoredColumn(
        field.name,
        type_,
        declared,
        nullable=field.mode != "REQUIRED",
        default=formula or resource.get("defaultValueExpression") or "",
        length=int(field.max_length or 0) if declared == "STRING" else 0,
        collation=resource.get("collation") or "",
        is_computed=bool(generated),
        received=received,
    )


def as_fetched(field: SchemaField) -> SchemaField:
    """The API sends every value as text. The client leaves it so where it is told that the type is STRING."""
    kind = field.field_type if _kind(field) in {*_NATIVE, "NUMERIC", "STRUCT"} else "STRING"
    mode = "REPEATED" if field.mode == "REPEATED" else "NULLABLE"
    return SchemaField(field.name, kind, mode, fields=[as_fetched(member) for member in field.fields])


def _kind(field: SchemaField) -> str:
    return _SQL_NAMES.get(field.field_type, field.field_type)


def _duck_type(field: SchemaField) -> str:
    kind = _kind(field)
    if kind == "STRUCT":
        type_ = f"STRUCT({', '.join(f'{quote(m.name)} {_duck_type(m)}' for m in field.fields)})"
    elif kind in _BARE_SCALES and field.precision and field.precision <= _DIGITS:
        type_ = f"DECIMAL({field.precision},{field.scale or 0})"
    elif kind in _BARE_SCALES:
        scale = min(field.scale or 0, _BARE_SCALES[kind]) if field.precision else _BARE_SCALES[kind]
        type_ = f"DECIMAL({_DIGITS},{scale})"
    else:
        type_ = "JSON" if kind == "JSON" else _NATIVE.get(kind, "VARCHAR")
    return f"{type_}[]" if field.mode == "REPEATED" else type_
