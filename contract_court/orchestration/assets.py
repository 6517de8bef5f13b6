"""The stages of a change, as assets on one dynamic partition set."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import dagster as dg

from contract_court import limits
from contract_court.contracts.results import GateResult, Settlement
from contract_court.errors import MigrationError
from contract_court.files.text import read_text
from contract_court.negotiation.transcript import Talks
from contract_court.orchestration.launchpad import TalksConfig
from contract_court.orchestration.metadata import app_link, errors_as_failures, metadata, redacted
from contract_court.orchestration.names import HONOURED, REQUEST_TAG, Names
from contract_court.orchestration.pages import write_case
from contract_court.orchestration.resources import project_state_of
from contract_court.reporting import dagster_pages as pages
from contract_court.reporting.dagster_texts import DESCRIPTIONS
from contract_court.simulation.pipeline import Stage, stages
from contract_court.simulation.results import Baseline, Measurement

Context = dg.AssetExecutionContext


def measuring_assets(names: Names, upstream: Sequence[dg.AssetKey], engine: str) -> list[dg.AssetsDefinition]:
    """One asset for each stage of the simulation, downstream of the stage before it.

    The baseline builds the user's models, so it stays directly downstream of them too.
    """
    assets, previous = [], upstream
    for stage in stages():
        parents = [*previous, *upstream] if stage.result is Baseline else previous
        assets.append(_measuring_asset(names, stage, parents, engine))
        previous = [names.key(stage.name)]
    return assets


def _measuring_asset(
    names: Names, stage: Stage, upstream: Sequence[dg.AssetKey], engine: str
) -> dg.AssetsDefinition:
    types = {each.name: each.result for each in stages()}
    inputs = {name: dg.AssetIn(names.key(name), dagster_type=types[name]) for name in stage.inputs}

    @_asset(
        names,
        stage.name,
        engine,
        description=stage.description,
        ins=inputs,
        deps=[key for key in upstream if key not in map(names.key, inputs)],
        dagster_type=stage.result,
        output_required=False,
    )
    def measure(context: Context, **results: Any) -> Iterator[dg.Output[Any]]:
        project = project_state_of(context, names)
        with errors_as_failures():
            try:
                result = project.run_stage(context.partition_key, stage, results)
            except MigrationError:
                _ask_gate_unmeasured(context, names)
                return
            page = pages.stage_page(redacted(result))
            if isinstance(result, Measurement):
                project.close_simulations()
                page["case page"] = write_case(project, result)
        yield dg.Output(result, metadata=metadata(page) | app_link("cases", context.partition_key))

    return measure


def contract_assets(names: Names) -> list[dg.AssetsDefinition]:
    def reading(*assets: str) -> dict[str, dg.AssetIn]:
        return {name: dg.AssetIn(names.key(name)) for name in assets}

    @_asset(names, "negotiation_transcript", "python", ins=reading("mart_diff"))
    def negotiation_transcript(
        context: Context, config: TalksConfig, mart_diff: Measurement
    ) -> dg.Output[Talks]:
        with errors_as_failures():
            talks = config.hold_talks(project_state_of(context, names).court, mart_diff)
        return dg.Output(talks, metadata=metadata(pages.talks_page(redacted(talks))))

    @_asset(names, "signed_contract", "yaml", ins=reading("mart_diff", "negotiation_transcript"))
    def signed_contract(
        context: Context, mart_diff: Measurement, negotiation_transcript: Talks
    ) -> dg.Output[Settlement]:
        with errors_as_failures():
            court = project_state_of(context, names).court
            court.require_current(negotiation_transcript)
            settlement = court.settle(
                mart_diff, negotiation_transcript, unattended=REQUEST_TAG in context.run.tags
            )
        text = read_text(settlement.path, limits.YAML_BYTES) if settlement.path else ""
        page = pages.settlement_page(*redacted((settlement, negotiation_transcript, text)))
        return dg.Output(settlement, metadata=metadata(page) | app_link("cases", context.partition_key))

    @_asset(names, "deploy_gate", "python", deps=[names.key("signed_contract")])
    def deploy_gate(context: Context) -> dg.Output[GateResult]:
        # A blocking check guards only its own run, so this measures afresh and trusts no earlier stage.
        with errors_as_failures():
            answer = project_state_of(context, names).check(context.partition_key)
        return dg.Output(answer, metadata=_require_allowed(answer))

    return [negotiation_transcript, signed_contract, deploy_gate]


def _ask_gate_unmeasured(context: Context, names: Names) -> None:
    """No stage can run on a file that can't be applied, and the gate may still let it through on a waiver.

    Dagster skips `deploy_gate` along with the stages before it, so its materialisation is reported here.
    """
    project, change, gate = project_state_of(context, names), context.partition_key, names.key("deploy_gate")
    answer = project.check(change)
    project.record_unmeasured(change, context.run.run_id, answer)
    # The check's own step won't run, and would be shown as skipped with no reason.
    shown = redacted(answer)
    evaluation = dg.AssetCheckEvaluation(
        names.key("signed_contract"),
        HONOURED,
        passed=answer.allowed,
        metadata=metadata(pages.gate_page(shown)),
        description=pages.gate_summary(shown),
        partition=change,
    )
    context.log_event(evaluation)
    page = _require_allowed(answer)
    if not context.run.asset_selection or gate in context.run.asset_selection:
        context.log_event(dg.AssetMaterialization(gate, partition=change, metadata=page))


def _require_allowed(answer: GateResult) -> dict[str, Any]:
    """The gate's metadata. A change that is blocked fails the step with it."""
    shown = redacted(answer)
    page = metadata(pages.gate_page(shown))
    if not answer.allowed:
        raise dg.Failure(pages.failure_words(shown), metadata=page) from None
    return page


def _asset(
    names: Names, name: str, kind: str, description: str = "", **options: Any
) -> Callable[[Callable[..., Any]], dg.AssetsDefinition]:
    decorator: Callable[[Callable[..., Any]], dg.AssetsDefinition] = dg.asset(
        key=names.key(name),
        description=description or DESCRIPTIONS[name],
        partitions_def=names.partitions,
        group_name=names.of("contract_court"),
        kinds={kind},
        required_resource_keys={names.court},
        io_manager_key=names.io_manager,
        **options,
    )
    return decorator
