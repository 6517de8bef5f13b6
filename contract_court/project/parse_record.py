"""partial_parse.msgpack: dbt's record of the files and variables that went into a parse."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from typing import Any

from contract_court.project.manifest import Manifest

PARSE_RECORD = "partial_parse.msgpack"

_SECTIONS = ("nodes", "sources", "files", "state_check", "env_vars")
DEFAULT_WAS_USED = "DBT_DEFAULT_PLACEHOLDER"


@dataclass(frozen=True)
class RecordedFile:
    """`kind` is dbt's word, such as `schema` or `macro`. `document` is what a YAML file held."""

    kind: str
    digest: str
    modified: float
    document: object


@dataclass(frozen=True)
class ParseRecord:
    """`files` are keyed by package and path, and `project_digests` by package.

    `variables` holds the environment variables that Jinja read, with None for one that was not set.
    Of `vars` and of the variables in dbt_project.yml, dbt keeps only a digest.
    """

    path: Path
    files: Mapping[tuple[str, str], RecordedFile]
    project_digests: Mapping[str, str]
    variables: Mapping[str, str | None]
    vars_digest: str
    project_variables_digest: str


def read_parse_record(manifest: Manifest) -> ParseRecord | None:
    """The record beside the manifest, if it is whole and comes from the same parse."""
    path = manifest.path.with_name(PARSE_RECORD)
    if not path.is_file():
        return None

    import msgpack

    sections = {}
    try:
        with path.open("rb") as file:
            unpacker = msgpack.Unpacker(file, strict_map_key=False, ext_hook=_moment, max_buffer_size=0)
            for _ in range(unpacker.read_map_header()):
                if (name := unpacker.unpack()) in _SECTIONS:
                    sections[name] = unpacker.unpack()
                else:
                    unpacker.skip()
        return _record(path, sections) if _is_same_parse(sections, manifest) else None
    except (OSError, msgpack.UnpackException, ValueError, LookupError, TypeError, AttributeError):
        return None


def _moment(code: int, data: bytes) -> date:
    """dbt's two extension types."""
    return (date if code == 1 else datetime).fromisoformat(data.decode())


def _is_same_parse(sections: Mapping[str, Any], manifest: Manifest) -> bool:
    """Each node bears the instant at which it was parsed."""
    return all(
        key in manifest.nodes and manifest.nodes[key].parsed_at == node["created_at"]
        for key, node in {**sections["nodes"], **sections["sources"]}.items()
        if node["config"].get("enabled") is not False
    )


def _record(path: Path, sections: Mapping[str, Any]) -> ParseRecord:
    files = {}
    for key, entry in sections["files"].items():
        package, _, name = key.replace("\\", "/").partition("://")
        files[package, name] = RecordedFile(
            kind=entry["parse_file_type"],
            digest=entry["checksum"]["checksum"],
            modified=entry["path"]["modification_time"],
            document=entry.get("dfy"),
        )
    state = sections["state_check"]
    return ParseRecord(
        path=path,
        files=files,
        project_digests={name: digest["checksum"] for name, digest in state["project_hashes"].items()},
        variables={
            name: None if value == DEFAULT_WAS_USED else value for name, value in sections["env_vars"].items()
        },
        vars_digest=state["vars_hash"]["checksum"],
        project_variables_digest=state["project_env_vars_hash"]["checksum"],
    )
