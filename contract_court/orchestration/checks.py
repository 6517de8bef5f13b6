"""The check that stops a change which would violate a contract."""

import warnings

import dagster as dg

from contract_court.contracts.results import Settlement
from contract_court.negotiation.transcript import Talks
from contract_court.orchestration import metadata, pages
from contract_court.orchestration.names import Names
from contract_court.orchestration.redaction import shown
from contract_court.orchestration.resources import explained, project_state_of
from contract_court.simulation.results import Measurement


def contract_check(names: Names) -> dg.AssetChecksDefinition:
    def contract_is_honoured(
        context: dg.AssetCheckExecutionContext, settlement: Settlement, measurement: Measurement, talks: Talks
    ) -> dg.AssetCheckResult:
        with explained():
            project = project_state_of(context, names)
            answer = project.answer(context.partition_key, measurement)
            page = pages.write_case(project, measurement, talks, settlement, answer)
            project.record_answer(context.partition_key, context.run.run_id, measurement, answer)
        return dg.AssetCheckResult(
            passed=answer.allowed,
            description=metadata.gate_summary(shown(answer)),
            metadata={**metadata.of_gate(shown(answer)), "case page": dg.MetadataValue.path(page)},
        )

    with warnings.catch_warnings():
        # Partitioned checks are a preview. Without one, each change's result would hide the one before.
        warnings.simplefilter("ignore", dg.PreviewWarning)
        return dg.asset_check(
            asset=names.key("signed_contract"),
            description="Fails when shipping this migration today would violate a rule of the gate.",
            blocking=True,
            partitions_def=names.partitions,
            additional_ins={
                "measurement": dg.AssetIn(names.key("mart_diff")),
                "talks": dg.AssetIn(names.key("negotiation_transcript")),
            },
            required_resource_keys={names.court},
        )(contract_is_honoured)
