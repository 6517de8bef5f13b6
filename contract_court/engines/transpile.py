"""The translator as the engines call it: what it can't translate comes back as a `Failure`."""

from sqlglot import exp

from contract_court.engines.protocol import Failure
from contract_court.sql.translation import queries
from contract_court.sql.translation.errors import TranslationError
from contract_court.sql.translation.inference import Schemas


def transpile(sql: str, read: str, write: str, schemas: Schemas) -> str | Failure:
    try:
        return queries.translate(sql, read, write, schemas)
    except TranslationError as error:
        return Failure(error.kind, str(error))


def parse_query(sql: str, dialect: str) -> exp.Query | Failure:
    try:
        return queries.parse_query(sql, dialect)
    except TranslationError as error:
        return Failure(error.kind, str(error))


def transpile_query(query: exp.Query, read: str, write: str, schemas: Schemas) -> str | Failure:
    try:
        return queries.translate_query(query, read, write, schemas)
    except TranslationError as error:
        return Failure(error.kind, str(error))
