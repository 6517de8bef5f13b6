"""Edits to models and property files, as a patch for `git apply`."""

import difflib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from contract_court.lineage.remedy import Restoration
from contract_court.project.graph import Model, Project
from contract_court.project.layout import read_layout
from contract_court.simulation.results import Effect, EffectKind

_GOING = (EffectKind.DROPPED, EffectKind.TABLE_DROPPED, EffectKind.TABLE_RENAMED)


def model_diff(root: Path, model: Model, raw_sql: str) -> str:
    """A patch of the file as it is on disk, line ends and all; empty if the model is not in it."""
    old = _exact_text(root / model.path)
    stale, fresh = (_with_line_ends_of(old, text) for text in (model.raw_sql, raw_sql))
    return _diff(model.path, old, old.replace(stale, fresh, 1))


def properties_diff(
    project: Project, restorations: Sequence[Restoration], effects: Sequence[Effect] = ()
) -> tuple[str, list[str]]:
    """A patch for the YAML that names these columns, and the lines, as `path:line`, that take a person.

    Of the `effects`, those count that drop a column or a table, or that rename a table.
    """
    # PyYAML is not needed until a report is affected.
    from contract_court.lineage.properties import SourceEdit, edit_properties

    edits = [
        SourceEdit(
            _declared(project, str(r.relation)), r.old.name, r.new.name, r.keeps_values, dict(r.labels)
        )
        for r in restorations
    ]
    for effect in (effect for effect in effects if effect.kind in _GOING):
        new_name = _new_identifier(effect) if effect.kind is EffectKind.TABLE_RENAMED else None
        edits.append(SourceEdit(_declared(project, effect.table), effect.column, new_name))
    tables = {table for edit in edits for _, table in edit.names}
    diffs, places = [], []
    for path in _property_files(project.root) if tables else ():
        old = _exact_text(project.root / path)
        if any(table in old for table in tables):
            new, lines = edit_properties(old, edits)
            diffs.append(_diff(path, old, _with_line_ends_of(old, new) if new != old else old))
            places += [f"{path}:{line}" for line in lines]
    return "".join(diffs), places


def _new_identifier(effect: Effect) -> str | None:
    """None if the table moves to another schema, which a source's `identifier` can't say."""
    schema, _, name = (effect.new_name or "").rpartition(".")
    return name if schema.lower() == effect.table.rpartition(".")[0].lower() else None


def _declared(project: Project, table: str) -> set[tuple[str, str]]:
    ids = (id_.split(".", 3) for id_, each in project.table_ids.items() if str(each).lower() == table.lower())
    return {(parts[2], parts[3]) for parts in ids if parts[0] == "source"}


def _property_files(root: Path) -> Iterator[str]:
    layout = read_layout(root)
    for folder in dict.fromkeys((*layout.model_folders, *layout.snapshot_folders, *layout.seed_folders)):
        for path in sorted((root / folder).rglob("*.y*ml")):
            if path.is_relative_to(root):
                yield path.relative_to(root).as_posix()


def _exact_text(path: Path) -> str:
    """A patch must match the file's bytes, so nothing is converted. dbt reads only UTF-8."""
    try:
        return path.read_bytes().decode()
    except (OSError, UnicodeDecodeError):
        return ""


def _with_line_ends_of(file: str, text: str) -> str:
    return re.sub(r"\r?\n", "\r\n" if "\r\n" in file else "\n", text)


def _diff(file: str, old: str, new: str) -> str:
    path = Path(file).as_posix() + ("\t" if " " in file else "")
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
        for line in difflib.unified_diff(_lines(old), _lines(new), f"a/{path}", f"b/{path}")
    )


def _lines(text: str) -> list[str]:
    """Split as git does, at line feeds alone."""
    *whole, rest = text.split("\n")
    return [f"{line}\n" for line in whole] + ([rest] if rest else [])
