"""The script in the making, and the place in the file that it has reached."""

from dataclasses import dataclass, field
from pathlib import Path

from contract_court.engines.protocol import Statement
from contract_court.migrations.change import Change
from contract_court.migrations.translation.namespace import Namespace
from contract_court.migrations.translation.tracked import Rule, TrackedTable
from contract_court.sql.relations import Relation


@dataclass
class Draft:
    """`unverified` holds the tables whose rows changed since their rules were checked, and at which line."""

    names: Namespace
    dialect: str = "duckdb"
    tool: str = "plain"
    path: Path = Path()
    line: int = 1
    statements: list[Statement] = field(default_factory=list)
    writes: set[Relation] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    unverified: dict[TrackedTable, int] = field(default_factory=dict)
    touches_triggers: bool = False

    def open(self, change: Change, path: Path) -> None:
        self.dialect, self.tool, self.path, self.line = change.dialect, change.tool, path, 1

    def run(self, sql: str, *written: TrackedTable) -> None:
        self.statements.append(Statement(sql, str(self.path), self.line))
        self.writes.update(table.relation for table in written)
        self.names.named.update(table.relation for table in written)

    def alter(self, table: TrackedTable, action: str) -> None:
        self.run(f"ALTER {table.kind} {table.relation.sql()} {action}", table)

    def forbid(self, query: str, message: str, line: int | None = None) -> None:
        self.statements.append(Statement(f"{query} LIMIT 1", str(self.path), line or self.line, message))

    def require(self, table: TrackedTable, rule: Rule) -> None:
        self.forbid(*rule.breach(table))

    def enforce_rules(self) -> None:
        """Check the script's own constraints again, on the tables whose rows have changed."""
        for table, line in self.unverified.items():
            for rule in (*table.rules, *(column.type_rule for column in table.columns if column.type_rule)):
                self.forbid(*rule.breach(table), line)
        self.unverified.clear()

    def note(self, text: str) -> None:
        self.notes.append(f"{self.path.name}:{self.line}: {text}")
