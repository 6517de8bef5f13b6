"""The project's files as they are now, and the digests that dbt takes of them."""

import hashlib
import locale
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from contract_court.project.layout import PROJECT_FILE, Layout
from contract_court.project.manifest import Manifest


class Checkout:
    """Paths are strings relative to the project, as there may be thousands.

    `folders` has what goes before each package's paths. One that isn't installed here is left out.
    """

    def __init__(self, layout: Layout, manifest: Manifest) -> None:
        self.layout = layout
        self._texts: dict[str, str | None] = {}
        names = {node.package for node in manifest.nodes.values()}
        names |= {macro.package for macro in manifest.macros.values()}
        self.folders = {
            name: f"{layout.packages_folder}/{name}/"
            for name in sorted(filter(str.isidentifier, names))
            if (layout.root / layout.packages_folder / name / PROJECT_FILE).is_file()
        } | {layout.name: ""}

    def text(self, path: str) -> str | None:
        """The file as dbt decodes it, line ends and all; None if it can't be read."""
        if path not in self._texts:
            try:
                with open(os.path.join(self.layout.root, path), "rb", buffering=0) as file:  # noqa: PTH118, PTH123
                    self._texts[path] = file.read().decode(errors="replace")
            except (OSError, ValueError):
                self._texts[path] = None
        return self._texts[path]

    def modified(self, path: str) -> float | None:
        try:
            return (self.layout.root / path).stat().st_mtime
        except (OSError, ValueError):
            return None

    def files(self, tops: Iterable[str], suffixes: tuple[str, ...]) -> Iterator[str]:
        for top in tops:
            for folder, _, names in os.walk(self.layout.root / top):
                prefix = Path(os.path.relpath(folder, self.layout.root)).as_posix()
                for name in sorted(names):
                    if name.endswith(suffixes) and name[0] not in ".#~":
                        yield f"{prefix}/{name}"

    def is_ignored(self, path: str) -> bool:
        patterns = self.text(".dbtignore")
        if not patterns:
            return False
        from pathspec import GitIgnoreSpec

        return GitIgnoreSpec.from_lines(patterns.splitlines()).match_file(path)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def exact_digests(text: str) -> Iterator[str]:
    """dbt strips most files and reads dbt_project.yml in the locale's encoding. Git converts line ends."""
    unix = text.replace("\r\n", "\n")
    local = unix.encode().decode(locale.getencoding(), errors="replace")
    for form in dict.fromkeys((text, unix, unix.replace("\n", "\r\n"), local)):
        yield digest(form.strip())
        yield digest(form)


def collapsed_digest(text: str) -> str:
    """dbt 1.12 collapses white space first, so it misses an edit to indentation or to a comment's end."""
    return digest(" ".join(text.split()))
