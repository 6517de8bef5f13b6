"""The optional parts of the package."""

from collections.abc import Iterator
from contextlib import contextmanager

from contract_court.errors import CourtError


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Around an import that only works with this extra installed."""
    try:
        yield
    except ImportError as error:
        raise CourtError(
            f"This needs the `{extra}` extra, which is not installed ({error})",
            remedy=f'In a clone of Contract Court, run: pip install ".[{extra}]"',
        ) from error
