"""Every kind of change, tried on every source column against one baseline."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from itertools import zip_longest

from contract_court.engines.protocol import Failure
from contract_court.engines.relations import Relation, Table, matching
from contract_court.errors import CourtError
from contract_court.migrations.change import Change
from contract_court.migrations.read import change_from_sql
from contract_court.simulation.baseline import Warehouse, build_baseline
from contract_court.simulation.effects import observe
from contract_court.simulation.journal import Journal
from contract_court.simulation.passes import Pass
from contract_court.simulation.proposals import KINDS, Proposal, proposals_for
from contract_court.simulation.results import SkippedTrial, Status, Sweep, SweepTrial, Verdict, verdict_of
from contract_court.simulation.scope import Scope, scope_of
from contract_court.simulation.simulator import Simulator
from contract_court.simulation.source import Source
from contract_court.simulation.workshop import Workshop


def sweep(simulator: Simulator, tables: Sequence[str] = ()) -> Sweep:
    """`tables` limits it to those sources, named as `table` or `schema.table`."""
    sample = simulator.settings.sampled_share
    with simulator.workshop(brief=True) as (workshop, source):
        chosen, skipped = _choose(simulator, source, tables)
        scope = scope_of(simulator.project, None, source.catalog, chosen, tests=False)
        loaded = source.load(scope.sources | set(chosen), sample)
        simulator.progress(f"Building the baseline: {len(scope.baseline)} models")
        warehouse = build_baseline(workshop, scope, loaded, simulator.cache(workshop))
        journal = _journal(simulator, workshop, scope, loaded)
        by_table = [list(proposals_for(relation, loaded[relation])) for relation in chosen]
        # Trials on one table wait for each other, so neighbours in the queue come from different tables.
        proposed = [each for row in zip_longest(*by_table) for each in row if each]
        skipped += [each for each in proposed if isinstance(each, SkippedTrial)]
        proposals = [each for each in proposed if isinstance(each, Proposal)]
        earlier = journal.read()
        trials = [earlier[proposal.key] for proposal in proposals if proposal.key in earlier]
        resumed = len(trials)
        scopes = {r: replace(scope, reached=tuple(scope.project.downstream([r]))) for r in chosen}
        results = workshop.map(
            lambda proposal: _try(workshop, scopes[proposal.relation], warehouse, proposal),
            [proposal for proposal in proposals if proposal.key not in earlier],
        )
        for number, result in enumerate(results, resumed + 1):
            simulator.progress(
                f"Trial {number} of {len(proposals)}: {result.kind} {result.table}.{result.column}"
            )
            if isinstance(result, SkippedTrial):
                skipped.append(result)
            else:
                trials.append(result)
                journal.add(result)
        journal.finish()
        skipped.sort(key=lambda each: (each.table, each.column))
        unread = sorted(
            f"{t.table}.{t.column}" for t in trials if t.kind == "drop" and t.verdict is Verdict.SAFE
        )
        ranked = tuple(sorted(trials, key=_harm))
        return Sweep(ranked, tuple(skipped), tuple(unread), resumed, workshop.sandbox.engine, sample)


def trial_change(trial: SweepTrial) -> Change:
    return change_from_sql(f"{trial.kind}_{trial.table}_{trial.column}", trial.sql)


def _choose(
    simulator: Simulator, source: Source, names: Sequence[str]
) -> tuple[list[Relation], list[SkippedTrial]]:
    project = simulator.project
    read = (
        relation
        for model in project.models.values()
        for relation in model.inputs
        if relation in source.catalog
    )
    known = [
        r
        for r in dict.fromkeys((*(s.relation for s in project.sources), *read))
        if r not in project.producers
    ]
    for name in names:
        if not matching(name.split("."), known):
            close = get_close_matches(name, [text for r in known for text in (str(r), r.name)], n=1)
            remedy = f"Did you mean {close[0]}?" if close else "Name a dbt source or seed, as schema.table."
            raise CourtError(f"The project has no source table {name}", remedy=remedy)
    wanted = dict.fromkeys(r for name in names for r in matching(name.split("."), known)) or known
    chosen, skipped = [], []
    for relation in sorted(wanted, key=lambda relation: relation.key):
        if relation not in source.catalog:
            skipped += [
                SkippedTrial(str(relation), "*", kind, "The source has no such table.") for kind in KINDS
            ]
        elif source.catalog[relation]:
            skipped += [
                SkippedTrial(str(relation), "*", kind, "It is a view, not a table.") for kind in KINDS
            ]
        else:
            chosen.append(relation)
    return chosen, skipped


def _journal(
    simulator: Simulator, workshop: Workshop, scope: Scope, loaded: Mapping[Relation, Table]
) -> Journal:
    if not simulator.settings.cache:
        return Journal(None)
    sandbox = workshop.sandbox
    facts = (
        sandbox.engine,
        replace(
            simulator.session, instant=simulator.instant.replace(hour=0, minute=0, second=0, microsecond=0)
        ),
        sorted((m.id, m.sql, m.is_report, m.obstacle, m.introspects) for m in scope.baseline),
        [
            (relation.key, table.columns, table.rows, sandbox.fingerprint(table))
            for relation, table in loaded.items()
        ],
    )
    return Journal(
        simulator.settings.cache_dir / f"sweep-{hashlib.sha256(repr(facts).encode()).hexdigest()[:32]}.jsonl"
    )


def _try(
    workshop: Workshop, scope: Scope, warehouse: Warehouse, proposal: Proposal
) -> SweepTrial | SkippedTrial:
    relation = proposal.relation
    before = warehouse.tables[relation]
    with workshop.aside() as bench:
        after = bench.derive(lambda name: f"SELECT {proposal.select_list(before)} FROM {name}", before)
        if isinstance(after, Failure):
            return SkippedTrial(*proposal.key, f"It cannot be applied: {after.message}")
        migrated = observe(bench, proposal.script, {relation: before}, {relation: after})
        passes = [Pass(bench, scope, warehouse, migrated, patched=False)]
        if migrated.renames_anything:
            passes.append(Pass(bench, scope, warehouse, migrated, patched=True))

    def reports(status: Status, among: Sequence[Pass]) -> tuple[str, ...]:
        names = (model.name for model in scope.reached if model.is_report)
        return tuple(
            sorted(name for name in names if any(done.outcomes[name].status is status for done in among))
        )

    statuses = [(m.is_report, done.outcomes[m.name].status) for m in scope.reached for done in passes]
    return SweepTrial(
        *proposal.key,
        verdict_of(statuses),
        proposal.sql,
        broken=reports(Status.BROKEN, passes[:1]),
        changed=reports(Status.CHANGED, passes),
        unmeasured=reports(Status.UNMEASURED, passes),
    )


def _harm(trial: SweepTrial) -> tuple[int, int, int, str, str, str]:
    """Most reports first; among equals, silent change before a crash."""
    hit, rank = len({*trial.broken, *trial.changed}), list(Verdict).index(trial.verdict)
    return -hit, -len(trial.changed), rank, trial.table, trial.column, trial.kind
