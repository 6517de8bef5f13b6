"""Digests of a contract's values, in which a file's layout and line ends don't count."""

import hashlib
import json
from dataclasses import MISSING, fields, is_dataclass, replace
from datetime import date
from enum import Enum

from contract_court.contracts.format.document import Contract


def plain(value: object) -> object:
    """A value as dicts, lists and scalars.

    Fields at their default are left out, so that a field added to the format leaves old digests true.
    """
    if is_dataclass(value):
        return {
            field.name: plain(getattr(value, field.name))
            for field in fields(value)
            if field.default is MISSING or getattr(value, field.name) != field.default
        }
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    return value.value if isinstance(value, Enum) else value


def digest_of(value: object) -> str:
    text = json.dumps(plain(value), sort_keys=True, separators=(",", ":"), default=date.isoformat)
    return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"


def effects_digest(contract: Contract) -> str:
    """What an acceptance of changed numbers covers."""
    return digest_of([contract.effects, contract.successors])


def agreement_digest(contract: Contract) -> str:
    """What a signature or a ruling covers: the effects, the terms and the reports."""
    reports = sorted([party.kind, party.name, party.team] for party in contract.reports)
    return digest_of([contract.effects, contract.successors, contract.terms, reports])


def sealed(contract: Contract) -> Contract:
    return replace(contract, digest=digest_of(replace(contract, digest="")))
