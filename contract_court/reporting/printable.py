"""Text from users' files and data, made unable to move a cursor or reorder a line."""

import re

# C0 and C1 controls, line and paragraph separators, bidirectional marks, lone surrogates, non-characters.
_UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable_lines(text: str) -> list[str]:
    """The text's lines, with each control character spelt out as its escape."""
    return [
        _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], line)
        for line in text.replace("\r\n", "\n").split("\n")
    ]


def printable(text: str) -> str:
    """The same on one line."""
    return " ".join(printable_lines(text)).replace("\t", " ")


def inert(line: str) -> str:
    """A line that a CI runner, reading the log, won't take for a command."""
    return re.sub(r"^(\s*):(?=:)", r"\1: ", line).replace("##[", "## [")
