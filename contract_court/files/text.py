"""Text files as people really save them."""

import json
import logging
from pathlib import Path

from bs4.dammit import UnicodeDammit

from contract_court.errors import CourtError
from contract_court.limits import MIB

# It warns of what `decode` reports as an error.
logging.getLogger("bs4.dammit").setLevel(logging.ERROR)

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
    """Bytes in UTF-8, UTF-16, UTF-32 or Windows-1252 as text with LF line ends, or else a CourtError."""
    # JSON's rule names the Unicode encoding even where there is no byte-order mark.
    encodings = [json.detect_encoding(data), "windows-1252"]
    decoded = UnicodeDammit(data, user_encodings=encodings)
    text, mark = decoded.unicode_markup or "", decoded.detector.sniffed_encoding
    is_guess = decoded.original_encoding not in ([mark] if mark else encodings)
    if text and (is_guess or decoded.contains_replacement_characters):
        line = data.decode(encodings[0], "replace").partition("\ufffd")[0].count("\n") + 1
        expected = f"valid {mark.upper()}" if mark else "UTF-8, UTF-16 or Windows-1252"
        raise CourtError(f"The text is not {expected}", file=origin, line=line, remedy=_SAVE_AGAIN)
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise CourtError(
            "This is not a text file: it holds a NUL", file=origin, line=line, remedy=_SAVE_AGAIN
        )
    return text.lstrip("\ufeff")
