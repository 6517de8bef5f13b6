"""The gate's answer as GitHub workflow commands, which mark lines in a pull request."""

from collections.abc import Iterator
from pathlib import Path

from contract_court.contracts.results import GateResult
from contract_court.reporting.answers import judgement_notes, violation_words
from contract_court.reporting.moves import moves_of
from contract_court.reporting.printable import printable
from contract_court.reporting.wording import failure_words

_IN_MESSAGE = str.maketrans({"%": "%25"})
_IN_PROPERTY = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})


def annotations(result: GateResult, project: Path, repository: Path) -> list[str]:
    """GitHub wants paths from the repository's root, which needn't be the dbt project's."""

    def located(file: str, line: int | None) -> dict[str, str]:
        path = project / file
        if not file or not path.is_relative_to(repository):
            return {}
        return {"file": path.relative_to(repository).as_posix(), "line": str(line or 1)}

    def commands() -> Iterator[str]:
        level = "warning" if result.warn_only else "error"
        for judgement in result.judgements:
            for violation in judgement.violations:
                place = located(violation.file or judgement.file, violation.line)
                yield _command(level, place, violation.rule, violation_words(violation))
            for label, text in judgement_notes(judgement):
                yield _command("notice", located(judgement.file, None), label, text)
        for warning in result.warnings:
            yield _command("warning", {}, "warning", warning)
        for judgement in result.judgements:
            if judgement.allowed or judgement.measurement is None:
                continue
            for finding in judgement.measurement.findings:
                moved = moves_of(finding)
                harm = moved[0].sentence if moved else failure_words(finding)
                for read in finding.references if finding.affected else ():
                    place = located(read.file, read.line)
                    yield _command("notice", place, f"reads {read.subject}", f"After the change, {harm}.")

    return list(dict.fromkeys(commands()))


def _command(level: str, place: dict[str, str], title: str, message: str) -> str:
    properties = {**place, "title": f"Contract Court: {title}"}
    spelt = ",".join(f"{key}={printable(text).translate(_IN_PROPERTY)}" for key, text in properties.items())
    return f"::{level} {spelt}::{printable(message).translate(_IN_MESSAGE)}"
