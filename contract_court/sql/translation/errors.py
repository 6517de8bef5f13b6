"""The translator's error, which its callers turn into a model's failure or a migration's error."""

from typing import Literal


class TranslationError(Exception):
    """`kind` is `error` if the SQL fails in its own warehouse too, and `unsupported` if the limit is ours."""

    def __init__(self, message: str, kind: Literal["error", "unsupported"] = "unsupported") -> None:
        super().__init__(message)
        self.kind = kind
