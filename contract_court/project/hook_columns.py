"""What a hook that changes no data needs in order to run: an index, a grant or a comment names columns."""

import re
from collections.abc import Iterator, Sequence

from contract_court.migrations.words import words
from contract_court.project.graph import Requirement
from contract_court.project.names import NAME, arguments_at, name_parts
from contract_court.project.nodes import Constraint
from contract_court.project.references import References
from contract_court.project.requirements import duplicates, of_constraint
from contract_court.project.unrecorded import UNKNOWN
from contract_court.sql.jinja import Tag, with_tags_replaced
from contract_court.sql.lexer import code_only
from contract_court.sql.relations import Relation

_FLAGS = re.IGNORECASE | re.DOTALL | re.VERBOSE
_INDEX = re.compile(
    rf"""create \s+ (unique\s+)? (?:\w+\s+)? index \b.*?\b on \s+ (?:only\s+)? ({NAME})
         (?:\s+using\s+\w+)? \s*\(""",
    _FLAGS,
)
_CONSTRAINT = re.compile(
    rf"""alter \s+ table \s+ ({NAME}) \s+ add \s+ (?:constraint\s+\S+\s+)?
         (primary\s+key | unique | check | foreign\s+key) \s*\(""",
    _FLAGS,
)
_COLUMN_COMMENT = re.compile(rf"comment \s+ on \s+ column \s+ ({NAME})", _FLAGS)
_COLUMN_LIST = re.compile(r"\(([^()]*)\) | \b(?:by|columns?|where)\b(.*)", _FLAGS)
_QUERY = re.compile(r"\bselect\b", _FLAGS)
_ORDERING = re.compile(r"\s+(?:asc|desc|nulls\s+\w+)\b", _FLAGS)
_KEY = re.compile(r"\bunique\b|\bprimary\s+key\b", _FLAGS)
_TAKES_COLUMNS = re.compile(r"\b(?:index|key|unique|check|columns?|by|select)\b|\bgrant\b[^;]*?\(", _FLAGS)


def of_statement(statement: str, step: str, references: References) -> Iterator[Requirement]:
    """The needs of one statement, whose tables are spelt out."""
    code = code_only(statement, references.dialect)
    if (index := _INDEX.match(statement)) and (parts := name_parts(index[2])):
        keys, end = arguments_at(statement, index.end(), references.dialect)
        keys = [_ORDERING.sub("", key) for key in keys]
        condition = re.split(r"(?i)\bwhere\b", statement[end:], maxsplit=1)[1:]
        query = duplicates(index[2], keys, "".join(condition)) if index[1] and keys else ""
        named = _columns(" ".join((*keys, statement[end:])))
        yield Requirement(step, references.resolve(parts), named, query)
    elif (added := _CONSTRAINT.match(statement)) and (parts := name_parts(added[1])):
        listed, end = arguments_at(statement, added.end(), references.dialect)
        kind = "_".join(added[2].lower().split())
        if kind == "check":
            constraint = Constraint(kind, (), ", ".join(listed))
        else:
            target = re.match(r"(?is)\s*references\s+(\S+?\s*\([^()]*\))", statement[end:])
            constraint = Constraint(kind, tuple(listed), target[1] if target else "")
        yield from of_constraint(constraint, step, references.resolve(parts), added[1], references)
    elif (comment := _COLUMN_COMMENT.match(code)) and len(parts := name_parts(comment[1])) > 1:
        yield Requirement(step, references.resolve(parts[:-1]), frozenset((parts[-1].lower(),)))
    elif _QUERY.search(code) and (tables := references.mentioned(code)) and not _is_grant(code):
        # Which table has which column, and whether a word is a column at all, is not known here.
        yield from (Requirement(step, table, _columns(code), is_certain=False) for table in tables)
    else:
        named = _columns(" ".join(part for found in _COLUMN_LIST.findall(code) for part in found))
        yield from (Requirement(step, table, named) for table in _tables(code, references) if named)


def of_macro_call(
    call: str, macros: Sequence[str], step: str, table: Relation, spelt: str
) -> Iterator[Requirement]:
    """A macro's statements are not at hand, so any word given to it, or listed in it, may be a column."""
    bodies = "\n".join(_body(macro) for macro in macros)
    if not _TAKES_COLUMNS.search(re.sub(r"(?i)\bgrant\s+select\b", "grant", bodies)):
        return
    given = re.findall(r"""['"]([\w ,]+)['"]""", call)
    sql = with_tags_replaced(bodies, lambda _: " ")
    listed = [part for found in _COLUMN_LIST.findall(code_only(sql)) for part in found]
    keys = [key.strip() for each in given or listed for key in each.split(",") if key.strip().isidentifier()]
    query = duplicates(spelt, keys) if keys and _KEY.search(sql) else ""
    if named := words(" ".join((*given, *listed))):
        yield Requirement(step, table, named, query, is_certain=False)


def _body(macro: str) -> str:
    def kept(tag: Tag) -> str:
        return " " if tag.kind == "comment" or tag.keyword == "macro" else macro[tag.start : tag.end]

    return with_tags_replaced(macro, kept)


def _is_grant(code: str) -> bool:
    return code.lower().startswith(("grant", "revoke"))


def _columns(sql: str) -> frozenset[str]:
    """The words, less the names of the functions that it calls."""
    return words(re.sub(r"\w+\s*\(", " ", code_only(sql))) - {UNKNOWN}


def _tables(code: str, references: References) -> list[Relation]:
    names = (
        references.resolve(parts) for name in re.findall(NAME, code) if len(parts := name_parts(name)) > 1
    )
    return [table for table in dict.fromkeys(names) if references.knows(table)]
