"""The contracts folder. A file, once there, is never written again."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from contract_court import limits
from contract_court.contracts.format.document import Clause, Contract, Promise
from contract_court.contracts.format.signatures import is_intact, next_version
from contract_court.contracts.format.waiver import Waiver
from contract_court.contracts.format.waiver_files import is_waiver_file, parse_waiver
from contract_court.contracts.format.yaml_text import contract_text, parse_contract
from contract_court.errors import CourtError
from contract_court.files.atomic import locked, write_atomic
from contract_court.files.text import read_text
from contract_court.files.validation import suggestion
from contract_court.migrations.folder import change_name
from contract_court.negotiation.transcript import Talks

_NAME_LENGTH = 80
_VERSION_ENDING = re.compile(r"\.v\d+\.ya?ml$")
_SIDE_FILES = (
    "expand.sql",
    "retire.sql",
    "expand.py",
    "retire.py",
    "remedy.diff",
    "convert.sql",
    "refresh.txt",
    "transcript.json",
)


@dataclass(frozen=True)
class StoredContract:
    """A contract's latest version. `faults` say why it can't be trusted.

    `all_clauses` and `digests` span every version, so that an edit can't hide a column from the gate.
    A record that has `permits` false still protects its columns, but allows no change.
    """

    contract: Contract
    path: Path
    faults: tuple[str, ...] = ()
    all_clauses: tuple[Clause, ...] = ()
    digests: tuple[str, ...] = ()
    permits: bool = True

    @property
    def promises(self) -> tuple[Promise, ...]:
        return () if self.faults or self.contract.is_void else self.contract.successors

    def require_intact(self) -> None:
        if self.faults:
            raise CourtError(
                f"The contract {self.contract.name} is not valid: {'; '.join(self.faults)}",
                file=self.path,
                remedy="Restore its files from git.",
            )


@dataclass(frozen=True)
class ContractFolder:
    """What the contracts folder holds: each contract, each intact waiver by its file, and the errors."""

    records: tuple[StoredContract, ...] = ()
    unreadable: tuple[CourtError, ...] = ()
    waivers: Mapping[Path, Waiver] = field(default_factory=dict)
    damaged_waivers: tuple[CourtError, ...] = ()

    def readable(self) -> tuple[StoredContract, ...]:
        """Every record, for work that must not go on while any file is unreadable."""
        if self.unreadable:
            raise self.unreadable[0]
        return self.records

    def find(self, reference: Path | str) -> StoredContract:
        """By its name, by the file of any of its versions, or by the migration that it began with."""
        path = Path(reference)
        name = _VERSION_ENDING.sub("", path.name)
        records = self.readable()
        found = [
            record for record in records if name == record.contract.name or path.name == record.path.name
        ]
        changes = {str(reference), change_name(path)}
        found = found or [record for record in records if record.contract.change in changes]
        if len(found) == 1:
            return found[0]
        names = [record.contract.name for record in found or records]
        raise CourtError(
            f"{'Several contracts go' if found else 'No contract goes'} by {reference}",
            remedy=suggestion(name, names) if names else "Run negotiate first.",
        )


def is_contract_file(path: Path) -> bool:
    """Whether a file of the folder is read, as a contract or as a waiver. An export is not."""
    name = path.name.lower()
    return name.endswith((".yml", ".yaml")) and not name.endswith((".odcs.yml", ".odcs.yaml"))


def read_folder(folder: Path) -> ContractFolder:
    if folder.exists() and not folder.is_dir():
        return ContractFolder(
            (), (CourtError("This is not a folder", file=folder, remedy="Correct --contracts."),)
        )
    paths = [path for path in sorted(folder.rglob("*")) if is_contract_file(path) and not path.is_dir()]
    return folder_of({path: partial(read_text, path, limits.YAML_BYTES) for path in paths})


def folder_of(files: Mapping[Path, Callable[[], str]]) -> ContractFolder:
    """A contract goes by the name inside it, so renaming or moving its file changes nothing."""
    versions: dict[str, list[tuple[Contract, Path]]] = {}
    waivers: dict[Path, Waiver] = {}
    unreadable: list[CourtError] = []
    damaged: list[CourtError] = []
    for path, read in files.items():
        try:
            if is_waiver_file(path):
                waivers[path] = parse_waiver(read(), str(path))
            else:
                contract = parse_contract(read(), str(path))
                versions.setdefault(contract.name, []).append((contract, path))
        except CourtError as error:
            (damaged if is_waiver_file(path) else unreadable).append(error)
    records = tuple(_record(found) for found in versions.values())
    return ContractFolder(records, tuple(unreadable), waivers, tuple(damaged))


def free_name(clause: Clause, records: Iterable[StoredContract]) -> str:
    """A name from the first column and its effect, safe as a file's name on any system."""
    words = re.findall(r"[a-z0-9_]+", clause.subject.lower())
    stem = f"{'-'.join(words)[:_NAME_LENGTH] or 'column'}-{clause.kind}"
    taken = {record.contract.name.lower() for record in records}
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if name not in taken)


def file_name(name: str, version: int, ending: str) -> str:
    return f"{name}.v{version}.{ending}"


def write_next_version(
    folder: Path, earlier: StoredContract | None, draft: Contract, beside: Mapping[str, str]
) -> StoredContract | None:
    """None if another run has written this version since `earlier` was read: the caller starts again.

    That keeps the lock short, however long a plan takes to prove.
    """
    contract = next_version(earlier.contract if earlier else None, draft)
    with locked(folder):
        latest = {record.contract.name: record.contract.digest for record in read_folder(folder).readable()}
        if latest.get(contract.name) != contract.parent:
            return None
        return write_version(earlier.path.parent if earlier else folder, contract, beside)


def write_version(folder: Path, contract: Contract, beside: Mapping[str, str]) -> StoredContract:
    """Call it under the folder's lock. The contract goes last, so none is ever there without its plan."""
    path = folder / file_name(contract.name, contract.version, "yml")
    text = contract_text(contract)
    if path.exists():
        raise CourtError("Another contract has this file's name", file=path, remedy="Rename that file.")
    if len(text.encode()) > limits.YAML_BYTES:
        raise CourtError("The contract would be too large to read back", remedy="Split the migration.")
    # An earlier attempt at this version may have been killed after it wrote one of these.
    side_files = [folder / file_name(contract.name, contract.version, ending) for ending in _SIDE_FILES]
    _remove(side_files)
    try:
        for name, content in beside.items():
            write_atomic(folder / name, content)
        write_atomic(path, text)
    finally:
        if not path.exists():
            _remove(side_files)
    return StoredContract(contract, path)


def transcript_text(talks: Talks) -> str:
    return TypeAdapter(Talks).dump_json(talks, indent=1, exclude_defaults=True).decode() + "\n"


def read_transcript(record: StoredContract) -> Talks:
    remedy = "Restore it from git."
    if record.contract.transcript is None:
        raise CourtError("The contract names no transcript", file=record.path, remedy=remedy)
    path = record.path.with_name(record.contract.transcript)
    try:
        return TypeAdapter(Talks).validate_json(read_text(path, limits.MANIFEST_BYTES))
    except ValidationError as error:
        raise CourtError("The transcript is damaged", file=path, remedy=remedy) from error


def read_stored_rows_step(record: StoredContract) -> str:
    """The text of the plan's conversion or refresh; empty if it has none, or if the file is gone."""
    plan = record.contract.plan
    name = plan and (plan.convert or plan.refresh)
    path = record.path.with_name(name) if name else None
    return read_text(path, limits.MIGRATION_BYTES) if path and path.is_file() else ""


def _remove(paths: Iterable[Path]) -> None:
    for path in paths:
        if path.is_file():
            path.unlink()


def _record(versions: list[tuple[Contract, Path]]) -> StoredContract:
    versions.sort(key=lambda found: found[0].version)
    faults = []
    parent: Contract | None = None
    for contract, path in versions:
        if not is_intact(contract):
            faults.append(f"{path.name} was edited after it was signed")
        elif parent and contract.version == parent.version:
            faults += [] if contract == parent else [f"two different files hold version {contract.version}"]
        elif contract.parent != (parent.digest if parent else None):
            faults.append(f"the version that {path.name} amends is missing or was replaced")
        parent = contract
    all_clauses = dict.fromkeys(clause for contract, _ in versions for clause in contract.effects)
    digests = tuple(contract.digest for contract, _ in versions)
    return StoredContract(*versions[-1], tuple(faults), tuple(all_clauses), digests)
