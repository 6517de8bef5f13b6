"""The functions stored in a cloud warehouse that a project calls, with the bodies that say what they read."""

import logging
import re
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property, partial

import sqlglot
from sqlglot import exp

from contract_court.engines.protocol import SandboxConfig
from contract_court.engines.sources.schema_objects import UNKNOWN_QUERY
from contract_court.engines.sources.warehouse import FunctionWarehouse, StoredFunction
from contract_court.engines.sources.warehouse_catalog import WarehouseCatalog, qualify, unknown_calls
from contract_court.engines.sources.warehouse_session import WarehouseSession

_CALL = re.compile(r"""([\w$]+)["`]?\s*\(""")
# These take a table's name as a value.
_COMPUTED_NAME = re.compile(r"\bidentifier\s*\(|\btable\s*\(\s*['$:]", re.IGNORECASE)


class WarehouseFunctions:
    """They are listed once, when a name is first asked about."""

    def __init__(self, session: WarehouseSession, catalog: WarehouseCatalog, config: SandboxConfig) -> None:
        self._session = session
        self._catalog = catalog
        self._config = config
        self._bodies: dict[StoredFunction, str] = {}

    def called(self, names: Collection[str]) -> dict[str, str]:
        """Those with these names, and those that they call, as `SchemaObjects.functions` holds them.

        Overloads and namesakes count as one function. Its text is empty if any of them may read anything.
        """
        found: dict[str, str] = {}
        wanted = set(names)
        while wanted and (unread := sorted(wanted.intersection(self._listed).difference(found))):
            for name in unread:
                bodies = list(map(self._body, self._listed[name]))
                found[name] = "\n;\n".join(bodies) if all(bodies) else ""
                wanted.update(_CALL.findall(found[name].lower()))
        return found

    def mark_blind_views(self) -> None:
        """A view that calls a function which may read anything is as good as one whose query is hidden."""
        queries = self._catalog.queries
        while blind := [
            view
            for view, names in self._catalog.calls.items()
            if queries[view] != UNKNOWN_QUERY and not all(self.called(names).values())
        ]:
            queries.update(dict.fromkeys(blind, UNKNOWN_QUERY))

    @cached_property
    def _listed(self) -> Mapping[str, Sequence[StoredFunction]]:
        if not isinstance(warehouse := self._session.warehouse, FunctionWarehouse):
            return {}
        listing = partial(warehouse.functions, self._config.database, self._config.schema)
        found: Sequence[StoredFunction] | None
        found = self._session.call_if_allowed("the list of functions", listing, otherwise=None)
        if found is None:
            logging.getLogger("contract_court").warning(
                "The functions in %s can't be listed. What a model reads through one that it calls "
                "without its schema is not seen.",
                self._session.warehouse.address,
            )
        listed: dict[str, list[StoredFunction]] = {}
        for function in found or ():
            listed.setdefault(function.name.name.lower(), []).append(function)
        return listed

    def _body(self, function: StoredFunction) -> str:
        if function not in self._bodies:
            what = f"the function {function.name}"
            self._bodies[function] = self._session.call_if_allowed(what, function.body, otherwise="")
        body = self._bodies[function]
        return body if self._shows_its_reads(function, body) else ""

    def _shows_its_reads(self, function: StoredFunction, body: str) -> bool:
        """A body runs with its owner's rights, so it may use views and functions that the role can't see."""
        if not body or _COMPUTED_NAME.search(body):
            return False
        dialect = self._config.dialect
        try:
            query = sqlglot.parse_one(f"SELECT ({body}\n)", read=dialect, into=exp.Select)
            tables = qualify(query, (function.name.database, function.name.schema), dialect)
        except (sqlglot.errors.SqlglotError, RecursionError):
            return False
        return unknown_calls(query).issubset(self._listed) and all(map(self._catalog.sees_through, tables))
