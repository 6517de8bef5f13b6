import random

import pytest

from contract_court.errors import CourtError
from contract_court.files.text import decode, read_text

TEXT = "-- größe in €\nselect 1\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_every_way_of_saving_gives_the_same_text(tmp_path, encoding, line_end):
    (tmp_path / "f").write_bytes(TEXT.replace("\n", line_end).encode(encoding))
    assert read_text(tmp_path / "f", 1000) == TEXT


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"select\n1 + \0 + 22222", "f:2: .*NUL"),
        (b"a\n\n\x81", "f:3: .*not UTF-8"),
        (b"x" * 51, "limit of 50"),
    ],
)
def test_what_is_not_text_or_too_large_is_refused(tmp_path, data, message):
    (tmp_path / "f").write_bytes(data)
    with pytest.raises(CourtError, match=message):
        read_text(tmp_path / "f", 50)


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    with pytest.raises(CourtError, match="gone: There is no such file"):
        read_text(tmp_path / "gone", 50)
    with pytest.raises(CourtError, match="a folder"):
        read_text(tmp_path, 50)


def test_random_bytes_give_clean_text_or_a_message():
    draw = random.Random(4)
    for _ in range(3000):
        data = bytes(draw.choices(b"\0\xff\xfe\xef\xbb\xbf\r\na\x81\xd8", k=draw.randint(0, 9)))
        try:
            assert not {"\0", "\r"} & set(decode(data, "f"))
        except CourtError as error:
            assert "Save it as UTF-8" in str(error)


@pytest.mark.parametrize("data", [b"", b"\xef\xbb\xbf", b"\xff\xfe"])
def test_an_empty_file_is_empty_text_without_a_warning(data, caplog):
    assert (decode(data, "f"), caplog.text) == ("", "")


def test_a_file_that_breaks_the_encoding_that_it_declares_is_refused():
    with pytest.raises(CourtError, match="f:2: The text is not valid UTF-8"):
        decode(b"\xef\xbb\xbfa\n\xe9", "f")
