import re
from dataclasses import replace

from contract_court.reporting.blocks import Bullets, Table, Text
from contract_court.reporting.render import render
from contract_court.reporting.terminal import to_text
from tests.support.results import crowd, every_result, hundredfold, signed_case


def test_the_worst_fact_comes_first_then_who_is_affected_then_what_to_do():
    text = render(hundredfold())
    assert text.startswith("SILENT: mrr falls from 108,000 to 1,080")
    order = ["Who is affected", "every value 100 times lower", "Root errors", "91.37", "Remedy", "negotiate"]
    assert sorted(order, key=text.index) == order


def test_the_talks_mark_which_turns_fell_back_to_the_rules():
    assert "That will do. [fell back to the rules: timeout]" in render(signed_case())


def test_agents_of_a_team_that_say_the_same_share_a_line():
    talks = signed_case().talks
    offer, reply = talks.turns
    replies = [replace(reply, speaker=name) for name in "abc"]
    text = render(replace(talks, turns=(offer, *replies, replace(reply, team="growth"))))
    assert re.findall(r"(\w+: .+?) +sign", text) == ["finance: 3 agents", "growth: mrr"]


def test_our_own_words_are_ascii_without_colour():
    for result in every_result():
        assert re.fullmatch(r"[ -~\n]+", render(result))


def test_colour_leaves_the_columns_where_they_were():
    coloured = render(hundredfold(), colour=True)
    assert "\x1b[31mbroken\x1b[0m" in coloured
    plain = render(hundredfold())
    assert re.sub(r"\x1b\[[\d;]+m", "", coloured).splitlines()[-25:] == plain.splitlines()[-25:]


def test_control_characters_in_names_and_values_are_spelt_out():
    for result in every_result("\x1b]0;title\x07\r\x9b2J\u202e"):
        text = render(result)
        assert re.fullmatch(r"[ -~\n]+", text)
        assert r"\x1b]0;title\x07" in text


def test_no_line_can_pass_for_a_command_to_a_ci_runner():
    text = to_text([Text("::error::x"), Bullets(["a ##[error]b"])])
    assert "::error" not in text
    assert "##[" not in text


def test_wide_characters_keep_a_table_aligned():
    assert to_text([Table(["", ""], [["売上", "x"], ["abcde", "y"]])]) == "  売上   x\n  abcde  y\n"


def test_a_large_case_says_how_much_it_leaves_out():
    text = render(crowd(300))
    assert "more; --format json has them all" in text
    assert len(text.splitlines()) < 200


def test_a_cell_is_never_read_as_markup_or_an_emoji():
    cell = "[red]a[/red] :smile: [/b]"
    assert to_text([Table(["", ""], [[cell, cell]])], colour=True) == f"  {cell}  {cell}\n"


def test_a_narrow_table_wraps_its_last_column_and_splits_no_path():
    path = "models/" + "long_" * 12 + ".sql"
    text = to_text([Table(["", ""], [[path, f"see {path} and then the rest"]])], width=40)
    assert text.count(path) == 2
    assert len(text.splitlines()) == 3
