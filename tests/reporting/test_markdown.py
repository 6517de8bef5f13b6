import html
import random
import re

import pytest
from markdown_it import MarkdownIt

from contract_court.contracts.results import GateResult, Judgement, Rule, Violation
from contract_court.reporting.blocks import Bullets, Code, Table, Text
from contract_court.reporting.markdown import to_markdown
from contract_court.reporting.mermaid import MOST_MODELS, flowchart
from contract_court.reporting.render import render
from tests.support.results import TODAY, crowd, every_result, hundredfold

GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])
COMMENT_LIMIT = 65_536


def tags(markdown):
    return re.findall(r"<(\w+)", GITHUB.render(markdown))


def test_a_comment_has_the_team_the_values_the_line_the_remedy_and_a_graph():
    comment = render(hundredfold(), "markdown")
    assert comment.startswith("### Silent: mrr falls from 108,000 to 1,080")
    for part in (
        "| finance | mrr |",
        "108,000 -> 1,080",
        "models/stg.sql:5",
        "```diff",
        "```mermaid",
        "<details>",
    ):
        assert part in comment


def test_markup_in_names_and_values_adds_no_element():
    word = " <img src=x> [a](b) **c** `d` ~~e~~ | f\n```\n</details>\n# g"
    for plain, hostile in zip(every_result(), every_result(word), strict=True):
        assert tags(render(hostile, "markdown")) == tags(render(plain, "markdown"))


def test_any_text_reads_back_as_written():
    chance = random.Random(6)
    for _ in range(600):
        text = "".join(chance.choices("a111_*`[]()<>&#|\\~!-+=. $", k=chance.randint(1, 8))).strip()
        if not text:
            continue
        for block, tag in ((Text(text), "p"), (Bullets([text]), "li"), (Table(["h"], [[text]]), "td")):
            shown = re.search(f"<{tag}>(.*)</{tag}>", GITHUB.render(to_markdown([block])))
            assert shown, text
            assert html.unescape(shown[1]).replace("\u200b", "") == text


def test_a_value_mentions_nobody_and_links_nowhere():
    shown = GITHUB.render(to_markdown([Text("@finance #12 https://example.com www.example.com")]))
    assert not re.search(r"@\w|#\d|://|www\.", shown)


def test_code_cannot_close_its_own_fence():
    assert tags(to_markdown([Code("```\n# a\n````", "sql")])) == ["pre", "code"]


@pytest.mark.slow
@pytest.mark.parametrize("changes", [1, 40])
def test_a_3000_model_project_fits_in_one_comment(changes):
    violations = (Violation(Rule.NO_CONTRACT, "no contract covers this"),)
    measurement = crowd(3000 // changes)
    judgements = tuple(Judgement(f"c{n}", "", violations, (), measurement) for n in range(changes))
    comment = render(GateResult(TODAY, judgements), "markdown")
    assert len(comment.encode()) < COMMENT_LIMIT
    assert comment.startswith("### Blocked")
    assert comment.count("<details>") == comment.count("</details>") > 0


def test_the_graph_stays_small_and_counts_the_rest():
    chart = flowchart(crowd(300))
    assert chart.count("<br>") == MOST_MODELS
    assert f"and {300 - MOST_MODELS} more models" in chart


def test_a_name_cannot_leave_its_mermaid_label():
    chart = flowchart(hundredfold('"]\nclick n0 <b>`%%'))
    assert len(chart.splitlines()) == len(flowchart(hundredfold()).splitlines())
    for label in re.findall(r'"(.*)"', chart):
        assert not re.search(r'["\]`%<]', label.replace("<br>", ""))
