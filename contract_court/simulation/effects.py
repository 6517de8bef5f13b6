"""What a migration did to the source, observed by comparing the tables before and after it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice, product

from contract_court.blind_spots import BlindSpot
from contract_court.engines.differences import ColumnDiff, TableDiff
from contract_court.engines.protocol import Failure
from contract_court.errors import MigrationError
from contract_court.migrations.change import Script, Successor
from contract_court.simulation.deltas import Causes, Delta, TableState, delta_of
from contract_court.simulation.kept_values import kept_columns
from contract_court.simulation.query_runner import QueryRunner
from contract_court.simulation.relabelling import relabelling
from contract_court.simulation.results import Effect, EffectKind
from contract_court.sql.dialects import traits
from contract_court.sql.relations import Relation, Table, literal

_MOST_GUESSES = 16


@dataclass(frozen=True)
class MigratedSource:
    """The source tables that the migration may have touched.

    `moved` holds a renamed table again, under its old name. `functions` are the stored functions that
    it may have changed, by name. `sorts_otherwise` is the script's.
    """

    effects: tuple[Effect, ...] = ()
    states: Mapping[Relation, TableState] = field(default_factory=dict)
    moved: Mapping[Relation, TableState] = field(default_factory=dict)
    diffs: Mapping[Relation, TableDiff] = field(default_factory=dict)
    functions: Mapping[str, BlindSpot] = field(default_factory=dict)
    sorts_otherwise: bool = False

    @property
    def renames_anything(self) -> bool:
        return bool(self.moved) or any(state.renames for state in self.states.values())


def observe(
    runner: QueryRunner, script: Script, before: Mapping[Relation, Table], after: Mapping[Relation, Table]
) -> MigratedSource:
    effects: list[Effect] = []
    states: dict[Relation, TableState] = {}
    moved: dict[Relation, TableState] = {}
    diffs = {}
    for relation in sorted(script.writes, key=lambda relation: relation.key):
        whole = Delta(rows=frozenset({str(relation)}), order=frozenset({str(relation)}))
        if relation not in before:
            if relation in after:
                states[relation] = TableState(after[relation], whole)
            continue
        now = relation if relation in after else script.table_renames.get(relation)
        if now != relation:
            states[relation] = TableState(None, whole)
        if now is None or now not in after:
            effects.append(Effect(EffectKind.TABLE_DROPPED, str(relation), lossless=False))
            continue
        if now != relation:
            effects.append(Effect(EffectKind.TABLE_RENAMED, str(relation), new_name=str(now)))
        observer = _TableObserver(runner, script, relation, before[relation], after[now])
        found, diffs[relation], (states if now == relation else moved)[relation] = observer.observe()
        effects += found
    return MigratedSource(tuple(effects), states, moved, diffs, sorts_otherwise=script.sorts_otherwise)


class _TableObserver:
    """Compares one table with its migrated copy."""

    def __init__(
        self, runner: QueryRunner, script: Script, relation: Relation, before: Table, after: Table
    ) -> None:
        self._runner = runner
        self._sql = "\n".join(statement.sql for statement in script.statements)
        self._relation = relation
        self._before = before
        self._after = after
        self._hints = [
            hint
            for hint in script.successors
            if hint.table == relation and before.column(hint.old) and after.column(hint.new)
        ]

    def observe(self) -> tuple[list[Effect], TableDiff, TableState]:
        renames = self._recased() | self._hinted_renames()
        renames |= self._evident_renames(renames)
        diff = self._compare(renames)
        effects = [*self._column_effects(diff, renames), *self._added(diff), *self._row_effects()]
        return effects, diff, self._state(diff, renames, effects)

    def _compare(self, renames: Mapping[str, str]) -> TableDiff:
        diff = self._runner.compare(self._before, self._after, renames)
        if isinstance(diff, Failure):
            raise MigrationError(
                f"{self._relation} could not be compared with its migrated copy: {diff.message}",
                remedy="Raise memory_limit or query_seconds, or try --sample.",
            )
        return diff

    def _recased(self) -> dict[str, str]:
        if not traits(self._runner.dialect).case_sensitive_names:
            return {}
        pairs = ((column.name, self._after.column(column.name)) for column in self._before.columns)
        return {name: now.name for name, now in pairs if now and now.name != name}

    def _hinted_renames(self) -> dict[str, str]:
        """The hints whose old name was given up, or handed on to another renamed column, as in a swap."""
        in_place = {hint.old.lower() for hint in self._hints if hint.old.lower() == hint.new.lower()}
        pairs = {
            hint.old.lower(): hint.new.lower() for hint in self._hints if hint.old.lower() not in in_place
        }
        while doubtful := [
            old
            for old, new in pairs.items()
            if (self._after.column(old) and old not in pairs.values())
            or (self._before.column(new) and new not in pairs)
            or list(pairs.values()).count(new) > 1
        ]:
            pairs = {old: new for old, new in pairs.items() if old not in doubtful}
        new_names = {column.name.lower(): column.name for column in self._after.columns}
        return {
            c.name: new_names[pairs[c.name.lower()]] for c in self._before.columns if c.name.lower() in pairs
        }

    def _evident_renames(self, renames: Mapping[str, str]) -> dict[str, str]:
        """A column that went, and a new one with its values or a multiple of them, whatever the SQL said."""
        found: dict[str, str] = {}
        diff = self._compare(renames)
        if not diff.rows_before or diff.rows_before != diff.rows_after:
            return found
        for old, new in islice(product(diff.missing, diff.added), _MOST_GUESSES):
            if old not in found and new not in found.values():
                moved = _named(self._compare({**renames, old: new}), old)
                if moved is None or moved.factor:
                    found[old] = new
        return found

    def _hint(self, new: str) -> Successor | None:
        return next((hint for hint in self._hints if hint.new.lower() == new.lower()), None)

    def _column_effects(self, diff: TableDiff, renames: Mapping[str, str]) -> Iterator[Effect]:
        rewritten = self._rewritten(diff, renames)
        for column in self._before.columns:
            about = Effect(
                EffectKind.DROPPED, str(self._relation), column.name, old_type=column.declared_type
            )
            if column.name in diff.missing:
                yield replace(about, lossless=False)
                continue
            successor = self._after.column(renames.get(column.name, column.name))
            assert successor is not None
            hint = self._hint(successor.name)
            about = replace(
                about, new_type=successor.declared_type, expression=(hint and hint.expression) or None
            )
            # An engine may tell apart two types that have one name in DuckDB.
            if retype := next((each for each in diff.retyped if each.name == column.name), None):
                about = replace(about, old_type=retype.before, new_type=retype.after)
            moved = rewritten.get(column.name)
            if moved and not moved.factor and self._is_relabelled(column.name, successor.name):
                about = replace(about, relabelled=True)
            lossless = moved is None or (moved.factor is not None and not moved.rounded) or about.relabelled
            if column.name in renames:
                yield replace(about, kind=EffectKind.RENAMED, new_name=successor.name)
            if retype:
                yield replace(about, kind=EffectKind.RETYPED, lossless=lossless)
            if moved:
                kind = EffectKind.RESCALED if moved.factor else EffectKind.REWRITTEN
                yield replace(about, kind=kind, factor=moved.factor, lossless=lossless)

    def _rewritten(self, diff: TableDiff, renames: Mapping[str, str]) -> dict[str, ColumnDiff]:
        """The columns that differ by more than the rows that were added or removed."""
        kept: set[str] = set()
        if diff.rows_before != diff.rows_after:
            successors = ((c.name, self._after.column(renames.get(c.name, c.name))) for c in diff.columns)
            names = {old: new.name for old, new in successors if new}
            kept = kept_columns(self._runner, self._before, self._after, names)
        return {column.name: column for column in diff.columns if column.name not in kept}

    def _is_relabelled(self, old: str, new: str) -> bool:
        """Only labels that the migration spells out count. Others may be any row's private values."""
        labels = relabelling(self._runner, self._before, self._after, old, new) if "'" in self._sql else ()
        return bool(labels) and all(literal(label) in self._sql for pair in labels for label in pair)

    def _added(self, diff: TableDiff) -> Iterator[Effect]:
        for column in self._after.columns:
            if column.name not in diff.added:
                continue
            effect = Effect(EffectKind.ADDED, str(self._relation), column.name, new_type=column.type)
            if (hint := self._hint(column.name)) and (old := self._before.column(hint.old)):
                moved = _named(self._compare({old.name: column.name}), old.name)
                effect = replace(
                    effect,
                    predecessor=old.name,
                    old_type=old.type,
                    expression=hint.expression,
                    factor=moved.factor if moved else None,
                    lossless=moved is None or (moved.factor is not None and not moved.rounded),
                )
            yield effect

    def _row_effects(self) -> Iterator[Effect]:
        if growth := self._after.rows - self._before.rows:
            kind = EffectKind.ROWS_ADDED if growth > 0 else EffectKind.ROWS_REMOVED
            yield Effect(kind, str(self._relation), rows=abs(growth), lossless=growth > 0)

    def _blame(self, column: str | None) -> Causes:
        return frozenset({f"{self._relation}.{column}" if column else str(self._relation)})

    def _state(self, diff: TableDiff, renames: Mapping[str, str], effects: list[Effect]) -> TableState:
        delta = delta_of(diff, self._before, self._after, self._blame)
        if delta.rows:
            rewritten = [e.column for e in effects if e.kind is EffectKind.REWRITTEN and e.column]
            delta = replace(delta, values={name.lower(): self._blame(name) for name in rewritten})
        shape = dict(delta.shape)
        for old, new in renames.items():
            for name in (old.lower(), new.lower()):
                shape[name] = shape.get(name, frozenset()) | self._blame(old)
        delta = replace(delta, shape=shape)
        return TableState(self._after if delta else self._before, delta, renames)


def _named(diff: TableDiff, name: str) -> ColumnDiff | None:
    return next((column for column in diff.columns if column.name == name), None)
