"""What hooks and `sql_header` do. They are not in the compiled SQL, so a simulation doesn't run them."""

import re
from dataclasses import dataclass, field, replace

from contract_court.project.graph import Requirement
from contract_court.project.hook_columns import of_macro_call, of_statement
from contract_court.project.macros import Macros
from contract_court.project.names import NAME, name_parts
from contract_court.project.nodes import Node, hook_texts
from contract_court.project.references import References
from contract_court.project.unrecorded import UNKNOWN
from contract_court.sql.jinja import Tag, tags, with_tags_replaced
from contract_court.sql.lexer import code_only, statements
from contract_court.sql.relations import Relation

_FLAGS = re.IGNORECASE | re.DOTALL | re.VERBOSE
_STRING = re.compile(r"""(['"])(.*?)\1\s*([~+]?)""", re.DOTALL)
_MESSAGE = re.compile(r"(?:do\s+)?(?:log|print|exceptions\.\w+)\s*\(")
_DEFINITION = re.compile(
    rf"""create \s+ (?:or\s+replace\s+)? (?:temp\w*\s+)? (?:macro|function|type) \s+
        (?:if\s+not\s+exists\s+)? ({NAME})""",
    _FLAGS,
)
_HARMLESS = re.compile(
    r"""(?: grant | revoke | analy[sz]e | vacuum | comment | (?:force\s+)?checkpoint | optimize | reindex
          | cluster | begin | commit | end | install | load | export | describe | show | explain | summarize
          | (?:create|drop) \s+ (?:or\s+replace\s+)? (?:\w+\s+)? (?:index|secret)
          | create \s+ (?:table|view) \s+ if \s+ not \s+ exists
          | create \s+ (?:schema|role|extension|sequence) | alter \s+ default \s+ privileges
          | select (?!.*\b(?:into|setseed|set_config)\b)
            (?!\s+(?!pg_|now\b|system\$)[\w."]+\s*\((?!.*\bfrom\b))
          | copy \s+ (?:\(.*\)|\S+) \s+ to
          | (?:set|reset|pragma) \s+ (?:(?:global|session|local)\s+)?
            (?:threads|\w*memory\w*|work_mem|temp_directory|\w*timeout\w*|query_tag|s3_\w+|\w*progress_bar\w*)
          | alter \s+ session \s+ (?:un)?set \s+ query_tag
          | alter \s+ (?:table|view) \s+ \S+ \s+
            (?: add \s+ (?:constraint|primary\s+key|unique|foreign\s+key) | owner | cluster
              | set \s+ (?:tblproperties|tags?|options|comment) | enable \s+ row )
        )\b""",
    _FLAGS,
)
_WRITE = re.compile(
    rf"""\b (?: insert \s+ (?:or\s+\w+\s+)? (?:into|overwrite) | merge\s+into | delete\s+from | truncate
              | update (?=\s+\S+(?:\s+\S+){{0,2}}\s+set\b) | alter | copy
              | (?:create(?:\s+or\s+replace)?(?:\s+(?:unlogged|transient))?|drop) (?=\s+(?:table|view)\b) )
        \s+ (?:(?:table|view)\s+)? (?:if\s+(?:not\s+)?exists\s+)? ({NAME})""",
    _FLAGS,
)
_CREATION = re.compile(r"create \s+ (?:or\s+replace\s+)? (?:table|view)\b", _FLAGS)
_SESSION_STATE = re.compile(
    r"\b (?: create \s+ (?:or\s+replace\s+)? temp\w* \s+ (?:table|view) | set \s+ variable ) \b", _FLAGS
)


@dataclass
class Hooks:
    """`writes` are tables that they change. `unclear` begins a statement whose effect can't be told.

    `unclear_sql` holds all such statements. `requirements` are those of the statements that are passed over.
    """

    definitions: dict[str, str] = field(default_factory=dict)
    writes: list[Relation] = field(default_factory=list)
    reads: list[Relation] = field(default_factory=list)
    unclear: str = ""
    unclear_sql: list[str] = field(default_factory=list)
    requirements: list[Requirement] = field(default_factory=list)


def read_hooks(node: Node, parents: list[Node], macros: Macros, references: References) -> Hooks:
    hooks = Hooks()
    for text in hook_texts(node):
        texts = macros.texts(text)
        own, *called = (_resolved(part, node, parents) for part in texts)
        hooks.requirements += _requirements(node, texts, own, references)
        for statement in statements(own, references.dialect):
            # A table that a project hook makes from files alone is in the source already.
            if (
                node.kind == "operation"
                and _CREATION.match(statement)
                and not references.mentioned(statement)
            ):
                continue
            # A statement that begins with an expression is a macro's call, or else anything at all.
            if called:
                statement = statement.removeprefix(UNKNOWN).strip()
            if (defined := _DEFINITION.match(statement)) and UNKNOWN not in statement:
                hooks.definitions[name_parts(defined[1])[-1].lower()] = statement
            elif (
                statement and not _HARMLESS.match(statement) and not _add_writes(hooks, statement, references)
            ):
                hooks.unclear = " ".join(statement.replace(UNKNOWN, "{{").split()[:2])
                hooks.unclear_sql.append(statement)
                hooks.reads += references.mentioned(statement)
        # A macro's text is SQL mixed with Jinja and prose, so only what is plainly a write counts.
        for macro in called:
            _add_writes(hooks, macro, references)
            if _SESSION_STATE.search(code := code_only(macro, references.dialect)):
                hooks.unclear = hooks.unclear or "a macro's statement"
                hooks.reads += references.mentioned(code)
    return hooks


def _requirements(node: Node, texts: list[str], resolved: str, references: References) -> list[Requirement]:
    """`texts` are a hook's Jinja and its macros'. A statement under a condition may not run at all."""
    subject = "The hook" if node.kind == "operation" else "Its hook"
    found = [
        replace(requirement, is_certain=requirement.is_certain and "{%" not in texts[0])
        for statement in statements(resolved, references.dialect)
        if not _DEFINITION.match(statement)
        for step in [f"{subject} ({' '.join(statement.replace(UNKNOWN, '').split()[:2])} ...)"]
        for requirement in of_statement(statement.removeprefix(UNKNOWN).strip(), step, references)
    ]
    if texts[1:] and node.is_model:
        calls = " ".join(tag.body for tag in tags(texts[0]))
        found += of_macro_call(calls, texts[1:], "The macro in its hook", node.relation, node.written)
    return found


def _add_writes(hooks: Hooks, sql: str, references: References) -> bool:
    code = code_only(sql, references.dialect)
    writes = [found for found in _WRITE.finditer(code) if not _HARMLESS.match(code, found.start())]
    for found in writes:
        if UNKNOWN in found[1]:
            hooks.unclear = found[0].split()[0]
        else:
            hooks.writes.append(references.resolve(name_parts(found[1])))
    if writes:
        hooks.reads += references.mentioned(code)
    return bool(writes)


def _resolved(jinja: str, node: Node, parents: list[Node]) -> str:
    """The text with the relations that it names spelt out, and a marker for every other expression."""
    known = {"this": node.written, "this.schema": node.relation.schema, "target.schema": node.relation.schema}
    for parent in parents:
        call = f"source({parent.source_name},{parent.name})" if parent.source_name else f"ref({parent.name})"
        known[call] = parent.written

    def spelt_out(tag: Tag) -> str:
        if _MESSAGE.match(tag.body):
            return " "
        # A tag may hold SQL in a string, as in run_query("delete from " ~ this).
        strings = (f"{found[2]}{UNKNOWN}" if found[3] else found[2] for found in _STRING.finditer(tag.body))
        if writes := [sql for sql in strings if _WRITE.search(sql)]:
            return f";{';'.join(writes)};"
        return known.get(re.sub(r"""['"\s]""", "", tag.body), UNKNOWN) if tag.kind == "expression" else " "

    return with_tags_replaced(jinja, spelt_out)
