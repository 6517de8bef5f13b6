"""Where dbt's property files name a source's column or table, and the edits that follow a new name.

The text is edited in place, by the parser's offsets, so that comments and layout stay.
"""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

import yaml

from contract_court.lineage.text import Splice, spliced, whole_word

_HOLD_SQL = ("tests", "data_tests", "loaded_at_field", "loaded_at_query", "freshness", "config")
_PROSE = ("description", "meta", "tags", "name")
_SOURCE_CALL = re.compile(r"""source\(\s*['"]([^'"]+)['"]\s*,\s*['"]([^'"]+)['"]\s*\)""")


@dataclass(frozen=True)
class SourceEdit:
    """What happens to a column of a dbt source, or with no `column`, to its table.

    Attributes:
        names: The source's name and the table's, once for each time that dbt declares the table.
        new_name: None if it goes with no successor.
        keeps_values: Whether what was true of the old values is true of the new.
        labels: The new label for each old one, where nothing else changes.
    """

    names: Collection[tuple[str, str]]
    column: str | None
    new_name: str | None
    keeps_values: bool = True
    labels: Mapping[str, str] = field(default_factory=dict)


def edit_properties(text: str, edits: Collection[SourceEdit]) -> tuple[str, list[int]]:
    """The file's new text, and the lines of the old one that a person must edit."""
    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError):
        return text, []
    splices, lines = set(), set()
    for edit in edits:
        for node, value in _mentions(root, edit):
            start, end = node.start_mark.index, node.end_mark.index
            # An anchor's value may serve other tables too.
            if value is None or text[start] == "&":
                lines.add(node.start_mark.line + 1)
            else:
                splices.add(Splice(start, end, value(text[start:end]) if callable(value) else value))
    by_place = {splice.start: splice for splice in sorted(splices)}
    return spliced(text, by_place.values()), sorted(lines)


_Mention = tuple[yaml.Node, "str | _Rewrite | None"]


@dataclass(frozen=True)
class _Rewrite:
    old: str
    new: str

    def __call__(self, text: str) -> str:
        return whole_word(self.old).sub(lambda _: self.new, text)


def _mentions(root: yaml.Node | None, edit: SourceEdit) -> Iterator[_Mention]:
    """Each node that has to change, with its new text, or None if that takes a person."""
    for source in _items(_get(root, "sources")):
        for table in _items(_get(source, "tables")):
            if (_text(_get(source, "name")), _text(_get(table, "name"))) in edit.names:
                yield from _of_column(table, edit) if edit.column else _of_table(table, edit)
    for node in _walk(root) if edit.column else ():
        if _is_source(_get(node, "to"), edit):
            yield from _named(_get(node, "field"), edit)
        if any(_is_source(each, edit) for each in _items(_get(node, "depends_on"))):
            meta = _get(node, "meta") or _get(_get(node, "config"), "meta")
            # The reader itself lies outside the project, so its list may change only once it has moved.
            yield from (
                (found, None) for each in _items(_get(meta, "columns")) for found, _ in _named(each, edit)
            )


def _of_table(table: yaml.Node, edit: SourceEdit) -> Iterator[_Mention]:
    name, identifier = _get(table, "name"), _get(table, "identifier")
    assert name is not None
    if identifier is not None:
        yield identifier, edit.new_name and _scalar(edit.new_name)
    elif edit.new_name:
        is_flow = isinstance(table, yaml.MappingNode) and table.flow_style
        gap = ", " if is_flow else "\n" + " " * table.value[0][0].start_mark.column
        yield name, f"{_scalar(_text(name))}{gap}identifier: {_scalar(edit.new_name)}"
    else:
        yield name, None


def _of_column(table: yaml.Node, edit: SourceEdit) -> Iterator[_Mention]:
    old = edit.column or ""
    columns = _items(_get(table, "columns"))
    for column in columns:
        if not (names := list(_named(_get(column, "name"), edit))):
            continue
        yield from names
        for test in (test for key in ("tests", "data_tests") for test in _items(_get(column, key))):
            yield from _of_test(test, edit) if edit.new_name else ()
    can_follow = edit.new_name and edit.keeps_values and edit.new_name.isidentifier()
    for holder in (table, *columns):
        for node in (node for key in _HOLD_SQL for node in _walk(_get(holder, key), _PROSE)):
            if edit.new_name != old and whole_word(old).search(_text(node)) and not _is_field(node, holder):
                is_key = _text(node).lower() == old.lower() and edit.new_name
                yield node, _Rewrite(old, edit.new_name or "") if can_follow or is_key else None


def _of_test(test: yaml.Node, edit: SourceEdit) -> Iterator[_Mention]:
    """A test with arguments may be about the values: labels follow, and the rest takes a person."""
    arguments = [node for node in _walk(test, ("config", *_PROSE)) if isinstance(node, yaml.ScalarNode)]
    if edit.labels:
        yield from ((n, _scalar(edit.labels[n.value])) for n in arguments if n.value in edit.labels)
    elif not edit.keeps_values and isinstance(test, yaml.MappingNode) and arguments:
        yield test.value[0][0], None


def _is_field(node: yaml.Node, holder: yaml.Node) -> bool:
    """The `field` of a relationships test is a column of another table."""
    return any(_get(each, "field") is node and _get(each, "to") for each in _walk(holder))


def _named(node: yaml.Node | None, edit: SourceEdit) -> Iterator[_Mention]:
    if node is not None and _text(node).lower() == (edit.column or "").lower():
        if edit.new_name is None:
            yield node, None
        elif edit.new_name != edit.column:
            yield node, _scalar(edit.new_name)
        else:
            yield node, _Rewrite(edit.new_name, _text(node))


def _is_source(node: yaml.Node | None, edit: SourceEdit) -> bool:
    return any(names in edit.names for names in _SOURCE_CALL.findall(_text(node)))


def _walk(node: yaml.Node | None, passing_over: Collection[str] = ()) -> Iterator[yaml.Node]:
    """The node and all values below it, each once, however aliases nest."""
    seen, unseen = set(), [node] if node else []
    while unseen:
        if id(each := unseen.pop()) in seen:
            continue
        seen.add(id(each))
        yield each
        if isinstance(each, yaml.MappingNode):
            unseen += [value for key, value in each.value if key.value not in passing_over]
        unseen += _items(each)


def _get(node: yaml.Node | None, key: str) -> yaml.Node | None:
    pairs = node.value if isinstance(node, yaml.MappingNode) else ()
    return next((value for name, value in pairs if name.value == key), None)


def _items(node: yaml.Node | None) -> list[yaml.Node]:
    return list(node.value) if isinstance(node, yaml.SequenceNode) else []


def _text(node: yaml.Node | None) -> str:
    return str(node.value) if isinstance(node, yaml.ScalarNode) else ""


def _scalar(text: str) -> str:
    return (
        text if text.isidentifier() and yaml.safe_load(text) == text else json.dumps(text, ensure_ascii=False)
    )
