"""Django's `<app>/migrations/NNNN_name.py`: their names and dependencies. Nothing here runs them."""

import ast
import re
from contextlib import suppress
from pathlib import Path

from contract_court import limits
from contract_court.errors import CourtError
from contract_court.files.text import read_text
from contract_court.migrations.revisions import Revision, parse_python


def app_label(path: Path) -> str:
    """The label in the app's apps.py, or else the name of its folder."""
    app = path.absolute().parent.parent
    with suppress(CourtError):
        config = read_text(app / "apps.py", limits.MIGRATION_BYTES)
        if label := re.search(r"""^\s+label\s*(?::\s*str\s*)?=\s*["'](\w+)["']""", config, re.MULTILINE):
            return label[1]
    return app.name


def django_name(path: Path) -> str:
    """`app.0002_name`. Every app has a 0001_initial, so the stem alone would not do."""
    return f"{app_label(path)}.{path.stem}"


def django_revision(path: Path) -> Revision:
    return Revision(django_name(path), _listed(path, "dependencies"))


def replaced_by(path: Path) -> tuple[str, ...]:
    """The migrations that a squashed one stands for."""
    return _listed(path, "replaces")


def _listed(path: Path, attribute: str) -> tuple[str, ...]:
    """The literal (app, name) pairs in an attribute of the Migration class."""
    try:
        module = parse_python(read_text(path, limits.MIGRATION_BYTES))
    except CourtError:
        return ()
    names = []
    for node in (node for top in module.body if isinstance(top, ast.ClassDef) for node in top.body):
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == attribute:
            for pair in ast.walk(node.value):
                match pair:
                    case ast.Tuple(elts=[ast.Constant(value=str(app)), ast.Constant(value=str(name))]):
                        names.append(f"{app}.{name}")
    return tuple(names)
