"""The dialects that a migration may be written in, and how to tell which one a file uses."""

import re
from dataclasses import dataclass

from contract_court.errors import MigrationError
from contract_court.files.validation import suggestion
from contract_court.sql.dialects import DECLARED, VARIANTS, Traits, traits
from contract_court.sql.lexer import Kind, masked

DIALECTS = tuple(name for name in (*DECLARED, *VARIANTS) if name != "spark")

_ALIASES = {
    "postgresql": "postgres",
    "pg": "postgres",
    "cockroachdb": "postgres",
    "spark": "databricks",
    "sqlserver": "tsql",
    "mssql": "tsql",
    "synapse": "tsql",
    "t-sql": "tsql",
    "motherduck": "duckdb",
}

_BEFORE_COLUMN_KEY = r"(?:(?<![:\w])(?:(?:small|big)?int(?:eger|\d)?|date|timestamp\w*|null|encode \w+)|\d\))"
# Spellings that DuckDB refuses or nobody writes for it, each with the dialects that have it.
_SIGNS = {
    r"\bsp_rename\b|^go$|\[dbo\]|\bdatetime2\b|\bnvarchar ?\( ?max": ("tsql", "fabric"),
    r"`": ("mysql", "databricks", "bigquery"),
    r"\bauto_increment\b|\bengine ?= ?(?:innodb|myisam)|\bon duplicate key\b|^delimiter [^\w\s]": ("mysql",),
    r"\balter table \S+ modify\b": ("mysql", "snowflake"),
    r"\balter table \S+ change\b": ("mysql", "databricks"),
    r"\brename table\b": ("mysql",),
    r"\balter table (?:if exists )?only\b|\bnot valid\b|\bindex concurrently\b": ("postgres",),
    r"\balter type \S+ (?:add|rename) value\b|\bplpgsql\b|\bcreate extension\b": ("postgres",),
    r"\bset (?:local )?(?:lock|statement)_timeout\b|::jsonb\b|\bbigserial\b": ("postgres",),
    # Elsewhere these are good names for a column, so they count only where no name could stand.
    r"\b(?:dist|sort)key ?\(|\bdiststyle (?:key|all|even|auto)\b": ("redshift",),
    r"\balter sortkey (?:auto|none)\b|\balter distkey (?!(?:type|set|drop|add)\b)\w+": ("redshift",),
    rf"{_BEFORE_COLUMN_KEY} (?:dist|sort)key\b": ("redshift",),
    r"\bswap with\b|\bnumber ?\( ?\d|\btimestamp_[lt]tz\b|\btransient table\b": ("snowflake",),
    r"\b(?:add|drop) columns\b|\btblproperties\b|\busing delta\b": ("databricks",),
    r"\b(?:float64|bignumeric)\b|\bsafe_(?:cast|divide) ?\(": ("bigquery",),
}
# The body of a function shows the dialect too, so it is not taken for a string.
_ANY_DIALECT = Traits(family="", dollar_quotes=False)
_DIVISION = re.compile(r"/(?! ?\d*\.\d)")


@dataclass(frozen=True)
class Guess:
    """With `is_open`, the text also fits a dialect that divides integers the other way."""

    dialect: str
    note: str = ""
    is_open: bool = False


def dialect_named(name: str) -> str:
    known = _ALIASES.get(name.strip().lower(), name.strip().lower())
    if known not in DIALECTS:
        raise MigrationError(
            f"{name} is not a dialect that migrations can be read in",
            remedy=suggestion(known, DIALECTS),
        )
    return known


def check_the_statement(dialect: str) -> str:
    """The remedy for a statement that could not be parsed, which may be no fault of its own."""
    return f"Check the statement and --dialect. If it is valid {dialect}, the limit is the translation's."


def guess_dialect(sql: str, default: str) -> Guess:
    """The default, unless the text is plainly in another spelling."""
    # In a Postgres file, dollar quotes may hold any prose.
    quoting = traits(default) if default == "postgres" else _ANY_DIALECT
    code = re.sub(r"\s+", _one_space, masked(sql, quoting, _without_prose).lower())
    candidates, evidence = list(DIALECTS), ""
    for sign, dialects in _SIGNS.items():
        if found := re.search(sign.replace(" ", r"\s"), code, re.MULTILINE):
            candidates = [dialect for dialect in candidates if dialect in dialects]
            evidence = " ".join(found[0].upper().split())
    is_open = len({traits(dialect).divides_integers for dialect in candidates}) > 1
    if default in candidates:
        return Guess(default, is_open=is_open)
    if not candidates and _DIVISION.search(code):
        raise MigrationError(
            "The file mixes the spellings of several dialects, and dialects divide integers differently",
            remedy="Name its dialect with --dialect, or with `dialect` in court.yml.",
        )
    if not candidates:
        return Guess(default, f"Read as {default}, though it mixes dialects. --dialect overrides this.")
    return Guess(candidates[0], f"Read as {candidates[0]} because of {evidence}. --dialect overrides this.")


def _without_prose(kind: Kind, text: str) -> str:
    return text if kind == "symbol" else "`" if text[0] == "`" else " _ "


def _one_space(gap: re.Match[str]) -> str:
    return "\n" if "\n" in gap[0] else " "
