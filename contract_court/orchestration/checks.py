"""The check that stops a change which would violate a contract."""

import warnings
from collections.abc import Iterator

import dagster as dg

from contract_court.contracts.results import Settlement
from contract_court.negotiation.transcript import Talks
from contract_court.orchestration.metadata import app_link, errors_as_failures, metadata, redacted
from contract_court.orchestration.names import HONOURED, Names
from contract_court.orchestration.pages import write_case
from contract_court.orchestration.resources import project_state_of
from contract_court.reporting import dagster_pages as pages
from contract_court.reporting import dagster_texts as texts
from contract_court.simulation.results import Measurement


def contract_check(names: Names) -> dg.AssetChecksDefinition:
    key = names.key("signed_contract")

    def contract_is_honoured(
        context: dg.AssetCheckExecutionContext, settlement: Settlement, measurement: Measurement, talks: Talks
    ) -> Iterator[dg.AssetCheckResult]:
        with errors_as_failures():
            project = project_state_of(context, names)
            answer = project.check(context.partition_key, measurement)
            page = write_case(project, measurement, talks, settlement, answer)
            project.record_answer(context.partition_key, context.run.run_id, measurement, answer)
        shown = redacted(answer)
        yield dg.AssetCheckResult(
            passed=answer.allowed,
            description=pages.gate_summary(shown),
            metadata=metadata({**pages.gate_page(shown), "case page": page})
            | app_link("cases", context.partition_key),
        )
        if not answer.allowed:
            # Left to Dagster, the run would end on a stack trace that gives no reason.
            raise dg.Failure(pages.failure_words(shown), allow_retries=False)

    with warnings.catch_warnings():
        # Partitioned checks are a preview. Without one, each change's result would hide the one before.
        warnings.simplefilter("ignore", dg.PreviewWarning)
        spec = dg.AssetCheckSpec(
            HONOURED,
            asset=key,
            description=texts.DESCRIPTIONS[HONOURED],
            blocking=True,
            partitions_def=names.partitions,
            additional_deps=[names.key("mart_diff"), names.key("negotiation_transcript")],
        )
        return dg.multi_asset_check(
            name=f"{key.to_python_identifier()}_{HONOURED}",
            specs=[spec],
            ins={
                "settlement": dg.AssetIn(key),
                "measurement": dg.AssetIn(names.key("mart_diff")),
                "talks": dg.AssetIn(names.key("negotiation_transcript")),
            },
            required_resource_keys={names.court},
        )(contract_is_honoured)
