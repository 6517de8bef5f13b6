"""The deployed manifest as if it had been compiled here and now, so that only real edits differ."""

import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from contract_court.project.graph import Model
from contract_court.project.macros import Macros
from contract_court.project.manifest import Manifest
from contract_court.project.names import PART, name_parts, relation_named
from contract_court.project.nodes import Node
from contract_court.project.step_config import storage_of
from contract_court.project.steps import IncrementalStep, NextRunStep, UnknownStep
from contract_court.sql.relations import Relation

_QUALIFIED = re.compile(rf"(?<![\w\"`]){PART}\.{PART}(?:\.{PART})?")
_MOMENT = re.compile(
    r"(?<![\d.])(20\d\d)[-/]?(\d\d)[-/]?(\d\d)(?:[ T_]?(\d\d):?(\d\d)(?::?(\d\d)(?:\.\d+)?)?)?(?!\d)"
)
_COMPILE_TIME = timedelta(minutes=10)


def relocations(deployed: Manifest, current: Manifest) -> dict[Relation, Relation]:
    """Where each of the deployed manifest's relations is in the current environment.

    A source keeps its name, and its schema unless the models' schemas moved in the same way:
    a pull request that points a source elsewhere must still find the old table in its baseline.
    So does a stored table that the pull request leaves behind, as its history doesn't move with the model.
    """
    pairs = [(node, current.nodes[key]) for key, node in deployed.nodes.items() if key in current.nodes]
    pairs = [(old, new) for old, new in pairs if not _is_left_behind(old, new)]
    built = [(old.relation, new.relation) for old, new in pairs if old.is_model or old.kind == "seed"]
    schemas = {(old.key[1], new.key[1]) for old, new in built}
    moves = {old.relation: new.relation for old, new in pairs if old.is_model}
    for old, new in pairs:
        if old.kind in ("seed", "source"):
            follows = old.kind == "seed" or (old.relation.key[1], new.relation.key[1]) in schemas
            schema = new.relation.schema if follows else old.relation.schema
            moves.setdefault(old.relation, Relation(new.relation.database, schema, old.relation.name))
    return moves


def _is_left_behind(old: Node, new: Node) -> bool:
    return old.materialized in ("incremental", "snapshot") and old.placement != new.placement


class Rebase:
    def __init__(self, deployed: Manifest, current: Manifest) -> None:
        self._deployed = deployed
        self._current = current
        self._macros = Macros(deployed)
        self._current_macros = Macros(current)
        self._moves = relocations(deployed, current)
        self._databases = {old.key[0]: new.database for old, new in self._moves.items()}
        self._has_moved = any(old != new for old, new in self._moves.items())

    def relation(self, relation: Relation) -> Relation:
        database = self._databases.get(relation.key[0], relation.database)
        return self._moves.get(relation) or replace(relation, database=database)

    def sql(self, sql: str) -> str:
        """With every relation under its current name, also inside strings, where `{{ this }}` may be."""
        return _QUALIFIED.sub(self._respelt, sql) if self._has_moved else sql

    def model(self, model: Model, current: Mapping[str, Model]) -> Model:
        sql = self.sql(model.sql)
        twin = current.get(model.id)
        if twin is not None and sql != twin.sql:
            sql = self._with_current_clock(model, sql, twin.sql)
        return replace(
            model,
            sql=sql,
            step=self._step(model, twin),
            relation=self.relation(model.relation),
            deployed_as=model.relation,
            inputs=tuple(self.relation(relation) for relation in model.inputs),
        )

    def _step(self, model: Model, twin: Model | None) -> NextRunStep | None:
        step = model.step
        if step is None:
            return None
        if twin and isinstance(step, UnknownStep) and twin.raw_sql == model.raw_sql:
            is_stored_alike = step.storage == storage_of(self._current.nodes[twin.id], self._current_macros)
            return twin.step if is_stored_alike else step
        sql = self.sql(step.sql)
        if twin and twin.step and sql != twin.step.sql:
            sql = self._with_current_clock(model, sql, twin.step.sql)
        if isinstance(step, IncrementalStep):
            batches = step.microbatch
            filters = {self.relation(r): time for r, time in batches.filters.items()} if batches else {}
            predicates = tuple(map(self.sql, step.predicates))
            step = replace(
                step, predicates=predicates, microbatch=batches and replace(batches, filters=filters)
            )
        return replace(step, sql=sql)

    def _respelt(self, name: re.Match[str]) -> str:
        parts = name_parts(name[0])
        old = relation_named(parts)
        new = self.relation(old) if len(parts) == 3 or old in self._moves else old
        if new == old:
            return name[0]
        is_plain = name[0][0] not in '"`' and all(part.isidentifier() for part in new.parts)
        return ".".join(new.parts) if is_plain else new.sql("`" if name[0][0] == "`" else '"')

    def _with_current_clock(self, model: Model, sql: str, current_sql: str) -> str:
        """With the current run's id and start wherever the deployed run wrote its own."""
        if self._deployed.invocation_id and self._current.invocation_id:
            sql = sql.replace(self._deployed.invocation_id, self._current.invocation_id)
        then, now = self._deployed.started, self._current.started
        if then is None or now is None or not _MOMENT.search(sql) or not self._reads_clock(model.id, set()):
            return sql
        candidates = [found for found in _MOMENT.finditer(current_sql) if found[0] not in sql]

        def current_spelling(old: re.Match[str]) -> str:
            if old[0] in current_sql or old[0] in model.raw_sql:
                return old[0]
            errors = {new[0]: _drift(old, new, then, now) for new in candidates if len(new[0]) == len(old[0])}
            near = {text: error for text, error in errors.items() if error is not None}
            return min(near, key=near.__getitem__, default=old[0])

        return _MOMENT.sub(current_spelling, sql)

    def _reads_clock(self, node_id: str, seen: set[str]) -> bool:
        node = self._deployed.nodes.get(node_id)
        if node is None:  # A SQL file or an exposure, which dbt doesn't compile.
            return False
        seen.add(node_id)
        inlined = [parent.id for parent in self._deployed.parents_of(node) if parent.is_ephemeral]
        return self._macros.reads_clock(node) or any(
            self._reads_clock(parent, seen) for parent in inlined if parent not in seen
        )


def _drift(old: re.Match[str], new: re.Match[str], then: datetime, now: datetime) -> timedelta | None:
    """How far a literal's move is from the clock's own; None if the clock can't explain it."""
    try:
        before, after = (
            datetime(*(int(part or 0) for part in found.groups()), tzinfo=UTC)  # type: ignore[misc, arg-type]
            for found in (old, new)
        )
    except ValueError:
        return None
    moved, gap = after - before, now - then
    if moved == now.date() - then.date():
        return timedelta()
    # A date in another time zone may turn a day before or after the date in UTC does.
    is_date = before.time() == after.time()
    allowed = min(timedelta(days=1), abs(gap)) if is_date else _COMPILE_TIME
    return abs(moved - gap) if abs(moved - gap) < allowed else None
