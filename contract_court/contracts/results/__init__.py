"""What the talks and the gate come to, as plain values that can be stored and shown."""

from contract_court.contracts.results.gate import Drift, GateResult, Judgement, Rule, Violation
from contract_court.contracts.results.talks import (
    Case,
    Notice,
    NoticeKind,
    PlanStep,
    Preview,
    Settlement,
    Survey,
    TalksOutcome,
)

__all__ = [
    "Case",
    "Drift",
    "GateResult",
    "Judgement",
    "Notice",
    "NoticeKind",
    "PlanStep",
    "Preview",
    "Rule",
    "Settlement",
    "Survey",
    "TalksOutcome",
    "Violation",
]
