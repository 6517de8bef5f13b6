"""The gate's answer as JUnit XML: one test case for each change."""

from xml.etree import ElementTree

from contract_court.contracts.results import GateResult, Judgement, Rule
from contract_court.reporting.answers import judgement_fact, judgement_notes, violation_words, worst_first
from contract_court.reporting.gaps import coverage
from contract_court.reporting.printable import printable


def junit(result: GateResult) -> str:
    cases = [_test_case(judgement, result.warn_only) for judgement in worst_first(result)]
    totals = {"tests": str(len(cases))}
    for attribute, tag in {"failures": "failure", "errors": "error", "skipped": "skipped"}.items():
        totals[attribute] = str(sum(case.find(tag) is not None for case in cases))
    suites = ElementTree.Element("testsuites", totals)
    ElementTree.SubElement(suites, "testsuite", {"name": "contract-court", **totals}).extend(cases)
    ElementTree.indent(suites)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(suites, encoding="unicode")}\n'


def _test_case(judgement: Judgement, warn_only: bool) -> ElementTree.Element:
    case = ElementTree.Element("testcase", classname="contract-court.check", name=printable(judgement.change))
    if judgement.file:
        case.set("file", printable(judgement.file))
    if violations := judgement.violations:
        undecided = any(found.rule is Rule.UNCHECKED or found.bad_input for found in violations)
        # Some CI systems fail a build on any failure in a report, which --warn-only promises not to do.
        tag = "skipped" if warn_only else "error" if undecided else "failure"
        rules = ", ".join(dict.fromkeys(found.rule for found in violations))
        outcome = ElementTree.SubElement(case, tag, message=printable(f"{rules}: {violations[0].message}"))
        outcome.text = "\n".join(printable(f"{found.rule}: {violation_words(found)}") for found in violations)
    notes = [f"{label}: {text}" for label, text in judgement_notes(judgement)]
    lines = [judgement_fact(judgement), *notes, *judgement.warnings]
    if judgement.measurement:
        lines.append(coverage(judgement.measurement))
    if said := [printable(line) for line in lines if line]:
        ElementTree.SubElement(case, "system-out").text = "\n".join(said)
    return case
