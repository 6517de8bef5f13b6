"""A document as terminal text. Our own words are ASCII, so that any terminal can show them."""

import io
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from contract_court.reporting.blocks import (
    Banner,
    Block,
    Bullets,
    Code,
    Details,
    Heading,
    Table,
    Text,
    Tone,
    cell_text,
)
from contract_court.reporting.printable import inert, printable, printable_lines

MOST_ROWS = 25
MOST_LINES_OF_CODE = 60
INDENT = "  "
GAP = 2
NARROWEST_LAST_COLUMN = 28

_BOLD = "1"
_REVERSE = "7"
_TONES = {Tone.QUIET: "2", Tone.GOOD: "32", Tone.CHANGED: "33", Tone.BAD: "31", Tone.UNKNOWN: "36"}
_DIFF_TONES = {"+": Tone.GOOD, "-": Tone.BAD, "@": Tone.QUIET}


def to_text(blocks: Sequence[Block], *, colour: bool = False, width: int = 100) -> str:
    screen = _Screen(colour, max(width, 40))
    return "\n".join(inert(line.rstrip()) for line in screen.lines(blocks)).strip("\n") + "\n"


@dataclass(frozen=True)
class _Screen:
    colour: bool
    width: int

    def lines(self, blocks: Sequence[Block]) -> Iterator[str]:
        for block in blocks:
            match block:
                case Banner():
                    yield from self._banner(block)
                case Heading(text):
                    yield from ("", self._paint(printable(text), _BOLD))
                case Text(text, tone):
                    for line in _wrap(text, self.width - len(INDENT)):
                        yield INDENT + self._paint(line, _TONES.get(tone))
                case Bullets():
                    yield from self._bullets(block)
                case Table():
                    yield from self._table(block)
                case Code():
                    yield from self._code(block)
                case Details(summary, inner, essential=True):
                    yield from self.lines([Heading(summary), *inner])

    def _paint(self, text: str, *codes: str | None) -> str:
        style = ";".join(code for code in codes if code)
        return f"\x1b[{style}m{text}\x1b[0m" if self.colour and style and text else text

    def _banner(self, banner: Banner) -> Iterator[str]:
        label = f" {banner.label.upper()} " if self.colour else f"{banner.label.upper()}:"
        lead = self._paint(label, _BOLD, _REVERSE, _TONES.get(banner.tone))
        yield ""
        for line in _wrap(banner.text, self.width - len(label) - 1):
            yield f"{lead} {self._paint(line, _BOLD)}"
            lead = " " * len(label)

    def _bullets(self, bullets: Bullets) -> Iterator[str]:
        for item in bullets.items[:MOST_ROWS]:
            for index, line in enumerate(_wrap(item, self.width - len(INDENT) - 2)):
                yield f"{INDENT}{' ' if index else '-'} {line}"
        yield from self._rest(len(bullets.items) - MOST_ROWS)

    def _code(self, code: Code) -> Iterator[str]:
        lines = printable_lines(code.text.rstrip("\n"))
        for line in lines[:MOST_LINES_OF_CODE]:
            tone = _DIFF_TONES.get(line[:1], Tone.PLAIN) if code.language == "diff" else Tone.PLAIN
            yield INDENT * 2 + self._paint(line, _TONES.get(tone))
        yield from self._rest(len(lines) - MOST_LINES_OF_CODE)

    def _table(self, table: Table) -> Iterator[str]:
        """Only the last column wraps, and never inside a word."""
        # rich takes some 30 ms to import, which a result without a table is spared.
        from rich import cells, console, text
        from rich import table as rich_table

        header = [[Text(title, Tone.QUIET) for title in table.header]] if any(table.header) else []
        rows = [*header, *([cell_text(cell) for cell in row] for row in table.rows[:MOST_ROWS])]
        if not rows:
            return
        *leading, last = ([printable(cell.text) for cell in column] for column in zip(*rows, strict=True))
        used = len(INDENT) + sum(max(map(cells.cell_len, column)) + GAP for column in leading)
        room = max(self.width - used, NARROWEST_LAST_COLUMN, *map(cells.cell_len, " ".join(last).split()))
        grid = rich_table.Table.grid(*(rich_table.Column(no_wrap=True) for _ in leading), padding=(0, GAP))
        grid.add_column(max_width=room, overflow="fold")
        for row in rows:
            painted = (self._paint(printable(cell.text), _TONES.get(cell.tone)) for cell in row)
            grid.add_row(*map(text.Text.from_ansi, painted))
        drawn = io.StringIO()
        console.Console(
            file=drawn,
            width=used + room,
            height=MOST_ROWS,
            color_system="standard" if self.colour else None,
            force_jupyter=False,
            legacy_windows=False,
            no_color=False,
        ).print(grid)
        yield from (INDENT + line for line in drawn.getvalue().splitlines())
        yield from self._rest(len(table.rows) - MOST_ROWS)

    def _rest(self, left_out: int) -> Iterator[str]:
        if left_out > 0:
            note = f"... and {left_out:,} more; --format json has them all"
            yield INDENT + self._paint(note, _TONES[Tone.QUIET])


def _wrap(text: str, width: int) -> list[str]:
    # Paths and commands must survive a copy and paste, so words are never split.
    return textwrap.wrap(printable(text), width, break_long_words=False, break_on_hyphens=False)
