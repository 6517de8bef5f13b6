"""What a landing can't show: rows that are yet to come, and loads that may fail."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from contract_court.blind_spots import BlindSpot, BlindSpotKind
from contract_court.engines.pairing import is_numeric
from contract_court.landing.columns import open_type
from contract_court.landing.loaders import holding_both
from contract_court.landing.sync import Sync, SyncedTable
from contract_court.landing.transfer import derived
from contract_court.landing.written_rows import TableChange
from contract_court.migrations.change import Untranslated
from contract_court.sql.lexer import code_only
from contract_court.sql.relations import Relation, quote

_TRY_IT = "Try the migration and a sync on a copy, and waive it."
_NO_NOT_NULL = "Have the pipeline load its columns as nullable, as docs/landing.md shows, and measure again."


@dataclass(frozen=True)
class Doubts:
    """The blind spots of one table. `table` is the application's, and `landed` the warehouse's."""

    sync: Sync
    table: Relation
    landed: Relation

    def of_failure(self, message: str) -> Untranslated:
        reason = f"The change to {self.table} could not be carried over to {self.landed}: {message}."
        return self._whole(f"{reason} The loader may fail on it too.", _TRY_IT)

    def of_lost_table(self) -> Untranslated:
        reason = f"{self.sync.loader.title} keeps {self.landed}, and no later row will reach it."
        return self._whole(reason, "Move its readers off it first.")

    def of_sync(
        self, change: TableChange, done: SyncedTable, statements: Sequence[str]
    ) -> Iterator[Untranslated]:
        loader = self.sync.loader
        yield from self._of_columns(done)
        yield from self._of_required(done, statements)
        if not loader.keeps_columns:
            return
        lost = {pair.old.name for pair in change.pairs() if pair.old and (pair.is_renamed or not pair.new)}
        if change.keys and not lost.isdisjoint(change.keys[0]):
            reason = (
                f"The change takes away the key by which {loader.title} tells the rows of {self.table} apart."
            )
            yield self._whole(f"{reason} The sync may stop, or load them twice.", _TRY_IT)
        elif done.written.rows and any(mark.versions for mark, _ in loader.marks_in(done.before.columns)):
            reason = f"{self.landed} keeps each version of a row, and the new versions were not added."
            yield self._whole(reason, _TRY_IT)
        elif done.written.rows and not done.written.key and change.before and not self.sync.load.reloads:
            reason = (
                f"{self.table} has no key, so its rows were loaded anew, which {loader.title} may not do."
            )
            yield self._whole(reason, _TRY_IT)

    def _of_columns(self, done: SyncedTable) -> Iterator[Untranslated]:
        loader = self.sync.loader
        for column in done.columns:
            subject, pair = f"{self.landed}.{column.name}", column.pair
            if column.is_emptied:
                reason = (
                    f"{loader.title} keeps {subject}, and leaves it NULL in every row that it syncs later."
                )
                yield self._column(column.name, reason, "Move the models off that column first.")
            elif column.stored and pair and pair.new and pair.is_retyped and loader.keeps_columns:
                was, new = open_type(column.stored.type), loader.landed_type(open_type(pair.new.type))
                if loader.on_retype == "stays" and holding_both(was, new) != was:
                    reason = f"{loader.title} keeps {subject} as {was}, and may round or refuse a {new}."
                    yield self._column(column.name, reason, "Put the new type in a new column.")
                elif loader.on_retype == "widens" and was != column.type and not is_numeric(column.type):
                    reason = (
                        f"{loader.title} will convert {subject} from {was}, in a way that was not measured."
                    )
                    yield self._column(column.name, reason, _TRY_IT)

    def _of_required(self, done: SyncedTable, statements: Sequence[str]) -> Iterator[Untranslated]:
        load, failing = self.sync.load, []
        for column in done.columns:
            if column.name.lower() in load.required and (
                column.is_emptied or self._has_null(done, column.name)
            ):
                failing.append(f"{self.landed}.{column.name} is NOT NULL in the warehouse and would get NULL")
            new = column.pair.new if column.pair and load.copies_not_null and not column.stored else None
            if new and any(_declares_not_null(sql, new.name) for sql in statements):
                failing.append(f"it would add {column.name} to {self.landed} as NOT NULL, with no default")
        for why in failing:
            yield self._whole(f"{self.sync.loader.title}'s load may fail from then on: {why}.", _NO_NOT_NULL)

    def _has_null(self, done: SyncedTable, name: str) -> bool:
        test = f"{quote(name)} IS NULL"
        return bool(
            derived(self.sync.warehouse, lambda t: f"SELECT 1 AS n FROM {t} WHERE {test}", done.after).rows
        )

    def _whole(self, reason: str, remedy: str) -> Untranslated:
        spot = BlindSpot(BlindSpotKind.LOADER, str(self.landed), reason, remedy)
        return Untranslated(spot, frozenset({self.landed}))

    def _column(self, name: str, reason: str, remedy: str) -> Untranslated:
        spot = BlindSpot(BlindSpotKind.LOADER, f"{self.landed}.{name}", reason, remedy)
        return Untranslated(spot, columns=frozenset({(self.landed, name)}))


def _declares_not_null(sql: str, column: str) -> bool:
    """Whether a clause of an ALTER TABLE names the column and goes on to NOT NULL."""
    clause = (
        rf"(?is)\s*alter\b.*(?<![\w$]){re.escape(column)}(?![\w$])(?:[^,(]|\([^)]*\))*(?<!drop )not\s+null"
    )
    return re.match(clause, code_only(sql)) is not None
