"""A team's needs under `teams` in court.yml: read, and written back with the file's comments and layout."""

import io
import re
from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import YAMLError

from contract_court import limits
from contract_court.court.board.results import StandingNeeds
from contract_court.errors import CourtError
from contract_court.files.atomic import locked, write_atomic
from contract_court.files.fingerprints import digest
from contract_court.files.text import decode, read_bytes
from contract_court.files.validation import validated
from contract_court.settings.load import FILE_NAMES, PREFIX, parse_settings, settings_file
from contract_court.settings.schema import Settings
from contract_court.settings.talks import Freeze, NeedSettings, TeamSettings

_KEYS = tuple(field.name for field in fields(NeedSettings))
_COMMENT = re.compile(r"(?<!\S)#.*")
_LIST_UNDER_KEY = re.compile(r"^( *)[^\s#-].*: *(?:#.*)?\n( *)- ", re.MULTILINE)
_INDENT = re.compile(r"^( +)[^\s#-]", re.MULTILINE)


def key_of(teams: Iterable[str], team: str) -> str:
    """The key that names a team, in whatever letter case."""
    return next((key for key in reversed(list(teams)) if key.casefold() == team.casefold()), team)


def stated_for(settings: Settings, team: str) -> StandingNeeds:
    stated = settings.teams.get(key_of(settings.teams, team), TeamSettings())
    needs = NeedSettings(**{key: getattr(stated, key) for key in _KEYS})
    return StandingNeeds(team, needs, digest([needs]))


def keep(settings: Settings, team: str, given: Mapping[str, object], shown: str, origin: str) -> None:
    """Replace the team's needs. The file is read again under a lock, so that others' edits stay."""
    needs, root = validated(NeedSettings, given, origin), settings.project_dir
    with locked(root / ".court" / "app"):
        file = (settings_file(root) or root / FILE_NAMES[0]).resolve()
        data = read_bytes(file, limits.YAML_BYTES) if file.exists() else b""
        text = decode(data, file)
        before = parse_settings(text, str(file), root)
        stated = stated_for(before, team)
        if stated.version != shown:
            raise CourtError(
                f"The needs of {team} in {file.name} are not those that your page showed",
                remedy=f"Read them as they are now, and edit again. If they look the same, {PREFIX}TEAMS "
                "overrides the file: change them there.",
            )
        if stated.needs != needs:
            edited = _edited(text, before, key_of(before.teams, team), needs, file)
            write_atomic(file, edited.replace("\n", "\r\n") if b"\r\n" in data else edited)


def _edited(text: str, before: Settings, key: str, needs: NeedSettings, file: Path) -> str:
    """The new text, once it has been seen to say the new needs and nothing else that is new."""
    old = before.teams.get(key, TeamSettings())
    wanted = {**before.teams, key: replace(old, **{name: getattr(needs, name) for name in _KEYS})}
    try:
        edited = _with_lost_comments(text, _rewritten(text, key, old, needs))
        is_right = parse_settings(edited, str(file), before.project_dir) == replace(before, teams=wanted)
    except (YAMLError, CourtError):
        is_right = False
    if not is_right:
        raise CourtError(
            f"The needs of {key} can't be changed alone, as when other settings share them through an anchor",
            file=file,
            remedy="Edit the file by hand.",
        )
    return edited


def _rewritten(text: str, key: str, old: NeedSettings, needs: NeedSettings) -> str:
    yaml = _yaml_like(text)
    document = yaml.load(text)
    # A file of comments alone loads as nothing.
    output = io.StringIO()
    if document is None:
        output.write(text if text.endswith("\n") or not text else f"{text}\n")
        document = CommentedMap()
    if document.get("teams") is None:
        document["teams"] = CommentedMap()
    teams = document["teams"]
    if teams.get(key) is None:
        _set(teams, key, CommentedMap())
    section = teams[key]
    for name in reversed(_KEYS):
        value = getattr(needs, name)
        if value == getattr(old, name):
            continue
        if value in (None, ()):
            section.pop(name, None)
        else:
            _set(section, name, _freezes(section.get(name), old, needs) if name == "freezes" else value)
    yaml.dump(document, output)
    return output.getvalue()


def _set(section: Any, key: str, value: object) -> None:
    """A new key goes first: the comments after the last one are often about what follows."""
    if key in section:
        section[key] = value
    else:
        section.insert(0, key, value)


def _freezes(written: object, old: NeedSettings, needs: NeedSettings) -> CommentedSeq:
    """A freeze that stays is left as it was written."""
    items = [item for item in written if item is not None] if isinstance(written, list) else [written]
    kept = dict(zip(old.freezes, items, strict=False))
    return CommentedSeq(kept.pop(freeze, None) or _freeze(freeze) for freeze in needs.freezes)


def _freeze(freeze: Freeze) -> CommentedMap:
    item = CommentedMap(
        start=freeze.start, end=freeze.end, **({"reason": freeze.reason} if freeze.reason else {})
    )
    item.fa.set_flow_style()
    return item


def _yaml_like(text: str) -> YAML:
    """The library writes every level with one indentation, so it is given the file's own."""
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.width = 4096
    yaml.explicit_start = re.search(r"^---", text, re.MULTILINE) is not None
    indent, items = _INDENT.search(text), _LIST_UNDER_KEY.search(text)
    step = max(2, len(indent[1])) if indent else 2
    offset = max(0, len(items[2]) - len(items[1])) if items else step
    yaml.indent(mapping=step, sequence=offset + 2, offset=offset)
    return yaml


def _with_lost_comments(text: str, edited: str) -> str:
    """The library drops the comments around a value that goes. They are put back where they stood."""
    old, new = text.splitlines(), edited.splitlines()
    kept = [found[0].rstrip() for line in new if (found := _COMMENT.search(line))]
    lost = []
    for found in filter(None, map(_COMMENT.search, old)):
        if found[0].rstrip() in kept:
            kept.remove(found[0].rstrip())
        else:
            lost.append(found[0])
    lines = []
    for tag, start, end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        for line in old[start:end] if tag != "equal" else ():
            if (comment := _COMMENT.search(line)) and comment[0] in lost:
                lost.remove(comment[0])
                lines.append(line[: len(line) - len(line.lstrip())] + comment[0])
            elif not line.strip():
                lines.append("")
        lines += [line for line in new[new_start:new_end] if tag != "replace" or line.strip()]
    return "\n".join([*lines, *lost]) + "\n"
