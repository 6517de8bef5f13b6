"""YAML as plain data: nothing in it is run, and its size is bounded before it is built."""

from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from contract_court import limits
from contract_court.errors import CourtError
from contract_court.files.text import read_text

if TYPE_CHECKING or not yaml.__with_libyaml__:
    from yaml import SafeLoader
else:
    from yaml import CSafeLoader as SafeLoader

_TYPED_SCALARS = tuple(f"tag:yaml.org,2002:{name}" for name in ("bool", "int", "float", "timestamp"))


class _Loader(SafeLoader):
    """Gives a scalar that doesn't convert, such as the date 2026-02-30, a position."""

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError, TypeError, OverflowError) as error:
            problem = f"{str(node.value)[:40]!r} is not a valid {node.tag.rpartition(':')[2]}"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark) from error


class _TextLoader(_Loader):
    """Leaves scalars as written, for a schema to convert: YAML alone reads 1.10 as 1.1 and 010 as 8."""


for _tag in _TYPED_SCALARS:
    _TextLoader.add_constructor(_tag, lambda loader, node: node.value)


def read_yaml(path: Path, *, repeated_keys: bool = False) -> object:
    return parse_yaml(read_text(path, limits.YAML_BYTES), str(path), repeated_keys=repeated_keys)


def parse_yaml(text: str, origin: str, *, as_text: bool = False, repeated_keys: bool = False) -> object:
    """The document's value. With `as_text`, every scalar but null stays the string that was written.

    A repeated key is an error, because one of its values would be lost, unless `repeated_keys` is set.
    """
    if len(text) > limits.YAML_BYTES:
        raise _past_limit(f"is larger than {limits.YAML_BYTES // limits.MIB} MiB", origin, None)
    try:
        _check_shape(text, origin, repeated_keys)
        return yaml.load(text, _TextLoader if as_text else _Loader)
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, origin) from error
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise CourtError(
            "The YAML holds a control character", file=origin, line=line, remedy="Remove it."
        ) from error


def line_of(text: str, path: Sequence[Hashable]) -> int | None:
    """The line of the deepest key or item along `path`, in text that `parse_yaml` accepted."""
    node, line = yaml.compose(text, _Loader), None
    for step in path:
        if isinstance(node, yaml.MappingNode):
            found = [(key, value) for key, value in node.value if key.value == str(step)]
        elif isinstance(node, yaml.SequenceNode) and isinstance(step, int):
            found = [(item, item) for item in node.value[step : step + 1]]
        else:
            break
        if found:
            line, node = found[0][0].start_mark.line + 1, found[0][1]
    return line


class _Open:
    """A list or mapping whose end has not been read yet."""

    def __init__(self, anchor: str | None, is_mapping: bool) -> None:
        self.anchor = anchor
        self.is_mapping = is_mapping
        self.children = 0
        self.size = 1
        self.depth = 0
        self.key_lines: dict[str, int] = {}


def _check_shape(text: str, origin: str, repeated_keys: bool) -> None:
    """Walk the parser's events, which takes no memory, and refuse what would be costly to build."""
    stack = [_Open(None, is_mapping=False)]
    anchored: dict[str | None, tuple[int, int]] = {}
    aliases = 0
    for event in yaml.parse(text, _Loader):
        line = event.start_mark.line + 1 if event.start_mark else 0
        if isinstance(event, yaml.CollectionStartEvent):
            stack.append(_Open(event.anchor, isinstance(event, yaml.MappingStartEvent)))
            _check_depth(len(stack) - 1, origin, line)
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            closed = stack.pop()
            size, depth = anchored[closed.anchor] = closed.size, closed.depth + 1
        elif isinstance(event, yaml.ScalarEvent):
            size, depth = anchored[event.anchor] = max(1, len(event.value)), 0
            if not repeated_keys:
                _check_key(stack[-1], event.value, origin, line)
        elif isinstance(event, yaml.AliasEvent):
            aliases += 1
            if aliases > limits.YAML_ALIASES:
                raise _past_limit(f"has more than {limits.YAML_ALIASES} aliases", origin, line)
            if event.anchor not in anchored:
                raise CourtError(
                    f"*{event.anchor} names no complete anchor above it",
                    file=origin,
                    line=line,
                    remedy="Put a value that starts with * in quotes.",
                )
            size, depth = anchored[event.anchor]
            _check_depth(len(stack) - 1 + depth, origin, line)
        else:
            continue
        parent = stack[-1]
        parent.children += 1
        parent.size += size
        parent.depth = max(parent.depth, depth)
        if parent.size > limits.YAML_BYTES:
            raise _past_limit(f"expands to more than {limits.YAML_BYTES // limits.MIB} MiB", origin, line)


def _check_depth(depth: int, origin: str, line: int) -> None:
    if depth > limits.YAML_NESTING:
        raise _past_limit(f"is nested more than {limits.YAML_NESTING} deep", origin, line)


def _check_key(parent: _Open, scalar: str, origin: str, line: int) -> None:
    if not parent.is_mapping or parent.children % 2 or scalar == "<<":
        return
    if scalar in parent.key_lines:
        raise CourtError(
            f"The key {scalar} is already set on line {parent.key_lines[scalar]}",
            file=origin,
            line=line,
            remedy="Keep one of the two.",
        )
    parent.key_lines[scalar] = line


def _past_limit(what: str, origin: str, line: int | None) -> CourtError:
    return CourtError(f"The YAML {what}, which is the limit", file=origin, line=line, remedy="Simplify it.")


def _syntax_error(error: yaml.MarkedYAMLError, text: str, origin: str) -> CourtError:
    lines = text.split("\n")
    mark = error.problem_mark or error.context_mark
    index = min(mark.line, len(lines) - 1) if mark else 0
    remedy = "Check the value, the quotes and the indentation there."
    if "\t" in lines[index][: len(lines[index]) - len(lines[index].lstrip())]:
        remedy = "Indent with spaces, not tabs."
    elif any("\xa0" in line for line in lines[max(0, index - 1) : index + 1]):
        remedy = "Replace the non-breaking space on this line or the one above with a plain one."
    elif any(line.startswith("<<<<<<<") for line in lines):
        remedy = "Resolve the merge conflict."
    problem = ", ".join(part for part in (error.context, error.problem) if part)
    return CourtError(f"Not valid YAML: {problem}", file=origin, line=index + 1, remedy=remedy)
