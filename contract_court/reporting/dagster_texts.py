"""How Dagster's assets, checks, jobs and sensors describe themselves, and why they skip or fail."""

from collections.abc import Sequence

from contract_court.errors import CourtError
from contract_court.reporting.phrases import count

# By name, without the key prefix. A measuring stage has its description in simulation/pipeline.py.
DESCRIPTIONS = {
    "negotiation_transcript": "The talks between the table's owner and an agent for each affected report.\n\n"
    "To try other needs or limits for one run, give this step a config in the Launchpad, such as "
    "`teams: {finance: {overlap_days: 55}}` or `max_notice_days: 10`.",
    "signed_contract": "The deal, written to the contracts folder with its expand and retire migrations.\n\n"
    "Nothing is written when no report is affected, the case is escalated, or the contract already stands.",
    "deploy_gate": "Materialises only if the migration may ship today. Make your deploy depend on this.",
    "pending_changes": "Every migration that is not applied yet, and whether it may ship today.",
    "sweep": "Every source column renamed, dropped, retyped and rescaled in turn, ranked by the damage.\n\n"
    "It runs only when asked, and resumes where an interrupted run stopped.",
    "contract_is_honoured": "Fails when shipping this migration today would violate a rule of the gate.",
    "no_pending_change_is_blocked": "Red while any pending migration, or their sequence, is blocked.",
    "overlapping_columns_agree": "Red when a protected column and its successor disagree during the overlap.",
    "judge_change": "Measures one change, holds the talks, signs, and asks the gate.",
    "judge_pending_changes": "Asks the gate about all that is pending, and looks for drift.",
    "migration_sensor": "Watches the migrations folder. It adds a partition for each pending file, and runs "
    "it again when the file, the manifest, the settings, the source, one of its contracts or the gate's "
    "answer changes.",
    "pending_changes_sensor": "Asks the gate about all pending changes each day, and whenever a migration, "
    "a contract, a model, the manifest, the settings or the source file changes.",
    "notice_sensor": "Tells each team that has `notify` of a deal, of a signature or consent that is "
    "awaited, of an end that is near, and of an escalation. Its ticks fail while a notice is undelivered.",
    "contract_court_stages": "Keeps each stage's result as JSON in .court/stages, and refuses a stale one.",
}

ALL_JUDGED = "Every pending change has been judged."
OVERVIEW_RUNNING = "The pending changes are being judged."
NOTHING_CHANGED = "Nothing has changed."
NOBODY_TO_NOTIFY = "No team has `notify` in court.yml, so nothing is sent."
RUN_ABANDONED = "The server stopped while this run was under way."


def progress(running: int, waiting: int) -> str:
    return f"{count(running, 'change')} being judged, {waiting:,} waiting."


def sent(team: str, variable: str, title: str) -> str:
    return f"Sent to {team} through {variable}: {title}"


def notices_sent(arrived: int, waiting: int) -> str:
    return f"{count(arrived, 'notice')} sent, {waiting:,} waiting."


def undelivered(letters: Sequence[tuple[str, int, str]]) -> str:
    """From each one's team, its number of attempts, and what went wrong."""
    said = (
        f"To {team}, after {count(attempts, 'attempt')}: {problem}" for team, attempts, problem in letters
    )
    return " ".join(
        [f"{count(len(letters), 'notice')} could not be sent, and will be tried again.", *dict.fromkeys(said)]
    )


def undecided(reason: str) -> str:
    return f"Nothing could be checked. {reason}"


def project_not_shown(error: Exception) -> str:
    reason = error if isinstance(error, CourtError) else f"dagster-dbt raised {error!r}"
    return f"The dbt project is not shown. {reason}"


def stale_stage(stage: str, change: str) -> CourtError:
    return CourtError(
        f"{stage} is missing for {change}, or is older than the migration, the manifest, the settings, "
        "the source or a stage before it",
        remedy="Materialise all the stages of this partition.",
    )


def unknown_partition(key: str) -> CourtError:
    return CourtError(
        f"No migration is called {key!r}",
        remedy="Choose another partition; the sensor adds one for each pending file.",
    )
