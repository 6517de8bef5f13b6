"""The sensor that tells the teams. It launches no run, so a slow or failing service holds nothing up."""

import os
import time
from collections.abc import Iterator

import dagster as dg

from contract_court.errors import CourtError
from contract_court.files.atomic import locked
from contract_court.files.fingerprints import digest
from contract_court.negotiation.transcript import Talks
from contract_court.notices.delivery import deliver
from contract_court.notices.outbox import Letter, Outbox
from contract_court.orchestration.metadata import error_text, redacted
from contract_court.orchestration.names import Names
from contract_court.orchestration.project_state import ProjectState
from contract_court.orchestration.resources import CourtResource
from contract_court.orchestration.sensors import INTERVAL_SECONDS
from contract_court.orchestration.state import state_dir
from contract_court.reporting import dagster_texts as texts
from contract_court.reporting.notices import notice_body, notice_title
from contract_court.reporting.paths import from_project
from contract_court.settings.load import PREFIX
from contract_court.simulation.results import Measurement


def notice_sensor(names: Names, court: CourtResource) -> dg.SensorDefinition:
    @dg.sensor(
        name=names.of("notice_sensor"),
        minimum_interval_seconds=INTERVAL_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description=texts.DESCRIPTIONS["notice_sensor"],
    )
    def send_notices(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        with court.process_config_and_initialize_cm() as project:
            try:
                if not any(team.notify for team in project.court.settings.teams.values()):
                    return dg.SkipReason(texts.NOBODY_TO_NOTIFY)
                arrived, waiting = _send(project)
            except CourtError as error:
                raise dg.Failure(error_text(error)) from None
        for letter in arrived:
            context.log.info(texts.sent(letter.team, letter.variable, letter.title))
        if failed := [letter for letter in waiting if letter.problem]:
            # Each tick is red until they have gone, which is what Dagster can alert on.
            raise dg.Failure(texts.undelivered([(each.team, each.attempts, each.problem) for each in failed]))
        return dg.SkipReason(texts.notices_sent(len(arrived), len(waiting)))

    return send_notices


def _send(project: ProjectState) -> tuple[list[Letter], list[Letter]]:
    """The letters that arrived now, and those that are left."""
    folder = state_dir(project.project_dir) / "notices"
    stored = (
        project.store.load(name, "negotiation_transcript", project.inputs(name), Talks)
        for name in project.files
    )
    escalated = [talks for talks in stored if talks and talks.escalation]
    state = digest([project.fingerprint, [(talks.change, talks.escalation) for talks in escalated]])
    with locked(folder, seconds=INTERVAL_SECONDS):
        outbox = Outbox(folder / "outbox.json")
        if outbox.filled_at != state:
            outbox.fill(list(_letters(project, escalated, outbox)), state)
        return outbox.send(deliver, time.time()), outbox.waiting


def _letters(project: ProjectState, escalated: list[Talks], outbox: Outbox) -> Iterator[Letter]:
    for notice in redacted(project.court.notices(escalated, was_sent=outbox.was_sent)):
        measurement = None
        if notice.change in project.files:
            measurement = project.store.load(
                notice.change, "mart_diff", project.inputs(notice.change), Measurement
            )
        harm = redacted(measurement) if measurement and measurement.affected_reports else None
        title, body = notice_title(notice), notice_body(notice, harm, os.environ.get(f"{PREFIX}APP_URL", ""))
        body = from_project(body, project.project_dir)
        yield from (Letter(notice.key, variable, notice.team, title, body) for variable in notice.variables)
