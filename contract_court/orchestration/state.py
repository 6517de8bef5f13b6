"""What a run leaves on disk, so that a later one, in another process, can carry on."""

import re
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AliasChoices, ConfigDict, Field, TypeAdapter, ValidationError

from contract_court.errors import CourtError
from contract_court.files.atomic import keep_out_of_git, write_atomic
from contract_court.reporting.dagster_texts import unknown_partition
from contract_court.simulation.pipeline import stages

T = TypeVar("T")

# The file of a `RecordedAnswer`. Projects have it on disk under this name.
ANSWER = "hearing"
_AFTER_MEASURING = ("negotiation_transcript", "signed_contract", ANSWER, "deploy_gate")
_SAFE_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9._-]*")
_adapters: dict[type, TypeAdapter[tuple[str, Any]]] = {}


@dataclass(frozen=True)
class RecordedAnswer:
    """How a run on a change ended. It stands for as long as the digest `depends_on` comes out the same.

    `refused` and `waived` are the answers on a file that can't be applied.
    """

    run_id: str
    answer: Literal["allowed", "blocked", "refused", "waived"]
    depends_on: Annotated[str, Field(validation_alias=AliasChoices("depends_on", "grounds"))]


def state_dir(project_dir: Path) -> Path:
    folder = project_dir / ".court"
    keep_out_of_git(folder)
    return folder


@dataclass(frozen=True)
class StageStore:
    """One JSON file for each change and stage, stamped with a digest of the inputs that it came from."""

    folder: Path

    def save(self, change: str, stage: str, inputs: str, result: object) -> None:
        path = self.path(change, stage)
        data = _adapter(type(result)).dump_json((inputs, result), indent=1)
        with suppress(FileNotFoundError):
            if path.read_bytes() == data:
                return
        # Whatever was worked out from the earlier result must not be mixed with this one.
        order = [*(each.name for each in stages()), *_AFTER_MEASURING]
        for later in order[order.index(stage) + 1 :]:
            self.path(change, later).unlink(missing_ok=True)
        write_atomic(path, data)

    def load(self, change: str, stage: str, inputs: str, type_: type[T]) -> T | None:
        """None if the result is missing, damaged, or came from other inputs."""
        try:
            stamp, result = _adapter(type_).validate_json(self.path(change, stage).read_bytes())
        except (FileNotFoundError, ValidationError):
            return None
        return result if stamp == inputs else None

    def last_run(self, change: str) -> str | None:
        """The id of the last run that reached an answer on the change, whatever its inputs were."""
        recorded = self._last_answer(change)
        return recorded.run_id if recorded else None

    def was_allowed(self, change: str) -> bool:
        """Whether that run let the change through."""
        recorded = self._last_answer(change)
        return recorded is not None and recorded.answer in ("allowed", "waived")

    def _last_answer(self, change: str) -> RecordedAnswer | None:
        try:
            recorded: RecordedAnswer
            _, recorded = _adapter(RecordedAnswer).validate_json(self.path(change, ANSWER).read_bytes())
        except (OSError, ValidationError, CourtError):
            return None
        return recorded

    def forget(self, change: str) -> None:
        shutil.rmtree(self._folder_of(change), ignore_errors=True)

    def path(self, change: str, stage: str) -> Path:
        return self._folder_of(change) / f"{stage}.json"

    def case_page(self, change: str) -> Path:
        return self._folder_of(change) / "case.html"

    def _folder_of(self, change: str) -> Path:
        # Dagster accepts any text as a partition key, `../x` and the empty string included.
        if not _SAFE_NAME.fullmatch(change):
            raise unknown_partition(change)
        return self.folder / change


def _adapter(type_: Any) -> TypeAdapter[tuple[str, Any]]:
    if type_ not in _adapters:
        _adapters[type_] = TypeAdapter(tuple[str, type_], config=ConfigDict(ser_json_inf_nan="constants"))
    return _adapters[type_]
