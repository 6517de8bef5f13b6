"""The names that SQL could hold, whatever its dialect and whether or not it parses."""

import re

# Every quote is tried as an opening one, so that a stray quote in a string or a comment hides no name.
_QUOTED_NAME = re.compile(r'(?="((?:[^"\n]|""){1,300})"|`([^`\n]{1,300})`|\[([^\]\n]{1,300})\])')


def words(sql: str) -> frozenset[str]:
    """Every word in lower case, in strings and comments too, and each quoted name whole."""
    lower = sql.lower()
    quoted = {"".join(groups).replace('""', '"') for groups in _QUOTED_NAME.findall(lower)}
    # Callers take `*` for every column, and here it is the sign in `"a"*"b"`.
    return frozenset(re.findall(r"[\w$]+", lower)) | (quoted - {"*"})
