"""What the applied and pending migrations show about a contract's progress."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise

from contract_court.contracts.format.clauses import is_carried_out
from contract_court.contracts.format.document import Clause, Contract, Promise
from contract_court.negotiation.sql_words import statements


@dataclass(frozen=True)
class MigrationLog:
    """The project's migrations by name, in order.

    Attributes:
        applied: Those that have run, each with its day where the history table records one.
        pending: Those that have not.
        sql_of: Gives a migration's up statements; nothing for a file that can't be read.
    """

    applied: Mapping[str, date | None]
    pending: Sequence[str]
    sql_of: Callable[[str], str]

    def carried_out(self, contract: Contract) -> tuple[Clause, ...]:
        """The clauses that have been applied: by the contract's own migration, or under another name."""
        own = [contract.change] if contract.change in self.applied else []
        if own and not any(self._adding(promise, own) for promise in contract.successors):
            return contract.effects
        return tuple(
            clause for clause in contract.effects if set(self.runs_of([clause])) - {*contract.repeats}
        )

    def runs_of(self, clauses: Sequence[Clause]) -> tuple[str, ...]:
        """The applied migrations that hold the SQL behind one of these clauses."""
        repeatable = [clause for clause in clauses if clause.statements]
        return tuple(
            name for name in self.applied if any(is_carried_out(c, self.sql_of(name)) for c in repeatable)
        )

    def added_on(self, promise: Promise) -> date | None:
        """The day on which the successor was last added, if that was recorded."""
        latest = self._adding(promise, [name for name, day in self.applied.items() if day][::-1])
        return self.applied[latest] if latest else None

    def will_add(self, promise: Promise) -> bool:
        """Whether a pending migration adds the successor."""
        return self._adding(promise, self.pending) is not None

    def adds(self, promise: Promise, name: str) -> bool:
        """Whether the migration of this name adds the successor."""
        return name in (*self.applied, *self.pending) and self._adding(promise, [name]) is not None

    def _adding(self, promise: Promise, names: Iterable[str]) -> str | None:
        return next((name for name in names if _adds_successor(promise, self.sql_of(name))), None)


def _adds_successor(promise: Promise, sql: str) -> bool:
    """Whether a statement sets the successor beside the old column, by ADD, CREATE or RENAME."""
    table, successor = promise.table.rpartition(".")[2].lower(), promise.successor.lower()
    for words in statements(sql):
        bare = [word for word in words if word not in ("column", "columns", "if", "not", "exists", "(")]
        pairs = set(pairwise(bare))
        creates = words[0] == "create" and not {"table", "view"}.isdisjoint(words[:4]) and successor in words
        renames_another = ("to", successor) in pairs and (promise.column.lower(), "to") not in pairs
        if table in words and (creates or ("add", successor) in pairs or renames_another):
            return True
    return False
