"""The Calibrate page: run a routine, watch it, and accept or reject what it found."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtGui import QShowEvent

from calibration.amplitude import PowerSample
from calibration.phase import FringeSample
from calibration.steps import steps_for, why_not
from gui.forms.file_kinds import CALIBRATION_FILE
from gui.jobs import RunningJob
from gui.pages.calibration_steps import DRIFT, EVERYTHING, ROUTINES
from gui.pages.calibration_views import StepPlot
from gui.pages.page import Page
from gui.pages.verdicts import VerdictLine, VerdictTable, verdicts_of
from gui.session import Session
from gui.widgets.beam_path import BeamPath
from gui.widgets.camera import CameraView
from gui.widgets.curves import CurvesView
from gui.widgets.fields import Button, Choice, Switch, Text
from gui.widgets.layouts import Fold, Group, column, row, side_panel
from labctl.core import files
from labctl.devices.operator import DoubleSlit, MeterBehind
from labctl.models.calibration import Calibration
from labctl.models.differences import panel_differences
from labctl.runs import Runner
from labctl.workflows import Calibrate, CheckDrift, Job
from labctl.workflows.jobs.calibrate import StepFinished, StepsChosen


class CalibratePage(Page):
    title = "Calibrate"
    remembered = ("routine", "form", "angles")
    jobs = (Calibrate, CheckDrift)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        # Measured, and neither accepted nor rejected yet.
        self.candidate: Calibration | None = None
        # The job's steps, and the calibration after each that is finished.
        self._steps: tuple[str, ...] = ()
        self._finished: list[Calibration] = []
        self._drawn: Calibration | None = None
        self.routine = Choice("A tick marks what the calibration in use has.", list(ROUTINES))
        self.routine.currentIndexChanged.connect(session.changed)
        self.form = self.form_for(Calibrate, "levels", "readings", "input_mode", "seed")
        self.angles = Switch("Search the angles too", "Without motors, this is much turning.")
        self.angles.toggled.connect(session.changed)
        self.main = Button("Start", "Run the routine (F5).", self._start, self._needs)
        self.starters |= {Calibrate: self.main, CheckDrift: self.main}
        self.accept = Button(
            "Accept", "Save the result, and use it.", self._accept, self._undecided
        )
        self.reject = Button(
            "Reject", "Keep the calibration in use. The records stay.", self._drop, self._undecided
        )
        self.in_use = Text()
        self.open = Button(
            "Open…",
            "Use a calibration file, or a table of curves.",
            lambda: self.pick(CALIBRATION_FILE, session.load_calibration),
            session.needs_no_job,
        )
        self.clear = Button(
            "Clear",
            "Use no calibration, so that the next one starts afresh. The file stays.",
            lambda: session.use_calibration(None),
            lambda: session.needs_no_job() if session.calibration else "None is in use.",
        )
        self.earlier = Choice("An earlier calibration's curves are drawn dashed.", {"": "nothing"})
        self.earlier.currentIndexChanged.connect(self._compare)
        self.story, self.diagram = Text(), BeamPath()
        self.camera, self.step = CameraView(), StepPlot(session.model_worker)
        self.curves = CurvesView()
        self.verdicts = VerdictTable()
        # The last job's records, and what the table was last made from.
        self._latest: list[Path] = []
        self._judged: object = None
        self._found: list[VerdictLine] = []
        self._compared: list[VerdictLine] = []
        self._options = Group(
            "Routine",
            self.routine,
            self.story,
            *self.form.lines("levels"),
            self.angles,
            self.main,
            Fold(*self.form.lines("readings", "input_mode", "seed")),
        )
        controls = side_panel(
            self._options,
            Group("Result", row(self.accept, self.reject), ("Compare", self.earlier)),
            Group("Calibration in use", self.in_use, row(self.open, self.clear)),
        )
        plots = column((row((self.camera, 1), (self.step, 1)), 1), (self.curves, 1))
        below = row((plots, 8), (self.verdicts, 5))
        promise = "The panels' curves, and a verdict on each, appear here as they are measured."
        views = column(self.diagram, (self.once_filled(below, promise), 1))
        self.setLayout(row(controls, (views, 1)))

    @property
    def is_empty(self) -> bool:
        return not (self.has_results or self.candidate or self.session.calibration)

    def guide(self) -> str:
        if self.job is not None:
            if len(self._steps) <= 1:
                return "Measuring. Nothing changes until you accept the result."
            number = min(len(self._finished) + 1, len(self._steps))
            title = ROUTINES[self._steps[number - 1]].title
            return (
                f"Step {number} of {len(self._steps)}: {title}. "
                "If you cancel, the finished steps are still offered."
            )
        if self.candidate is not None:
            words = "Read the verdicts, then accept the result or reject it."
            if len(self._finished) < len(self._steps):
                done = [ROUTINES[step].title for step in self._steps[: len(self._finished)]]
                words = f"Only these steps were finished: {', '.join(done)}. {words}"
            return words
        if self._needs() or not self._done():
            return self._needs() or "Choose a routine and start it. A new bench needs them all."
        return "A calibration is in use. Run another routine, or go on to Train."

    def refresh(self) -> None:
        calibration, chosen, done = self.session.calibration, self.routine.key, self._done()
        for index, (name, routine) in enumerate(ROUTINES.items()):
            tick = " ✓" if name in done else ""
            mark = " (not on this bench)" if self._lacks(name) else tick
            self.routine.setItemText(index, routine.title + mark)
        self.diagram.geometry_shown = self.session.geometry
        steps = self._steps_of(chosen)
        listed = f" Here: {', '.join(ROUTINES[step].title for step in steps)}."
        self.story.setText(ROUTINES[chosen].story + listed * (len(steps) > 1))
        turns = chosen == EVERYTHING and not self._lacks("angles")
        self._options.form.setRowVisible(self.angles, turns)
        self.in_use.setText(calibration.path.stem if calibration and calibration.path else "None")
        if self.job is None:
            self.diagram.display(ROUTINES[steps[0]].setup)
            if (shown := self.candidate or calibration) is not self._drawn:
                self._drawn = shown
                self.curves.display(shown)
                self._latest = []
                self._compare()
        self._judge()
        super().refresh()

    def forget_calibration(self) -> None:
        """The last job's samples and verdicts stay only if it made the calibration now in use."""
        calibration, made = self.session.calibration, self._finished[-1:]
        if (
            self.job
            or self.candidate
            or (calibration and made and calibration.identity == made[0].identity)
        ):
            return
        self.has_results, self._finished, self._latest, self._found = False, [], [], []
        self._judged, self._drawn = None, calibration
        self.curves.forget_samples()
        self.curves.display(calibration)
        self.step.erase()
        self.camera.forget()
        self._compare()

    def draw(self, update: object) -> None:
        if self.job is None:
            return
        for view in (self.camera, self.step, self.curves):
            view.draw(update)
        if isinstance(update, StepsChosen | StepFinished):
            if isinstance(update, StepsChosen):
                self._steps = update.names
            else:
                self._finished.append(update.calibration)
            if coming := self._steps[len(self._finished) :]:
                self.diagram.display(ROUTINES[coming[0]].setup)
            self.session.changed.emit()
        elif isinstance(update, PowerSample):
            self.diagram.display(MeterBehind(update.slm))
        elif isinstance(update, FringeSample):
            self.diagram.display(DoubleSlit(update.slm))

    def later_jobs(self) -> dict[type[Job], Button]:
        return {CheckDrift if self.routine.key == DRIFT else Calibrate: self.main}

    def supplied(self, kind: type[Job]) -> dict[str, Any]:
        session, known, name = self.session, self._start_from(), self.routine.key
        if kind is CheckDrift:
            return {"calibration": known and known.path, "bench": session.bench_file}
        return {
            "bench": session.bench_file,
            # It lies among the records until it is accepted.
            "out": files.unused_path(session.records / session.new_file("calibration").name),
            "steps": [name],
            "start": known and known.path,
            "angles": "angles" in self._steps_of(name) if name == EVERYTHING else None,
        }

    def needs_to_run(self, spec: Job) -> str:
        undecided = "Accept or reject the last result first." if self.candidate else ""
        return super().needs_to_run(spec) or undecided

    def begin(self, spec: Any, job: RunningJob) -> None:
        steps = spec.steps if isinstance(spec, Calibrate) else [DRIFT]
        self.routine.choose(steps[0] if len(steps) == 1 else EVERYTHING)
        job.title = ROUTINES[self.routine.key].title
        self._steps, self._finished = (), []
        self._latest, self._compared = job.records, []
        self.curves.forget_samples()
        self.step.erase()

    def showEvent(self, event: QShowEvent) -> None:
        self._list_earlier()

    def _start_from(self) -> Calibration | None:
        """A calibration of another bench is left alone, and a new one is begun."""
        calibration, bench = self.session.calibration, self.session.bench
        if calibration is None or bench is None or calibration.provenance.bench is None:
            return calibration
        return calibration if calibration.is_of(bench.config, bench.nature) else None

    def _done(self) -> set[str]:
        if (calibration := self._start_from()) is None:
            return set()
        made = calibration.provenance
        if made.bench is None:
            return {"amplitude", "phase"}
        if (
            bench := self.session.bench
        ) is not None and bench.config.geometry != calibration.geometry:
            made = calibration.for_geometry(bench.config.geometry).provenance
        return set(made.steps)

    def _lacks(self, name: str) -> str:
        if (bench := self.session.bench) is None:
            return ""
        in_place = f"“{ROUTINES['in-place'].title}”"
        return why_not(name, bench.config).replace("The step `in-place`", in_place)

    def _steps_of(self, name: str) -> list[str]:
        if name != EVERYTHING or (bench := self.session.bench) is None:
            return [name]
        return steps_for(bench.config, self.angles.isChecked())

    def _needs(self) -> str:
        routine, bench = ROUTINES[self.routine.key], self.session.bench
        if bench is None or self.session.needs_bench():
            return self.session.needs_bench()
        if self.candidate is not None:
            return "Accept or reject the last result first."
        if lacking := self._lacks(self.routine.key):
            return lacking
        if routine.after and routine.after not in self._done():
            return f"Run “{ROUTINES[routine.after].title}” on this bench first, and accept it."
        return ""

    def _undecided(self) -> str:
        return self.session.needs_no_job() if self.candidate else "There is no new result."

    def _start(self) -> None:
        self.start(CheckDrift if self.routine.key == DRIFT else Calibrate)

    def _ended(self) -> None:
        super()._ended()
        self.candidate = self._finished[-1] if self._finished else None
        self._drawn = self.candidate or self.session.calibration
        self.curves.display(self._drawn)
        self._compare()

    def _accept(self) -> None:
        candidate, path = self.candidate, self.session.new_file("calibration")
        assert candidate is not None

        def save(_: Runner) -> Calibration:
            candidate.save(path)
            return replace(candidate, path=path)

        def done(saved: Calibration) -> None:
            self.candidate = None
            self.session.use_calibration(saved)
            self._list_earlier()

        self.session.start(RunningJob("Saving the calibration", on_bench=False), save, done)

    def _drop(self) -> None:
        self.candidate = None
        self.curves.forget_samples()
        self.session.say("The result was rejected. It stays beside its record.")
        self.session.changed.emit()

    def _list_earlier(self) -> None:
        def offer(paths: list[Path]) -> None:
            self.earlier.offer({"": "nothing"} | {str(path): path.stem for path in paths})

        folder = self.session.folder / "calibrations"
        self.session.file_worker.submit(lambda: sorted(folder.glob("*.calibration"))[::-1], offer)

    def _judge(self) -> None:
        """While a job runs, the table has only the steps that it has finished."""
        session, running = self.session, self.job is not None
        shown = None if running else self.candidate or session.calibration
        latest = self._latest[: len(self._finished) if running else None]
        if (wanted := (shown, latest, session.records)) == self._judged:
            return
        self._judged = wanted

        def show(lines: list[VerdictLine]) -> None:
            if wanted is self._judged:
                self._found = lines
                self.verdicts.display(lines + self._compared)

        work = partial(verdicts_of, shown, session.records, latest, session.geometry.beam_path)
        session.file_worker.submit(work, show)

    def _compare(self) -> None:
        def show(earlier: Calibration) -> None:
            if earlier.path != Path(self.earlier.key):
                return
            self.curves.display(earlier, earlier=True)
            if (ours := self.candidate or self.session.calibration) is None:
                return
            planes = zip(ours.geometry.beam_path, panel_differences(ours, earlier), strict=False)
            heading = f"Against {self.earlier.currentText()}"
            self._compared = [
                VerdictLine(plane.name, "compared", str(apart), f"{heading}: {apart}.")
                for plane, apart in planes
            ]
            self.verdicts.display(self._found + self._compared)

        self._compared = []
        self.verdicts.display(self._found)
        self.curves.display(None, earlier=True)
        if self.earlier.key:
            self.session.file_worker.submit(partial(Calibration.load, self.earlier.key), show)
