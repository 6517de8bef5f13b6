"""A document as GitHub's Markdown, small enough for one pull request comment."""

import html
import re
from collections.abc import Iterator, Sequence

from contract_court.reporting.blocks import (
    Banner,
    Block,
    Bullets,
    Code,
    Details,
    Diagram,
    Heading,
    Table,
    Text,
    Tone,
    cell_text,
)
from contract_court.reporting.phrases import shortened
from contract_court.reporting.printable import printable, printable_lines

# GitHub refuses a comment over 65,536 characters. The rest is left for whoever posts it.
MOST_BYTES = 60_000
MOST_CHARACTERS_IN_A_LINE = 1_000
_ROW_LIMITS = (100, 30, 10)
_CUT = "_The rest is left out to fit a comment. `--format json` has it all._"

# An underscore between letters can't start emphasis, and model names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[-+=#]")
_LIST_NUMBER = re.compile(r"^\d+(?=[.)]( |$))")
# GitHub turns these into mentions, issue links and web links, even after a backslash.
_LINK_STARTS = re.compile(r"(@(?=\w)|#(?=\d)|:(?=//)|\bwww(?=\.))")


def to_markdown(blocks: Sequence[Block]) -> str:
    """Long tables are shortened first; if that isn't enough, the last blocks are left out."""
    for most_rows in _ROW_LIMITS:
        parts = list(_parts(blocks, most_rows))
        if _size(parts) <= MOST_BYTES:
            break
    else:
        while _size([*parts, _CUT]) > MOST_BYTES:
            parts.pop()
        parts.append(_CUT)
    return "\n\n".join(parts) + "\n"


def escape(text: str) -> str:
    """Text that shows as written in a paragraph, a list item or a table cell."""
    line = shortened(printable(text).strip(), MOST_CHARACTERS_IN_A_LINE)
    line = _MARKUP.sub(r"\\\g<0>", line).replace("&", "&amp;").replace("<", "&lt;")
    line = _LIST_NUMBER.sub(r"\g<0>\\", line)
    return _unlinked(re.sub("^>", "&gt;", line))


def _unlinked(text: str) -> str:
    return _LINK_STARTS.sub(r"\1&ZeroWidthSpace;", text)


def _size(parts: Sequence[str]) -> int:
    return sum(len(part.encode()) + 2 for part in parts)


def _parts(blocks: Sequence[Block], most_rows: int) -> Iterator[str]:
    for block in blocks:
        match block:
            case Banner(label, _, text):
                yield f"### {escape(label.capitalize())}: {escape(text)}"
            case Heading(text):
                yield f"#### {escape(text)}"
            case Text(text):
                yield escape(text)
            case Bullets(items):
                lines = [f"- {escape(item)}" for item in items[:most_rows]]
                yield "\n".join(lines) + _rest(len(items), most_rows)
            case Table(header, rows):
                lines = [_row(header), "|" + " --- |" * len(header), *map(_row, rows[:most_rows])]
                yield "\n".join(lines) + _rest(len(rows), most_rows)
            case Code(text, language):
                lines = printable_lines(text.rstrip("\n"))
                most_lines = most_rows * 4
                yield _fenced(lines[:most_lines], language) + _rest(len(lines), most_lines)
            case Diagram(source):
                yield _fenced(source.splitlines(), "mermaid")
            case Details(summary, inner):
                title = _unlinked(html.escape(printable(summary), quote=False))
                body = "\n\n".join(_parts(inner, most_rows))
                yield f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def _row(cells: Sequence[str | Text]) -> str:
    def shown(cell: Text) -> str:
        alarming = cell.tone in (Tone.BAD, Tone.CHANGED, Tone.UNKNOWN)
        return f"**{escape(cell.text)}**" if alarming and cell.text.strip() else escape(cell.text)

    return "| " + " | ".join(shown(cell_text(cell)) for cell in cells) + " |"


def _fenced(lines: Sequence[str], language: str) -> str:
    body = "\n".join(lines)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"{fence}{language}\n{body}\n{fence}"


def _rest(total: int, shown: int) -> str:
    return f"\n\n_... and {total - shown:,} more._" if total > shown else ""
