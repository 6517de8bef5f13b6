"""The plain SQL files that the `readers` setting names, as reports."""

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from contract_court import limits
from contract_court.blind_spots import BlindSpotKind
from contract_court.files.text import read_text
from contract_court.project.graph import SQL_FILE, Model
from contract_court.project.names import NAME, name_parts, statements_as_written
from contract_court.project.nodes import Node
from contract_court.project.readers import named_columns, reader_relation
from contract_court.project.references import References
from contract_court.project.unrecorded import UNKNOWN, table_patterns
from contract_court.sql.lexer import code_only
from contract_court.sql.relations import Relation

_OWNER = re.compile(r"^[ \t]*--[ \t]*owner[ \t]*:[ \t]*(\S.*?)[ \t]*$", re.IGNORECASE | re.MULTILINE)
_QUERY = re.compile(r"[\s(]*(?:select|with|from|values|table|pivot|unpivot)\b", re.IGNORECASE)
_VIEW = re.compile(
    rf"^[ \t]*create\s+(?:or\s+replace\s+)?(?:materialized\s+)?view\s+(?:if\s+not\s+exists\s+)?{NAME}\s+as\b",
    re.IGNORECASE | re.MULTILINE,
)
# The parameters of dashboard tools, and dbt's own calls in an analysis.
_TEMPLATE = re.compile(r"\{\{.*?\}\}|\{%.*?%\}|\$\{.*?\}", re.DOTALL)
_DBT_CALL = re.compile(r"""\{\{\s*(?:ref|source)\s*\(([\s\w'",-]+)\)\s*\}\}""")
_TABLE = re.compile(rf"(\b(?:from|join)\s+|,\s*)({NAME})(?!\s*\()", re.IGNORECASE)


def reader_paths(root: Path, pattern: str) -> list[str]:
    """The files that a pattern names, relative to the project. A folder stands for its SQL files."""
    # Unlike Path.glob, this takes absolute patterns too.
    found = (root / match for match in glob.glob(pattern, root_dir=root, recursive=True))  # noqa: PTH207
    files = (file for path in found for file in (path.rglob("*.sql") if path.is_dir() else [path]))
    return sorted({Path(os.path.relpath(file, root)).as_posix() for file in files if file.is_file()})


class ReaderFiles:
    """`tables` are the manifest's models, seeds and sources. `home` is the target's database and schema."""

    def __init__(self, tables: Sequence[Node], references: References, home: Relation, team: str) -> None:
        self._nodes = {node.relation: node for node in tables if not node.is_ephemeral}
        self._references = references
        self._dialect = references.dialect
        self._home = home
        self._default_team = team

    def readers(self, path: str, file: Path) -> Iterator[Model]:
        """One for each query in the file, or one for all of a file that holds other statements."""
        text = read_text(file, limits.MIGRATION_BYTES)
        owner = _OWNER.search(text)
        written = statements_as_written(text, self._dialect)
        queries = [_DBT_CALL.sub(self._called_table, _VIEW.sub("", piece, count=1)) for piece in written]
        if any(_TEMPLATE.search(code_only(query, self._dialect)) for query in queries):
            readers = [self._unreadable(path, ";\n".join(queries), text, "has template parameters")]
        elif not all(_QUERY.match(code_only(query, self._dialect)) for query in queries):
            readers = [self._unreadable(path, ";\n".join(queries), text, "holds more than queries")]
        else:
            readers = [
                self._query(path if number == 1 else f"{path}#{number}", query, raw)
                for number, (query, raw) in enumerate(zip(queries, written, strict=True), 1)
            ]
        for reader in readers:
            yield replace(
                reader,
                path=path,
                team=owner[1] if owner else self._default_team,
                parents=tuple(self._nodes[table].id for table in reader.inputs if table in self._nodes),
            )

    def _called_table(self, call: re.Match[str]) -> str:
        names = re.findall(r"[\w-]+", call[1])
        is_source = "source" in call[0].partition("(")[0]
        meant = [
            node
            for node in self._nodes.values()
            if ([node.source_name, node.name] == names if is_source else [node.name] == names[-1:])
            and bool(node.source_name) == is_source
        ]
        return _spelt(meant[0]) if len(meant) == 1 else call[0]

    def _query(self, name: str, sql: str, raw: str) -> Model:
        """The file names tables as production has them, and the manifest may be for another target."""
        named = list(dict.fromkeys(self._references.undeclared(sql, ())))
        strangers = [table for table in named if not self._references.knows(table)]
        sql = _TABLE.sub(lambda found: self._respelt(found, strangers, sql), sql) if strangers else sql
        inputs = self._references.undeclared(sql, ()) if strangers else named
        namesakes = {
            other: table
            for table in inputs
            if not self._references.knows(table)
            for other in self._references.namesakes(table.name)
        }
        return self._with_doubtful_names(
            _reader(name, sql, raw, [*inputs, *namesakes], self._home), namesakes
        )

    def _respelt(self, found: re.Match[str], strangers: Sequence[Relation], sql: str) -> str:
        """The one known table that a bare name means, or a name in another database."""
        parts = name_parts(found[2])
        if not parts or self._references.resolve(parts) not in strangers:
            return found[0]
        meant = self._references.namesakes(parts[-1])
        if len(parts) > 1:
            meant = [table for table in meant if table.key[1] == parts[-2].lower()]
        elif found[1].startswith(",") or re.search(rf"(?i){re.escape(found[2])}\s+as\s*\(", sql):
            return found[0]  # It may be a column or a CTE.
        return found[1] + _spelt(self._nodes[meant[0]]) if len(meant) == 1 else found[0]

    def _with_doubtful_names(self, reader: Model, namesakes: Mapping[Relation, Relation]) -> Model:
        """A table that dbt doesn't know may be production's build of a model with the same name."""
        for other, table in namesakes.items():
            if other in self._nodes and self._nodes[other].is_model:
                return replace(
                    reader,
                    obstacle=f"It reads {table}, which may be the model that dbt builds here as {other}. "
                    "Compile for the target that the file reads.",
                    obstacle_kind=BlindSpotKind.UNRECORDED_READ,
                )
        return reader

    def _unreadable(self, name: str, sql: str, raw: str, why: str) -> Model:
        """It may read any known table and any column whose name is a word in it."""
        code = _TEMPLATE.sub(UNKNOWN, code_only(sql, self._dialect))
        known = [table for word in sorted(named_columns(sql)) for table in self._references.namesakes(word)]
        others = [
            self._references.resolve(parts)
            for _, spelt in _TABLE.findall(code.replace(",", " "))
            if UNKNOWN not in spelt and len(parts := name_parts(spelt)) > 1
        ]
        return replace(
            _reader(name, sql, raw, [*known, *others], self._home),
            obstacle=f"The file {why}, so it can't be run. Check it by hand, or keep a plain query in it.",
            unrecorded_reads=tuple(read for read in table_patterns(code) if "*" in read.name),
        )


def _spelt(table: Node) -> str:
    return table.relation.sql() if table.is_file else table.written


def _reader(name: str, sql: str, raw: str, inputs: Sequence[Relation], home: Relation) -> Model:
    reader_id = f"reader.{name}"
    return Model(
        id=reader_id,
        name=name,
        relation=reader_relation(reader_id, home),
        sql=sql,
        inputs=tuple(dict.fromkeys(inputs)),
        materialized=SQL_FILE,
        raw_sql=raw,
        named_columns=named_columns(sql),
    )
