"""The check that stops a change which would violate a contract."""

import warnings

import dagster as dg

from contract_court.contracts.results import Settlement
from contract_court.negotiation.transcript import Talks
from contract_court.orchestration.metadata import app_link, errors_as_failures, metadata, redacted
from contract_court.orchestration.names import Names
from contract_court.orchestration.pages import write_case
from contract_court.orchestration.resources import project_state_of
from contract_court.reporting import dagster_pages as pages
from contract_court.reporting import dagster_texts as texts
from contract_court.simulation.results import Measurement


def contract_check(names: Names) -> dg.AssetChecksDefinition:
    def contract_is_honoured(
        context: dg.AssetCheckExecutionContext, settlement: Settlement, measurement: Measurement, talks: Talks
    ) -> dg.AssetCheckResult:
        with errors_as_failures():
            project = project_state_of(context, names)
            answer = project.check(context.partition_key, measurement)
            page = write_case(project, measurement, talks, settlement, answer)
            project.record_answer(context.partition_key, context.run.run_id, measurement, answer)
        return dg.AssetCheckResult(
            passed=answer.allowed,
            description=pages.gate_summary(redacted(answer)),
            metadata=metadata({**pages.gate_page(redacted(answer)), "case page": page})
            | app_link("cases", context.partition_key),
        )

    with warnings.catch_warnings():
        # Partitioned checks are a preview. Without one, each change's result would hide the one before.
        warnings.simplefilter("ignore", dg.PreviewWarning)
        return dg.asset_check(
            asset=names.key("signed_contract"),
            description=texts.DESCRIPTIONS["contract_is_honoured"],
            blocking=True,
            partitions_def=names.partitions,
            additional_ins={
                "measurement": dg.AssetIn(names.key("mart_diff")),
                "talks": dg.AssetIn(names.key("negotiation_transcript")),
            },
            required_resource_keys={names.court},
        )(contract_is_honoured)
