"""One project's app: how to open its court, and the work that is under way."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from starlette.requests import Request

from contract_court.court.board.board_court import BoardCourt
from contract_court.court.board.offers import Authority
from contract_court.court.board.results import Board
from contract_court.reporting.pages.app.frame import Frame, Outcome, Work
from contract_court.settings.schema import Settings
from contract_court.web.jobs import Job, Jobs, Queue

# Work that ends this soon is waited for, so that its page comes without a step between.
PATIENCE_SECONDS = 1.5


@dataclass(frozen=True)
class Submission:
    """A form that was sent: by whom, the page to go back to, and what was typed."""

    user: str | None
    page: str
    typed: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Site:
    """`settings` reads them afresh. `run_url` gives the address of a change's last run in Dagster, if any."""

    project_dir: Path
    settings: Callable[[], Settings]
    values: bool = True
    dagster_url: str | None = None
    run_url: Callable[[str], str | None] = lambda _change: None
    jobs: Jobs = field(default_factory=Jobs)

    def court(self, job: Job | None = None) -> BoardCourt:
        """A new one for each request and each job, since the project's files may change at any time."""
        return BoardCourt(self.settings(), progress=job.say) if job else BoardCourt(self.settings())

    def board(self, court: BoardCourt) -> tuple[Board, Job | None]:
        """The board as it is on disk, and the job that brings it up to date, if it needs one."""
        board = court.board()
        if board.is_complete:
            return board, None
        job = self.jobs.again(Queue.BOARD, board.fingerprint, self._update_board)
        for other in self.jobs.of(Queue.BOARD):
            other.is_superseded = other is not job
        return (
            (board, job) if not job.ended.wait(PATIENCE_SECONDS / 3) or job.error else (court.board(), None)
        )

    def _update_board(self, job: Job) -> None:
        for step in self.court(job).update_board():
            job.step = step
            job.say("")
            if job.is_superseded:
                return

    def frame(self, request: Request, court: BoardCourt, job: Job | None = None) -> Frame:
        """What every page has around it: who is looking, how their last form fared, and work under way."""
        user = request.state.user
        sent = self.jobs.find(request.query_params.get("after", ""))
        outcome = None
        if sent and sent.about and sent.about.user == user and not sent.is_running:
            outcome = Outcome(sent.about.typed, sent.error)
        return Frame(
            project_dir=self.project_dir,
            today=court.today,
            authority=Authority(court.settings, user),
            form_key=request.state.form_key,
            path=request.scope["path"],
            values=self.values,
            dagster_url=self.dagster_url,
            work=work_of(job) if job else None,
            outcome=outcome,
        )


def work_of(job: Job) -> Work:
    return Work(job.id, job.progress, job.error)


def site_of(request: Request) -> Site:
    site: Site = request.app.state.site
    return site
