import pytest

from contract_court.reporting.phrases import listed, number, number_pair, ratio_words


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (108000.0, "108,000"),
        (16.72, "16.72"),
        (-0.0, "0"),
        (0.00042, "0.00042"),
        (-1234.5, "-1,234.5"),
        (1e30, "1e+30"),
    ],
)
def test_a_number_is_grouped_and_never_rounded_to_nothing(value, text):
    assert number(value) == text


def test_two_numbers_get_enough_places_to_differ():
    assert number_pair(1e9, 1e9 + 0.01) == ("1,000,000,000", "1,000,000,000.01")
    assert number_pair(5.00001, 5.00002) == ("5.00001", "5.00002")


@pytest.mark.parametrize(
    ("ratio", "words"),
    [
        (0.01, "100 times lower"),
        (1000, "1,000 times higher"),
        (2, "twice as high"),
        (1.9999, "twice as high"),
        (0.5, "half as high"),
        (2.5, "2.5 times higher"),
        (0.996, "0.4% lower"),
        (1.5, "50% higher"),
        (1, ""),
        (0, ""),
        (-1, ""),
    ],
)
def test_a_ratio_reads_as_times_when_large_and_as_a_percentage_when_small(ratio, words):
    assert ratio_words(ratio) == words


def test_a_long_list_counts_what_it_leaves_out():
    assert listed("abc") == "a, b and c"
    assert listed("abcdefg", 3) == "a, b and 5 more"
