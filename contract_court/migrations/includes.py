"""The files that a Liquibase changelog includes, which may lie outside the migrations folder."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from contract_court import limits
from contract_court.errors import CourtError
from contract_court.files.text import read_text

CHANGELOG_SUFFIXES = frozenset({".xml", ".yaml", ".yml", ".json"})
_TAGS = ("include", "includeAll")
_IN_SQL = re.compile(r"(?im)^[ \t]*--[ \t]*include(?:All)?[ \t]+((?:file|path):.*)")
_ATTRIBUTE = re.compile(r'(\w+):\s?("[^"]*"|\S+)')


@dataclass(frozen=True)
class Include:
    """`named` is the path as the changelog has it. `place` is that file or folder, if it was found."""

    named: str
    place: Path | None


def includes_of(changelog: Path) -> list[Include]:
    """Empty for any other file. One that is ignored, or is optional and absent, is left out."""
    try:
        listed = list(_listed(changelog))
    except (CourtError, OSError, SyntaxError, ValueError, LookupError, TypeError, RecursionError):
        return []
    found = []
    for keys in listed:
        flags = {key.lower(): str(value).lower() for key, value in keys.items()}
        named = re.sub(r"^classpath\*?:", "", str(keys.get("file") or keys.get("path") or ""))
        place = _locate(named, changelog, flags.get("relativetochangelogfile") == "true")
        is_optional = "false" in (flags.get("errorifmissing"), flags.get("errorifmissingorempty"))
        if named and flags.get("ignore") != "true" and (place or not is_optional):
            found.append(Include(named, place))
    return found


def missing_includes(changelog: Path) -> list[str]:
    """Those that are in no file here: they come from a jar, say, or their path has a property."""
    return [each.named for each in includes_of(changelog) if each.place is None]


def attributes_in(line: str) -> dict[str, str]:
    """The `key:value` pairs of a directive in formatted SQL, with their keys in lower case."""
    return {key.lower(): value.strip('"') for key, value in _ATTRIBUTE.findall(line)}


def _listed(path: Path) -> Iterator[Mapping[str, object]]:
    suffix = path.suffix.lower()
    if suffix == ".sql":
        with path.open("rb") as file:
            is_formatted = b"liquibase formatted" in file.read(256).replace(b"\0", b"").lower()
        for line in _IN_SQL.findall(read_text(path, limits.MIGRATION_BYTES)) if is_formatted else ():
            yield attributes_in(line)
    if suffix not in CHANGELOG_SUFFIXES:
        return
    text = read_text(path, limits.MIGRATION_BYTES)
    if "databaseChangeLog" not in text or "include" not in text:
        return
    # Few projects need these, and start-up time counts.
    from xml.etree import ElementTree

    from contract_court.files.yaml import parse_yaml

    if suffix == ".xml":
        elements = ElementTree.fromstring(text).iter()
        yield from (each.attrib for each in elements if each.tag.rpartition("}")[2] in _TAGS)
    elif suffix == ".json":
        yield from _under_tags(json.loads(text))
    else:
        yield from _under_tags(parse_yaml(text, str(path), as_text=True, repeated_keys=True))


def _under_tags(data: object) -> Iterator[Mapping[str, object]]:
    if isinstance(data, list):
        for item in data:
            yield from _under_tags(item)
    elif isinstance(data, dict):
        for key, value in data.items():
            if key in _TAGS and isinstance(value, dict):
                yield value
            elif key != "changeSet":
                yield from _under_tags(value)


def _locate(named: str, changelog: Path, is_relative: bool) -> Path | None:
    """Liquibase's search path is set elsewhere, so each folder from the changelog's upwards is tried."""
    here = Path(os.path.normpath(changelog.absolute())).parent
    for root in (here,) if is_relative else (here, *here.parents):
        place = Path(os.path.normpath(root / named.replace("\\", "/").lstrip("/")))
        # At the file system's root, a name such as `lib` or `data` would be found by chance.
        if root != root.parent and place.exists():
            return place if changelog.is_absolute() else Path(os.path.relpath(place))
        if (root / ".git").exists():
            break
    return None
