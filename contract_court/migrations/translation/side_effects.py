"""How far a write spreads in production: through triggers, the functions that they call, and foreign keys."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from contract_court.blind_spots import BlindSpotKind
from contract_court.engines.sources.schema_objects import ForeignKey, Trigger
from contract_court.migrations.translation import functions, views
from contract_court.migrations.translation.bodies import DDL, Body, read_body
from contract_court.migrations.translation.gaps import Reach
from contract_court.migrations.translation.state import TranslationState
from contract_court.sql.relations import Relation, matching


def reach_of(sql: str, state: TranslationState) -> Reach:
    """All that this SQL may write, by itself or through what it calls and fires."""
    spread = _Spread(state)
    spread.run(read_body(sql, state.dialect))
    return spread.reach


def reach_of_trigger(state: TranslationState, trigger: Trigger) -> Reach:
    spread = _Spread(state)
    for event in trigger.events:
        spread.fire(trigger, trigger.table, event)
    return spread.reach


def record_triggers(
    state: TranslationState, relation: Relation, event: str, columns: Collection[str]
) -> set[str]:
    """Add a gap for each trigger that the write fires. Gives the columns of the row that they set."""
    assigned: set[str] = set()
    for trigger in _fired(state, relation, event, columns):
        spread = _Spread(state)
        spread.fire(trigger, relation, event)
        assigned |= {name for table, name in spread.reach.columns if table == relation}
        state.add_gap(
            BlindSpotKind.TRIGGER,
            str(relation),
            f"This {event} fires the trigger {trigger.name} on {relation}, which was not run.",
            spread.reach,
        )
    return assigned


def record_cascade(state: TranslationState, key: ForeignKey, event: str) -> None:
    spread = _Spread(state)
    spread.cascade(key, event)
    state.add_gap(
        BlindSpotKind.CASCADE,
        str(key.child),
        f"This {event} of {key.parent} cascades to {key.child} by the foreign key {key.name}, "
        "which was not followed.",
        spread.reach,
    )


def cascading(
    state: TranslationState, relation: Relation, event: str, columns: Collection[str]
) -> list[ForeignKey]:
    """The source's foreign keys by which this write changes other rows. TRUNCATE CASCADE follows all."""
    related = family(state, relation)
    return [
        key
        for key in state.objects.foreign_keys
        if key.parent in related
        and (
            event == "TRUNCATE"
            or (event == "DELETE" and key.on_delete)
            or (event == "UPDATE" and key.on_update and _overlap(key.parent_key, columns))
        )
    ]


def family(state: TranslationState, relation: Relation) -> set[Relation]:
    """The table with its partitions or heirs, and the tables that it is part of. Siblings share no rows."""
    related = {relation}
    for pairs in (state.objects.parents, [(parent, child) for child, parent in state.objects.parents]):
        line = {relation}
        while more := {far for near, far in pairs if near in line} - line:
            line |= more
        related |= line
    return related


def _fired(
    state: TranslationState, relation: Relation, event: str, columns: Collection[str]
) -> list[Trigger]:
    related = family(state, relation)
    return [
        trigger
        for trigger in state.objects.triggers
        if trigger.enabled
        and trigger.table in related
        and event in trigger.events
        and (event != "UPDATE" or _overlap(trigger.columns, columns))
    ]


def _overlap(some: Collection[str], others: Collection[str]) -> bool:
    """No columns stands for any."""
    return not some or not others or not {*map(str.lower, some)}.isdisjoint(map(str.lower, others))


@dataclass
class _Spread:
    state: TranslationState
    reach: Reach = field(default_factory=Reach)
    _seen: set[object] = field(default_factory=set)

    def run(self, body: Body) -> None:
        self.reach.everything |= body.unbounded
        self.reach.functions |= body.redefines
        for write in body.writes:
            for relation in self._named(write.table):
                self.write(relation, write.event, write.columns)
        for name in body.calls:
            self.call(name, body)

    def call(self, name: str, caller: Body) -> None:
        objects = self.state.objects
        if name in objects.functions:
            if self._is_new(name):
                self.reach.everything |= name in objects.foreign_code
                self.run(read_body(objects.functions[name], self.state.dialect))
        elif name in caller.procedures and not objects.complete:
            self.reach.everything = True
        elif not objects.complete and not matching([name], self.state.names.relations):
            self.reach.everything |= functions.may_write(name, self.state.dialect)

    def write(self, relation: Relation, event: str, columns: frozenset[str] = frozenset()) -> None:
        if not self._is_new((relation, event, columns)):
            return
        self.reach.add(relation, columns)
        if event == DDL:
            return
        for table in views.tables_under(self.state, relation):
            self.write(table, event)
        for trigger in _fired(self.state, relation, event, columns):
            self.fire(trigger, relation, event)
        for key in cascading(self.state, relation, event, columns):
            self.cascade(key, event)

    def cascade(self, key: ForeignKey, event: str) -> None:
        if event == "TRUNCATE" or (event == "DELETE" and key.on_delete == "CASCADE"):
            self.write(key.child, event)
        else:
            self.write(key.child, "UPDATE", frozenset(map(str.lower, key.child_key)))

    def fire(self, trigger: Trigger, relation: Relation, event: str) -> None:
        objects = self.state.objects
        text = trigger.body or objects.functions.get(trigger.function)
        if text is None and not objects.complete:
            self.reach.everything = True
        elif not text:
            # A compiled function, such as moddatetime, sets columns of the row that fires it.
            self.reach.add(relation)
        else:
            body = read_body(text, self.state.dialect)
            self.reach.everything |= trigger.function in objects.foreign_code
            self.run(body)
            # Before a DELETE, returning OLD is what lets it go ahead.
            if trigger.before and body.replaces_row and (event != "DELETE" or "null" in body.words):
                self.reach.add(relation)
            elif trigger.before and body.sets and event in ("INSERT", "UPDATE"):
                self.reach.add(relation, body.sets)
                if event == "UPDATE":
                    self.write(relation, event, frozenset(body.sets))

    def _named(self, parts: tuple[str, ...]) -> Iterable[Relation]:
        """A body has no one search path, so a bare name stands for every table that has it."""
        source = self.state.names.source
        relations = {*self.state.names.relations, *source.unloaded}
        return matching(parts[-2:], relations) or matching(parts[-1:], relations)

    def _is_new(self, step: object) -> bool:
        is_new = step not in self._seen
        self._seen.add(step)
        return is_new
