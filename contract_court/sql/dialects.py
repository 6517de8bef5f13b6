"""What SQL means in each warehouse: one table of traits, for models and migrations alike.

A dialect has the name that sqlglot gives it. Ask `traits(dialect)` instead of comparing names.
docs/dialects.md shows the table, and a test holds the page to it.
"""

from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class Traits:
    """How a warehouse behaves with its default settings. The defaults here are the commonest answers."""

    # Dialects of one family share their statements and functions, such as Postgres's and Redshift's.
    family: str

    # Numbers

    divides_integers: bool = False  # 199 / 100 is 1
    averages_integers: bool = False  # the average of 1 and 2 is 1
    division_by_zero: Literal["error", "null", "infinity"] = "error"  # in a query
    # What a cast to an integer does. `half-up` rounds a half away from zero.
    decimal_to_integer: Literal["half-up", "truncate"] = "half-up"
    float_to_integer: Literal["half-up", "half-even", "truncate"] = "half-up"
    # The places of a quotient of decimals: those of its `operands`, a few `wider`, or always as many.
    quotient_scale: Literal["operands", "wider", "fixed"] = "fixed"
    bare_decimal: tuple[int, int] = (38, 9)  # the precision and scale of a NUMERIC that states neither
    float_bytes: Literal[4, 8] = 8  # of a bare FLOAT
    real_bytes: Literal[4, 8] = 4
    all_integers_are_wide: bool = False  # INT and SMALLINT are other names for the widest integer

    # Text and time

    text_ignores_case: bool = False
    text_ignores_accents: bool = False
    text_ignores_trailing_spaces: bool = False
    text_sorts_by_bytes: bool = True
    backslash_escapes_like: bool = False  # with no ESCAPE clause
    enforces_text_length: bool = True  # VARCHAR(n) refuses a longer value
    cast_cuts_text: bool = False  # a cast to VARCHAR(n) keeps the first n characters
    compares_text_with_numbers: bool = True
    computes_with_text: bool = True  # sum() and + take a text column
    rounds_seconds: bool = False  # TIMESTAMP(n) rounds to n digits

    # Names

    folds_names_to: Literal["lower", "upper"] | None = None  # those without quotes
    case_sensitive_names: bool = False  # "Country" and "country" are two columns
    default_schema: str = ""  # where a bare table name is looked up; empty if that is the session's schema
    columns_hide_aliases: bool = False  # in GROUP BY, a name that is both means the input column

    # Quotes and comments

    name_quote: str = '"'
    double_quoted_strings: bool = False
    backslash_escapes: bool = False  # in strings
    dollar_quotes: bool = True  # $$ opens a string; in MySQL it is the customary DELIMITER
    nested_comments: bool = False
    line_comments: tuple[str, ...] = ("--",)

    # Statements

    enforces_keys: bool = False  # primary, unique and foreign
    views_follow_renames: bool = False  # a view keeps working when a column under it is renamed
    rename_needs_schema: bool = False  # RENAME TO a bare name moves the table to the session's schema
    update_needs_where: bool = False
    drop_schema_cascades: bool = False  # DROP SCHEMA takes its tables without CASCADE
    renames_columns_at_once: bool = False  # in one ALTER, a column may take the name that another leaves
    retypes_with_using: bool = False  # one statement can change a column's type and its values
    retypes_freely: bool = False  # a stored column converts to any type of its family
    functions_may_write: bool = False  # those that a query calls


_POSTGRES = Traits(
    family="postgres",
    divides_integers=True,
    float_to_integer="half-even",
    # Postgres sets no limit. Nine places leave room to multiply three such values.
    bare_decimal=(38, 9),
    text_sorts_by_bytes=False,
    backslash_escapes_like=True,
    cast_cuts_text=True,
    compares_text_with_numbers=False,
    computes_with_text=False,
    rounds_seconds=True,
    folds_names_to="lower",
    case_sensitive_names=True,
    default_schema="public",
    columns_hide_aliases=True,
    nested_comments=True,
    enforces_keys=True,
    views_follow_renames=True,
    retypes_with_using=True,
    retypes_freely=True,
    functions_may_write=True,
)
_SQL_SERVER = Traits(
    family="tsql",
    divides_integers=True,
    averages_integers=True,
    decimal_to_integer="truncate",
    quotient_scale="wider",
    float_to_integer="truncate",
    bare_decimal=(18, 0),
    text_ignores_case=True,
    text_ignores_trailing_spaces=True,
    text_sorts_by_bytes=False,
    cast_cuts_text=True,
    rounds_seconds=True,
    nested_comments=True,
    enforces_keys=True,
)
_DATABRICKS = Traits(
    family="databricks",
    decimal_to_integer="truncate",
    float_to_integer="truncate",
    quotient_scale="wider",
    bare_decimal=(10, 0),
    float_bytes=4,
    backslash_escapes_like=True,
    name_quote="`",
    double_quoted_strings=True,
    backslash_escapes=True,
    nested_comments=True,
    rename_needs_schema=True,
)
_TRINO = Traits(
    family="trino",
    divides_integers=True,
    quotient_scale="operands",
    bare_decimal=(38, 0),
    float_bytes=4,
    cast_cuts_text=True,
    compares_text_with_numbers=False,
    computes_with_text=False,
    rounds_seconds=True,
    rename_needs_schema=True,
)

DECLARED = {
    "duckdb": Traits(
        family="duckdb",
        division_by_zero="infinity",
        float_to_integer="half-even",
        bare_decimal=(18, 3),
        float_bytes=4,
        enforces_text_length=False,
        computes_with_text=False,
        default_schema="main",
        columns_hide_aliases=True,
        nested_comments=True,
        enforces_keys=True,
        retypes_with_using=True,
        retypes_freely=True,
    ),
    "postgres": _POSTGRES,
    "redshift": replace(
        _POSTGRES,
        averages_integers=True,
        quotient_scale="wider",
        bare_decimal=(18, 0),
        text_ignores_trailing_spaces=True,
        text_sorts_by_bytes=True,
        compares_text_with_numbers=True,
        computes_with_text=True,
        rounds_seconds=False,
        case_sensitive_names=False,
        columns_hide_aliases=False,
        backslash_escapes=True,
        enforces_keys=False,
        retypes_with_using=False,
    ),
    "mysql": Traits(
        family="mysql",
        division_by_zero="null",
        float_to_integer="half-even",
        quotient_scale="wider",
        bare_decimal=(10, 0),
        float_bytes=4,
        real_bytes=8,
        text_ignores_case=True,
        text_ignores_accents=True,
        text_sorts_by_bytes=False,
        backslash_escapes_like=True,
        cast_cuts_text=True,
        rounds_seconds=True,
        name_quote="`",
        double_quoted_strings=True,
        backslash_escapes=True,
        dollar_quotes=False,
        line_comments=("--", "#"),
        enforces_keys=True,
        rename_needs_schema=True,
        drop_schema_cascades=True,
        renames_columns_at_once=True,
        functions_may_write=True,
    ),
    "snowflake": Traits(
        family="snowflake",
        quotient_scale="wider",
        bare_decimal=(38, 0),
        real_bytes=8,
        all_integers_are_wide=True,
        folds_names_to="upper",
        case_sensitive_names=True,
        backslash_escapes=True,
        line_comments=("--", "//"),
        rename_needs_schema=True,
        drop_schema_cascades=True,
    ),
    "databricks": _DATABRICKS,
    "bigquery": Traits(
        family="bigquery",
        real_bytes=8,
        all_integers_are_wide=True,
        backslash_escapes_like=True,
        compares_text_with_numbers=False,
        computes_with_text=False,
        name_quote="`",
        double_quoted_strings=True,
        backslash_escapes=True,
        line_comments=("--", "#"),
        update_needs_where=True,
        retypes_freely=True,
        renames_columns_at_once=True,
    ),
    "tsql": _SQL_SERVER,
    "fabric": replace(
        _SQL_SERVER,
        text_ignores_case=False,
        text_sorts_by_bytes=True,
        case_sensitive_names=True,
        enforces_keys=False,
    ),
    "trino": _TRINO,
    "athena": _TRINO,
    "spark": _DATABRICKS,
}

# The dialect of each dbt adapter. sqlglot can read the last three, whose traits are not declared.
ADAPTERS = {
    **{name: name for name in DECLARED if name != "tsql"},
    **dict.fromkeys(("sqlserver", "synapse"), "tsql"),
    **dict.fromkeys(("alloydb", "greenplum", "timescaledb", "materialize"), "postgres"),
    "glue": "spark",
    **{name: name for name in ("clickhouse", "sqlite", "oracle")},
}

# Dialects of migrations only. Each is parsed as its family is.
VARIANTS = {"mariadb": replace(DECLARED["mysql"], text_ignores_trailing_spaces=True)}

_UNDECLARED = Traits(family="")


def traits(dialect: str) -> Traits:
    """A dialect that is not declared gets the defaults, which are only a guess: see `is_declared`."""
    return DECLARED.get(dialect) or VARIANTS.get(dialect, _UNDECLARED)


def grammar_of(dialect: str) -> str:
    """The name under which sqlglot knows the dialect."""
    return VARIANTS[dialect].family if dialect in VARIANTS else dialect


def is_declared(dialect: str) -> bool:
    """Whether the dialect's traits are known, so that a translation from it can be trusted."""
    return dialect in DECLARED or dialect in VARIANTS
