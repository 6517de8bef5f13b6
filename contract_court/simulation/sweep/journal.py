"""The trials of an unfinished sweep, so that it can go on where it stopped."""

import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from contract_court.blind_spots import BlindSpot, BlindSpotKind
from contract_court.errors import CourtError
from contract_court.files.atomic import keep_out_of_git
from contract_court.simulation.results import SweepTrial, Verdict


class Journal:
    """One line a trial. The file's name stands for the SQL and the data; with no file, nothing is kept."""

    def __init__(self, file: Path | None) -> None:
        self._file = file

    def read(self) -> dict[tuple[str, str, str], SweepTrial]:
        try:
            lines = self._file.read_bytes().splitlines() if self._file else []
        except OSError:
            return {}
        trials = {}
        for line in lines:
            # The last line may have been cut by the interrupt; that trial is simply made again.
            with suppress(ValueError, TypeError, KeyError):
                fields = json.loads(line)
                lists = {key: tuple(fields[key]) for key in ("broken", "changed", "unmeasured")}
                lists["blind_spots"] = tuple(
                    BlindSpot(
                        **{**spot, "kind": BlindSpotKind(spot["kind"]), "reports": tuple(spot["reports"])}
                    )
                    for spot in fields["blind_spots"]
                )
                trial = SweepTrial(**{**fields, **lists, "verdict": Verdict(fields["verdict"])})
                trials[trial.table, trial.column, trial.kind] = trial
        return trials

    def add(self, trial: SweepTrial) -> None:
        if self._file:
            with suppress(OSError, CourtError):
                keep_out_of_git(self._file.parent)
                with self._file.open("a", encoding="utf-8") as lines:
                    lines.write(f"\n{json.dumps(asdict(trial))}")

    def finish(self) -> None:
        if self._file:
            with suppress(OSError):
                self._file.unlink()
