"""Which of a file's statements share a transaction, by the rules of the tool that will run it."""

import re
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from contract_court import limits
from contract_court.engines.postgres.script import Batch
from contract_court.engines.protocol import Statement
from contract_court.errors import CourtError, MigrationError
from contract_court.files.text import read_text
from contract_court.migrations.change import Change
from contract_court.migrations.command import require_statements


class _OptOut(NamedTuple):
    """How a tool that wraps a file in a transaction is told not to. `{}` stands for up or down."""

    pattern: str
    advice: str


_OPT_OUTS = {
    "goose": _OptOut(r"^--\s*\+goose\s+NO TRANSACTION", "Add the line `-- +goose NO TRANSACTION`."),
    "dbmate": _OptOut(
        r"^--\s*migrate:{}\b.*\btransaction:false", "Add `transaction:false` to the up marker."
    ),
    "diesel": _OptOut(
        r"^run_in_transaction\s*=\s*false", "Set `run_in_transaction = false` in metadata.toml."
    ),
    "liquibase": _OptOut(r"runInTransaction:\"?false", "Add `runInTransaction:false` to the changeset."),
}
# These send a file as one query, and Postgres runs the statements of one query in one transaction.
_SEND_WHOLE_FILES = ("golang-migrate", "prisma")
_ALONE = "Move this statement to a file of its own."


def batches_of(change: Change, down: bool = False) -> list[Batch]:
    """Where the tool is unknown or decides by settings that we can't see, whichever way works is taken.

    Flyway is such a tool: it leaves the transaction out when it sees a statement that can't have one.
    """
    if down and change.down_fault:
        raise MigrationError(f"The down section cannot be read. {change.down_fault}")
    require_statements(change)
    path = (change.down_path if down else None) or change.path
    groups = {
        (number, changeset): tuple(
            Statement(each.on_postgres or each.text, str(path), each.line) for each in group
        )
        for number, (changeset, group) in enumerate(
            groupby(change.down if down else change.up, lambda s: s.changeset)
        )
    }
    opt_out = _OPT_OUTS.get(change.tool)
    text = _text(path.with_name("metadata.toml") if change.tool == "diesel" else path) if opt_out else ""
    batches = []
    for (_, changeset), statements in groups.items():
        if change.tool in _SEND_WHOLE_FILES:
            batches.append(Batch(statements, "one" if len(statements) > 1 else "none", _ALONE))
        elif opt_out is None:
            batches.append(Batch(statements))
        else:
            marked = _changeset_line(text, changeset) if changeset else text
            is_out = re.search(
                opt_out.pattern.format("down" if down else "up"), marked, re.MULTILINE | re.IGNORECASE
            )
            batches.append(Batch(statements, "none" if is_out else "one", opt_out.advice))
    return batches


def _changeset_line(text: str, changeset: str) -> str:
    author, _, name = map(re.escape, changeset.partition(":"))
    found = re.search(rf'(?i)changeset\s+"?{author}"?:\s?"?{name}"?(?!\S).*', text)
    return found[0] if found else ""


def _text(path: Path) -> str:
    with suppress(CourtError, OSError):
        return read_text(path, limits.MIGRATION_BYTES)
    return ""
