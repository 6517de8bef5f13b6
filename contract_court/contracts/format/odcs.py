"""Contracts in force as one document of the Open Data Contract Standard, version 3.2."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from contract_court.contracts.format.clauses import describe, removed_by
from contract_court.contracts.format.document import Contract
from contract_court.contracts.format.signatures import awaiting
from contract_court.contracts.format.yaml_text import to_yaml

Node = dict[str, Any]

# The first pattern that a DuckDB type matches in full gives the standard's name for it.
_LOGICAL_TYPES = {
    r".*\]": "array",
    r"(STRUCT|MAP|UNION|JSON).*": "object",
    r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?": "integer",
    r"DECIMAL.*|DOUBLE|FLOAT": "number",
    r"TIMESTAMP.*": "timestamp",
    r"TIME.*": "time",
    r"DATE": "date",
    r"BOOLEAN": "boolean",
}


def to_odcs(contracts: Sequence[Contract], project: str) -> str:
    """One contract keeps its name and version. Several take the project's, and add up versions."""
    name = contracts[0].name if len(contracts) == 1 else project
    tables = dict.fromkeys(clause.table for contract in contracts for clause in contract.effects)
    document = {
        "apiVersion": "v3.2.0",
        "kind": "DataContract",
        "id": f"contract-court:{name}",
        "name": name,
        "version": f"{sum(contract.version for contract in contracts)}.0.0",
        "status": "proposed" if any(map(awaiting, contracts)) else "active",
        "description": {"purpose": " ".join(f"{c.change} {describe(c.effects)}." for c in contracts)},
        "team": {"name": ", ".join(dict.fromkeys(contract.owner for contract in contracts))},
        "schema": [_table(table, contracts) for table in tables],
        "slaProperties": [promise for contract in contracts for promise in _ends_of_life(contract)],
        "customProperties": [{"property": "contractCourt", "value": [_terms(c) for c in contracts]}],
    }
    return to_yaml({key: value for key, value in document.items() if value})


def _table(table: str, contracts: Sequence[Contract]) -> Node:
    node: Node = {
        "name": _element(table),
        "physicalName": table,
        "logicalType": "object",
        "physicalType": "table",
    }
    columns: dict[str, Node] = {}
    for contract in contracts:
        going = removed_by(contract)
        for clause in contract.effects:
            if clause.table == table and clause.column:
                column = columns.setdefault(clause.column, {"name": clause.column})
                column |= _typed(clause.old_type or clause.new_type)
                column |= {"deprecated": True} if (table, clause.column) in going else {}
        node |= {"deprecated": True} if (table, None) in going else {}
        for promise in contract.successors:
            if promise.table == table:
                columns[promise.successor] = {
                    "name": promise.successor,
                    **_typed(promise.type),
                    "description": f"Succeeds {promise.column}.",
                } | ({"transformLogic": promise.expression} if promise.expression else {})
    return node | ({"properties": list(columns.values())} if columns else {})


def _typed(type_: str | None) -> Node:
    matches = (name for pattern, name in _LOGICAL_TYPES.items() if re.fullmatch(pattern, type_ or ""))
    return {"logicalType": next(matches, "string")} | ({"physicalType": type_} if type_ else {})


def _ends_of_life(contract: Contract) -> Iterator[Node]:
    for table, column in removed_by(contract) if contract.ends_on else ():
        element = f"{_element(table)}.{column}" if column else _element(table)
        yield {"property": "endOfLife", "value": str(contract.ends_on), "element": element}


def _element(table: str) -> str:
    """The standard writes a column as `object.property`, so an object's name can't hold a dot."""
    return table.replace(".", "_")


def _terms(contract: Contract) -> Node:
    terms = {
        "name": contract.name,
        "version": contract.version,
        "digest": contract.digest,
        "noticeDays": contract.terms.notice_days,
        "overlapDays": contract.terms.overlap_days,
        "compatibilityView": contract.terms.view,
        "startsOn": contract.starts_on and str(contract.starts_on),
        "endsOn": contract.ends_on and str(contract.ends_on),
        "consumers": [{"name": p.name, "kind": p.kind, "team": p.team} for p in contract.reports],
        "signatures": [
            {"team": s.team, "signer": s.signer, "by": s.by, "signedOn": str(s.signed_on)}
            for s in contract.signatures
        ],
        "ruledBy": contract.ruling and contract.ruling.by,
    }
    return {key: value for key, value in terms.items() if value is not None}
