"""Results written by hand, for testing views without running a simulation."""

from dataclasses import replace
from datetime import date
from pathlib import Path

from contract_court.blind_spots import BlindSpot, BlindSpotKind, Caution, CautionKind
from contract_court.contracts.format.document import Clause, Contract, Plan, Signature
from contract_court.contracts.format.waiver import WaivedSpot, Waiver
from contract_court.contracts.results import (
    Case,
    GateResult,
    Judgement,
    Preview,
    Rule,
    Settlement,
    Survey,
    TalksOutcome,
    Violation,
)
from contract_court.engines.differences import ColumnDiff, Samples, TableDiff
from contract_court.negotiation.terms import Limits, Need, Terms
from contract_court.negotiation.transcript import Intent, Talks, Turn
from contract_court.simulation.results import (
    Conversion,
    Effect,
    EffectKind,
    Finding,
    FullRefresh,
    LostRows,
    Measurement,
    Outcome,
    Reference,
    Remedy,
    SkippedTrial,
    SourceSummary,
    Status,
    StoredHistory,
    Sweep,
    SweepTrial,
    TestRun,
    Verdict,
)
from contract_court.sql.relations import Column

TODAY = date(2026, 3, 2)


def changed(*columns, rows=(12, 12), **diff):
    return Outcome(Status.CHANGED, rows[1], TableDiff(*rows, columns, **diff))


def report(name, outcome, **more):
    """A report with the same outcome in both passes, unless told otherwise."""
    known = {"is_report": True, "team": "finance", "reached": True, "rows_before": 12, "parents": ("raw.t",)}
    return Finding(f"model.{name}", name, **known | {"broken_pass": outcome, "patched_pass": outcome} | more)


def measured(*findings, **more):
    effects = (Effect(EffectKind.RESCALED, "raw.t", "a", factor=0.01),)
    return Measurement("001_a", "migrations/001_a.sql", **{"effects": effects, "findings": findings} | more)


def hundredfold(word=""):
    """A rename with a rescale. `word` is added to every name and text that comes from outside."""
    table, column, staging = f"raw.subscriptions{word}", f"amount_cents{word}", f"stg_subscriptions{word}"
    samples = Samples(
        (f"month{word}", f"mrr{word}"), ((f"March{word}", "9137"),), ((f"March{word}", "91.37"),), True
    )
    moved = changed(ColumnDiff(f"mrr{word}", 108_000, 1_080, factor=0.01), samples=samples)
    findings = (
        report(
            staging,
            moved,
            is_report=False,
            parents=(table,),
            path=f"models/stg{word}.sql",
            broken_pass=Outcome(Status.BROKEN, reason=f"Binder Error: no column {column}"),
            references=(Reference(f"models/stg{word}.sql", 5, f"{table}.{column}"),),
        ),
        report(
            f"mrr{word}",
            moved,
            team=f"finance{word}",
            parents=(staging,),
            exposures=(f"board_deck{word}",),
            broken_pass=Outcome(Status.BROKEN, upstream=staging),
            notes=(f"Rebuilt in full{word}",),
        ),
        Finding("model.tickets", "tickets", is_report=True, team="support"),
    )
    return Measurement(
        f"001_dollars{word}",
        f"migrations/001_dollars{word}.sql",
        effects=(
            Effect(EffectKind.RENAMED, table, column, new_name=f"amount{word}"),
            Effect(EffectKind.RESCALED, table, column, factor=0.01),
        ),
        findings=findings,
        sql=f"alter table {table} rename {column} to amount",
        tables=(SourceSummary(table, f"platform{word}", (Column(column, "INTEGER"),), 300),),
        tests={"broken_pass": TestRun(20, 11, blocked=("a",)), "patched_pass": TestRun(20, 20)},
        remedy=Remedy(True, f"Stop dividing{word}", f"--- a/x\n+++ b/x\n-{column} / 100\n+amount{word}\n"),
    )


def signed_case(word=""):
    team, terms = f"finance{word}", Terms(21, 28)
    talks = Talks(
        f"001_dollars{word}",
        TODAY,
        Intent(f"Only a rename{word}", True, (f"Values moved{word}",)),
        needs=(Need(f"mrr{word}", team, 21, 28, notice_origin=f"court.yml{word}", overlap_origin="meta"),),
        limits=Limits(f"platform{word}"),
        turns=(
            Turn(1, "owner", f"platform{word}", "", "offer", f"I offer 21 and 28.{word}", terms, "model"),
            Turn(
                1, "agent", f"mrr{word}", team, "sign", "That will do.", terms, "fallback", f"timeout{word}"
            ),
        ),
        terms=terms,
        model=f"small-model{word}",
    )
    contract = Contract(
        name=f"dollars{word}",
        version=1,
        change=talks.change,
        owner="platform",
        effects=(Clause(EffectKind.RENAMED, "raw.subscriptions", "amount_cents"),),
        reports=(),
        terms=terms,
        starts_on=terms.starts_on(TODAY),
        ends_on=terms.ends_on(TODAY),
        plan=Plan("dollars.v1.retire.sql", proven=True, proof=f"No report moves{word}"),
        signatures=(Signature("consumer", team, "person", f"the controller{word}", TODAY, ""),),
    )
    settlement = Settlement(
        TalksOutcome.SIGNED,
        contract,
        Path("contracts/dollars.v1.yml"),
        retire=Path("contracts/dollars.v1.retire.sql"),
        written=True,
        unaccepted=(f"mrr{word}",),
    )
    return Case(hundredfold(word), talks, settlement)


def blocked(word=""):
    """The hundredfold change blocked, beside one that is allowed."""
    measurement = hundredfold(word)
    violation = Violation(
        Rule.TOO_EARLY, f"amount_cents{word} is protected", f"Wait{word}", until=date(2026, 4, 20)
    )
    judgements = (
        Judgement("002_add", "migrations/002_add.sql", measurement=measured(report("mrr", Outcome()))),
        Judgement(measurement.change, measurement.file, (violation,), (f"Mind the gap{word}",), measurement),
    )
    return GateResult(TODAY, judgements)


def survey(word=""):
    table = f"raw.t{word}"
    trials = (
        SweepTrial(table, f"price{word}", "rescale", Verdict.SILENT, changed=(f"mrr{word}", "arr")),
        SweepTrial(table, "id", "drop", Verdict.BREAKS, broken=("mrr", "arr", "churn")),
        SweepTrial(table, f"price{word}", "drop", Verdict.BREAKS, broken=(f"mrr{word}",)),
        SweepTrial(table, "comment", "drop", Verdict.SAFE),
    )
    sweep = Sweep(
        trials, (SkippedTrial(table, "comment", "rescale", f"It is text{word}"),), (f"{table}.comment",)
    )
    return Survey(sweep, (Preview(trials[0], signed_case(word).talks),))


def behind_a_trigger(word=""):
    """Sixteen reports that one trigger hides, and a caution."""
    names = tuple(f"daily_{index}{word}" for index in range(16))
    spot = BlindSpot(
        BlindSpotKind.TRIGGER,
        f"raw.orders{word}",
        f"The trigger touch_orders{word} was not run.",
        f"Install PostgreSQL{word}.",
        names,
    )
    caution = Caution(CautionKind.NULLABLE, f"raw.orders.paid{word}", f"It may now be NULL{word}.", names[:1])
    hidden = Outcome(Status.UNMEASURED, reason=str(spot), blind_spots=(spot,))
    return measured(
        *(report(name, hidden) for name in names),
        blind_spots=(spot,),
        cautions=(caution,),
        measured_tables=(f"raw.orders{word}", "raw.plans"),
        engine="duckdb",
        dialect="postgres",
    )


def waiver_of(measurement, word=""):
    spots = tuple(WaivedSpot(spot.kind, spot.subject, spot.reports) for spot in measurement.blind_spots)
    waiver = Waiver(
        change=measurement.change,
        file=measurement.file,
        content="",
        blind_spots=spots,
        by=f"the controller{word}",
        reason=f"It only sets a date{word}",
        signed_on=TODAY,
    )
    return Settlement(TalksOutcome.WAIVED, path=Path("contracts/a.waiver.yml"), written=True, waiver=waiver)


def waived(word=""):
    """The gate on the change behind a trigger, which a waiver lets through."""
    found = behind_a_trigger(word)
    judgement = Judgement(
        found.change,
        found.file,
        measurement=found,
        blind_spots=found.blind_spots,
        cautions=found.cautions,
        waivers=(waiver_of(found, word).waiver,),
    )
    return GateResult(TODAY, (judgement,))


def with_blind_spots(word=""):
    """Every kind of result that can hold a measurement's blind spots."""
    found, gate, swept = behind_a_trigger(word), waived(word), survey(word)
    how = {name: getattr(found, name) for name in ("blind_spots", "measured_tables", "dialect")}
    return [
        found,
        replace(signed_case(word), measurement=found),
        gate,
        replace(gate, judgements=(*gate.judgements, *blocked(word).judgements)),
        replace(swept, sweep=replace(swept.sweep, **how)),
    ]


def in_the_old_unit(word=""):
    """A rebuild gives the right numbers, and the stored rows don't."""
    stored, moved = f"stg_sales{word}", changed(ColumnDiff("revenue", 108_000, 1_080, factor=0.01))
    return measured(
        report("revenue", Outcome(), next_run=moved),
        history=(
            StoredHistory(stored, False, 50, False, 50, (f"amount{word}",), True),
            StoredHistory(f"prices{word}", True, 9, True, extra_rows=9),
        ),
        conversion=Conversion((stored,), f"UPDATE {stored} SET amount = amount * 100;"),
        full_refresh=FullRefresh((stored, "daily"), (LostRows(stored, 7, ("id",), ((f"9137{word}",),)),)),
    )


def skipped_by_a_test(word=""):
    tests = (f"has_note{word}",)
    skipped = Outcome(Status.BROKEN, reason="dbt build would skip it", skipped_by=tests)
    return measured(report("revenue", Outcome(), next_run=skipped), tests={"next_run": TestRun(2, 1, tests)})


def every_result(word=""):
    case, gate = signed_case(word), blocked(word)
    single = replace(gate, judgements=gate.judgements[1:])
    unmeasured = [*with_blind_spots(word), waiver_of(behind_a_trigger(word), word)]
    more = [*unmeasured, in_the_old_unit(word), skipped_by_a_test(word)]
    return [case.measurement, case, case.talks, case.settlement, gate, single, survey(word), *more]


def crowd(size):
    """A change that moves `size` reports, each built on an earlier one."""
    reports = [
        report(
            f"revenue_report_with_a_long_name_{index}",
            changed(*(ColumnDiff(f"total_{n}", 1000.0 + index, 10.0 + n) for n in range(4))),
            team=f"team_{index % 7}",
            parents=(f"revenue_report_with_a_long_name_{index // 5 - 1}" if index >= 5 else "raw.t",),
            references=(Reference(f"models/report_{index}.sql", 3, "raw.t.a"),),
        )
        for index in range(size)
    ]
    return measured(*reports, remedy=Remedy(True, "Stop dividing", "-a / 100\n+a\n" * size))
