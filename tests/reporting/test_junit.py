from dataclasses import replace
from xml.etree import ElementTree

from contract_court.contracts.results import GateResult, Judgement, Rule, Violation
from contract_court.reporting.junit import junit
from tests.support.results import TODAY, blocked


def suite(result):
    return ElementTree.fromstring(junit(result).encode()).find("testsuite")


def test_each_change_is_a_test_case_and_a_blocked_one_fails():
    found = suite(blocked())
    assert (found.get("tests"), found.get("failures"), found.get("errors")) == ("2", "1", "0")
    assert found.find("testcase[@name='001_dollars']/failure").get("message").startswith("too-early")


def test_an_unchecked_change_is_an_error():
    unchecked = Judgement("a", violations=(Violation(Rule.UNCHECKED, "it can't be applied"),))
    assert suite(GateResult(TODAY, (unchecked,))).get("errors") == "1"


def test_warn_only_fails_nothing():
    found = suite(replace(blocked(), warn_only=True))
    assert (found.get("failures"), found.get("skipped")) == ("0", "1")


def test_characters_that_xml_forbids_are_spelt_out():
    assert r"<&\x00\udc80" in suite(blocked("<&\x00\udc80")).find("testcase/failure").text
