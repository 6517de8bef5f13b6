"""The ways in which people spell values in a CSV file, each as DuckDB SQL over the text `{}`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Spelling:
    """Text that matches `pattern` has the `value` of this type, or NULL if it is no such value after all."""

    type: str
    pattern: str
    value: str = "{}"
    tidied: str = "{}"

    def read(self, text: str) -> str:
        text = self.tidied.replace("{}", text)
        value = f"try_cast({self.value.replace('{}', text)} AS {self.type})"
        return f"CASE WHEN regexp_full_match({text}, '(?i){self.pattern}') THEN {value} END"


# A leading zero marks a code, such as a postcode, and not a number.
_WHOLE = r"[-+]?(0|[1-9]\d*)"
_EXPONENT = r"(e[-+]?\d+)?"
_TIME = r"\d\d?:\d\d(:\d\d(\.\d+)?)?"
_YEAR_FIRST = r"\d{4}[-/]\d\d?[-/]\d\d?"
_SPACES = r" \x{a0}\x{202f}\x{2019}''"
# A typeset minus, an accountant's brackets and a trailing minus.
_PLAIN_MINUS = r"regexp_replace({}, '^(?:\x{2212}(.+)|\((.+)\)|(.+)-)$', '-\1\2\3')"
_CLOCKS = (" %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")


def _grouped(marks: str, point: str) -> list[Spelling]:
    whole = rf"[-+]?(0|[1-9]\d{{0,2}}([{marks}]\d{{3}})+|[1-9]\d*)"
    bare = f"regexp_replace({{}}, '[{marks}]', '', 'g')"
    return [
        Spelling("BIGINT", whole, bare, _PLAIN_MINUS),
        Spelling(
            "DOUBLE", rf"{whole}([{point}]\d+){_EXPONENT}|{whole}", f"replace({bare}, ',', '.')", _PLAIN_MINUS
        ),
    ]


def _dated(pattern: str, *formats: str) -> list[Spelling]:
    def parsed(clocks: tuple[str, ...]) -> str:
        return f"try_strptime({{}}, {[day + clock for day in formats for clock in clocks]})"

    return [
        Spelling("DATE", pattern, parsed(("",))),
        Spelling("TIMESTAMP", rf"({pattern})( {_TIME}( [ap]m)?)?", parsed(("", *_CLOCKS))),
    ]


def _numeric_dates(first: str, second: str, marks: str) -> list[Spelling]:
    formats = [f"{first}{mark}{second}{mark}{year}" for year in ("%y", "%Y") for mark in marks]
    return _dated(rf"\d\d?[{marks}]\d\d?[{marks}]\d{{4}}|\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d", *formats)


# The first of these that fits every value is the column's.
STANDARD = (
    Spelling("BOOLEAN", "true|false"),
    Spelling("BIGINT", _WHOLE),
    Spelling("HUGEINT", _WHOLE),
    Spelling("DOUBLE", rf"({_WHOLE}(\.\d*)?|[-+]?\.\d+){_EXPONENT}|nan|[-+]?inf(inity)?"),
    Spelling("DATE", _YEAR_FIRST),
    Spelling("TIMESTAMP", rf"{_YEAR_FIRST}([ t]{_TIME})?"),
    Spelling("TIMESTAMPTZ", rf"{_YEAR_FIRST}[ t]{_TIME} ?(z|utc|[-+]\d\d(:?\d\d)?)"),
    Spelling("TIME", _TIME),
)

DECIMAL_COMMA = _grouped("." + _SPACES, ",")

# Customs compete: a column that two of them read differently is ambiguous.
CUSTOMS = (
    _grouped("," + _SPACES, "."),
    DECIMAL_COMMA,
    _numeric_dates("%d", "%m", "/.-"),
    _numeric_dates("%m", "%d", "/-"),
    _dated(
        r"\d\d?[ -][a-z]{3,9}[ -]\d\d(\d\d)?|[a-z]{3,9} \d\d?,? \d{4}",
        *("%d-%b-%y", "%d-%b-%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y"),
    ),
)

# In a column of text these are values like any other.
MISSING = ("", "null", "na", "n/a", "#n/a", "none", "\\n", "-")
