import csv
import io
from datetime import date, datetime

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contract_court.engines.sources.csv_file import select_csv
from contract_court.errors import CourtError
from contract_court.reporting.redaction import error_words

CLEAN = "id,city,amount,day\n1,Köln €,1234.5,2026-01-31\n2,,7,2026-02-01\n"
ROWS = [(1, "Köln €", 1234.5, date(2026, 1, 31)), (2, None, 7.0, date(2026, 2, 1))]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("csv") / "t.csv"
    with duckdb.connect() as connection:

        def read(content):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
            result = connection.execute(select_csv(path, connection))
            return [column[0] for column in result.description], result.fetchall()

        yield read


def dated(first, second):
    return CLEAN.replace("2026-01-31", first).replace("2026-02-01", second)


SAVED = {
    "clean": CLEAN,
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")},
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 1),
    "no last line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("1234.5", "1.234,5"),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "empty rows": "\n" + CLEAN.replace("\n2", "\n\n,,,\n  \n2") + ",,,\n",
    "a title": "Payments, by city\n\n" + CLEAN,
    "a padded title": "Payments,,,\n,,,\n" + CLEAN,
    "a separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "day first": dated("31/01/2026", "01/02/2026"),
    "month first": dated("1/31/26", "2/1/26"),
    "dotted": dated("31.01.2026", "01.02.2026"),
    "named months": dated("31-Jan-2026", '"February 1, 2026"'),
    "year first": dated("2026/01/31", "2026/02/01"),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(read, name):
    assert read(SAVED[name]) == (["id", "city", "amount", "day"], ROWS)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["00501", "10001"], ["00501", "10001"]),
        (["1", "N/A", "NULL"], [1, None, None]),
        (["\N{MINUS SIGN}1.5", "(2)", "3-", "4"], [-1.5, -2.0, -3.0, 4.0]),
        (["1.5", "-Infinity"], [1.5, float("-inf")]),
        (["Total", "Partial"], ["Total", "Partial"]),
        (["NA", "DE"], ["NA", "DE"]),
        (["NA", "NA"], ["NA", "NA"]),
        (["TRUE", "false"], [True, False]),
        (["9007199254740993", "99999999999999999999"], [9007199254740993, 99999999999999999999]),
        (["1"] * 30_000 + ["1.5"], [1.0] * 30_000 + [1.5]),
        (["31/01/2026 14:30"], [datetime.fromisoformat("2026-01-31 14:30")]),
        (["2026-01-31T14:30:00+01:00"], [datetime.fromisoformat("2026-01-31 13:30Z")]),
        (["2026-02-30"], ["2026-02-30"]),
        (['"two\nlines, ""quoted"""'], ['two\nlines, "quoted"']),
        ([], []),
    ],
    ids=lambda values: str(values[:2]),
)
def test_a_columns_type_fits_all_of_its_values(read, values, expected):
    _, rows = read("id,v\n" + "".join(f"1,{value}\n" for value in values))
    assert [row[1] for row in rows] == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (dated("01/02/2026", "03/04/2026"), "'01/02/2026' in column day can be read in two ways"),
        ('id,n\n1,"1,234"\n', "'1,234' in column n can be read in two ways"),
        (CLEAN + "Total,,1241.5,\n", "The row with 'Total' in column id holds totals"),
        (CLEAN + "3,Bonn\n", r"t\.csv:4: This row has 2 fields and the header has 4"),
        (CLEAN + "3,Bonn,1,5,2026-01-01\n", r"t\.csv:4: This row has 5 fields"),
        (CLEAN + '3,"Bonn,1,2026-01-01\n', r"t\.csv:4: This row is not valid CSV"),
        (CLEAN.partition("\n")[2], "Add a row of column names"),
        ("a,A\n1,2\n", "Two columns are called a"),
        ("\n\n", "The file is empty"),
        (b"PK\x03\x04rest", "workbook"),
        (b"a,b\n\x81\x8d,1\n", "Save it as UTF-8"),
    ],
)
def test_a_file_that_cannot_be_read_for_certain_is_refused_with_the_cause(read, content, message):
    with pytest.raises(CourtError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "types"), [('n\n"4,711"\n', {}), ("n\n4711x\n", {"n": "int"}), ("4711,a\n4712,b\n", {})]
)
def test_a_refusal_shows_no_value_where_values_are_withheld(tmp_path, content, types):
    (tmp_path / "t.csv").write_text(content)
    with duckdb.connect() as connection, pytest.raises(CourtError) as raised:
        select_csv(tmp_path / "t.csv", connection, types)
    assert "711" not in error_words(raised.value, values=False).replace(str(tmp_path), "")


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text(',;"\n\r\t a1.\0é', max_size=30).map(str.encode) | st.binary(max_size=20))
def test_any_bytes_give_a_table_or_a_message(read, content):
    try:
        names, rows = read(content)
    except CourtError as error:
        assert "t.csv" in str(error)
    else:
        assert all(len(row) == len(names) for row in rows)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    st.lists(st.text(',;|"\n aé', max_size=6).map("x{}".format), min_size=1, max_size=4),
    st.sampled_from(",;\t"),
)
def test_text_survives_any_separator(read, values, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("id", "v"), *enumerate(values)])
    assert read(text.getvalue()) == (["id", "v"], list(enumerate(values)))


@pytest.mark.parametrize(("price", "row"), [("2,5", (1999, 2.5)), ("2.5", (1.999, 2.5))])
def test_a_point_groups_thousands_where_fractions_have_a_comma(read, price, row):
    assert read(f"cents;price\n1.999;{price}\n250;3\n")[1] == [row, (250, 3)]
