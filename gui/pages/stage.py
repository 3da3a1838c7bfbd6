"""The Stage page: one input under attack, with its light."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtGui import QGuiApplication, QHideEvent, QScreen, QShowEvent

from gui.dialogs import FIGURE_FILE, FileKind
from gui.forms.file_kinds import MODEL_FILE
from gui.jobs import RunningJob
from gui.pages.attack_options import AttackOptions
from gui.pages.model_page import ModelPage
from gui.screens import desk_screens
from gui.session import Session
from gui.stage.director import Director
from gui.stage.player import Player
from gui.stage.presenter import Presenter
from gui.stage.view import StageView
from gui.widgets.fields import Button, Choice, Number
from gui.widgets.layouts import Group, row, side_panel
from gui.widgets.pad import DrawingPad
from labctl.core import files
from labctl.reports.stage_figures import save_animation, stage_figure
from labctl.runs import RunContext, Runner
from labctl.workflows import Deploy

_ANIMATION = FileKind("Save the animation", "save", "exports", ("Animations (*.gif)",), "gif")


class StagePage(ModelPage):
    title = "Stage"
    remembered = ("options.kind", "options.limits")
    jobs = (Deploy,)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.options = AttackOptions(self, lambda: self.director.start_afresh())
        self.director = Director(session, self.options.spec, lambda: self.options.kind.problem)
        self.player = Player(self.director)
        self.view = StageView(self.director, self.player)
        self.main = self.view.play
        self.presenter: Presenter | None = None
        self.index = Number("Which of the test images to show.", (1, 1), 1)
        self.index.edited.connect(self._take_image)
        self.pad = DrawingPad()
        self.pad.setFixedHeight(13 * self.fontMetrics().height())
        self.pad.stroke_ended.connect(lambda: self.director.show_drawing(self.pad.strokes))
        self.wipe = Button(
            "Wipe", "Clear the pad, and go back to the test image.", self._take_image
        )
        self.models = Choice("The models loaded so far. Another meets the same input and attack.")
        self.models.activated.connect(lambda _: self._switch(Path(self.models.key)))
        self.load = Button(
            "Load…",
            "Load another model.",
            lambda: self.pick(MODEL_FILE, self._switch),
            session.needs_no_job,
        )
        self.monitor = Choice("The screen on which to present. No SLM is offered.")
        self.present = Button(
            "Present",
            "Show the stage alone, on a whole screen (F11).",
            self._present,
            self._needs_screen,
        )
        self.figure = Button(
            "Figure…",
            "Save what the stage shows, as a figure for a paper.",
            self._save_figure,
            self._needs_scene,
        )
        self.animation = Button(
            "Animation…",
            "Save the last play as a GIF file.",
            self._save_animation,
            self._needs_reel,
        )
        controls = side_panel(
            Group("", ("Model", self.models), row(self.load, (self.put, 1))),
            Group("", ("Image", row((self.index, 1), self.wipe)), self.pad),
            self.options,
            Group("", row(self.present, (self.monitor, 1)), row(self.figure, self.animation)),
        )
        promise = "An input appears here, clean and attacked, beside the light that each gives."
        self.setLayout(row(controls, (self.once_filled(self.view, promise), 1)))
        self.director.changed.connect(self._follow_director)
        self.player.changed.connect(self._follow_director)

    @property
    def is_empty(self) -> bool:
        return self.session.loaded is None

    def guide(self) -> str:
        if lack := self.director.needs():
            return lack
        return "Draw or choose an input. Then play, move the slider, or paint on the lower image."

    def later_jobs(self) -> dict[Any, Button]:
        return {}

    def refresh(self) -> None:
        session = self.session
        self.models.offer({str(path): path.stem for path in session.models})
        self.models.choose(str(session.loaded.path) if session.loaded else "")
        self.models.setEnabled(not session.needs_no_job())
        self.monitor.offer({key: f"on {one.name() or key}" for key, one in self._screens().items()})
        super().refresh()

    def forget_model(self) -> None:
        assert self.session.loaded is not None
        self.options.suit(self.session.loaded)

    def showEvent(self, event: QShowEvent) -> None:
        self.director.watch(True)

    def hideEvent(self, event: QHideEvent) -> None:
        self.director.watch(self.presenter is not None)

    def _follow_director(self) -> None:
        director = self.director
        if (self.index.whole, self.index.maximum()) != (director.index + 1, director.image_count):
            self.index.count_to(director.image_count)
            self.index.set_si(director.index + 1)
        for button in (self.figure, self.animation):
            button.refresh()

    def _take_image(self) -> None:
        self.pad.wipe()
        self.director.show_image(self.index.whole - 1)

    def _switch(self, path: Path) -> None:
        """If the light is on, the other model takes the place of this one on the SLMs."""
        session, before = self.session, self.session.loaded
        # Other pages would show a running job's results as the new model's.
        if lack := session.needs_no_job():
            session.troubled.emit(f"The model cannot be changed now. {lack}")
            return

        def exchange() -> None:
            loaded = session.loaded
            if before is not None and loaded is not None and not self.needs_light():
                session.command(lambda control: control.exchange(before.model, loaded.model))

        session.load_model(path, session.models.get(path), exchange)

    def _next_model(self) -> None:
        if (loaded := self.session.loaded) is not None:
            paths = list(self.session.models)
            self._switch(paths[(paths.index(loaded.path) + 1) % len(paths)])

    def _screens(self) -> dict[str, QScreen]:
        config = self.session.bench.config if self.session.bench else None
        screens = QGuiApplication.screens()
        return {f"screen {screens.index(one) + 1}": one for one in desk_screens(config)}

    def _needs_screen(self) -> str:
        return self.session.needs_model() or ("" if self.monitor.key else "Every screen is an SLM.")

    def _present(self) -> None:
        screen = self._screens().get(self.monitor.key)
        if self.presenter is not None or screen is None:
            return
        light = partial(self.press, self.put)
        self.presenter = Presenter(
            self, self.director, self.player, screen, self._next_model, light
        )
        self.presenter.destroyed.connect(self._presented)
        self.presenter.showFullScreen()
        self.presenter.activateWindow()
        self.director.watch(True)

    def _presented(self) -> None:
        self.presenter = None
        self.director.watch(self.isVisible())

    def _needs_scene(self) -> str:
        waiting = "" if self.director.is_settled else "Wait for the light."
        return self.director.needs() or waiting or self.session.needs_no_job()

    def _needs_reel(self) -> str:
        played = self.player.reel and not self.player.is_playing
        return self.session.needs_no_job() if played else "Play an attack first."

    def _save_figure(self) -> None:
        scene, loaded = self.director.scene, self.session.loaded
        assert scene is not None and loaded is not None

        def write(path: Path, run: RunContext) -> Path:
            figure = stage_figure(scene)
            run.say(figure.notes)
            return figure.save(path, loaded.path.name)

        self.pick(FIGURE_FILE, partial(self._save, write), "attack.pdf")

    def _save_animation(self) -> None:
        reel = list(self.player.reel)

        def write(path: Path, run: RunContext) -> Path:
            return save_animation(run.steps(reel, "Drawing"), path)

        self.pick(_ANIMATION, partial(self._save, write), "attack.gif")

    def _save(self, write: Callable[[Path, RunContext], Path], path: Path) -> None:
        def work(runner: Runner) -> Path:
            run = RunContext(runner.sinks, runner.cancel)
            with files.warning_through(run.warn):
                return write(path, run)

        job = RunningJob(f"Saving {path.name}", on_bench=False)
        self.session.start(job, work, lambda written: self.session.say(f"Saved {written}."))
