"""A contract as YAML text, and back."""

import re
from collections.abc import Mapping
from typing import TypeVar

import yaml

from contract_court.contracts.format.digests import plain
from contract_court.contracts.format.document import FORMAT, Contract
from contract_court.errors import CourtError
from contract_court.files.validation import validated
from contract_court.files.yaml import line_of, parse_yaml

_HEADER = "# The gate refuses an edited contract. `negotiate`, `sign` and `rule` write the next version.\n"
_FILE_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,200}")

Document = TypeVar("Document")


class _Dumper(yaml.SafeDumper):
    """Without anchors, which would turn each repeated date into `*id001`."""

    def ignore_aliases(self, data: object) -> bool:
        return True


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    """Only double quotes can escape a line break or a control character, and so bring it back the same."""
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, None if text.isprintable() else '"')


_Dumper.add_representer(str, _represent_text)


def to_yaml(data: object) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)


def contract_text(contract: Contract) -> str:
    return f"{_HEADER}format: {contract.format}\n{to_yaml(plain(contract))}"


def parse_document(type_: type[Document], noun: str, text: str, origin: str) -> Document:
    """A contract or a waiver, in a format that this version knows. `noun` says which, in errors."""
    # As text, so that a tool that drops the quotes from a name like `2024` or `no` changes nothing.
    data = parse_yaml(text, origin, as_text=True)
    if not isinstance(data, Mapping) or "format" not in data:
        raise CourtError(
            f"This is not a {noun}: it has no `format`",
            file=origin,
            remedy="Restore it from git, or move it out of the contracts folder.",
        )
    if data["format"] != str(FORMAT):
        raise CourtError(
            f"The {noun} is in format {str(data['format'])[:20]}, and this version reads format {FORMAT}",
            file=origin,
            line=line_of(text, ["format"]),
            remedy="Upgrade contract-court.",
        )
    return validated(type_, data, origin, text)


def parse_contract(text: str, origin: str) -> Contract:
    contract = parse_document(Contract, "contract", text, origin)
    steps = contract.plan.files.values() if contract.plan else ()
    for name in (contract.name, contract.transcript, *steps):
        if name is not None and not _FILE_NAME.fullmatch(name):
            raise CourtError(
                f"{name[:60]!r} is not the name of a file beside the contract",
                file=origin,
                remedy="Restore the contract from git.",
            )
    return contract
