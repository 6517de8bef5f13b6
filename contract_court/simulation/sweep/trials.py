"""Every kind of change, tried on every source column against one baseline."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from itertools import zip_longest

from contract_court.engines.protocol import CachingSandbox, Failure
from contract_court.errors import CourtError
from contract_court.migrations.change import Change
from contract_court.migrations.read import change_from_sql
from contract_court.settings.schema import Settings
from contract_court.simulation.baseline import BaselineTables, build_baseline
from contract_court.simulation.blind_sources import with_blind_spots
from contract_court.simulation.effects import observe
from contract_court.simulation.measurement import blind_spots_of, each_once
from contract_court.simulation.next_run.build import NextBaseline, next_baseline, next_pass
from contract_court.simulation.next_run.places import stored_places
from contract_court.simulation.next_run.skipped import with_skipped
from contract_court.simulation.passes import run_pass
from contract_court.simulation.query_runner import QueryRunner
from contract_court.simulation.results import (
    Outcome,
    SkippedTrial,
    Status,
    Sweep,
    SweepTrial,
    Verdict,
    verdict_of,
)
from contract_court.simulation.selection import Selection, select_models
from contract_court.simulation.simulator import Simulator
from contract_court.simulation.source_catalog import SourceCatalog
from contract_court.simulation.sweep.journal import Journal
from contract_court.simulation.sweep.proposals import KINDS, Proposal, proposals_for
from contract_court.sql.relations import Relation, Table, matching


def sweep(simulator: Simulator, tables: Sequence[str] = ()) -> Sweep:
    """`tables` limits it to those sources, named as `table` or `schema.table`."""
    sample = simulator.settings.sampled_share
    with simulator.open_sandbox(brief=True) as (runner, source):
        chosen, skipped = _choose(simulator, source, tables)
        selection = select_models(source.with_function_reads(simulator.project), None, source.catalog, chosen)
        needed, stored = selection.sources | set(chosen), set(stored_places(source.catalog, selection))
        loaded = source.load(needed | stored, sample)
        source.seal()
        simulator.progress(f"Building the baseline: {len(selection.baseline)} models")
        baseline = build_baseline(
            runner, selection, {r: loaded[r] for r in needed & loaded.keys()}, simulator.cache(runner)
        )
        next_run = next_baseline(
            runner, selection, baseline, {r: loaded[r] for r in stored}, simulator.instant
        )
        journal = _journal(simulator, runner, selection, loaded)
        by_table = [list(proposals_for(relation, loaded[relation])) for relation in chosen]
        # Trials on one table wait for each other, so neighbours in the queue come from different tables.
        proposed = [each for row in zip_longest(*by_table) for each in row if each]
        skipped += [each for each in proposed if isinstance(each, SkippedTrial)]
        proposals = [each for each in proposed if isinstance(each, Proposal)]
        earlier = journal.read()
        trials = [earlier[proposal.key] for proposal in proposals if proposal.key in earlier]
        resumed = len(trials)
        selections = {r: replace(selection, reached=tuple(selection.project.downstream([r]))) for r in chosen}
        results = runner.map(
            lambda proposal: _try(
                runner, selections[proposal.relation], baseline, next_run, proposal, simulator.settings
            ),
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
        return Sweep(
            ranked,
            tuple(skipped),
            tuple(unread),
            resumed,
            runner.sandbox.engine,
            sample,
            blind_spots=each_once(spot for trial in ranked for spot in trial.blind_spots),
            measured_tables=tuple(sorted(map(str, loaded))),
            dialect=simulator.project.dialect,
        )


def trial_change(trial: SweepTrial) -> Change:
    return change_from_sql(f"{trial.kind}_{trial.table}_{trial.column}", trial.sql)


def _choose(
    simulator: Simulator, source: SourceCatalog, names: Sequence[str]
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
    simulator: Simulator, runner: QueryRunner, selection: Selection, loaded: Mapping[Relation, Table]
) -> Journal:
    if not simulator.settings.cache:
        return Journal(None)
    sandbox = runner.sandbox
    fingerprint = sandbox.fingerprint if isinstance(sandbox, CachingSandbox) else lambda _: None
    facts = (
        sandbox.engine,
        simulator.settings.data,
        replace(
            simulator.session, instant=simulator.instant.replace(hour=0, minute=0, second=0, microsecond=0)
        ),
        sorted(
            (m.id, m.sql, m.is_report, m.obstacle, m.introspects, repr(m.step)) for m in selection.baseline
        ),
        sorted(
            (m.id, m.stored_bodies, [each.violations for each in m.requirements]) for m in selection.baseline
        ),
        sorted((test.id, test.sql) for test in selection.tests),
        [(relation.key, table.columns, table.rows, fingerprint(table)) for relation, table in loaded.items()],
    )
    return Journal(
        simulator.settings.cache_dir / f"sweep-{hashlib.sha256(repr(facts).encode()).hexdigest()[:32]}.jsonl"
    )


def _try(
    runner: QueryRunner,
    selection: Selection,
    baseline: BaselineTables,
    next_run: NextBaseline,
    proposal: Proposal,
    settings: Settings,
) -> SweepTrial | SkippedTrial:
    relation = proposal.relation
    before = baseline.tables[relation]
    with runner.aside() as trial_runner:
        after = trial_runner.derive(lambda name: f"SELECT {proposal.select_list(before)} FROM {name}", before)
        if isinstance(after, Failure):
            return SkippedTrial(*proposal.key, f"It cannot be applied: {after.message}")
        migrated = observe(trial_runner, proposal.script, {relation: before}, {relation: after})
        migrated = with_blind_spots(
            migrated, proposal.script, {relation: before}, selection.project, runner.sandbox.dialect, settings
        )
        broken = run_pass(trial_runner, selection, baseline, migrated, patched=False)
        passes = [broken.outcomes, with_skipped(next_pass(next_run, broken))]
        if migrated.renames_anything:
            passes.append(run_pass(trial_runner, selection, baseline, migrated, patched=True).outcomes)

    reports = [model.name for model in selection.reached if model.is_report]

    def having(status: Status, among: Sequence[Mapping[str, Outcome]]) -> tuple[str, ...]:
        return tuple(sorted(name for name in reports if any(each[name].status is status for each in among)))

    return SweepTrial(
        *proposal.key,
        verdict_of([(m.is_report, each[m.name].status) for m in selection.reached for each in passes]),
        proposal.sql,
        broken=having(Status.BROKEN, passes[:2]),
        changed=having(Status.CHANGED, passes),
        unmeasured=having(Status.UNMEASURED, passes),
        blind_spots=blind_spots_of((name, each[name]) for name in reports for each in passes),
    )


def _harm(trial: SweepTrial) -> tuple[int, int, int, str, str, str]:
    """Most reports first; among equals, silent change before a crash."""
    hit, rank = len({*trial.broken, *trial.changed}), list(Verdict).index(trial.verdict)
    return -hit, -len(trial.changed), rank, trial.table, trial.column, trial.kind
