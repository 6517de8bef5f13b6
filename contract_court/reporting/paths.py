"""Paths as the reader would type them."""

import re
from pathlib import Path


def shown_path(path: Path) -> str:
    here = Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


def from_project(text: str, project_dir: Path) -> str:
    """The text with each path of the project given from its folder, for a reader on another machine."""
    folder = rf"(?<![\w./:-]){re.escape(str(project_dir))}"
    inside = re.sub(rf"{folder}[/\\]", "", text)
    return re.sub(rf"{folder}(?=:? |\.?$|\. )", lambda _: project_dir.name, inside)
