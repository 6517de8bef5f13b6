"""Whose fault a failed Spark query is. When in doubt it is not the query's, so no model is called broken."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from py4j.protocol import Py4JError
from pyspark.errors import AnalysisException, PySparkException, UnsupportedOperationException

from contract_court.engines.protocol import Failure

SPARK_ERRORS = (PySparkException, Py4JError, ConnectionError)

_CONDITION = re.compile(r"\[[A-Z][A-Z_.\d]+\] .*?SQLSTATE: (\w{5})", re.DOTALL)
# SQLSTATE classes: too many rows from a subquery, bad data, bad SQL, and `raise_error`.
_QUERYS_FAULT = ("21", "22", "42", "P0")
# Tables are looked up before Spark is asked, so one that is missing was lost.
_LOST = re.compile(r"TABLE_OR_VIEW_NOT_FOUND|PATH_NOT_FOUND|FAILED_READ_FILE|PERMISSION|OutOfMemory")
_NOT_SPARKS_SQL = re.compile(r"UNRESOLVED_ROUTINE|PARSE_SYNTAX_ERROR|UNSUPPORTED_|WRONG_NUM_ARGS")
_REFUSED = re.compile(
    r"NOT_SUPPORTED|UNSUPPORTED|UNIMPLEMENTED|CONFIG_NOT_AVAILABLE|PERMISSION|SecurityException|AccessDenied"
    r"|is not (supported|allowed)"
)


class QueryFailed(Exception):
    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


def is_refusal(error: Exception) -> bool:
    """Whether the cluster said no, as against being lost, interrupted or out of memory."""
    is_plain = isinstance(error, AnalysisException | UnsupportedOperationException)
    return is_plain or _REFUSED.search(str(error).partition("JVM stack")[0]) is not None


@contextmanager
def if_allowed() -> Iterator[None]:
    """Leaves the block if the cluster refuses something in it."""
    try:
        yield
    except SPARK_ERRORS as error:
        if not is_refusal(error):
            raise


def describe(error: Exception) -> str:
    """The cause, without the plan, the stack and the names of our views."""
    text = str(error)
    if condition := _CONDITION.search(text):
        text = condition[0].rpartition("SQLSTATE")[0]
    elif details := re.search(r'details = "(.*)"', text):
        text = details[1]
    else:
        text = (
            text.removeprefix("An error occurred while calling")
            .partition("\n\tat ")[0]
            .partition("JVM stack")[0]
        )
    text = re.split(r" Did you mean| Use `try_| If necessary set", text)[0]
    return " ".join(re.sub(r"court_[0-9a-f]{16}_\d+", "sandbox", text).split())[:400]


def failure(error: Exception, *, transpiled: bool = False) -> Failure:
    message = describe(error)
    condition = _CONDITION.search(str(error))
    state = condition[1] if condition else ""
    if _LOST.search(message.partition("]")[0]) or not state.startswith((*_QUERYS_FAULT, "0A")):
        return Failure("limit", f"Spark could not finish the query: {message}")
    if state.startswith("0A") or (transpiled and _NOT_SPARKS_SQL.search(message)):
        return Failure("unsupported", message)
    return Failure("error", message)
