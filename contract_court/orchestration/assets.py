"""The seven stages of a change, as assets on one dynamic partition set."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from typing import Any

import dagster as dg

from contract_court.contracts.results import GateResult, Settlement
from contract_court.errors import CourtError, MigrationError
from contract_court.negotiation.transcript import Talks
from contract_court.orchestration import launchpad, metadata, pages
from contract_court.orchestration.launchpad import TalksConfig
from contract_court.orchestration.names import Names
from contract_court.orchestration.redaction import shown, told
from contract_court.orchestration.resources import explained, project_state_of
from contract_court.simulation import pipeline
from contract_court.simulation.results import Baseline, Measurement, PassResult
from contract_court.simulation.run import SimulationRun

Context = dg.AssetExecutionContext
Decorator = Callable[[Callable[..., Any]], dg.AssetsDefinition]


def simulation_assets(
    names: Names, upstream: Sequence[dg.AssetKey], engine: str
) -> list[dg.AssetsDefinition]:
    def stage(name: str, *inputs: str, deps: Sequence[dg.AssetKey] = ()) -> Decorator:
        return _stage(names, name, {engine}, inputs, deps)

    @stage("baseline_warehouse", deps=upstream)
    def baseline_warehouse(context: Context) -> dg.Output[Baseline]:
        """The models that the change can reach, built in a sandbox on today's source data."""
        with _trial(context, names) as trial:
            baseline = pipeline.baseline(trial)
        return dg.Output(baseline, metadata=metadata.of_baseline(shown(baseline)))

    @stage("broken_pass", deps=[names.key("baseline_warehouse")])
    def broken_pass(context: Context) -> dg.Output[PassResult]:
        """The models as they stand, built on the migrated data."""
        with _trial(context, names) as trial:
            result = pipeline.broken_pass(trial)
        return dg.Output(result, metadata=metadata.of_pass(shown(result)))

    @stage("patched_pass", deps=[names.key("broken_pass")])
    def patched_pass(context: Context) -> dg.Output[PassResult]:
        """The same after a hurried fix: references follow each rename, and nothing else changes."""
        with _trial(context, names) as trial:
            result = pipeline.patched_pass(trial)
        return dg.Output(result, metadata=metadata.of_pass(shown(result)))

    @stage("mart_diff", "baseline_warehouse", "broken_pass", "patched_pass")
    def mart_diff(
        context: Context, baseline_warehouse: Baseline, broken_pass: PassResult, patched_pass: PassResult
    ) -> dg.Output[Measurement]:
        """The verdict: which reports crash, which numbers move, and the remedy that restores them."""
        with _trial(context, names) as trial:
            measurement = pipeline.verdict(trial, baseline_warehouse, broken_pass, patched_pass)
            project = project_state_of(context, names)
            project.close_trials()
            page = pages.write_case(project, measurement)
        return dg.Output(measurement, metadata=metadata.of_measurement(shown(measurement), page))

    return [baseline_warehouse, broken_pass, patched_pass, mart_diff]


def contract_assets(names: Names) -> list[dg.AssetsDefinition]:
    @_stage(names, "negotiation_transcript", {"python"}, ["mart_diff"])
    def negotiation_transcript(
        context: Context, config: TalksConfig, mart_diff: Measurement
    ) -> dg.Output[Talks]:
        """The talks between the table's owner and an agent for each affected report.

        To try other needs or limits for one run, give this step a config in the Launchpad, such as
        `teams: {finance: {overlap_days: 55}}` or `max_notice_days: 10`.
        """
        with explained():
            talks = launchpad.hold_talks(project_state_of(context, names).court, mart_diff, config)
        return dg.Output(talks, metadata=metadata.of_talks(shown(talks)))

    @_stage(names, "signed_contract", {"yaml"}, ["mart_diff", "negotiation_transcript"])
    def signed_contract(
        context: Context, mart_diff: Measurement, negotiation_transcript: Talks
    ) -> dg.Output[Settlement]:
        """The deal, written to the contracts folder with its expand and retire migrations.

        Nothing is written when no report is affected, the case is escalated, or the contract already stands.
        """
        with explained():
            court = project_state_of(context, names).court
            _require_current(negotiation_transcript, court.today)
            launchpad.require_standing_needs(court, negotiation_transcript)
            settlement = court.settle(mart_diff, negotiation_transcript)
        return dg.Output(
            settlement, metadata=metadata.of_settlement(*shown((settlement, negotiation_transcript)))
        )

    @_stage(names, "deploy_gate", {"python"}, [], deps=[names.key("signed_contract")])
    def deploy_gate(context: Context) -> dg.Output[GateResult]:
        """Materialises only if the migration may ship today. Make your deploy depend on this."""
        # A blocking check guards only its own run, so this measures afresh and trusts no earlier stage.
        with explained():
            project = project_state_of(context, names)
            answer = project.court.check([project.path(context.partition_key)])
        if not answer.allowed:
            raise dg.Failure(metadata.gate_summary(shown(answer)), metadata=metadata.of_gate(shown(answer)))
        return dg.Output(answer, metadata=metadata.of_gate(shown(answer)))

    return [negotiation_transcript, signed_contract, deploy_gate]


def _stage(
    names: Names,
    name: str,
    kinds: set[str],
    inputs: Sequence[str],
    deps: Sequence[dg.AssetKey] = (),
) -> Decorator:
    return dg.asset(
        key=names.key(name),
        ins={source: dg.AssetIn(names.key(source)) for source in inputs},
        deps=deps,
        partitions_def=names.partitions,
        group_name=names.of("contract_court"),
        kinds=kinds,
        required_resource_keys={names.court},
        io_manager_key=names.io_manager,
    )


@contextmanager
def _trial(context: Context, names: Names) -> Iterator[SimulationRun]:
    project = project_state_of(context, names)
    with explained():
        try:
            yield project.trial(context.partition_key, context.asset_key.path[-1])
        except MigrationError as error:
            project.record_refusal(context.partition_key, context.run.run_id)
            raise dg.Failure(
                f"Blocked as unchecked. {told(error)}", metadata={"rules": "unchecked"}
            ) from None


def _require_current(talks: Talks, today: date) -> None:
    """Terms that cleared every freeze and deadline on one day may not on the next."""
    if talks.held_on != today and not talks.replayed:
        raise CourtError(
            f"These talks were held on {talks.held_on}", remedy="Materialise negotiation_transcript again."
        )
