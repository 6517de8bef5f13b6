"""The Postgres trigger that keeps a column and its successor in step, whichever of them is written."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import sqlglot
from sqlglot import exp

from contract_court.contracts.format.clauses import same, scaled
from contract_court.contracts.format.document import Promise
from contract_court.contracts.plan.spelling import Spelling
from contract_court.simulation.results import Effect, EffectKind
from contract_court.sql.relations import literal, quote

_SPELLING = Spelling("postgres")
_NAME_BYTES = 63
_CONSTANT = re.compile(r"""\(?(-?[\d.]+|true|false|'(?:[^']|'')*')\)?(::[\w .",\[\]]+(\([\d,]+\))?)*""")
_SEQUENCE = re.compile(r"nextval\('((?:[^']|'')+)'::regclass\)")


@dataclass(frozen=True)
class ColumnRules:
    """What Postgres's catalog says of a column. `type` and `default` are its own SQL.

    `lost` names the keys, indexes and constraints that go when the column is dropped, and `views` are
    those that read it.
    """

    type: str = ""
    default: str = ""
    not_null: bool = False
    owns_sequence: bool = False
    lost: tuple[str, ...] = ()
    views: tuple[str, ...] = ()


@dataclass(frozen=True)
class TableRules:
    """`triggers` are those that an UPDATE fires, each with whether it is enabled ALWAYS."""

    columns: Mapping[str, ColumnRules] = field(default_factory=dict)
    triggers: Mapping[str, bool] = field(default_factory=dict)


@dataclass(frozen=True)
class SyncedColumn:
    """A promise on Postgres. `effects` are the migration's on that column."""

    promise: Promise
    old_type: str
    effects: Sequence[Effect]
    rules: ColumnRules

    @property
    def type(self) -> str:
        is_retyped = any(effect.kind is EffectKind.RETYPED for effect in self.effects)
        return self.rules.type if self.rules.type and not is_retyped else _SPELLING.type(self.promise.type)

    def forward(self, row: str = "") -> str:
        """The successor's value, from the columns of `row`."""
        return _over(self.promise.expression or quote(self.promise.column), row)

    def expand(self) -> list[str]:
        """What follows the backfill: the trigger, and the rules that the successor takes over."""
        name, function = self._names
        statements = [
            f"CREATE FUNCTION {function}() RETURNS trigger LANGUAGE plpgsql AS {self._body()}",
            f"CREATE TRIGGER {name} BEFORE INSERT OR UPDATE ON {self._table}\n"
            f"FOR EACH ROW EXECUTE FUNCTION {function}()",
        ]
        if self._has_constant_default:
            statements.append(f"{self._alter} SET DEFAULT {self._default}")
        return statements + [f"{self._alter} SET NOT NULL"] * self.rules.not_null

    def retire(self) -> list[str]:
        """What precedes the drop. Until now the old column's default has served both."""
        name, function = self._names
        statements = [
            f"DROP TRIGGER IF EXISTS {name} ON {self._table}",
            f"DROP FUNCTION IF EXISTS {function}()",
        ]
        if self._default and not self._has_constant_default:
            statements.append(f"{self._alter} SET DEFAULT {self._default}")
        if self.rules.owns_sequence and (sequence := _SEQUENCE.fullmatch(self.rules.default)):
            owner = f"{self._table}.{_SPELLING.name(self.promise.successor)}"
            statements.append(f"""ALTER SEQUENCE {sequence[1].replace("''", "'")} OWNED BY {owner}""")
        return statements

    @property
    def _table(self) -> str:
        return _SPELLING.table(self.promise.table)

    @property
    def _alter(self) -> str:
        return f"ALTER TABLE {self._table} ALTER COLUMN {_SPELLING.name(self.promise.successor)}"

    @property
    def _names(self) -> tuple[str, str]:
        """Postgres fires triggers by name. This one comes last, to see what the others have set."""
        schema, _, table = self.promise.table.rpartition(".")
        function = _fitted(f"sync_{table}_{self.promise.successor}")
        trigger = _fitted(f"zz_sync_{self.promise.successor}")
        return _SPELLING.name(trigger), _SPELLING.table(f"{schema}.{function}" if schema else function)

    @property
    def _has_constant_default(self) -> bool:
        return bool(self._default and _CONSTANT.fullmatch(self.rules.default))

    @property
    def _default(self) -> str:
        """The old default as a new value. There is none if the successor depends on other columns."""
        tree = sqlglot.parse_one(self.promise.expression or quote(self.promise.column), "duckdb")
        if not self.rules.default or not all(
            same(c.name, self.promise.column) for c in tree.find_all(exp.Column)
        ):
            return ""
        old = f"CAST({self.rules.default} AS {self.rules.type})"
        value = tree.transform(lambda node: exp.var(old) if isinstance(node, exp.Column) else node)
        return f"CAST({value.sql('postgres')} AS {self.type})"

    def _body(self) -> str:
        old, new = (_SPELLING.name(name) for name in (self.promise.column, self.promise.successor))
        now = f"CAST({self.forward('NEW')} AS {self.type})"
        unwritten = self._default if self._has_constant_default else "NULL"
        back = f"CAST({self._backward()} AS {self.rules.type or _SPELLING.type(self.old_type)})"
        message = (
            f"Until it is retired, {self.promise.subject} must be able to hold this {self.promise.successor}"
        )
        # A float that was worked out otherwise may differ in its last bits.
        is_float = self.promise.type.upper() in ("DOUBLE", "FLOAT")
        misfit = self._differs(f"NEW.{new}", now) + (
            f" AND NOT coalesce(abs(NEW.{new} - {now}) <= 1e-6 * abs(NEW.{new}), false)" if is_float else ""
        )
        code = f"""
BEGIN
    IF {self._differs(f"NEW.{new}", now)} THEN
        IF (TG_OP = 'INSERT' AND {self._differs(f"NEW.{new}", unwritten)})
            OR (TG_OP = 'UPDATE' AND {self._differs(f"NEW.{new}", f"OLD.{new}")})
        THEN
            NEW.{old} := {back};
            IF {misfit} THEN
                RAISE EXCEPTION USING MESSAGE = {literal(message)};
            END IF;
        END IF;
        NEW.{new} := {now};
    END IF;
    RETURN NEW;
END
"""
        mark = "$$" if "$$" not in code else f"$sync_{hashlib.sha256(code.encode()).hexdigest()[:8]}$"
        return f"{mark}{code}{mark}"

    def _differs(self, one: str, other: str) -> str:
        if other == "NULL":
            return f"{one} IS NOT NULL"
        if self.type.lower() in ("json", "xml", "point", "polygon"):  # These have no equality.
            return f"CAST({one} AS text) IS DISTINCT FROM CAST({other} AS text)"
        return f"{one} IS DISTINCT FROM {other}"

    def _backward(self) -> str:
        """The old column's value, from the successor's. The trigger refuses a write for which it is wrong."""
        new = quote(self.promise.successor)
        factor = next((e.factor for e in self.effects if e.kind is EffectKind.RESCALED and e.factor), None)
        if factor:
            back = scaled(f"CAST({new} AS DECIMAL(38, 12))" if abs(factor) > 1 else new, 1 / factor)
            return _over(back, "NEW")
        cases = " ".join(f"WHEN {literal(now)} THEN {literal(was)}" for was, now in self._labels())
        text = f"CAST({new} AS VARCHAR)"
        return _over(f"CASE {text} {cases} ELSE {text} END" if cases else new, "NEW")

    def _labels(self) -> list[tuple[str, str]]:
        """The pairs of `WHEN column = 'old' THEN 'new'` in the expression."""
        tree = sqlglot.parse_one(self.promise.expression or "NULL", "duckdb")
        pairs = []
        for branch in tree.find_all(exp.If):
            was, now = branch.this.unnest(), branch.args["true"].unnest()
            if isinstance(was, exp.EQ) and same(was.this.name, self.promise.column):
                was = was.expression
            if was.is_string and now.is_string:
                pairs.append((was.name, now.name))
        return pairs


def backfill(table: str, columns: Sequence[SyncedColumn], rules: TableRules) -> list[str]:
    """Add and fill the successors of one table. Its own triggers would take that for a change of each row."""
    name = _SPELLING.table(table)
    successors = [(_SPELLING.name(column.promise.successor), column) for column in columns]
    values = ", ".join(f"{successor} = CAST({c.forward()} AS {c.type})" for successor, c in successors)
    triggers = {_SPELLING.name(trigger): always for trigger, always in rules.triggers.items()}
    return [
        *(f"ALTER TABLE {name} ADD COLUMN {successor} {column.type}" for successor, column in successors),
        *(f"ALTER TABLE {name} DISABLE TRIGGER {trigger}" for trigger in triggers),
        f"UPDATE {name} SET {values}",
        *(f"ALTER TABLE {name} ENABLE {'ALWAYS ' * always}TRIGGER {t}" for t, always in triggers.items()),
    ]


def _over(expression: str, row: str) -> str:
    """A DuckDB expression in Postgres's spelling, with each column taken from the trigger's `row`."""
    spelt = _SPELLING.value(expression)
    if not row:
        return spelt
    tree = sqlglot.parse_one(spelt, "postgres")
    return tree.transform(
        lambda node: exp.column(node.this, table=row) if isinstance(node, exp.Column) else node
    ).sql("postgres")


def _fitted(name: str) -> str:
    """Postgres would cut a long name, and two of them might then be one."""
    if len(name.encode()) <= _NAME_BYTES:
        return name
    start = name.encode()[: _NAME_BYTES - 9].decode(errors="ignore")
    return f"{start}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"
