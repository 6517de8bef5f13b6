"""Results on disk, under .court/app. Any of them can be deleted, and is then worked out again."""

import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ConfigDict, TypeAdapter, ValidationError

from contract_court.files.atomic import keep_out_of_git, write_atomic
from contract_court.files.fingerprints import digest, of_last_write

T = TypeVar("T")

# By file: its last write, and what it held. A board of a hundred changes is then parsed only once.
_parsed: dict[Path, tuple[object, Any]] = {}


@dataclass(frozen=True)
class ResultStore:
    project_dir: Path

    def path(self, *parts: str) -> Path:
        return self.project_dir.joinpath(".court", "app", *parts)

    def case_path(self, change: str) -> Path:
        return self.path("cases", f"{digest([change])}.json")

    def save(self, path: Path, result: object) -> None:
        keep_out_of_git(self.project_dir / ".court")
        write_atomic(path, to_json(result))
        _parsed.pop(path, None)

    def load(self, path: Path, type_: type[T]) -> T | None:
        """None if the file is missing or damaged."""
        try:
            (result,) = _adapter(type_).validate_json(path.read_bytes())  # type: ignore[arg-type]
        except (FileNotFoundError, ValidationError):
            return None
        return result  # type: ignore[no-any-return]

    def load_once(self, path: Path, type_: type[T]) -> T | None:
        """As `load`, but gives the same value for as long as the file stays the same."""
        written, known = of_last_write(path), _parsed.get(path)
        if known is None or known[0] != written:
            known = _parsed[path] = written, self.load(path, type_)
        return known[1]  # type: ignore[no-any-return]

    def keep_only(self, folder: Path, wanted: set[Path]) -> None:
        for path in set(folder.glob("[!.]*")) - wanted:
            _parsed.pop(path, None)
            if path.is_dir():
                shutil.rmtree(path, ignore_errors=True)
            else:
                path.unlink(missing_ok=True)


def to_json(result: object) -> bytes:
    type_: Any = type(result)
    return _adapter(type_).dump_json((result,))


@cache
def _adapter(type_: Any) -> TypeAdapter[tuple[Any]]:
    # A dataclass takes no configuration from its adapter, and a tuple of one does.
    return TypeAdapter(tuple[type_], config=ConfigDict(ser_json_inf_nan="constants"))
