"""The Bench page: the bench file, the connection, the doctor and the beam path."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtGui import QColor

from gui import theme
from gui.dialogs import present
from gui.forms.file_kinds import BENCH_FILE
from gui.jobs import RunningJob, leaving_safe
from gui.pages.bench_editor import BenchEditor
from gui.pages.page import Page
from gui.session import Session
from gui.widgets.beam_path import BeamPath
from gui.widgets.curtain import Way
from gui.widgets.fields import Button, Text
from gui.widgets.layouts import Group, column, row, side_panel
from gui.widgets.slms import lit_part
from gui.widgets.tables import Table
from labctl.bench import BenchConfig, load_bench_config, save_bench_config
from labctl.core import files
from labctl.core.errors import InputError
from labctl.measurement.diagnosis import Finding
from labctl.measurement.diagnosis.findings import FAULT, OK
from labctl.measurement.manual import ManualControl
from labctl.runs import Runner
from labctl.runs.events import SlmShown
from labctl.workflows import Job, Lab, ListDevices, Result, RunDoctor, SetUpBench
from labctl.workflows.jobs.doctor import Diagnosed
from labctl.workflows.ready import ReadyFiles, copy_ready_files
from labctl.workflows.running import carry_out


class BenchPage(Page):
    title = "Bench"
    remembered = ("form",)
    # “Find my devices” lists them too, and first releases the bench, as that needs.
    jobs = (RunDoctor, SetUpBench, ListDevices)

    def __init__(
        self, session: Session, simulated: BenchConfig, show_stage: Callable[[], None]
    ) -> None:
        super().__init__(session)
        self._simulated, idle = simulated, session.needs_no_job
        self.file = Text()
        self._show_stage = show_stage
        self.ready = Button(
            "Try it now",
            "Connect a small simulated bench with a ready model, and attack your own digit.",
            self._start_ready,
            idle,
        )
        self.ready.setStyleSheet(
            "QPushButton:enabled { background: #2b6cb0; color: white; font-weight: bold }"
            " QPushButton { padding: 7px }"
        )
        self.simulate = Button(
            "Start the simulated bench",
            "Connect to a simulated bench of the paper's size, to calibrate and train from cold.",
            self._simulate,
            idle,
        )
        self.open = Button("Open…", "Open a bench file (Ctrl+O).", self._ask_for_file, idle)
        self.new = Button(
            "New…", "Fill in a new bench file.", lambda: self._edit(self._blank(), None), idle
        )
        self.edit = Button("Edit…", "Change this bench file.", self._edit_file, self._needs_file)
        self.discover = self.starter(SetUpBench, "Find my devices…", idle)
        self.main = Button("Connect", "Open every device (F5).", self._connect, self._needs_file)
        self.release = Button(
            "Disconnect",
            "Block the beam, and release the devices for other programs.",
            lambda: session.start(
                RunningJob("Disconnecting", True), lambda _: session.station.release()
            ),
            session.needs_bench,
        )
        self.form = self.form_for(RunDoctor, "optical", "bundle")
        self.doctor = self.starter(RunDoctor, "Run the doctor", self._needs_file)
        self.diagram = BeamPath()
        self.diagram.setMinimumHeight(11 * self.fontMetrics().height())
        self.findings = Table(
            "The doctor's findings appear here, each with its remedy.",
            *("Device", "Check", "Result", "Finding and remedy"),
        )
        self.findings.verticalHeader().setSectionResizeMode(
            self.findings.verticalHeader().ResizeMode.ResizeToContents
        )
        buttons = row(self.open, self.new, self.edit)
        controls = side_panel(
            Group("No instruments at hand?", self.ready, self.simulate),
            Group("Bench file", self.file, buttons, self.discover),
            Group("Connection", row(self.main, self.release)),
            Group("Doctor", *self.form.lines(), self.doctor),
        )
        views = column(self.diagram, (self.findings, 1))
        promise = "Your bench's beam path appears here, with the doctor's findings under it."
        self.setLayout(row(controls, (self.once_filled(views, promise), 1)))

    @property
    def is_empty(self) -> bool:
        return self.session.bench is None

    def way(self) -> Way:
        return self.way_by(self.ready, "Try a ready bench")

    def guide(self) -> str:
        bench = self.session.bench
        if bench is None:
            return (
                "Press “Try it now” to see light fooled in seconds, or open or make a bench file."
            )
        if bench.faults:
            return (
                "A device has a fault. Mend it and connect again, or run the doctor for a remedy."
            )
        if not bench.connected:
            return "Connect the bench. If that fails, the doctor says why."
        return (
            "Connected. Build the bench with the First day page or, if it stands, go on to Prepare."
        )

    def refresh(self) -> None:
        bench = self.session.bench
        path = self.session.bench_file
        self.file.setText(path.name if path else "None is open.")
        self.main.setText("Reconnect" if bench and bench.connected else "Connect")
        if bench is not None:
            if not bench.connected:
                self.diagram.frames.clear()
            if self.diagram.geometry_shown != bench.config.geometry:
                self.diagram.geometry_shown, self.diagram.frames = bench.config.geometry, {}
            self.diagram.display(bench.setup, bool(bench.shutter_blocking))
        super().refresh()

    def draw(self, update: object) -> None:
        if isinstance(update, SlmShown) and self.session.bench is not None:
            planes = self.session.geometry.beam_path
            side_px = max(plane.window_px for plane in planes) * 5 // 4
            self.diagram.frames[planes[update.slm].name] = lit_part(update.levels, side_px)
            self.diagram.update()
        elif isinstance(update, Finding):
            # Faults go to the top, where they are seen.
            place = self.findings.rowCount() if update.status == OK else 0
            self.findings.insertRow(place)
            text = f"{update.message}\n{update.remedy}".strip()
            items = self.findings.put_row(place, update.device, update.check, update.status, text)
            colour = {OK: theme.GOOD, FAULT: theme.BAD}.get(update.status, theme.WARNING)
            items[2].setForeground(QColor(colour))

    def supplied(self, kind: type[Job]) -> dict[str, Any]:
        session, bench = self.session, self.session.bench
        if kind is RunDoctor:
            return {"bench": session.bench_file}
        like = session.bench_file if bench and bench.nature != "simulated" else None
        return {"like": like, "out": files.unused_path(session.folder / "benches" / "bench.toml")}

    def needs_to_run(self, spec: Job) -> str:
        return self._needs_file()  # The doctor connects the bench itself.

    def run(self, spec: Job, resumes: Path | None = None) -> None:
        if not isinstance(spec, SetUpBench):
            super().run(spec, resumes)
            return
        station = self.session.station

        def find(runner: Runner) -> Result:
            station.release()  # An SDK loads only once.
            return carry_out(spec, Lab(runner, ask=station.ask))

        job = RunningJob(SetUpBench.title, on_bench=True)
        self.session.start(job, find, lambda _: self._edit_file(spec.out))

    def begin(self, spec: Any, job: RunningJob) -> None:
        self.findings.setRowCount(0)
        job.around = _noting_faults

    def finish(self, spec: Any, result: Any) -> None:
        count = result.faults
        self.session.say(f"Faults that the doctor found: {count}.", warning=bool(count))

    def open_file(self, path: Path, then: Callable[[], None] = lambda: None) -> None:
        def done(_: None) -> None:
            self.session.bench_file = path
            self.session.remember("bench", path)
            self.findings.setRowCount(0)
            then()

        station = self.session.station
        job = RunningJob(f"Opening {path.name}", on_bench=True, is_slight=True)
        self.session.start(job, lambda _: station.choose(path), done)

    def _needs_file(self) -> str:
        return (
            self.session.needs_no_job()
            if self.session.bench_file
            else "Open or make a bench file first."
        )

    def _ask_for_file(self) -> None:
        self.pick(BENCH_FILE, self.open_file)

    def _simulate(self) -> None:
        path = self.session.folder / "benches" / "simulated.toml"

        def write(_: Runner) -> None:
            if not path.exists():
                save_bench_config(self._simulated, path)
            elif any(t.driver != "simulated" for _, _, t in load_bench_config(path).devices()):
                raise InputError(f"{path} now names real devices. Rename it, and try again.")

        job = RunningJob("Preparing the simulated bench", on_bench=False)
        self.session.start(job, write, lambda _: self.open_file(path, self._connect))

    def _start_ready(self) -> None:
        session = self.session

        def load(ready: ReadyFiles) -> None:
            session.models |= {ready.model: None, ready.defended: None}
            self.open_file(ready.bench, lambda: session.load_model(ready.model, then=light))

        def light() -> None:
            assert session.loaded is not None
            model = session.loaded.model

            def connect(control: ManualControl, _: Runner) -> None:
                # Another bench may have been opened while the model was loading.
                model.calibration.check_bench(control.bench)
                control.connect()
                control.deploy(model)

            self._show_stage()
            session.measure(RunningJob("Connecting", on_bench=True, is_slight=True), connect)

        job = RunningJob("Copying the ready model", on_bench=False, is_slight=True)
        session.start(job, lambda _: copy_ready_files(session.folder), load)

    def _blank(self) -> BenchConfig:
        return self._simulated.replace(name="my bench", operator=None)

    def _edit_file(self, path: Path | None = None) -> None:
        path = path or self.session.bench_file
        assert path is not None
        self.session.file_worker.submit(
            partial(load_bench_config, path), lambda config: self._edit(config, path)
        )

    def _edit(self, config: BenchConfig, path: Path | None) -> None:
        present(BenchEditor(self, self.session, config, path, self.open_file), self.session)

    def _connect(self) -> None:
        self.session.measure(RunningJob("Connecting", True), lambda control, _: control.connect())


def _noting_faults(control: ManualControl, doctor: Callable[[], Diagnosed]) -> Diagnosed:
    if control.faults:
        control.disconnect()
    try:
        result = leaving_safe(control, doctor)
    finally:
        if not control.connected:
            control.disconnect()
    for finding in result.findings:
        if finding.status == FAULT:
            control.faults[finding.device] = f"{finding.message}. {finding.remedy}"
    return result
