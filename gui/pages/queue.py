"""The Queue page: jobs from any page or from a file, run one after another."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from PySide6.QtCore import QTimer
from PySide6.QtGui import QColor

from gui import theme
from gui.dialogs import FileKind
from gui.jobs import RunningJob
from gui.pages.page import Page
from gui.session import Session
from gui.widgets.curtain import Way
from gui.widgets.fields import Button, Text
from gui.widgets.layouts import Group, column, row, side_panel
from gui.widgets.tables import Table
from labctl.workflows import Job, JobQueue, RunQueue
from labctl.workflows.jobs.queue import QueueRow
from labctl.workflows.result import Result, heading_of
from labctl.workflows.series.needs import needs_bench
from labctl.workflows.series.queueing import QueueChanged, describe

_JOBS_FILE = FileKind("Choose a list of jobs", "open", "jobs", ("Lists of jobs (*.toml)",))
_COLOURS = {"running": theme.BUSY, "done": theme.GOOD, "failed": theme.BAD}
_OPEN, _STOPPED = ("waiting", "running"), ("failed", "cancelled")
_POLL_MS = 1000


class _Listing(NamedTuple):
    rows: list[QueueRow]
    kinds: list[type[Job]]
    paused: bool
    bench_jobs_wait: bool


class QueuePage(Page):
    title = "Queue"
    jobs = (RunQueue,)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.rows: list[QueueRow] = []
        self._bench_jobs_wait = False
        self._paused = False
        # The queue's file, and when it had last been changed.
        self._seen: object = None
        self.table = Table("", "No.", "Job", "Name", "Status", "Needs a person", "Result")
        self.table.itemSelectionChanged.connect(self.refresh)
        self.details = Text()
        self.form = self.form_for(RunQueue, "unattended")
        self.main = self.starter(RunQueue, "Run the queue", self._needs)
        self.pause = Button(
            "Pause",
            JobQueue.pause.__doc__ or "",
            partial(self._edit, JobQueue.pause),
            self._why_not_pause,
        )
        self.up, self.down = (
            self._for_job(text, "Change the order.", _OPEN, partial(self._move, step))
            for text, step in (("Up", -1), ("Down", 1))
        )
        self.cancel = self._for_job("Cancel", JobQueue.cancel.__doc__, _OPEN, JobQueue.cancel)
        self.retry = self._for_job("Retry", JobQueue.retry.__doc__, _STOPPED, JobQueue.retry)
        self.load = Button(
            "Add from a file…",
            "Add the jobs that a TOML file lists.",
            lambda: self.pick(_JOBS_FILE, lambda path: self._edit(lambda q: q.add_file(path))),
        )
        self.clear = Button(
            "Clear the ended jobs",
            JobQueue.clear.__doc__ or "",
            partial(self._edit, JobQueue.clear),
        )
        controls = side_panel(
            Group("Queue", *self.form.lines(), self.main, self.pause),
            Group("Selected job", row(self.up, self.down), row(self.cancel, self.retry)),
            Group("List", self.load, self.clear),
        )
        views = column((self.table, 1), self.details)
        promise = "Press “Add to queue” on any page, and its job appears here."
        self.setLayout(row(controls, (self.once_filled(views, promise), 1)))
        # The command line may change the queue too.
        timer = QTimer(self, interval=_POLL_MS)
        timer.timeout.connect(lambda: self._follow_file() if self.isVisible() else None)
        timer.start()

    def _why_not_pause(self) -> str:
        if not self.job:
            return "The queue is not running."
        return "It is pausing." if self._paused else ""

    @property
    def queue(self) -> JobQueue:
        return JobQueue(self.session.folder / "queue.json")

    @property
    def is_empty(self) -> bool:
        return not self.rows

    def way(self) -> Way:
        return self.way_by(self.load, "Add jobs from a file…")

    def guide(self) -> str:
        waiting = [one for one in self.rows if one.status in _OPEN]
        manned = ", ".join(str(one.number) for one in waiting if one.needs_a_person)
        person = f" These jobs need a person: {manned}." if manned else ""
        if self.job is not None:
            doing = "pauses after this job or point" if self._paused else "is running"
            return f"The queue {doing}. Jobs can be added and moved meanwhile.{person}"
        idle = self.session.needs_controls() and self._bench_jobs_wait
        bench = " Jobs on the bench wait until it is connected." if idle else ""
        return self._needs() or f"Jobs waiting: {len(waiting)}.{person}{bench}"

    def later_jobs(self) -> dict[type[Job], Button]:
        return {}

    def add(self, spec: Job, title: str) -> None:
        def done(numbers: list[int]) -> None:
            self.session.say(f"“{title}” is job {numbers[0]} of the queue.")

        self._edit(lambda queue: queue.add(spec), done)

    def refresh(self) -> None:
        self._follow_file()
        chosen = self._selected()
        self.details.setText(" ".join(_details(chosen)) if chosen else "")
        super().refresh()

    def draw(self, update: object) -> None:
        if isinstance(update, QueueChanged):
            self._follow_file()

    def supplied(self, kind: type[Job]) -> dict[str, Any]:
        # Only then does it take the hardware thread, and with it the live view.
        on_bench = not self.session.needs_controls() and self._bench_jobs_wait
        return {"queue": self.queue.path, "bench_jobs": on_bench}

    def run(self, spec: Any, resumes: Path | None = None) -> None:
        self.job = RunningJob(RunQueue.title, spec.bench_jobs, ended=self._ended, is_series=True)
        self.session.run(self.job, spec, partial(self.finish, spec))

    def finish(self, spec: Any, result: Any) -> None:
        if result.failed:
            self.session.troubled.emit(f"Jobs that failed: {result.failed}. The queue says why.")

        def go_on(_: object) -> None:
            """With jobs on the bench that were added while it ran without one."""
            wanted = not (spec.bench_jobs or self._paused) and self._bench_jobs_wait
            if wanted and not self.session.needs_bench():
                self.start(RunQueue)

        self._edit(lambda _: None, go_on)

    def _ended(self) -> None:
        super()._ended()
        # The queue may never have had the bench, since its jobs needed none or were cancelled.
        if not self.session.needs_controls():
            self.session.blank()

    def _needs(self) -> str:
        if not any(one.status in _OPEN for one in self.rows):
            return "No job is waiting. Press “Add to queue” on any page, or add jobs from a file."
        return self.session.needs_no_job()

    def _selected(self) -> QueueRow | None:
        chosen = self.table.selectionModel().selectedRows()
        return self.rows[chosen[0].row()] if chosen and chosen[0].row() < len(self.rows) else None

    def _for_job(
        self,
        text: str,
        tip: str | None,
        only: tuple[str, ...],
        act: Callable[[JobQueue, int], None],
    ) -> Button:
        def needs() -> str:
            chosen = self._selected()
            return "" if chosen and chosen.status in only else f"Select a {only[0]} job."

        def edit() -> None:
            if (chosen := self._selected()) is not None:
                self._edit(lambda queue: act(queue, chosen.number))

        return Button(text, tip or "", edit, needs)

    def _move(self, step: int, queue: JobQueue, number: int) -> None:
        queue.move(number, [job.number for job in queue.jobs].index(number) + 1 + step)

    def _follow_file(self) -> None:
        if (revision := self.queue.revision) != self._seen:
            self._seen = revision
            self._edit(lambda _: None)

    def _edit(
        self, change: Callable[[JobQueue], Any], then: Callable[[Any], None] = lambda _: None
    ) -> None:
        """The file is changed and read on another thread, since a disk can be slow."""
        queue = self.queue

        def work() -> tuple[Any, _Listing]:
            result, jobs = change(queue), queue.jobs
            on_bench = any(job.is_open and needs_bench(job.spec) for job in jobs)
            return result, _Listing(
                [describe(job) for job in jobs],
                [type(job.spec) for job in jobs],
                queue.paused,
                on_bench,
            )

        def done(found: tuple[Any, _Listing]) -> None:
            self._show(found[1])
            then(found[0])

        self.session.file_worker.submit(work, done)

    def _show(self, listing: _Listing) -> None:
        chosen = self._selected()
        self.rows, kinds, self._paused, self._bench_jobs_wait = listing
        self.table.setRowCount(len(self.rows))
        for place, (one, kind) in enumerate(zip(self.rows, kinds, strict=True)):
            # A sweep's row says what it varies, and a withdrawn job has only its name.
            title = heading_of(one.job) if kind.is_series or kind is Job else kind.title
            cells = (str(one.number), title, one.name, one.status)
            person = "yes" if one.needs_a_person else ""
            items = self.table.put_row(place, *cells, person, _result(one, kind.result_type()))
            items[3].setForeground(QColor(_COLOURS.get(one.status, theme.MUTED)))
            if chosen and chosen.number == one.number:
                self.table.selectRow(place)
        for at in range(self.table.columnCount() - 1):
            self.table.resizeColumnToContents(at)
        self.session.changed.emit()


def _details(job: QueueRow) -> Iterator[str]:
    if job.error:
        yield job.error
    if job.needs_a_person:
        yield f"It needs a person {job.needs_a_person}."
    if job.out:
        yield f"It writes {job.out}."


def _result(job: QueueRow, kind: type[Result]) -> str:
    shares = [
        f"{key.replace('_', ' ')} {value:.1%}"
        for key, value in job.figures.items()
        if kind.is_share(key) and isinstance(value, float)
    ]
    written = [Path(job.out).name] if job.out and job.status == "done" else []
    return job.error or ", ".join(shares or written)
