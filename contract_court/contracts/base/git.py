"""Files as a git ref has them."""

import subprocess
from datetime import date
from functools import cached_property
from pathlib import Path

from contract_court.errors import CourtError
from contract_court.files.text import decode

_SECONDS = 120


class GitRef:
    """A commit of the repository that holds the folder `inside`. Paths in and out are absolute."""

    def __init__(self, ref: str, inside: Path) -> None:
        self.ref = ref
        self._inside = inside

    @cached_property
    def root(self) -> Path:
        return Path(self._run(self._inside, "rev-parse", "--show-toplevel").decode().strip()).resolve()

    @cached_property
    def _commit(self) -> str:
        commit = f"{self.ref}^{{commit}}"
        return self._git("rev-parse", "--verify", "--end-of-options", commit).decode().strip()

    def exists(self) -> bool:
        try:
            return bool(self._commit)
        except CourtError:
            return False

    def committed_on(self) -> date:
        return date.fromisoformat(
            self._git("log", "-1", "--no-show-signature", "--format=%cs", self._commit).decode().strip()
        )

    def fork_point(self) -> "GitRef":
        """Where the checkout branched off. The ref itself, if the clone is too shallow to tell."""
        try:
            return GitRef(self._git("merge-base", self._commit, "HEAD").decode().strip(), self.root)
        except CourtError:
            return self

    def holds(self, path: Path) -> bool:
        return path.is_relative_to(self.root) or path.resolve().is_relative_to(self.root)

    def files(self, under: Path) -> list[Path]:
        """Those at or below a path; none if that lies outside the repository."""
        if not self.holds(under):
            return []
        return self._paths("ls-tree", "-r", "-z", "--name-only", self._commit, "--", self._relative(under))

    def edited(self, under: Path, touching: str = ".", untracked: bool = True) -> list[Path]:
        """The files that now differ on a line that matches a pattern, and those that git doesn't track."""
        if not self.holds(under):
            return []
        place = self._relative(under)
        options = ("-z", "--name-only", "--no-renames", "--no-ext-diff", "--text", f"-G{touching}")
        tracked = self._paths("diff", *options, self._commit, "--", place)
        others = ("ls-files", "-z", "--others", "--exclude-standard", "--", place)
        return tracked + (self._paths(*others) if untracked else [])

    def is_same(self, then: Path, now: Path) -> bool:
        """Whether a file of the ref and one on disk hold the same, line ends aside if git converts them."""
        blob = f"{self._commit}:{self._relative(then)}"
        return self._git("rev-parse", blob) == self._git("hash-object", "--", str(now))

    def read(self, path: Path, limit: int) -> str:
        blob, origin = f"{self._commit}:{self._relative(path)}", f"{path} on {self.ref}"
        if int(self._git("cat-file", "-s", blob)) > limit:
            raise CourtError(f"The file is larger than the limit of {limit:,} bytes", file=origin)
        return decode(self._git("cat-file", "blob", blob), origin)

    def _relative(self, path: Path) -> str:
        # As git spelt it where possible: a link that only the work tree has must not redirect the ref's path.
        return (path if path.is_relative_to(self.root) else path.resolve()).relative_to(self.root).as_posix()

    def _paths(self, *arguments: str) -> list[Path]:
        names = self._git(*arguments).decode(errors="surrogateescape").split("\0")
        return [self.root / name for name in names if name]

    def _git(self, *arguments: str) -> bytes:
        return self._run(self.root, *arguments)

    def _run(self, folder: Path, *arguments: str) -> bytes:
        command = ["git", "--literal-pathspecs", "-C", str(folder), *arguments]
        try:
            done = subprocess.run(command, capture_output=True, timeout=_SECONDS, check=False)
        except (OSError, ValueError, subprocess.TimeoutExpired) as error:
            raise CourtError(f"git could not be run for --base: {error}", remedy="Install git.") from error
        if done.returncode:
            raise CourtError(
                f"git can't read --base {self.ref}: {' '.join(done.stderr.decode(errors='replace').split())}",
                remedy="Run inside the repository, and fetch the ref first, as in: git fetch origin main",
            )
        return done.stdout
