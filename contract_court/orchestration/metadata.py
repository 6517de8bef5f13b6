"""Results and errors as Dagster takes them. CONTRACT_COURT_NO_VALUES keeps row values and totals out."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import dagster as dg

from contract_court.court.no_values import values_allowed
from contract_court.errors import CourtError
from contract_court.reporting.blocks import Table
from contract_court.reporting.dagster_pages import Entry, Markdown, Page
from contract_court.reporting.redaction import error_words, without_values
from contract_court.settings.load import PREFIX

T = TypeVar("T")


def metadata(page: Page) -> dict[str, Any]:
    """Entries with nothing to say are left out."""
    return {
        label: _value(entry)
        for label, entry in page.items()
        if entry not in (None, "") and not (isinstance(entry, Table) and not entry.rows)
    }


def app_link(*path: str) -> dict[str, Any]:
    """Metadata that links to a page of the app, if CONTRACT_COURT_APP_URL says where that is served."""
    address = os.environ.get(f"{PREFIX}APP_URL", "").rstrip("/")
    return {"in the app": dg.MetadataValue.url(f"{address}/{quote('/'.join(path))}")} if address else {}


def redacted(result: T) -> T:
    return result if values_allowed() else without_values(result)


def error_text(error: CourtError) -> str:
    return error_words(error, values_allowed())


@contextmanager
def errors_as_failures() -> Iterator[None]:
    """Bad input fails the step with its message and remedy, in place of our traceback."""
    try:
        yield
    except CourtError as error:
        raise dg.Failure(error_text(error)) from None


def _value(entry: Entry) -> object:
    match entry:
        case Table(header, rows):
            records = [dg.TableRecord(dict(zip(header, map(str, row), strict=True))) for row in rows]
            return dg.MetadataValue.table(records, dg.TableSchema([dg.TableColumn(name) for name in header]))
        case Markdown(text):
            return dg.MetadataValue.md(text)
        case Path():
            return dg.MetadataValue.path(entry)
    return entry
