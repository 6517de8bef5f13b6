"""The application's names as the warehouse has them, and back."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from contract_court.landing.columns import find_column
from contract_court.landing.loaders import Loader
from contract_court.migrations.change import Script, Successor, Untranslated
from contract_court.simulation.deltas import Causes, Delta, TableState
from contract_court.simulation.results import Effect, EffectKind
from contract_court.sql.relations import Column, Relation


@dataclass(frozen=True)
class LandedNames:
    """`tables` are those whose copy a model reads, and `columns` the copies', where they are needed."""

    loader: Loader
    tables: Mapping[Relation, Relation]
    columns: Mapping[Relation, tuple[Column, ...]]

    def column(self, table: Relation, name: str) -> str:
        found = find_column(name, self.columns.get(self.tables[table], ()), self.loader)
        return found.name if found else self.loader.spelt(name)

    def _table(self, name: str) -> Relation | None:
        return next((table for table in self.tables if str(table) == name), None)

    def _tables(self, tables: Iterable[Relation]) -> frozenset[Relation]:
        return frozenset(self.tables[table] for table in tables if table in self.tables)

    def _columns(self, columns: Iterable[tuple[Relation, str]]) -> frozenset[tuple[Relation, str]]:
        return frozenset((self.tables[t], self.column(t, name)) for t, name in columns if t in self.tables)

    def script(
        self, script: Script, effects: Iterable[Effect], renamed: Mapping[Relation, Relation]
    ) -> Script:
        """What the migration touches in the warehouse. `renamed` are the copies of renamed tables."""
        seen = (
            Successor(table, effect.column, effect.new_name)
            for effect in effects
            if (table := self._table(effect.table)) and effect.column and effect.new_name
        )
        hints = {(hint.table, hint.old, hint.new): hint for hint in (*seen, *script.successors)}
        parts = (
            Untranslated(
                part.blind_spot,
                self._tables(self.tables if part.everything else part.tables),
                self._columns(part.columns),
            )
            for part in script.untranslated
        )
        return Script(
            statements=script.statements,
            writes=self._tables(script.writes) | frozenset(renamed.values()),
            successors=tuple(
                Successor(self.tables[t], self.column(t, old), self.column(t, new), hint.expression)
                for (t, old, new), hint in hints.items()
                if t in self.tables
            ),
            table_renames=renamed,
            widenings=tuple(
                replace(each, table=self.tables[each.table], column=self.column(each.table, each.column))
                for each in script.widenings
                if each.table in self.tables
            ),
            notes=script.notes,
            untranslated=tuple(part for part in parts if part.tables or part.columns),
            future_risks=tuple(
                replace(
                    r, table=self.tables[r.table], columns=tuple(self.column(r.table, c) for c in r.columns)
                )
                for r in script.future_risks
                if r.table in self.tables
            ),
            value_writes=self._columns(script.value_writes),
            row_writes=self._tables(script.row_writes),
        )

    def effect(self, effect: Effect) -> Effect | None:
        """None for an effect on a table that no model reads."""
        table = self._table(effect.table)
        if table is None:
            return None
        column, new_name = (name and self.column(table, name) for name in (effect.column, effect.new_name))
        is_of_a_table = effect.kind is EffectKind.TABLE_RENAMED
        return replace(
            effect,
            table=str(self.tables[table]),
            column=column,
            new_name=effect.new_name if is_of_a_table else new_name,
        )

    def attributed(self, state: TableState, copy: Relation, effects: Iterable[Effect]) -> TableState:
        """The state of a landed table, with the application's `effects` as the causes of what differs."""
        table = next((each for each, landed in self.tables.items() if landed == copy), None)
        if table is None:
            return state
        own = [effect for effect in effects if effect.table == str(table) and effect.column]
        subjects = {self.column(table, e.new_name).lower(): e.subject for e in own if e.new_name}
        subjects |= {self.column(table, e.column or "").lower(): e.subject for e in own}

        def cause(subject: str) -> str:
            column = subject[len(str(copy)) + 1 :]
            is_of_the_rows = not column or self.loader.owns(column)
            return str(table) if is_of_the_rows else subjects.get(column.lower(), f"{table}.{column}")

        def causes(found: Causes) -> Causes:
            return frozenset(map(cause, found))

        def blamed(delta: Delta) -> Delta:
            values, types, shape = (
                {name: causes(why) for name, why in part.items()}
                for part in (delta.values, delta.types, delta.shape)
            )
            return Delta(values, types, shape, causes(delta.rows), causes(delta.order))

        blind = tuple(replace(each, reach=blamed(each.reach)) for each in state.blind)
        return replace(state, delta=blamed(state.delta), blind=blind)
