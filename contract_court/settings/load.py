"""Settings from their three levels: flags beat `CONTRACT_COURT_*` variables, which beat `court.yml`."""

import dataclasses
import os
import re
import typing
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from contract_court import limits
from contract_court.errors import CourtError
from contract_court.files.text import read_text
from contract_court.files.validation import field_types, validated
from contract_court.settings.schema import Settings
from contract_court.settings.spellings import respelt

FILE_NAMES = ("court.yml", "court.yaml")
PREFIX = "CONTRACT_COURT_"

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:|:memory:")


def load_settings(project_dir: Path | None = None, **flags: object) -> Settings:
    """A flag that is None is unset. A section's flag may be a mapping: `owner={"max_notice_days": 3}`.

    Paths in `court.yml` are relative to the project, and all others to the working directory.
    """
    root = find_project_dir(project_dir)
    file = settings_file(root)
    settings = parse_settings(read_text(file, limits.YAML_BYTES) if file else "", str(file), root)
    for name, given in _variables():
        if data := respelt(Settings, given):
            settings = _overlay(settings, data, name, Path.cwd())
    for name, value in respelt(Settings, flags).items():
        settings = _overlay(settings, {name: value}, f"--{name.replace('_', '-')}", Path.cwd())
    return settings


def parse_settings(text: str, origin: str, project_dir: Path) -> Settings:
    """The settings that this text of a `court.yml` gives by itself."""
    root = project_dir.resolve()
    settings = Settings()
    if text.strip():
        from contract_court.files.yaml import line_of, parse_yaml

        data = respelt(Settings, parse_yaml(text, origin, as_text=True))
        if isinstance(data, Mapping) and "project_dir" in data:
            raise CourtError(
                "project_dir cannot be set in the project's own file",
                file=origin,
                line=line_of(text, ["project_dir"]),
                remedy="Remove it, and pass --project-dir.",
            )
        if data:
            settings = validated(Settings, data, origin, text)
    paths = {name: _anchored(name, getattr(settings, name), root) for name in field_types(Settings)}
    return dataclasses.replace(settings, **paths)


def find_project_dir(given: Path | None = None) -> Path:
    """The folder named, or else the nearest one from here upward that holds a project."""
    start = _absolute(Path(given or os.environ.get(f"{PREFIX}PROJECT_DIR") or "."), Path.cwd()).resolve()
    if not start.is_dir():
        raise CourtError(
            "The project folder does not exist" if not start.exists() else "This is a file, not a folder",
            file=start,
            remedy="Pass --project-dir the folder that holds dbt_project.yml.",
        )
    if start != Path.cwd().resolve():
        return start
    marks = ("dbt_project.yml", *FILE_NAMES)
    holders = (folder for folder in (start, *start.parents) if any((folder / m).is_file() for m in marks))
    return next(holders, start)


def settings_file(project_dir: Path) -> Path | None:
    found = [project_dir / name for name in FILE_NAMES if (project_dir / name).exists()]
    if len(found) > 1:
        raise CourtError(f"There is a {found[0].name} too", file=found[1], remedy="Keep one of the two.")
    return found[0] if found else None


def _variables() -> Iterator[tuple[str, Mapping[str, object]]]:
    """Each variable that names a setting, with its value. Others with our prefix may be for other tools."""
    types = {name: type_ for name, type_ in field_types(Settings).items() if name != "project_dir"}
    if not any(name.startswith(tuple(PREFIX + key.upper() for key in types)) for name in os.environ):
        return
    from pydantic import create_model
    from pydantic_settings import BaseSettings, EnvSettingsSource

    # Values stay text here, so that they are validated as those of court.yml are.
    fields: Any = {
        name: (dict[str, str] if field_types(type_) else str, None) for name, type_ in types.items()
    }
    source = EnvSettingsSource(
        create_model("Variables", __base__=BaseSettings, __cls_kwargs__={"enable_decoding": False}, **fields),
        env_prefix=PREFIX,
        env_nested_delimiter="_",
        env_nested_max_split=1,
        env_ignore_empty=True,
    )
    for name, value in source().items():
        variable, section = PREFIX + name.upper(), field_types(types[name])
        if not section:
            yield variable, {name: _parsed(value, types[name], variable)}
        for spelt, text in value.items() if isinstance(value, dict) else ():
            if (key := spelt.lstrip("_")) in section:
                origin = f"{variable}_{spelt.upper()}"
                yield origin, {name: {key: _parsed(text, section[key], origin)}}


def _parsed(text: str, type_: Any, origin: str) -> object:
    """A list or a mapping is written as YAML."""
    if typing.get_origin(type_) not in (tuple, Mapping):
        return text
    from contract_court.files.yaml import parse_yaml

    return parse_yaml(text, origin, as_text=True)


def _overlay(settings: Settings, data: Mapping[str, object], origin: str, base: Path) -> Settings:
    """`settings` with the one setting that `data` holds."""
    ((name, given),) = data.items()
    type_ = field_types(Settings).get(name)
    if type_ is Path and isinstance(given, str | Path):
        value: Any = Path(given)
    elif type_ is str and isinstance(given, Path):
        value = str(given)
    elif type(given) is type_:
        value = given  # Nothing to convert and no bound to check, so the validator is not even imported.
    else:
        value = getattr(validated(Settings, data, origin), name)
    value = _merged(getattr(settings, name), _anchored(name, value, base), given)
    return dataclasses.replace(settings, **{name: value})


def _merged(old: Any, new: Any, given: object) -> Any:
    """`new` for the keys that were given, and `old` for the rest of a section."""
    if not isinstance(given, Mapping) or old is None:
        return new
    if isinstance(old, Mapping):
        return {**old, **{key: _merged(old.get(key), new[key], given[key]) for key in given}}
    changes = {key: _merged(getattr(old, key), getattr(new, key), given[key]) for key in given}
    return dataclasses.replace(old, **changes)


def _anchored(name: str, value: Any, base: Path) -> Any:
    if isinstance(value, Path):
        return _absolute(value, base)
    if name == "source" and value and not _URL.match(value):
        return str(_absolute(Path(value), base))
    return value


def _absolute(path: Path, base: Path) -> Path:
    # Unlike Path.expanduser, this leaves a name such as ~backup alone and doesn't raise.
    return Path(os.path.normpath(base / os.path.expanduser(path)))  # noqa: PTH111
