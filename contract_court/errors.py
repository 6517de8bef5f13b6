"""The error that is the user's to mend. Any other exception is a fault of ours."""

from pathlib import Path


class CourtError(Exception):
    """Bad input: what happened, where, and what to do."""

    def __init__(
        self, cause: str, *, file: Path | str | None = None, line: int | None = None, remedy: str = ""
    ) -> None:
        super().__init__(cause)
        self.cause = cause
        self.file = file
        self.line = line
        self.remedy = remedy

    def __str__(self) -> str:
        place = ""
        if self.file is not None:
            place = f"{self.file}:{self.line}: " if self.line else f"{self.file}: "
        cause = self.cause if self.cause.endswith((".", "?")) or not self.remedy else f"{self.cause}."
        return f"{place}{cause} {self.remedy}".rstrip()


class MigrationError(CourtError):
    """A migration that cannot be read or applied. The gate reports it as `unchecked`."""


class UntranslatableError(MigrationError):
    """A statement that may well be valid, but that has no translation to DuckDB."""
