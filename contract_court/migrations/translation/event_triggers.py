"""Whether the SQL that an event trigger builds as it runs could change any table."""

import re
from collections.abc import Iterable, Mapping

from contract_court.migrations.translation.bodies import read_body

_COMMENT_LINE = re.compile(r"(?m)^\s*--.*")
_EXECUTED = re.compile(r"(?i)\bexecute\b\s*(?!\s|on\b|function\b|procedure\b)(?:format\s*\(\s*)?([^;]*)")
# What such triggers are commonly for: to set up the object that was just defined.
_SETS_UP = re.compile(
    r"""(?:e?'|\$\w*\$)\s*
    (?: grant | comment | notify | analyze | create \s+ (?:unique \s+)? (?:index|trigger|policy)
      | alter \s+ publication \s+ \S+ \s+ add
      | alter \b .* \b (?: owner \s+ to | enable \s+ row \s+ level | replica \s+ identity ) ) \b""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)


def may_write_anywhere(called: Iterable[str], functions: Mapping[str, str]) -> bool:
    """Whether one of the called functions, or any that they call, builds SQL that is more than set-up.

    `functions` holds each stored function's text by its lower-case name.
    """
    names = [name for name in called if name in functions]
    for name in names:
        body = read_body(functions[name], "postgres")
        built = _EXECUTED.findall(_COMMENT_LINE.sub("", functions[name]))
        if body.unbounded and not all(map(_SETS_UP.match, built)):
            return True
        names += sorted(body.calls & functions.keys() - set(names))
    return False
