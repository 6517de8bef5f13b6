import random
from datetime import date

import pytest

from contract_court.errors import CourtError
from contract_court.files.yaml import parse_yaml

LAUGHS = "a0: &a0 [x, x]\n" + "".join(
    f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}, *a{n - 1}]\n" for n in range(1, 40)
)


def test_anchors_and_merges_work():
    text = "base: &b {x: 1, day: 2026-01-02}\nother: {<<: *b, x: 2}"
    assert parse_yaml(text, "f")["other"] == {"x": 2, "day": date(2026, 1, 2)}


def test_scalars_can_be_kept_as_written():
    assert parse_yaml("[1.10, 010, no, 1_2, ~]", "f", as_text=True) == ["1.10", "010", "no", "1_2", None]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb:\n  a: 2\na: 3", "f:4: The key a is already set on line 1"),
        ("a:\n\tb: 1", "f:2: .*spaces, not tabs"),
        ("a: 1\nday: 2026-02-30", "f:2: .*2026-02-30"),
        ("a: 1\n<<<<<<< HEAD\nb: 2\n=======\n", "merge conflict"),
        ("a:\xa01\nb: 2", "non-breaking space"),
        ("a: *.sql", r"f:1: .*\bquotes"),
        ("a: &x [*x]", "no complete anchor"),
        ("a: 1\nb: \x07", "f:2: .*control character"),
        ("- " * 100_000, "nested more than 50"),
        ("[" * 100_000, "nest"),
        ("a: &x 1\nb: [" + "*x, " * 201 + "]", "more than 200 aliases"),
        (LAUGHS, "expands to more than"),
        ("#" * 3_000_000, "larger than 2 MiB"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_yaml_is_refused_with_its_line_and_cause(text, message):
    with pytest.raises(CourtError, match=message):
        parse_yaml(text, "f")


def test_python_tags_are_never_run(tmp_path):
    with pytest.raises(CourtError, match="python/object"):
        parse_yaml(f"!!python/object/apply:os.mkdir ['{tmp_path}/made']", "f")
    assert not (tmp_path / "made").exists()


def test_random_yaml_is_read_or_refused_with_a_line():
    pieces = [
        *"[]{},?-|>'\"#%=\n\t ",
        ": ",
        "\n  ",
        "a",
        "1",
        "&x ",
        "*x",
        "<<: ",
        "---\n",
        "0x_",
        "2026-13-01",
    ]
    pieces += [f"!!{tag} " for tag in ("int", "bool", "timestamp", "binary", "set", "float", "omap", "map")]
    draw, refused = random.Random(5), 0
    for _ in range(4000):
        try:
            parse_yaml("".join(draw.choices(pieces, k=draw.randint(1, 8))), "f", as_text=draw.random() < 0.5)
        except CourtError as error:
            assert error.line
            refused += 1
    assert 0 < refused < 4000
