"""Whether the `vars` and environment variables of a parse are still those at hand."""

import pprint
from collections.abc import Iterator
from itertools import combinations

from contract_court.project.checkout import Checkout, digest
from contract_court.project.layout import PROJECT_FILE, is_before_1_12
from contract_court.project.manifest import Manifest
from contract_court.project.parse_record import DEFAULT_WAS_USED, ParseRecord
from contract_court.project.profile import profile_targets
from contract_court.project.variables import variables_named

VARS_FILE = "vars.yml"

# Every subset of these is tried, which doubles the work with each.
_MOST_PROJECT_VARIABLES = 14


def changed_variables(record: ParseRecord, checkout: Checkout) -> Iterator[str]:
    """Those that now have another value. One that isn't set here may have been set for dbt alone."""
    environment = checkout.layout.environment
    for name, value in sorted(record.variables.items()):
        if environment.get(name, value) != value:
            yield name
    named = sorted(variables_named(checkout.text(PROJECT_FILE) or ""))
    present = [name for name in named if name in environment]
    if not present or len(named) > _MOST_PROJECT_VARIABLES:
        return
    # dbt's digest covers the variables that it read while it loaded the file, and it doesn't say which.
    pairs = [f"{name}:{environment.get(name, DEFAULT_WAS_USED)}|" for name in named]
    subsets = (subset for size in range(len(pairs), -1, -1) for subset in combinations(pairs, size))
    if not any(digest("".join(subset)) == record.project_variables_digest for subset in subsets):
        yield " or ".join(named)


def vars_file_change(record: ParseRecord, manifest: Manifest, checkout: Checkout) -> str:
    """What has happened to vars.yml, if anything. dbt's digest of it covers `--vars` and the target too."""
    if is_before_1_12(manifest.dbt_version):
        return ""
    modified = checkout.modified(VARS_FILE)
    if modified is not None and _is_older_than_the_parse(modified, record, manifest, checkout):
        return ""
    arguments = manifest.invocation.arguments if manifest.invocation.id else {}
    given = arguments.get("vars") or {}
    targets = profile_targets(checkout.layout, arguments)
    from_file = _vars_in_file(checkout) if modified is not None else None
    ending = [manifest.dbt_version, *([pprint.pformat(from_file)] if from_file else [])]
    if any(
        digest("\0".join([pprint.pformat(given), *names, *ending])) == record.vars_digest for names in targets
    ):
        return ""
    # Without the file, only a digest whose other parts are all known shows that there was one.
    if arguments and targets and not given and manifest.dbt_version.startswith("1.12."):
        return "is gone" if modified is None else "has changed"
    return "" if modified is None else "may have changed"


def _is_older_than_the_parse(
    modified: float, record: ParseRecord, manifest: Manifest, checkout: Checkout
) -> bool:
    """Times count only in the very folder that dbt parsed, where its files still bear the recorded ones."""
    own = ((path, file) for (package, path), file in record.files.items() if package == manifest.project)
    is_same_folder = any(checkout.modified(path) == file.modified for path, file in own)
    return is_same_folder and manifest.started is not None and modified < manifest.started.timestamp()


def _vars_in_file(checkout: Checkout) -> object:
    from contract_court.files.yaml import read_yaml

    document = read_yaml(checkout.layout.root / VARS_FILE, repeated_keys=True)
    return document.get("vars") if isinstance(document, dict) else None
