"""Text files as people really save them."""

import codecs
from pathlib import Path

from contract_court.errors import CourtError
from contract_court.limits import MIB

# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_SAVE_AGAIN = "Save it as UTF-8 text."


def read_text(path: Path, limit: int) -> str:
    """The file's text with LF line ends, whatever its encoding. `limit` is in bytes."""
    return decode(read_bytes(path, limit), path)


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        if path.is_dir():
            raise CourtError("This is a folder, not a file", file=path, remedy="Name a file inside it.")
        size = path.stat().st_size
        if size <= limit:
            with path.open("rb") as file:
                # A pipe reports no size, so its reading is bounded too.
                data = file.read() if size else file.read(limit + 1)
            if len(data) <= limit:
                return data
    except FileNotFoundError:
        raise CourtError("There is no such file", file=path, remedy="Check the path.") from None
    except OSError as error:
        raise CourtError(
            f"The file cannot be read: {error.strerror}", file=path, remedy="Check its path and permissions."
        ) from error
    bound = f"{limit // MIB} MiB" if limit >= MIB else f"{limit} bytes"
    raise CourtError(
        f"The file is larger than the limit of {bound}",
        file=path,
        remedy="Check that it is the right file, or split it.",
    )


def decode(data: bytes, origin: Path | str) -> str:
    """Bytes as text with LF line ends. Raises CourtError if they are not text."""
    text = _characters(data, origin).replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise CourtError(
            "This is not a text file: it holds a NUL", file=origin, line=line, remedy=_SAVE_AGAIN
        )
    return text.lstrip("\ufeff")


def _characters(data: bytes, origin: Path | str) -> str:
    declared = next((encoding for mark, encoding in _MARKS if data.startswith(mark)), None)
    declared = declared or _unmarked_utf16(data)
    for encoding in (declared,) if declared else ("utf-8", "cp1252"):
        try:
            return data.decode(encoding)
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
    expected = f"valid {declared.upper()}" if declared else "UTF-8, UTF-16 or Windows-1252"
    raise CourtError(f"The text is not {expected}", file=origin, line=line, remedy=_SAVE_AGAIN)


def _unmarked_utf16(data: bytes) -> str | None:
    """SQL and YAML are mostly ASCII, which UTF-16 writes with a NUL in every second byte."""
    head = data[:4096]
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) * 8 <= len(head) or min(even, odd) * 4 > max(even, odd):
        return None
    return "utf-16-le" if odd > even else "utf-16-be"
