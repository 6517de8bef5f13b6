"""The parts of a document. They hold plain text: each format does its own escaping."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum


class Tone(StrEnum):
    PLAIN = "plain"
    QUIET = "quiet"
    GOOD = "good"
    CHANGED = "changed"
    BAD = "bad"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Banner:
    """The answer in a word, and the fact that matters most."""

    label: str
    tone: Tone
    text: str


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Text:
    text: str
    tone: Tone = Tone.PLAIN


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str | Text]]


@dataclass(frozen=True)
class Code:
    text: str
    language: str = ""


@dataclass(frozen=True)
class Diagram:
    """Mermaid source. A terminal leaves it out."""

    source: str


@dataclass(frozen=True)
class Details:
    """Folded away where a format can do that. A terminal leaves it out unless it is `essential`."""

    summary: str
    blocks: Sequence["Block"]
    essential: bool = True


Block = Banner | Heading | Text | Bullets | Table | Code | Diagram | Details


def section(title: str, blocks: Iterable[Block]) -> list[Block]:
    """The blocks under a heading, or nothing if they have nothing to say."""
    said = _not_empty(blocks)
    return [Heading(title), *said] if said else []


def folded(summary: str, blocks: Iterable[Block], essential: bool = True) -> list[Block]:
    said = _not_empty(blocks)
    return [Details(summary, said, essential)] if said else []


def cell_text(cell: str | Text) -> Text:
    return Text(cell) if isinstance(cell, str) else cell


def _not_empty(blocks: Iterable[Block]) -> list[Block]:
    def empty(block: Block) -> bool:
        match block:
            case Text(text) | Code(text) | Diagram(text):
                return not text
            case Bullets(items):
                return not items
            case Table(_, rows):
                return not rows
        return False

    return [block for block in blocks if not empty(block)]
