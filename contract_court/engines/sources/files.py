"""Queries for the files that dbt reads itself: external sources and seeds."""

import glob
import re
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection
from sqlglot import Dialect
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType

from contract_court.engines.protocol import ExternalTable
from contract_court.engines.sources.csv_file import select_csv
from contract_court.errors import CourtError
from contract_court.sql.relations import quote

_READER = re.compile(r"read_(csv|json|ndjson)(_auto)?|read_parquet|parquet_scan", re.IGNORECASE)
_DATA_FILE = re.compile(r"\.(csv|tsv|parquet|json|jsonl|ndjson)(\.gz|\.zst)?$", re.IGNORECASE)
_URL = re.compile(r"[a-z][a-z0-9+]+:", re.IGNORECASE)
# With no parenthesis among them, the options can hold neither a call nor a subquery.
_OPTION_TOKEN = re.compile(r"'([^']|'')*'|\"[^\"]*\"|[\w.]+|:=|=>|[-,:=\[\]{}]")
_REMEDY = "Give a local path, or a read_csv, read_parquet or read_json call with literal arguments."


def select_external(table: ExternalTable, connection: DuckDBPyConnection, *, seed: bool = False) -> str:
    """A checked query for the table's rows. It reads local files and does nothing else.

    A source is read as dbt-duckdb reads it, by DuckDB's own rules. A seed gets the types that
    `dbt seed` would give it.
    """
    function, paths, options = _parse(table.expression)
    if seed:
        return select_csv(table.base / paths[0], connection, table.types, seed=True)
    listed = ", ".join(quote(_pattern(table.base, path), "'") for path in paths)
    query = f"SELECT * FROM {function}([{listed}]{options})" if function else f"SELECT * FROM {listed}"
    try:
        connection.execute(f"DESCRIBE {query}").fetchall()
    except duckdb.Error as error:
        file = table.base / paths[0]
        if not function and file.suffix.lower() in {".csv", ".tsv"} and file.is_file():
            return select_csv(file, connection, table.types)
        cause = str(error).splitlines()[0]
        raise CourtError(
            f"This source can't be read: {cause}", file=file, remedy="Check its external_location."
        ) from error
    return query


def _pattern(base: Path, path: str) -> str:
    return str(Path(glob.escape(str(base.absolute()))) / Path(path).expanduser())


def _parse(expression: str) -> tuple[str, list[str], str]:
    """The function (empty for a bare path), its paths, and the options that follow them."""
    refusal = CourtError(f"The external location {_shown(expression)} is not plain files", remedy=_REMEDY)
    try:
        tokens = Dialect.get_or_raise("duckdb").tokenize(expression)
    except TokenError:
        raise refusal from None
    shape = "".join(_shape(token) for token in tokens)
    call = re.fullmatch(r"w\((s|\[s(?:,s)*,?\])((?:,[^()]*)?)\)", shape)
    if shape == "s":
        function, paths, options = "", [tokens[0].text], []
    elif call and _READER.fullmatch(tokens[0].text):
        function = tokens[0].text.lower()
        paths = [token.text for token in tokens[slice(*call.span(1))] if _shape(token) == "s"]
        options = [expression[token.start : token.end + 1] for token in tokens[slice(*call.span(2))]]
    else:
        raise refusal
    for path in paths:
        if _URL.match(path):
            raise CourtError(
                f"The external location {_shown(path)} is not on this machine",
                remedy="Copy its files to a folder as <schema>/<table>.parquet and pass that as --source.",
            )
    if not all(map(_OPTION_TOKEN.fullmatch, options)) or not (function or _DATA_FILE.search(paths[0])):
        raise refusal
    return function, paths, " ".join(options)


def _shape(token: Token) -> str:
    """One character a token: `s` for a string, punctuation as itself, and `w` for the rest."""
    if token.token_type == TokenType.STRING:
        return "s"
    return token.text if token.text in {"(", ")", "[", "]", ","} else "w"


def _shown(location: str) -> str:
    """The location for a message, without what may be a password or a signed query."""
    return re.sub(r"(?<=://)[^/]*@|\?[^']*=[^']*", "", location)[:200]
