"""Materialized views that a migration fills anew, or reads.

A rehearsal computes such a view from its query, before and after, so that only the migration's own effect
shows. If the source's stored rows lag behind the query, filling it moves the reports by that lag as well,
and what a migration writes from it is not what the rehearsal wrote.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress

from contract_court.blind_spots import BlindSpot, BlindSpotKind
from contract_court.engines.postgres.catalog import CatalogRelation
from contract_court.engines.postgres.rehearsal import Migrated
from contract_court.engines.postgres.sandbox import PostgresSandbox
from contract_court.engines.protocol import Failure
from contract_court.errors import CourtError
from contract_court.migrations.change import Untranslated
from contract_court.simulation.postgres_mentions import Mentions
from contract_court.simulation.postgres_writes import Naming, kept_tables
from contract_court.sql.relations import Relation


def of_refreshes(
    sandbox: PostgresSandbox, done: Migrated, relation: Naming, read: Collection[Relation]
) -> Iterator[Untranslated]:
    """The blind spots of the views in `read` that lag or are left without data."""
    for oid, is_populated in done.refilled.items():
        name = done.after.catalog.relations[oid].name
        view, original = relation(name), sandbox.original.catalog.by_name.get(name)
        if view not in read:
            continue
        if not is_populated:
            reason = f"It leaves the materialized view {view} without data, so reading it fails."
            remedy = "End the migration with a refresh of the view."
        elif original and original.kind == "m" and not _is_current(sandbox, original):
            reason = f"It refreshes the materialized view {view}, whose stored rows lag behind its query."
            remedy = "Refresh the view in the source first. If catching up is wanted, waive it."
        else:
            continue
        blind_spot = BlindSpot(BlindSpotKind.MATERIALIZED_VIEW, str(view), reason, remedy)
        yield Untranslated(blind_spot, frozenset({view}))


def of_lagging_reads(
    sandbox: PostgresSandbox, done: Migrated, found: Mentions, relation: Naming
) -> Iterator[Untranslated]:
    """The blind spots on what a migration writes, if it reads a view that lags and doesn't refresh it."""
    old, new = done.before.catalog.relations, done.after.catalog.relations
    tables = {relation(old[oid].name) for oid in found.row_writes}
    tables.update(relation(new[oid].name) for oid in done.changed - old.keys())
    columns = {(relation(old[oid].name), name) for oid, name in found.value_writes}
    for was, now in kept_tables(done):
        numbers = {each.name: each.number for each in was.attributes}
        replaced = (a.name for a in now.attributes if numbers.get(a.name, a.number) != a.number)
        columns.update((relation(was.name), name) for name in replaced)
    for oid in sorted(done.touched - done.refilled.keys()) if tables or columns else ():
        original = sandbox.original.catalog.relations.get(oid)
        if original and original.kind == "m" and not _is_current(sandbox, original):
            view = relation(original.name)
            reason = f"It reads the materialized view {view}, whose stored rows lag behind its query."
            remedy = "Refresh the view in the source first, or at the start of the migration."
            blind_spot = BlindSpot(BlindSpotKind.MATERIALIZED_VIEW, str(view), reason, remedy)
            yield Untranslated(blind_spot, frozenset(tables), frozenset(columns))


def _is_current(sandbox: PostgresSandbox, view: CatalogRelation) -> bool:
    with suppress(CourtError):
        (stored,) = sandbox.load([sandbox.relation(view.name)]).values()
        diff = sandbox.compare(stored, sandbox.table(sandbox.original, view), brief=True)
        return not isinstance(diff, Failure) and not diff.changed
    return False
